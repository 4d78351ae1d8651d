//! `nvlsim sweep`: a scenario at every combination of some keys' values.
//!
//! A [`Study`] numbers the points, and a [`Plan`] gives each an id that holds everything its result
//! depends on. [`run_points`] saves results in a [`Folder`] under those ids, and the tables and the
//! page are always made from what is saved. So it cannot matter who ran a point, or when.

mod axis;
mod folder;
mod plan;
mod print;
mod range;
mod record;
mod results;
mod slurm;
mod statistics;
mod study;
mod syntax;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nvlsim::{Scenario, Status};
use nvlsim_settings::{Layer, Level};

use self::folder::Folder;
use self::plan::{Plan, Sweep};
use self::record::Record;
use self::results::Results;
pub(super) use self::study::Study;
use super::options::{Execution, Overrides, RunFlags};
use super::page::Portrait;
use super::runner::{self, Runs};
use super::{Failure, Outcome, deadline, note};

const MAX_POINTS: usize = 100_000;
/// Checking the points may take this long under any `--timeout`, so that a short one leaves tables.
const GRACE: Duration = Duration::from_secs(5);

const AFTER_HELP: &str = "\
Values:
  100ns,250ns,1us     a list           0.1..0.9         steps of the last digit
  0ns..1us:250ns      linear           1KiB..1GiB       sizes double
  16..1024:x2         logarithmic      1e-9..1e-5       exponents go by tens

Examples:
  nvlsim sweep examples/all-reduce.toml --vary workload.size=4KiB..256KiB --out sizes
  nvlsim sweep examples/head-of-line.toml --vary switch.queues=fifo,voq --seeds 3 --out queues
  nvlsim sweep examples/head-of-line.toml --out radix \\
    --vary 'switch.ports=4..16:x2 with switch.buffer_flits=256..64:x2'
  nvlsim sweep examples/all-reduce.toml --out faults --case healthy \\
    --case 'one link: fault=[{target=\"gpu0.link3\", kind=\"down\"}]'

Run the same command again to resume. A scenario's [sweep] table takes the same text.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("timeout", |it| it.help("Stop after this much wall-clock time, such as 10min, and keep the points that are done")))]
pub(super) struct Args {
    /// The scenario file; without one, flags must give the system and the workload
    #[arg(value_name = "SCENARIO.toml", required_unless_present = "set")]
    scenario: Option<PathBuf>,
    /// The folder for results.csv and report.html: a new or empty one, or an earlier sweep's
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    study: study::Flags,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    slurm: slurm::Flags,
}

impl Args {
    /// The study in the scenario's `file`, with the flags over it.
    fn study(&self, file: Option<Layer>) -> Result<Study, Failure> {
        let scenario = file.into_iter().fold(Scenario::new(), Scenario::with_layer);
        Study::new(&self.overrides.on(scenario)?, &self.study)
    }
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let started = Instant::now();
    if let Some(submission) = &args.slurm.slurm_task {
        return slurm::task::run(args, submission);
    }
    let file = args.scenario.as_ref().map(|path| Layer::file(Level::Scenario, path)).transpose()?;
    let study = args.study(file.clone())?;
    if !study.varies() {
        let remedy =
            "pass --vary KEY=A,B,C, --case or --seeds, or give the scenario a [sweep] table";
        return Err(Failure::bad_input("sweep", "nothing is varied", remedy));
    }
    Folder::check(&args.out)?;
    args.slurm.check()?;
    let sweep = Sweep::new(study, args.flags)?;

    let waiting = args
        .flags
        .timeout
        .map(|limit| deadline::give_up_after(limit.max(GRACE), "any point was run"));
    let plan = Plan::new(&sweep, &(0..sweep.study.len()).collect::<Vec<_>>(), args.flags.threads());
    plan.check(&sweep)?;
    drop(waiting);

    let folder = Folder::open(&args.out)?;
    let pending = plan.pending(&sweep, &folder);
    let points = sweep.study.len();
    note(format_args!(
        "{points} point{}: {} to run, {} done already",
        if points == 1 { "" } else { "s" },
        pending.len(),
        plan.valid().count() - pending.len()
    ));
    if !pending.is_empty() {
        folder.withdraw_results()?;
    }
    let execution = Execution::from(args.flags.after(started));
    let request = slurm::Request {
        flags: &args.slurm,
        sweep: &sweep,
        folder: &folder,
        scenario: file.as_ref().map(Layer::contents),
        threads: args.flags.threads,
        deadline: args.flags.timeout.and_then(|limit| started.checked_add(limit)),
    };
    let ran_out = match args.slurm.slurm {
        true => request.run(&pending)?,
        false => run_points(&sweep, &folder, &pending, &execution)?,
    };
    finish(&Results::gather(&sweep, &plan, &folder, ran_out), args.flags.json, out)
}

/// Runs `points`, and saves each as it ends. Returns whether the time ran out.
fn run_points(
    sweep: &Sweep,
    folder: &Folder,
    points: &[plan::Runnable],
    execution: &Execution,
) -> Result<bool, Failure> {
    let efforts = points.iter().map(|point| point.effort).collect();
    let runs = Runs { efforts, config: &|run| sweep.config(points[run].index) };
    let mut ran_out = false;
    runner::as_they_end(&runs, execution, |run, result| {
        let index = points[run].index;
        match result {
            Ok((_, report)) if report.status == Status::Timeout => ran_out = true,
            // The id is taken afresh, because a file may have changed since the plan was made.
            Ok((config, report)) => {
                let id = sweep.id(&config);
                if let Some(name) = sweep.portrait(index, id) {
                    let label = sweep.study.combination(index);
                    folder.save(name, &Portrait::new(&label, &config, &report))?;
                }
                folder.save(id, &Record::new(&config, &report, &sweep.counters))?;
            }
            Err(error) => note(format_args!("error: {}: {error}", sweep.study.label(index))),
        }
        Ok(())
    })?;
    Ok(ran_out)
}

/// Writes the folder's tables and page, and prints the results.
fn finish(results: &Results<'_>, json: bool, out: &mut impl Write) -> Outcome {
    results.write()?;
    let printed = if json { print::json(out, results) } else { print::table(out, results) };
    print::findings(results);
    printed?;
    Ok(results.failures.is_empty())
}
