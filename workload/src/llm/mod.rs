//! One step of a language model as a graph: training, prefill or decode, under any parallel layout.
//!
//! Compute takes the time of a [`Roofline`]. `docs/llm.md` gives the formulas and what they leave out.

mod blocks;
mod layout;
mod model;
mod pipeline;
mod roofline;
mod routing;
mod stage;

use std::ops::Range;

use nvlsim_rtl_model::{Element, Time};

use self::blocks::{Block, Blocks, Pass};
pub use self::layout::{Dimension, Layout};
pub use self::model::Model;
pub use self::roofline::Roofline;
use self::stage::Stage;
use crate::Graph;

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Forward and backward passes over whole sequences, and the optimiser.
    Training,
    /// A forward pass over whole sequences.
    Prefill,
    /// A forward pass over one new token of each sequence.
    Decode,
}

/// A model, and how it is run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// Its shape.
    pub model: Model,
    /// Its parallelism.
    pub layout: Layout,
    /// Each GPU's speed.
    pub gpu: Roofline,
    /// What the step does.
    pub phase: Phase,
    /// The tokens of a sequence. When decoding, those that are cached.
    pub sequence: u64,
    /// The sequences of a micro-batch.
    pub micro_batch_size: u64,
    /// The micro-batches of each replica.
    pub micro_batches: u64,
    /// Whether each block's forward pass is repeated before its backward pass.
    pub recompute: bool,
    /// The type of activations and of their gradients.
    pub activations: Element,
    /// The type of weights, in which their matrices are multiplied.
    pub weights: Element,
    /// The type in which the weights' gradients are reduced.
    pub gradients: Element,
    /// The type of cached keys and values.
    pub cached: Element,
    /// The type in which tokens go to their experts.
    pub dispatched: Element,
    /// Whether an expert-parallel kernel moves them, or the library's sends and receives.
    pub expert_kernel: bool,
    /// The exponent of Zipf's law for the experts' popularity. With 0 they are equally popular.
    pub skew: f64,
    /// How many different routings the layers take in turn.
    pub routings: u64,
    /// The routings derive from it.
    pub seed: u64,
}

/// A generated step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// Its ops.
    pub graph: Graph,
    /// The tokens that all replicas process.
    pub tokens: f64,
    /// What the fullest GPU keeps of weights, gradients, the optimiser's state and cached keys and
    /// values. Activations are not counted.
    pub memory_bytes: f64,
}

/// Why a step is not generated.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum TooLarge {
    /// A micro-batch has this many tokens, over [`Job::MAX_TOKENS`].
    Tokens(u64),
    /// The routings take this many draws and pairs of ranks, over [`Job::MAX_DRAWS`].
    Draws(u64),
    /// The graph may have this many ops, over [`Job::MAX_OPS`].
    Ops(u64),
    /// A GPU computes for this many seconds, beyond [`Time::HORIZON`].
    Seconds(f64),
}

impl Job {
    /// The longest sequence, the largest micro-batch and the most micro-batches.
    pub const MAX_LENGTH: u64 = 1 << 24;
    /// The most tokens in a micro-batch.
    pub const MAX_TOKENS: u64 = 1 << 30;
    /// The most choices of an expert, and pairs of ranks, in all routings.
    pub const MAX_DRAWS: u64 = 1 << 26;
    /// The most ops in a step.
    pub const MAX_OPS: u64 = 1 << 22;

    /// One sequence on each replica, all in bfloat16, with one even routing.
    pub fn new(model: Model, layout: Layout, gpu: Roofline, phase: Phase, sequence: u64) -> Self {
        Self {
            model,
            layout,
            gpu,
            phase,
            sequence,
            micro_batch_size: 1,
            micro_batches: 1,
            recompute: false,
            activations: Element::Bf16,
            weights: Element::Bf16,
            gradients: Element::Bf16,
            cached: Element::Bf16,
            dispatched: Element::Bf16,
            expert_kernel: true,
            skew: 0.0,
            routings: 1,
            seed: 1,
        }
    }

    /// Generates the step. What is too large is refused before any op is made.
    ///
    /// # Panics
    ///
    /// It may, if a count is 0 or over its limit, if there are more than 4,096 GPUs, or if `top_k`
    /// is over `experts`.
    pub fn step(&self) -> Result<Step, TooLarge> {
        let Layout { pipeline, data, expert, .. } = self.layout;
        if self.tokens() > Self::MAX_TOKENS {
            return Err(TooLarge::Tokens(self.tokens()));
        }
        let draws = expert * (self.routed_tokens() * self.model.top_k + expert) * self.routings();
        if draws > Self::MAX_DRAWS {
            return Err(TooLarge::Draws(draws));
        }
        let (blocks, mut graph) = (Blocks::new(self), Graph::default());
        let stage =
            |it| Stage::new(self, blocks.of_stage(self, it), self.layout.groups(it, &mut graph));
        let mut stages: Vec<_> = (0..pipeline).map(stage).collect();
        let ops = stages.iter().map(Stage::most_ops).sum();
        if ops > Self::MAX_OPS {
            return Err(TooLarge::Ops(ops));
        }
        let seconds = stages.iter().map(Stage::compute_seconds).fold(0.0, f64::max);
        if seconds * 1e6 > Time::HORIZON.as_us() {
            return Err(TooLarge::Seconds(seconds));
        }
        pipeline::schedule(self, &mut stages, &mut graph);
        debug_assert!(graph.ops.len() as u64 <= ops);

        let caches = if self.phase == Phase::Training { 0 } else { self.micro_batches };
        let memory = |(index, stage): (u64, &Stage<'_>)| {
            stage.state_bytes()
                + (self.layers(index).count() as u64 * caches) as f64 * self.cache_bytes()
        };
        let memory_bytes = (0..).zip(&stages).map(memory).fold(0.0, f64::max);
        let tokens = self.tokens() as f64 * (self.micro_batches * data) as f64;
        Ok(Step { graph, tokens, memory_bytes })
    }

    /// The tokens that a micro-batch processes.
    fn tokens(&self) -> u64 {
        self.micro_batch_size * if self.phase == Phase::Decode { 1 } else { self.sequence }
    }

    /// A GPU's share of them, padded, where its tensor group splits them.
    fn own_tokens(&self) -> u64 {
        self.tokens().div_ceil(self.layout.tensor)
    }

    /// The tokens that a GPU routes to experts.
    fn routed_tokens(&self) -> u64 {
        if self.layout.expert > 1 { self.own_tokens() } else { self.tokens() }
    }

    /// The routings that are drawn.
    fn routings(&self) -> u64 {
        self.routings.min(self.model.expert_layers())
    }

    /// The layers of a stage. Where they do not divide evenly, the last stage has the fewer.
    fn layers(&self, stage: u64) -> Range<u64> {
        let first = |stage: u64| (stage * self.model.layers).div_ceil(self.layout.pipeline);
        first(stage)..first(stage + 1)
    }

    /// The passes that a micro-batch makes through `block`, in order.
    fn passes<'a>(&self, block: &'a Block) -> impl Iterator<Item = &'a Pass> + use<'a> {
        let is_training = self.phase == Phase::Training;
        let again = (is_training && self.recompute).then_some(&block.forward);
        [Some(&block.forward), again, is_training.then_some(&block.backward)].into_iter().flatten()
    }

    /// The keys and values of a micro-batch in one layer, on one GPU.
    fn cache_bytes(&self) -> f64 {
        let token = self.model.cached(self.layout.tensor) * self.cached.bytes() as u64;
        (self.micro_batch_size * self.sequence) as f64 * token as f64
    }

    /// The bytes of reading and writing the activations of `tokens`.
    fn streamed(&self, tokens: u64) -> f64 {
        2.0 * tokens as f64 * (self.model.hidden * self.activations.bytes() as u64) as f64
    }

    /// The seconds that `tokens` take through matrices of `parameters`.
    fn matrices(&self, tokens: u64, parameters: u64) -> f64 {
        let bytes = parameters as f64 * self.weights.bytes() as f64 + self.streamed(tokens);
        self.gpu.seconds(2.0 * tokens as f64 * parameters as f64, self.weights, bytes)
    }
}
