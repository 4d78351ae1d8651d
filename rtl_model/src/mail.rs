//! Mail: what one partition writes to another's channels during a window.
//!
//! The reader of a parcel writes its own letters back into it, while it is still in the cache. So two
//! partitions that talk both ways pass the same two parcels to and fro, and allocate nothing.

use crate::Time;
use crate::channel::{Bank, Banks};
use crate::wheel::Wheel;

/// Each entry has its time of arrival and the number of its queue in the partition that it is for.
pub(crate) struct Letters<T> {
    pub(crate) values: Vec<(Time, u32, T)>,
    pub(crate) notes: Vec<(Time, u32, u64)>,
}

impl<T> Default for Letters<T> {
    fn default() -> Self {
        Self { values: Vec::new(), notes: Vec::new() }
    }
}

/// Collects the letters for one partition.
pub(crate) struct Outbox<T> {
    pub(crate) letters: Letters<T>,
    pub(crate) partition: usize,
    /// An empty box to send them in.
    envelope: Option<Box<Letters<T>>>,
}

impl<T: Send + 'static> Outbox<T> {
    pub(crate) fn new(partition: usize) -> Self {
        Self { letters: Letters::default(), partition, envelope: None }
    }

    /// Takes the letters so far, if there are any.
    pub(crate) fn seal(&mut self) -> Option<Box<dyn Parcel>> {
        if self.letters.len() == 0 {
            return None;
        }
        let mut parcel = self.envelope.take().unwrap_or_default();
        std::mem::swap(&mut *parcel, &mut self.letters);
        Some(parcel)
    }
}

/// [`Letters`] of any type.
pub(crate) trait Parcel: Send {
    fn len(&self) -> usize;

    /// Puts them in their queues, as a writer in the same partition would have. They are `from`
    /// the partition of that number.
    fn deliver(self: Box<Self>, from: usize, banks: &mut Banks, wheels: &mut [Wheel]);
}

impl<T: Send + 'static> Parcel for Letters<T> {
    fn len(&self) -> usize {
        self.values.len() + self.notes.len()
    }

    fn deliver(mut self: Box<Self>, from: usize, banks: &mut Banks, wheels: &mut [Wheel]) {
        let Bank { queues, outboxes, outbox_for } = banks.of::<T>().expect("it reads this type");
        for (time, queue, value) in self.values.drain(..) {
            queues[queue as usize].put_value(wheels, time, value);
        }
        for (time, queue, note) in self.notes.drain(..) {
            queues[queue as usize].put_note(wheels, time, note);
        }
        if let Some(&back) = outbox_for.get(&from) {
            let outbox = &mut outboxes[usize::from(back)];
            std::mem::swap(&mut *self, &mut outbox.letters);
            outbox.envelope = Some(self);
        }
    }
}
