//! Simulates the values that the search asks for, several at once.

use std::collections::BTreeMap;
use std::time::Instant;

use nvlsim::{Error, Report, Scenario, Status};
use nvlsim_fabric::Config;

use super::goal::Goal;
use super::key::Key;
use super::search::{Model, Trial};
use crate::cli::Failure;
use crate::cli::options::{Execution, RunFlags};
use crate::cli::runner::{self, Effort};

pub(super) enum Stop {
    Timeout,
    Failure(Failure),
}

/// A value that ran.
pub(super) struct Point {
    /// From 1, in the order tried.
    pub(super) number: usize,
    /// Without its links, counters and spans, which can be large.
    pub(super) report: Report,
}

pub(super) struct Runs<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) key: &'a Key,
    pub(super) goals: &'a [Goal],
    pub(super) flags: RunFlags,
    pub(super) started: Instant,
    pub(super) points: BTreeMap<u64, Point>,
}

impl Runs<'_> {
    pub(super) fn config(&self, value: u64) -> Result<Config, Error> {
        let scenario = self.scenario.clone();
        let config = scenario.set_by_flag("size", &self.key.name, &value.to_string())?.resolve()?;
        Ok(self.flags.apply(config))
    }

    /// The report of each of `values`, as far as the first that has none.
    pub(super) fn simulate(&self, values: &[u64]) -> (Vec<Report>, Result<(), Stop>) {
        let mut ended = BTreeMap::new();
        let outcome = self.run_into(values, &mut ended);
        let reports: Vec<_> = (0..).map_while(|run| ended.remove(&run)).collect();
        let is_whole = reports.len() == values.len();
        (reports, outcome.map_err(Stop::Failure).and(is_whole.then_some(()).ok_or(Stop::Timeout)))
    }

    fn run_into(&self, values: &[u64], ended: &mut BTreeMap<usize, Report>) -> Result<(), Failure> {
        let configs = values.iter().map(|&value| self.config(value));
        let configs = configs.collect::<Result<Vec<_>, _>>()?;
        let efforts = configs.iter().map(Effort::of).collect();
        let runs = runner::Runs { efforts, config: &|run| Ok(configs[run].clone()) };
        let execution = Execution::from(self.flags.after(self.started));
        runner::as_they_end(&runs, &execution, |run, result| {
            let (_, report) = result?;
            ended.extend((report.status != Status::Timeout).then_some((run, report)));
            Ok(())
        })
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
        (report.links, report.counters, report.spans) = Default::default();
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
        // The runner would give each run its first moments, and a short one needs no more.
        if self.flags.after(self.started).timeout.is_some_and(|left| left.is_zero()) {
            return Err(Stop::Timeout);
        }
        let (reports, outcome) = self.simulate(values);
        let trials = values.iter().zip(reports).map(|(&value, report)| self.record(value, report));
        let trials = trials.collect::<Result<_, _>>()?;
        outcome.map(|()| trials)
    }
}
