//! What a module can do while it ticks: tell the time, use its ports and ask to be woken.

use std::ops::{Deref, DerefMut, Range};

use crate::channel::{Queue, Queues};
use crate::wheel::Wheel;
use crate::{In, Out, Time};

/// The present edge and the wake-ups to come. [`Context`] and [`Ports`] both dereference to it.
///
/// A *trigger* is a small number that a module chooses for one reason to wake: an input port or a
/// timer. A trigger may fire with nothing to do, and under the every-cycle schedule all of them
/// fire on every edge, so a module must act on its state and the time, never on the wake-up itself.
pub struct Agenda {
    pub(crate) now: Time,
    pub(crate) wheels: Vec<Wheel>,
    /// A bit for each trigger of each module.
    pub(crate) fired: Vec<u64>,
    /// The ticking module's clock domain, its first trigger, and its unread words of `fired`.
    pub(crate) domain: usize,
    pub(crate) first_trigger: usize,
    pub(crate) unread: Range<usize>,
}

impl Agenda {
    /// The time of this edge.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// The next of the triggers that fired on this edge, lowest first.
    #[inline]
    pub fn next_trigger(&mut self) -> Option<usize> {
        while self.unread.start < self.unread.end {
            let word = &mut self.fired[self.unread.start];
            if *word != 0 {
                let bit = word.trailing_zeros() as usize;
                *word &= *word - 1;
                return Some(self.unread.start * 64 + bit - self.first_trigger);
            }
            self.unread.start += 1;
        }
        None
    }

    /// Fires `trigger` on the first later edge at or after `time`. [`Time::NEVER`] does nothing.
    #[inline]
    pub fn wake_at(&mut self, trigger: usize, time: Time) {
        let trigger = self.first_trigger + trigger;
        debug_assert!(trigger < self.unread.end * 64, "the module did not declare this trigger");
        if time != Time::NEVER {
            self.wheels[self.domain].push(time.max(self.now + Time::INSTANT), trigger as u32);
        }
    }

    #[inline]
    fn wake_reader<T>(&mut self, queue: &Queue<T>, time: Time) {
        self.wheels[usize::from(queue.reader_domain)].push(time, queue.reader_trigger);
    }
}

/// A timer that is set again and again, without piling up wake-ups.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alarm {
    pending: Time,
}

impl Alarm {
    /// Makes sure that `trigger` fires no later than the edge for `time`.
    ///
    /// It may fire earlier, for an earlier setting, so set the alarm again on each wake-up.
    #[inline]
    pub fn set(&mut self, agenda: &mut Agenda, trigger: usize, time: Time) {
        if time < self.pending || self.pending <= agenda.now {
            self.pending = time;
            agenda.wake_at(trigger, time);
        }
    }
}

/// A ticking module's view of the simulation.
pub struct Context<'a> {
    pub(crate) agenda: &'a mut Agenda,
    pub(crate) queues: &'a mut Queues,
}

impl Context<'_> {
    /// Takes the oldest value that has arrived on `port`.
    pub fn read<T: 'static>(&mut self, port: &In<T>) -> Option<T> {
        self.ports().read(port)
    }

    /// Sends `value`. The reader is woken when the channel's latency has passed.
    pub fn write<T: 'static>(&mut self, port: &Out<T>, value: T) {
        self.ports().write_at(port, Time::ZERO, value);
    }

    /// Full and fast access to all of the module's ports that carry `T`.
    #[inline]
    pub fn ports<T: 'static>(&mut self) -> Ports<'_, T> {
        Ports { agenda: self.agenda, queues: self.queues.of() }
    }
}

/// A ticking module's ports of one type.
pub struct Ports<'a, T> {
    agenda: &'a mut Agenda,
    queues: &'a mut [Queue<T>],
}

impl<T> Ports<'_, T> {
    /// Takes the oldest value that has arrived on `port`.
    #[inline]
    pub fn read(&mut self, port: &In<T>) -> Option<T> {
        let values = &mut self.queues[port.0 as usize].values;
        if values.front()?.0 > self.agenda.now {
            return None;
        }
        values.pop_front().map(|(_, value)| value)
    }

    /// Sends `value` to arrive at `time`, and wakes the reader then.
    ///
    /// It arrives later if the channel's latency or an earlier value demands it.
    #[inline]
    pub fn write_at(&mut self, port: &Out<T>, time: Time, value: T) {
        self.push(port, time, value, true);
    }

    /// Like [`write_at`](Self::write_at), but wakes the reader only if it [watches](Self::watch).
    ///
    /// This is for news that the reader looks up when it needs it, such as credits.
    #[inline]
    pub fn write_quietly_at(&mut self, port: &Out<T>, time: Time, value: T) {
        self.push(port, time, value, false);
    }

    /// Fires `port`'s trigger when its next value arrives, even a quiet one.
    #[inline]
    pub fn watch(&mut self, port: &In<T>) {
        let queue = &mut self.queues[port.0 as usize];
        match queue.values.front() {
            Some(&(time, _)) => {
                self.agenda.wake_reader(queue, time.max(self.agenda.now + Time::INSTANT));
            }
            None => queue.watched = true,
        }
    }

    #[inline(always)]
    fn push(&mut self, port: &Out<T>, time: Time, value: T, wake: bool) {
        let queue = &mut self.queues[port.0 as usize];
        let time = time.max(self.agenda.now + queue.latency).max(queue.newest);
        queue.newest = time;
        queue.values.push_back((time, value));
        if wake || queue.watched {
            queue.watched = false;
            self.agenda.wake_reader(queue, time);
        }
    }
}

macro_rules! deref_to_agenda {
    ($(impl$(<$generic:ident>)? for $view:ty;)*) => {$(
        impl$(<$generic>)? Deref for $view {
            type Target = Agenda;
            #[inline]
            fn deref(&self) -> &Agenda {
                self.agenda
            }
        }

        impl$(<$generic>)? DerefMut for $view {
            #[inline]
            fn deref_mut(&mut self) -> &mut Agenda {
                self.agenda
            }
        }
    )*};
}

deref_to_agenda! {
    impl for Context<'_>;
    impl<T> for Ports<'_, T>;
}
