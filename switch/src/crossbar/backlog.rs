//! Answers an allocator's questions from the input buffers.

use nvlsim_rtl_model::{Clock, Time};

use super::{Offer, in_turn};
use crate::buffers::Buffers;
use crate::ports::PerPort;
use crate::{Backlog, Head};

pub(super) struct Lookup<'a, const W: usize> {
    pub(super) buffers: &'a Buffers<W>,
    pub(super) offers: &'a PerPort<Offer<W>, W>,
    pub(super) now: Time,
    pub(super) clock: &'a Clock,
}

impl<const W: usize> Backlog for Lookup<'_, W> {
    fn now(&self) -> Time {
        self.now
    }

    fn cycle(&self) -> u64 {
        self.clock.cycles_in(self.now)
    }

    fn head(&self, input: usize, output: usize) -> Head {
        let offer = &self.offers[output];
        let vcs = self.buffers.request_vcs(input, output) & offer.vcs;
        if vcs == 0 || (input | output) >= 64 * W {
            return Head::default();
        }
        let vc = in_turn(vcs, offer.turn);
        self.buffers.head(input, vc, output).map_or_else(Head::default, |(packet, arrived)| Head {
            age_cycles: self.clock.cycles_in(self.now - arrived),
            vc,
            is_response: packet.command().is_response(),
            flits: packet.flits(),
            queue_flits: self.buffers.queue_flits(input, vc, output),
        })
    }

    fn buffered_flits(&self, input: usize, vc: u8) -> u32 {
        self.buffers.buffered_flits(input, vc)
    }
}
