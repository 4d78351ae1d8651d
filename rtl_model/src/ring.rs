//! A growing ring buffer for the queues that every packet passes through.
//!
//! It takes about half the instructions of a `VecDeque`, because its size is a power of two and a
//! slot always holds some value.

/// A first-in, first-out queue. A value that has left stays in its slot until it is overwritten.
#[derive(Clone, Debug)]
pub struct Ring<T> {
    slots: Box<[T]>,
    /// The numbers of values ever taken and ever put. They wrap.
    head: u32,
    tail: u32,
}

impl<T: Default> Default for Ring<T> {
    fn default() -> Self {
        Self { slots: Box::new([T::default()]), head: 0, tail: 0 }
    }
}

impl<T: Default> Ring<T> {
    /// The number of values in it.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head) as usize
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline(always)]
    fn slot(&self, count: u32) -> usize {
        count as usize & (self.slots.len() - 1)
    }

    /// The value that has `index` older ones before it. There must be one.
    #[inline(always)]
    pub fn at(&self, index: usize) -> &T {
        debug_assert!(index < self.len());
        &self.slots[self.slot(self.head.wrapping_add(index as u32))]
    }

    /// Like [`at`](Self::at), to change it.
    #[inline(always)]
    pub fn at_mut(&mut self, index: usize) -> &mut T {
        debug_assert!(index < self.len());
        &mut self.slots[self.slot(self.head.wrapping_add(index as u32))]
    }

    /// Adds a value at the back, and returns the old one whose slot it took.
    #[inline(always)]
    pub fn push(&mut self, value: T) -> T {
        if self.len() >= self.slots.len() {
            self.grow();
        }
        let slot = self.slot(self.tail);
        self.tail = self.tail.wrapping_add(1);
        std::mem::replace(&mut self.slots[slot], value)
    }

    /// Lets the oldest `count` values go. There must be that many.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        debug_assert!(count <= self.len());
        self.head = self.head.wrapping_add(count as u32);
    }

    #[cold]
    fn grow(&mut self) {
        let first = self.slot(self.head);
        let mut slots = std::mem::take(&mut self.slots).into_vec();
        slots.rotate_left(first);
        (self.head, self.tail) = (0, slots.len() as u32);
        slots.resize_with(2 * slots.len(), T::default);
        self.slots = slots.into_boxed_slice();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::Random;

    #[test]
    fn agrees_with_a_deque_across_the_wrap_of_its_counts() {
        let mut ring = Ring { slots: Box::new([0; 8]), head: u32::MAX - 20, tail: u32::MAX - 20 };
        let (mut deque, mut random) = (VecDeque::new(), Random::new(1, "ring"));
        for value in 0..2_000 {
            ring.push(value);
            deque.push_back(value);
            let leaving = (random.below(if value < 100 { 4 } else { 2 }) as usize).min(deque.len());
            ring.skip(leaving);
            deque.drain(..leaving);
            assert!((0..ring.len()).map(|index| ring.at(index)).eq(&deque));
        }
    }
}
