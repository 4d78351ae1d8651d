//! What a link end has counted, and the state that it is in.

use nvlsim_rtl_model::{Clock, Counters, Time};

use super::LinkLayer;
use crate::{LinkState, MAX_LANES, Stall};

/// What one end of a link has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C)]
pub struct LinkCounters {
    /// Flits that asked for or started a replay, or a pause.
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
    /// Times that the link was retrained.
    pub recoveries: u64,
    /// Times that it was lost during the run.
    pub link_downs: u64,
    /// Times that the transmitter went to sleep.
    pub sleeps: u64,
    /// For each lane, the CRC errors that it had a part in.
    pub lane_crc_errors: [u64; MAX_LANES],
    /// The [data](crate::Packet::data_bytes) in the packets sent for the first time.
    pub tx_data_bytes: u64,
    /// Packets sent for the first time.
    pub tx_packets: u64,
    /// Their flits, or on a [framed](crate::Framing) link the slots that they took.
    pub tx_flits: u64,
    /// Packets accepted.
    pub rx_packets: u64,
}

impl LinkCounters {
    /// The counts of packets, flits, replays and CRC errors, by the names that a run's counters end in.
    pub fn by_name(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        self.sent().into_iter().chain(self.received())
    }

    fn sent(&self) -> [(&'static str, u64); 6] {
        [
            ("tx.packets", self.tx_packets),
            ("tx.flits", self.tx_flits),
            ("tx.control_flits", self.control_flits),
            ("tx.replay_flits", self.replay_flits),
            ("tx.replays", self.replays),
            ("tx.timeouts", self.timeouts),
        ]
    }

    fn received(&self) -> [(&'static str, u64); 2] {
        [("rx.packets", self.rx_packets), ("rx.crc_errors", self.crc_errors)]
    }

    /// Every flit sent, other than idles.
    pub fn wire_flits(&self) -> u64 {
        self.tx_flits + self.replay_flits + self.control_flits
    }
}

impl LinkLayer {
    /// The counters.
    pub fn counters(&self) -> &LinkCounters {
        &self.counters
    }

    /// On a framed link, the packets sent, with each [burst](crate::Format::in_bursts) as all of its own.
    pub fn framed_packets(&self) -> Option<u64> {
        Some(self.wire.framer.as_ref()?.packets)
    }

    /// Its state.
    pub fn state(&self) -> LinkState {
        self.machine.state
    }

    /// When that state ends by itself, if it does.
    pub fn state_ends(&self) -> Option<Time> {
        self.machine.until()
    }

    /// A bit for each lane in use.
    pub fn lanes(&self) -> u8 {
        self.machine.lanes
    }

    /// The flits that it carries in a second, or 0 from a loss of the link until its training.
    pub fn capacity(&self) -> u64 {
        self.machine.capacity()
    }

    /// The time of one flit at its present width.
    pub fn flit_time(&self) -> Time {
        self.wire.slots.timing.slots.period()
    }

    /// What the slots that go empty are now charged to.
    #[inline(always)]
    pub fn stall(&self) -> Stall {
        self.wire.slots.stall
    }

    /// The slots before `now` that went empty for `stall`.
    pub fn empty_slots(&self, now: Time, stall: Stall) -> u64 {
        let stalled = |stall| self.wire.slots.stalled(now, stall);
        if stall != Stall::Idle {
            return stalled(stall);
        }
        let blocked: u64 =
            [Stall::Credits, Stall::ReplayBuffer, Stall::LinkState].map(stalled).iter().sum();
        self.wire.slots.elapsed(now) - self.counters.wire_flits() - blocked
    }

    /// Its [wire flits](LinkCounters::wire_flits), less those whose slots have yet to start at `now`.
    pub fn flits_started(&self, now: Time) -> u64 {
        let slots = &self.wire.slots;
        let ahead = slots.free.saturating_sub(slots.timing.slots.cycle_from(now));
        self.counters.wire_flits().saturating_sub(ahead)
    }

    /// Whether the receiver has lost framing and waits for a replay.
    pub fn is_hunting(&self) -> bool {
        self.ask_again != Time::NEVER
    }

    /// Whether every packet has been acknowledged, or lost with the link.
    pub fn is_empty(&self) -> bool {
        self.replay.is_empty() || self.machine.loses_packets()
    }

    /// Whether every packet has been acknowledged and every credit has come back.
    pub fn is_at_rest(&self) -> bool {
        self.replay.is_empty() && self.held.are_all_back()
    }

    /// Whether `peer`, the other end, has accepted every packet that it ever will of those sent.
    pub fn has_delivered_to(&self, peer: &Self) -> bool {
        self.machine.loses_packets() || self.replay.next_sequence() == peer.expected
    }

    /// The scripted flips whose time has come, and whose flit has not.
    pub fn pending_flips(&self) -> usize {
        self.wire.pending_flips()
    }

    /// Reports the counters by name.
    pub fn report(&self, now: Time, counters: &mut Counters<'_>) {
        let counted = &self.counters;
        let pauses = [
            ("tx.credit_stall_cycles", self.empty_slots(now, Stall::Credits)),
            ("tx.replay_stall_cycles", self.empty_slots(now, Stall::ReplayBuffer)),
            ("tx.state_stall_cycles", self.empty_slots(now, Stall::LinkState)),
            ("tx.idle_cycles", self.empty_slots(now, Stall::Idle)),
            ("tx.sleeps", counted.sleeps),
        ];
        let mishaps = [
            ("rx.crc_escapes", counted.crc_escapes),
            ("recoveries", counted.recoveries),
            ("link_downs", counted.link_downs),
        ];
        let all = counted.sent().into_iter().chain(pauses).chain(counted.received()).chain(mishaps);
        for (name, value) in all {
            counters.add(name, value);
        }
        for (lane, &errors) in (0..self.params.phy.lanes).zip(&counted.lane_crc_errors) {
            counters.add(&format!("rx.lane{lane}.crc_errors"), errors);
        }
        if let Some(pauses) = &self.pauses {
            pauses.report(now, &Clock::new(self.params.flit_time()), counters);
        }
        if let Some(occupancy) = self.probes.as_ref().and_then(|it| it.occupancy.as_ref()) {
            occupancy.report(now, &Clock::new(self.params.flit_time()), counters);
        }
    }
}
