//! A model's shape: that of a named one or the usual proportions, under what the scenario sets.

use nvlsim_settings::{Error, Settings};
use nvlsim_workload::llm::Model;

use crate::keys::llm::ModelKeys;

pub(super) fn read(settings: &Settings, keys: &ModelKeys) -> Result<Model, Error> {
    let mut model = keys.name.unwrap_or_default();
    let size = |own: Option<u64>, named: u64, usual: u64| {
        own.unwrap_or(if named > 0 { named } else { usual })
    };
    model.layers = size(keys.layers, model.layers, 0);
    model.hidden = size(keys.hidden, model.hidden, 0);
    if model.layers == 0 || model.hidden == 0 {
        return Err(settings.error(
            &["model.layers", "model.hidden", "workload.kind"],
            "a language model needs its layers and its hidden size",
            "set `layers` and `hidden` in [model], or `name = \"llama-3-8b\"`",
        ));
    }
    let hidden = model.hidden;
    model.feed_forward =
        size(keys.feed_forward, model.feed_forward, Model::MAX_SIZE.min(4 * hidden));
    model.gated = keys.gated.unwrap_or(model.gated);
    model.heads = size(keys.heads, model.heads, Model::MAX_COUNT.min(hidden.div_ceil(128)));
    model.kv_heads = size(keys.kv_heads, model.kv_heads.min(model.heads), model.heads);
    model.head_size = size(keys.head_size, model.head_size, hidden.div_ceil(model.heads));
    model.kv_latent = size(keys.kv_latent, model.kv_latent, 0);
    model.query_latent = size(keys.query_latent, model.query_latent, 0);
    model.rope_size =
        if model.kv_latent > 0 { size(keys.rope_size, model.rope_size, 0) } else { 0 };
    model.vocabulary = size(keys.vocabulary, model.vocabulary, 0);
    model.experts = size(keys.experts, model.experts, 0);
    model.top_k = size(keys.top_k, model.top_k, model.experts.min(2));
    model.expert_size = size(keys.expert_size, model.expert_size, model.feed_forward);
    model.shared_experts = size(keys.shared_experts, model.shared_experts, 0);
    model.dense_layers = size(keys.dense_layers, model.dense_layers, 0);

    let Model { heads, kv_heads, head_size, experts, top_k, layers, dense_layers, .. } = model;
    let (blamed, problem, remedy) = if head_size > Model::MAX_COUNT {
        let problem = format!("a head of {head_size} is larger than {}", Model::MAX_COUNT);
        (["model.heads", "model.hidden"], problem, "use more heads, or set `model.head_size`")
    } else if model.kv_latent == 0 && !heads.is_multiple_of(kv_heads) {
        let problem = format!("{heads} heads cannot share {kv_heads} key-value heads evenly");
        (["model.kv_heads", "model.heads"], problem, "make `model.kv_heads` divide `model.heads`")
    } else if experts > 0 && top_k > experts {
        let problem = format!("a token cannot choose {top_k} of {experts} experts");
        (["model.top_k", "model.experts"], problem, "lower `model.top_k` or raise `model.experts`")
    } else if experts > 0 && dense_layers >= layers {
        let problem = format!("{dense_layers} dense layers leave none of {layers} for the experts");
        let remedy = "lower `model.dense_layers`, or set `model.experts` to 0";
        (["model.dense_layers", "model.layers"], problem, remedy)
    } else {
        return Ok(model);
    };
    Err(settings.error(&blamed, problem, remedy))
}
