//! One end of a link: sequence numbers, acknowledgements, go-back-N replay and credits.
//!
//! This is a passive machine. It is given the time and an input, puts its frames on a [`Line`], and
//! names its next deadline. `docs/link-protocol.md` specifies what it does.

mod counters;
mod guards;
mod occupancy;
mod pause;
mod probes;
mod recovery;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::hint::cold_path;

use nvlsim_rtl_model::{Probe, Random, Time};

pub use self::counters::LinkCounters;
use self::occupancy::Occupancy;
use self::pause::Pauses;
pub use self::pause::Pfc;
use self::probes::Probes;
use self::recovery::Health;
use crate::credit::{CreditUnit, CreditsHeld, CreditsOwed};
use crate::replay::ReplayBuffer;
use crate::state::StateMachine;
use crate::wire::Wire;
use crate::{EndParams, Line, LinkParams, LinkRecord, LinkState, Packet, Stall, Status};

/// As a number of duplicates: every packet is dropped until a replay starts.
const DEAF: u16 = u16::MAX;

/// Under [`Pfc`], a pool of credits so large that only a pause holds a packet back.
const BOUNDLESS: u32 = 1 << 30;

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
    /// Whether an arrival needs no coalescing, probe or pause.
    accepts_plainly: bool,
    /// Whether a release needs no delay, probe or pause.
    releases_plainly: bool,
    /// Nothing needs doing before this. It may be early.
    deadline: Time,
    /// From when it [is due](Self::is_due): the deadline, or with the probe on, always.
    due_from: Time,
    lead: Time,
    replay_timeout: Time,
    probes: Option<Box<Probes>>,
    wire: Wire,
    replay: ReplayBuffer,
    owed: CreditsOwed,
    // These three are seldom touched. They bring the last counters and `held` to one cache line.
    /// When coalescing gives up waiting for more packets.
    ack_due: Time,
    /// While the receiver has lost framing, when it asks for a replay again.
    ask_again: Time,
    /// Credits that are not yet ready to send: when they will be, their channel and their number.
    maturing: VecDeque<(Time, u8, u32)>,
    counters: LinkCounters,
    held: CreditsHeld,
    machine: StateMachine,
    params: Box<LinkParams>,
    health: Box<Health>,
    states: Probe<LinkState>,
    pauses: Option<Box<Pauses>>,
}

impl LinkLayer {
    /// A link end with all its credits. `random` draws the errors on its outgoing wire.
    ///
    /// It must be [advanced](Self::advance) at time zero, before anything else.
    pub fn new(params: &LinkParams, end: EndParams, random: Random) -> Self {
        let sequence_mask = ((1u32 << params.sequence_bits) - 1) as u16;
        let unit = CreditUnit::new(params.credit_flits);
        // Other links return credits in packets of their own, which no header's field limits.
        let reach =
            params.framing.map_or(params.protocol.layout().credits.max() as u16, |_| u16::MAX);
        let (own, far) = (unit.in_buffers(end.buffers), unit.in_buffers(end.far_buffers));
        let (own, far) = params.pfc.map_or((own, far), |_| ((own.0, BOUNDLESS), (0, BOUNDLESS)));
        let is_plain = !params.measures_occupancy && params.pfc.is_none();
        Self {
            wire: Wire::new(params, end.side, random),
            replay: ReplayBuffer::new(params.replay_flits, sequence_mask),
            unit,
            held: CreditsHeld::new(far),
            owed: CreditsOwed::new(own).reaching(reach),
            sequence_mask,
            expected: 0,
            duplicates: DEAF,
            ack: 0,
            ack_is_news: false,
            accepts_plainly: params.ack_packets <= 1 && is_plain,
            probes: params
                .measures_occupancy
                .then(|| Probes::of_occupancy(Occupancy::new(params, end.buffers))),
            releases_plainly: params.credit_delay == Time::ZERO && is_plain,
            replay_timeout: params.replay_timeout,
            deadline: Time::ZERO,
            due_from: Time::ZERO,
            lead: end.lead,
            counters: LinkCounters::default(),
            params: Box::new(params.clone()),
            ack_due: Time::NEVER,
            ask_again: Time::NEVER,
            maturing: VecDeque::new(),
            machine: StateMachine::new(params, end.side),
            health: Box::default(),
            states: Probe::new(false),
            pauses: params.pfc.map(|pfc| Box::new(Pauses::new(pfc, end.buffers.reserved_flits))),
        }
    }

    /// Whether the wire takes another packet at `now`.
    #[inline(always)]
    pub fn is_ready(&self, now: Time) -> bool {
        self.wire.slots.busy_until() < now + self.lead
    }

    /// The earliest time at which it [is ready](Self::is_ready).
    #[inline(always)]
    pub fn ready_at(&self) -> Time {
        (self.wire.slots.busy_until() + Time::INSTANT).saturating_sub(self.lead)
    }

    /// Whether the far buffer of `vc` has room for `flits`. With a shared pool, a packet sent on
    /// one channel can change the answer for the others.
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
        self.wire
            .slots
            .set_stall(now, if self.machine.state.sends() { stall } else { Stall::LinkState });
        if self.is_measured() {
            self.record_levels(now);
        }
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
        self.counters.tx_data_bytes += packet.data_bytes();
        self.counters.tx_packets += 1;
        self.counters.tx_flits += u64::from(self.wire.send_packet(now, packet.clone(), line));
        self.wire.slots.stall = Stall::Idle;
        let sent = self.wire.slots.busy_until();
        self.replay.push(packet, sent);
        self.wake_by(sent + self.replay_timeout, line);
        if self.is_measured() {
            self.measure(now, flits);
        }
    }

    /// Takes a status that has arrived. It needs no prompt handling, but all must be taken before
    /// a [`Control`](crate::Control) frame and at the deadline.
    pub fn take_status(&mut self, status: Status) {
        if !self.state().is_down() {
            self.take_credits(status);
        }
        self.take_ack(Some(status.ack));
    }

    #[inline(always)]
    pub(crate) fn take_credits(&mut self, status: Status) {
        self.held.update(status.vc, status.credits);
    }

    /// Acknowledgements are cumulative, so of several only the last needs taking.
    ///
    /// A link that is down makes room here for whatever it is given, which is lost.
    pub(crate) fn take_ack(&mut self, ack: Option<u16>) {
        if self.machine.loses_packets() {
            self.replay.clear();
            self.held.refill();
        } else if let Some(ack) = ack.filter(|_| !self.machine.state.is_down()) {
            self.replay.acknowledge(ack);
        }
    }

    /// Takes a packet that has arrived, and says whether it is new. If so, it holds its buffer
    /// space until it is [released](Self::release).
    #[inline(always)]
    pub fn accept(&mut self, now: Time, packet: &Packet, line: &mut impl Line) -> bool {
        if self.duplicates > 0 {
            cold_path();
            self.drop_duplicate(now);
            return false;
        }
        self.owed.occupy(packet.vc(), self.unit.for_packet(packet.flits()));
        self.counters.rx_packets += 1;
        self.expected = (self.expected + 1) & self.sequence_mask;
        if self.accepts_plainly {
            (self.ack, self.ack_is_news) = (self.expected, true);
        } else {
            if self.is_measured() {
                // A copy, so that the caller's packet can stay in registers.
                self.note_arrival(now, &packet.clone());
            }
            if self.pauses.is_some() {
                self.regulate(now, packet.vc(), line);
            }
            self.coalesce_ack(now, line);
        }
        true
    }

    #[cold]
    fn drop_duplicate(&mut self, now: Time) {
        if self.duplicates != DEAF {
            self.duplicates -= 1;
            self.note(now, LinkRecord::Duplicate);
        }
    }

    /// Frees the buffer space of an accepted packet, and sends its credits back.
    #[inline(always)]
    pub fn release(&mut self, now: Time, vc: u8, flits: u16, line: &mut impl Line) {
        let credits = self.unit.for_packet(flits);
        self.owed.vacate(vc, credits);
        let slot = self.wire.slots.next_header(now);
        if self.releases_plainly && self.owed.announce(slot, vc, credits) {
            self.send_status(now, slot, line);
        } else {
            self.return_credits(now, slot, vc, credits, line);
        }
    }

    /// Whether [`advance`](Self::advance) has timers to run or levels to measure, and so needs every status first.
    #[inline(always)]
    pub fn is_due(&self, now: Time) -> bool {
        now >= self.due_from
    }

    /// Does what has come due, and acknowledges what has been accepted. Call it after taking
    /// frames, and whenever the [`Line`] was asked to.
    #[inline(always)]
    pub fn advance(&mut self, now: Time, line: &mut impl Line) {
        if self.is_due(now) {
            if now >= self.deadline {
                self.run_timers(now, line);
            }
            self.measure(now, 0);
        }
        if self.ack_is_news {
            self.send_status(now, self.wire.slots.next_header(now), line);
        }
    }

    #[inline(always)]
    fn wake_by(&mut self, time: Time, line: &mut impl Line) {
        if time < self.deadline {
            self.set_deadline(time);
            line.wake_at(time);
        }
    }

    #[cold]
    fn set_deadline(&mut self, time: Time) {
        self.deadline = time;
        self.due_from = if self.is_measured() { Time::ZERO } else { time };
    }

    #[inline(always)]
    fn send_status(&mut self, now: Time, slot: u64, line: &mut impl Line) {
        let (vc, credits) = self.owed.in_header();
        self.ack_is_news = false;
        if !self.wire.send_status(now, slot, Status { ack: self.ack, vc, credits }, line) {
            self.await_wire(now, line);
        }
    }

    #[cold]
    fn await_wire(&mut self, now: Time, line: &mut impl Line) {
        self.rouse(now, line);
        self.wake_by(self.wire.deadline(), line);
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
    fn return_credits(&mut self, now: Time, slot: u64, vc: u8, credits: u32, line: &mut impl Line) {
        self.measure(now, 0);
        if self.params.credit_delay > Time::ZERO {
            self.maturing.push_back((now + self.params.credit_delay, vc, credits));
            self.wake_by(now + self.params.credit_delay, line);
        } else if self.owed.announce(slot, vc, credits) {
            self.send_status(now, slot, line);
        } else {
            self.owed.defer(vc, credits);
            self.announce_deferred(now, line);
        }
        if self.pauses.is_some() {
            self.regulate(now, vc, line);
        }
    }

    /// Puts one channel's deferred credits in the next header. The others wait for that to go by.
    #[inline(never)]
    fn announce_deferred(&mut self, now: Time, line: &mut impl Line) {
        let slot = self.wire.slots.next_header(now);
        if self.owed.fill_header(slot) {
            self.send_status(now, slot, line);
        }
        if self.owed.has_news() {
            self.wake_by(self.wire.slots.start_of(slot) + Time::INSTANT, line);
        }
    }
}
