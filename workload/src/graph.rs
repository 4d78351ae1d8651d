//! The graph: what is done, on which GPUs, after what.
//!
//! There is one graph for all ranks. A collective is one op, which starts when its last rank is ready.

use std::fmt;
use std::sync::Arc;

use nvlsim_rtl_model::{Element, Reduction, Time};
use nvlsim_traffic::collective::{Flavour, Kind, Scaling};

/// The index of an op in [`Graph::ops`].
pub type OpId = u32;
/// The index of a group in [`Graph::groups`].
pub type GroupId = u32;

/// A process group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Its name in results.
    pub name: String,
    /// The GPU of each rank, none twice.
    pub gpus: Vec<u16>,
}

/// An end of a copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Endpoint {
    /// A GPU's memory.
    Gpu(u16),
    /// A CPU's memory, CXL memory or a drive, by a name such as `cpu0`, `cxl0` or `nvme0`.
    Device(Arc<str>),
}

impl Endpoint {
    /// Its number, if it is a GPU.
    pub fn gpu(&self) -> Option<u16> {
        if let Self::Gpu(gpu) = self { Some(*gpu) } else { None }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(gpu) => write!(f, "gpu{gpu}"),
            Self::Device(name) => f.write_str(name),
        }
    }
}

/// One call of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Call {
    /// Which collective.
    pub kind: Kind,
    /// Its size as nccl-tests counts it: whole elements, in equal blocks if the collective has blocks.
    pub bytes: u64,
    /// The elements' format, and how they combine.
    pub reduction: Reduction,
    /// What else is done to a sum.
    pub scaling: Option<Scaling>,
    /// The root's rank, if the collective has one.
    pub root: u16,
}

impl Call {
    /// A call that sums, if it reduces, and whose root is rank 0, if it has one.
    pub fn new(kind: Kind, bytes: u64, element: Element) -> Self {
        let reduction = Reduction::new(element, nvlsim_rtl_model::Op::Sum);
        Self { kind, bytes, reduction, scaling: None, root: 0 }
    }
}

/// What an op does.
///
/// The collectives and exchanges of one group run one at a time, as do the sends from one GPU to
/// another, and the compute of one stream of one GPU. Whichever was ready first goes first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Work {
    /// Takes time and holds nothing, as the host's work does. With no time, it joins dependencies.
    Delay(Time),
    /// Holds a stream of every GPU of a group.
    Compute {
        /// The GPUs.
        group: GroupId,
        /// Streams overlap each other at no cost.
        stream: u16,
        /// How long.
        time: Time,
    },
    /// A collective. On a group of one GPU it takes no time.
    Collective {
        /// Its ranks.
        group: GroupId,
        /// What they compute.
        call: Call,
    },
    /// A message, which does not wait for its receiver. It ends when all of it has arrived.
    Send {
        /// The sender's GPU.
        from: u16,
        /// The receiver's GPU.
        to: u16,
        /// How much.
        bytes: u64,
    },
    /// An all-to-all with a size for each pair, as experts' dispatch and combine are.
    Exchange {
        /// Its ranks.
        group: GroupId,
        /// What each rank sends to each, itself included, sender by sender.
        bytes: Arc<[u64]>,
        /// The kernel that moves it.
        flavour: Flavour,
    },
    /// A copy by a DMA engine. Those between the same ends run one at a time, as do all of one drive.
    Copy {
        /// Its source and its destination.
        ends: Arc<[Endpoint; 2]>,
        /// How much.
        bytes: u64,
    },
}

/// A piece of work, and what it waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Op {
    /// Its name in results and errors. Ops that repeat share one.
    pub name: Arc<str>,
    /// What it does.
    pub work: Work,
    /// The ops that end before it starts. They may come later in the graph.
    pub after: Vec<OpId>,
}

/// Ops on groups of GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Graph {
    /// Its process groups.
    pub groups: Vec<Group>,
    /// Its ops.
    pub ops: Vec<Op>,
    /// What its maker assumed or left out, for the user to read.
    pub notices: Vec<String>,
}

impl Graph {
    /// The most ops that a graph may have.
    pub const MAX_OPS: usize = 1 << 24;

    /// Adds a group.
    pub fn add_group(&mut self, name: impl Into<String>, gpus: Vec<u16>) -> GroupId {
        self.groups.push(Group { name: name.into(), gpus });
        self.groups.len() as GroupId - 1
    }

    /// Adds an op.
    pub fn add(&mut self, name: impl Into<Arc<str>>, work: Work, after: Vec<OpId>) -> OpId {
        self.ops.push(Op { name: name.into(), work, after });
        self.ops.len() as OpId - 1
    }

    /// A circle of ops, each of which waits for the next, if there is one.
    ///
    /// # Panics
    ///
    /// If an op waits for one that the graph lacks.
    pub fn cycle(&self) -> Option<Vec<OpId>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Due,
            Open,
            Done,
        }
        let mut visits = vec![Visit::Due; self.ops.len()];
        // The way from a first op to the present one, with how many of each one's waits were followed.
        let mut way: Vec<(OpId, usize)> = Vec::new();
        for first in 0..self.ops.len() as OpId {
            way.push((first, 0));
            while let Some((op, followed)) = way.last_mut() {
                let op = *op as usize;
                let next = self.ops[op].after.get(*followed).filter(|_| visits[op] != Visit::Done);
                *followed += 1;
                visits[op] = if next.is_some() { Visit::Open } else { Visit::Done };
                match next.map(|&next| (next, visits[next as usize])) {
                    None => _ = way.pop(),
                    Some((next, Visit::Due)) => way.push((next, 0)),
                    Some((next, Visit::Open)) => {
                        let ops = way.iter().map(|&(op, _)| op);
                        return Some(ops.skip_while(|&op| op != next).collect());
                    }
                    Some((_, Visit::Done)) => {}
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycle(waits: &[&[OpId]]) -> Option<Vec<OpId>> {
        let mut graph = Graph::default();
        waits.iter().for_each(|it| _ = graph.add("op", Work::Delay(Time::ZERO), it.to_vec()));
        graph.cycle()
    }

    #[test]
    fn a_cycle_is_found_without_the_way_to_it() {
        assert_eq!(cycle(&[&[1, 2], &[3], &[3], &[]]), None);
        assert_eq!(cycle(&[&[0]]), Some(vec![0]));
        assert_eq!(cycle(&[&[4, 1], &[2], &[3], &[4, 1], &[]]), Some(vec![1, 2, 3]));
    }
}
