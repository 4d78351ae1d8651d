//! A hot spot: uniform traffic, of which a share is drawn to a few GPUs.

use super::{Misfit, Offer, Pattern, PatternSite, Uniform};

/// Sends a fraction of the packets to the hot GPUs, and the rest to any destination, hot or not.
#[derive(Clone, Debug)]
pub struct HotSpot {
    hot: Uniform,
    all: Uniform,
    fraction: f64,
}

impl HotSpot {
    /// Without `hot`, the first destination is hot. A source that can reach no hot GPU, because it
    /// is the only one, sends uniformly.
    ///
    /// # Errors
    ///
    /// If `hot` is empty or holds a GPU that is not a destination.
    pub fn new(site: &PatternSite, hot: Option<&[u16]>, fraction: f64) -> Result<Self, Misfit> {
        let hot = Uniform::among(site, hot_gpus(site, hot)?);
        let fraction = if hot.is_empty() { 0.0 } else { fraction };
        Ok(Self { hot, all: Uniform::new(site), fraction })
    }
}

impl Pattern for HotSpot {
    fn destinations(&self) -> Vec<u16> {
        if self.fraction < 1.0 { &self.all } else { &self.hot }.destinations()
    }

    fn choose(&mut self, offer: &Offer) -> u16 {
        if offer.chance() < self.fraction { &mut self.hot } else { &mut self.all }.choose(offer)
    }
}

pub(super) fn hot_gpus<'a>(
    site: &'a PatternSite,
    named: Option<&'a [u16]>,
) -> Result<&'a [u16], Misfit> {
    let hot = named.unwrap_or(&site.destinations[..1]);
    let remedy = || format!("name a destination, as in `hot_gpus = [{}]`", site.destinations[0]);
    match hot.iter().find(|gpu| !site.destinations.contains(gpu)) {
        Some(gpu) => Err(Misfit::new(format!("gpu{gpu} is hot, but is no destination"), remedy())),
        None if hot.is_empty() => Err(Misfit::new("no GPU is hot", remedy())),
        None => Ok(hot),
    }
}
