//! Where ranks lie, how large graphs are, and that any job gives a sound graph or is refused.

use nvlsim_rtl_model::Random;
use nvlsim_workload::Work;
use nvlsim_workload::llm::{Dimension, Job, Layout, Model, Phase, TooLarge};

use crate::reading::*;

#[test]
fn the_order_says_which_ranks_are_neighbours() {
    let mut job = with_experts(job(Layout::new(2, 2, 4), Phase::Prefill), 8, 1, 4);
    let groups = |job: &Job| {
        let graph = graph(job);
        let send = graph.ops.iter().find_map(|op| match op.work {
            Work::Send { from, to, .. } => Some(vec![from, to]),
            _ => None,
        });
        let [tensor, data, expert] = ["stage1.tensor0", "stage1.data0", "stage1.expert0"];
        [gpus(&graph, tensor), gpus(&graph, data), gpus(&graph, expert), send.unwrap()]
    };
    assert_eq!(groups(&job), [&[8, 9][..], &[8, 10, 12, 14], &[8, 9, 10, 11], &[0, 8]]);
    job.layout.order = vec![Dimension::Pipeline];
    assert_eq!(groups(&job), [&[1, 3][..], &[1, 5, 9, 13], &[1, 3, 5, 7], &[0, 1]]);
    job.layout.order = vec![Dimension::Data];
    assert_eq!(groups(&job), [&[8, 12][..], &[8, 9, 10, 11], &[8, 10, 12, 14], &[0, 8]]);
}

#[test]
fn a_step_of_256_gpus_is_a_small_graph() {
    let mut job = job(Layout::new(8, 4, 8), Phase::Training);
    (job.model, job.micro_batches) = (Model::NAMED[1].1, 16);
    let graph = graph(&job);
    let edges: usize = graph.ops.iter().map(|op| op.after.len()).sum();
    assert!(graph.ops.len() < 60_000 && edges < 2 * graph.ops.len(), "{} {edges}", graph.ops.len());
}

#[test]
fn what_is_too_large_is_refused() {
    let refusal = |change: fn(&mut Job)| {
        let mut job = job(Layout::new(1, 1, 4), Phase::Training);
        change(&mut job);
        job.step().err()
    };
    assert!(matches!(refusal(|it| it.micro_batches = 1 << 24), Some(TooLarge::Ops(_))));
    assert!(matches!(refusal(|it| it.micro_batch_size = 1 << 24), Some(TooLarge::Tokens(_))));
    assert!(matches!(refusal(|it| it.gpu.flops = 1e6), Some(TooLarge::Seconds(_))));
    let many = |it: &mut Job| (it.sequence, it.model.experts, it.model.top_k) = (1 << 24, 8, 8);
    assert!(matches!(refusal(many), Some(TooLarge::Draws(_))));
}

#[test]
fn odd_and_extreme_shapes_give_sound_graphs_or_are_refused() {
    let mut random = Random::new(1, "shapes");
    let mut generated = 0;
    for _ in 0..1500 {
        let mut pick = |values: &[u64]| values[random.below(values.len() as u64) as usize];
        let (count, size) = ([1, 3, 7, Model::MAX_COUNT], [1, 5, 1000, Model::MAX_SIZE]);
        let layout = Layout::new(pick(&[1, 3]), pick(&[1, 2]), pick(&[1, 2, 5]));
        let phase = [Phase::Training, Phase::Prefill, Phase::Decode][pick(&[0, 0, 1, 2]) as usize];
        let mut job = job(layout, phase);
        let (model, layout) = (&mut job.model, &mut job.layout);
        [model.heads, model.kv_heads, model.head_size] = [(); 3].map(|()| pick(&count));
        [model.hidden, model.feed_forward, model.expert_size] = [(); 3].map(|()| pick(&size));
        [model.kv_latent, model.query_latent, model.vocabulary] =
            [(); 3].map(|()| pick(&[0, 1]) * pick(&size));
        (model.layers, model.dense_layers) = (pick(&[2, 3]), pick(&[0, 1]));
        (model.experts, model.shared_experts) = (pick(&[0, 15, Model::MAX_COUNT]), pick(&[0, 64]));
        model.top_k = model.experts.min(pick(&[2, Model::MAX_TOP_K]));
        layout.expert =
            model.experts.clamp(1, pick(&[1, layout.data, layout.tensor * layout.data]));
        (layout.zero, layout.bucket_bytes) = (pick(&[0, 1, 2, 3]) as u8, pick(&[0, 1 << 36]));
        [layout.sequence, layout.overlap, job.recompute] = [(); 3].map(|()| pick(&[0, 1]) == 1);
        [job.sequence, job.micro_batch_size, job.micro_batches] =
            [(); 3].map(|()| pick(&[1, 1, 3, 3, Job::MAX_LENGTH]));
        if job.model.experts > 0 && job.micro_batch_size.max(job.sequence) > 3 {
            // So many draws are refused, where fewer would only be slow.
            job.model.top_k = 15;
            job.routings = 3;
        }
        job.gpu.flops = pick(&[1 << 20, 1 << 60]) as f64;
        let Ok(step) = job.step() else { continue };
        generated += 1;
        for (id, op) in (0..).zip(&step.graph.ops) {
            assert!(op.after.iter().all(|&it| it < id), "{job:?}");
            if let Work::Collective { group, call } = op.work {
                let ranks = step.graph.groups[group as usize].gpus.len() as u64;
                let unit = W * if call.kind.has_blocks() { ranks } else { 1 };
                assert!(ranks > 1 && call.bytes > 0 && call.bytes % unit == 0, "{op:?} of {job:?}");
            }
        }
    }
    assert!(generated > 300, "{generated}");
}
