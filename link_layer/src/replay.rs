//! The replay buffer: every packet sent and not yet acknowledged, for go-back-N.

use std::collections::VecDeque;

use nvlsim_rtl_model::Time;

use crate::Packet;

#[derive(Debug)]
struct Entry {
    packet: Packet,
    /// When its last flit left, the last time it was sent.
    sent: Time,
}

#[derive(Debug)]
pub(crate) struct ReplayBuffer {
    entries: VecDeque<Entry>,
    free_flits: u32,
    /// One less than the number of sequence numbers, and so the most packets in flight.
    sequence_mask: u16,
    /// The sequence number of the first entry.
    oldest: u16,
    latest_ack: u16,
    /// How many entries at the back the current replay has yet to send.
    to_resend: usize,
}

impl ReplayBuffer {
    pub(crate) fn new(flits: u32, sequence_mask: u16) -> Self {
        Self {
            entries: VecDeque::new(),
            free_flits: flits,
            sequence_mask,
            oldest: 0,
            latest_ack: 0,
            to_resend: 0,
        }
    }

    #[inline]
    pub(crate) fn has_room(&self, flits: u16) -> bool {
        u32::from(flits) <= self.free_flits && self.entries.len() < usize::from(self.sequence_mask)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn is_replaying(&self) -> bool {
        self.to_resend > 0
    }

    /// When the oldest packet that awaits its acknowledgement was sent.
    pub(crate) fn waiting_since(&self) -> Option<Time> {
        self.entries.front().filter(|_| self.entries.len() > self.to_resend).map(|entry| entry.sent)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, packet: Packet, sent: Time) {
        self.free_flits -= u32::from(packet.flits());
        self.entries.push_back(Entry { packet, sent });
    }

    /// Frees the packets before `ack`. Sequence numbers are implicit, so a replay cannot skip:
    /// a packet that it has yet to reach stays until it has been sent again.
    #[inline]
    pub(crate) fn acknowledge(&mut self, ack: u16) {
        self.latest_ack = ack;
        let acknowledged = usize::from(ack.wrapping_sub(self.oldest) & self.sequence_mask);
        assert!(acknowledged <= self.entries.len(), "a packet was acknowledged that was never sent");
        let freed = acknowledged.min(self.entries.len() - self.to_resend);
        self.entries.drain(..freed).for_each(|entry| self.free_flits += u32::from(entry.packet.flits()));
        self.oldest = (self.oldest + freed as u16) & self.sequence_mask;
    }

    /// Starts a replay from the oldest unacknowledged packet, and returns its sequence number.
    pub(crate) fn rewind(&mut self) -> u16 {
        self.to_resend = 0;
        self.acknowledge(self.latest_ack);
        self.to_resend = self.entries.len();
        self.oldest
    }

    /// Gives the replay's next packet to `send`, which returns when its last flit leaves.
    pub(crate) fn resend(&mut self, send: impl FnOnce(Packet) -> Time) {
        let next = self.entries.len() - self.to_resend;
        let entry = &mut self.entries[next];
        entry.sent = send(entry.packet.clone());
        self.to_resend -= 1;
        self.acknowledge(self.latest_ack);
    }
}
