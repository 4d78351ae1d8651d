//! Transpose: with the GPUs in a square, row `r` and column `c` sends to row `c` and column `r`.

use super::{Misfit, PatternSite, Uniform};

/// The diagonal sends to itself, and so is silent without loopback.
///
/// # Errors
///
/// Unless the number of destinations is a square.
pub fn transpose(site: &PatternSite) -> Result<Uniform, Misfit> {
    let count = site.destinations.len();
    let side = count.isqrt();
    if side * side != count {
        return Err(Misfit::new(
            format!("transpose needs a square number of GPUs, and there are {count}"),
            format!("list {} GPUs in `sources` and `destinations`", side * side),
        ));
    }
    Ok(site.mapped(|place| place % side * side + place / side))
}
