//! The replay buffer: every packet sent and not yet acknowledged, for go-back-N.

use nvlsim_rtl_model::{Ring, Time};

use crate::Packet;

#[derive(Debug, Default)]
struct Entry {
    packet: Option<Packet>,
    /// When its last flit left, the last time it was sent.
    sent: Time,
    /// The flits ever stored, up to and including its own. The count wraps.
    flits_so_far: u32,
}

#[derive(Debug)]
pub(crate) struct ReplayBuffer {
    entries: Ring<Entry>,
    /// The flits that it takes now, which is none while the link's state holds packets back.
    capacity: u32,
    size: u32,
    /// The flits ever stored and ever freed.
    stored: u32,
    freed: u32,
    /// One less than the number of sequence numbers, and so the most packets in flight.
    sequence_mask: u16,
    /// The sequence number of the first entry.
    oldest: u16,
    latest_ack: u16,
    /// How many entries at the back the current replay has yet to send.
    to_resend: u16,
}

impl ReplayBuffer {
    pub(crate) fn new(capacity: u32, sequence_mask: u16) -> Self {
        let entries = Ring::default();
        Self {
            entries,
            capacity: 0,
            size: capacity,
            stored: 0,
            freed: 0,
            sequence_mask,
            oldest: 0,
            latest_ack: 0,
            to_resend: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn has_room(&self, flits: u16) -> bool {
        self.fits(flits, self.capacity)
    }

    /// Whether it is what it holds, and not the link's state, that leaves no room for `flits`.
    pub(crate) fn is_too_full_for(&self, flits: u16) -> bool {
        !self.fits(flits, self.size)
    }

    #[inline(always)]
    fn fits(&self, flits: u16, capacity: u32) -> bool {
        self.flits_held() + u32::from(flits) <= capacity
            && self.entries.len() < usize::from(self.sequence_mask)
    }

    #[inline(always)]
    pub(crate) fn flits_held(&self) -> u32 {
        self.stored.wrapping_sub(self.freed)
    }

    pub(crate) fn set_open(&mut self, is_open: bool) {
        self.capacity = if is_open { self.size } else { 0 };
    }

    /// Lets every packet go, unacknowledged.
    pub(crate) fn clear(&mut self) {
        self.to_resend = 0;
        self.acknowledge(self.next_sequence());
    }

    /// Empties and closes it, and numbers packets from 0 again.
    pub(crate) fn reset(&mut self) {
        *self = Self::new(self.size, self.sequence_mask);
    }

    pub(crate) fn abandon_replay(&mut self) {
        self.to_resend = 0;
    }

    pub(crate) fn oldest(&self) -> u16 {
        self.oldest
    }

    pub(crate) fn next_sequence(&self) -> u16 {
        (self.oldest + self.entries.len() as u16) & self.sequence_mask
    }

    /// The sequence numbers of the oldest packet, of the next to go out, and of the next new one.
    pub(crate) fn pointers(&self) -> [u16; 3] {
        let next = self.next_sequence();
        [self.oldest, next.wrapping_sub(self.to_resend) & self.sequence_mask, next]
    }

    /// The flits of the longest packet that it holds, or 0.
    pub(crate) fn longest(&self) -> u16 {
        let packets = (0..self.entries.len()).filter_map(|it| self.entries.at(it).packet.as_ref());
        packets.map(Packet::flits).max().unwrap_or(0)
    }

    /// The flits ever acknowledged. The count wraps.
    pub(crate) fn flits_freed(&self) -> u32 {
        self.freed
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub(crate) fn is_replaying(&self) -> bool {
        self.to_resend > 0
    }

    /// The entries at the front that are on their way, or have arrived.
    fn under_way(&self) -> usize {
        self.entries.len() - usize::from(self.to_resend)
    }

    /// When the oldest packet that awaits its acknowledgement was sent.
    pub(crate) fn waiting_since(&self) -> Option<Time> {
        (self.under_way() > 0).then(|| self.entries.at(0).sent)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, packet: Packet, sent: Time) {
        self.stored = self.stored.wrapping_add(packet.flits().into());
        self.entries.push(Entry { packet: Some(packet), sent, flits_so_far: self.stored });
    }

    /// Frees the packets before `ack`. Sequence numbers are implicit, so a replay cannot skip:
    /// a packet that it has yet to reach stays until it has been sent again.
    pub(crate) fn acknowledge(&mut self, ack: u16) {
        self.latest_ack = ack;
        let acknowledged = usize::from(ack.wrapping_sub(self.oldest) & self.sequence_mask);
        assert!(
            acknowledged <= self.entries.len(),
            "a packet was acknowledged that was never sent"
        );
        if let count @ 1.. = acknowledged.min(self.under_way()) {
            self.freed = self.entries.at(count - 1).flits_so_far;
            self.entries.skip(count);
            self.oldest = (self.oldest + count as u16) & self.sequence_mask;
        }
    }

    /// Starts a replay from the oldest unacknowledged packet, and returns its sequence number.
    pub(crate) fn rewind(&mut self) -> u16 {
        self.to_resend = 0;
        self.acknowledge(self.latest_ack);
        self.to_resend = self.entries.len() as u16;
        self.oldest
    }

    /// Gives the replay's next packet to `send`, which returns when its last flit leaves.
    pub(crate) fn resend(&mut self, send: impl FnOnce(Packet) -> Time) {
        let entry = self.entries.at_mut(self.under_way());
        entry.sent = send(entry.packet.clone().expect("an entry has a packet"));
        self.to_resend -= 1;
        self.acknowledge(self.latest_ack);
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::{Command, Format};

    fn packet(flits: u16) -> Packet {
        Format::new(16).packet(Command::Message, 0, (flits - 1) * 16)
    }

    fn open(flits: u32, sequence_mask: u16) -> ReplayBuffer {
        let mut buffer = ReplayBuffer::new(flits, sequence_mask);
        buffer.set_open(true);
        buffer
    }

    /// The naive side keeps every packet ever sent, and numbers that never wrap.
    #[test]
    fn agrees_with_a_list_of_everything_sent() {
        let (mut buffer, mut random) = (open(30, 7), Random::new(1, "replay"));
        let start = u32::MAX - 100;
        (buffer.stored, buffer.freed) = (start, start);
        let mut all: Vec<(Packet, Time)> = Vec::new();
        // The packets acknowledged, the next to go on the wire, and the first still held.
        let (mut acknowledged, mut next, mut first) = (0, 0, 0);
        let flits_of =
            |list: &[(Packet, Time)]| list.iter().map(|it| u32::from(it.0.flits())).sum::<u32>();
        for now in (1..2000).map(Time::from_ns) {
            let flits = 1 + random.below(8) as u16;
            let fits = flits_of(&all[first..]) + u32::from(flits) <= 30 && all.len() - first < 7;
            assert_eq!((buffer.has_room(flits), buffer.is_too_full_for(flits)), (fits, !fits));
            match random.below(20) {
                0 => {
                    next = acknowledged;
                    assert_eq!(usize::from(buffer.rewind()), next % 8);
                }
                1 | 2 => {
                    acknowledged += random.below((all.len() - acknowledged) as u64 + 1) as usize;
                    buffer.acknowledge(acknowledged as u16 % 8);
                }
                _ if next < all.len() => {
                    buffer.resend(|packet| {
                        assert_eq!(packet, all[next].0);
                        now
                    });
                    (all[next].1, next) = (now, next + 1);
                }
                _ if fits => {
                    all.push((packet(flits).tagged(next as u16), now));
                    buffer.push(all[next].0.clone(), now);
                    next += 1;
                }
                _ => {}
            }
            first = acknowledged.min(next);
            assert_eq!(buffer.flits_held(), flits_of(&all[first..]));
            assert_eq!(buffer.flits_freed(), start.wrapping_add(flits_of(&all[..first])));
            assert_eq!(usize::from(buffer.next_sequence()), all.len() % 8);
            assert_eq!(usize::from(buffer.oldest()), first % 8);
            assert_eq!(buffer.pointers(), [first, next, all.len()].map(|it| it as u16 % 8));
            let longest = all[first..].iter().map(|it| it.0.flits()).max();
            assert_eq!(buffer.longest(), longest.unwrap_or(0));
            assert_eq!(buffer.is_empty(), first == all.len());
            assert_eq!(buffer.is_replaying(), next < all.len());
            assert_eq!(buffer.waiting_since(), all[first..next].first().map(|it| it.1));
        }
        assert!(first > 100, "the counts have wrapped");
    }

    #[test]
    fn a_closed_buffer_has_no_room_and_yet_is_not_full() {
        let mut buffer = open(30, 7);
        buffer.set_open(false);
        assert!(!buffer.has_room(1) && !buffer.is_too_full_for(30));
    }

    #[test]
    fn a_replay_can_be_abandoned_cleared_or_reset() {
        let left_by = |end: fn(&mut ReplayBuffer)| {
            let mut buffer = open(30, 7);
            [2, 3].into_iter().for_each(|flits| buffer.push(packet(flits), Time::ZERO));
            buffer.rewind();
            end(&mut buffer);
            assert!(!buffer.is_replaying());
            (buffer.flits_held(), buffer.next_sequence(), buffer.has_room(1))
        };
        assert_eq!(left_by(ReplayBuffer::abandon_replay), (5, 2, true));
        assert_eq!(left_by(ReplayBuffer::clear), (0, 2, true));
        assert_eq!(left_by(ReplayBuffer::reset), (0, 0, false));
    }

    #[test]
    #[should_panic(expected = "never sent")]
    fn it_notices_an_acknowledgement_of_what_was_never_sent() {
        let mut buffer = open(30, 7);
        buffer.push(packet(1), Time::ZERO);
        buffer.acknowledge(2);
    }
}
