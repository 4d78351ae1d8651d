//! What a link end does when things go wrong: replay, then retrain, then give up. Its timers and
//! its changes of state are here too. None of this is on the path of a healthy packet.

use nvlsim_rtl_model::{Time, set_bits};

use super::{DEAF, LinkLayer};
use crate::state::Change;
use crate::{Control, Line, LinkRecord, LinkState, ReplayCause};

/// How the link's attempts to recover have been going.
#[derive(Debug, Default)]
pub(super) struct Health {
    /// The link has been lost, and has not found a partner since.
    is_lost: bool,
    /// Replays in a row that got nothing acknowledged, and the flits freed at the last.
    replays: u32,
    freed_at_replay: u32,
    /// Replay requests in a row that got no answer.
    requests: u32,
    /// Retrainings in a row after which nothing got through, and how things stood at the last.
    retrainings: u32,
    at_retraining: (u32, u64, u8),
    /// When it next considers sleep, and the packets in and out when it last did.
    sleep_check: Time,
    packets_at_check: Option<u64>,
}

impl LinkLayer {
    /// Takes a control frame that has arrived.
    #[cold]
    pub fn control(&mut self, now: Time, control: Control, line: &mut impl Line) {
        self.change_state(now, line);
        let state = self.machine.state;
        match control {
            Control::Retrain(until) if state.listens() || state == LinkState::Recovery => {
                let own = self.machine.until().filter(|_| state == LinkState::Recovery);
                self.counters.recoveries += u64::from(own.is_none());
                self.machine.enter(LinkState::Recovery, own.map_or(until, |own| own.max(until)));
                self.stop(now);
            }
            Control::Fault if state.listens() || state == LinkState::Recovery => {
                self.machine.enter(LinkState::Fault, Time::NEVER);
                self.stop(now);
            }
            _ if !state.listens() => {}
            Control::CrcError(lanes) => {
                self.counters.crc_errors += 1;
                self.note(now, LinkRecord::CrcError);
                set_bits(lanes).for_each(|lane| self.counters.lane_crc_errors[lane] += 1);
                self.request_replay(now, line);
            }
            Control::ReplayRequest => self.replay_or_retrain(now, ReplayCause::Request, line),
            Control::ReplayStart(sequence) => {
                (self.ask_again, self.health.requests) = (Time::NEVER, 0);
                self.duplicates = self.expected.wrapping_sub(sequence as u16) & self.sequence_mask;
            }
            Control::Pause(vcs) => self.obey_pause(now, vcs as u8),
            Control::Escape => self.counters.crc_escapes += 1,
            _ => {}
        }
        self.set_deadline(now);
    }

    /// Wakes the transmitter if it sleeps. The owner calls this when the link has no room for it.
    #[cold]
    pub fn rouse(&mut self, now: Time, line: &mut impl Line) {
        if self.machine.state == LinkState::Sleep && self.machine.until().is_none() {
            let awake = now + self.params.states.wake.max(Time::INSTANT);
            self.machine.enter(LinkState::Sleep, awake);
            self.wake_by(awake, line);
        }
    }

    /// A bad header may have had a bad length, so the receiver has lost framing until a replay.
    fn request_replay(&mut self, now: Time, line: &mut impl Line) {
        self.acknowledge_all();
        if self.machine.state.sends() {
            self.counters.control_flits += 2;
            self.wire.send_control(now, Control::ReplayRequest, self.ack, line);
        }
        self.rouse(now, line);
        self.ask_again = self.wire.slots.busy_until().max(now) + self.replay_timeout;
    }

    fn replay_or_retrain(&mut self, now: Time, cause: ReplayCause, line: &mut impl Line) {
        if !self.machine.state.sends() {
            return self.rouse(now, line);
        }
        let last = std::mem::replace(&mut self.health.freed_at_replay, self.replay.flits_freed());
        let is_futile = !self.replay.is_empty() && last == self.replay.flits_freed();
        self.health.replays = if is_futile { self.health.replays + 1 } else { 0 };
        if self.health.replays > self.params.states.retrain_after {
            return self.retrain(now, line);
        }
        self.counters.replays += 1;
        self.start_replay(now, cause, line);
    }

    /// Restores the other end's framing, and with it all the status that it may have missed.
    fn start_replay(&mut self, now: Time, cause: ReplayCause, line: &mut impl Line) {
        self.counters.control_flits += 2 + self.params.vcs as u64;
        let interrupts = self.replay.is_replaying();
        let sequence = self.replay.rewind();
        self.note_replay(now, cause, interrupts);
        self.wire.send_control(now, Control::ReplayStart(sequence.into()), self.ack, line);
        for vc in 0..self.params.vcs as u8 {
            self.owed.refresh(vc);
            let slot = self.wire.slots.occupy(now, 1);
            self.send_status(now, slot, line);
        }
    }

    fn retrain(&mut self, now: Time, line: &mut impl Line) {
        let standing = (self.replay.flits_freed(), self.counters.rx_packets, self.machine.lanes);
        let is_futile = std::mem::replace(&mut self.health.at_retraining, standing) == standing;
        self.health.retrainings = if is_futile { self.health.retrainings + 1 } else { 0 };
        if self.health.retrainings >= self.params.states.fault_after {
            self.wire.signal(now, Control::Fault, line);
            self.machine.enter(LinkState::Fault, Time::NEVER);
        } else {
            // If both ends start at once, each hears of the other before the earlier of them ends.
            let heard = self.wire.slots.timing.arrival(self.wire.slots.next_header(now));
            let until = heard + self.replay_timeout + self.params.states.recovery;
            self.wire.signal(now, Control::Retrain(until), line);
            self.machine.enter(LinkState::Recovery, until);
            self.counters.recoveries += 1;
        }
        self.stop(now);
    }

    /// Follows the state machine into a state that neither sends nor listens.
    fn stop(&mut self, now: Time) {
        self.wire.set_muted(now, true);
        self.replay.set_open(self.machine.loses_packets());
        self.replay.abandon_replay();
        (self.duplicates, self.ask_again) = (DEAF, Time::NEVER);
        (self.health.replays, self.health.requests) = (0, 0);
        let is_lost = self.machine.loses_packets();
        let was_lost = std::mem::replace(&mut self.health.is_lost, is_lost);
        self.counters.link_downs += u64::from(is_lost && !was_lost && now > Time::ZERO);
        self.take_ack(None);
        self.note_state(now);
    }

    fn change_state(&mut self, now: Time, line: &mut impl Line) {
        while let Some(change) = self.machine.step(now, &self.params) {
            match change {
                Change::Stopped => self.stop(now),
                Change::Flip(aim, bits) => self.wire.strike(now, aim, bits, line),
                Change::Negotiated => {}
                Change::Connected => {
                    self.note(now, LinkRecord::Connected);
                    self.replay.reset();
                    self.held.drain(self.params.vcs);
                    self.owed.reset();
                    self.wire.forget_status(now, line);
                    self.maturing.clear();
                    (self.expected, self.ack, self.ack_due) = (0, 0, Time::NEVER);
                    *self.health = Health::default();
                }
                Change::Trained => self.start(now, line),
                Change::Woken => {
                    self.wire.set_muted(now, false);
                    self.replay.set_open(true);
                    self.start_replay(now, ReplayCause::Waking, line);
                    self.ask_again = if self.is_hunting() { now } else { Time::NEVER };
                }
            }
            self.note_state(now);
        }
    }

    fn start(&mut self, now: Time, line: &mut impl Line) {
        let (lanes, all) = (self.machine.lanes, self.params.phy.lanes);
        self.wire.restart(now, &self.params, lanes, line);
        for (time, lane) in self.machine.lanes_to_stick(&self.params) {
            self.wire.foresee_stuck_lane(time, lane);
        }
        self.replay.set_open(true);
        self.replay_timeout = self.params.replay_timeout * all.div_ceil(lanes.count_ones()).into();
        if now == Time::ZERO && self.params.states.start_trained {
            self.duplicates = 0;
        } else {
            self.start_replay(now, ReplayCause::Training, line);
            self.ask_again = self.wire.slots.busy_until() + self.replay_timeout;
        }
    }

    fn consider_sleep(&mut self, now: Time, period: Time) {
        let packets = Some(self.counters.tx_packets + self.counters.rx_packets);
        let was_idle = std::mem::replace(&mut self.health.packets_at_check, packets) == packets;
        // It cannot sleep while it awaits an acknowledgement, which may take a partner's waking.
        let is_waiting = was_idle && !self.replay.is_empty();
        self.health.sleep_check =
            now + if is_waiting { period.max(self.params.states.wake) } else { period };
        if was_idle
            && self.replay.is_empty()
            && !self.is_hunting()
            && self.stall() == crate::Stall::Idle
        {
            self.counters.sleeps += 1;
            self.machine.enter(LinkState::Sleep, Time::NEVER);
            self.states.record(now, || LinkState::Sleep);
            self.wire.set_muted(now, true);
            self.replay.set_open(false);
        }
    }

    #[inline(never)]
    pub(super) fn run_timers(&mut self, now: Time, line: &mut impl Line) {
        self.wire.advance(now, line);
        self.change_state(now, line);
        while let Some((_, vc, credits)) = self.maturing.pop_front_if(|(due, ..)| *due <= now) {
            self.owed.defer(vc, credits);
        }
        if self.ack_due <= now {
            self.acknowledge_all();
        }
        if self.ask_again <= now {
            self.health.requests += 1;
            if self.health.requests > self.params.states.retrain_after && self.machine.state.sends()
            {
                self.retrain(now, line);
            } else {
                self.note(now, LinkRecord::AskedAgain);
                self.request_replay(now, line);
            }
        }
        if self.timeout() <= now {
            self.counters.timeouts += 1;
            self.replay_or_retrain(now, ReplayCause::Timeout, line);
        }
        while self.replay.is_replaying() && self.is_ready(now) {
            self.announce_deferred(now, line);
            self.replay.resend(|packet| {
                self.counters.replay_flits += u64::from(packet.flits());
                self.wire.send_packet(now, packet, line);
                self.wire.slots.busy_until()
            });
        }
        self.announce_deferred(now, line);
        if let Some(period) = self.sleep_period().filter(|_| self.health.sleep_check <= now) {
            self.consider_sleep(now, period);
        }
        self.set_deadline(self.next_deadline(now));
        line.wake_at(self.deadline);
    }

    fn next_deadline(&self, now: Time) -> Time {
        let slots = &self.wire.slots;
        let next_header = slots.start_of(slots.next_header(now)) + Time::INSTANT;
        let has_news = self.owed.has_news() || self.wire.pending_flips() > 0;
        let deadlines = [
            if self.replay.is_replaying() { self.ready_at() } else { Time::NEVER },
            if has_news { next_header } else { Time::NEVER },
            self.maturing.front().map_or(Time::NEVER, |&(due, ..)| due),
            self.sleep_period().map_or(Time::NEVER, |_| self.health.sleep_check),
            self.wire.deadline(),
            self.machine.deadline(&self.params),
            self.ack_due,
            self.ask_again,
            self.timeout(),
        ];
        deadlines.into_iter().fold(Time::NEVER, Time::min)
    }

    fn sleep_period(&self) -> Option<Time> {
        self.params.states.sleep_after.filter(|_| self.machine.state.sends())
    }

    fn timeout(&self) -> Time {
        let oldest = self.replay.waiting_since().filter(|_| self.machine.state.sends());
        oldest.map_or(Time::NEVER, |sent| sent + self.replay_timeout)
    }
}
