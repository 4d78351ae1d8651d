//! Threads that simulations may borrow.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

/// A count of the threads that simulations may start beside their callers'. Clones share it, so
/// runs that go on at once can use each other's cores as they come free.
#[derive(Clone, Debug, Default)]
pub struct SpareThreads(Arc<AtomicUsize>);

impl SpareThreads {
    /// So many spare threads.
    pub fn new(count: usize) -> Self {
        Self(Arc::new(count.into()))
    }

    /// Makes `count` more threads spare, as when a caller has no more runs to start.
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count, Relaxed);
    }

    /// Does `work` on each of `jobs`, on this thread and up to `wanted` spare ones.
    pub(crate) fn share<J: Send>(
        &self,
        wanted: usize,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) + Sync,
    ) {
        let spare = self.0.fetch_update(Relaxed, Relaxed, |spare| Some(spare - spare.min(wanted)));
        let borrowed = spare.map_or(0, |spare| spare.min(wanted));
        if borrowed == 0 {
            return jobs.for_each(work);
        }
        let jobs = Mutex::new(jobs);
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let take_jobs = || std::iter::from_fn(next).for_each(&work);
        thread::scope(|scope| {
            for _ in 0..borrowed {
                // If the system has no thread to give, the others do its share.
                _ = thread::Builder::new().spawn_scoped(scope, take_jobs);
            }
            take_jobs();
        });
        self.add(borrowed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn it_lends_what_is_wanted_and_gets_it_back() {
        let (threads, together) = (SpareThreads::new(3), Barrier::new(3));
        threads.share(2, 0..3, |_| {
            together.wait();
            assert_eq!(threads.0.load(Relaxed), 1);
        });
        assert_eq!(threads.0.load(Relaxed), 3);
    }
}
