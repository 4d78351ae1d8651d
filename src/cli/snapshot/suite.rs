//! Runs every point of every scenario on one set of threads, and gives each file its verdict.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nvlsim::{Error, Status};
use nvlsim_fabric::Config;
use nvlsim_settings::Settings;

use super::case::{Case, Verdict};
use super::job::{Job, Mode};
use super::record::Run;
use super::scan::{Found, scan};
use crate::cli::options::{Execution, Overrides, RunFlags};
use crate::cli::runner::{self, Effort, Runs};
use crate::cli::sweep::Study;
use crate::cli::warnings::SharedWarnings;
use crate::cli::{Failure, note};

#[derive(clap::Args)]
#[command(mut_arg("timeout", |it| it.help("Fail the scenarios that are not done after this much wall-clock time, such as 10min")))]
pub(super) struct Args {
    /// Scenario files, or folders to scan for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    pub(super) flags: RunFlags,
}

/// A scenario of which every point is valid.
struct Planned {
    path: PathBuf,
    study: Study,
    efforts: Vec<Effort>,
}

/// A case for everything that the paths name, in the order of the scan.
pub(super) fn run(args: &Args, mode: Mode<'_>) -> Result<Vec<Case>, Failure> {
    let started = Instant::now();
    // Each is keyed by its place in the scan.
    let (mut cases, mut plans, mut jobs) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (place, (path, found)) in scan(&args.paths).into_iter().enumerate() {
        match open(args, mode, &path, found, started) {
            Ok((plan, job)) => _ = (plans.insert(place, plan), jobs.insert(place, job)),
            Err(case) => _ = cases.insert(place, *case),
        }
    }
    // A scenario that cannot be compared may have the metric that a flag names.
    if let Mode::Check(flags) = mode
        && !cases.values().any(|case| matches!(case.verdict, Verdict::Error | Verdict::Missing))
    {
        flags.check(jobs.values().flat_map(Job::recorded))?;
    }

    let points: Vec<_> = plans
        .iter()
        .flat_map(|(&place, plan)| (0..plan.study.len()).map(move |index| (place, index)))
        .collect();
    let runs = Runs {
        efforts: plans.values().flat_map(|plan| plan.efforts.clone()).collect(),
        config: &|run| config(&plans[&points[run].0].study, points[run].1),
    };
    let execution = Execution::from(args.flags.after(started));
    runner::as_they_end(&runs, &execution, |run, result| {
        let (place, index) = points[run];
        let Planned { path, study, .. } = &plans[&place];
        let (at, swept) = name(study, index);
        let run = match result {
            Ok((_, report)) if report.status == Status::Timeout => return Ok(()),
            Ok((config, report)) => {
                for warning in report.messages.iter().filter(|_| report.status == Status::Ok) {
                    let subject = format!("{} {at}", path.display());
                    note(format_args!("warning: {}: {warning}", subject.trim_end()));
                }
                Ok(Run::new(at, &swept, &config, &report))
            }
            Err(error) => Err(error_at(&at, &error)),
        };
        let job = jobs.get_mut(&place).expect("a job stays until its last run");
        job.add(index, run);
        // Closing it at once keeps its update, even if the command is killed later.
        if job.has_all_runs() {
            cases.extend(jobs.remove(&place).map(|job| (place, job.close())));
        }
        Ok(())
    })?;
    cases.extend(jobs.into_iter().map(|(place, job)| (place, job.close())));
    Ok(cases.into_values().collect())
}

fn open<'a>(
    args: &Args,
    mode: Mode<'a>,
    path: &Path,
    found: Found,
    started: Instant,
) -> Result<(Planned, Job<'a>), Box<Case>> {
    let (verdict, message) = match found {
        Found::Scenario => match plan(args, path, started) {
            Ok((plan, settings)) => {
                let job = Job::open(mode, path, settings, plan.study.len())?;
                return Ok((plan, job));
            }
            Err(Failure::BadInput(message)) => (Verdict::Error, message),
            Err(Failure::Output(error)) => (Verdict::Error, error.to_string()),
        },
        Found::Unusable(message) => (Verdict::Error, message),
        Found::Skipped(kind) => (Verdict::Skipped, kind.to_owned()),
        Found::Empty => (
            Verdict::Missing,
            "no scenario was found in this folder\nhelp: a scenario is a .toml file with a system and a [workload]".to_owned(),
        ),
        Found::Orphan => (
            Verdict::Orphan,
            "this snapshot has no scenario beside it\nhelp: delete it, or give it the name of its scenario".to_owned(),
        ),
    };
    Err(Box::new(Case::new(path, verdict, vec![message])))
}

/// Checks every point, and warns of the settings that affect none of them.
fn plan(args: &Args, path: &Path, started: Instant) -> Result<(Planned, Settings), Failure> {
    let scenario = args.overrides.on_file(Some(path))?;
    let study = Study::of(&scenario)?;
    let (mut efforts, mut shared) = (Vec::new(), SharedWarnings::default());
    for index in 0..study.len() {
        let config = config(&study, index)
            .map_err(|error| Failure::BadInput(error_at(&name(&study, index).0, &error)))?;
        efforts.push(Effort::of(&config));
        shared.add(&config);
        if args.flags.after(started).timeout == Some(Duration::ZERO) {
            // The runner will stop at once, and the reports will say so.
            efforts.resize(study.len(), efforts[0]);
            shared = SharedWarnings::default();
            break;
        }
    }
    shared.print(|_| true);
    Ok((Planned { path: path.to_owned(), study, efforts }, scenario.settings()?))
}

fn config(study: &Study, index: usize) -> Result<Config, Error> {
    study.scenario(index)?.resolve()
}

/// A point's name, which does not depend on the order of the sweep's keys, and the keys in it.
fn name(study: &Study, index: usize) -> (String, Vec<String>) {
    let point = study.point(index);
    let mut settings = point.settings;
    settings.sort();
    settings.extend((study.seeds() > 1).then(|| ("seed".to_owned(), point.seed.to_string())));
    let words: Vec<_> = settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
    (words.join(" "), settings.into_iter().map(|(key, _)| key).collect())
}

fn error_at(at: &str, error: &Error) -> String {
    if at.is_empty() { error.to_string() } else { format!("at {at}: {error}") }
}
