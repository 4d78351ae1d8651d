//! A model to generate, and ways to read a graph.

use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::Kind;
use nvlsim_workload::llm::{Job, Layout, Model, Phase, Roofline};
use nvlsim_workload::{Graph, Op, Work};

/// Layers, hidden size, sequence length, micro-batch size and micro-batches.
pub const L: u64 = 12;
pub const H: u64 = 1024;
pub const S: u64 = 512;
pub const B: u64 = 2;
pub const M: u64 = 5;
/// The bytes of a bfloat16.
pub const W: u64 = 2;

/// The textbook's transformer, with 12 h^2 parameters a layer and no vocabulary.
pub fn job(layout: Layout, phase: Phase) -> Job {
    let mut model = Model::default();
    (model.layers, model.hidden, model.feed_forward) = (L, H, 4 * H);
    (model.heads, model.kv_heads, model.head_size) = (16, 16, H / 16);
    let mut job = Job::new(model, layout, Roofline::new(1e15, 1e12), phase, S);
    (job.micro_batch_size, job.micro_batches) = (B, M);
    job
}

/// The same with experts of inner size h, spread over `ranks` GPUs.
pub fn with_experts(mut job: Job, experts: u64, top_k: u64, ranks: u64) -> Job {
    (job.model.experts, job.model.top_k, job.model.expert_size) = (experts, top_k, H);
    job.layout.expert = ranks;
    job
}

pub fn graph(job: &Job) -> Graph {
    job.step().unwrap().graph
}

pub fn named<'a>(graph: &'a Graph, name: &'a str) -> impl Iterator<Item = &'a Op> {
    graph.ops.iter().filter(move |op| &*op.name == name)
}

pub fn gpus(graph: &Graph, group: &str) -> Vec<u16> {
    graph.groups.iter().find(|it| it.name == group).expect(group).gpus.clone()
}

/// The collectives of the group of this name, with their sizes.
pub fn calls(graph: &Graph, name: &str) -> Vec<(Kind, u64)> {
    let call = |op: &Op| match op.work {
        Work::Collective { group, call } if graph.groups[group as usize].name == name => {
            Some((call.kind, call.bytes))
        }
        _ => None,
    };
    graph.ops.iter().filter_map(call).collect()
}

/// What `gpu` sends to others, if its collectives run on rings.
pub fn sent(graph: &Graph, gpu: u16) -> u64 {
    let sent = |op: &Op| match &op.work {
        &Work::Send { from, bytes, .. } if from == gpu => bytes,
        Work::Collective { group, call } if graph.groups[*group as usize].gpus.contains(&gpu) => {
            let ranks = graph.groups[*group as usize].gpus.len() as u64;
            let laps = if call.kind == Kind::AllReduce { 2 } else { 1 };
            laps * call.bytes * (ranks - 1) / ranks
        }
        Work::Exchange { group, bytes, .. } => {
            let gpus = &graph.groups[*group as usize].gpus;
            let rows = bytes.chunks(gpus.len()).enumerate().filter(|&(rank, _)| gpus[rank] == gpu);
            rows.map(|(rank, row)| row.iter().sum::<u64>() - row[rank]).sum()
        }
        _ => 0,
    };
    graph.ops.iter().map(sent).sum()
}

/// An op's seconds of compute.
pub fn seconds(op: &Op) -> f64 {
    let time = if let Work::Compute { time, .. } = op.work { time } else { Time::ZERO };
    time.as_us() * 1e-6
}

/// When each op ends, if it takes `duration` and waits only for its `after`.
pub fn ends(graph: &Graph, duration: impl Fn(&Op) -> f64) -> Vec<f64> {
    let mut ends: Vec<f64> = Vec::new();
    for op in &graph.ops {
        ends.push(op.after.iter().map(|&it| ends[it as usize]).fold(0.0, f64::max) + duration(op));
    }
    ends
}

pub fn span(graph: &Graph, duration: impl Fn(&Op) -> f64) -> f64 {
    ends(graph, duration).into_iter().fold(0.0, f64::max)
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected, "{found} against {expected}");
}
