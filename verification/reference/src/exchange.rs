//! What an all-to-all with a size for each pair of ranks must leave in each rank's output.

use std::ops::Range;

use crate::check::{Mismatch, Verdict};
use crate::element::Type;
use crate::inputs::Inputs;

/// Outputs are compared this many bytes at a time.
const BATCH: u64 = 1 << 14;

/// One exchange of known bytes, laid out as MPI's `alltoallv` is with no gaps. A rank's input holds
/// its messages in the order of their receivers, and its output those to it in that of their senders.
#[derive(Clone, Debug)]
pub struct Exchange {
    inputs: Inputs,
    sizes: Vec<Vec<u64>>,
}

impl Exchange {
    /// An exchange of hashed bytes, in which rank `s` sends `sizes[s][r]` of them to rank `r`.
    ///
    /// # Panics
    ///
    /// If `sizes` is empty or not square.
    pub fn new(sizes: Vec<Vec<u64>>, seed: u64) -> Exchange {
        assert!(sizes.iter().all(|row| row.len() == sizes.len()), "the sizes are not square");
        Exchange { inputs: Inputs::bits(Type::U8, sizes.len(), seed), sizes }
    }

    /// What the ranks bring.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// The number of bytes in the output of `rank`.
    pub fn output_count(&self, rank: usize) -> u64 {
        self.sizes.iter().map(|row| row[rank]).sum()
    }

    /// Checks every output, as [`Collective::check`](crate::Collective::check) does.
    pub fn check(&self, read: impl Fn(usize, Range<u64>) -> Vec<u8>) -> Verdict {
        let (mut verdict, mut filled) = (Verdict::default(), vec![0; self.sizes.len()]);
        for (sender, row) in self.sizes.iter().enumerate() {
            let mut taken = 0;
            for (rank, &size) in row.iter().enumerate() {
                for done in (0..size).step_by(BATCH as usize) {
                    let (first, start) = (taken + done, filled[rank] + done);
                    let output = read(rank, start..start + BATCH.min(size - done));
                    let mut found = self.inputs.check_copies(sender, first, &[&output]);
                    found.first = found.first.map(|it| Mismatch {
                        rank,
                        index: start + (it.index - first),
                        ..it
                    });
                    verdict.merge(found);
                }
                taken += size;
                filled[rank] += size;
            }
        }
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_must_follow_those_of_earlier_senders() {
        let exchange = Exchange::new(vec![vec![1, 2], vec![0, 3]], 7);
        let sent = |rank, range: Range<u64>| -> Vec<u8> {
            range.map(|index| exchange.inputs().element(rank, index) as u8).collect()
        };
        let mut outputs = [sent(0, 0..1), [sent(0, 1..3), sent(1, 0..3)].concat()];
        let check = |outputs: &[Vec<u8>]| {
            exchange.check(|rank, it| outputs[rank][it.start as usize..it.end as usize].to_vec())
        };
        assert_eq!((check(&outputs).checked, check(&outputs).wrong), (6, 0));
        outputs[1][3] ^= 1;
        assert_eq!(check(&outputs).first.map(|it| (it.rank, it.index)), Some((1, 3)));
    }
}
