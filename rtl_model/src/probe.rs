//! Probes: records that a module offers to whoever listens.

use crate::Time;

/// A module's log of one kind of event. Switched off, it costs one branch.
///
/// The listener drains it between calls of [`run_until`](crate::Simulation::run_until).
#[derive(Debug)]
pub struct Probe<T> {
    records: Option<Vec<(Time, T)>>,
}

impl<T> Probe<T> {
    /// A probe that records only if `on`.
    pub fn new(on: bool) -> Self {
        Self { records: on.then(Vec::new) }
    }

    /// Records what `event` returns, if the probe is on.
    #[inline]
    pub fn record(&mut self, now: Time, event: impl FnOnce() -> T) {
        if let Some(records) = &mut self.records {
            std::hint::cold_path();
            records.push((now, event()));
        }
    }

    /// Takes the records made so far, oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = (Time, T)> {
        self.records.iter_mut().flat_map(|records| records.drain(..))
    }
}
