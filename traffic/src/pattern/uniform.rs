//! Uniform traffic: every destination is as likely as any other.

use super::{Offer, Pattern, PatternSite};

/// An even choice among some GPUs.
#[derive(Clone, Debug)]
pub struct Uniform(Box<[u16]>);

impl Uniform {
    /// Among all the destinations.
    pub fn new(site: &PatternSite) -> Self {
        Self::among(site, &site.destinations)
    }

    /// Among those of `gpus` that the source may reach.
    pub fn among(site: &PatternSite, gpus: &[u16]) -> Self {
        Self(gpus.iter().copied().filter(|&gpu| site.may_reach(gpu)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Pattern for Uniform {
    fn destinations(&self) -> Vec<u16> {
        self.0.to_vec()
    }

    fn is_even(&self) -> bool {
        true
    }

    fn choose(&mut self, offer: &Offer) -> u16 {
        self.0[offer.pick(self.0.len())]
    }
}
