//! Running a fabric to its end: it completes, fails, stalls or is stopped.
//!
//! The run is inspected at times that depend only on the configuration, so it ends at the same
//! moment on every host and under every schedule.

use std::ops::ControlFlow;

use nvlsim_rtl_model::Time;
use nvlsim_traffic::Gpu;

use crate::watchdog::Watchdog;
use crate::{Fabric, Report, Status, Workload};

/// Inspections are this many link cycles apart, or this share of the time so far if that is more.
const INSPECTION_CYCLES: u64 = 1024;
const INSPECTION_SHARE: u64 = 256;

/// Why a run cannot go on.
#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) messages: Vec<String>,
}

/// An ending with `status`, if there are any `messages`.
fn end_if_any(status: Status, messages: Vec<String>) -> Result<(), Ending> {
    if messages.is_empty() { Ok(()) } else { Err(Ending { status, messages }) }
}

/// What looks for failures and stalls, and when.
pub(crate) struct Inspector {
    /// The time of the next inspection.
    pub(crate) due: Time,
    /// When the work began, for the time so far.
    origin: Time,
    watchdog: Watchdog,
    has_trouble: bool,
    has_background: bool,
}

impl Inspector {
    /// For packets of up to `flits`, or those of the workload if they are longer.
    pub(crate) fn new(fabric: &Fabric, flits: u16) -> Self {
        Self {
            due: fabric.next_inspection(Time::ZERO),
            origin: Time::ZERO,
            watchdog: Watchdog::new(&fabric.config, flits),
            has_trouble: fabric.config.has_link_trouble(),
            has_background: !fabric.config.workload.background().is_empty(),
        }
    }

    /// Inspects as often as at the start again, for work that begins in an idle fabric.
    pub(crate) fn begin_anew(&mut self, fabric: &Fabric) {
        self.origin = fabric.now();
        self.due = self.due.min(fabric.next_inspection(self.origin));
    }

    /// Whether anything can go wrong while no worker runs.
    pub(crate) fn has_idle_work(&self) -> bool {
        self.has_trouble || self.has_background
    }

    /// Ends a run that has failed or stalled. One that `is_done` cannot stall, but may have lost something.
    pub(crate) fn inspect(&mut self, fabric: &Fabric, is_done: bool) -> Result<(), Ending> {
        self.due = fabric.next_inspection(self.origin);
        end_if_any(Status::Failed, fabric.failures(self.has_trouble || is_done))?;
        if is_done {
            return end_if_any(Status::Failed, fabric.losses());
        }
        // A live fabric with nothing to do needs no routes.
        fabric.check_routes().or_else(|ending| fabric.is_done().then_some(()).ok_or(ending))?;
        end_if_any(Status::Stalled, self.watchdog.inspect(fabric).unwrap_or_default())
    }
}

impl Fabric {
    /// Runs to the end, and reports.
    ///
    /// `monitor` is called often, to drain probes and show progress. If it breaks, the run ends
    /// with [`Status::Timeout`].
    pub fn run(&mut self, monitor: impl FnMut(&mut Self) -> ControlFlow<()>) -> Report {
        match self.check_routes() {
            Ok(()) => self.run_with(&mut Inspector::new(self, 1), monitor),
            Err(Ending { status, messages }) => self.report(status, messages),
        }
    }

    pub(crate) fn run_with(
        &mut self,
        inspector: &mut Inspector,
        mut monitor: impl FnMut(&mut Self) -> ControlFlow<()>,
    ) -> Report {
        let mut run = || loop {
            self.advance(inspector.due, &mut monitor)?;
            self.stop_background_after_the_workload();
            if let Some(mut history) = self.history.take() {
                history.push((self.now(), self.gpus().map(Gpu::bytes_loaded).sum()));
                self.history = Some(history);
            }
            let is_done = self.is_done();
            inspector.inspect(self, is_done)?;
            if is_done {
                return end_if_any(Status::Mismatch, self.compare().findings);
            }
        };
        match run() {
            Ok(()) => self.report(Status::Ok, self.missed_link_faults()),
            Err(Ending { status, messages }) => self.report(status, messages),
        }
    }

    fn next_inspection(&self, origin: Time) -> Time {
        let step = self.config.hardware.link.flit_time() * INSPECTION_CYCLES;
        let share = Time::from_fs((self.now() - origin).as_fs() / INSPECTION_SHARE);
        self.now().saturating_add(step.max(share))
    }

    /// Runs every edge before `end`, and calls `monitor` on the way.
    pub(crate) fn advance(
        &mut self,
        end: Time,
        monitor: &mut impl FnMut(&mut Self) -> ControlFlow<()>,
    ) -> Result<(), Ending> {
        let cycles = INSPECTION_CYCLES.min(self.monitor_cycles);
        let slice = self.config.hardware.link.flit_time() * cycles;
        while self.now() < end {
            let pause = end.min(self.simulation.next_edge().saturating_add(slice));
            let is_asked = (self.now() + Time::INSTANT..pause).contains(&self.appointment);
            self.simulation.run_until(if is_asked { self.appointment } else { pause });
            if monitor(self).is_break() {
                let done = self.completion() * 100.0;
                let message = format!(
                    "stopped at {} of simulated time, with {done:.0}% of the work issued",
                    self.now()
                );
                return end_if_any(Status::Timeout, vec![message]);
            }
        }
        Ok(())
    }

    /// Ends a run for which the manager has found no routes.
    pub(crate) fn check_routes(&self) -> Result<(), Ending> {
        end_if_any(Status::Failed, self.simulation[self.manager].failure.iter().cloned().collect())
    }

    /// Has the run call its monitor at exactly `time` too, if it gets there. That changes no result.
    /// Only the last time given counts.
    pub fn call_monitor_at(&mut self, time: Time) {
        self.appointment = time;
    }

    /// How much of the workload is done, from 0 to 1.
    pub fn completion(&self) -> f64 {
        if let Some(progress) = self.progress {
            return progress;
        }
        let (done, all) = match self.config.workload.main() {
            Workload::Collective(it) => (
                self.gpus().map(Gpu::bytes_moved).sum::<u64>() as f64,
                it.schedule.outline().moved_bytes as f64 * f64::from(it.operation().ranks()),
            ),
            Workload::Copy(copies) => {
                (self.gpus().map(Gpu::bytes_moved).sum::<u64>() as f64, copies.moved_bytes() as f64)
            }
            Workload::Script(script) => {
                let outcomes = self.gpus().flat_map(Gpu::outcomes);
                (
                    outcomes.filter(|it| it.done_at.is_some()).count() as f64,
                    script.steps.len() as f64,
                )
            }
            _ => (self.now().as_us(), self.finished_at().unwrap_or_default().as_us()),
        };
        if all > 0.0 { (done / all).min(0.99) } else { 0.0 }
    }

    /// When the last GPU's part in the main workload ends, once that is known.
    pub(crate) fn finished_at(&self) -> Option<Time> {
        self.gpus()
            .try_fold(self.least_duration, |latest, gpu| Some(latest.max(gpu.finished_at()?)))
    }

    fn has_finished(&self) -> bool {
        self.finished_at().is_some_and(|time| time <= self.now())
    }

    pub(crate) fn is_done(&self) -> bool {
        self.has_finished() && self.is_drained()
    }

    /// No GPU can know that the others have finished, so the boards are told from outside.
    fn stop_background_after_the_workload(&mut self) {
        if self.has_background_running() && self.has_finished() {
            let now = self.now();
            self.boards.iter().for_each(|&board| self.simulation[board].stop_background(now));
        }
    }

    pub(crate) fn has_background_running(&self) -> bool {
        !self.config.workload.background().is_empty() && self.background_end() == Time::NEVER
    }

    /// Whether no packet is left anywhere.
    pub(crate) fn is_drained(&self) -> bool {
        self.gpus().all(Gpu::is_empty)
            && self.switches().all(|switch| switch.is_empty())
            && self.links().all(|[a, b]| a.has_delivered_to(b) && b.has_delivered_to(a))
    }

    /// Why a run that has drained has failed all the same.
    fn losses(&self) -> Vec<String> {
        // A tamper that never struck would make a passing check look like proof.
        let tampers = self
            .gpus()
            .enumerate()
            .flat_map(|(id, gpu)| gpu.pending_tampers().iter().map(move |it| (id, it.packet)));
        let mut losses: Vec<String> = tampers
            .map(|(id, packet)| {
                format!("a fault never struck: gpu{id} received no packet {packet}")
            })
            .collect();
        let received: u64 =
            self.boards.iter().map(|&board| self.simulation[board].messages_received()).sum();
        let lost = self.gpus().map(Gpu::messages_sent).sum::<u64>().saturating_sub(received);
        // A message that a tamper dropped is the scoreboard's to find.
        if lost > 0 && self.config.tampers.is_empty() {
            let ends = self.config.hardware.topology.links.iter().zip(self.links());
            let failed =
                ends.filter(|(_, ends)| ends.iter().any(|end| end.counters().link_downs > 0));
            let failed: Vec<String> = failed.map(|(ends, _)| ends[0].to_string()).collect();
            losses.push(format!(
                "{lost} one-way messages were lost with {}; they have no response, so they cannot be sent again",
                failed.join(", ")
            ));
        }
        losses.extend(self.overflows());
        losses.extend(
            self.simulation[self.manager]
                .failure
                .clone()
                .filter(|_| self.gpus().any(|gpu| gpu.messages_sent() > 0)),
        );
        losses
    }

    /// The faults on links that the run ended without meeting.
    fn missed_link_faults(&self) -> Vec<String> {
        let hardware = &self.config.hardware;
        let missed = hardware.topology.links.iter().zip(&hardware.links).zip(self.links()).filter(
            |((_, link), ends)| {
                link.params.events.last().is_some_and(|event| event.at >= self.now())
                    || ends.iter().any(|end| end.pending_flips() > 0)
            },
        );
        missed
            .map(|((ends, _), _)| {
                format!("the run ended at {} before a fault on {} struck", self.now(), ends[0])
            })
            .collect()
    }

    /// Reading every link is most of the work of a quiet run on a large system, so it is optional.
    pub(crate) fn failures(&self, reads_links: bool) -> Vec<String> {
        let escapes = self
            .link_ends()
            .take_while(|_| reads_links)
            .filter(|(_, link)| link.counters().crc_escapes > 0);
        let escapes =
            escapes.map(|(end, _)| format!("{end} accepted corrupted bits that passed the CRC"));
        let gpus = self.gpus().filter_map(|gpu| Some(format!("{} {}", gpu.name(), gpu.failure()?)));
        let switches = self.named_switches().filter(|(_, switch)| switch.discarded() > 0);
        let switches = switches
            .map(|(id, _)| format!("{id} got a packet with no route, or a response to no request"));
        let allocators = self.named_switches();
        let allocators = allocators.filter_map(|(id, it)| Some(format!("{id} {}", it.failure()?)));
        let too_long = (self.now() > Time::HORIZON)
            .then(|| "the run passed the limit of an hour of simulated time".to_owned());
        escapes.chain(gpus).chain(switches).chain(allocators).chain(too_long).collect()
    }
}
