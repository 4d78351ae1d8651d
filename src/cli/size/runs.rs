//! Simulates the values that the search asks for, several at once.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use nvlsim::{Error, Report, Scenario, Status};
use nvlsim_fabric::Config;

use super::goal::Goal;
use super::key::Key;
use super::search::{Model, Trial};
use crate::cli::Failure;

const REFRESH: Duration = Duration::from_millis(100);

pub(super) enum Stop {
    Timeout,
    Failure(Failure),
}

/// A value that ran.
pub(super) struct Point {
    /// From 1, in the order tried.
    pub(super) number: usize,
    /// Without its links and counters, which are large on a large system.
    pub(super) report: Report,
}

pub(super) struct Runs<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) key: &'a Key,
    pub(super) goals: &'a [Goal],
    pub(super) exact: bool,
    pub(super) threads: usize,
    pub(super) deadline: Option<Instant>,
    pub(super) points: BTreeMap<u64, Point>,
}

impl Runs<'_> {
    pub(super) fn config(&self, value: u64) -> Result<Config, Error> {
        let scenario = self.scenario.clone();
        let config = scenario.set_by_flag("size", &self.key.name, &value.to_string())?.resolve()?;
        Ok(if self.exact { config.exact() } else { config })
    }

    pub(super) fn simulate(&self, value: u64) -> Result<Report, Stop> {
        let is_late = || self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let monitor =
            |_: &_| if is_late() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        match self.config(value).and_then(|config| nvlsim_verification::run(&config, monitor)) {
            Ok(report) if report.status == Status::Timeout => Err(Stop::Timeout),
            Ok(report) => Ok(report),
            Err(error) => Err(Stop::Failure(error.into())),
        }
    }

    fn record(&mut self, value: u64, mut report: Report) -> Result<Trial, Stop> {
        let mut trial = Trial::default();
        if report.status == Status::Ok {
            let read = |goal: &Goal| {
                goal.read(&report).ok_or_else(|| {
                    let problem = format!("an extrapolated run does not report `{}`", goal.metric);
                    Stop::Failure(Failure::bad_input("--goal", &problem, "pass --exact"))
                })
            };
            trial.readings = self.goals.iter().map(read).collect::<Result<_, _>>()?;
            trial.headline = report.number(report.headline());
        }
        (report.links, report.counters) = Default::default();
        self.points.insert(value, Point { number: self.points.len() + 1, report });
        Ok(trial)
    }
}

impl Model for Runs<'_> {
    type Stop = Stop;

    fn refusal(&self, value: u64) -> Option<String> {
        self.config(value).err().map(|error| error.problem().to_owned())
    }

    fn run(&mut self, values: &[u64]) -> Result<Vec<Trial>, Stop> {
        let mut trials = Vec::new();
        for together in values.chunks(self.threads) {
            let spelt: Vec<_> = together.iter().map(|&value| self.key.spell(value)).collect();
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            let (done, key, spelt) = (self.points.len(), &self.key.name, spelt.join(" and "));
            let spinner = ProgressBar::new_spinner()
                .with_style(style.expect("the template is valid"))
                .with_message(format!("{done} tried; now {key} = {spelt}"));
            spinner.enable_steady_tick(REFRESH);
            let reports: Vec<_> = std::thread::scope(|scope| {
                let runs = &*self;
                let threads: Vec<_> =
                    together.iter().map(|&it| scope.spawn(move || runs.simulate(it))).collect();
                let joined = threads.into_iter().map(|thread| thread.join());
                joined.map(|it| it.unwrap_or_else(|it| std::panic::resume_unwind(it))).collect()
            });
            spinner.finish_and_clear();
            for (&value, report) in together.iter().zip(reports) {
                trials.push(self.record(value, report?)?);
            }
        }
        Ok(trials)
    }
}
