//! Clocks: the arithmetic between times and cycle numbers.

use crate::Time;

/// A clock whose edge number `n` falls at `n * period`.
///
/// Modules built on equal clocks share a clock domain.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    period: u64,
    /// `2^(64 + shift) / period`, rounded up. Every packet turns times into cycles, and multiplying
    /// by this is exact below `2^63` (Granlund and Montgomery, 1994) and faster than dividing.
    reciprocal: u64,
    shift: u32,
    /// What to add to a time so that the quotient rounds down, and so that it rounds up.
    round_down: u32,
    round_up: u64,
}

impl Clock {
    /// A clock of this period, which is taken to be from one femtosecond to [`Time::HORIZON`].
    pub fn new(period: Time) -> Self {
        let period = period.clamp(Time::INSTANT, Time::HORIZON).as_fs();
        let shift = period.next_power_of_two().ilog2().saturating_sub(1);
        // Only the reciprocal of 1 does not fit. It falls short by one, and the addends make that up.
        let reciprocal = u64::try_from((1u128 << (64 + shift)).div_ceil(period.into()));
        let round_down = u32::from(reciprocal.is_err());
        let round_up = u64::from(round_down) + period - 1;
        Self { period, reciprocal: reciprocal.unwrap_or(u64::MAX), shift, round_down, round_up }
    }

    /// The time between edges.
    #[inline]
    pub fn period(&self) -> Time {
        Time::from_fs(self.period)
    }

    /// When edge number `cycle` falls.
    #[inline]
    pub fn edge(&self, cycle: u64) -> Time {
        self.period() * cycle
    }

    /// The number of whole cycles in `time`, which is also the last edge at or before it.
    #[inline]
    pub fn cycles_in(&self, time: Time) -> u64 {
        self.divide(time, self.round_down.into())
    }

    /// The number of the first edge at or after `time`.
    #[inline]
    pub fn cycle_from(&self, time: Time) -> u64 {
        self.divide(time, self.round_up)
    }

    #[inline(always)]
    fn divide(&self, time: Time, addend: u64) -> u64 {
        debug_assert!(time.as_fs() < 1 << 63, "the time is far past the horizon");
        ((u128::from(time.as_fs() + addend) * u128::from(self.reciprocal)) >> 64) as u64
            >> self.shift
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

    #[test]
    fn the_reciprocal_divides_exactly() {
        let mut random = crate::Random::new(1, "clock");
        for _ in 0..100_000 {
            let period = (random.bits() >> 3 >> random.below(61)).max(1);
            let near_edge =
                ((random.bits() >> 1) / period * period).saturating_sub(random.below(2));
            for time in [near_edge, random.bits() >> 1 >> random.below(63), u64::MAX >> 1] {
                let cycles = Clock::new(Time::from_fs(period)).cycles_in(Time::from_fs(time));
                assert_eq!(cycles, time / period);
                let cycle = Clock::new(Time::from_fs(period)).cycle_from(Time::from_fs(time / 2));
                assert_eq!(cycle, (time / 2).div_ceil(period));
            }
        }
    }
}
