//! Runs a fabric with checkers listening: a [`Scoreboard`] for delivery, a shadow memory for loads,
//! stores and atomics, and the golden reference for all arithmetic. The link protocol's rules,
//! functional [`Coverage`] and a [`Wave`] listen to the probes. The property tests of the
//! whole model are this crate's tests.

mod collective;
mod coverage;
mod exchange;
mod findings;
mod ledger;
mod link_rules;
mod listeners;
mod multicast;
mod scoreboard;
mod shadow;
pub mod stress;
mod timeline;
mod transfers;
mod wave;

use std::ops::ControlFlow;
use std::sync::Arc;

use nvlsim_fabric::{Config, Error, Fabric, Report, Status, WholeGraphRun, Workload};
use nvlsim_reference::Verdict;

use crate::collective::CollectiveChecker;
pub use crate::coverage::{Bin, Coverage};
use crate::ledger::Ledger;
pub use crate::listeners::Recordings;
use crate::listeners::{Listeners, end_timeline};
pub use crate::scoreboard::Scoreboard;
pub use crate::timeline::{Timeline, TimelineFile, TimelineOptions};
use crate::transfers::TransferChecker;
pub use crate::wave::{Wave, WaveError, WaveOptions};

/// Builds and runs `config`, checks its data if it asks for that, and holds it to its `[expect]`.
///
/// `monitor` is called often. If it breaks, the run ends with [`Status::Timeout`].
///
/// # Errors
///
/// If `[expect]` names something that the run does not report. The run then does not start.
pub fn run(
    config: &Config,
    monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    record(config, Recordings::default(), monitor)
}

/// As [`run`], into `recordings` that were created for `config`, and which it ends. A run with any
/// is never extrapolated, but for a graph with only a timeline. If a file cannot be written, it stops with [`Status::Failed`].
///
/// # Errors
///
/// As [`run`].
pub fn record(
    config: &Config,
    recordings: impl Into<Recordings>,
    monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    let mut listeners = Listeners::new(config, recordings.into());
    let timeline = listeners.take_timeline_of_ops(config);
    let mut report = run_with(config, &mut listeners, monitor)?;
    end_timeline(timeline.or(listeners.timeline), None, &mut report);
    Ok(report)
}

/// Refuses what [`run`] would refuse, so that a caller can know before it replaces a file.
///
/// # Errors
///
/// As [`run`].
pub fn check_expectations(config: &Config) -> Result<(), Error> {
    config.check_expectations(|| {
        let mut blank = match config.graph_run() {
            Some(graph) => graph.blank(),
            None => Fabric::new(config).report(Status::Ok, Vec::new()),
        };
        if let Some(checker) = collective_checker(config).filter(|_| config.is_checked()) {
            checker.add_errors(&Verdict::default(), &mut blank);
        }
        Listeners::new(config, Recordings::default()).add_to(config, &mut blank);
        blank
    })
}

fn collective_checker(config: &Config) -> Option<CollectiveChecker<'_>> {
    match config.workload().main() {
        Workload::Collective(it) if config.is_checked() || it.inputs.is_some() => {
            Some(CollectiveChecker::new(it, config.seed()))
        }
        _ => None,
    }
}

fn run_with(
    config: &Config,
    listeners: &mut Listeners,
    mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    check_expectations(config)?;
    let checked =
        config.graph_run().map(|_| config.clone().with_checker(Arc::new(TransferChecker)));
    if let Some(graph) = checked.as_ref().and_then(Config::graph_run) {
        let mut report = match config.is_checked() || !listeners.is_empty() {
            true => run_whole_graph(config, graph.whole(), listeners, monitor),
            false => graph.run(|fabric| monitor(fabric)),
        };
        report.unmet = config.unmet_expectations(&report);
        return Ok(report);
    }
    let checker = collective_checker(config);
    if let Some(extrapolation) = config.extrapolation().filter(|_| listeners.is_empty()) {
        let mut report = extrapolation.run(|fabric| monitor(fabric));
        report.unmet = config.unmet_expectations(&report);
        return Ok(report);
    }
    let mut fabric = match config.is_checked() || checker.is_some() {
        true => Fabric::with_data(config, |gpu| checker.as_ref()?.operand(gpu)),
        false => Fabric::new(config),
    };
    let mut ledger = config.is_checked().then(|| Ledger::new(config));
    listeners.start(&mut fabric);
    let mut report = fabric.run(|fabric| attend(fabric, &mut ledger, listeners, &mut monitor));
    if let Some(checker) = checker.filter(|_| has_drained(&report)) {
        report.outputs = checker.outputs(&fabric);
        if config.is_checked() {
            checker.check(&fabric, &mut report);
        }
    }
    conclude((config, &fabric), ledger, listeners, &mut report);
    report.unmet = config.unmet_expectations(&report);
    Ok(report)
}

fn run_whole_graph(
    config: &Config,
    mut graph: WholeGraphRun<'_>,
    listeners: &mut Listeners,
    mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Report {
    let mut ledger = config.is_checked().then(|| Ledger::new(config));
    listeners.start(graph.fabric());
    let mut report = graph.run(|fabric| attend(fabric, &mut ledger, listeners, &mut monitor));
    conclude((config, graph.fabric()), ledger, listeners, &mut report);
    report
}

/// Passes on what `fabric` has done since the last call.
fn attend(
    fabric: &mut Fabric,
    ledger: &mut Option<Ledger<'_>>,
    listeners: &mut Listeners,
    monitor: &mut impl FnMut(&Fabric) -> ControlFlow<()>,
) -> ControlFlow<()> {
    if let Some(ledger) = ledger {
        fabric.drain_messages().into_iter().for_each(|event| ledger.observe(event));
    }
    listeners.listen(fabric)?;
    monitor(fabric)
}

fn has_drained(report: &Report) -> bool {
    matches!(report.status, Status::Ok | Status::Mismatch)
}

/// Adds to `report` what those who attended the run found.
fn conclude(
    (config, fabric): (&Config, &Fabric),
    ledger: Option<Ledger<'_>>,
    listeners: &mut Listeners,
    report: &mut Report,
) {
    if let Some(mut ledger) = ledger {
        if has_drained(report) {
            ledger.finish(fabric);
        }
        ledger.add_to(report);
    }
    listeners.add_to(config, report);
    listeners.end_recordings(fabric, report);
}
