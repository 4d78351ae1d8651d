//! The keys of a collective, and of the library that runs it.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Element, Op, Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Literal, Parameter, Refusal, Value, section};
use nvlsim_traffic::MAX_WORKERS;
use nvlsim_traffic::collective::{Algorithm, Kind as Collective, Protocol, Scaling};
use serde_json::{Value as Json, json};

use super::{RATES, element};

pub(crate) const MAX_MESSAGE_BYTES: u64 = 64 << 30;
/// A channel has up to two workers that reach other GPUs.
const MAX_CHANNELS: u32 = MAX_WORKERS as u32 / 4;

fn software_time() -> impl Kind<Output = Time> {
    time(Time::ZERO..=Time::from_us(1_000_000))
}

/// The values that a checked collective is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// Values whose result is exact in any order, and is checked bit for bit.
    Exact,
    /// Values that use every bit, whose result is checked within a bound.
    Random,
}

/// A number of GPUs from the first, or a list of them.
struct Ranks;

impl Kind for Ranks {
    type Output = Vec<u16>;

    fn accepts(&self) -> String {
        format!("a number from 2 to {MAX_NODES}, or a list of GPUs such as [4, 5, 6, 7]")
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [count(2..=MAX_NODES).schema(), list(count(0..MAX_NODES)).schema()] })
    }

    fn read(&self, value: &Value) -> Result<Vec<u16>, Refusal> {
        match value {
            Value::List(_) => list(count(0..MAX_NODES as u16)).read(value),
            _ => count(2..=MAX_NODES as u16).read(value).map(|gpus| (0..gpus).collect()),
        }
    }
}

pub(crate) fn kind() -> impl Kind<Output = Collective> {
    let names: Vec<_> = Collective::ALL.iter().map(|&kind| (kind.name(), kind)).collect();
    let aliases = [
        ("all-reduce-perf", Collective::AllReduce),
        ("allreduce", Collective::AllReduce),
        ("all-gather-perf", Collective::AllGather),
        ("allgather", Collective::AllGather),
        ("reduce-scatter-perf", Collective::ReduceScatter),
        ("reducescatter", Collective::ReduceScatter),
        ("alltoall-perf", Collective::AllToAll),
        ("alltoall", Collective::AllToAll),
        ("broadcast-perf", Collective::Broadcast),
        ("bcast", Collective::Broadcast),
        ("reduce-perf", Collective::Reduce),
        ("sendrecv-perf", Collective::SendRecv),
        ("sendrecv", Collective::SendRecv),
    ];
    one_of(&names, &aliases)
}

pub(crate) fn op() -> impl Kind<Output = (Op, Option<Scaling>)> {
    let mut names: Vec<_> = Op::ALL.iter().map(|&op| (op.name(), (op, None))).collect();
    names.extend([Scaling::Average, Scaling::PerRank].map(|it| (it.name(), (Op::Sum, Some(it)))));
    let average = (Op::Sum, Some(Scaling::Average));
    one_of(&names, &[("add", (Op::Sum, None)), ("product", (Op::Prod, None)), ("average", average)])
}

/// `auto`, or one of `all`.
fn automatic<T: Copy + PartialEq + Send + Sync + 'static>(
    all: &[T],
    name: fn(T) -> &'static str,
    aliases: &[(&'static str, Option<T>)],
) -> impl Kind<Output = Option<T>> + use<T> {
    let names = [("auto", None)].into_iter().chain(all.iter().map(|&it| (name(it), Some(it))));
    one_of(&names.collect::<Vec<_>>(), aliases)
}

fn protocol() -> impl Kind<Output = Protocol> {
    one_of(&Protocol::ALL.iter().map(|&it| (it.name(), it)).collect::<Vec<_>>(), &[])
}

section! {
    /// The communication library; see [collectives](collectives.md). A channel is a serial worker on a GPU.
    pub(crate) struct LibraryKeys in "collective" {
        /// From the call to the kernel's start.
        launch: Time = software_time(), default "0ns";
        /// The protocols that `auto` chooses among.
        protocols: Vec<Protocol> = list(protocol()), default r#"["ll", "ll128", "simple"]"#;
        /// The most channels of a ring or a tree.
        channels: u32 = count(1..=MAX_CHANNELS), default "24";
        /// The most channels of direct sends.
        direct_channels: u32 = count(1..=MAX_CHANNELS), default "32";
        /// The most channels of an in-switch collective.
        nvls_channels: u32 = count(1..=MAX_CHANNELS), default "16";
        /// A small collective uses fewer channels, so that each has about this much.
        channel_min_bytes: u64 = bytes(16..=1 << 30), default "32KiB";
        /// The slots of a connection's staging buffer, a multiple of 8.
        slots: u64 = count(8..=64), default "8";
        /// Whether, under the Simple protocol, a receiver loads from the sender and is not stored to.
        pulls: bool = flag(), default "false";
        /// How much data a channel, or a copy, issues at once.
        burst_bytes: u64 = bytes(16..=1 << 20), default "2KiB";
        /// How much data a channel may be loading from other GPUs, and at least one burst.
        load_bytes: u64 = bytes(16..=1 << 30), default "16KiB";
        /// The ranks that a tree joins in a chain. The chains' heads form a binary tree.
        tree_chain: u16 = count(1..=MAX_NODES as u16), default "8";
    }

    /// The LL protocol, with a flag beside each 8 bytes.
    pub(crate) struct LlKeys in "collective.ll" {
        /// From the launch to the first step.
        setup: Time = software_time(), default "0ns";
        /// What a channel spends before each slice.
        sync: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        rate: Rate = rate(RATES), default "50GB/s";
        /// One chunk with its flags.
        slot_bytes: u64 = bytes(128..=16 << 20), default "64KiB";
    }

    /// The LL128 protocol, with a flag in each 128 bytes.
    pub(crate) struct Ll128Keys in "collective.ll128" {
        /// From the launch to the first step.
        setup: Time = software_time(), default "0ns";
        /// What a channel spends before each slice.
        sync: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        rate: Rate = rate(RATES), default "50GB/s";
        /// One chunk with its flags.
        slot_bytes: u64 = bytes(128..=16 << 20), default "600KiB";
    }

    /// The Simple protocol on rings and trees.
    pub(crate) struct SimpleKeys in "collective.simple" {
        /// From the launch to the first step.
        setup: Time = software_time(), default "0ns";
        /// What a channel spends before each slice.
        sync: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        rate: Rate = rate(RATES), default "50GB/s";
        /// The same for a pass of a ring that stores twice, to keep the data and to pass it on. Left out: `rate`.
        forward_rate: Option<Rate> = rate(RATES), optional;
        /// A tree's or a broadcast's chunk. A ring's is four of these, in two slices.
        slot_bytes: u64 = bytes(128..=16 << 20), default "512KiB";
    }

    /// The Simple protocol of direct sends.
    pub(crate) struct DirectKeys in "collective.direct" {
        /// From the launch to the first step, for each peer, under any protocol.
        setup: Time = software_time(), default "0ns";
        /// What a channel spends before each slice.
        sync: Time = software_time(), default "0ns";
        /// What it spends between two loops, for its fence and its threads' barrier.
        fence: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        rate: Rate = rate(RATES), default "50GB/s";
        /// One chunk.
        slot_bytes: u64 = bytes(128..=16 << 20), default "512KiB";
    }

    /// In-switch collectives.
    pub(crate) struct NvlsKeys in "collective.nvls" {
        /// From the launch to the first step.
        setup: Time = software_time(), default "0ns";
        /// What each of the three workers of a channel spends in each loop.
        sync: Time = software_time(), default "0ns";
        /// How fast one worker moves data.
        rate: Rate = rate(RATES), default "50GB/s";
        /// The largest chunk of one rank.
        slot_bytes: u64 = bytes(128..=16 << 20), default "128KiB";
    }

    /// Collectives and sends [across nodes](collectives.md#across-nodes).
    pub(crate) struct NetworkKeys in "collective.network" {
        /// What the hosts' proxy threads add to each crossing. Calibrated on two nodes of A100s and of H100s.
        proxy: Time = software_time(), default "5.5us";
        /// The most channels of a ring or a tree for each NIC that a node's ranks have. Published.
        channels: u32 = count(1..=MAX_CHANNELS), default "4";
        /// One chunk of direct sends, in place of `collective.direct.slot_bytes`. Published.
        slot_bytes: u64 = bytes(128..=16 << 20), default "128KiB";
    }

    /// The [expert-parallel kernel](collectives.md#dispatch-and-combine). Its sizes are DeepEP's for 8 ranks.
    pub(crate) struct ExpertsKeys in "collective.experts" {
        /// The SMs that it takes, an even number. A channel has one that sends and one that receives.
        sms: u32 = count(2..=2 * MAX_CHANNELS), default "20";
        /// The tokens that a dispatch stores to a queue between two flags.
        dispatch_tokens: u64 = count(1..=4096), default "6";
        /// The same for a combine.
        combine_tokens: u64 = count(1..=4096), default "4";
        /// The tokens that a queue holds. Each channel has a queue from each rank.
        queue_tokens: u64 = count(1..=4096), default "256";
        /// How fast one SM moves data. Left out: `collective.direct.rate`.
        rate: Option<Rate> = rate(RATES), optional;
        /// What a sender spends after a chunk to each of its queues. Left out: `collective.direct.fence`.
        fence: Option<Time> = software_time(), optional;
    }

    pub(crate) struct CollectiveKeys in "workload" {
        /// Collective: which one.
        collective: Collective = kind(), default "all-reduce";
        /// Collective: the size of a rank's larger buffer, as nccl-tests counts it. Required unless
        /// there are `inputs`.
        size: Option<u64> = bytes(0..=MAX_MESSAGE_BYTES), optional;
        /// Collective and trace: the GPUs that take part, in the order of their ranks. Left out: all, or as
        /// many as the trace has ranks.
        gpus: Option<Vec<u16>> = Ranks, optional;
        /// Collective: the rank that broadcasts, or that gets the result of a reduce.
        root: u16 = count(0..MAX_NODES as u16), default "0";
        /// Collective: `nvls` works in the switches, and `auto` chooses by a cost model.
        algorithm: Option<Algorithm> =
            automatic(Algorithm::ALL, Algorithm::name, &[("in-switch", Some(Algorithm::Nvls))]), default "auto";
        /// Collective: how a receiver learns that data has come.
        protocol: Option<Protocol> = automatic(Protocol::ALL, Protocol::name, &[]), default "auto";
        /// Collective: the elements' format.
        dtype: Element = element(), default "float";
        /// Collective: the operation. `mulsum` doubles the operands of odd ranks.
        op: (Op, Option<Scaling>) = op(), default "sum";
        /// Collective: `exact` values sum exactly in any order and are checked bit for bit;
        /// `random` ones are checked within a bound.
        data: Data = one_of(&[("exact", Data::Exact), ("random", Data::Random)], &[]), default "exact";
        /// Collective: literal values, a list for each rank, in place of `size`.
        inputs: Option<Vec<Vec<Literal>>> = list(list(literal())), optional;
    }
}

pub(crate) fn parameters() -> Vec<Parameter> {
    [
        LibraryKeys::parameters(),
        LlKeys::parameters(),
        Ll128Keys::parameters(),
        SimpleKeys::parameters(),
        DirectKeys::parameters(),
        NvlsKeys::parameters(),
        NetworkKeys::parameters(),
        ExpertsKeys::parameters(),
    ]
    .concat()
}
