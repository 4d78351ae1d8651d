//! One end of a link: sequence numbers, acknowledgements, go-back-N replay and credits.
//!
//! This is a passive machine. It is given the time and an input, puts its frames on a [`Line`], and
//! names its next deadline. `docs/link-protocol.md` specifies what it does.

use std::collections::VecDeque;
use std::hint::cold_path;

use nvlsim_rtl_model::{Counters, Random, Time};

use crate::credit::{CreditUnit, CreditsHeld, CreditsOwed};
use crate::replay::ReplayBuffer;
use crate::wire::Wire;
use crate::{Control, EndParams, Line, LinkParams, Packet, Stall, Status};

/// What one end of a link has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C)]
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

impl LinkCounters {
    /// Every flit sent, other than idles.
    pub fn wire_flits(&self) -> u64 {
        self.tx_flits + self.replay_flits + self.control_flits
    }
}

/// One end of a link.
// The fields that every packet touches come first, to share cache lines.
#[derive(Debug)]
#[repr(C)]
pub struct LinkLayer {
    unit: CreditUnit,
    sequence_mask: u16,
    /// The sequence number of the next new packet to arrive.
    expected: u16,
    /// How many packets of the current replay have been accepted before.
    duplicates: u16,
    /// The acknowledgement that headers carry, and whether the other end has yet to be told.
    ack: u16,
    ack_is_news: bool,
    coalesces_acks: bool,
    delays_credits: bool,
    /// Nothing needs doing before this. It may be early.
    deadline: Time,
    lead: Time,
    replay_timeout: Time,
    wire: Wire,
    replay: ReplayBuffer,
    owed: CreditsOwed,
    held: CreditsHeld,
    counters: LinkCounters,
    params: LinkParams,
    /// When coalescing gives up waiting for more packets.
    ack_due: Time,
    /// While the receiver has lost framing, when it asks for a replay again.
    ask_again: Time,
    /// Credits that are not yet ready to send: when they will be, their channel and their number.
    maturing: VecDeque<(Time, u8, u32)>,
}

impl LinkLayer {
    /// A trained link end with all its credits. `random` draws the errors on its outgoing wire.
    ///
    /// Its first deadline is time zero.
    pub fn new(params: &LinkParams, end: EndParams, random: Random) -> Self {
        let sequence_mask = ((1u32 << params.sequence_bits) - 1) as u16;
        let unit = CreditUnit::new(params.credit_flits);
        Self {
            wire: Wire::new(params, random),
            replay: ReplayBuffer::new(params.replay_flits, sequence_mask),
            unit,
            held: CreditsHeld::new(unit.in_buffer(end.far_buffer_flits)),
            owed: CreditsOwed::new(unit.in_buffer(end.buffer_flits)),
            sequence_mask,
            expected: 0,
            duplicates: 0,
            ack: 0,
            ack_is_news: false,
            coalesces_acks: params.ack_packets > 1,
            delays_credits: params.credit_delay > Time::ZERO,
            replay_timeout: params.replay_timeout,
            deadline: Time::ZERO,
            lead: end.lead,
            counters: LinkCounters::default(),
            params: params.clone(),
            ack_due: Time::NEVER,
            ask_again: Time::NEVER,
            maturing: VecDeque::new(),
        }
    }

    /// Whether the wire takes another packet at `now`.
    #[inline(always)]
    pub fn is_ready(&self, now: Time) -> bool {
        self.wire.busy_until() < now + self.lead
    }

    /// The earliest time at which it [is ready](Self::is_ready).
    #[inline(always)]
    pub fn ready_at(&self) -> Time {
        (self.wire.busy_until() + Time::INSTANT).saturating_sub(self.lead)
    }

    /// Whether the far buffer of `vc` has room for `flits`.
    #[inline(always)]
    pub fn has_credits(&self, vc: u8, flits: u16) -> bool {
        self.held.covers(vc, self.unit.for_packet(flits))
    }

    /// Whether the replay buffer has room for `flits`.
    #[inline(always)]
    pub fn has_replay_room(&self, flits: u16) -> bool {
        self.replay.has_room(flits)
    }

    /// Charges the slots that go empty from now until the next packet to `stall`.
    pub fn set_stall(&mut self, now: Time, stall: Stall) {
        self.wire.set_stall(now, stall);
    }

    /// Sends a packet. The link must have been [advanced](Self::advance) to `now`, be
    /// [ready](Self::is_ready), and have credits and replay room.
    #[inline(always)]
    pub fn send(&mut self, now: Time, packet: Packet, line: &mut impl Line) {
        let flits = packet.flits();
        debug_assert!(
            self.is_ready(now) && self.has_replay_room(flits) && !self.replay.is_replaying()
        );
        if self.owed.has_news() {
            cold_path();
            self.announce_deferred(now, line);
        }
        self.held.spend(packet.vc(), self.unit.for_packet(flits));
        self.counters.tx_packets += 1;
        self.counters.tx_flits += u64::from(flits);
        self.wire.send_packet(now, packet.clone(), line);
        self.wire.end_stall();
        let sent = self.wire.busy_until();
        self.replay.push(packet, sent);
        self.wake_by(sent + self.replay_timeout, line);
    }

    /// Takes a status that has arrived. It needs no prompt handling, but all must be taken before
    /// a [`Control`] frame and at the deadline.
    pub fn take_status(&mut self, status: Status) {
        self.take_credits(status);
        self.take_ack(status.ack);
    }

    #[inline(always)]
    pub(crate) fn take_credits(&mut self, status: Status) {
        self.held.update(status.vc, status.credits);
    }

    /// Acknowledgements are cumulative, so of several only the last needs taking.
    pub(crate) fn take_ack(&mut self, ack: u16) {
        self.replay.acknowledge(ack);
    }

    /// Takes a packet that has arrived, and says whether it is new. If so, it holds its buffer
    /// space until it is [released](Self::release).
    #[inline(always)]
    pub fn accept(&mut self, now: Time, packet: &Packet, line: &mut impl Line) -> bool {
        if self.duplicates > 0 {
            cold_path();
            self.duplicates -= 1;
            return false;
        }
        self.owed.occupy(packet.vc(), self.unit.for_packet(packet.flits()));
        self.counters.rx_packets += 1;
        self.expected = (self.expected + 1) & self.sequence_mask;
        if !self.coalesces_acks {
            (self.ack, self.ack_is_news) = (self.expected, true);
        } else {
            self.coalesce_ack(now, line);
        }
        true
    }

    /// Takes a control frame that has arrived.
    #[cold]
    pub fn control(&mut self, now: Time, control: Control, line: &mut impl Line) {
        match control {
            Control::CrcError(_) => {
                self.counters.crc_errors += 1;
                self.request_replay(now, line);
            }
            Control::ReplayRequest => self.start_replay(now, line),
            Control::ReplayStart(sequence) => {
                self.ask_again = Time::NEVER;
                self.duplicates = self.expected.wrapping_sub(sequence as u16) & self.sequence_mask;
            }
            Control::Escape => self.counters.crc_escapes += 1,
            _ => {}
        }
        self.deadline = now;
    }

    /// Frees the buffer space of an accepted packet, and sends its credits back.
    #[inline(always)]
    pub fn release(&mut self, now: Time, vc: u8, flits: u16, line: &mut impl Line) {
        let credits = self.unit.for_packet(flits);
        self.owed.vacate(vc, credits);
        let slot = self.wire.next_header(now);
        if !self.delays_credits && self.owed.announce(slot, vc, credits) {
            self.send_status(slot, line);
        } else {
            self.defer_credits(now, vc, credits, line);
        }
    }

    /// Whether [`advance`](Self::advance) has timers to run, and so needs every status first.
    #[inline(always)]
    pub fn is_due(&self, now: Time) -> bool {
        now >= self.deadline
    }

    /// Does what has come due, and acknowledges what has been accepted. Call it after taking
    /// frames, and whenever the [`Line`] was asked to.
    #[inline(always)]
    pub fn advance(&mut self, now: Time, line: &mut impl Line) {
        if self.is_due(now) {
            self.run_timers(now, line);
        }
        if self.ack_is_news {
            self.send_status(self.wire.next_header(now), line);
        }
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
        let stalled = |stall| self.wire.stalled_slots(now, stall);
        if stall != Stall::Idle {
            return stalled(stall);
        }
        self.wire.next_header(now)
            - self.counters.wire_flits()
            - stalled(Stall::Credits)
            - stalled(Stall::ReplayBuffer)
    }

    /// Whether the receiver has lost framing and waits for a replay.
    pub fn is_hunting(&self) -> bool {
        self.ask_again != Time::NEVER
    }

    /// Whether every packet has been acknowledged and every credit has come back.
    pub fn is_at_rest(&self) -> bool {
        self.replay.is_empty() && self.held.are_all_back()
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
            ("tx.idle_cycles", self.empty_slots(now, Stall::Idle)),
            ("rx.packets", counted.rx_packets),
            ("rx.crc_errors", counted.crc_errors),
            ("rx.crc_escapes", counted.crc_escapes),
        ] {
            counters.add(name, value);
        }
    }

    #[inline(always)]
    fn wake_by(&mut self, time: Time, line: &mut impl Line) {
        if time < self.deadline {
            self.deadline = time;
            line.wake_at(time);
        }
    }

    #[inline(always)]
    fn send_status(&mut self, slot: u64, line: &mut impl Line) {
        let (vc, credits) = self.owed.in_header();
        self.ack_is_news = false;
        self.wire.send_status(slot, Status { ack: self.ack, vc, credits }, line);
    }

    #[inline(never)]
    fn coalesce_ack(&mut self, now: Time, line: &mut impl Line) {
        let unacknowledged = self.expected.wrapping_sub(self.ack) & self.sequence_mask;
        if u32::from(unacknowledged) >= self.params.ack_packets {
            self.acknowledge_all();
        } else if unacknowledged == 1 {
            self.ack_due = now + self.params.ack_delay;
            self.wake_by(self.ack_due, line);
        }
    }

    fn acknowledge_all(&mut self) {
        (self.ack, self.ack_is_news, self.ack_due) = (self.expected, true, Time::NEVER);
    }

    #[cold]
    fn defer_credits(&mut self, now: Time, vc: u8, credits: u32, line: &mut impl Line) {
        if !self.delays_credits {
            self.owed.defer(vc, credits);
            self.announce_deferred(now, line);
        } else {
            self.maturing.push_back((now + self.params.credit_delay, vc, credits));
            self.wake_by(now + self.params.credit_delay, line);
        }
    }

    /// Puts one channel's deferred credits in the next header. The others wait for that to go by.
    #[inline(never)]
    fn announce_deferred(&mut self, now: Time, line: &mut impl Line) {
        let slot = self.wire.next_header(now);
        if self.owed.fill_header(slot) {
            self.send_status(slot, line);
        }
        if self.owed.has_news() {
            self.wake_by(self.wire.start_of(slot) + Time::INSTANT, line);
        }
    }

    /// A bad header may have had a bad length, so the receiver has lost framing until a replay.
    fn request_replay(&mut self, now: Time, line: &mut impl Line) {
        self.acknowledge_all();
        self.counters.control_flits += 2;
        self.wire.send_control(now, Control::ReplayRequest, self.ack, line);
        self.ask_again = self.wire.busy_until() + self.replay_timeout;
    }

    /// Restores the other end's framing, and with it all the status that it may have missed.
    fn start_replay(&mut self, now: Time, line: &mut impl Line) {
        self.counters.replays += 1;
        self.counters.control_flits += 2 + self.params.vcs as u64;
        let sequence = self.replay.rewind();
        self.wire.send_control(now, Control::ReplayStart(sequence.into()), self.ack, line);
        for vc in 0..self.params.vcs as u8 {
            self.owed.refresh(vc);
            let slot = self.wire.occupy(now, 1);
            self.send_status(slot, line);
        }
    }

    #[cold]
    fn run_timers(&mut self, now: Time, line: &mut impl Line) {
        self.wire.advance(now, line);
        while let Some(&(_, vc, credits)) = self.maturing.front().filter(|&&(due, ..)| due <= now) {
            self.owed.defer(vc, credits);
            self.maturing.pop_front();
        }
        if self.ack_due <= now {
            self.acknowledge_all();
        }
        if self.ask_again <= now {
            self.request_replay(now, line);
        }
        if self.timeout() <= now {
            self.counters.timeouts += 1;
            self.start_replay(now, line);
        }
        while self.replay.is_replaying() && self.is_ready(now) {
            self.announce_deferred(now, line);
            self.replay.resend(|packet| {
                self.counters.replay_flits += u64::from(packet.flits());
                self.wire.send_packet(now, packet, line);
                self.wire.busy_until()
            });
        }
        self.announce_deferred(now, line);

        let next_header = self.wire.start_of(self.wire.next_header(now)) + Time::INSTANT;
        let deadlines = [
            self.replay.is_replaying().then(|| self.ready_at()),
            self.owed.has_news().then_some(next_header),
            self.maturing.front().map(|&(due, ..)| due),
        ];
        let timers = [self.wire.deadline(), self.ack_due, self.ask_again, self.timeout()];
        self.deadline = deadlines.into_iter().flatten().chain(timers).min().unwrap_or(Time::NEVER);
        line.wake_at(self.deadline);
    }

    fn timeout(&self) -> Time {
        self.replay.waiting_since().map_or(Time::NEVER, |sent| sent + self.replay_timeout)
    }
}
