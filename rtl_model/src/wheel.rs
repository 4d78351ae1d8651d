//! The timing wheel that holds one clock domain's pending wake-ups.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Clock, Time, set_bits};

const BUCKETS: usize = 1024;
/// The padding keeps the rows from falling into the same cache sets.
const ROW: usize = BUCKETS + 8;
const NO_CYCLE: u64 = u64::MAX;

/// A bucket for each of the next [`BUCKETS`] cycles holds a bit for each trigger, so a wake-up is
/// an OR and repeating it is free. Later wake-ups wait in a heap.
pub(crate) struct Wheel {
    clock: Clock,
    /// The cycle last taken. Buckets hold the cycles from here on.
    base: u64,
    earliest: u64,
    /// For each word of triggers, its bits in each bucket.
    words: Vec<[u64; ROW]>,
    /// Words are in up to 64 groups of `1 << group_shift`. Each bucket has a bit for each in use.
    group_shift: u32,
    groups: Box<[u64; BUCKETS]>,
    distant: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Wheel {
    /// A wheel for the triggers below `64 * words`.
    pub(crate) fn new(clock: Clock, words: usize) -> Self {
        Self {
            clock,
            base: 0,
            earliest: NO_CYCLE,
            words: vec![[0; ROW]; words],
            group_shift: words.div_ceil(64).next_power_of_two().ilog2(),
            groups: Box::new([0; BUCKETS]),
            distant: BinaryHeap::new(),
        }
    }

    /// The next edge on which something is due.
    #[inline]
    pub(crate) fn next_edge(&self) -> Time {
        self.clock.period().saturating_mul(self.earliest)
    }

    /// Fires `trigger` on the first edge at or after `time`.
    #[inline(always)]
    pub(crate) fn push(&mut self, time: Time, trigger: u32) {
        let cycle = self.clock.cycle_from(time);
        if cycle < self.earliest {
            std::hint::cold_path();
            self.earliest = cycle;
        }
        if cycle - self.base >= BUCKETS as u64 {
            return self.push_distant(cycle, trigger);
        }
        let (bucket, word) = (cycle as usize % BUCKETS, trigger as usize / 64);
        self.groups[bucket] |= 1 << ((word >> self.group_shift) % 64);
        self.words[word][bucket] |= 1 << (trigger % 64);
    }

    #[cold]
    fn push_distant(&mut self, cycle: u64, trigger: u32) {
        self.distant.push(Reverse((cycle, trigger)));
    }

    /// Removes the triggers of the earliest cycle, and gives them to `fire` as a word and its bits.
    #[inline(always)]
    pub(crate) fn take(&mut self, mut fire: impl FnMut(usize, u64)) {
        let cycle = self.earliest;
        self.base = cycle;
        let bucket = cycle as usize % BUCKETS;
        for group in set_bits(std::mem::take(&mut self.groups[bucket])) {
            if self.group_shift == 0 {
                fire(group, std::mem::take(&mut self.words[group][bucket]));
                continue;
            }
            for word in (group << self.group_shift..self.words.len()).take(1 << self.group_shift) {
                if let bits @ 1.. = std::mem::take(&mut self.words[word][bucket]) {
                    fire(word, bits);
                }
            }
        }
        let mut ahead = cycle + 1..cycle + BUCKETS as u64;
        self.earliest =
            ahead.find(|&cycle| self.groups[cycle as usize % BUCKETS] != 0).unwrap_or(NO_CYCLE);
        while let Some(&Reverse((due, trigger))) = self.distant.peek() {
            if due > cycle {
                self.earliest = self.earliest.min(due);
                break;
            }
            fire(trigger as usize / 64, 1 << (trigger % 64));
            self.distant.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Random;

    #[test]
    fn agrees_with_a_sorted_map() {
        let clock = Clock::new(Time::from_fs(7));
        let mut wheel = Wheel::new(clock, 80);
        let mut sorted = BTreeMap::<u64, Vec<u32>>::new();
        let mut random = Random::new(1, "wheel");
        let mut cycle = 0;
        for trigger in 0..5_000 {
            let reach = [3, 100, 1_030, 20_000][random.below(4) as usize];
            let due = cycle + 1 + random.below(reach);
            wheel.push(clock.edge(due), trigger);
            sorted.entry(due).or_default().push(trigger);
            while random.below(2) == 0 {
                let Some((due, expected)) = sorted.pop_first() else {
                    assert_eq!(wheel.next_edge(), Time::NEVER);
                    break;
                };
                assert_eq!(wheel.next_edge(), clock.edge(due));
                let mut fired = Vec::new();
                wheel.take(|word, bits| {
                    fired.extend(set_bits(bits).map(|bit| (word * 64 + bit) as u32))
                });
                fired.sort_unstable();
                assert_eq!(fired, expected);
                cycle = due;
            }
        }
    }
}
