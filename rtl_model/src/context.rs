//! What a module can do while it ticks: tell the time, use its ports and ask to be woken.

use std::ops::{Deref, DerefMut};

use crate::channel::{Banks, Queue, Reader, Seat};
use crate::mail::Outbox;
use crate::wheel::Wheel;
use crate::{In, Out, Time};

/// The present edge and the wake-ups to come. [`Context`] and [`Ports`] both dereference to it.
///
/// A *trigger* is a small number that a module chooses for one reason to wake: an input port or a
/// timer. A trigger may fire with nothing to do, and under the every-cycle schedule all of them
/// fire on every edge, so a module must act on its state and the time, never on the wake-up itself.
pub struct Agenda<'a> {
    pub(crate) now: Time,
    pub(crate) wheels: &'a mut [Wheel],
    /// A bit for each of the module's triggers.
    pub(crate) fired: &'a mut [u64],
    /// Where its first trigger is.
    pub(crate) seat: Seat,
}

impl Agenda<'_> {
    /// The time of this edge.
    #[inline(always)]
    pub fn now(&self) -> Time {
        self.now
    }

    /// A bit for each of the triggers from `64 * word` on that has fired since it was last taken.
    #[inline(always)]
    pub fn take_triggers(&mut self, word: usize) -> u64 {
        std::mem::take(&mut self.fired[word])
    }

    /// Fires `trigger` on the first later edge at or after `time`. A time past the
    /// [horizon](Time::HORIZON), such as [`Time::NEVER`], does nothing.
    #[inline(always)]
    pub fn wake_at(&mut self, trigger: usize, mut time: Time) {
        debug_assert!(trigger < 64 * self.fired.len(), "the module did not declare this trigger");
        if time > Time::HORIZON {
            return;
        }
        if time <= self.now {
            std::hint::cold_path();
            time = self.now + Time::INSTANT;
        }
        let Seat { domain, group, trigger: first } = self.seat;
        self.wheels[usize::from(domain)].push(time, group, first + trigger as u32);
    }
}

/// The positions of the set bits of `word`, lowest first.
#[inline]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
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
    #[inline(always)]
    pub fn set(&mut self, agenda: &mut Agenda<'_>, trigger: usize, time: Time) {
        if time < self.pending || self.pending <= agenda.now {
            self.pending = time;
            agenda.wake_at(trigger, time);
        }
    }
}

/// A ticking module's view of the simulation.
pub struct Context<'a> {
    pub(crate) agenda: Agenda<'a>,
    pub(crate) banks: &'a mut Banks,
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
    #[inline(always)]
    pub fn ports<T: 'static>(&mut self) -> Ports<'_, T> {
        let Agenda { now, ref mut wheels, ref mut fired, seat } = self.agenda;
        let (queues, outboxes): (&mut [_], &mut [_]) = match self.banks.of() {
            Some(bank) => (&mut bank.queues, &mut bank.outboxes),
            None => (&mut [], &mut []),
        };
        Ports { agenda: Agenda { now, wheels, fired, seat }, queues, outboxes }
    }
}

/// A ticking module's ports of one type.
pub struct Ports<'a, T> {
    agenda: Agenda<'a>,
    queues: &'a mut [Queue<T>],
    outboxes: &'a mut [Outbox<T>],
}

impl<T> Ports<'_, T> {
    /// Takes the oldest value that has arrived on `port`.
    #[inline(always)]
    pub fn read(&mut self, port: &In<T>) -> Option<T> {
        self.queues[port.0 as usize].values.pop(self.agenda.now)?
    }

    /// Takes the oldest value that has arrived on `port`, with the time of its arrival.
    pub fn read_stamped(&mut self, port: &In<T>) -> Option<(Time, T)> {
        let time = self.queues[port.0 as usize].values.next_time();
        Some((time, self.read(port)?))
    }

    /// Takes the oldest note that has arrived on `port`, with the time of its arrival.
    pub fn read_stamped_note(&mut self, port: &In<T>) -> Option<(Time, u64)> {
        let notes = &mut self.queues[port.0 as usize].notes;
        Some((notes.next_time(), notes.pop(self.agenda.now)?))
    }

    /// Sends `value` to arrive at `time`, and wakes the reader then. It arrives later if the
    /// channel's latency demands it, and never before an earlier value.
    #[inline(always)]
    pub fn write_at(&mut self, port: &Out<T>, time: Time, value: T) {
        let queue = &mut self.queues[port.0 as usize];
        let time = time.max(self.agenda.now + queue.latency);
        match queue.reader {
            Reader::Near { .. } => queue.put_value(self.agenda.wheels, time, value),
            Reader::Far { outbox, queue } => {
                self.outboxes[usize::from(outbox)].letters.values.push((time, queue, value));
            }
        }
    }

    /// Gives `take` each note that has arrived on `port`, oldest first.
    #[inline(always)]
    pub fn read_notes(&mut self, port: &In<T>, take: impl FnMut(u64)) {
        self.queues[port.0 as usize].notes.drain(self.agenda.now, take);
    }

    /// Sends a note, timed like a value. It wakes the reader only if that [watches](Self::watch).
    #[inline(always)]
    pub fn post_note(&mut self, port: &Out<T>, time: Time, note: u64) {
        let queue = &mut self.queues[port.0 as usize];
        let time = time.max(self.agenda.now + queue.latency);
        match queue.reader {
            Reader::Near { .. } => queue.put_note(self.agenda.wheels, time, note),
            Reader::Far { outbox, queue } => {
                self.outboxes[usize::from(outbox)].letters.notes.push((time, queue, note));
            }
        }
    }

    /// Fires `port`'s trigger when its next note arrives.
    pub fn watch(&mut self, port: &In<T>) {
        let queue = &mut self.queues[port.0 as usize];
        match queue.notes.next_time() {
            Time::NEVER => queue.set_watching(true),
            time => {
                queue.wake_watcher(self.agenda.wheels, time.max(self.agenda.now + Time::INSTANT))
            }
        }
    }
}

macro_rules! deref_to_agenda {
    ($(impl<$life:lifetime $(, $generic:ident)?> for $view:ty;)*) => {$(
        impl<$life $(, $generic)?> Deref for $view {
            type Target = Agenda<$life>;
            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                &self.agenda
            }
        }

        impl<$life $(, $generic)?> DerefMut for $view {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.agenda
            }
        }
    )*};
}

deref_to_agenda! {
    impl<'a> for Context<'a>;
    impl<'a, T> for Ports<'a, T>;
}
