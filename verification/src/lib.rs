//! Runs a fabric with checkers listening: a [`Scoreboard`] for delivery, a shadow memory for loads,
//! stores and atomics, and the golden reference for all arithmetic. The link protocol's rules,
//! functional [`Coverage`] and a [`Wave`] listen to the probes. The property tests and snapshots
//! of the whole model are this crate's tests.

mod collective;
mod coverage;
mod findings;
mod ledger;
mod link_rules;
mod listeners;
mod multicast;
mod scoreboard;
mod shadow;
pub mod stress;
mod wave;

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Error, Fabric, Report, Status, Workload};
use nvlsim_reference::Verdict;

use crate::collective::CollectiveChecker;
pub use crate::coverage::{Bin, Coverage};
use crate::ledger::Ledger;
use crate::listeners::Listeners;
pub use crate::scoreboard::Scoreboard;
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
    record(config, None, monitor)
}

/// As [`run`], into a `wave` that was created for `config`. A run with one is never extrapolated,
/// and is stopped if the file cannot be written.
///
/// # Errors
///
/// As [`run`].
pub fn record(
    config: &Config,
    wave: Option<&mut Wave>,
    monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    run_with(config, &mut Listeners::new(config, wave), monitor)
}

fn run_with(
    config: &Config,
    listeners: &mut Listeners<'_>,
    mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    let checker = match config.workload().main() {
        Workload::Collective(it) if config.is_checked() || it.inputs.is_some() => {
            Some(CollectiveChecker::new(it, config.seed()))
        }
        _ => None,
    };
    config.check_expectations(|| {
        let mut blank = Fabric::new(config).report(Status::Ok, Vec::new());
        if let Some(checker) = checker.as_ref().filter(|_| config.is_checked()) {
            checker.add_errors(&Verdict::default(), &mut blank);
        }
        listeners.add_to(config, &mut blank);
        blank
    })?;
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
    let mut report = fabric.run(|fabric| {
        if let Some(ledger) = &mut ledger {
            fabric.drain_messages().into_iter().for_each(|event| ledger.observe(event));
        }
        listeners.listen(fabric)?;
        monitor(fabric)
    });
    let has_drained = matches!(report.status, Status::Ok | Status::Mismatch);
    if let Some(checker) = checker.filter(|_| has_drained) {
        report.outputs = checker.outputs(&fabric);
        if config.is_checked() {
            checker.check(&fabric, &mut report);
        }
    }
    if let Some(mut ledger) = ledger {
        if has_drained {
            ledger.finish(&fabric);
        }
        ledger.add_to(&mut report);
    }
    listeners.add_to(config, &mut report);
    report.unmet = config.unmet_expectations(&report);
    Ok(report)
}
