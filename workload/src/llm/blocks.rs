//! What one micro-batch does in each block of the model, forward and backward, on any stage.

use std::sync::Arc;

use nvlsim_rtl_model::{Element, Time};
use nvlsim_traffic::collective::{Flavour, Kind, Tokens};

use super::routing::{Load, Routing};
use super::{Job, Phase};
use crate::Call;

/// An 8-bit token has a 4-byte scale for each of this many elements.
const SCALED_ELEMENTS: u64 = 128;

/// What all the GPUs of a stage do at one point.
#[derive(Clone)]
pub(super) enum Action {
    Compute(Time),
    /// A collective in each tensor group.
    Tensor(Call),
    /// An exchange in each expert group.
    Exchange(Arc<[u64]>, Flavour),
    /// Compute, with a time for each rank of the expert groups.
    Experts(Vec<Time>),
}

/// Named actions, each of which waits for the one before.
pub(super) type Pass = Vec<(Arc<str>, Action)>;

/// The embedding, a layer's attention or feed-forward network, or the output layer.
#[derive(Default)]
pub(super) struct Block {
    pub forward: Pass,
    pub backward: Pass,
    /// A GPU's parameters that its data group also has.
    pub parameters: u64,
    /// The parameters of one of its experts, where experts are spread whole.
    pub expert_parameters: u64,
}

/// One block of each kind.
pub(super) struct Blocks {
    embedding: Option<Block>,
    attention: Block,
    dense: Block,
    /// One for each routing.
    sparse: Vec<Block>,
    output: Option<Block>,
}

impl Blocks {
    pub fn new(job: &Job) -> Self {
        let (model, has_words) = (&job.model, job.model.vocabulary > 0);
        let dense = model.network(model.feed_forward, job.layout.tensor);
        let routing = |number| Routing::draw(job, number, job.routed_tokens());
        Self {
            embedding: has_words.then(|| embedding(job)),
            attention: attention(job),
            dense: split(job, "feed-forward", dense, job.matrices(job.tokens(), dense)),
            sparse: (0..job.routings()).map(|number| sparse(job, &routing(number))).collect(),
            output: has_words.then(|| output(job)),
        }
    }

    /// The blocks of a stage, in forward order.
    pub fn of_stage(&self, job: &Job, stage: u64) -> Vec<&Block> {
        let dense_layers = job.model.layers - job.model.expert_layers();
        let network = |layer: u64| match layer.checked_sub(dense_layers) {
            Some(number) => &self.sparse[number as usize % self.sparse.len()],
            None => &self.dense,
        };
        let layers = job.layers(stage).flat_map(|layer| [&self.attention, network(layer)]);
        let first = self.embedding.iter().filter(|_| stage == 0);
        let last = self.output.iter().filter(|_| stage + 1 == job.layout.pipeline);
        first.chain(layers).chain(last).collect()
    }
}

pub(super) fn time(seconds: f64) -> Time {
    Time::from_fs((seconds * 1e15).round() as u64)
}

/// A pass of those actions that there are, whose names start with `prefix`.
fn pass<const N: usize>(prefix: &str, actions: [(&str, Option<Action>); N]) -> Pass {
    let named =
        |(name, action): (&str, Option<_>)| Some((format!("{prefix}{name}").into(), action?));
    actions.into_iter().filter_map(named).collect()
}

fn compute(seconds: f64) -> Option<Action> {
    Some(Action::Compute(time(seconds)))
}

/// A collective in each tensor group, if there are any.
fn tensor(job: &Job, kind: Kind, elements: u64, element: Element) -> Option<Action> {
    let call = Call::new(kind, elements * element.bytes() as u64, element);
    (job.layout.tensor > 1).then_some(Action::Tensor(call))
}

/// Gives each GPU of a tensor group the tokens of all.
fn gather_tokens(job: &Job) -> Option<Action> {
    let elements = job.own_tokens() * job.layout.tensor * job.model.hidden;
    tensor(job, Kind::AllGather, elements, job.activations)
}

/// What comes before split matrices, in either direction.
fn enter(job: &Job) -> Option<Action> {
    gather_tokens(job).filter(|_| job.layout.sequence)
}

/// What sums their partial results.
fn leave(job: &Job) -> Option<Action> {
    let (kind, tokens) = match job.layout.sequence {
        true => (Kind::ReduceScatter, job.own_tokens() * job.layout.tensor),
        false => (Kind::AllReduce, job.tokens()),
    };
    tensor(job, kind, tokens * job.model.hidden, job.activations)
}

/// A block whose matrices are split as Megatron-LM splits them.
fn split(job: &Job, name: &str, parameters: u64, seconds: f64) -> Block {
    let way = |prefix: &str, seconds| {
        pass(prefix, [(" input", enter(job)), ("", compute(seconds)), (" output", leave(job))])
    };
    let backward = way(&format!("backward {name}"), 2.0 * seconds);
    Block { forward: way(name, seconds), backward, parameters, expert_parameters: 0 }
}

fn embedding(job: &Job) -> Block {
    let seconds = job.gpu.seconds(0.0, job.weights, job.streamed(job.tokens()));
    let backward = [(" input", enter(job)), ("", compute(2.0 * seconds))];
    Block {
        forward: pass("embedding", [("", compute(seconds)), (" output", leave(job))]),
        backward: pass("backward embedding", backward),
        parameters: job.model.embedding(job.layout.tensor),
        expert_parameters: 0,
    }
}

fn attention(job: &Job) -> Block {
    let (model, tensor) = (&job.model, job.layout.tensor);
    let is_decoding = job.phase == Phase::Decode;
    // Under the causal mask, a token of a whole sequence sees half of it on average.
    let seen = job.sequence as f64 / if is_decoding { 1.0 } else { 2.0 };
    let per_key = model.heads.div_ceil(tensor) * model.flops_per_score(is_decoding);
    let flops = job.tokens() as f64 * seen * per_key as f64;
    let scores = job.gpu.seconds(flops, job.activations, job.cache_bytes());
    let parameters = model.attention(tensor);
    split(job, "attention", parameters, job.matrices(job.tokens(), parameters) + scores)
}

fn output(job: &Job) -> Block {
    let (model, ranks) = (&job.model, job.layout.tensor);
    let parameters = model.embedding(ranks);
    if job.phase != Phase::Training {
        // Only the last token of each sequence is followed by a new one.
        let seconds = job.matrices(job.micro_batch_size, parameters);
        let logits = job.micro_batch_size * model.vocabulary.next_multiple_of(ranks);
        let gather = tensor(job, Kind::AllGather, logits, job.activations);
        let actions = [(" input", enter(job)), ("", compute(seconds)), (" output", gather)];
        return Block { forward: pass("logits", actions), parameters, ..Block::default() };
    }
    let seconds = job.matrices(job.tokens(), parameters);
    let mut forward = pass("logits", [(" input", enter(job)), ("", compute(seconds))]);
    // The cross entropy needs each token's largest logit, its target's, and a sum of exponentials.
    let loss = ("", tensor(job, Kind::AllReduce, job.tokens(), Element::F32));
    forward.extend(pass("loss", [loss.clone(), loss.clone(), loss]));
    let backward = pass("backward logits", [("", compute(2.0 * seconds)), (" output", leave(job))]);
    Block { forward, backward, parameters, expert_parameters: 0 }
}

/// A feed-forward network with experts.
fn sparse(job: &Job, routing: &Routing) -> Block {
    let (model, layout) = (&job.model, &job.layout);
    let expert =
        model.network(model.expert_size, if layout.expert > 1 { 1 } else { layout.tensor });
    // The router and the shared experts see every token where it is.
    let local = model.hidden * model.experts + model.shared_experts * expert;
    let routing_seconds = job.matrices(job.routed_tokens(), local);
    let seconds = |load: &Load| {
        let weights = load.experts as f64 * expert as f64 * job.weights.bytes() as f64;
        let flops = 2.0 * load.pairs as f64 * expert as f64;
        job.gpu.seconds(flops, job.weights, weights + job.streamed(load.pairs))
    };
    if layout.expert == 1 {
        let seconds = routing_seconds + seconds(&routing.loads[0]);
        return split(job, "experts", local + model.experts * expert, seconds);
    }
    let experts = |factor: f64| {
        Some(Action::Experts(routing.loads.iter().map(|it| time(factor * seconds(it))).collect()))
    };
    let gather = gather_tokens(job).filter(|_| !layout.sequence);
    // The experts' numbers and weights go out with the tokens, and the weights' gradients come back.
    let top_k = model.top_k as u16;
    let exchange = |way, element, top_k| Some(exchange(job, routing, way, element, top_k));
    let forward = [
        ("router", compute(routing_seconds)),
        ("dispatch", exchange(Flavour::Dispatch, job.dispatched, top_k)),
        ("experts", experts(1.0)),
        ("combine", exchange(Flavour::Combine, job.activations, 0)),
        ("experts output", gather.clone()),
    ];
    let backward = [
        ("dispatch", exchange(Flavour::Dispatch, job.activations, 0)),
        ("experts", experts(2.0)),
        ("combine", exchange(Flavour::Combine, job.activations, top_k)),
        ("router", compute(2.0 * routing_seconds)),
        ("experts output", gather),
    ];
    let (forward, backward) = (pass("", forward), pass("backward ", backward));
    Block { forward, backward, parameters: local, expert_parameters: expert }
}

/// The tokens' way to their experts, or back.
fn exchange(
    job: &Job,
    routing: &Routing,
    way: fn(Tokens) -> Flavour,
    element: Element,
    top_k: u16,
) -> Action {
    let (ranks, hidden) = (routing.loads.len(), job.model.hidden);
    let token = match element.bytes() as u64 {
        1 => hidden + 4 * hidden.div_ceil(SCALED_ELEMENTS),
        width => hidden * width,
    };
    let flavour = way(Tokens::new(token, top_k));
    let is_return = matches!(flavour, Flavour::Combine(_));
    let pair = |index: usize| if is_return { index % ranks * ranks + index / ranks } else { index };
    let bytes = (0..ranks * ranks).map(|index| routing.tokens[pair(index)] * token).collect();
    Action::Exchange(bytes, if job.expert_kernel { flavour } else { Flavour::SendRecv })
}
