//! Bit complement: every packet crosses the middle of the machine.

use super::{PatternSite, Uniform};

/// Place `i` of `n` sends to `n - 1 - i`, which for a power of two is `i` with every bit inverted.
pub fn bit_complement(site: &PatternSite) -> Uniform {
    site.mapped(|place| site.destinations.len() - 1 - place)
}
