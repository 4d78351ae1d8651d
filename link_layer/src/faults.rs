//! What goes wrong on a link: random errors, and events that a scenario scripts.

use nvlsim_rtl_model::Time;

/// Random errors on the lanes, before any FEC.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ErrorModel {
    /// The probability that a bit is flipped, outside bursts.
    pub ber: f64,
    /// Bursts on top of that.
    pub bursts: Option<Bursts>,
}

/// The bad state of a Gilbert-Elliott model. Each lane has its own, and both stays are geometric.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bursts {
    /// The probability, for each bit, that a burst starts.
    pub rate: f64,
    /// A burst's mean length in bits, at least 1.
    pub mean_bits: f64,
    /// The probability that a bit within a burst is flipped.
    pub ber: f64,
}

impl Bursts {
    /// Bursts with these figures.
    pub fn new(rate: f64, mean_bits: f64, ber: f64) -> Self {
        Self { rate, mean_bits, ber }
    }
}

/// Something that happens to a link at a set time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkEvent {
    /// When. [`Time::ZERO`] is before the run starts.
    pub at: Time,
    /// Which end's transmitter it strikes, 0 or 1. `Down` and `Up` strike both.
    pub side: usize,
    /// What.
    pub kind: LinkEventKind,
}

impl LinkEvent {
    /// An event with these terms.
    pub fn new(at: Time, side: usize, kind: LinkEventKind) -> Self {
        Self { at, side, kind }
    }
}

/// What a [`LinkEvent`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkEventKind {
    /// The cable is pulled.
    Down,
    /// A new cable is put in, with all its lanes whole, and trains.
    Up,
    /// A lane carries only zeros, from the first slot that starts at or after the event.
    Stuck {
        /// Which lane.
        lane: u8,
    },
    /// Bits on the wire are flipped.
    Flip {
        /// Where they are counted from.
        aim: Aim,
        /// Which, counting on the wire from the first bit of that flit.
        bits: Vec<u32>,
    },
}

/// The flit that a flip counts its bits from. Things are numbered from 0, from the event's time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aim {
    /// The header of a packet; replays count too.
    Packet(u64),
    /// A header that brings a new acknowledgement or new credits.
    Status(u64),
    /// A replay request.
    ReplayRequest(u64),
    /// A replay start.
    ReplayStart(u64),
    /// The second slot that is still open, whatever it comes to hold.
    Slot,
}
