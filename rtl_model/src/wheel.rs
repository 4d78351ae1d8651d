//! The timing wheel that holds one clock domain's pending wake-ups.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Clock, Time};

const BUCKETS: usize = 4096;
const WORDS: usize = BUCKETS / 64;
const END: u32 = u32::MAX;
const NO_CYCLE: u64 = u64::MAX;

/// A link of a bucket's list. Nodes are reused last in, first out, so they stay in cache.
#[derive(Clone, Copy)]
struct Node {
    trigger: u32,
    next: u32,
}

/// Wake-ups within [`BUCKETS`] cycles cost constant time; later ones wait in a heap.
pub(crate) struct Wheel {
    pub(crate) clock: Clock,
    /// The cycle last taken. Buckets hold the cycles from here on.
    base: u64,
    earliest: u64,
    heads: Box<[u32; BUCKETS]>,
    occupied: [u64; WORDS],
    nodes: Vec<Node>,
    spare: u32,
    distant: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Wheel {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            base: 0,
            earliest: NO_CYCLE,
            heads: Box::new([END; BUCKETS]),
            occupied: [0; WORDS],
            nodes: Vec::new(),
            spare: END,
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
        let bucket = cycle as usize % BUCKETS;
        let node = Node { trigger, next: self.heads[bucket] };
        let index = self.spare;
        self.heads[bucket] = match self.nodes.get_mut(index as usize) {
            Some(spare) => {
                self.spare = std::mem::replace(spare, node).next;
                index
            }
            None => self.grow(node),
        };
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
    }

    #[cold]
    fn grow(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    #[cold]
    fn push_distant(&mut self, cycle: u64, trigger: u32) {
        self.distant.push(Reverse((cycle, trigger)));
    }

    /// Removes the triggers of the earliest cycle, in no particular order.
    #[inline]
    pub(crate) fn take(&mut self, mut fire: impl FnMut(u32)) {
        let cycle = self.earliest;
        self.base = cycle;
        let bucket = cycle as usize % BUCKETS;
        self.occupied[bucket / 64] &= !(1 << (bucket % 64));
        let mut index = std::mem::replace(&mut self.heads[bucket], END);
        while let Some(node) = self.nodes.get_mut(index as usize) {
            fire(node.trigger);
            let next = std::mem::replace(&mut node.next, self.spare);
            self.spare = index;
            index = next;
        }
        self.earliest = self.next_occupied(bucket);
        while let Some(&Reverse((due, trigger))) = self.distant.peek() {
            if due > cycle {
                self.earliest = self.earliest.min(due);
                break;
            }
            fire(trigger);
            self.distant.pop();
        }
    }

    /// The first cycle with a bucket in use, searching round the wheel from `base`'s bucket.
    #[inline]
    fn next_occupied(&self, from: usize) -> u64 {
        let ahead = self.occupied[from / 64] >> (from % 64);
        if ahead != 0 {
            return self.base + u64::from(ahead.trailing_zeros());
        }
        for step in 1..=WORDS {
            let word = self.occupied[(from / 64 + step) % WORDS];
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
        let mut wheel = Wheel::new(clock);
        let mut sorted = BTreeMap::<u64, Vec<u32>>::new();
        let mut random = Random::new(1, "wheel");
        let mut cycle = 0;
        for trigger in 0..50_000 {
            let reach = [3, 100, 4_100, 20_000][random.below(4) as usize];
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
                wheel.take(|trigger| fired.push(trigger));
                fired.sort_unstable();
                assert_eq!(fired, expected);
                cycle = due;
            }
        }
    }
}
