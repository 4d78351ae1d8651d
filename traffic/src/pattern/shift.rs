//! Shift: each source sends a fixed distance round a ring.

use super::{PatternSite, Uniform};

/// Place `i` of `n` sends to `(i + distance) mod n`.
pub fn shift(site: &PatternSite, distance: usize) -> Uniform {
    site.mapped(|place| (place + distance) % site.destinations.len())
}
