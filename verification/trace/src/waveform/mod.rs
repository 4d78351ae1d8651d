//! Samples a waveform's ports as flip-flops would, whatever its file format.

mod catalog;
mod port;
mod sampler;
mod timescale;
mod wires;

pub(crate) use catalog::Catalog;
pub(crate) use sampler::Sampler;
pub(crate) use timescale::Timescale;

use crate::error::Error;
use crate::logic::Logic;

/// What a reader tells of a waveform's changes. Signals go by the file's numbers.
pub(crate) trait Watcher {
    /// The signals whose values it wants.
    fn watched(&self) -> Vec<usize>;

    /// The changes that follow are at `time`, which is no earlier than the last.
    fn advance(&mut self, time: u64) -> Result<(), Error>;

    /// Where to put the new value of `signal`, if it is watched.
    fn value(&mut self, signal: usize) -> Option<&mut Logic>;

    /// Dumping is turned off.
    fn pause(&mut self);
}
