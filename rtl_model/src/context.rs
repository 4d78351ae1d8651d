//! What a module can do while it ticks: tell the time, use its ports and ask to be woken.

use std::ops::{Deref, DerefMut};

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
    /// The ticking module's clock domain, and its first word in the domain and in `fired`.
    pub(crate) domain: usize,
    pub(crate) first_word: usize,
    pub(crate) first_fired: usize,
}

impl Agenda {
    /// The time of this edge.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// A bit for each of the triggers from `64 * word` on that has fired since it was last taken.
    #[inline]
    pub fn take_triggers(&mut self, word: usize) -> u64 {
        std::mem::take(&mut self.fired[self.first_fired + word])
    }

    /// Fires `trigger` on the first later edge at or after `time`. [`Time::NEVER`] does nothing.
    #[inline(always)]
    pub fn wake_at(&mut self, trigger: usize, time: Time) {
        if time != Time::NEVER {
            let trigger = (self.first_word * 64 + trigger) as u32;
            self.wheels[self.domain].push(time.max(self.now + Time::INSTANT), trigger);
        }
    }

    #[inline(always)]
    fn wake_reader<T>(&mut self, queue: &Queue<T>, time: Time) {
        self.wheels[usize::from(queue.reader_domain)].push(time, queue.reader_trigger);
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
    #[inline(always)]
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
    #[inline(always)]
    pub fn read(&mut self, port: &In<T>) -> Option<T> {
        let values = &mut self.queues[port.0 as usize].values;
        if values.front()?.0 > self.agenda.now {
            return None;
        }
        values.pop_front().map(|(_, value)| value)
    }

    /// Sends `value` to arrive at `time`, and wakes the reader then. It arrives later if the
    /// channel's latency demands it, and never before an earlier value.
    #[inline(always)]
    pub fn write_at(&mut self, port: &Out<T>, time: Time, value: T) {
        let queue = &mut self.queues[port.0 as usize];
        let time = time.max(self.agenda.now + queue.latency);
        queue.values.push_back((time, value));
        self.agenda.wake_reader(queue, time);
    }

    /// Gives `take` each note that has arrived on `port`, oldest first.
    #[inline(always)]
    pub fn read_notes(&mut self, port: &In<T>, mut take: impl FnMut(u64)) {
        let (notes, now) = (&mut self.queues[port.0 as usize].notes, self.agenda.now);
        let mut arrived = 0;
        _ = notes.iter().try_for_each(|&(time, note)| {
            (time <= now).then(|| {
                take(note);
                arrived += 1;
            })
        });
        notes.drain(..arrived);
    }

    /// Sends a note, timed like a value. It wakes the reader only if that [watches](Self::watch).
    #[inline(always)]
    pub fn post_note(&mut self, port: &Out<T>, time: Time, note: u64) {
        let queue = &mut self.queues[port.0 as usize];
        let time = time.max(self.agenda.now + queue.latency);
        queue.notes.push_back((time, note));
        if queue.watched {
            self.wake_watcher(port.0, time);
        }
    }

    /// Fires `port`'s trigger when its next note arrives.
    pub fn watch(&mut self, port: &In<T>) {
        let queue = &mut self.queues[port.0 as usize];
        match queue.notes.front() {
            Some(&(time, _)) => self.wake_watcher(port.0, time.max(self.agenda.now + Time::INSTANT)),
            None => queue.watched = true,
        }
    }

    #[cold]
    fn wake_watcher(&mut self, channel: u32, time: Time) {
        let queue = &mut self.queues[channel as usize];
        queue.watched = false;
        self.agenda.wake_reader(queue, time);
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
