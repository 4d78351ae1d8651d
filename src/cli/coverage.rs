//! `nvlsim coverage`: what some scenarios, taken together, never made a link or a switch do.

use std::io::Write;
use std::path::PathBuf;

use nvlsim_verification::Coverage;
use serde_json::json;

use super::options::{Execution, Overrides};
use super::{Outcome, note, results, runner, warnings};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim coverage examples/fence.toml examples/hot-spot.toml")]
pub(super) struct Args {
    /// The scenario files; without any, flags must give the system and the workload
    #[arg(value_name = "SCENARIO.toml", required_unless_present = "set")]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    execution: Execution,
}

pub(super) fn run(mut args: Args, out: &mut impl Write) -> Outcome {
    args.overrides.refuse_keys(&["measure.coverage"], "this command sets it; leave it out")?;
    let files = args.scenarios.iter().map(|file| Some(file.as_path()));
    let configs = files.chain(args.scenarios.is_empty().then_some(None)).map(|file| {
        args.overrides.on_file(file)?.set_by_flag("coverage", "measure.coverage", "true")?.resolve()
    });
    let configs = configs.collect::<Result<Vec<_>, _>>()?;
    warnings::warn(&configs);
    let json = std::mem::take(&mut args.execution.flags.json);
    let (mut coverage, mut reports) = (Coverage::default(), Vec::new());
    let mut files = args.scenarios.iter();
    let passed = runner::run_all(&configs, &args.execution, out, |_, _, report| {
        if let Some(file) = files.next().filter(|_| !report.passed()) {
            note(format_args!("error: {} did not pass; its hits still count", file.display()));
        }
        coverage.merge(&Coverage::of(report));
        reports.extend(json.then(|| report.clone()));
        Ok(())
    })?;
    if json {
        let holes: Vec<_> = coverage.holes().map(|bin| &bin.name).collect();
        results::print(out, json!({ "holes": holes }), &reports)?;
    } else {
        write!(out, "{coverage}")?;
    }
    Ok(passed)
}
