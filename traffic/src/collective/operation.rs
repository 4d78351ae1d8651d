//! What a collective computes, in nccl-tests' terms.

use nvlsim_rtl_model::Reduction;

/// One of NCCL's collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Every rank gets the reduction of all ranks' buffers.
    AllReduce,
    /// Every rank gets all ranks' blocks, in order.
    AllGather,
    /// Rank `r` gets the reduction of block `r` of all ranks' buffers.
    ReduceScatter,
    /// Rank `r` gets block `r` of each rank's buffer, in order.
    AllToAll,
    /// Every rank gets the root's buffer.
    Broadcast,
    /// The root gets the reduction of all ranks' buffers.
    Reduce,
    /// Each rank gets the buffer of the one before it.
    SendRecv,
}

impl Kind {
    /// Every collective.
    pub const ALL: &[Self] = &[
        Self::AllReduce,
        Self::AllGather,
        Self::ReduceScatter,
        Self::AllToAll,
        Self::Broadcast,
        Self::Reduce,
        Self::SendRecv,
    ];

    /// Its name in scenarios and results.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// The name of its program in nccl-tests.
    pub fn test_name(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::AllReduce => ("all-reduce", "all_reduce_perf"),
            Self::AllGather => ("all-gather", "all_gather_perf"),
            Self::ReduceScatter => ("reduce-scatter", "reduce_scatter_perf"),
            Self::AllToAll => ("all-to-all", "alltoall_perf"),
            Self::Broadcast => ("broadcast", "broadcast_perf"),
            Self::Reduce => ("reduce", "reduce_perf"),
            Self::SendRecv => ("send-recv", "sendrecv_perf"),
        }
    }

    /// Whether it combines elements, and does not just move them.
    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter | Self::Reduce)
    }

    /// Whether one rank is the root.
    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Reduce)
    }

    /// Whether its size is that of a block for each rank together.
    pub fn has_blocks(self) -> bool {
        matches!(self, Self::AllGather | Self::ReduceScatter | Self::AllToAll)
    }

    /// nccl-tests' ratio of bus bandwidth to size over time.
    pub fn bus_factor(self, ranks: u16) -> f64 {
        let others = f64::from(ranks - 1) / f64::from(ranks);
        match self {
            Self::AllReduce => 2.0 * others,
            _ if self.has_blocks() => others,
            _ => 1.0,
        }
    }
}

/// What is done to a sum besides adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scaling {
    /// nccl-tests' `avg`. Floating-point operands are first multiplied by 1/n, rounded to their
    /// format. An integer sum is divided by n afterwards.
    Average,
    /// nccl-tests' `mulsum`. The operands of odd ranks are first doubled.
    PerRank,
}

impl Scaling {
    /// The name of the scaled sum in nccl-tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::Average => "avg",
            Self::PerRank => "mulsum",
        }
    }
}

/// One call of a collective. A rank's operand is at the start of its [`INPUT`](crate::INPUT), and its
/// result goes to the start of its [`OUTPUT`](crate::OUTPUT).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// Which collective.
    pub kind: Kind,
    /// The GPU of each rank. There are at least two.
    pub gpus: Vec<u16>,
    /// Its size as nccl-tests counts it, which is that of a rank's larger buffer. It is whole
    /// elements, in equal blocks if the collective has blocks.
    pub bytes: u64,
    /// The elements' format, and how they combine.
    pub reduction: Reduction,
    /// What else is done to a sum.
    pub scaling: Option<Scaling>,
    /// The root's rank, if the collective has one.
    pub root: u16,
}

impl Operation {
    /// A collective with no scaling, and rank 0 as any root.
    pub fn new(kind: Kind, gpus: Vec<u16>, bytes: u64, reduction: Reduction) -> Self {
        Self { kind, gpus, bytes, reduction, scaling: None, root: 0 }
    }

    /// The operation's name in nccl-tests.
    pub fn op_name(&self) -> &'static str {
        self.scaling.map_or(self.reduction.op.name(), Scaling::name)
    }

    /// The number of GPUs.
    pub fn ranks(&self) -> u16 {
        self.gpus.len() as u16
    }

    /// The rank of `gpu`, if it takes part.
    pub fn rank_of(&self, gpu: u16) -> Option<u16> {
        self.gpus.iter().position(|&it| it == gpu).map(|rank| rank as u16)
    }

    /// The size of one block, or of the whole if it has none.
    pub fn block_bytes(&self) -> u64 {
        if self.kind.has_blocks() { self.bytes / u64::from(self.ranks()) } else { self.bytes }
    }

    /// The size of the result at `rank`.
    pub fn output_bytes(&self, rank: u16) -> u64 {
        match self.kind {
            Kind::ReduceScatter => self.block_bytes(),
            Kind::Reduce if rank != self.root => 0,
            _ => self.bytes,
        }
    }

    /// The bits of the element by which `rank` multiplies its operand, if it does.
    pub(super) fn factor(&self, rank: u16) -> Option<u64> {
        let element = self.reduction.element;
        match self.scaling.filter(|_| self.kind.reduces())? {
            Scaling::Average if element.is_float() => {
                element.from_f64(1.0 / f64::from(self.ranks()))
            }
            Scaling::Average => None,
            Scaling::PerRank => element.from_f64(f64::from(1 + rank % 2)),
        }
    }

    /// What a finished sum is divided by, if anything.
    pub(super) fn divisor(&self) -> Option<u16> {
        let divides = self.scaling == Some(Scaling::Average) && !self.reduction.element.is_float();
        (divides && self.kind.reduces()).then(|| self.ranks())
    }
}
