//! What a GPU sends under tensor, sequence, pipeline and data parallelism, and under ZeRO.

use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::Kind::{AllGather, AllReduce, ReduceScatter};
use nvlsim_workload::llm::{Layout, Phase};

use crate::reading::*;

const PARAMETERS: u64 = 12 * L * H * H;

#[test]
fn tensor_parallelism_sends_8_bsh_a_layer() {
    for t in [2, 4, 8] {
        let graph = graph(&job(Layout::new(t, 1, 1), Phase::Training));
        assert_eq!(calls(&graph, "tensor"), [(AllReduce, B * S * H * W); (4 * L * M) as usize]);
        assert_eq!(sent(&graph, 1), M * L * 8 * B * S * H * (t - 1) / t * W);
    }
}

#[test]
fn inference_has_the_forward_half_and_decoding_one_token() {
    for (phase, tokens) in [(Phase::Prefill, B * S), (Phase::Decode, B)] {
        let graph = graph(&job(Layout::new(4, 1, 2), phase));
        assert_eq!(sent(&graph, 5), M * L * 4 * tokens * H * 3 / 4 * W);
        assert_eq!(calls(&graph, "data0"), []);
    }
}

#[test]
fn recomputing_adds_two_all_reduces_a_layer() {
    let mut job = job(Layout::new(4, 1, 1), Phase::Training);
    job.recompute = true;
    assert_eq!(sent(&graph(&job), 0), M * L * 12 * B * S * H * 3 / 4 * W);
}

#[test]
fn sequence_parallelism_sends_the_same_in_gathers_and_scatters() {
    let mut job = job(Layout::new(8, 1, 1), Phase::Training);
    job.layout.sequence = true;
    let (graph, size) = (graph(&job), B * S * H * W);
    let pair = [(AllGather, size), (ReduceScatter, size)];
    assert_eq!(calls(&graph, "tensor"), pair.repeat((4 * L * M) as usize));
    assert_eq!(sent(&graph, 7), M * L * 8 * B * S * H * 7 / 8 * W);
}

#[test]
fn a_split_vocabulary_adds_two_all_reduces_and_the_loss_or_the_logits() {
    let mut job = job(Layout::new(4, 1, 1), Phase::Training);
    job.model.vocabulary = 32000;
    let reduced = (4 * L + 2) * B * S * H * W + 3 * B * S * 4;
    assert_eq!(sent(&graph(&job), 0), M * reduced * 2 * 3 / 4);
    job.phase = Phase::Prefill;
    let reduced = (2 * L + 1) * B * S * H * W;
    assert_eq!(sent(&graph(&job), 0), M * (2 * reduced + B * 32000 * W) * 3 / 4);
}

#[test]
fn a_pipeline_sends_bsh_each_way_over_each_boundary() {
    let each = M * B * S * H * W;
    for (phase, expected) in [
        (Phase::Training, [each, 2 * each, 2 * each, each]),
        (Phase::Prefill, [each, each, each, 0]),
    ] {
        let graph = graph(&job(Layout::new(1, 4, 1), phase));
        assert_eq!([0, 1, 2, 3].map(|gpu| sent(&graph, gpu)), expected);
    }
}

#[test]
fn data_parallelism_sends_twice_the_gradients_whatever_the_buckets() {
    for (bucket, buckets) in [(0, 2 * L), (12 * H * H * 4, L), (50 * H * H * 4, 3), (1 << 40, 1)] {
        let mut job = job(Layout::new(1, 1, 8), Phase::Training);
        (job.gradients, job.layout.bucket_bytes) = (Element::F32, bucket);
        let graph = graph(&job);
        assert_eq!(sent(&graph, 3), 2 * PARAMETERS * 7 / 8 * 4);
        assert_eq!(calls(&graph, "data").len() as u64, buckets);
    }
}

#[test]
fn zero_sends_twice_the_parameters_and_three_times_with_sharded_weights() {
    // With several micro-batches, what is sharded moves for each.
    for (zero, m, times) in
        [(1, 1, 2), (2, 1, 2), (3, 1, 3), (1, M, 2), (2, M, M + 1), (3, M, 3 * M)]
    {
        let mut job = job(Layout::new(1, 1, 4), Phase::Training);
        (job.layout.zero, job.micro_batches) = (zero, m);
        let graph = graph(&job);
        assert_eq!(sent(&graph, 2), times * PARAMETERS * 3 / 4 * W, "{zero} {m}");
        assert!(calls(&graph, "data").iter().all(|&(kind, _)| kind != AllReduce));
    }
}

#[test]
fn zero_divides_the_16_bytes_of_a_parameter() {
    for (zero, bytes) in [(0, 16.0), (1, 4.0 + 12.0 / 8.0), (2, 2.0 + 14.0 / 8.0), (3, 16.0 / 8.0)]
    {
        let mut job = job(Layout::new(1, 1, 8), Phase::Training);
        job.layout.zero = zero;
        assert_eq!(job.step().unwrap().memory_bytes, bytes * PARAMETERS as f64);
    }
    let cache = 2 * L * M * B * S * H;
    let decoding = job(Layout::new(2, 2, 2), Phase::Decode).step().unwrap();
    assert_eq!(decoding.memory_bytes, ((PARAMETERS + cache) * W / 4) as f64);
}

#[test]
fn the_three_kinds_add_up() {
    let (t, p, d) = (4, 3, 2);
    for (sequence, share) in [(false, 1), (true, t)] {
        let mut job = job(Layout::new(t, p, d), Phase::Training);
        job.layout.sequence = sequence;
        let tensor = M * (L / p) * 8 * B * S * H * (t - 1) / t;
        let pipeline = 2 * M * B * S * H / share;
        let data = 2 * (PARAMETERS / (t * p)) * (d - 1) / d;
        let step = job.step().unwrap();
        // GPU 9 is in the middle stage.
        assert_eq!(sent(&step.graph, 9), (tensor + pipeline + data) * W);
        assert_eq!(step.tokens, (d * M * B * S) as f64);
    }
}
