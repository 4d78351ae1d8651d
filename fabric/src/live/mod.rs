//! A fabric that starts idle, and takes operations while it runs.
//!
//! No GPU can know that the others have finished an operation, so the fabric is paused and looked at
//! from outside. The pauses are no further apart than the library's launch time, which every program
//! starts with. An operation that follows another is therefore never late: its launch is shortened.

mod admission;
mod checker;
mod transfer;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use nvlsim_rtl_model::Time;
use nvlsim_traffic::Memory;

use self::admission::{Running, Waiting};
pub use self::checker::{Checker, Judgement};
pub use self::transfer::Transfer;
use crate::config::Hardware;
pub(crate) use crate::extrapolation::Grain;
use crate::jobs::live_job;
use crate::routing::Plan;
pub(crate) use crate::run::Ending;
use crate::run::Inspector;
use crate::{Config, Fabric, Report};

pub(crate) struct Live {
    fabric: Fabric,
    grain: Grain,
    /// The machine that the grain stands for.
    hardware: Hardware,
    inspector: Inspector,
    checker: Option<Arc<dyn Checker>>,
    /// The most time between two looks for operations that have ended.
    look: Time,
    /// In order of their times.
    waiting: VecDeque<Waiting>,
    running: Vec<Running>,
    /// For each GPU and device, the latest end of an operation on it.
    freed_at: Vec<Time>,
    /// The operations so far, and the most that they raise a flag to.
    started: u64,
    highest_signal: u64,
}

impl Live {
    /// An idle fabric for any of `transfers`, in packets or bursts by `grain`. Of the workload of
    /// `config` only the background runs, but its needs must cover those of `transfers`, apart from
    /// multicast groups. With `workload.check` and a [`Checker`], packets carry data.
    pub(crate) fn new(config: &Config, transfers: &[&Transfer], grain: Grain) -> Self {
        let true_hardware = config.hardware.clone();
        let mut config = grain.apply(config, transfers);
        let groups = config.needs.groups.len();
        for transfer in transfers.iter().filter(|it| it.multicasts()) {
            if transfer.groups().iter().any(|it| config.needs.group_of(it).is_none()) {
                transfer.add_needs(&mut config.needs);
            }
        }
        let hardware = &config.hardware;
        if config.needs.groups.len() > groups {
            let capacity = hardware.capacity_at_start();
            config.plan = Plan::new(&hardware.topology, &config.needs, &config.rules, &capacity);
        }
        let memory = || config.check.then(Memory::default);
        let mut fabric = Fabric::build(&config, |gpu| live_job(&config, gpu, memory()), None);
        fabric.packets_per_record = grain.has_bursts().then_some(grain.scales().1);
        let launch = transfers.iter().map(|it| it.library().launch).min().unwrap_or_default();
        let longest = transfers.iter().map(|it| it.longest_packet(hardware));
        Self {
            inspector: Inspector::new(&fabric, longest.max().unwrap_or(1)),
            fabric,
            grain,
            hardware: true_hardware,
            checker: config.checker.clone().filter(|_| config.check),
            look: launch.max(hardware.link.latency).max(hardware.link.flit_time()),
            waiting: VecDeque::new(),
            running: Vec::new(),
            freed_at: vec![Time::ZERO; hardware.topology.endpoints().count()],
            started: 0,
            highest_signal: 0,
        }
    }

    pub(crate) fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    /// For starting and draining probes.
    pub(crate) fn fabric_mut(&mut self) -> &mut Fabric {
        &mut self.fabric
    }

    /// Whether no operation runs or waits.
    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty() && self.waiting.is_empty()
    }

    /// Has `transfer` start at `at`, or as soon after as its GPUs have workers and room for it. `at`
    /// may be in the future, or as far in the past as [`run_until`](Self::run_until) overshoots.
    pub(crate) fn launch(&mut self, id: u32, transfer: &Transfer, at: Time) {
        let transfer = self.grain.fit(&self.hardware, transfer);
        let place = self.waiting.partition_point(|it| it.at <= at);
        self.waiting.insert(place, Waiting::new(id, transfer, at));
    }

    /// Runs to `limit`, or until soon after an operation has ended: within the library's launch
    /// time, or a link's latency if that is longer. Returns those that have ended, with their exact
    /// times, in order. An idle fabric with a limit of [`Time::NEVER`] returns at once.
    pub(crate) fn run_until(
        &mut self,
        limit: Time,
        mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
    ) -> Result<Vec<(u32, Time)>, Ending> {
        loop {
            self.admit();
            let (now, is_busy) = (self.fabric.now(), !self.running.is_empty());
            if is_busy {
                self.fabric.check_routes()?;
            }
            if now >= limit || (limit == Time::NEVER && self.is_idle()) {
                return Ok(Vec::new());
            }
            let next = self.waiting.get(self.waiting.partition_point(|it| it.at <= now));
            let pause = next.map_or(limit, |it| it.at.min(limit));
            // Only faults and background traffic can go wrong in a fabric without operations.
            let pause = match (is_busy, self.inspector.has_idle_work()) {
                (true, _) => pause.min(now.saturating_add(self.look)).min(self.inspector.due),
                (false, true) => pause.min(self.inspector.due),
                (false, false) => pause,
            };
            self.fabric.advance(pause, &mut monitor)?;
            if pause >= self.inspector.due {
                self.inspector.inspect(&self.fabric, false)?;
            }
            let ended = self.retire();
            if !ended.is_empty() {
                return Ok(ended);
            }
        }
    }

    /// Ends a workload that took until `end`: lets all operations and the background finish, and
    /// reports. A wrong result of any operation makes it a mismatch.
    pub(crate) fn finish(
        &mut self,
        end: Time,
        mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
    ) -> Report {
        while !self.is_idle() || self.fabric.now() < end {
            let limit = if self.is_idle() { end } else { Time::NEVER };
            if let Err(Ending { status, messages }) = self.run_until(limit, &mut monitor) {
                return self.fabric.report(status, messages);
            }
        }
        self.fabric.least_duration = end;
        self.inspector.begin_anew(&self.fabric);
        self.fabric.run_with(&mut self.inspector, monitor)
    }
}

#[cfg(test)]
mod tests;
