//! Random machines and random work, each as `KEY=VALUE` settings with spaces between.

use std::iter::repeat;

use nvlsim_traffic::collective::{Algorithm, Kind, Protocol};
use proptest::prelude::*;
use proptest::sample::select;

/// One of its values for each key, as settings.
fn choices(keys: &[(&'static str, &[&'static str])]) -> impl Strategy<Value = String> + use<> {
    let setting = |&(key, values): &(&'static str, &[&'static str])| {
        select(values.to_vec()).prop_map(move |value| format!("{key}={value} "))
    };
    keys.iter().map(setting).collect::<Vec<_>>().prop_map(|settings| settings.concat())
}

/// Every GPU has links 0 to 3, and those from 1 on lead to `sw1` or to its twins.
const WIRINGS: &[&str] = &[
    "{gpus=2,links=[1,3]}",
    "{gpus=5,links=[1,3]}",
    "{kind='trunked',gpus=4,gpus_per_node=2,links=[1,3],trunks=2}",
    "{kind='two-level',gpus=5,gpus_per_node=2,links=[1,3],spines=[1,2],taper=2}",
];

/// A circle of four switches, which needs the second set of channels.
const CIRCLE: &str = "topology.kind=list switch.vcs=4 topology.cables=[\
    {a='gpu0',b='sw0'},{a='gpu1',b='sw1'},{a='gpu2',b='sw2'},{a='gpu3',b='sw3',count=2},\
    {a='sw0',b='sw1'},{a='sw1',b='sw2'},{a='sw2',b='sw3'},{a='sw3',b='sw0'}] ";

fn wirings() -> impl Strategy<Value = String> {
    let radix = (2..12_u32)
        .prop_map(|gpus| format!("topology={{gpus={gpus},links=[1]}} switch.ports={gpus} "));
    prop_oneof![3 => choices(&[("topology", WIRINGS)]), 2 => radix, 1 => Just(CIRCLE.to_owned())]
}

const ALLOCATORS: (&str, &[&str]) = ("switch.allocator", &["islip", "pim", "wavefront", "oldest"]);

/// Buffers go down to one packet, and tables to one entry.
fn parts() -> impl Strategy<Value = String> {
    let keys = choices(&[
        ("link.latency", &["0ns", "1cycles", "20ns"]),
        ("link.ber", &["0", "0", "1e-5", "1e-4"]),
        ("link.replay_flits", &["20", "64", "1024"]),
        ("link.sequence_bits", &["2", "10"]),
        ("link.ack_packets", &["1", "1", "3"]),
        ("link.credit_flits", &["1", "4"]),
        ("link.credit_delay", &["0ns", "7ns"]),
        ("switch.clock", &["500MHz", "1.333GHz", "3GHz"]),
        ("switch.vcs", &["2", "4"]),
        ("switch.buffer_flits", &["20", "40", "512"]),
        ("switch.shared_flits", &["0", "0", "50"]),
        ("switch.queues", &["fifo", "voq", "output"]),
        ALLOCATORS,
        ("switch.priority", &["responses", "round-robin"]),
        ("switch.starvation_limit", &["40", "10000"]),
        ("switch.allocation_cycles", &["0", "0", "3"]),
        ("switch.reduction.entries", &["1", "3", "256"]),
        ("switch.reduction.sram_bytes", &["3KiB", "128KiB"]),
        ("switch.reduction.alu_bytes", &["4", "64"]),
        ("switch.reduction.accumulate", &["element", "f32", "exact"]),
        ("switch.reduction.order", &["port", "port", "arrival"]),
        ("routing.spray", &["hash", "hash", "round-robin", "adaptive"]),
        ("endpoint.latency", &["0ns", "15ns"]),
        ("endpoint.requests_in_flight", &["1", "20", "4096"]),
        ("switch.iterations", &["1", "3"]),
        ("switch.latency", &["0ns", "10ns"]),
        ("switch.speedup", &["0.5", "1", "2"]),
        ("switch.output_flits", &["0", "36"]),
        ("endpoint.buffer_flits", &["20", "256"]),
        ("endpoint.output_flits", &["0", "36"]),
    ]);
    (keys, any::<u32>()).prop_map(|(keys, seed)| format!("{keys}seed={seed} "))
}

fn traffic() -> impl Strategy<Value = String> {
    let everything =
        "['message','load','store','atomic','red','multicast-store','multicast-red','ld_reduce']";
    choices(&[
        ("workload", &["{kind='synthetic',warmup_cycles=100,cycles=1000}"]),
        ("workload.pattern", &["uniform", "permutation", "hot-spot", "incast", "bursty"]),
        ("workload.load", &["0.1", "0.6", "1"]),
        ("workload.packet_flits", &["2", "17", "[2,5,17]"]),
        ("workload.operations", &["message", everything, everything, "['message','ld_reduce']"]),
        ("workload.reduce_dtype", &["uint32", "bfloat16", "half", "double"]),
        ("workload", &["{groups=1}", "{groups=3,group_size=2}"]),
        ("workload.addresses", &["1", "7", "4096"]),
        ("endpoint.loopback", &["true", "false"]),
        ("endpoint.backlog_packets", &["1", "8"]),
    ])
}

/// Any collective, by any algorithm and protocol that can run it.
fn methods() -> impl Strategy<Value = (Kind, String)> {
    let mut methods = Vec::new();
    for (&kind, &algorithm) in Kind::ALL.iter().flat_map(|it| repeat(it).zip(Algorithm::ALL)) {
        for &protocol in Protocol::ALL.iter().filter(|_| algorithm.runs(kind)) {
            let protocol = if algorithm == Algorithm::Nvls { Protocol::Simple } else { protocol };
            let (name, algorithm, protocol) = (kind.name(), algorithm.name(), protocol.name());
            let settings = format!(
                "workload={{kind='collective',collective='{name}',algorithm='{algorithm}',protocol='{protocol}'}} "
            );
            methods.push((kind, settings));
        }
    }
    select(methods)
}

/// Slots go down to one packet, so that a few KiB use each of them many times.
fn collectives() -> impl Strategy<Value = String> {
    const PACES: &[&str] = &[
        "{setup='0ns',sync='0ns',rate='400GB/s',slot_bytes=128}",
        "{setup='0ns',sync='30ns',rate='20GB/s',slot_bytes=400}",
        "{setup='20ns',sync='0ns',rate='50GB/s',slot_bytes='64KiB'}",
    ];
    let keys = choices(&[
        ("workload.dtype", &["f32", "bf16", "i32"]),
        ("workload.root", &["0", "1"]),
        ("endpoint.access_bytes", &["32", "128", "128", "256"]),
        ("endpoint.collapse", &["1", "4", "31"]),
        ("endpoint.overhead.write", &["1", "2"]),
        ("collective.launch", &["0ns", "10ns"]),
        ("collective.channel_min_bytes", &["256", "32KiB"]),
        ("collective.burst_bytes", &["16", "2KiB"]),
        ("collective.load_bytes", &["128", "8KiB"]),
        ("collective.pulls", &["false", "true"]),
        ("collective.tree_chain", &["1", "2", "8"]),
        ("collective.channels", &["1", "5"]),
        ("collective.direct_channels", &["1", "5"]),
        ("collective.nvls_channels", &["1", "5"]),
        ("collective.ll", PACES),
        ("collective.ll128", PACES),
        ("collective.simple", PACES),
        ("collective.direct", PACES),
        ("collective.nvls", PACES),
    ]);
    (methods(), keys, 1..800_u32).prop_map(|((kind, method), keys, words)| {
        // Blocks must be equal, and this many words divide among up to six ranks.
        let words = if kind.has_blocks() { words.next_multiple_of(60) } else { words };
        format!("{method}{keys}workload.size={} ", 4 * words)
    })
}

/// Faults on the links to the second switch, which leave the first to carry on.
fn faults() -> impl Strategy<Value = String> {
    let targets = select(vec!["gpu0.link1", "gpu1.link2", "gpu1.link3", "sw1"]);
    let kinds = select(vec![
        "'down'",
        "'down'",
        "'up'",
        "'stuck',lane=0",
        "'stuck',lane=1",
        "'flip',flit='slot'",
    ]);
    let fault = (targets, kinds, 0..4_000_u32)
        .prop_map(|(target, kind, at)| format!("{{target='{target}',kind={kind},at='{at}ns'}}"));
    let keys = choices(&[
        ("topology", WIRINGS),
        (
            "link",
            &[
                "{detect_time='100ns',safe_time='50ns',training_time='200ns',recovery_time='100ns',retrain_after=3,fault_after=100}",
            ],
        ),
        ("link.start_trained", &["true", "true", "false"]),
        ("link.sleep_after", &["200ns", "1s", "1s"]),
        ("link.wake_time", &["30ns"]),
        ("manager.latency", &["10ns", "300ns"]),
    ]);
    (keys, prop::collection::vec(fault, 1..5))
        .prop_map(|(keys, faults)| format!("{keys}fault=[{}] ", faults.join(",")))
}

/// Few requests in flight, or each step of a collective on a small machine would queue behind thousands.
const BACKGROUND: &str = "endpoint.requests_in_flight=4 \
    background=[{load=0.05,packet_flits=5,operations=['load','store','ld_reduce']}] ";

/// Saturated crossbars with short queues, on which a wait of many packets' time is starvation.
fn contests() -> impl Strategy<Value = String> {
    choices(&[
        ("system", &["crossbar"]),
        ("switch.ports", &["2", "3", "6"]),
        ("switch.vcs", &["1", "2"]),
        ("switch.queues", &["fifo", "voq"]),
        ALLOCATORS,
        ("switch.buffer_flits", &["17", "34"]),
        ("switch.starvation_limit", &["200"]),
        (
            "workload",
            &["{kind='synthetic',warmup_cycles=0,cycles=12000,load=1,packet_flits=[9,17]}"],
        ),
        ("workload.pattern", &["uniform", "hot-spot", "incast"]),
    ])
}

/// A kind of case that [`stress`](super::stress) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Synthetic unicast, multicast and reduction traffic.
    Traffic,
    /// A collective, alone or under background load.
    Collective,
    /// A collective while links fail and come back.
    Faults,
    /// A saturated crossbar, on which no packet may starve.
    Contest,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] = &[Self::Traffic, Self::Collective, Self::Faults, Self::Contest];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Traffic => "mixed traffic",
            Self::Collective => "collectives",
            Self::Faults => "faults",
            Self::Contest => "starvation",
        }
    }

    pub(super) fn cases(self) -> BoxedStrategy<String> {
        let background = select(vec!["", "", BACKGROUND]).prop_map(str::to_owned);
        let pieces = match self {
            Self::Traffic => vec![parts().boxed(), wirings().boxed(), traffic().boxed()],
            Self::Collective => {
                vec![parts().boxed(), wirings().boxed(), collectives().boxed(), background.boxed()]
            }
            Self::Faults => vec![parts().boxed(), collectives().boxed(), faults().boxed()],
            Self::Contest => return contests().boxed(),
        };
        pieces.prop_map(|pieces| format!("system=dgx-h100 {}", pieces.concat())).boxed()
    }
}
