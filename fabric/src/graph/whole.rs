//! A whole graph in one fabric, packet by packet.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

use super::results::Results;
use super::scheduler::{Network, Scheduler};
use super::{Ending, Watch};
use crate::live::{Grain, Live};
use crate::{Config, Fabric, GraphWorkload, Report, Transfer};

/// The run of a graph in one fabric, whose time is the graph's.
pub struct WholeGraphRun<'a> {
    config: &'a Config,
    workload: &'a GraphWorkload,
    live: Live,
    /// The ends that the scheduler has not taken.
    ends: BTreeSet<(Time, OpId)>,
    launches: u64,
}

impl<'a> WholeGraphRun<'a> {
    pub(super) fn new(config: &'a Config, workload: &'a GraphWorkload) -> Self {
        let transfers: Vec<&Transfer> = workload.transfers.iter().map(|(it, _)| it).collect();
        let live = Live::new(config, &transfers, Grain::PACKETS);
        Self { config, workload, live, ends: BTreeSet::new(), launches: 0 }
    }

    /// Its fabric, for starting probes before the run and for reading after it.
    pub fn fabric(&mut self) -> &mut Fabric {
        self.live.fabric_mut()
    }

    /// Runs the graph, which can be done once. `monitor` is as for [`Fabric::run`].
    pub fn run(&mut self, mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>) -> Report {
        let (config, workload) = (self.config, self.workload);
        let watch = &mut Watch { monitor: &mut monitor, progress: 0.0 };
        let scheduler = &mut Scheduler::new(workload);
        let mut report = match scheduler.run(self, watch) {
            Ok(()) => self.live.finish(scheduler.now, |fabric| watch.call(fabric)),
            Err(Ending { status, messages }) => {
                let fabric = self.live.fabric_mut();
                scheduler.now = scheduler.now.max(fabric.now());
                fabric.least_duration = scheduler.now;
                fabric.report(status, messages)
            }
        };
        Results { config, workload, scheduler, alone: &[], simulated: self.launches }
            .add_to(&mut report);
        report
    }
}

impl Network for WholeGraphRun<'_> {
    fn start(&mut self, op: OpId, transfer: usize, at: Time) {
        self.live.launch(op, &self.workload.transfers[transfer].0, at);
        self.launches += 1;
    }

    fn next_end(
        &mut self,
        limit: Time,
        watch: &mut Watch<'_>,
    ) -> Result<Option<(Time, OpId)>, Ending> {
        loop {
            let first = self.ends.first().copied().filter(|&(end, _)| end <= limit);
            let bound = first.map_or(limit, |(end, _)| end);
            if self.live.fabric().now() >= bound || (bound > Time::HORIZON && self.live.is_idle()) {
                return Ok(first.inspect(|first| _ = self.ends.remove(first)));
            }
            let ended = self.live.run_until(bound, |fabric| watch.call(fabric))?;
            self.ends.extend(ended.into_iter().map(|(op, end)| (end, op)));
        }
    }
}
