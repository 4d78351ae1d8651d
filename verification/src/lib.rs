//! Runs a fabric with checkers listening: a [`Scoreboard`] for messages, and the golden reference
//! for collectives. The property tests and snapshots of the whole model are this crate's tests.

mod collective;
mod scoreboard;

use std::ops::ControlFlow;

use nvlsim_fabric::{Collective, Config, Error, Fabric, Report, Status, Workload};
use nvlsim_traffic::MessageEvent;

use crate::collective::CollectiveChecker;
pub use crate::scoreboard::Scoreboard;

/// Builds and runs `config`, checks its data if it asks for that, and holds it to its `[expect]`.
///
/// `monitor` is called often. If it breaks, the run ends with [`Status::Timeout`].
///
/// # Errors
///
/// If `[expect]` names something that the run does not report. The run then does not start.
pub fn run(
    config: &Config,
    mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Result<Report, Error> {
    config.check_expectations(|| Fabric::new(config).report(Status::Ok, Vec::new()))?;
    let mut report = match config.workload() {
        Workload::Collective(collective) if config.is_checked() || collective.inputs.is_some() => {
            run_collective(config, collective, monitor)
        }
        Workload::Synthetic(_) if config.is_checked() => run_synthetic(config, monitor),
        _ => Fabric::new(config).run(|fabric| monitor(fabric)),
    };
    report.unmet = config.unmet_expectations(&report);
    Ok(report)
}

fn run_collective(
    config: &Config,
    collective: &Collective,
    mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>,
) -> Report {
    let checker = CollectiveChecker::new(collective, config.seed());
    let mut fabric = Fabric::with_data(config, |gpu| checker.operand(gpu));
    let mut report = fabric.run(|fabric| monitor(fabric));
    if report.status == Status::Ok {
        report.outputs = collective.inputs.is_some().then(|| checker.outputs(&fabric));
        if config.is_checked() {
            checker.check(&fabric, &mut report);
        }
    }
    report
}

fn run_synthetic(config: &Config, mut monitor: impl FnMut(&Fabric) -> ControlFlow<()>) -> Report {
    let mut scoreboard = Scoreboard::default();
    let mut report = Fabric::with_data(config, |_| None).run(|fabric| {
        for (time, gpu, event) in fabric.drain_messages() {
            match event {
                MessageEvent::Sent(message) => scoreboard.sent(message),
                MessageEvent::Delivered(message) => scoreboard.delivered(time, gpu, &message),
                _ => {}
            }
        }
        monitor(fabric)
    });
    if report.status == Status::Ok {
        scoreboard.finish();
    }
    report.set_metric("checked", scoreboard.checked().into());
    report.set_metric("wrong", scoreboard.wrong().into());
    if scoreboard.wrong() > 0 {
        report.status = Status::Mismatch;
        report.messages.extend_from_slice(scoreboard.findings());
    }
    report
}
