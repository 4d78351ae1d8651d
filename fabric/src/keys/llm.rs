//! The keys of a language model's step: its shape, its batch, its parallelism and the GPU's speed.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Element, Rate};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Parameter, section};
use nvlsim_workload::llm::{Dimension, Job, Model, Phase};

fn number_type() -> impl Kind<Output = Element> {
    let types = [Element::Bf16, Element::F16, Element::F32, Element::E4M3, Element::E5M2];
    let aliases = Element::ALIASES.iter().filter(|(_, it)| types.contains(it)).copied();
    let aliases: Vec<_> = aliases.chain([("fp8", Element::E4M3), ("f8", Element::E4M3)]).collect();
    one_of(&types.map(|it| (it.name(), it)), &aliases)
}

fn phase() -> impl Kind<Output = Phase> {
    one_of(
        &[("training", Phase::Training), ("prefill", Phase::Prefill), ("decode", Phase::Decode)],
        &[("train", Phase::Training), ("decoding", Phase::Decode)],
    )
}

fn dimension() -> impl Kind<Output = Dimension> {
    use Dimension::*;
    one_of(Dimension::NAMED, &[("tp", Tensor), ("ep", Expert), ("dp", Data), ("pp", Pipeline)])
}

fn degree() -> impl Kind<Output = u64> {
    count(1..=MAX_NODES as u64)
}

fn memory_rate() -> impl Kind<Output = Rate> {
    rate(
        Rate::from_bits_per_second(8_000_000_000)
            ..=Rate::from_bits_per_second(8_000_000_000_000_000),
    )
}

section! {
    pub(crate) struct BatchKeys in "workload" {
        /// LLM: a step of `training`, the `prefill` of whole sequences, or the `decode` of one token of each.
        phase: Phase = phase(), default "training";
        /// LLM: the tokens of a sequence. When decoding, those that are cached.
        sequence_length: u64 = count(1..=Job::MAX_LENGTH), default "2048";
        /// LLM: the sequences of a step, over all replicas. Left out: the product of the next two
        /// and `parallel.data`.
        batch: Option<u64> = count(1..=Job::MAX_LENGTH), optional;
        /// LLM: the sequences of a micro-batch. Left out: what the batch leaves, or 1.
        micro_batch_size: Option<u64> = count(1..=Job::MAX_LENGTH), optional;
        /// LLM: the micro-batches of each replica. Left out: what the batch leaves, or one for each stage.
        micro_batches: Option<u64> = count(1..=Job::MAX_LENGTH), optional;
        /// LLM: whether the backward pass recomputes the activations, collectives included.
        recompute: bool = flag(), default "false";
        /// LLM: the `n`th most popular expert is chosen with a weight of `n` to the power of minus this.
        skew: f64 = number(0.0..=4.0), default "0.0";
        /// LLM: how many random routings the layers take in turn. Each is simulated once.
        routings: u64 = count(1..=Model::MAX_COUNT), default "2";
    }

    /// The shape of a [language model](llm.md). Without a `name`, it needs `layers` and `hidden`.
    pub(crate) struct ModelKeys in "model" {
        /// A public model, which gives every size that is left out.
        name: Option<Model> = one_of(Model::NAMED, &[]), optional;
        /// The transformer's layers.
        layers: Option<u64> = count(1..=Model::MAX_COUNT), optional;
        /// The hidden size.
        hidden: Option<u64> = count(1..=Model::MAX_SIZE), optional;
        /// The inner size of a dense feed-forward network. Left out: 4 times `hidden`.
        feed_forward: Option<u64> = count(1..=Model::MAX_SIZE), optional;
        /// Whether feed-forward networks and experts have three matrices, as SwiGLU has. Left out: two.
        gated: Option<bool> = flag(), optional;
        /// The attention heads. Left out: one for each 128 of `hidden`.
        heads: Option<u64> = count(1..=Model::MAX_COUNT), optional;
        /// The key-value heads. Left out: as `heads`.
        kv_heads: Option<u64> = count(1..=Model::MAX_COUNT), optional;
        /// The size of a head. Left out: `hidden` over `heads`.
        head_size: Option<u64> = count(1..=Model::MAX_COUNT), optional;
        /// For latent attention (MLA), the size that keys and values are compressed to. Left out: 0, for none.
        kv_latent: Option<u64> = count(0..=Model::MAX_SIZE), optional;
        /// For latent attention, the size that queries are compressed to. Left out: 0, for none.
        query_latent: Option<u64> = count(0..=Model::MAX_SIZE), optional;
        /// For latent attention, what queries and keys add to a head for their position. Left out: 0.
        rope_size: Option<u64> = count(0..=Model::MAX_COUNT), optional;
        /// The vocabulary. Left out: 0, for no embedding and no output layer.
        vocabulary: Option<u64> = count(0..=Model::MAX_SIZE), optional;
        /// The routed experts of a layer. Left out: 0, for a dense model.
        experts: Option<u64> = count(0..=Model::MAX_COUNT), optional;
        /// The experts that a token is routed to. Left out: 2.
        top_k: Option<u64> = count(1..=Model::MAX_TOP_K), optional;
        /// The inner size of an expert. Left out: as `feed_forward`.
        expert_size: Option<u64> = count(1..=Model::MAX_SIZE), optional;
        /// The further experts that every token passes through. Left out: 0.
        shared_experts: Option<u64> = count(0..=Model::MAX_TOP_K), optional;
        /// The first layers, which have no experts. Left out: 0.
        dense_layers: Option<u64> = count(0..=Model::MAX_COUNT), optional;
        /// The type of activations, and of each of the following that is left out.
        dtype: Element = number_type(), default "bfloat16";
        /// The type of weights, in which their matrices are multiplied.
        weight_dtype: Option<Element> = number_type(), optional;
        /// The type in which the weights' gradients are kept and reduced.
        gradient_dtype: Option<Element> = number_type(), optional;
        /// The type of cached keys and values.
        kv_dtype: Option<Element> = number_type(), optional;
        /// The type in which tokens go to their experts.
        dispatch_dtype: Option<Element> = number_type(), optional;
    }

    /// How a [language model](llm.md#parallelism) is divided. Of `data`, `tensor` and `pipeline`, the first
    /// that is left out takes the remaining GPUs, and any other is 1.
    pub(crate) struct ParallelKeys in "parallel" {
        /// The replicas, which split the batch.
        data: Option<u64> = degree(), optional;
        /// The GPUs that split each matrix.
        tensor: Option<u64> = degree(), optional;
        /// The stages, which split the layers.
        pipeline: Option<u64> = degree(), optional;
        /// The GPUs of a stage that share one set of whole experts. With 1, `tensor` splits each
        /// expert. Left out: as many as can.
        expert: Option<u64> = degree(), optional;
        /// From neighbouring GPUs to distant ones. Those left out follow in the default order.
        order: Vec<Dimension> = list(dimension()), default r#"["tensor", "expert", "data", "pipeline"]"#;
        /// Whether a tensor group also splits the tokens between its matrices.
        sequence: bool = flag(), default "false";
        /// What the replicas shard: 1 the optimiser's state, 2 also gradients, and 3 also weights, as FSDP does.
        zero: u8 = count(0..=3), default "0";
        /// Gradients are reduced when a block ends with at least this much of them ready.
        bucket_bytes: u64 = bytes(0..=16 << 30), default "25MiB";
        /// Whether that, and the gathering of sharded weights, overlaps compute.
        overlap: bool = flag(), default "true";
        /// What moves tokens to their experts and back: a kernel like DeepEP's, or NCCL's sends and receives.
        dispatcher: bool = one_of(&[("deepep", true), ("nccl", false)], &[]), default "deepep";
    }

    /// A GPU's compute, for the [roofline](llm.md#compute) of language models.
    pub(crate) struct GpuKeys in "gpu" {
        /// Its peak TFLOP/s on dense matrices of 16-bit elements.
        tflops: Option<f64> = number(0.001..=1e9), optional;
        /// The same for 8-bit elements. Left out: as `tflops`.
        fp8_tflops: Option<f64> = number(0.001..=1e9), optional;
        /// The share of those peaks that its kernels achieve.
        flops_share: f64 = number(0.001..=1.0), default "0.6";
        /// Its memory's peak bandwidth.
        memory_rate: Option<Rate> = memory_rate(), optional;
        /// The share of that which its kernels achieve.
        memory_share: f64 = number(0.001..=1.0), default "0.8";
        /// Its memory. A model that needs more gets a notice, and still runs.
        memory_bytes: Option<u64> = bytes(1..=1 << 50), optional;
    }
}

/// The tables that only a language model reads.
pub(crate) const TABLES: [&str; 3] = ["model", "parallel", "gpu"];

pub(super) fn parameters() -> Vec<Parameter> {
    [ModelKeys::parameters(), ParallelKeys::parameters(), GpuKeys::parameters()].concat()
}
