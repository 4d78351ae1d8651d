//! Channels: time-stamped queues from one module to another, and the ports at their ends.

use std::any::Any;
use std::marker::PhantomData;

use crate::Time;
use crate::timeline::Timeline;

/// A channel that [`Design::channel`](crate::Design::channel) made, to be bound to two modules.
///
/// Values arrive in the order written. A channel has no capacity: flow control is the model's job.
///
/// Beside its values it carries *notes*: 64-bit words that wake nobody, for news such as credits
/// that the reader looks up when it needs it.
pub struct Channel<T> {
    /// Among all of the design's channels.
    pub(crate) id: usize,
    /// Among the channels that carry `T`.
    pub(crate) index: u32,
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

/// What a channel holds, and whom it wakes.
#[repr(align(64))]
pub(crate) struct Queue<T> {
    pub(crate) values: Timeline<Option<T>>,
    pub(crate) notes: Timeline<u64>,
    pub(crate) latency: Time,
    pub(crate) reader_domain: u16,
    pub(crate) reader_group: u8,
    pub(crate) reader_trigger: u32,
    /// The reader waits for the next note.
    pub(crate) watched: bool,
}

/// Every channel's queue, in one array per type of value.
#[derive(Default)]
pub(crate) struct Queues {
    by_type: Vec<Box<dyn Any + Send>>,
}

impl Queues {
    pub(crate) fn add<T: Send + 'static>(&mut self, latency: Time) -> u32 {
        if !self.by_type.iter().any(|queues| queues.is::<Vec<Queue<T>>>()) {
            self.by_type.push(Box::new(Vec::<Queue<T>>::new()));
        }
        let queues = self.find().expect("the array was just added");
        queues.push(Queue::<T> {
            values: Timeline::new(),
            notes: Timeline::new(),
            latency: latency.max(Time::INSTANT),
            reader_domain: 0,
            reader_group: 0,
            reader_trigger: 0,
            watched: false,
        });
        queues.len() as u32 - 1
    }

    #[inline(always)]
    pub(crate) fn of<T: 'static>(&mut self) -> &mut [Queue<T>] {
        self.find().map_or(&mut [], Vec::as_mut_slice)
    }

    #[inline(always)]
    fn find<T: 'static>(&mut self) -> Option<&mut Vec<Queue<T>>> {
        self.by_type.iter_mut().find_map(|queues| queues.downcast_mut())
    }
}
