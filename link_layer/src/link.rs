//! One end of a link: sequence numbers, acknowledgements, go-back-N replay and credits.
//!
//! This is a passive machine. It is given the time and an input, puts its frames on a [`Line`], and
//! names its next deadline. `docs/link-protocol.md` specifies what it does.

use nvlsim_rtl_model::{Counters, Random, Time};

use crate::credit::{CreditsHeld, CreditsOwed};
use crate::replay::ReplayBuffer;
use crate::wire::Wire;
use crate::{EndParams, Frame, Line, LinkParams, Packet, Stall, Status};

/// What one end of a link has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkCounters {
    /// Packets sent for the first time.
    pub tx_packets: u64,
    /// Their flits.
    pub tx_flits: u64,
    /// Packets accepted.
    pub rx_packets: u64,
    /// Flits that asked for or started a replay.
    pub control_flits: u64,
    /// Flits sent again.
    pub replay_flits: u64,
    /// Replays started.
    pub replays: u64,
    /// Those of them that the timer started.
    pub timeouts: u64,
    /// Headers that failed their CRC while the receiver had framing.
    pub crc_errors: u64,
    /// Corruptions that passed the CRC.
    pub crc_escapes: u64,
}

/// Whether the receiver knows where headers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Framing {
    Locked,
    /// A bad header may have had a bad length. Only control headers count until a replay starts.
    Hunting {
        ask_again: Time,
    },
}

/// One end of a link.
#[derive(Debug)]
pub struct LinkLayer {
    wire: Wire,
    replay: ReplayBuffer,
    held: CreditsHeld,
    owed: CreditsOwed,
    framing: Framing,
    sequence_mask: u16,
    /// The sequence number of the next new packet to arrive.
    expected: u16,
    /// How many packets of the current replay have been accepted before.
    duplicates: u16,
    /// The acknowledgement that headers carry, and whether the other end has yet to be told.
    ack: u16,
    ack_is_news: bool,
    /// When coalescing gives up waiting for more packets.
    ack_due: Time,
    /// The slot of the latest header that was given news.
    news_slot: u64,
    /// Nothing needs doing before this. It may be early.
    deadline: Time,
    lead: Time,
    params: LinkParams,
    counters: LinkCounters,
}

impl LinkLayer {
    /// A trained link end with all its credits. `random` draws the errors on its outgoing wire.
    pub fn new(params: &LinkParams, end: EndParams, random: Random) -> Self {
        let sequence_mask = ((1u32 << params.sequence_bits) - 1) as u16;
        let wire = Wire::new(params, random);
        Self {
            deadline: wire.deadline(),
            wire,
            replay: ReplayBuffer::new(params.replay_flits, sequence_mask),
            held: CreditsHeld::new(end.far_buffer_flits, params.credit_flits),
            owed: CreditsOwed::new(end.buffer_flits, params.credit_flits, params.credit_delay),
            framing: Framing::Locked,
            sequence_mask,
            expected: 0,
            duplicates: 0,
            ack: 0,
            ack_is_news: false,
            ack_due: Time::NEVER,
            news_slot: 0,
            lead: end.lead,
            params: params.clone(),
            counters: LinkCounters::default(),
        }
    }

    /// The earliest time at which the wire takes another packet.
    #[inline]
    pub fn ready_at(&self) -> Time {
        (self.wire.busy_until() + Time::INSTANT).saturating_sub(self.lead)
    }

    /// Whether the far buffer of `vc` has room for `flits`.
    #[inline]
    pub fn has_credits(&self, vc: u8, flits: u16) -> bool {
        self.held.covers(vc, flits)
    }

    /// Whether the replay buffer has room for `flits`.
    #[inline]
    pub fn has_replay_room(&self, flits: u16) -> bool {
        self.replay.has_room(flits)
    }

    /// Charges the slots that go empty from now until the next packet to `stall`.
    #[inline]
    pub fn set_stall(&mut self, now: Time, stall: Stall) {
        self.wire.set_stall(now, stall);
    }

    /// Sends a packet.
    ///
    /// # Panics
    ///
    /// If it has no credits or replay room. The link must also be [ready](Self::ready_at), and
    /// have been [advanced](Self::advance) to `now`.
    #[inline]
    pub fn send(&mut self, now: Time, packet: Packet, line: &mut impl Line) {
        assert!(self.has_credits(packet.vc, packet.flits) && self.has_replay_room(packet.flits));
        debug_assert!(self.ready_at() <= now && !self.replay.is_replaying());
        self.announce(now, line);
        self.held.spend(packet.vc, packet.flits);
        self.counters.tx_packets += 1;
        self.counters.tx_flits += u64::from(packet.flits);
        self.wire.send_packet(now, packet.clone(), line);
        self.wire.end_stall();
        let sent = self.wire.busy_until();
        self.replay.push(packet, sent);
        self.wake_by(sent + self.params.replay_timeout);
    }

    /// Takes a frame that has arrived, and returns the packet in it if that is the next in order.
    ///
    /// The packet holds its buffer space until it is [released](Self::release).
    #[inline]
    pub fn receive(&mut self, now: Time, frame: Frame, line: &mut impl Line) -> Option<Packet> {
        match frame {
            Frame::Status(status) if self.framing == Framing::Locked => {
                self.replay.acknowledge(status.ack);
                self.held.update(status.vc, status.credits);
            }
            Frame::Packet(packet) if self.framing == Framing::Locked && self.duplicates == 0 => {
                self.accept(now, &packet);
                return Some(packet);
            }
            frame => self.recover(now, frame, line),
        }
        None
    }

    /// Frees the buffer space of a packet that [`receive`](Self::receive) returned.
    #[inline]
    pub fn release(&mut self, now: Time, vc: u8, flits: u16) {
        let due = self.owed.release(now, vc, flits);
        self.wake_by(due);
    }

    /// Does what has come due, and sends the news of what was received and released.
    ///
    /// Call it after those, and at the [`deadline`](Self::deadline) once every frame that has
    /// arrived has been received.
    #[inline]
    pub fn advance(&mut self, now: Time, line: &mut impl Line) {
        if now >= self.deadline {
            self.run_timers(now, line);
        }
        self.announce(now, line);
    }

    /// When [`advance`](Self::advance) must next be called.
    #[inline]
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// The counters.
    pub fn counters(&self) -> &LinkCounters {
        &self.counters
    }

    /// What the slots that go empty are now charged to.
    pub fn stall(&self) -> Stall {
        self.wire.stall()
    }

    /// The slots before `now` that went empty for `stall`.
    pub fn empty_slots(&self, now: Time, stall: Stall) -> u64 {
        self.wire.empty_slots(now, stall)
    }

    /// Whether the receiver has lost framing and waits for a replay.
    pub fn is_hunting(&self) -> bool {
        self.framing != Framing::Locked
    }

    /// Whether every packet has been acknowledged and every credit has come back.
    pub fn is_at_rest(&self) -> bool {
        self.replay.len() == 0
            && (0..self.params.vcs as u8).all(|vc| self.held.outstanding(vc) == 0)
    }

    /// Reports the counters by name.
    pub fn report(&self, now: Time, counters: &mut Counters<'_>) {
        let counted = &self.counters;
        for (name, value) in [
            ("tx.packets", counted.tx_packets),
            ("tx.flits", counted.tx_flits),
            ("tx.control_flits", counted.control_flits),
            ("tx.replay_flits", counted.replay_flits),
            ("tx.replays", counted.replays),
            ("tx.timeouts", counted.timeouts),
            ("tx.credit_stall_cycles", self.empty_slots(now, Stall::Credits)),
            ("tx.replay_stall_cycles", self.empty_slots(now, Stall::ReplayBuffer)),
            ("tx.allocation_stall_cycles", self.empty_slots(now, Stall::Allocation)),
            ("tx.idle_cycles", self.empty_slots(now, Stall::Idle)),
            ("rx.packets", counted.rx_packets),
            ("rx.crc_errors", counted.crc_errors),
            ("rx.crc_escapes", counted.crc_escapes),
        ] {
            counters.add(name, value);
        }
    }

    #[inline]
    fn wake_by(&mut self, time: Time) {
        self.deadline = self.deadline.min(time);
    }

    #[inline]
    fn accept(&mut self, now: Time, packet: &Packet) {
        self.owed.occupy(packet.vc, packet.flits);
        self.counters.rx_packets += 1;
        self.expected = (self.expected + 1) & self.sequence_mask;
        let unacknowledged = self.expected.wrapping_sub(self.ack) & self.sequence_mask;
        if u32::from(unacknowledged) >= self.params.ack_packets {
            self.acknowledge_all();
        } else if unacknowledged == 1 {
            self.ack_due = now + self.params.ack_delay;
            self.wake_by(self.ack_due);
        }
    }

    #[inline]
    fn acknowledge_all(&mut self) {
        (self.ack, self.ack_is_news, self.ack_due) = (self.expected, true, Time::NEVER);
    }

    /// Puts the latest acknowledgement and one channel's credits in the next header.
    #[inline]
    fn announce(&mut self, now: Time, line: &mut impl Line) {
        if !self.ack_is_news && !self.owed.has_news() {
            return;
        }
        let slot = self.wire.next_header(now);
        if std::mem::replace(&mut self.news_slot, slot) != slot {
            self.owed.start_header();
        }
        if self.owed.fill_header() | self.ack_is_news {
            self.send_status(slot, line);
        }
        if self.owed.has_news() {
            self.wake_by(self.wire.start_of(slot) + Time::INSTANT);
        }
    }

    #[inline]
    fn send_status(&mut self, slot: u64, line: &mut impl Line) {
        let (vc, credits) = self.owed.in_header();
        self.ack_is_news = false;
        self.wire.send_in_header(slot, Frame::Status(Status { ack: self.ack, vc, credits }), line);
    }

    /// Handles the frames that only errors cause, and those that errors make useless.
    #[cold]
    fn recover(&mut self, now: Time, frame: Frame, line: &mut impl Line) {
        match frame {
            Frame::Packet(_) if self.framing == Framing::Locked => self.duplicates -= 1,
            Frame::Packet(_) | Frame::Status(_) => return,
            Frame::Escape => self.counters.crc_escapes += 1,
            Frame::CrcError => {
                self.counters.crc_errors += 1;
                self.request_replay(now, line);
            }
            Frame::ReplayRequest { ack } => {
                self.replay.acknowledge(ack);
                self.start_replay(now, line);
            }
            Frame::ReplayStart { sequence } => {
                self.framing = Framing::Locked;
                self.duplicates = self.expected.wrapping_sub(sequence) & self.sequence_mask;
            }
        }
        self.wake_by(now);
    }

    fn request_replay(&mut self, now: Time, line: &mut impl Line) {
        self.acknowledge_all();
        self.counters.control_flits += 2;
        self.wire.send_control(now, Frame::ReplayRequest { ack: self.ack }, line);
        let ask_again = self.wire.busy_until() + self.params.replay_timeout;
        self.framing = Framing::Hunting { ask_again };
    }

    /// Restores the other end's framing, and with it all the status that it may have missed.
    fn start_replay(&mut self, now: Time, line: &mut impl Line) {
        self.counters.replays += 1;
        self.counters.control_flits += 2 + self.params.vcs as u64;
        let sequence = self.replay.rewind();
        self.wire.send_control(now, Frame::ReplayStart { sequence }, line);
        for vc in 0..self.params.vcs as u8 {
            self.owed.refresh(vc);
            let slot = self.wire.occupy(now, 1);
            self.send_status(slot, line);
        }
    }

    #[cold]
    fn run_timers(&mut self, now: Time, line: &mut impl Line) {
        self.wire.advance(now, line);
        let next_credits = self.owed.mature(now);
        if self.ack_due <= now {
            self.acknowledge_all();
        }
        if self.ask_again() <= now {
            self.request_replay(now, line);
        }
        if self.timeout() <= now {
            self.counters.timeouts += 1;
            self.start_replay(now, line);
        }
        while self.replay.is_replaying() && self.ready_at() <= now {
            self.announce(now, line);
            self.replay.resend(|packet| {
                self.counters.replay_flits += u64::from(packet.flits);
                self.wire.send_packet(now, packet, line);
                self.wire.busy_until()
            });
        }
        let next_resend = if self.replay.is_replaying() { self.ready_at() } else { Time::NEVER };
        self.deadline = [next_credits, self.ack_due, self.ask_again(), self.timeout(), next_resend]
            .into_iter()
            .fold(self.wire.deadline(), Time::min);
    }

    fn ask_again(&self) -> Time {
        match self.framing {
            Framing::Locked => Time::NEVER,
            Framing::Hunting { ask_again } => ask_again,
        }
    }

    fn timeout(&self) -> Time {
        self.replay.waiting_since().map_or(Time::NEVER, |sent| sent + self.params.replay_timeout)
    }
}
