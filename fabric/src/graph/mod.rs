//! Running a graph of compute and communication. See `docs/workloads.md`.
//!
//! A [scheduler] outside the fabric starts each op. Every different transfer is first run [alone], and
//! those that meet compete in [episodes], or as [flows] if that would take too long. A run that must be exact is [whole] instead.

mod alone;
mod beyond;
mod episodes;
mod exposure;
mod flows;
mod replay;
mod results;
mod scheduler;
mod sites;
mod totals;
mod whole;

use std::ops::ControlFlow;

use nvlsim_traffic::collective::Algorithm;
use nvlsim_workload::OpId;

use self::alone::Survey;
use self::episodes::Episodes;
use self::flows::Flows;
use self::replay::Stage;
use self::results::Results;
use self::scheduler::Scheduler;
use self::sites::Sites;
use self::totals::Totals;
pub use self::whole::WholeGraphRun;
use crate::keys::workload::Sharing;
use crate::live::Ending;
use crate::outside::roce::Tally;
use crate::{Config, Fabric, GraphWorkload, Metric, Report, Status, Transfer, Workload};

/// The records that a graph's episodes may pass through a switch, unless `workload.sharing` is set.
const BUDGET: f64 = 20e6;
const OVER_BUDGET: &str = "too many transfers overlap to simulate them together, so they share \
    links as steady flows; `workload.sharing = \"packets\"` simulates them, slowly";
const FLOWS_ON_ROCE: &str = "flows share links fairly, so transfers that compete cause no pauses \
    and no marks; `workload.sharing = \"packets\"` simulates those";

/// The caller's monitor, which sees the whole graph's progress in each fabric.
struct Watch<'a> {
    monitor: &'a mut dyn FnMut(&mut Fabric) -> ControlFlow<()>,
    progress: f64,
}

impl Watch<'_> {
    fn reach(&mut self, progress: f64) {
        self.progress = progress.min(0.99);
    }

    fn call(&mut self, fabric: &mut Fabric) -> ControlFlow<()> {
        fabric.progress = Some(self.progress);
        (self.monitor)(fabric)
    }
}

/// A transfer in the words of a report.
struct Description {
    kind: &'static str,
    /// Its algorithm and its protocol.
    method: [&'static str; 2],
    bytes: u64,
    /// The bytes that its bus bandwidth counts.
    bus_bytes: f64,
}

fn describe(transfer: &Transfer) -> Description {
    match transfer {
        Transfer::Collective(it) => {
            let operation = it.operation();
            Description {
                kind: operation.kind.name(),
                method: [it.schedule.algorithm.name(), it.schedule.protocol.name()],
                bytes: operation.bytes,
                bus_bytes: operation.bytes as f64 * operation.kind.bus_factor(operation.ranks()),
            }
        }
        Transfer::Exchange(it) => {
            let (sizes, flavour) = (&it.schedule.sizes, it.schedule.flavour);
            let receivers = it.schedule.sharers();
            Description {
                kind: flavour.name(),
                method: [Algorithm::Direct.name(), it.schedule.protocol.name()],
                bytes: it.schedule.size_bytes(),
                bus_bytes: sizes.crossing() as f64 / receivers as f64,
            }
        }
    }
}

/// A fabric whose links have taken their states, which they do at the first edge of their clocks.
fn idle_fabric(config: &Config) -> Fabric {
    let mut fabric = Fabric::new(config);
    fabric.simulation.run_until(config.hardware.link.flit_time());
    fabric
}

/// The run of a configuration whose workload is a graph.
pub struct GraphRun<'a> {
    config: &'a Config,
    workload: &'a GraphWorkload,
}

impl Config {
    /// Its run, if its workload is a graph. A [`Fabric`] cannot run a graph by itself.
    pub fn graph_run(&self) -> Option<GraphRun<'_>> {
        let Workload::Graph(workload) = self.workload.main() else { return None };
        Some(GraphRun { config: self, workload })
    }
}

impl<'a> GraphRun<'a> {
    /// The same run in one fabric, packet by packet, for those who listen to it.
    pub fn whole(&self) -> WholeGraphRun<'a> {
        WholeGraphRun::new(self.config, self.workload)
    }

    /// A report with every name that a run's has.
    pub fn blank(&self) -> Report {
        let (config, workload) = (self.config, self.workload);
        let mut report = Fabric::new(config).report(Status::Ok, Vec::new());
        let scheduler = &Scheduler::new(workload);
        Results { config, workload, scheduler, alone: &[], simulated: 0 }.add_to(&mut report);
        report
    }

    /// Runs it, simulating nothing twice unless it [must be exact](Config::exact_because).
    /// `monitor` is as for [`Fabric::run`].
    pub fn run(&self, mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>) -> Report {
        let (config, workload) = (self.config, self.workload);
        if config.exact_because().is_some() {
            return self.whole().run(monitor);
        }
        let watch = &mut Watch { monitor: &mut monitor, progress: 0.0 };
        let (mut sites, mut totals) = (Sites::new(config), Totals::new(config));
        let mut scheduler = Scheduler::new(workload);
        let survey = match Survey::new((config, workload), &mut sites, &mut totals, watch) {
            Ok(survey) => survey,
            Err(ending) => return self.unfinished(ending, &scheduler),
        };
        let budget = if workload.sharing.is_some() { f64::INFINITY } else { BUDGET };
        let stage = Stage::new(config, workload, budget);
        let mut episodes = Episodes::new(stage, &survey.transfers, sites);
        let played = (workload.sharing != Some(Sharing::Flows))
            .then(|| scheduler.run(&mut episodes, watch))
            .filter(|_| !episodes.stage.is_spent());
        let (stage, mut tally, has_flows) = (episodes.stage, episodes.tally, played.is_none());
        let outcome = played.unwrap_or_else(|| {
            scheduler = Scheduler::new(workload);
            scheduler.run(&mut Flows::new(config, &survey.transfers), watch)
        });
        if let Err(ending) = outcome {
            return self.unfinished(ending, &scheduler);
        }
        let mut report = totals.report(config, scheduler.now);
        if has_flows {
            let transfers =
                (0..workload.graph().ops.len() as OpId).filter_map(|op| workload.transfer_of(op));
            tally = transfers.fold(Tally::default(), |sum, it| sum + survey.transfers[it].tally);
        }
        tally.replace_in(&mut report);
        report.messages.clone_from(&survey.warnings);
        let warnings =
            stage.warnings.iter().filter(|it| !has_flows && !survey.warnings.contains(it));
        report.messages.extend(warnings.cloned());
        let caveat = match has_flows {
            true => config.hardware.roce().map(|_| FLOWS_ON_ROCE.to_owned()),
            false => tally.caveat().filter(|it| stage.has_bursts && !survey.warnings.contains(it)),
        };
        report.messages.extend(caveat);
        let is_extrapolated = survey.is_extrapolated || stage.has_bursts || has_flows;
        report.set_metric("extrapolated", Metric::Flag(is_extrapolated));
        let (alone, simulated) = (&survey.transfers[..], survey.runs + stage.launches);
        Results { config, workload, scheduler: &scheduler, alone, simulated }.add_to(&mut report);
        if stage.is_spent() {
            report.notices.push(OVER_BUDGET.to_owned());
            report.messages.push(OVER_BUDGET.to_owned());
        }
        report
    }

    /// The ops that ended, on a fabric that counted nothing.
    fn unfinished(&self, ending: Ending, scheduler: &Scheduler<'_>) -> Report {
        let (config, workload) = (self.config, self.workload);
        let mut report = idle_fabric(config).report(ending.status, ending.messages);
        Results { config, workload, scheduler, alone: &[], simulated: 0 }.add_to(&mut report);
        report
    }
}
