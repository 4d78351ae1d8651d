//! Time, frequency and data rate, as integers so that every host computes the same schedule.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};

const FS_PER_SECOND: u128 = 1_000_000_000_000_000;

/// An instant or a duration, in femtoseconds. The range is about five hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The start of a run, or no delay.
    pub const ZERO: Self = Self(0);
    /// The smallest step. `t + Time::INSTANT` means "strictly after `t`".
    pub const INSTANT: Self = Self(1);
    /// An hour. No run goes further, which keeps every sum of times in range.
    pub const HORIZON: Self = Self::from_us(3_600_000_000);
    /// Later than every instant: the deadline of a machine that waits for nothing.
    pub const NEVER: Self = Self(u64::MAX);

    /// From femtoseconds.
    pub const fn from_fs(fs: u64) -> Self {
        Self(fs)
    }

    /// From picoseconds.
    pub const fn from_ps(ps: u64) -> Self {
        Self(ps * 1_000)
    }

    /// From nanoseconds.
    pub const fn from_ns(ns: u64) -> Self {
        Self(ns * 1_000_000)
    }

    /// From microseconds.
    pub const fn from_us(us: u64) -> Self {
        Self(us * 1_000_000_000)
    }

    /// In femtoseconds.
    pub const fn as_fs(self) -> u64 {
        self.0
    }

    /// In microseconds, for reports.
    pub fn as_us(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The sum, or [`Time::NEVER`] if it is out of range.
    pub const fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// The difference, or zero if `other` is later.
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The product, or [`Time::NEVER`] if it is out of range.
    pub const fn saturating_mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Add for Time {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Time {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<u64> for Time {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0 * factor)
    }
}

/// Exact, in the largest unit that leaves a whole part: `1.5us`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("0ns"),
            fs => write_scaled(f, fs, &["fs", "ps", "ns", "us", "ms", "s"]),
        }
    }
}

/// A clock frequency, in hertz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frequency(u64);

impl Frequency {
    /// From hertz.
    pub const fn from_hz(hz: u64) -> Self {
        Self(hz)
    }

    /// In hertz.
    pub const fn as_hz(self) -> u64 {
        self.0
    }

    /// One cycle, to the nearest femtosecond.
    pub fn period(self) -> Time {
        time_of(1, self.0)
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0, &["Hz", "kHz", "MHz", "GHz"])
    }
}

/// A data rate, in bits per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rate(u64);

impl Rate {
    /// From bits per second.
    pub const fn from_bits_per_second(bits: u64) -> Self {
        Self(bits)
    }

    /// In bits per second.
    pub const fn as_bits_per_second(self) -> u64 {
        self.0
    }

    /// How long `bytes` take at this rate, to the nearest femtosecond.
    pub fn time_for(self, bytes: u64) -> Time {
        time_of(u128::from(bytes) * 8, self.0)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0, &["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"])
    }
}

fn time_of(events: u128, per_second: u64) -> Time {
    let per_second = u128::from(per_second);
    let fs = (events * FS_PER_SECOND + per_second / 2).checked_div(per_second);
    fs.and_then(|fs| u64::try_from(fs).ok()).map_or(Time::NEVER, Time)
}

/// Writes `value` exactly, given the names of its units in steps of 1000.
fn write_scaled(f: &mut fmt::Formatter<'_>, value: u64, units: &[&str]) -> fmt::Result {
    let step = (value.max(1).ilog10() as usize / 3).min(units.len() - 1);
    let scale = 1000u64.pow(step as u32);
    let fraction = format!("{:0width$}", value % scale, width = 3 * step);
    match fraction.trim_end_matches('0') {
        "" => write!(f, "{}{}", value / scale, units[step]),
        fraction => write!(f, "{}.{fraction}{}", value / scale, units[step]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_exactly() {
        assert_eq!(Time::from_ns(1500).to_string(), "1.5us");
        assert_eq!(Time::from_fs(677_047).to_string(), "677.047ps");
        assert_eq!(Time::ZERO.to_string(), "0ns");
        assert_eq!(Frequency::from_hz(1_333_000_000).to_string(), "1.333GHz");
        assert_eq!(Rate::from_bits_per_second(106_250_000_000).to_string(), "106.25Gb/s");
    }

    #[test]
    fn periods_round_to_the_nearest_femtosecond() {
        assert_eq!(Frequency::from_hz(1_333_000_000).period(), Time::from_fs(750_188));
        assert_eq!(Rate::from_bits_per_second(128_000_000_000).time_for(16), Time::from_ns(1));
        assert_eq!(Frequency::from_hz(0).period(), Time::NEVER);
    }
}
