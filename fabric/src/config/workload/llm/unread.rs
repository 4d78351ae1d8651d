//! The keys of a language model that cannot affect its step.

use nvlsim_workload::llm::{Job, Phase};

use crate::config::Reasons;

pub(super) fn keys(job: &Job) -> Reasons {
    let (model, layout, mut reasons) = (&job.model, &job.layout, Reasons::default());
    let mut when = |holds: bool, keys: &[&str], reason| {
        if holds {
            reasons.add(keys, reason);
        }
    };
    let (is_dense, is_training) = (model.experts == 0, job.phase == Phase::Training);
    let shape = ["model.top_k", "model.expert_size", "model.shared_experts", "model.dense_layers"];
    let routing = ["parallel.expert", "workload.skew", "workload.routings"];
    let exchange = ["model.dispatch_dtype", "parallel.dispatcher"];
    when(is_dense, &[&shape[..], &routing, &exchange].concat(), "the model has no experts");
    when(!is_dense && layout.expert == 1, &exchange, "every GPU has a part of every expert");
    let chooses_all = !is_dense && model.top_k == model.experts;
    when(chooses_all, &routing[1..], "every token goes to every expert");
    let is_sparse = !is_dense && model.dense_layers == 0;
    let sizes_experts = model.expert_size == model.feed_forward;
    when(is_sparse && !sizes_experts, &["model.feed_forward"], "every layer has experts");

    let latent = ["model.query_latent", "model.rope_size"];
    when(model.kv_latent == 0, &latent, "`model.kv_latent` is 0");
    when(model.kv_latent > 0, &["model.kv_heads"], "latent attention has no key-value heads");

    let replicas = ["parallel.zero", "parallel.bucket_bytes", "parallel.overlap"];
    let backward = [&replicas[..], &["workload.recompute", "model.gradient_dtype"]].concat();
    when(!is_training, &backward, "only training has a backward pass");
    when(is_training, &["model.kv_dtype"], "training caches no keys and values");
    let has_one_copy = layout.data == 1 && (layout.expert == 1 || layout.expert == layout.tensor);
    when(is_training && has_one_copy, &replicas, "there is one replica");
    when(layout.tensor == 1, &["parallel.sequence"], "`parallel.tensor` is 1");
    let degrees = [layout.tensor, layout.data, layout.pipeline];
    let has_one_kind = degrees.iter().filter(|&&it| it > 1).count() <= 1
        && [1, layout.tensor * layout.data].contains(&layout.expert);
    when(has_one_kind, &["parallel.order"], "every order gives the same groups");
    let has_fp8 = job.weights.bytes() == 1 || job.activations.bytes() == 1;
    when(!has_fp8, &["gpu.fp8_tflops"], "neither weights nor activations have 8 bits");
    reasons
}
