//! Clocks: the arithmetic between times and cycle numbers.

use strength_reduce::StrengthReducedU64;

use crate::Time;

/// A clock whose edge number `n` falls at `n * period`.
///
/// Modules built on equal clocks share a clock domain.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    period: StrengthReducedU64,
}

impl Clock {
    /// A clock of this period. A period of zero is taken as one femtosecond.
    pub fn new(period: Time) -> Self {
        Self { period: StrengthReducedU64::new(period.as_fs().max(1)) }
    }

    /// The time between edges.
    #[inline]
    pub fn period(&self) -> Time {
        Time::from_fs(self.period.get())
    }

    /// When edge number `cycle` falls.
    #[inline]
    pub fn edge(&self, cycle: u64) -> Time {
        self.period() * cycle
    }

    /// The number of whole cycles in `time`, which is also the last edge at or before it.
    #[inline]
    pub fn cycles_in(&self, time: Time) -> u64 {
        time.as_fs() / self.period
    }

    /// The number of the first edge at or after `time`.
    #[inline]
    pub fn cycle_from(&self, time: Time) -> u64 {
        time.as_fs().saturating_add(self.period.get() - 1) / self.period
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_belongs_to_its_own_cycle() {
        let clock = Clock::new(Time::from_ps(750));
        let edge = clock.edge(4);
        assert_eq!(edge, Time::from_ns(3));
        assert_eq!((clock.cycles_in(edge), clock.cycle_from(edge)), (4, 4));
        let after = edge + Time::INSTANT;
        assert_eq!((clock.cycles_in(after), clock.cycle_from(after)), (4, 5));
    }
}
