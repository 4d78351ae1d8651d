//! The driver's answer to a batch of page faults: which parts of a range it migrates.
//!
//! The range is cut into blocks, each a binary tree of leaves. A fault takes its leaf, and then the
//! largest subtree around it that is more than a threshold full. Nothing is ever evicted.

use std::ops::Range;

/// Which leaves of a managed range are on the GPU.
pub(super) struct Residency {
    is_resident: Vec<bool>,
    leaf_bytes: u64,
    /// A power of two.
    block_leaves: usize,
    threshold_pct: u64,
}

impl Residency {
    /// A range of `bytes` of which nothing is resident.
    pub(super) fn new(
        bytes: u64,
        (leaf_bytes, block_bytes): (u64, u64),
        threshold_pct: u64,
    ) -> Self {
        Self {
            is_resident: vec![false; bytes.div_ceil(leaf_bytes) as usize],
            leaf_bytes,
            block_leaves: (block_bytes / leaf_bytes) as usize,
            threshold_pct,
        }
    }

    pub(super) fn holds(&self, offset: u64) -> bool {
        self.is_resident[(offset / self.leaf_bytes) as usize]
    }

    /// Serves faults at these offsets, and returns the leaves that migrate, in order.
    pub(super) fn serve(&mut self, faults: &[u64]) -> Vec<Range<u64>> {
        let mut leaves: Vec<_> = faults.iter().map(|it| (it / self.leaf_bytes) as usize).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves.iter().for_each(|&leaf| self.is_resident[leaf] = true);
        // What one fault prefetches does not count towards the threshold of another in its batch.
        let subtrees: Vec<_> = leaves.iter().map(|&leaf| self.subtree(leaf)).collect();
        for leaf in subtrees.into_iter().flatten() {
            if !std::mem::replace(&mut self.is_resident[leaf], true) {
                leaves.push(leaf);
            }
        }
        leaves.sort_unstable();
        let start = |leaf: usize| leaf as u64 * self.leaf_bytes;
        leaves.into_iter().map(|leaf| start(leaf)..start(leaf + 1)).collect()
    }

    /// The largest subtree around `leaf` that is over the threshold, or else the leaf.
    fn subtree(&self, leaf: usize) -> Range<usize> {
        let around = |level: u32| {
            let first = leaf >> level << level;
            first..self.is_resident.len().min(first + (1 << level))
        };
        let is_over = |leaves: &Range<usize>| {
            let resident = self.is_resident[leaves.clone()].iter().filter(|&&it| it).count();
            100 * resident as u64 > self.threshold_pct * leaves.len() as u64
        };
        (1..=self.block_leaves.ilog2()).rev().map(around).find(is_over).unwrap_or(around(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAF: u64 = 64 << 10;

    /// The leaves that each fault brings in when one thread walks through `leaves`.
    fn walk(leaves: u64, threshold_pct: u64) -> Vec<usize> {
        let mut residency = Residency::new(leaves * LEAF, (LEAF, 32 * LEAF), threshold_pct);
        let fault = |at| (!residency.holds(at)).then(|| residency.serve(&[at]).len());
        (0..leaves).map(|leaf| leaf * LEAF).filter_map(fault).collect()
    }

    #[test]
    fn a_walk_migrates_twice_as_much_each_time_and_starts_over_in_each_block() {
        assert_eq!(walk(64, 51), [1, 1, 2, 4, 8, 16, 1, 1, 2, 4, 8, 16]);
        assert_eq!(walk(37, 51), [1, 1, 2, 4, 8, 16, 1, 1, 3]);
        assert_eq!(walk(32, 100), [1; 32]);
        assert_eq!(walk(64, 1), [32, 32]);
    }

    #[test]
    fn a_batch_takes_a_block_only_if_its_own_faults_fill_more_than_half() {
        let migrated = |leaves: u64| {
            let faults: Vec<_> = (0..leaves).map(|it| (2 * it % 32 + it / 16) * LEAF).collect();
            Residency::new(32 * LEAF, (LEAF, 32 * LEAF), 51).serve(&faults).len()
        };
        assert_eq!([16, 17].map(migrated), [16, 32]);
    }
}
