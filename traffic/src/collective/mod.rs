//! Collectives as programs for the GPUs' workers, after NCCL's Simple protocol.
//!
//! Every rank's operand is at the start of [`INPUT`](crate::INPUT), and its result goes to the
//! start of [`OUTPUT`](crate::OUTPUT). Rank `r` is GPU `r`.

mod nvls;
mod ring;

use std::ops::Range;

use nvlsim_rtl_model::{Reduction, Time};

use crate::{GpuParams, Program, Step};

/// The multicast group that holds all of a collective's ranks.
pub const ALL_RANKS: u16 = 0;

/// How a collective moves its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Reduce-scatter and then all-gather round a ring, with the GPUs adding.
    Ring,
    /// Each rank loads the sum of its share through the switches, and multicasts it.
    Nvls,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[Self::Ring, Self::Nvls];

    /// Its name in scenarios and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ring => "ring",
            Self::Nvls => "nvls",
        }
    }
}

/// What the communication library's choices and costs are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Library {
    /// From the call to the first step.
    pub launch: Time,
    /// What a worker spends each time that it has waited for a flag.
    pub sync: Time,
    /// The most workers that a ring uses.
    pub ring_channels: u32,
    /// The most workers that in-switch reduction uses.
    pub nvls_channels: u32,
    /// A small collective uses fewer workers, so that each has at least this much.
    pub channel_min_bytes: u64,
    /// The most data that a ring passes on between two flags.
    pub slice_bytes: u64,
    /// How many slices a ring's staging buffer holds, at least 4.
    pub slots: u64,
}

impl Default for Library {
    fn default() -> Self {
        Self {
            launch: Time::ZERO,
            sync: Time::ZERO,
            ring_channels: 24,
            nvls_channels: 16,
            channel_min_bytes: 32 << 10,
            slice_bytes: 1 << 20,
            slots: 4,
        }
    }
}

/// What a cost model needs to know of the fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// One way between two GPUs, unloaded.
    pub latency: Time,
    /// The time of one flit on one link.
    pub flit_time: Time,
    /// How many links a GPU has.
    pub links: u32,
}

impl Path {
    /// A fabric with these figures.
    pub fn new(latency: Time, flit_time: Time, links: u32) -> Self {
        Self { latency, flit_time, links }
    }
}

/// A reduction of one buffer from each rank, left at every rank.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllReduce {
    /// The number of GPUs, at least 2.
    pub ranks: u16,
    /// The size of each rank's buffer, in whole elements.
    pub bytes: u64,
    /// The elements' format, and how they combine.
    pub reduction: Reduction,
    /// The library that runs it.
    pub library: Library,
}

/// What an algorithm asks of the busiest GPU, for the cost model.
struct Cost {
    /// One-way trips, and waits for flags, that lie one after another.
    trips: u64,
    syncs: u64,
    /// The flits on its links, each way, for each access's worth of the buffer.
    flits_per_access: f64,
    /// How many times its workers move the buffer's size.
    passes: f64,
}

impl AllReduce {
    /// A collective with these terms.
    pub fn new(ranks: u16, bytes: u64, reduction: Reduction, library: Library) -> Self {
        Self { ranks, bytes, reduction, library }
    }

    /// The programs of `rank`'s workers.
    pub fn programs(&self, algorithm: Algorithm, rank: u16, gpu: &GpuParams) -> Vec<Program> {
        let channels = self.channels(algorithm);
        let program = |channel| -> Program {
            let share = split(0..self.bytes, channels, channel, gpu.access_bytes);
            let steps = match algorithm {
                _ if share.is_empty() => Box::new(std::iter::empty()),
                Algorithm::Ring => ring::program(self, rank, channel as u32, share),
                Algorithm::Nvls => {
                    nvls::program(self, rank, channel as u32, share, gpu.access_bytes)
                }
            };
            Box::new(std::iter::once(Step::Delay(self.library.launch)).chain(steps))
        };
        (0..channels).map(program).collect()
    }

    /// The bytes that all ranks' workers will move, for a measure of progress.
    pub fn work(&self, algorithm: Algorithm, gpu: &GpuParams) -> f64 {
        self.cost(algorithm, gpu).passes * self.bytes as f64 * f64::from(self.ranks)
    }

    /// A rough time, from flit counts and round trips. It only serves to choose an algorithm.
    pub fn estimate(&self, algorithm: Algorithm, gpu: &GpuParams, path: Path) -> Time {
        let Cost { trips, syncs, flits_per_access, passes } = self.cost(algorithm, gpu);
        let flits = self.bytes as f64 / gpu.access_bytes as f64 * flits_per_access;
        let wire = path.flit_time.saturating_mul((flits / f64::from(path.links)) as u64);
        let per_worker = self.bytes as f64 * passes / self.channels(algorithm) as f64;
        let transfer = wire.max(gpu.worker_rate.time_for(per_worker as u64));
        transfer
            .saturating_add(self.library.launch + path.latency * trips + self.library.sync * syncs)
    }

    fn cost(&self, algorithm: Algorithm, gpu: &GpuParams) -> Cost {
        match algorithm {
            Algorithm::Ring => ring::cost(self.ranks, gpu),
            Algorithm::Nvls => nvls::cost(self.ranks, gpu),
        }
    }

    fn channels(&self, algorithm: Algorithm) -> u64 {
        let most = match algorithm {
            Algorithm::Ring => self.library.ring_channels,
            Algorithm::Nvls => self.library.nvls_channels,
        };
        (self.bytes / self.library.channel_min_bytes).clamp(1, most.into())
    }
}

/// Part number `part` of `whole`. All start on a multiple of `align` from its start and have the
/// same size, except that the last ones may be short or empty.
fn split(whole: Range<u64>, parts: u64, part: u64, align: u64) -> Range<u64> {
    let size = (whole.end - whole.start).div_ceil(parts).next_multiple_of(align);
    let edge = |part: u64| whole.end.min(whole.start + part * size);
    edge(part)..edge(part + 1)
}
