//! The timing wheel that holds one clock domain's pending wake-ups.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Clock, Time, set_bits};

const BUCKETS: usize = 1024;
const NO_CYCLE: u64 = u64::MAX;

/// A bucket for each of the next [`BUCKETS`] cycles holds a bit for each trigger, so a wake-up is
/// an OR and repeating it is free. Later wake-ups wait in a heap.
pub(crate) struct Wheel {
    pub(crate) clock: Clock,
    /// The cycle last taken. Buckets hold the cycles from here on.
    base: u64,
    earliest: u64,
    /// A bucket is `summaries` words with a bit for each of its words in use, then those words.
    summaries: usize,
    stride: usize,
    buckets: Vec<u64>,
    /// A bit for each bucket in use.
    occupied: [u64; BUCKETS / 64],
    distant: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Wheel {
    /// A wheel for the triggers below `64 * words`.
    pub(crate) fn new(clock: Clock, words: usize) -> Self {
        let summaries = words.div_ceil(64);
        Self {
            clock,
            base: 0,
            earliest: NO_CYCLE,
            summaries,
            stride: summaries + words,
            buckets: vec![0; BUCKETS * (summaries + words)],
            occupied: [0; BUCKETS / 64],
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
        self.earliest = self.earliest.min(cycle);
        if cycle - self.base >= BUCKETS as u64 {
            return self.push_distant(cycle, trigger);
        }
        let (bucket, word) = (cycle as usize % BUCKETS, trigger as usize / 64);
        let start = bucket * self.stride;
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
        let (summary, bits) = (start + word / 64, start + self.summaries + word);
        let buckets = self.buckets.as_mut_slice();
        buckets[summary] |= 1 << (word % 64);
        buckets[bits] |= 1 << (trigger % 64);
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
        self.occupied[bucket / 64] &= !(1 << (bucket % 64));
        let (summaries, words) = self.buckets[bucket * self.stride..][..self.stride].split_at_mut(self.summaries);
        for (group, summary) in summaries.iter_mut().enumerate() {
            for word in set_bits(std::mem::take(summary)).map(|bit| group * 64 + bit) {
                fire(word, std::mem::take(&mut words[word]));
            }
        }
        self.earliest = self.next_occupied(bucket);
        while let Some(&Reverse((due, trigger))) = self.distant.peek() {
            if due > cycle {
                self.earliest = self.earliest.min(due);
                break;
            }
            fire(trigger as usize / 64, 1 << (trigger % 64));
            self.distant.pop();
        }
    }

    /// The first cycle with a bucket in use, searching round the wheel from `base`'s bucket.
    #[inline(always)]
    fn next_occupied(&self, from: usize) -> u64 {
        let ahead = self.occupied[from / 64] >> (from % 64);
        if ahead != 0 {
            return self.base + u64::from(ahead.trailing_zeros());
        }
        for step in 1..=self.occupied.len() {
            let word = self.occupied[(from / 64 + step) % self.occupied.len()];
            if word != 0 {
                let distance = step * 64 + word.trailing_zeros() as usize - from % 64;
                return self.base + distance as u64;
            }
        }
        NO_CYCLE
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
                wheel.take(|word, bits| fired.extend(set_bits(bits).map(|bit| (word * 64 + bit) as u32)));
                fired.sort_unstable();
                assert_eq!(fired, expected);
                cycle = due;
            }
        }
    }
}
