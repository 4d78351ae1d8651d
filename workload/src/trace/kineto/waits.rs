//! Infers what each kernel waited for, which a profile does not record, from when things happened.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::Kernel;

/// A kernel that was launched this long before another ended was not late for lack of its launch.
const LAUNCH_NS: u64 = 10_000;
/// How many ended kernels are searched for one that was launched earlier.
const SEARCHED: usize = 1024;
/// How many ended transfers a kernel may wait for.
const TRANSFERS: usize = 8;

/// Takes kernels in the order of their starts.
#[derive(Default)]
pub(super) struct Waits {
    last_of_stream: HashMap<u16, usize>,
    running: BinaryHeap<Reverse<(u64, usize)>>,
    /// In the order of their ends.
    ended_compute: Vec<usize>,
    ended_transfers: Vec<usize>,
    /// Of the latest kernel that computes.
    last_start: Option<u64>,
}

impl Waits {
    /// The earlier kernels that `kernels[index]` waited for.
    pub fn of(&mut self, kernels: &[Kernel], index: usize) -> Vec<usize> {
        let kernel = &kernels[index];
        while let Some(&Reverse((_, ended))) =
            self.running.peek().filter(|it| it.0.0 <= kernel.start)
        {
            self.running.pop();
            match kernels[ended].call {
                Some(_) => self.ended_transfers.push(ended),
                None => self.ended_compute.push(ended),
            }
        }
        self.running.push(Reverse((kernel.end, index)));

        let before = self.last_of_stream.insert(kernel.stream, index);
        let was_idle = |at: u64| before.is_none_or(|before| kernels[before].end <= at);
        let is_earlier = |other: &usize| kernels[*other].correlation <= kernel.correlation;
        let mut waits = Vec::from_iter(before);
        // PyTorch makes NCCL's stream wait for the compute that was launched before the call.
        let compute = self.ended_compute.iter().rev().take(SEARCHED).copied().find(is_earlier);
        waits.extend(compute.filter(|&it| kernel.call.is_some() || was_idle(kernels[it].end)));
        for transfer in
            self.ended_transfers.iter().rev().take(TRANSFERS).copied().filter(is_earlier)
        {
            let Kernel { start, end, .. } = kernels[transfer];
            let was_queued = kernel.launched.is_none_or(|at| at.saturating_add(LAUNCH_NS) <= end);
            let was_blocking = self.last_start.is_none_or(|last| last <= start);
            if was_idle(end) && (was_queued || was_blocking) {
                waits.push(transfer);
            }
        }
        if kernel.call.is_none() {
            self.last_start = Some(kernel.start);
        }
        waits
    }
}
