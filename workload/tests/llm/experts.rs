//! Dispatch, combine and the experts' compute.

use std::collections::BTreeSet;

use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::{Flavour, Tokens};
use nvlsim_workload::llm::{Job, Layout, Phase};
use nvlsim_workload::{Graph, Op, Work};

use crate::reading::*;

fn prefill(experts: u64, top_k: u64, ranks: u64) -> Job {
    let mut job =
        with_experts(job(Layout::new(1, 1, ranks), Phase::Prefill), experts, top_k, ranks);
    (job.model.layers, job.micro_batches) = (1, 1);
    job
}

fn matrices(graph: &Graph, name: &str) -> Vec<Vec<u64>> {
    let matrix = |op: &Op| match &op.work {
        Work::Exchange { bytes, .. } => bytes.to_vec(),
        other => panic!("{other:?}"),
    };
    named(graph, name).map(matrix).collect()
}

#[test]
fn with_an_expert_on_each_rank_a_token_travels_top_k_times() {
    let (k, e) = (2, 8);
    let graph = graph(&with_experts(job(Layout::new(1, 1, e), Phase::Training), e, k, e));
    for name in ["dispatch", "backward dispatch"] {
        let matrices = matrices(&graph, name);
        assert_eq!(matrices.len() as u64, M * L);
        let mut rows = matrices.iter().flat_map(|it| it.chunks(e as usize));
        assert!(rows.all(|row| row.iter().sum::<u64>() == k * B * S * H * W));
    }
    // Four exchanges a layer, of which a share stays on the GPU, and the other weights' gradients.
    let exchanged = 4 * M * L * k * B * S * H * (e - 1) / e;
    let gradients = 2 * L * (4 * H * H + H * e) * (e - 1) / e;
    let mean = (0..8).map(|gpu| sent(&graph, gpu)).sum::<u64>() as f64 / 8.0;
    assert_near(mean, ((exchanged + gradients) * W) as f64, 0.01);
}

#[test]
fn a_token_goes_once_to_each_rank_that_has_any_of_its_experts() {
    // A rank with 32 of 256 experts has none of 8 with a chance of C(224, 8) / C(256, 8).
    let none: f64 = (0..8).map(|it| f64::from(224 - it) / f64::from(256 - it)).product();
    let total: u64 = matrices(&graph(&prefill(256, 8, 8)), "dispatch")[0].iter().sum();
    assert_near(total as f64, (64 * B * S * H * W) as f64 * (1.0 - none), 0.005);
    // With every expert chosen, however unpopular, each rank gets each token once.
    let mut all = prefill(16, 16, 4);
    all.skew = 4.0;
    assert_eq!(matrices(&graph(&all), "dispatch")[0], [B * S * H * W; 16]);
}

#[test]
fn a_combine_returns_in_16_bits_what_went_out_in_8_with_scales() {
    let mut job = prefill(32, 4, 4);
    (job.model.hidden, job.dispatched, job.skew) = (7168, Element::E4M3, 1.0);
    let graph = graph(&job);
    let (out, back) = (&matrices(&graph, "dispatch")[0], &matrices(&graph, "combine")[0]);
    for (from, to) in (0..16).map(|pair| (pair / 4, pair % 4)) {
        assert_eq!(out[from * 4 + to] * 14336, back[to * 4 + from] * 7392);
    }
    assert_ne!(out[1], out[4]);

    let flavours = |job: &Job| -> Vec<_> {
        let flavour = |op: Op| {
            if let Work::Exchange { flavour, .. } = op.work { Some(flavour) } else { None }
        };
        job.step().unwrap().graph.ops.into_iter().filter_map(flavour).collect()
    };
    let kernels =
        [Flavour::Dispatch(Tokens::new(7392, 4)), Flavour::Combine(Tokens::new(14336, 0))];
    assert_eq!(flavours(&job), kernels);
    job.expert_kernel = false;
    assert_eq!(flavours(&job), [Flavour::SendRecv; 2]);
}

#[test]
fn popularity_follows_zipf_and_each_rank_computes_its_own_load() {
    let mut job = prefill(4, 1, 4);
    (job.skew, job.micro_batch_size, job.gpu.bandwidth) = (1.0, 32, f64::INFINITY);
    let graph = graph(&job);
    let matrix = &matrices(&graph, "dispatch")[0];
    let received = |rank| matrix.iter().skip(rank).step_by(4).sum::<u64>() / (H * W);
    let mut loads: Vec<_> = (0..4).map(received).collect();
    assert_eq!(named(&graph, "experts").count(), 4);
    for (op, load) in named(&graph, "experts").zip(&loads) {
        assert_near(seconds(op), (2 * load * 2 * H * H) as f64 / 1e15, 1e-6);
    }
    loads.sort_unstable();
    // 1/4, 1/3, 1/2 and 1, over their sum.
    for (load, share) in loads.into_iter().zip([0.12, 0.16, 0.24, 0.48]) {
        assert_near(load as f64 / (4 * 32 * S) as f64, share, 0.03);
    }
}

#[test]
fn decoding_reads_only_the_experts_that_are_chosen() {
    let mut job = prefill(64, 2, 1);
    (job.phase, job.micro_batch_size) = (Phase::Decode, 1);
    let weights = (2 * 2 * H * H + H * 64) * W;
    assert_near(named(&graph(&job), "experts").map(seconds).sum(), weights as f64 / 1e12, 0.002);
}

#[test]
fn layers_take_a_few_seeded_routings_in_turn() {
    let mut job = prefill(32, 4, 4);
    (job.model.layers, job.model.dense_layers, job.routings) = (10, 2, 3);
    let first = matrices(&graph(&job), "dispatch");
    assert_eq!((first.len(), first.iter().collect::<BTreeSet<_>>().len()), (8, 3));
    assert_eq!(first[..5], first[3..]);
    assert_eq!(matrices(&graph(&job), "dispatch"), first);
    job.seed += 1;
    assert_ne!(matrices(&graph(&job), "dispatch"), first);
}

#[test]
fn tensor_ranks_route_a_share_each_and_experts_gradients_go_to_their_other_holders() {
    let graph = graph(&with_experts(job(Layout::new(2, 1, 4), Phase::Training), 6, 1, 4));
    assert_eq!(matrices(&graph, "dispatch")[0][..4].iter().sum::<u64>(), B * S / 2 * H * W);
    assert_eq!(gpus(&graph, "expert1"), [4, 5, 6, 7]);
    assert_eq!(gpus(&graph, "expert-data1"), [1, 5]);
    let reduced =
        |rank| calls(&graph, &format!("expert-data{rank}")).iter().map(|it| it.1).sum::<u64>();
    assert_eq!([0, 1, 2, 3].map(reduced), [2, 1, 2, 1].map(|held| held * L * 2 * H * H * W));
}
