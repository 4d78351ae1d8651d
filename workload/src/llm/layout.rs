//! How the work is divided, and which GPU gets which part.

use crate::{Graph, GroupId};

/// A kind of parallelism.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dimension {
    /// Splits each matrix.
    Tensor,
    /// Spreads whole experts over the GPUs of a stage.
    Expert,
    /// Splits the batch.
    Data,
    /// Splits the layers into stages.
    Pipeline,
}

impl Dimension {
    /// Each with its name, in the usual order from neighbouring GPUs to distant ones.
    pub const NAMED: &[(&str, Self)] = &[
        ("tensor", Self::Tensor),
        ("expert", Self::Expert),
        ("data", Self::Data),
        ("pipeline", Self::Pipeline),
    ];
}

/// The degrees of parallelism, and how their ranks lie on the GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The GPUs that split each matrix.
    pub tensor: u64,
    /// The stages, at most one for each layer.
    pub pipeline: u64,
    /// The replicas.
    pub data: u64,
    /// The GPUs that hold one set of whole experts. It divides `tensor * data`. With 1, experts are
    /// split as other matrices are.
    pub expert: u64,
    /// The dimensions from neighbouring GPUs to distant ones. Those left out follow as usual.
    pub order: Vec<Dimension>,
    /// Whether the GPUs of a tensor group split the tokens between their matrices.
    pub sequence: bool,
    /// What the replicas shard: 1 the optimiser's state, 2 also gradients, and 3 also weights.
    pub zero: u8,
    /// Gradients are reduced when this many bytes of them are ready.
    pub bucket_bytes: u64,
    /// Whether that, and the gathering of sharded weights, overlaps compute.
    pub overlap: bool,
}

impl Layout {
    /// These degrees in the usual order, with nothing sharded and each gradient reduced when ready.
    pub fn new(tensor: u64, pipeline: u64, data: u64) -> Self {
        let (order, sequence, overlap) = (Vec::new(), false, true);
        Self {
            tensor,
            pipeline,
            data,
            expert: 1,
            order,
            sequence,
            zero: 0,
            bucket_bytes: 0,
            overlap,
        }
    }

    /// The GPUs that it takes, which are the first ones.
    pub fn gpus(&self) -> u64 {
        self.stage_gpus() * self.pipeline
    }

    pub(super) fn stage_gpus(&self) -> u64 {
        self.tensor * self.data
    }

    /// The sets of experts in a stage.
    pub(super) fn expert_replicas(&self) -> u64 {
        self.stage_gpus() / self.expert
    }

    fn place(&self, dimension: Dimension) -> Option<usize> {
        let usual = Dimension::NAMED.iter().map(|(_, it)| it);
        self.order.iter().chain(usual).position(|&it| it == dimension)
    }

    fn gpu(&self, tensor: u64, data: u64, stage: u64) -> u16 {
        let mut digits = [
            (Dimension::Tensor, tensor, self.tensor),
            (Dimension::Data, data, self.data),
            (Dimension::Pipeline, stage, self.pipeline),
        ];
        digits.sort_by_key(|&(dimension, ..)| self.place(dimension));
        digits.iter().rev().fold(0, |gpu, &(_, rank, degree)| gpu * degree + rank) as u16
    }

    /// Adds the groups of one stage to `graph`.
    pub(super) fn groups(&self, stage: u64, graph: &mut Graph) -> Groups {
        let mut gpus: Vec<_> = (0..self.stage_gpus())
            .map(|index| self.gpu(index % self.tensor, index / self.tensor, stage))
            .collect();
        gpus.sort_unstable();
        // A name has its stage and its number only where there are several.
        let mut add = |name: &str, count: u64, ranks: u64, gpu: &dyn Fn(u64, u64) -> u16| {
            let prefix = if self.pipeline > 1 { format!("stage{stage}.") } else { String::new() };
            let add_one = |group| {
                let number = if count > 1 { format!("{group}") } else { String::new() };
                let gpus = (0..ranks).map(|rank| gpu(group, rank)).collect();
                graph.add_group(format!("{prefix}{name}{number}"), gpus)
            };
            (0..count).map(add_one).collect::<Vec<_>>()
        };
        let (tensor, data, expert) = (self.tensor, self.data, self.expert);
        let replicas = self.expert_replicas();
        let is_near = self.place(Dimension::Expert) < self.place(Dimension::Data);
        let holder = |replica: u64, rank: u64| {
            gpus[if is_near { replica * expert + rank } else { rank * replicas + replica } as usize]
        };
        let when = |is_used: bool, count| if is_used { count } else { 0 };
        Groups {
            all: add("gpus", 1, self.stage_gpus(), &|_, rank| gpus[rank as usize])[0],
            tensor: add("tensor", when(tensor > 1, data), tensor, &|d, t| self.gpu(t, d, stage)),
            data: add("data", when(data > 1, tensor), data, &|t, d| self.gpu(t, d, stage)),
            expert: add("expert", when(expert > 1, replicas), expert, &holder),
            holders: add("expert-data", when(expert > 1, expert), replicas, &|e, r| holder(r, e)),
            gpus,
        }
    }
}

/// The groups of one stage. A dimension of degree 1 has none.
pub(super) struct Groups {
    /// In rising order, so that like places of two stages are neighbours in the pipeline.
    pub gpus: Vec<u16>,
    pub all: GroupId,
    pub tensor: Vec<GroupId>,
    pub data: Vec<GroupId>,
    pub expert: Vec<GroupId>,
    /// For each rank of the expert groups, the GPUs that have it, and so hold the same experts.
    pub holders: Vec<GroupId>,
}
