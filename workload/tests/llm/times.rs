//! The roofline, the pipeline's bubble, and what overlaps.

use nvlsim_rtl_model::Element;
use nvlsim_workload::llm::{Job, Layout, Model, Phase};
use nvlsim_workload::{Op, Work};

use crate::reading::*;

/// The optimiser is no part of the textbook's bubble, or of its count of operations.
fn in_passes(op: &Op) -> f64 {
    if &*op.name == "optimiser" { 0.0 } else { seconds(op) }
}

#[test]
fn the_bubble_is_p_minus_1_over_m_plus_p_minus_1() {
    for phase in [Phase::Training, Phase::Prefill] {
        for (p, m) in [(1, 3), (2, 1), (4, 2), (4, 4), (3, 16), (12, 7)] {
            let mut job = job(Layout::new(2, p, 2), phase);
            job.micro_batches = m;
            let graph = graph(&job);
            let busy = graph.ops.iter().map(in_passes).sum::<f64>() / p as f64;
            let bubble = 1.0 - busy / span(&graph, in_passes);
            assert!(
                (bubble - (p - 1) as f64 / (m + p - 1) as f64).abs() < 1e-9,
                "{p} {m}: {bubble}"
            );
        }
    }
}

#[test]
fn a_stage_alternates_once_it_is_full() {
    let mut job = job(Layout::new(1, 3, 1), Phase::Training);
    job.model.layers = 3;
    let graph = graph(&job);
    let order = |stage: u16| -> String {
        let is_own = |op: &&Op| matches!(op.work, Work::Compute { group, .. } if graph.groups[group as usize].gpus == [stage]);
        let letter = |op: &Op| match &*op.name {
            "attention" => Some('F'),
            "backward attention" => Some('B'),
            _ => None,
        };
        graph.ops.iter().filter(is_own).filter_map(letter).collect()
    };
    assert_eq!([0, 1, 2].map(order), ["FFFBFBFBBB", "FFBFBFBFBB", "FBFBFBFBFB"]);
}

#[test]
fn training_takes_6_operations_a_parameter_and_token_and_attention() {
    let mut job = job(Layout::new(4, 1, 1), Phase::Training);
    job.gpu.bandwidth = f64::INFINITY;
    let (matrices, scores) = ((6 * 12 * L * H * H) as f64, (6 * L * S * H) as f64);
    let seconds = |job: &Job| span(&graph(job), in_passes) * 4.0 / (M * B * S) as f64;
    assert_near(seconds(&job), (matrices + scores) / 1e15, 1e-6);
    (job.weights, job.gpu.fp8_flops) = (Element::E4M3, 2e15);
    assert_near(seconds(&job), matrices / 2e15 + scores / 1e15, 1e-6);
}

#[test]
fn decoding_takes_the_time_to_read_weights_and_cache() {
    let mut job = job(Layout::new(4, 1, 1), Phase::Decode);
    job.model.kv_heads = 2;
    // Each GPU has a quarter of the rest, and a whole key-value head.
    let (weights, cache) = (10 * H * H / 4 + 2 * H * 64, 2 * B * S * 64);
    let bytes = M * L * (weights + cache + 4 * B * H) * W;
    assert_near(span(&graph(&job), seconds), bytes as f64 / 1e12, 1e-6);
}

#[test]
fn only_the_last_bucket_and_the_first_gathers_are_exposed() {
    // Compute takes 1, and a collective half of that.
    let duration = |op: &Op| match op.work {
        Work::Compute { .. } => 1.0,
        Work::Collective { .. } => 0.5,
        _ => 0.0,
    };
    let (blocks, m) = (2.0 * L as f64, M as f64);
    for (zero, overlap, exposed) in
        [(0, true, 1.0), (0, false, blocks), (3, true, 2.0 * m + 1.0), (3, false, 3.0 * m * blocks)]
    {
        let mut job = job(Layout::new(1, 1, 2), Phase::Training);
        (job.layout.zero, job.layout.overlap) = (zero, overlap);
        assert_eq!(span(&graph(&job), duration), 2.0 * m * blocks + 1.0 + 0.5 * exposed);
    }
}

#[test]
fn the_named_models_have_their_known_sizes() {
    let billions = Model::NAMED.iter().map(|(_, model)| format!("{:.1}", model.parameters() / 1e9));
    assert_eq!(
        billions.collect::<Vec<_>>(),
        ["8.0", "70.6", "405.8", "46.7", "30.5", "235.1", "671.0"]
    );
}
