//! `nvlsim run`: one scenario.

use std::io::{self, Write};
use std::path::PathBuf;

use nvlsim::{Error, Metric, Report};
use nvlsim_fabric::Config;

use super::graph_tables::GraphTable;
use super::options::{Execution, Overrides};
use super::page::{Html, Page, Witness};
use super::runner::{Effort, Runs};
use super::{Outcome, runner, summary, warnings};

/// This many of the elements that a step loaded are shown. `--json` has more.
const VALUES_SHOWN: usize = 8;
/// The rows of each of a graph's tables.
const ROWS_SHOWN: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim run examples/all-reduce.toml --set link.ber=1e-6")]
pub(super) struct Args {
    /// The scenario file; without one, flags must give the system and the workload
    #[arg(value_name = "SCENARIO.toml", required_unless_present = "set")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    html: Html,
}

impl Args {
    /// The checked scenario. Settings that have no effect are warned of.
    pub(super) fn config(&self) -> Result<Config, Error> {
        self.config_with(&[])
    }

    /// The same, with each `(command, key, value)` set on behalf of a command.
    pub(super) fn config_with(&self, fixed: &[(&str, &str, &str)]) -> Result<Config, Error> {
        let mut scenario = self.overrides.on_file(self.scenario.as_deref())?;
        for (command, key, value) in fixed {
            scenario = scenario.set_by_flag(command, key, value)?;
        }
        if scenario.settings()?.is_set_by_user("sweep") {
            super::note(
                "note: this runs the scenario without its [sweep]; `nvlsim sweep` runs the study",
            );
        }
        let config = scenario.resolve()?;
        warnings::warn(std::slice::from_ref(&config));
        Ok(config)
    }

    /// Runs `config`, and prints it as JSON or else by `print`. `more` may add to its page.
    pub(super) fn simulate<W: Write>(
        &self,
        config: &Config,
        out: &mut W,
        mut print: impl FnMut(&mut W, &Config, &Report) -> io::Result<()>,
        more: impl FnOnce(Page, &Report) -> Page,
    ) -> Outcome {
        self.html.check()?;
        let runs = Runs { efforts: vec![Effort::of(config)], config: &|_| Ok(config.clone()) };
        let mut witness = Witness::default();
        let watch = |config: &_, report: &_| {
            if self.html.is_asked() {
                witness.offer(String::new(), config, report);
            }
        };
        let passed =
            runner::run_each(&runs, &self.execution, out, watch, |out, config, report| {
                print(out, config, report)?;
                writeln!(out)?;
                summary::print(out, "", "", report)
            })?;
        if let Some(report) = witness.report() {
            let name = self.scenario.as_ref().map(|file| file.display().to_string());
            let title = name.unwrap_or_else(|| "A run".to_owned()) + &witness.on_system();
            self.html.write(&title, |page| more(witness.add_to(page), report))?;
        }
        Ok(passed)
    }
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    args.simulate(&args.config()?, out, |out, _, report| details(out, report), |page, _| page)
}

fn details(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let width = report.metrics.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    writeln!(out, "{:width$}  {}", "status", report.status.name())?;
    for (name, metric) in &report.metrics {
        match metric {
            Metric::Number(number) if number.abs() >= 0.01 => {
                writeln!(out, "{name:width$}  {number:.3}")?
            }
            metric => writeln!(out, "{name:width$}  {metric}")?,
        }
    }
    for (rank, values) in report.outputs.iter().flatten().enumerate() {
        let values: Vec<String> = values.iter().map(Metric::to_string).collect();
        writeln!(out, "{:width$}  [{}]", format!("rank {rank}"), values.join(", "))?;
    }
    for (number, step) in (1..).zip(&report.steps) {
        let time = step.done_us.map_or("not done".to_owned(), |time| format!("{time:.3} us"));
        let address = step.address.as_deref().unwrap_or_default();
        let mut line = format!("{time:>10}  gpu{} {} {address}", step.gpu, step.op);
        if !step.values.is_empty() {
            let shown = step.values.iter().take(VALUES_SHOWN).map(Metric::to_string);
            let more = (step.values.len() > VALUES_SHOWN).then(|| "...".to_owned());
            line += &format!(" = [{}]", shown.chain(more).collect::<Vec<_>>().join(", "));
        }
        writeln!(out, "{:width$}  {}", format!("step {number}"), line.trim_end())?;
    }
    for table in GraphTable::all(report, ROWS_SHOWN) {
        writeln!(out)?;
        table.print(out)?;
    }
    Ok(())
}
