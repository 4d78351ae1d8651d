//! The keys of the workload, of synthetic traffic, of copies and of scripts.

pub(crate) mod copy;
pub(crate) mod graph;
mod memories;
pub(crate) mod step;
pub(crate) mod trace;

use nvlsim_link_layer::{AtomicOp, MAX_NODES};
use nvlsim_rtl_model::{Element, Op};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Parameter, Refusal, Value, section};
use nvlsim_traffic::Operation;
use nvlsim_workload::Endpoint;
use nvlsim_workload::trace::Format;
use serde_json::{Value as Json, json};

use self::copy::CopyKeys;
use self::graph::{GroupKeys, OpKeys};
use self::memories::Memories;
use self::step::StepKeys;
use self::trace::TraceKeys;
use super::collective::CollectiveKeys;
use super::element;
use super::llm::BatchKeys;

const MAX_CYCLES: u64 = 1_000_000_000_000;

/// What a run does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkloadKind {
    Collective,
    Synthetic,
    Script,
    Copy,
    Managed,
    Graph,
    Llm,
    Trace(Format),
    Idle,
}

/// How a graph's transfers that overlap get their times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    Packets,
    Flows,
}

/// Multicast groups: how many, or the members of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GroupList {
    Count(usize),
    Members(Vec<Vec<u16>>),
}

/// A GPU's number, which may be written as its name.
struct GpuNumber;

impl Kind for GpuNumber {
    type Output = u16;

    fn accepts(&self) -> String {
        "a GPU, as 3 or \"gpu3\"".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [count(0..MAX_NODES).schema(), { "type": "string", "pattern": "^gpu[0-9]+$" }] })
    }

    fn read(&self, value: &Value) -> Result<u16, Refusal> {
        let number = count(0..=MAX_NODES as u16 - 1);
        match value {
            Value::Text(name) => {
                number.read(&Value::Text(name.to_lowercase().trim_start_matches("gpu").into()))
            }
            value => number.read(value),
        }
    }
}

/// One GPU, or a list of different ones.
struct GpuList;

impl Kind for GpuList {
    type Output = Vec<u16>;

    fn accepts(&self) -> String {
        "a list of GPUs".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [GpuNumber.schema(), list(GpuNumber).schema()] })
    }

    fn read(&self, value: &Value) -> Result<Vec<u16>, Refusal> {
        let gpus = match value {
            Value::List(_) => list(GpuNumber).read(value)?,
            one => vec![GpuNumber.read(one)?],
        };
        let mut seen = [false; MAX_NODES];
        match gpus.iter().find(|&&gpu| std::mem::replace(&mut seen[usize::from(gpu)], true)) {
            Some(gpu) => Err(Refusal::new(format!("names gpu{gpu} twice"), "name each once")),
            None if gpus.is_empty() => Err(Refusal::new("names no GPU", "list some, as in [0, 1]")),
            None => Ok(gpus),
        }
    }
}

pub(crate) fn gpu_list() -> impl Kind<Output = Vec<u16>> {
    GpuList
}

struct Groups;

impl Kind for Groups {
    type Output = GroupList;

    fn accepts(&self) -> String {
        "a number of groups, or a list of each one's GPUs".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [count(1..=MAX_NODES).schema(), list(GpuList).schema()] })
    }

    fn read(&self, value: &Value) -> Result<GroupList, Refusal> {
        match value {
            Value::List(_) => list(GpuList).read(value).map(GroupList::Members),
            _ => count(1..=MAX_NODES).read(value).map(GroupList::Count),
        }
    }
}

/// Other names for operations.
const ALIASES: [(&str, Operation); 4] = [
    ("read", Operation::Read),
    ("write", Operation::Write),
    ("atom", Operation::Atomic),
    ("load-reduce", Operation::LoadReduce),
];

fn operation() -> impl Kind<Output = Operation> {
    let names: Vec<_> = Operation::ALL.iter().map(|&it| (it.name(), it)).collect();
    one_of(&names, &ALIASES)
}

/// Every operation of atomics and reductions, with its name.
pub(crate) fn atomic_ops() -> Vec<(&'static str, AtomicOp)> {
    let reductions = Op::ALL.iter().filter(|&&op| op != Op::Prod);
    let others = [("exchange", AtomicOp::Exchange), ("cas", AtomicOp::CompareAndSwap)];
    reductions.map(|&op| (op.name(), AtomicOp::Reduce(op))).chain(others).collect()
}

fn atomic_op() -> impl Kind<Output = AtomicOp> {
    let aliases = [
        ("add", AtomicOp::Reduce(Op::Sum)),
        ("exch", AtomicOp::Exchange),
        ("compare-and-swap", AtomicOp::CompareAndSwap),
    ];
    one_of(&atomic_ops(), &aliases)
}

section! {
    /// What the fabric does.
    pub(crate) struct WorkloadKeys in "workload" {
        /// A collective, synthetic traffic, the script in `[[step]]`, [copies](p2p.md), a kernel on
        /// [managed memory](memory.md#managed-memory), the
        /// [graph](workloads.md) in `[[op]]`, a step of a [language model](llm.md), a
        /// [trace](traces.md) in one of three formats, or nothing.
        kind: WorkloadKind = one_of(
            &[
                ("collective", WorkloadKind::Collective),
                ("synthetic", WorkloadKind::Synthetic),
                ("script", WorkloadKind::Script),
                ("copy", WorkloadKind::Copy),
                ("managed", WorkloadKind::Managed),
                ("graph", WorkloadKind::Graph),
                ("llm", WorkloadKind::Llm),
                ("chakra", WorkloadKind::Trace(Format::Chakra)),
                ("pytorch", WorkloadKind::Trace(Format::PyTorch)),
                ("nccl-log", WorkloadKind::Trace(Format::NcclLog)),
                ("idle", WorkloadKind::Idle),
            ],
            &[],
        ), required;
        /// Whether packets carry real data, which is checked. Left out: only for scripts, and for
        /// collectives and copies of up to 1 MiB.
        check: Option<bool> = flag(), optional;
        /// Whether to simulate every packet of a large collective, and not [extrapolate](extrapolation.md).
        exact: bool = flag(), default "false";
        /// [Graph](workloads.md#what-is-simulated): whether transfers that overlap are simulated together, or
        /// share links as steady flows. Left out: `packets`, unless that would take too long.
        sharing: Option<Sharing> =
            one_of(&[("packets", Sharing::Packets), ("flows", Sharing::Flows)], &[]), optional;
    }

    pub(crate) struct SyntheticKeys in "workload" {
        /// Synthetic: where packets go: `uniform`, `permutation`, `transpose`, `bit-complement`,
        /// `shift`, `hot-spot`, `incast`, `bursty` or `matrix`.
        pattern: String = text(), default "uniform";
        /// Synthetic: the flits that a source offers for each of its links and each cycle. An
        /// access counts as its `packet_flits`, whichever way its data travels.
        load: f64 = number(0.0..=1.0), default "0.5";
        /// Synthetic: the mean length of a burst, which goes to one place at the links' full rate.
        /// Left out: Bernoulli arrivals, or 16 for `bursty`.
        burst_packets: Option<f64> = number(1.0..=1e6), optional;
        /// Synthetic: a packet's size, as one header and its data. A mix is `{ 2 = 3, 17 = 1 }`.
        packet_flits: Vec<(u16, f64)> = weighted(count(1..=257)), default "17";
        /// Synthetic: what packets do. A mix is `{ load = 2, store = 1 }`.
        operations: Vec<(Operation, f64)> = weighted(operation()), default "message";
        /// Synthetic: the GPUs that send. Copy: the GPUs or [devices](memory.md) whose data is copied.
        /// Managed: where the data lies. Left out: all GPUs.
        sources: Option<Vec<Endpoint>> = Memories, optional;
        /// Synthetic: the GPUs that the pattern chooses among. Copy: the GPUs or devices that get the
        /// data. Managed: the GPU that reads it. Left out: all GPUs.
        destinations: Option<Vec<Endpoint>> = Memories, optional;
        /// Synthetic: the elements of atomics and reductions.
        reduce_dtype: Element = element(), default "uint32";
        /// Synthetic: what atomics and reductions do. Only atomics have `exchange` and `cas`.
        reduce_op: AtomicOp = atomic_op(), default "sum";
        /// Synthetic: whether stores, `red` and atomics start and end inside 16-byte units.
        unaligned: bool = flag(), default "false";
        /// Synthetic: whether stores enable a random half of their bytes.
        sparse: bool = flag(), default "false";
        /// Synthetic: how many lines of `link.max_payload` each source cycles through. Left out:
        /// 1048576, or 4096 if any operation touches memory.
        addresses: Option<u64> = count(1..=1 << 24), optional;
    }

    pub(crate) struct DurationKeys in "workload" {
        /// Synthetic: the link cycles before measuring starts.
        warmup_cycles: u64 = count(0..=MAX_CYCLES), default "10000";
        /// Synthetic: the link cycles measured.
        cycles: u64 = count(1..=MAX_CYCLES), default "100000";
    }

    pub(crate) struct ReachKeys in "workload" {
        /// Synthetic and script: the multicast groups. A number cuts them from consecutive GPUs,
        /// starting over after the last.
        groups: GroupList = Groups, default "1";
        /// Synthetic and script: the GPUs in each of a number of groups. Left out: all.
        group_size: Option<usize> = count(2..=MAX_NODES), optional;
        /// Synthetic and script: the pair of virtual channels to use. Left out: the first for
        /// accesses, and every channel for messages.
        vc_set: Option<u8> = count(0..=1), optional;
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    let background = "Synthetic traffic that runs until the workload has finished. A key that an \
                      entry leaves out comes from `[workload]`.";
    let op = "One op of a [graph](workloads.md). It has one of `compute`, `delay`, `collective`, \
              `send`, `exchange` and `copy`.";
    let step = "One operation of a script. Each GPU issues its own in the order written.";
    [
        WorkloadKeys::parameters(),
        CollectiveKeys::parameters(),
        SyntheticKeys::parameters(),
        CopyKeys::parameters(),
        BatchKeys::parameters(),
        TraceKeys::parameters(),
        DurationKeys::parameters(),
        ReachKeys::parameters(),
        vec![
            Parameter::overlay("background", background, Vec::new(), "workload"),
            Parameter::list("step", step, StepKeys::parameters()),
            Parameter::list("group", "A process group of a graph.", GroupKeys::parameters()),
            Parameter::list("op", op, OpKeys::parameters()),
        ],
    ]
    .concat()
}
