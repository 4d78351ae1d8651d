//! What each of NCCL's collectives must leave in each rank's output.

use std::ops::Range;

use crate::check::{Mismatch, Verdict};
use crate::inputs::Inputs;

/// Outputs are compared this many elements at a time, so that they stay in the cache.
const BATCH: u64 = 1 << 11;

/// A collective. Where it speaks of blocks, the larger buffer has an equal one for each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Every rank gets the reduction of all inputs.
    AllReduce,
    /// Block `r` of every output is the input of rank `r`.
    AllGather,
    /// Rank `r` gets block `r` of the reduction of all inputs.
    ReduceScatter,
    /// Block `s` of the output of rank `r` is block `r` of the input of rank `s`.
    AllToAll,
    /// Every rank gets the input of this one.
    Broadcast(usize),
    /// This rank gets the reduction of all inputs, and the others get nothing.
    Reduce(usize),
    /// Each rank gets the input of the one before it, and the first gets that of the last.
    SendRecv,
}

impl Kind {
    /// The collective called `name`, such as `all-gather`. One without a root ignores `root`.
    pub fn from_name(name: &str, root: usize) -> Option<Kind> {
        Some(match name {
            "all-reduce" => Kind::AllReduce,
            "all-gather" => Kind::AllGather,
            "reduce-scatter" => Kind::ReduceScatter,
            "all-to-all" => Kind::AllToAll,
            "broadcast" => Kind::Broadcast(root),
            "reduce" => Kind::Reduce(root),
            "send-recv" => Kind::SendRecv,
            _ => return None,
        })
    }

    /// Whether it combines elements, and does not just move them.
    pub fn reduces(self) -> bool {
        matches!(self, Kind::AllReduce | Kind::ReduceScatter | Kind::Reduce(_))
    }
}

/// One call of a collective on known inputs.
#[derive(Clone, Debug)]
pub struct Collective {
    kind: Kind,
    inputs: Inputs,
    count: u64,
}

/// Consecutive elements of the output that some ranks must hold alike.
struct Stretch {
    holders: Range<usize>,
    place: Range<u64>,
    /// The rank whose input they copy, or `None` for the reduction of all inputs.
    sender: Option<usize>,
    /// The index there of the first.
    first: u64,
}

impl Collective {
    /// A collective whose larger buffer has `count` elements at each rank.
    ///
    /// # Panics
    ///
    /// If `count` does not divide into its blocks, or if its root is not a rank.
    pub fn new(kind: Kind, inputs: Inputs, count: u64) -> Collective {
        match kind {
            Kind::AllGather | Kind::ReduceScatter | Kind::AllToAll => {
                assert!(count.is_multiple_of(inputs.ranks as u64), "the blocks are unequal")
            }
            Kind::Broadcast(root) | Kind::Reduce(root) => inputs.assert_rank(root),
            Kind::AllReduce | Kind::SendRecv => {}
        }
        Collective { kind, inputs, count }
    }

    /// What the ranks bring.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// The number of elements in the output of `rank`.
    pub fn output_count(&self, rank: usize) -> u64 {
        match self.kind {
            Kind::ReduceScatter => self.count / self.inputs.ranks as u64,
            Kind::Reduce(root) if rank != root => 0,
            _ => self.count,
        }
    }

    /// Checks every output. `read` gives the bytes that a rank's output has in a range of bytes.
    ///
    /// Copies are compared bit for bit, and reductions as [`Inputs::check`] describes. A mismatch
    /// has its rank, and its index in that rank's output.
    pub fn check(&self, read: impl Fn(usize, Range<u64>) -> Vec<u8>) -> Verdict {
        let (bytes, mut verdict) = (self.inputs.ty.bytes() as u64, Verdict::default());
        for Stretch { holders, place, sender, first } in self.stretches() {
            for start in place.clone().step_by(BATCH as usize) {
                let (end, first) = (place.end.min(start + BATCH), first + start - place.start);
                let outputs: Vec<_> =
                    holders.clone().map(|rank| read(rank, start * bytes..end * bytes)).collect();
                let outputs: Vec<&[u8]> = outputs.iter().map(Vec::as_slice).collect();
                let mut found = match sender {
                    Some(sender) => self.inputs.check_copies(sender, first, &outputs),
                    None => self.inputs.check(first, &outputs),
                };
                found.first = found.first.map(|it| Mismatch {
                    rank: holders.start + it.rank,
                    index: start + (it.index - first),
                    ..it
                });
                verdict.merge(found);
            }
        }
        verdict
    }

    fn stretches(&self) -> Vec<Stretch> {
        let (n, count) = (self.inputs.ranks, self.count);
        let block = |rank: usize| {
            let size = count / n as u64;
            rank as u64 * size..(rank as u64 + 1) * size
        };
        let stretch = |holders, place, sender, first| Stretch { holders, place, sender, first };
        let only = |rank: usize| rank..rank + 1;
        match self.kind {
            Kind::AllReduce => vec![stretch(0..n, 0..count, None, 0)],
            Kind::AllGather => (0..n).map(|s| stretch(0..n, block(s), Some(s), 0)).collect(),
            Kind::ReduceScatter => {
                (0..n).map(|r| stretch(only(r), block(0), None, block(r).start)).collect()
            }
            Kind::AllToAll => (0..n)
                .flat_map(|r| (0..n).map(move |s| (r, s)))
                .map(|(r, s)| stretch(only(r), block(s), Some(s), block(r).start))
                .collect(),
            Kind::Broadcast(root) => vec![stretch(0..n, 0..count, Some(root), 0)],
            Kind::Reduce(root) => vec![stretch(only(root), 0..count, None, 0)],
            Kind::SendRecv => {
                (0..n).map(|s| stretch(only((s + 1) % n), 0..count, Some(s), 0)).collect()
            }
        }
    }
}
