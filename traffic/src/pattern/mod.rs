//! Traffic patterns: where a GPU's synthetic packets go.
//!
//! Each source has a [`Pattern`] of its own, made for its [`PatternSite`]. A new pattern is one file
//! here, or a type outside this crate, and one line in the fabric's catalog.

mod bit_complement;
mod hot_spot;
mod incast;
mod matrix;
mod permutation;
mod shift;
mod transpose;
mod uniform;

use std::sync::Arc;

use nvlsim_rtl_model::{Random, Time};

pub use self::bit_complement::bit_complement;
pub use self::hot_spot::HotSpot;
pub use self::incast::incast;
pub use self::matrix::MatrixRow;
pub use self::permutation::permutation;
pub use self::shift::shift;
pub use self::transpose::transpose;
pub use self::uniform::Uniform;
use crate::Operation;

/// Chooses the destinations of one source's unicast packets.
pub trait Pattern: Send {
    /// Every GPU that [`choose`](Self::choose) can return. Routes are checked for these before time
    /// starts. With none, the source is silent.
    fn destinations(&self) -> Vec<u16>;

    /// The share of the stream's load that this source offers, from 0 to 1.
    fn rate(&self) -> f64 {
        1.0
    }

    /// Whether it always chooses the one of its destinations that [`Offer::pick`] names. Its source
    /// then looks that up itself, which is quicker than asking.
    fn is_even(&self) -> bool {
        false
    }

    /// Where this packet goes.
    fn choose(&mut self, offer: &Offer) -> u16;
}

/// A packet that needs a destination, and the state of its source.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Offer {
    /// When it arrived at the source. That is in the past if the source has fallen behind.
    pub created: Time,
    /// Its class.
    pub operation: Operation,
    /// The messages that wait for the source's links or, for an access, the requests in flight.
    pub queued: u32,
    /// Random bits. The packets of a burst share them, and so go to one place.
    pub dice: u64,
}

impl Offer {
    /// One of `0..choices`, by the upper bits of the dice.
    #[inline(always)]
    pub fn pick(&self, choices: usize) -> usize {
        ((u128::from(self.dice) * choices as u128) >> 64) as usize
    }

    /// A number from 0 up to 1, by the lower bits of the dice, and so independent of `pick`.
    pub fn chance(&self) -> f64 {
        f64::from(self.dice as u32) / (1u64 << 32) as f64
    }
}

/// The source that a pattern is made for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PatternSite {
    /// Its place in `sources`.
    pub rank: usize,
    /// The GPUs that may send.
    pub sources: Arc<[u16]>,
    /// The GPUs that may receive. There is at least one.
    pub destinations: Arc<[u16]>,
    /// Whether a GPU may send to itself through the fabric.
    pub loopback: bool,
    /// The same numbers for every source of the stream, so that they can agree on something.
    pub random: Random,
}

impl PatternSite {
    /// The site of the source at `rank`.
    pub fn new(
        rank: usize,
        (sources, destinations): (Arc<[u16]>, Arc<[u16]>),
        loopback: bool,
        random: Random,
    ) -> Self {
        Self { rank, sources, destinations, loopback, random }
    }

    /// The source's number.
    pub fn gpu(&self) -> u16 {
        self.sources[self.rank]
    }

    /// Whether the source may send to `gpu`, which it may unless that is itself.
    pub fn may_reach(&self, gpu: u16) -> bool {
        self.loopback || gpu != self.gpu()
    }

    /// Sends everything to the destination whose place is `map` of the source's. With more sources
    /// than destinations, the places of the sources start over.
    pub fn mapped(&self, map: impl FnOnce(usize) -> usize) -> Uniform {
        let place = map(self.rank % self.destinations.len());
        Uniform::among(self, &self.destinations[place..=place])
    }
}

/// Why a pattern does not fit the GPUs that it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
}

impl Misfit {
    /// A misfit in these words.
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { problem: problem.into(), remedy: remedy.into() }
    }
}
