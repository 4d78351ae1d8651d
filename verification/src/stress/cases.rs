//! Random machines and random work, each as `KEY=VALUE` settings with spaces between.

use std::iter::repeat;

use nvlsim_traffic::collective::{Algorithm, Kind, Protocol};
use proptest::prelude::*;
use proptest::sample::select;

use super::faults::{faults, flapping};

/// One of its values for each key, as settings.
pub(super) fn choices(
    keys: &[(&'static str, &[&'static str])],
) -> impl Strategy<Value = String> + use<> {
    let setting = |&(key, values): &(&'static str, &[&'static str])| {
        select(values.to_vec()).prop_map(move |value| format!("{key}={value} "))
    };
    keys.iter().map(setting).collect::<Vec<_>>().prop_map(|settings| settings.concat())
}

/// Every GPU has links 0 to 3, and those from 1 on lead to `sw1` or to its twins.
pub(super) const WIRINGS: &[&str] = &[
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
        ("switch.vcs", &["2", "2", "4", "8"]),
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

/// An all-to-all on the circle, some of whose paths move to the second set of channels.
fn second_set() -> impl Strategy<Value = String> {
    let keys = choices(&[
        ("workload", &["{kind='collective',collective='all-to-all',size='4KiB'}"]),
        ("endpoint.requests_in_flight", &["20"]),
        ("collective", &["{launch='0ns',pulls=false,direct_channels=1}"]),
        ("collective.direct", &["{setup='0ns',sync='0ns',fence='0ns',rate='400GB/s'}"]),
        ("endpoint.access_bytes", &["16", "128", "256"]),
        ("endpoint.collapse", &["1", "4", "31"]),
    ]);
    keys.prop_map(|keys| format!("{CIRCLE}{keys}"))
}

/// Accesses of every kind and length, with and without byte enables, at near and far addresses.
fn scripts() -> impl Strategy<Value = String> {
    let accesses = select(vec![
        ("gpu", "'load'"),
        ("gpu", "'store',values=1"),
        ("gpu", "'store',values=4,mask=[1,0,0,1]"),
        ("gpu", "'red',values=5"),
        ("gpu", "'atomic',values=6"),
        ("group", "'ld_reduce'"),
        ("group", "'multicast-store',values=7"),
        ("group", "'multicast-store',values=8,mask=[0,1,1]"),
        ("group", "'multicast-red',values=9"),
    ]);
    let offsets = select(vec![0_u64, 0x104, 0x230, 1 << 37]);
    let step = (0..2_u16, accesses, offsets, select(vec![4, 16, 60, 256, 600]));
    let step = step.prop_map(|(gpu, (window, op), offset, bytes)| {
        let target = if window == "gpu" { 1 - gpu } else { 0 };
        let bytes = if op.contains("atomic") { 4 } else { bytes };
        format!("{{gpu={gpu},op={op},address='{window}{target}+{offset:#x}',bytes={bytes}}}")
    });
    let keys = choices(&[
        ("topology", WIRINGS),
        ("workload", &["{kind='script',groups=1}"]),
        ("workload.vc_set", &["0", "1 switch.vcs=4"]),
        ("endpoint.access_bytes", &["128", "256", "256"]),
    ]);
    (keys, prop::collection::vec(step, 10..40))
        .prop_map(|(keys, steps)| format!("{keys}step=[{}] ", steps.join(",")))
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
    /// A collective while one link goes through all its states.
    LinkStates,
    /// A collective whose packets change their set of channels.
    SecondSet,
    /// Scripted accesses.
    Script,
    /// A saturated crossbar, on which no packet may starve.
    Contest,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] = &[
        Self::Traffic,
        Self::Collective,
        Self::Faults,
        Self::LinkStates,
        Self::SecondSet,
        Self::Script,
        Self::Contest,
    ];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Traffic => "mixed traffic",
            Self::Collective => "collectives",
            Self::Faults => "faults",
            Self::LinkStates => "link states",
            Self::SecondSet => "second set",
            Self::Script => "scripts",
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
            Self::LinkStates => vec![flapping().boxed()],
            Self::SecondSet => vec![parts().boxed(), second_set().boxed()],
            Self::Script => vec![parts().boxed(), scripts().boxed()],
            Self::Contest => return contests().boxed(),
        };
        pieces.prop_map(|pieces| format!("system=dgx-h100 {}", pieces.concat())).boxed()
    }
}
