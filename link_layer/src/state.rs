//! The states of a link end, and the passive machine that steps through them.
//!
//! Both ends see the same scripted events and agree on when training ends, so they need to signal
//! only that they retrain or give up.

use nvlsim_rtl_model::Time;

use crate::{Aim, LinkEvent, LinkEventKind, LinkParams};

/// The state of a link end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkState {
    /// There is no cable.
    Off,
    /// Looking for a receiver.
    Detect,
    /// Negotiating at low speed.
    Safe,
    /// Training the lanes.
    Training,
    /// Carrying packets on all lanes.
    Active,
    /// Retraining after repeated replays. Packets wait, and none is lost.
    Recovery,
    /// Carrying packets on the lanes that are left.
    ReducedWidth,
    /// The transmitter is powered down, or is waking. The receiver still listens.
    Sleep,
    /// Given up.
    Fault,
}

impl LinkState {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Detect => "detect",
            Self::Safe => "safe",
            Self::Training => "training",
            Self::Active => "active",
            Self::Recovery => "recovery",
            Self::ReducedWidth => "reduced width",
            Self::Sleep => "sleep",
            Self::Fault => "fault",
        }
    }

    /// Whether packets go out.
    pub fn sends(self) -> bool {
        matches!(self, Self::Active | Self::ReducedWidth)
    }

    /// Whether packets come in.
    pub fn listens(self) -> bool {
        self.sends() || self == Self::Sleep
    }

    /// Whether packets given to it are lost. In the other states that do not send, they wait.
    pub fn is_down(self) -> bool {
        matches!(self, Self::Off | Self::Detect | Self::Fault)
    }
}

/// How long the states last, and what leads to them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateParams {
    /// Whether a run starts in [`LinkState::Active`] rather than [`LinkState::Detect`].
    pub start_trained: bool,
    /// The time in [`LinkState::Detect`].
    pub detect: Time,
    /// The time in [`LinkState::Safe`].
    pub safe: Time,
    /// The time in [`LinkState::Training`].
    pub training: Time,
    /// The least time from a new cable to its first packet. Detection lasts longer if it must.
    pub rejoin: Time,
    /// The time in [`LinkState::Recovery`], once both ends have entered it.
    pub recovery: Time,
    /// This many replays or replay requests in a row that achieve nothing lead to retraining.
    pub retrain_after: u32,
    /// After this many retrainings in a row that achieve nothing, the next is a fault instead.
    pub fault_after: u32,
    /// A transmitter sleeps once it has had no packet, in or out, for a whole such period.
    pub sleep_after: Option<Time>,
    /// The time to wake.
    pub wake: Time,
}

impl Default for StateParams {
    fn default() -> Self {
        Self {
            start_trained: true,
            detect: Time::from_us(1),
            safe: Time::from_us(1),
            training: Time::from_us(1),
            rejoin: Time::ZERO,
            recovery: Time::from_us(1),
            retrain_after: 16,
            fault_after: 3,
            sleep_after: None,
            wake: Time::from_ns(100),
        }
    }
}

/// What a link end must do as its state machine steps.
pub(crate) enum Change {
    /// It has entered a state that sends nothing.
    Stopped,
    /// It has found a partner. Sequence numbers and credits start afresh.
    Connected,
    /// It starts to train the lanes.
    Negotiated,
    /// It sends again, on freshly trained lanes.
    Trained,
    /// It sends again, after sleep.
    Woken,
    /// A flip strikes its own transmitter.
    Flip(Aim, Vec<u32>),
}

#[derive(Debug)]
pub(crate) struct StateMachine {
    pub(crate) state: LinkState,
    /// When the present state ends.
    until: Time,
    /// The lanes in use, and those that are stuck in either direction.
    pub(crate) lanes: u8,
    stuck: u8,
    /// Routes may use it. That is false from a loss of the link until it has been trained again.
    is_routable: bool,
    /// The flits that those lanes carry in a second.
    rate: u64,
    next_event: usize,
    side: usize,
}

impl StateMachine {
    /// Its first steps are due at time zero.
    pub(crate) fn new(params: &LinkParams, side: usize) -> Self {
        let (state, until) = if params.states.start_trained {
            (LinkState::Training, Time::ZERO)
        } else {
            (LinkState::Detect, params.states.detect)
        };
        Self {
            state,
            until,
            lanes: params.phy.all_lanes(),
            stuck: 0,
            is_routable: true,
            rate: rate(params, params.phy.all_lanes()),
            next_event: 0,
            side,
        }
    }

    /// When the present state ends by itself, if it does.
    pub(crate) fn until(&self) -> Option<Time> {
        (self.until != Time::NEVER).then_some(self.until)
    }

    pub(crate) fn deadline(&self, params: &LinkParams) -> Time {
        params.events.get(self.next_event).map_or(self.until, |event| event.at.min(self.until))
    }

    /// The lanes of its own transmitter that have yet to stick, each with its time.
    pub(crate) fn lanes_to_stick(&self, params: &LinkParams) -> impl Iterator<Item = (Time, u8)> {
        params.events[self.next_event..].iter().filter_map(|event| match event.kind {
            LinkEventKind::Stuck { lane } if event.side == self.side => Some((event.at, lane)),
            _ => None,
        })
    }

    /// Whether packets given to it are lost. Before its first training they wait instead.
    pub(crate) fn loses_packets(&self) -> bool {
        self.state.is_down() && !self.is_routable
    }

    pub(crate) fn enter(&mut self, state: LinkState, until: Time) {
        (self.state, self.until) = (state, until);
        self.is_routable = state.sends()
            || self.is_routable && !matches!(state, LinkState::Off | LinkState::Fault);
    }

    /// Takes the next step that is due by `now`.
    pub(crate) fn step(&mut self, now: Time, params: &LinkParams) -> Option<Change> {
        while self.deadline(params) <= now {
            let change =
                match params.events.get(self.next_event).filter(|event| event.at <= self.until) {
                    Some(event) => {
                        self.next_event += 1;
                        self.take(event, params)
                    }
                    None => self.time_out(params),
                };
            if change.is_some() {
                return change;
            }
        }
        None
    }

    fn take(&mut self, event: &LinkEvent, params: &LinkParams) -> Option<Change> {
        match &event.kind {
            LinkEventKind::Down => {
                self.enter(LinkState::Off, Time::NEVER);
                Some(Change::Stopped)
            }
            LinkEventKind::Up => {
                // Like a new cable. Detection lasts until the old one's last frame has arrived.
                self.stuck = 0;
                self.enter(LinkState::Off, Time::NEVER);
                let StateParams { detect, safe, training, rejoin, .. } = params.states;
                let least = params.replay_timeout.max(rejoin.saturating_sub(safe + training));
                self.enter(LinkState::Detect, event.at + detect.max(least));
                Some(Change::Stopped)
            }
            LinkEventKind::Stuck { lane } => {
                self.stuck |= 1 << lane;
                None
            }
            LinkEventKind::Flip { aim, bits } => {
                (event.side == self.side).then(|| Change::Flip(*aim, bits.clone()))
            }
        }
    }

    fn time_out(&mut self, params: &LinkParams) -> Option<Change> {
        let all = params.phy.all_lanes();
        let sending =
            |lanes| if lanes == all { LinkState::Active } else { LinkState::ReducedWidth };
        let (state, until, change) = match self.state {
            LinkState::Detect => {
                (LinkState::Safe, self.until + params.states.safe, Some(Change::Connected))
            }
            LinkState::Safe => {
                (LinkState::Training, self.until + params.states.training, Some(Change::Negotiated))
            }
            LinkState::Sleep => (sending(self.lanes), Time::NEVER, Some(Change::Woken)),
            _ if all & !self.stuck == 0 => (LinkState::Fault, Time::NEVER, Some(Change::Stopped)),
            _ => {
                self.lanes = all & !self.stuck;
                self.rate = rate(params, self.lanes);
                (sending(self.lanes), Time::NEVER, Some(Change::Trained))
            }
        };
        self.enter(state, until);
        change
    }

    /// The flits that it carries in a second, as far as routes are concerned.
    pub(crate) fn capacity(&self) -> u64 {
        u64::from(self.is_routable) * self.rate
    }
}

fn rate(params: &LinkParams, lanes: u8) -> u64 {
    Time::from_us(1_000_000).as_fs()
        / params.phy.flit_time(params.flit_bytes, lanes.count_ones()).as_fs()
}

impl LinkParams {
    /// The flits that the link carries in a second, given the events before the run starts.
    pub fn capacity_at_start(&self) -> u64 {
        let mut machine = StateMachine::new(self, 0);
        while machine.step(Time::ZERO, self).is_some() {}
        machine.capacity()
    }
}
