//! Transfers' times. Competition is not modelled yet: each takes its time alone.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

use super::alone::Alone;
use super::scheduler::Network;
use super::{Ending, Watch};

pub(super) struct Episodes<'a> {
    alone: &'a [Alone],
    ends: BinaryHeap<Reverse<(Time, OpId, usize)>>,
    pub(super) has_met: bool,
}

impl<'a> Episodes<'a> {
    pub(super) fn new(alone: &'a [Alone]) -> Self {
        Self { alone, ends: BinaryHeap::new(), has_met: false }
    }
}

impl Network for Episodes<'_> {
    fn start(&mut self, op: OpId, transfer: usize, at: Time) {
        let alone = &self.alone[transfer];
        self.has_met |= self.ends.iter().any(|it| self.alone[it.0.2].site.meets(&alone.site));
        self.ends.push(Reverse((at.saturating_add(alone.time), op, transfer)));
    }

    fn next_end(&mut self, limit: Time, _: &mut Watch<'_>) -> Result<Option<(Time, OpId)>, Ending> {
        let is_due = self.ends.peek().is_some_and(|it| it.0.0 <= limit);
        Ok(is_due.then(|| self.ends.pop()).flatten().map(|Reverse((time, op, _))| (time, op)))
    }
}
