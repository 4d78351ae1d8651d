//! The ring of time-stamped entries inside a channel.

use crate::Time;

/// A first-in, first-out queue whose entries leave no earlier than their times.
///
/// There is always a free slot, and free slots are stamped [`Time::NEVER`], so one comparison tells
/// the reader whether anything has arrived.
pub(crate) struct Timeline<T> {
    /// Their number is a power of two.
    slots: Box<[(Time, T)]>,
    head: u32,
    tail: u32,
}

impl<T: Default> Timeline<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Box::new([(Time::NEVER, T::default())]), head: 0, tail: 0 }
    }

    /// The time of the oldest entry, or [`Time::NEVER`] if there is none.
    pub(crate) fn next_time(&self) -> Time {
        self.slots[self.head as usize].0
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, time: Time, entry: T) {
        let (tail, last) = (self.tail, self.slots.len() as u32 - 1);
        // An entry is taken out as it leaves, so a free slot holds nothing to drop.
        std::mem::forget(std::mem::replace(&mut self.slots[tail as usize], (time, entry)));
        self.tail = (tail + 1) & last;
        if self.tail == self.head {
            self.grow();
        }
    }

    /// Takes the oldest entry, if its time has come.
    #[inline(always)]
    pub(crate) fn pop(&mut self, now: Time) -> Option<T> {
        let last = self.slots.len() as u32 - 1;
        let slot = &mut self.slots[self.head as usize];
        if slot.0 > now {
            return None;
        }
        self.head = (self.head + 1) & last;
        slot.0 = Time::NEVER;
        Some(std::mem::take(&mut slot.1))
    }

    /// Gives `take` each entry that [`pop`](Self::pop) would.
    #[inline(always)]
    pub(crate) fn drain(&mut self, now: Time, mut take: impl FnMut(T))
    where
        T: Copy,
    {
        let (slots, mut head) = (&mut self.slots[..], self.head as usize);
        while slots[head].0 <= now {
            slots[head].0 = Time::NEVER;
            take(slots[head].1);
            head = (head + 1) & (slots.len() - 1);
        }
        self.head = head as u32;
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = std::mem::take(&mut self.slots).into_vec();
        slots.rotate_left(self.head as usize);
        (self.head, self.tail) = (0, slots.len() as u32);
        slots.resize_with(2 * slots.len(), || (Time::NEVER, T::default()));
        self.slots = slots.into_boxed_slice();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::Random;

    #[test]
    fn agrees_with_a_deque() {
        let (mut timeline, mut deque) = (Timeline::new(), VecDeque::new());
        let mut random = Random::new(1, "timeline");
        for step in 0..5_000 {
            let now = Time::from_fs(step);
            for _ in 0..random.below(3) {
                let time = now + Time::from_fs(random.below(1 + step / 100));
                timeline.push(time, step);
                deque.push_back((time, step));
            }
            let mut taken = Vec::from_iter(timeline.pop(now));
            timeline.drain(now, |entry| taken.push(entry));
            let due = deque.iter().take_while(|&&(time, _)| time <= now).count();
            assert!(deque.drain(..due).map(|(_, entry)| entry).eq(taken));
            assert_eq!(timeline.next_time(), deque.front().map_or(Time::NEVER, |&(time, _)| time));
        }
    }
}
