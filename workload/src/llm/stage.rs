//! The ops of one pipeline stage: its passes, and what its replicas exchange.
//!
//! The replicas compute in step, so one op stands for the compute of all.

use std::sync::Arc;

use nvlsim_rtl_model::{Element, Time};
use nvlsim_traffic::collective::Kind;

use super::blocks::{Action, Block, Pass, time};
use super::layout::Groups;
use super::{Job, Phase};
use crate::{Call, Graph, GroupId, OpId, Work};

/// Adam keeps a 32-bit copy of each weight, and two moments.
const OPTIMISER_BYTES: f64 = 12.0;
/// Sharded weights are gathered this many blocks, or one layer, ahead.
const PREFETCH: usize = 2;

/// Parameters that the same groups replicate.
struct Replicated {
    name: &'static str,
    /// Each group, with how many times it has a block's count: once, or once for each expert.
    groups: Vec<(GroupId, u64)>,
    ranks: u64,
    count: fn(&Block) -> u64,
    /// The count of gradients that are ready, and in no bucket yet.
    ready: u64,
    /// The buckets of the last backward pass.
    buckets: Vec<u64>,
}

impl Replicated {
    /// The most that a GPU has of `count`.
    fn largest(&self, count: u64) -> u64 {
        count * self.groups.iter().map(|&(_, times)| times).max().unwrap_or(1)
    }

    /// Adds a collective of `count` parameters to each group.
    fn add(&self, graph: &mut Graph, what: Transfer, count: u64, after: &[OpId]) -> Vec<OpId> {
        if self.ranks == 1 || count == 0 {
            return Vec::new();
        }
        let (name, kind, element) = what;
        let name: Arc<str> = format!("{}{name}", self.name).into();
        let multiple = if kind.has_blocks() { self.ranks } else { 1 };
        let add = |&(group, times): &(GroupId, u64)| {
            let bytes = (count * times).next_multiple_of(multiple) * element.bytes() as u64;
            let work = Work::Collective { group, call: Call::new(kind, bytes, element) };
            graph.add(name.clone(), work, after.to_vec())
        };
        self.groups.iter().map(add).collect()
    }
}

/// A name, a collective and its elements.
type Transfer = (&'static str, Kind, Element);

pub(super) struct Stage<'a> {
    job: &'a Job,
    blocks: Vec<&'a Block>,
    groups: Groups,
    /// The dense parameters, and those of whole experts.
    replicated: [Replicated; 2],
    /// The ops that its next one waits for.
    last: Vec<OpId>,
    /// The reductions of gradients, which only the optimiser waits for.
    reductions: Vec<OpId>,
}

impl<'a> Stage<'a> {
    pub fn new(job: &'a Job, blocks: Vec<&'a Block>, groups: Groups) -> Self {
        let (layout, experts) = (&job.layout, job.model.experts);
        let first_expert = |rank: u64| (rank * experts).div_ceil(layout.expert);
        let held = (0..).map(|rank| first_expert(rank + 1) - first_expert(rank));
        let new = |name, groups, ranks, count| Replicated {
            name,
            groups,
            ranks,
            count,
            ready: 0,
            buckets: Vec::new(),
        };
        let dense = groups.data.iter().map(|&group| (group, 1)).collect();
        let holders = groups.holders.iter().copied().zip(held).collect();
        let replicated = [
            new("", dense, layout.data, |block| block.parameters),
            new("expert ", holders, layout.expert_replicas(), |block| block.expert_parameters),
        ];
        Self { job, blocks, groups, replicated, last: Vec::new(), reductions: Vec::new() }
    }

    /// The most ops that the step adds for it, its sends included.
    pub fn most_ops(&self) -> u64 {
        let (job, groups) = (self.job, &self.groups);
        // Several ops side by side may be followed by a join.
        let ops = |(_, action): &(_, Action)| match action {
            Action::Compute(_) => 1,
            Action::Tensor(_) => groups.tensor.len() + 1,
            Action::Exchange(..) => groups.expert.len() + 1,
            Action::Experts(times) => times.len() + 1,
        };
        let passes = self.blocks.iter().flat_map(|block| job.passes(block));
        let compute = passes.flatten().map(ops).sum::<usize>() as u64;
        let sends = if job.layout.pipeline > 1 { 2 * (groups.gpus.len() as u64 + 1) } else { 0 };
        let shared = self.replicated.iter().filter(|it| it.ranks > 1);
        let round =
            self.blocks.len() as u64 * shared.map(|it| it.groups.len() as u64 + 1).sum::<u64>();
        let rounds = match (job.phase, job.layout.zero) {
            (Phase::Training, 0 | 1) => 2,
            (Phase::Training, 2) => job.micro_batches + 1,
            (Phase::Training, _) => 3 * job.micro_batches,
            _ => 0,
        };
        job.micro_batches * (compute + sends) + rounds * round + 2
    }

    /// The seconds that the step's passes keep its busiest GPU computing.
    pub fn compute_seconds(&self) -> f64 {
        let time = |(_, action): &(_, Action)| match action {
            Action::Compute(time) => Some(*time),
            Action::Experts(times) => times.iter().copied().max(),
            Action::Tensor(_) | Action::Exchange(..) => None,
        };
        let passes = self.blocks.iter().flat_map(|block| self.job.passes(block));
        let us: f64 = passes.flatten().filter_map(time).map(Time::as_us).sum();
        us * 1e-6 * self.job.micro_batches as f64
    }

    /// The parameters of its fullest GPU, if the replicas shard them from this stage of ZeRO up.
    fn parameters(&self, sharded_from: u8) -> f64 {
        let is_sharded = self.job.phase == Phase::Training && self.job.layout.zero >= sharded_from;
        let held = |it: &Replicated| {
            let counts = self.blocks.iter().map(|block| it.largest((it.count)(block)) as f64);
            counts.sum::<f64>() / if is_sharded { it.ranks as f64 } else { 1.0 }
        };
        self.replicated.iter().map(held).sum()
    }

    /// What its fullest GPU keeps of weights, gradients and the optimiser's state.
    pub fn state_bytes(&self) -> f64 {
        let weights = self.parameters(3) * self.job.weights.bytes() as f64;
        let gradients = self.parameters(2) * self.job.gradients.bytes() as f64;
        match self.job.phase {
            Phase::Training => weights + gradients + self.parameters(1) * OPTIMISER_BYTES,
            _ => weights,
        }
    }

    pub fn gpus(&self) -> &[u16] {
        &self.groups.gpus
    }

    /// Makes its next op wait for `ops` too.
    pub fn wait_for(&mut self, ops: Vec<OpId>) {
        self.last.extend(ops);
    }

    /// What ops side by side wait for. A join keeps the edges as few as the ops.
    pub fn joined(&mut self, graph: &mut Graph) -> Vec<OpId> {
        if self.last.len() > 1 {
            let join = graph.add("join", Work::Delay(Time::ZERO), std::mem::take(&mut self.last));
            self.last = vec![join];
        }
        self.last.clone()
    }

    fn run(&mut self, graph: &mut Graph, pass: &Pass) {
        for (name, action) in pass {
            let groups = &self.groups;
            let compute = |group, time| Work::Compute { group, stream: 0, time };
            let works: Vec<_> = match action {
                &Action::Compute(time) => vec![compute(groups.all, time)],
                &Action::Tensor(call) => {
                    groups.tensor.iter().map(|&group| Work::Collective { group, call }).collect()
                }
                &Action::Exchange(ref bytes, flavour) => {
                    let exchange = |&group| Work::Exchange { group, bytes: bytes.clone(), flavour };
                    groups.expert.iter().map(exchange).collect()
                }
                Action::Experts(times) => {
                    groups.holders.iter().zip(times).map(|(&it, &time)| compute(it, time)).collect()
                }
            };
            let after = if works.len() > 1 { self.joined(graph) } else { self.last.clone() };
            let add = |work| graph.add(name.clone(), work, after.clone());
            self.last = works.into_iter().map(add).collect();
        }
    }

    /// Runs `each` for `blocks` in turn, once their weights are there.
    fn visit(
        &mut self,
        graph: &mut Graph,
        blocks: &[&'a Block],
        each: impl Fn(&mut Self, &mut Graph, &'a Block),
    ) {
        let (job, layout) = (self.job, &self.job.layout);
        let is_sharded = job.phase == Phase::Training && layout.zero == 3;
        let (ahead, mut gathers) = (if layout.overlap { PREFETCH } else { 0 }, Vec::new());
        for (index, block) in blocks.iter().enumerate() {
            if is_sharded {
                for next in &blocks[gathers.len()..blocks.len().min(index + ahead + 1)] {
                    let (after, what) =
                        (self.joined(graph), ("weights", Kind::AllGather, job.weights));
                    let gather = |it: &Replicated| it.add(graph, what, (it.count)(next), &after);
                    gathers.push(self.replicated.iter().flat_map(gather).collect::<Vec<_>>());
                }
                self.last.append(&mut gathers[index]);
            }
            each(self, graph, block);
        }
    }

    pub fn forward(&mut self, graph: &mut Graph) {
        self.visit(graph, &self.blocks.clone(), |stage, graph, block| {
            stage.run(graph, &block.forward)
        });
    }

    /// A backward pass. Gradients that are not sharded add up until the step's last.
    pub fn backward(&mut self, graph: &mut Graph, is_last: bool) {
        let (job, layout) = (self.job, &self.job.layout);
        let reduces = is_last || layout.zero >= 2;
        let blocks: Vec<_> = self.blocks.iter().rev().copied().collect();
        self.replicated.iter_mut().for_each(|it| it.buckets.clear());
        self.visit(graph, &blocks, |stage, graph, block| {
            job.passes(block).skip(1).for_each(|pass| stage.run(graph, pass));
            if reduces {
                stage.replicated.iter_mut().for_each(|it| it.ready += (it.count)(block));
                stage.close_buckets(graph, layout.bucket_bytes);
            }
        });
        self.close_buckets(graph, 0);
    }

    /// Reduces the gradients that are ready, where they have at least `bytes`.
    fn close_buckets(&mut self, graph: &mut Graph, bytes: u64) {
        let (element, layout) = (self.job.gradients, &self.job.layout);
        let kind = if layout.zero == 0 { Kind::AllReduce } else { Kind::ReduceScatter };
        for index in 0..self.replicated.len() {
            let it = &mut self.replicated[index];
            if it.ready == 0 || it.largest(it.ready) * (element.bytes() as u64) < bytes {
                continue;
            }
            let count = std::mem::take(&mut it.ready);
            it.buckets.push(count);
            if it.ranks > 1 {
                let after = self.joined(graph);
                let ops =
                    self.replicated[index].add(graph, ("gradients", kind, element), count, &after);
                if layout.overlap { &mut self.reductions } else { &mut self.last }.extend(ops);
            }
        }
    }

    /// The optimiser's step, and the gathering of the weights that each replica has updated.
    pub fn optimise(&mut self, graph: &mut Graph) {
        let job = self.job;
        let each = 2.0 * OPTIMISER_BYTES + (job.gradients.bytes() + job.weights.bytes()) as f64;
        let time = time(job.gpu.seconds(0.0, job.weights, self.parameters(1) * each));
        let after = [std::mem::take(&mut self.last), std::mem::take(&mut self.reductions)].concat();
        let step = Work::Compute { group: self.groups.all, stream: 0, time };
        let step = graph.add("optimiser", step, after);
        for it in self.replicated.iter().filter(|_| matches!(job.layout.zero, 1 | 2)) {
            for &count in it.buckets.iter().rev() {
                it.add(graph, ("weights", Kind::AllGather, job.weights), count, &[step]);
            }
        }
    }
}
