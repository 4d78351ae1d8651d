//! A random permutation: each source has one partner, and no two have the same.

use super::{PatternSite, Uniform};

/// Shuffles the destinations by the run's seed, evenly among the orders that leave none in place.
pub fn permutation(site: &PatternSite) -> Uniform {
    let mut random = site.random.clone();
    let mut places: Vec<usize> = (0..site.destinations.len()).collect();
    // About one shuffle in e has no fixed point.
    while places.len() > 1 && places.iter().enumerate().any(|(from, &to)| from == to) {
        random.shuffle(&mut places);
    }
    site.mapped(|place| places[place])
}
