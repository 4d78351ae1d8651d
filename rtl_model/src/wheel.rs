//! The timing wheel that holds one clock domain's pending wake-ups.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Clock, Time};

/// Modules fall into this many groups, by the remainder of their number.
pub(crate) const GROUPS: usize = 64;
/// A module has a multiple of this many words of triggers, so that they move in whole blocks.
pub(crate) const BLOCK: usize = 4;
const FEWEST_BUCKETS: usize = 256;
const MOST_BUCKETS: usize = 1024;
const NO_CYCLE: u64 = u64::MAX;

/// A bucket for each of the next cycles holds a bit for each trigger, so a wake-up is an OR and
/// repeating it is free. Later wake-ups wait in a heap.
///
/// A small wheel stays in the cache, so it grows only once the heap costs more than that saves.
#[repr(align(128))]
pub(crate) struct Wheel {
    clock: Clock,
    earliest: u64,
    /// The first cycle that has no bucket yet.
    end: u64,
    /// Each bucket's triggers, in `width` words.
    words: Box<[u64]>,
    width: usize,
    /// One less than the number of buckets, which is a power of two.
    last: usize,
    /// Each bucket has a bit for each group of modules with a trigger in it.
    groups: Box<[u64; MOST_BUCKETS]>,
    /// Each wake-up that only the largest wheel has a bucket for adds four, and each turn takes one.
    strain: i64,
    distant: BinaryHeap<Reverse<Distant>>,
}

/// A cycle, a group and a trigger, packed so that the heap compares them without branching.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Distant(u128);

impl Distant {
    fn new(cycle: u64, group: u8, trigger: u32) -> Self {
        Self(u128::from(cycle) << 64 | u128::from(group) << 32 | u128::from(trigger))
    }

    fn parts(self) -> (u64, u8, u32) {
        ((self.0 >> 64) as u64, (self.0 >> 32) as u8, self.0 as u32)
    }
}

impl Wheel {
    /// A wheel for the triggers below `64 * width`.
    pub(crate) fn new(clock: Clock, width: usize) -> Self {
        Self {
            clock,
            earliest: NO_CYCLE,
            end: FEWEST_BUCKETS as u64,
            words: vec![0; FEWEST_BUCKETS * width].into(),
            width,
            last: FEWEST_BUCKETS - 1,
            groups: Box::new([0; MOST_BUCKETS]),
            strain: 0,
            distant: BinaryHeap::new(),
        }
    }

    /// The next edge on which something is due.
    #[inline]
    pub(crate) fn next_edge(&self) -> Time {
        self.clock.period().saturating_mul(self.earliest)
    }

    /// Fires `trigger`, which a module of `group` owns, on the first edge at or after `time`.
    #[inline(always)]
    pub(crate) fn push(&mut self, time: Time, group: u8, trigger: u32) {
        let cycle = self.clock.cycle_from(time);
        if cycle < self.earliest {
            std::hint::cold_path();
            self.earliest = cycle;
        }
        if cycle < self.end {
            self.mark(cycle, group, trigger);
        } else {
            self.push_distant(cycle, group, trigger);
        }
    }

    #[inline(always)]
    fn bucket(&self, cycle: u64) -> usize {
        (cycle as usize & self.last) % MOST_BUCKETS
    }

    #[inline(always)]
    fn mark(&mut self, cycle: u64, group: u8, trigger: u32) {
        let bucket = self.bucket(cycle);
        self.words[bucket * self.width + trigger as usize / 64] |= 1 << (trigger % 64);
        self.groups[bucket] |= 1 << group;
    }

    #[cold]
    fn push_distant(&mut self, cycle: u64, group: u8, trigger: u32) {
        if cycle - self.end < (MOST_BUCKETS - 1 - self.last) as u64 {
            self.strain = self.strain.max(0) + 4;
        }
        self.distant.push(Reverse(Distant::new(cycle, group, trigger)));
    }

    /// Turns to the earliest cycle, and returns a bit for each group with a trigger on it. Those
    /// groups' words must be [taken](Self::take) before the next turn.
    #[inline(always)]
    pub(crate) fn turn(&mut self) -> u64 {
        let cycle = self.earliest;
        self.end = cycle + self.last as u64 + 1;
        self.strain -= 1;
        let next_distant = loop {
            match self.distant.peek().map(|first| first.0.parts()) {
                None => break NO_CYCLE,
                Some((due, ..)) if due > cycle => break due,
                Some(_) => self.admit_distant(),
            }
        };
        let is_used = |&cycle: &u64| self.groups[self.bucket(cycle)] != 0;
        self.earliest = (cycle + 1..self.end).find(is_used).unwrap_or(NO_CYCLE).min(next_distant);
        std::mem::take(&mut self.groups[self.bucket(cycle)])
    }

    #[cold]
    fn admit_distant(&mut self) {
        if let Some((cycle, group, trigger)) = self.distant.pop().map(|first| first.0.parts()) {
            self.mark(cycle, group, trigger);
        }
        if self.strain > MOST_BUCKETS as i64 {
            self.grow();
        }
    }

    /// Doubles the buckets, at the start of a turn.
    fn grow(&mut self) {
        let (half, width) = (self.last + 1, self.width);
        let mut words = std::mem::take(&mut self.words).into_vec();
        words.resize(2 * half * width, 0);
        let (lower, upper) = words.split_at_mut(half * width);
        for cycle in (self.earliest..self.end).filter(|&cycle| cycle as usize & half != 0) {
            let bucket = self.bucket(cycle);
            let row = bucket * width..(bucket + 1) * width;
            lower[row.clone()].swap_with_slice(&mut upper[row]);
            self.groups.swap(bucket, half + bucket);
        }
        (self.words, self.last, self.strain) = (words.into(), 2 * half - 1, 0);
        self.end += half as u64;
    }

    /// Moves the present cycle's words from `first` on into `fired`, and says whether any bit is set.
    #[inline(always)]
    pub(crate) fn take(&mut self, first: usize, fired: &mut [u64]) -> bool {
        let start = self.bucket(self.end) * self.width + first;
        let mut any = 0;
        let (due, _) = self.words[start..start + fired.len()].as_chunks_mut::<BLOCK>();
        for (due, fired) in due.iter_mut().zip(fired.as_chunks_mut::<BLOCK>().0) {
            let due = std::mem::take(due);
            *fired = std::array::from_fn(|word| fired[word] | due[word]);
            any |= due.iter().fold(0, |any, word| any | word);
        }
        any != 0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::{Random, set_bits};

    #[test]
    fn agrees_with_a_sorted_map() {
        let clock = Clock::new(Time::from_fs(7));
        let mut wheel = Wheel::new(clock, 80);
        let mut sorted = BTreeMap::<u64, Vec<u32>>::new();
        let mut random = Random::new(1, "wheel");
        let mut cycle = 0;
        for trigger in 0..5_000 {
            let reach = [3, 100, 600, 1_030, 1_030, 1_030, 20_000][random.below(7) as usize];
            let due = cycle + 1 + random.below(reach);
            wheel.push(clock.edge(due), (trigger % 64) as u8, trigger);
            sorted.entry(due).or_default().push(trigger);
            while random.below(2) == 0 {
                let Some((due, expected)) = sorted.pop_first() else {
                    assert_eq!(wheel.next_edge(), Time::NEVER);
                    break;
                };
                assert_eq!(wheel.next_edge(), clock.edge(due));
                let groups = expected.iter().fold(0, |groups, it| groups | 1 << (it % 64));
                assert_eq!(wheel.turn(), groups);
                let mut words = [0; 80];
                assert!(wheel.take(0, &mut words));
                let fired: Vec<u32> = (0..80)
                    .flat_map(|word| set_bits(words[word]).map(move |bit| (word * 64 + bit) as u32))
                    .collect();
                assert_eq!(fired, expected);
                cycle = due;
            }
        }
        assert!(wheel.last >= FEWEST_BUCKETS, "it never grew");
    }
}
