//! The spray that stands for the hash when packets go in bursts.

use nvlsim_link_layer::{Outlook, Packet, RoundRobin, SprayPolicy, SpraySite};

/// Turns that jump about by the golden ratio, so that flows which alternate do not each keep to some
/// ports. The hash spreads a burst's packets evenly over the links, and this does so with bursts.
pub(super) struct Scatter(RoundRobin);

impl Scatter {
    pub(super) fn new(site: SpraySite) -> Self {
        Self(RoundRobin::new(site))
    }
}

impl SprayPolicy for Scatter {
    fn choose(&mut self, packet: &Packet, gang: &[u16], outlook: &Outlook<'_>) -> usize {
        // A gang of two different places gives the bare turn. Its first place names the gang.
        let turn = self.0.choose(packet, &[gang[0], !gang[0]], outlook) as u32;
        ((u64::from(turn.wrapping_mul(0x9e37_79b9)) * gang.len() as u64) >> 32) as usize
    }
}
