//! A gauge: how full a buffer or a table has been, weighted by time.

use crate::{Clock, Counters, Time};

/// Levels below this each have a bin. A larger capacity shares the bins evenly.
const BINS: u64 = 1 << 13;

/// Follows a level that starts at zero. A level that is left at the instant it was reached does not
/// count, so the order of changes within one instant cannot matter.
#[derive(Clone, Debug)]
pub struct Gauge {
    capacity: u64,
    /// The base-two logarithm of the levels in a bin.
    bin_shift: u32,
    time_in_bin: Vec<Time>,
    peak: u64,
    time_full: Time,
    level: u64,
    is_full: bool,
    since: Time,
}

impl Gauge {
    /// A gauge for levels up to `capacity`. From 8,192 up, its percentile may be high by a 4,096th
    /// of that.
    pub fn new(capacity: u64) -> Self {
        Self {
            capacity,
            bin_shift: (capacity / BINS).checked_ilog2().map_or(0, |log| log + 1),
            time_in_bin: Vec::new(),
            peak: 0,
            time_full: Time::ZERO,
            level: 0,
            is_full: false,
            since: Time::ZERO,
        }
    }

    /// The level from `now` on, which is full if it is the capacity.
    pub fn set(&mut self, now: Time, level: u64) {
        self.set_with(now, level, level >= self.capacity);
    }

    /// The level from `now` on, and whether that leaves no useful room. A time before the last
    /// one's is taken as the last one's.
    pub fn set_with(&mut self, now: Time, level: u64, is_full: bool) {
        if now > self.since {
            let held = now - self.since;
            let bin = (self.level.min(self.capacity) >> self.bin_shift) as usize;
            if bin >= self.time_in_bin.len() {
                self.time_in_bin.resize(bin + 1, Time::ZERO);
            }
            self.time_in_bin[bin] += held;
            self.peak = self.peak.max(self.level);
            if self.is_full {
                self.time_full += held;
            }
            self.since = now;
        }
        (self.level, self.is_full) = (level, is_full);
    }

    /// Adds `size_<unit>`, and for the time from zero to `now` `peak_<unit>`, `p99_<unit>` and
    /// `full_cycles`.
    pub fn report(&self, now: Time, clock: &Clock, unit: &str, counters: &mut Counters<'_>) {
        let mut closed = self.clone();
        closed.set(now, 0);
        counters.add(&format!("size_{unit}"), self.capacity);
        counters.add(&format!("peak_{unit}"), closed.peak);
        counters.add(&format!("p99_{unit}"), closed.p99());
        counters.add("full_cycles", clock.cycles_in(closed.time_full));
    }

    /// The lowest level that was exceeded for at most a hundredth of the time.
    fn p99(&self) -> u64 {
        let mut above = 0;
        let bin = self.time_in_bin.iter().rposition(|time| {
            above += time.as_fs();
            above > self.since.as_fs() / 100
        });
        bin.map_or(0, |bin| {
            ((bin as u64) << self.bin_shift | ((1 << self.bin_shift) - 1)).min(self.peak)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The peak, the percentile and the nanoseconds full, after 1,000 ns.
    fn figures(capacity: u64, levels: &[(u64, u64)]) -> Vec<u64> {
        let (mut gauge, mut all) = (Gauge::new(capacity), Vec::new());
        levels.iter().for_each(|&(ns, level)| gauge.set(Time::from_ns(ns), level));
        assert!(gauge.time_in_bin.len() as u64 <= BINS);
        let clock = Clock::new(Time::from_ns(1));
        gauge.report(Time::from_us(1), &clock, "flits", &mut Counters::new("rx", &mut all));
        all.into_iter().skip(1).map(|(_, value)| value).collect()
    }

    #[test]
    fn the_percentile_leaves_out_the_fullest_hundredth_of_the_time() {
        assert_eq!(figures(8, &[(100, 3), (990, 8)]), [8, 3, 10]);
        assert_eq!(figures(8, &[(100, 3), (989, 8)]), [8, 8, 11]);
        assert_eq!(figures(8, &[]), [0, 0, 0]);
    }

    #[test]
    fn a_level_that_lasts_no_time_does_not_count() {
        assert_eq!(figures(8, &[(100, 8), (100, 2)]), [2, 2, 0]);
    }

    #[test]
    fn a_large_capacity_rounds_the_percentile_up() {
        assert_eq!(figures(1 << 20, &[(0, 1000), (995, 1 << 20), (999, 0)]), [1 << 20, 1023, 4]);
    }
}
