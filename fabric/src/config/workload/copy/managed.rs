//! A kernel that reads a range of managed memory, and the transfers that bring it the data.
//!
//! The kernel runs until a batch of its pages has faulted, and waits while the driver serves them and
//! the copy engine migrates the data. Its own loads and its compute take no time, so the batches do
//! not depend on the fabric, and are worked out beforehand. It copies each page that it reads into a
//! buffer of results, where a page that was read too early shows.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_rtl_model::{Random, Rate, Time};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::{Move, Peer, Place, Program, Step};

use super::paging::Residency;
use super::{PAGE_BYTES, WORKERS};
use crate::config::{Reasons, require_power_of_two};
use crate::keys::Top;
use crate::keys::managed::{ManagedKeys, Order, Policy};

const INSTANTLY: Rate = Rate::from_bits_per_second(u64::MAX);
/// It counts the batches begun. Flag `n + 1` counts those that worker `n` has moved its part of.
const BEGUN: u32 = 0;

/// Transfers that the kernel waits for. All ranges are offsets in the managed range.
#[derive(Debug)]
struct Batch {
    moved: Vec<Range<u64>>,
    /// What the kernel then reads from its own GPU's memory.
    read: Vec<Range<u64>>,
}

#[derive(Debug)]
pub(crate) struct Managed {
    policy: Policy,
    /// The driver's time for each batch.
    service: Time,
    batches: Vec<Batch>,
    /// What the kernel reads, in order.
    pub(crate) touched: Vec<Range<u64>>,
    pub(crate) faults: u64,
}

/// Where the range lies at first, where it migrates to, and where the kernel puts what it has read.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub(super) home: Place,
    pub(super) migrated: u64,
    pub(super) results: u64,
}

/// `ranges` within the first `bytes`, with each joined to the one before if it continues that.
fn runs(ranges: impl IntoIterator<Item = Range<u64>>, bytes: u64) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = Vec::new();
    for Range { start, end } in ranges {
        match runs.last_mut() {
            Some(last) if last.end == start => last.end = end.min(bytes),
            _ => runs.push(start..end.min(bytes)),
        }
    }
    runs
}

fn total(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|it| it.end - it.start).sum()
}

/// The offsets of the pages that the kernel touches, in its order.
fn pages(keys: &ManagedKeys, bytes: u64, seed: u64) -> Vec<u64> {
    let mut pages: Vec<u64> = (0..bytes).step_by(PAGE_BYTES as usize).collect();
    Random::new(seed, "managed").shuffle(&mut pages);
    pages.truncate(((keys.share * pages.len() as f64).round() as usize).max(1));
    if keys.order == Order::Sequential {
        pages.sort_unstable();
    }
    pages
}

impl Managed {
    pub(super) fn new(settings: &Settings, bytes: u64) -> Result<Self, Error> {
        let keys = ManagedKeys::read(settings)?;
        require_power_of_two(settings, "managed.leaf_bytes", keys.leaf_bytes)?;
        require_power_of_two(settings, "managed.block_bytes", keys.block_bytes)?;
        if keys.leaf_bytes > keys.block_bytes {
            return Err(settings.error(
                &["managed.leaf_bytes", "managed.block_bytes"],
                "a leaf is larger than its block",
                "lower `managed.leaf_bytes` or raise `managed.block_bytes`",
            ));
        }
        let pages = pages(&keys, bytes, Top::read(settings)?.seed);
        let of_pages = |pages: &[u64]| runs(pages.iter().map(|&it| it..it + PAGE_BYTES), bytes);
        let (touched, mut batches, mut faults) = (of_pages(&pages), Vec::new(), 0);
        match keys.policy {
            Policy::Direct => batches.push(Batch { moved: touched.clone(), read: Vec::new() }),
            Policy::Prefetch | Policy::Copy => {
                batches.push(Batch { moved: runs(Some(0..bytes), bytes), read: touched.clone() });
            }
            Policy::Demand => {
                let tree = (keys.leaf_bytes.into(), keys.block_bytes.into());
                let mut residency = Residency::new(bytes, tree, keys.threshold_pct);
                let mut rest = &pages[..];
                while !rest.is_empty() {
                    let absent = rest.iter().copied().filter(|&page| !residency.holds(page));
                    let faulting: Vec<u64> = absent.take(keys.batch).collect();
                    let moved = runs(residency.serve(&faulting), bytes);
                    let ready = rest.iter().take_while(|&&page| residency.holds(page)).count();
                    batches.push(Batch { moved, read: of_pages(&rest[..ready]) });
                    (rest, faults) = (&rest[ready..], faults + faulting.len() as u64);
                }
            }
        }
        let has_driver = matches!(keys.policy, Policy::Demand | Policy::Prefetch);
        let service = if has_driver { keys.service } else { Time::ZERO };
        Ok(Self { policy: keys.policy, service, batches, touched, faults })
    }

    pub(crate) fn touched_bytes(&self) -> u64 {
        total(&self.touched)
    }

    /// The data that crosses the fabric.
    pub(crate) fn moved_bytes(&self) -> u64 {
        self.batches.iter().map(|batch| total(&batch.moved)).sum()
    }

    pub(crate) fn migrated_bytes(&self) -> u64 {
        if self.policy == Policy::Direct { 0 } else { self.moved_bytes() }
    }

    pub(crate) fn fault_batches(&self) -> u64 {
        if self.policy == Policy::Demand { self.batches.len() as u64 } else { 0 }
    }

    /// All the time that the driver takes, in which nothing moves.
    pub(crate) fn service(&self) -> Time {
        self.service * self.batches.len() as u64
    }

    /// The programs of `gpu`, which runs the kernel: those that move data, and then the kernel's own.
    pub(super) fn programs(self: &Arc<Self>, gpu: u16, places: Places, pace: Rate) -> Vec<Program> {
        let movers = |batch: &Batch| batch.moved.len().min(WORKERS as usize);
        let signal = move |flag, value| Step::Signal { to: Peer::Gpu(gpu), flag, value };
        let wait = move |flag, value| Step::Wait { flag, value, from: gpu };
        let copy = |range: &Range<u64>, rate, mut from: Place, to: u64| {
            from.address += range.start;
            let to = Place::local(to + range.start);
            Step::Move(Move::new(range.end - range.start, rate, from, to))
        };
        let Places { home, migrated, results } = places;
        let landing = if self.policy == Policy::Direct { results } else { migrated };
        let mover = |worker: usize| {
            self.for_each_batch(move |batch, number| {
                let own = batch.moved.iter().skip(worker).step_by(WORKERS as usize);
                let mut steps: Vec<_> = own.map(|it| copy(it, pace, home, landing)).collect();
                if !steps.is_empty() {
                    steps.insert(0, wait(BEGUN, number));
                    steps.push(signal(worker as u32 + 1, number));
                }
                steps
            })
        };
        let service = self.service;
        let kernel = self.for_each_batch(move |batch, number| {
            let waits = (1..=movers(batch) as u32).map(|flag| wait(flag, number));
            let read = |range| copy(range, INSTANTLY, Place::local(migrated), results);
            let start = [Step::Delay(service), signal(BEGUN, number)];
            start.into_iter().chain(waits).chain(batch.read.iter().map(read)).collect()
        });
        (0..self.batches.iter().map(movers).max().unwrap_or(0)).map(mover).chain([kernel]).collect()
    }

    /// The program of these `steps` for each batch, with its number from 1.
    fn for_each_batch(
        self: &Arc<Self>,
        steps: impl Fn(&Batch, u64) -> Vec<Step> + Send + 'static,
    ) -> Program {
        let this = Arc::clone(self);
        Box::new(
            (0..self.batches.len()).flat_map(move |it| steps(&this.batches[it], it as u64 + 1)),
        )
    }

    /// Adds the driver's keys that its policy does not use.
    pub(super) fn irrelevant(&self, reasons: &mut Reasons) {
        if self.policy != Policy::Demand {
            let keys = ["batch", "leaf_bytes", "block_bytes", "threshold_pct"];
            reasons.add(&keys.map(|it| format!("managed.{it}")), "no page faults in this run");
        }
        if matches!(self.policy, Policy::Copy | Policy::Direct) {
            reasons.add(&["managed.service"], "the driver migrates nothing in this run");
        }
    }
}
