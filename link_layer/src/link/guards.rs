//! Whether a link end can take what a peer sends. The model's own ends are trusted, and skip this.

use super::LinkLayer;
use crate::{Packet, Status};

impl LinkLayer {
    /// Whether `packet` is a duplicate, or has buffer space.
    pub(crate) fn has_space_for(&self, packet: &Packet) -> bool {
        let free = self.owed.channel(packet.vc()).1 + self.owed.pool().1;
        self.duplicates > 0 || self.unit.for_packet(packet.flits()) <= free
    }

    /// Whether the accepted packets of `vc` still hold the space of one of `flits`.
    pub(crate) fn holds(&self, vc: u8, flits: u16) -> bool {
        self.unit.for_packet(flits) <= self.owed.channel(vc).0
    }

    /// The first and last acknowledgement that the other end can send now. They may wrap.
    pub(crate) fn possible_acks(&self) -> (u16, u16) {
        (self.replay.oldest(), self.replay.next_sequence())
    }

    pub(crate) fn admits_ack(&self, ack: u16) -> bool {
        let (first, last) = self.possible_acks();
        let distance = |to: u16| to.wrapping_sub(first) & self.sequence_mask;
        ack <= self.sequence_mask && distance(ack) <= distance(last)
    }

    /// The credits of `vc` that have ever come back, and that have ever been spent.
    pub(crate) fn possible_credits(&self, vc: u8) -> (u32, u32) {
        let (spent, returned) = self.held.counts(vc);
        (returned, spent)
    }

    pub(crate) fn admits_credits(&self, status: Status) -> bool {
        let (first, last) = self.possible_credits(status.vc);
        status.credits.wrapping_sub(first) <= last.wrapping_sub(first)
    }

    pub(crate) fn is_replaying(&self) -> bool {
        self.replay.is_replaying()
    }
}
