//! Collectives as programs for the GPUs' workers, after NCCL.
//!
//! An algorithm is one file that implements `Plan`, and one line in `Schedule::plan`.

mod connection;
mod copy;
mod cost;
mod direct;
mod exchange;
mod experts;
mod library;
mod loops;
mod nodes;
mod nvls;
mod operation;
mod parts;
mod ring;
mod sizes;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, UNIT_BYTES};
use nvlsim_rtl_model::Time;

pub use self::copy::Mover;
pub use self::cost::Path;
pub use self::exchange::{Exchange, Flavour, Tokens};
pub use self::library::{Experts, Library, Pace, Protocol};
use self::loops::Loops;
pub use self::nodes::Nodes;
pub use self::operation::{Kind, Operation, Scaling};
pub use self::sizes::Sizes;
use crate::{GpuParams, Program, Step};

/// The multicast group that holds all of a collective's ranks. Across nodes, it holds those of the
/// first, and each further node has the next group.
pub const ALL_RANKS: u16 = 0;

/// How a collective moves its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// From each rank to the next, with the GPUs combining.
    Ring,
    /// Up and down a tree.
    Tree,
    /// By `ld_reduce` and multicast stores, with the switches combining. Across nodes it is NCCL's
    /// NVLS tree, which has only all-reduce.
    Nvls,
    /// Straight from each rank to each that needs its data.
    Direct,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[Self::Ring, Self::Tree, Self::Nvls, Self::Direct];

    /// Its name in scenarios and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ring => "ring",
            Self::Tree => "tree",
            Self::Nvls => "nvls",
            Self::Direct => "direct",
        }
    }

    /// Whether it can run `kind`.
    pub fn runs(self, kind: Kind) -> bool {
        match self {
            Self::Ring | Self::Nvls => !matches!(kind, Kind::AllToAll | Kind::SendRecv),
            Self::Tree => kind == Kind::AllReduce || kind.has_root(),
            Self::Direct => true,
        }
    }

    /// Whether NCCL considers it for `kind`, on ordinary buffers.
    pub fn is_automatic_for(self, kind: Kind) -> bool {
        match self {
            Self::Ring => self.runs(kind),
            Self::Tree | Self::Nvls => kind == Kind::AllReduce,
            Self::Direct => !Self::Ring.runs(kind),
        }
    }
}

/// Counts of the two things that a schedule does over and over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeats {
    /// Full loops over the data.
    pub loops: u64,
    /// Within a loop, the hops round a ring apart from the first and the last, or a channel's direct
    /// sends after its first.
    pub hops: u64,
}

/// What a schedule asks of the fabric and of the GPUs' memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outline {
    /// The channels that it uses.
    pub channels: u64,
    /// The requests that it makes.
    pub commands: &'static [Command],
    /// The most data that passes between two flags.
    pub slice_bytes: u64,
    /// The data that one rank's workers move.
    pub moved_bytes: u64,
    /// Whether its staging buffers fit their region. If not they overlap, which spoils only data.
    pub fits: bool,
    /// The data of all channels in a full loop, as a share of the whole. Only the in-switch algorithm,
    /// whose channels always share the same engines and links, gives it.
    pub loop_share: Option<f64>,
    /// What it repeats.
    pub repeats: Repeats,
}

/// Everything that an algorithm works from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// What is computed.
    pub operation: Operation,
    /// How.
    pub algorithm: Algorithm,
    /// With which protocol. The in-switch algorithm has only [`Protocol::Simple`].
    pub protocol: Protocol,
    /// The library that runs it.
    pub library: Library,
    /// The GPUs that run it.
    pub gpu: GpuParams,
    /// Circles of all ranks in which the wiring joins each to the next. Channels take them in turn.
    /// A step that the algorithm never takes needs no link.
    pub rings: Arc<[Vec<u16>]>,
    /// Its ranks by node.
    pub nodes: Nodes,
    /// What is left out, to extrapolate from. The result is then wrong, and only the time counts.
    pub skipped: Repeats,
}

/// An algorithm, sized for one schedule.
trait Plan: Send + Sync {
    /// The programs of the workers of `rank`. Those that reach other GPUs come first.
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program>;

    /// The ranks that `rank` passes data to, other than by multicast.
    fn receivers(&self, rank: u16) -> Vec<u16>;

    /// From the launch to the first step.
    fn setup(&self) -> Time;

    /// The microseconds from the first step to the last, by the cost model.
    fn estimate(&self, path: &Path) -> f64;

    fn outline(&self) -> Outline;
}

impl Schedule {
    /// A schedule on the ring of the ranks in order, with nothing left out.
    pub fn new(
        operation: Operation,
        (algorithm, protocol): (Algorithm, Protocol),
        library: Library,
        gpu: GpuParams,
    ) -> Self {
        let rings = Arc::new([(0..operation.ranks()).collect()]);
        let nodes = Nodes::new(&operation.gpus, &gpu);
        Self {
            operation,
            algorithm,
            protocol,
            library,
            gpu,
            rings,
            nodes,
            skipped: Repeats::default(),
        }
    }

    fn plan(&self) -> Arc<dyn Plan> {
        match self.algorithm {
            Algorithm::Ring => Arc::new(ring::Ring::new(self)),
            Algorithm::Tree => Arc::new(tree::Tree::new(self)),
            Algorithm::Nvls => Arc::new(nvls::Nvls::new(self)),
            Algorithm::Direct => Arc::new(direct::Direct::new(self)),
        }
    }

    /// The programs of the workers of `gpu`. A collective of no bytes is only launched.
    pub fn programs(&self, gpu: u16) -> Vec<Program> {
        let Some(rank) = self.operation.rank_of(gpu) else { return Vec::new() };
        let after = |time| std::iter::once(Step::Delay(time));
        if self.operation.bytes == 0 {
            return vec![Box::new(after(self.library.launch))];
        }
        let plan = self.plan();
        let start = self.library.launch + plan.setup();
        plan.programs(rank)
            .into_iter()
            .map(|steps| Box::new(after(start).chain(steps)) as Program)
            .collect()
    }

    /// From the call to the first step: the launch, and the algorithm's setup.
    pub fn start(&self) -> Time {
        let setup = if self.operation.bytes == 0 { Time::ZERO } else { self.plan().setup() };
        self.library.launch + setup
    }

    /// For each rank, the GPUs that it passes data to, other than by multicast.
    pub fn receivers(&self) -> Vec<Vec<u16>> {
        let plan = self.plan();
        let of = |rank| plan.receivers(rank).into_iter().map(|to| self.gpu_of(to.into())).collect();
        (0..self.operation.ranks()).map(of).collect()
    }

    /// The GPUs of each multicast group that it needs, from [`ALL_RANKS`] on.
    pub fn groups(&self) -> Vec<Vec<u16>> {
        let nodes = self.nodes.ranks().iter().filter(|_| self.algorithm == Algorithm::Nvls);
        nodes.map(|ranks| ranks.iter().map(|&rank| self.gpu_of(rank.into())).collect()).collect()
    }

    /// Its microseconds by the cost model, which only serves to choose how to run it.
    pub fn estimate(&self, path: &Path) -> f64 {
        let plan = self.plan();
        (self.library.launch + plan.setup()).as_us() + plan.estimate(path)
    }

    /// What it asks of the fabric.
    pub fn outline(&self) -> Outline {
        self.plan().outline()
    }

    fn ranks(&self) -> u64 {
        self.operation.ranks().into()
    }

    fn gpu_of(&self, rank: u64) -> u16 {
        self.operation.gpus[rank as usize]
    }

    /// The ring of `channel`, turned so that `first` comes first.
    fn ring_from(&self, channel: u64, first: u16) -> Vec<u16> {
        let mut ring = self.rings[channel as usize % self.rings.len()].clone();
        let place = ring.iter().position(|&rank| rank == first).expect("a ring has every rank");
        ring.rotate_left(place);
        ring
    }

    /// The most channels of a ring or a tree. Where there are several rings, each gets as many.
    fn channels(&self) -> u64 {
        let (most, mut rings) = (u64::from(self.library.channels), self.rings.len() as u64);
        if self.algorithm == Algorithm::Tree && self.nodes.are_several() {
            rings = 2 * self.nodes.widest();
        }
        if most > rings { most / rings * rings } else { most }
    }

    /// Shares a block among up to `most` channels. Each takes `min_bytes` of the collective before the
    /// next one starts, so that no share shrinks as the size grows. The block is padded for that.
    fn loops(&self, most: u64, min_bytes: u64, loop_bytes: u64) -> Loops {
        let block = self.operation.block_bytes();
        let blocks = self.operation.bytes.checked_div(block).unwrap_or(1);
        let least = (min_bytes / blocks).max(1).next_multiple_of(UNIT_BYTES);
        let channels = block.div_ceil(least).clamp(1, most);
        Loops { bytes: block.max(channels * least.min(block)), channels, loop_bytes }
    }

    /// The data of each loop of `channel`, without that padding.
    fn data_of(
        &self,
        loops: Loops,
        channel: u64,
    ) -> impl Iterator<Item = Range<u64>> + Send + use<> {
        let end = self.operation.block_bytes();
        let within = loops.of(channel, self.skipped.loops).take_while(move |data| data.start < end);
        within.map(move |data| data.start..data.end.min(end))
    }
}

/// Part number `part` of `whole`. All start a multiple of 16 bytes from its start and have the same
/// size, except that the last ones may be short or empty.
fn split(whole: Range<u64>, parts: u64, part: u64) -> Range<u64> {
    let size = (whole.end - whole.start).div_ceil(parts).next_multiple_of(UNIT_BYTES);
    let edge = |part: u64| whole.end.min(whole.start + part * size);
    edge(part)..edge(part + 1)
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
