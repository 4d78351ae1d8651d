//! A counter of the time for which a condition holds.

use crate::Time;

/// Adds up the time for which a condition has held, without being ticked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stopwatch {
    total: Time,
    since: Option<Time>,
}

impl Stopwatch {
    /// Notes whether the condition holds from `now` on.
    #[inline]
    pub fn set(&mut self, now: Time, holds: bool) {
        if holds != self.since.is_some() {
            self.total = self.total(now);
            self.since = holds.then_some(now);
        }
    }

    /// For how long it has held, up to `now`.
    pub fn total(&self, now: Time) -> Time {
        self.total + self.since.map_or(Time::ZERO, |since| now.saturating_sub(since))
    }
}
