//! Channels: time-stamped queues from one module to another, and the ports at their ends.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::Time;
use crate::mail::{Outbox, Parcel};
use crate::timeline::Timeline;
use crate::wheel::Wheel;

/// A channel that [`Design::channel`](crate::Design::channel) made, to be bound to two modules.
///
/// Values arrive in the order written. A channel has no capacity: flow control is the model's job.
///
/// Beside its values it carries *notes*: 64-bit words that wake nobody, for news such as credits
/// that the reader looks up when it needs it.
pub struct Channel<T> {
    /// Among all of the design's channels.
    pub(crate) id: usize,
    pub(crate) carries: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Channel<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Channel<T> {}

/// The reading end of a channel.
pub struct In<T>(pub(crate) u32, pub(crate) PhantomData<fn() -> T>);

/// The writing end of a channel.
pub struct Out<T>(pub(crate) u32, pub(crate) PhantomData<fn(T)>);

/// Where a trigger is: its clock domain, and its group and number on that domain's wheel.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seat {
    pub(crate) domain: u16,
    pub(crate) group: u8,
    pub(crate) trigger: u32,
}

/// Who reads a queue.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    /// A module of this partition, with the parts of its [`Seat`]. It may be waiting for the next note.
    Near { is_watching: bool, group: u8, domain: u16, trigger: u32 },
    /// A module of another partition, by way of an outbox and a queue there.
    Far { outbox: u16, queue: u32 },
}

/// What a channel holds, and whom it wakes. A channel between partitions has one at each end.
#[repr(align(64))]
pub(crate) struct Queue<T> {
    pub(crate) values: Timeline<Option<T>>,
    pub(crate) notes: Timeline<u64>,
    pub(crate) latency: Time,
    pub(crate) reader: Reader,
}

impl<T> Queue<T> {
    #[inline(always)]
    pub(crate) fn wake_reader(&self, wheels: &mut [Wheel], time: Time) {
        if let Reader::Near { group, domain, trigger, .. } = self.reader {
            wheels[usize::from(domain)].push(time, group, trigger);
        }
    }

    #[inline(always)]
    pub(crate) fn put_value(&mut self, wheels: &mut [Wheel], time: Time, value: T) {
        self.wake_reader(wheels, time);
        self.values.push(time, Some(value));
    }

    #[inline(always)]
    pub(crate) fn put_note(&mut self, wheels: &mut [Wheel], time: Time, note: u64) {
        if let Reader::Near { is_watching: true, .. } = self.reader {
            self.wake_watcher(wheels, time);
        }
        self.notes.push(time, note);
    }

    pub(crate) fn set_watching(&mut self, watches: bool) {
        if let Reader::Near { is_watching, .. } = &mut self.reader {
            *is_watching = watches;
        }
    }

    #[cold]
    pub(crate) fn wake_watcher(&mut self, wheels: &mut [Wheel], time: Time) {
        self.set_watching(false);
        self.wake_reader(wheels, time);
    }
}

/// A partition's queues and outboxes for values of one type.
pub(crate) struct Bank<T> {
    pub(crate) queues: Vec<Queue<T>>,
    pub(crate) outboxes: Vec<Outbox<T>>,
    /// The number of the outbox for each partition that it writes to.
    pub(crate) outbox_for: BTreeMap<usize, u16>,
}

/// A [`Bank`] of any type.
pub(crate) trait AnyBank: Any + Send {
    /// Adds a queue, and returns its number.
    fn add(&mut self) -> u32;

    /// Makes `queue` wake the trigger at `seat`.
    fn read_at(&mut self, queue: u32, latency: Time, seat: Seat);

    /// Makes what is written to `queue` go to a queue of another partition.
    fn forward(&mut self, queue: u32, latency: Time, partition: usize, far_queue: u32);

    /// Empties the outboxes into `parcels`, each with the partition that it is for.
    fn collect(&mut self, parcels: &mut Vec<(usize, Box<dyn Parcel>)>);
}

impl<T: Send + 'static> AnyBank for Bank<T> {
    fn add(&mut self) -> u32 {
        let (values, notes) = (Timeline::new(), Timeline::new());
        let reader = Reader::Far { outbox: 0, queue: 0 };
        self.queues.push(Queue { values, notes, latency: Time::INSTANT, reader });
        self.queues.len() as u32 - 1
    }

    fn read_at(&mut self, queue: u32, latency: Time, Seat { domain, group, trigger }: Seat) {
        let queue = &mut self.queues[queue as usize];
        queue.latency = latency;
        queue.reader = Reader::Near { is_watching: false, group, domain, trigger };
    }

    fn forward(&mut self, queue: u32, latency: Time, partition: usize, far_queue: u32) {
        let outbox = *self.outbox_for.entry(partition).or_insert_with(|| {
            self.outboxes.push(Outbox::new(partition));
            (self.outboxes.len() - 1) as u16
        });
        let queue = &mut self.queues[queue as usize];
        queue.latency = latency;
        queue.reader = Reader::Far { outbox, queue: far_queue };
    }

    fn collect(&mut self, parcels: &mut Vec<(usize, Box<dyn Parcel>)>) {
        parcels.extend(self.outboxes.iter_mut().filter_map(|it| Some((it.partition, it.seal()?))));
    }
}

/// A channel's type of value, as far as wiring needs it.
#[derive(Clone, Copy)]
pub(crate) struct Cargo {
    id: TypeId,
    new_bank: fn() -> Box<dyn AnyBank>,
}

impl Cargo {
    pub(crate) fn of<T: Send + 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            new_bank: || {
                Box::new(Bank::<T> {
                    queues: Vec::new(),
                    outboxes: Vec::new(),
                    outbox_for: BTreeMap::new(),
                })
            },
        }
    }
}

/// A partition's banks, one for each type of value.
#[derive(Default)]
pub(crate) struct Banks(Vec<(TypeId, Box<dyn AnyBank>)>);

impl Banks {
    pub(crate) fn for_cargo(&mut self, cargo: Cargo) -> &mut dyn AnyBank {
        let place = self.0.iter().position(|&(id, _)| id == cargo.id).unwrap_or_else(|| {
            self.0.push((cargo.id, (cargo.new_bank)()));
            self.0.len() - 1
        });
        &mut *self.0[place].1
    }

    #[inline(always)]
    pub(crate) fn of<T: 'static>(&mut self) -> Option<&mut Bank<T>> {
        let (_, bank) = self.0.iter_mut().find(|(id, _)| *id == TypeId::of::<T>())?;
        (&mut **bank as &mut dyn Any).downcast_mut()
    }

    pub(crate) fn collect(&mut self, parcels: &mut Vec<(usize, Box<dyn Parcel>)>) {
        self.0.iter_mut().for_each(|(_, bank)| bank.collect(parcels));
    }
}
