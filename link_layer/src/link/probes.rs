//! A link end's probes. With none on, the paths of a healthy packet never come here.

use nvlsim_rtl_model::{Probe, Time};

use super::LinkLayer;
use super::occupancy::Occupancy;
use crate::probe::Recorder;
use crate::{Level, LinkRecord, LinkState, Packet, Replay, ReplayCause, Stall};

#[derive(Debug, Default)]
pub(super) struct Probes {
    pub(super) occupancy: Option<Occupancy>,
    /// What was last recorded. The levels are in the order in which they are read.
    state: Option<LinkState>,
    stall: Option<Stall>,
    levels: Vec<u32>,
}

impl Probes {
    pub(super) fn of_occupancy(occupancy: Occupancy) -> Box<Self> {
        Box::new(Self { occupancy: Some(occupancy), ..Self::default() })
    }
}

impl LinkLayer {
    /// Starts to keep [`LinkRecord`]s, which changes nothing else. Call it before time starts.
    pub fn start_probe(&mut self) {
        self.probes.get_or_insert_default();
        (self.accepts_plainly, self.releases_plainly) = (false, false);
        self.wire.start_probe(Recorder::new(self.sequence_mask));
    }

    /// Takes the records of what happened before `now`, which it must have been advanced up to.
    /// The headers are in order of time, and so are the others.
    pub fn drain_probe(&mut self, now: Time, take: impl FnMut(Time, LinkRecord)) {
        if let Some(recorder) = self.wire.recorder() {
            recorder.drain(now, take);
        }
    }

    /// The probe of its states alone, which costs a packet nothing. It may repeat a state.
    pub fn state_probe(&mut self) -> &mut Probe<LinkState> {
        &mut self.states
    }

    /// Shows the probes that the state may have changed.
    pub(super) fn note_state(&mut self, now: Time) {
        self.states.record(now, || self.machine.state);
        self.record_levels(now);
    }

    /// Whether a probe is on. It then needs each status on the edge that it arrives.
    #[inline(always)]
    pub(crate) fn is_measured(&self) -> bool {
        self.probes.is_some()
    }

    #[cold]
    pub(super) fn note(&mut self, now: Time, record: LinkRecord) {
        if let Some(recorder) = self.wire.recorder() {
            recorder.note(now, record);
        }
    }

    /// Shows the probes a packet that has been accepted.
    #[cold]
    pub(super) fn note_arrival(&mut self, now: Time, packet: &Packet) {
        if let Some(occupancy) = self.probes.as_mut().and_then(|it| it.occupancy.as_mut()) {
            occupancy.note_arrival(packet);
        }
        if let Some(recorder) = self.wire.recorder() {
            recorder.note(now, LinkRecord::Accepted(packet.clone()));
        }
    }

    /// Records a replay whose buffer has just been rewound.
    pub(super) fn note_replay(&mut self, now: Time, cause: ReplayCause, interrupts: bool) {
        if self.wire.recorder().is_some() {
            let [first, _, next] = self.replay.pointers();
            let replay = Replay {
                cause,
                first,
                packets: next.wrapping_sub(first) & self.sequence_mask,
                is_buffer_full: self.replay.is_too_full_for(self.replay.longest()),
                interrupts,
            };
            self.note(now, LinkRecord::Replay(replay));
        }
    }

    /// Reads the levels, after a packet of `sent_flits` or, with 0, after any other change.
    #[cold]
    pub(super) fn measure(&mut self, now: Time, sent_flits: u16) {
        self.measure_occupancy(now, sent_flits);
        self.record_levels(now);
    }

    /// Records the state and the levels that have changed.
    #[cold]
    pub(super) fn record_levels(&mut self, now: Time) {
        let (state, stall, is_hunting) = (self.state(), self.stall(), self.is_hunting());
        let Some((probes, recorder)) = self.probes.as_mut().zip(self.wire.recorder()) else {
            return;
        };
        if probes.state.replace(state) != Some(state) {
            recorder.note(now, LinkRecord::State(state));
        }
        if probes.stall.replace(stall) != Some(stall) {
            recorder.note(now, LinkRecord::Stall(stall));
        }
        let mut place = 0;
        let mut read = |level, value: u32| {
            if probes.levels.get(place) != Some(&value) {
                probes.levels.resize(probes.levels.len().max(place + 1), 0);
                probes.levels[place] = value;
                recorder.note(now, LinkRecord::Level(level, value));
            }
            place += 1;
        };
        let [oldest, resend, next] = self.replay.pointers();
        read(Level::Lanes, self.machine.lanes.into());
        read(Level::Oldest, oldest.into());
        read(Level::Resend, resend.into());
        read(Level::Next, next.into());
        read(Level::ReplayFlits, self.replay.flits_held());
        read(Level::Expected, self.expected.into());
        read(Level::Hunting, is_hunting.into());
        read(Level::PoolCredits, self.held.left_in_pool());
        for vc in 0..self.params.vcs as u8 {
            read(Level::Credits(vc), self.held.left(vc));
            read(Level::Buffered(vc), self.owed.channel(vc).0 * self.params.credit_flits);
        }
    }
}
