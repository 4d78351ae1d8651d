//! Runs scenarios on several threads, each different one once.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Mutex;

use indicatif::ProgressBar;
use nvlsim_fabric::{Error, Metric, Scenario};

use crate::Failure;

/// A run's metrics.
pub(crate) struct Metrics(Vec<(&'static str, Metric)>);

impl Metrics {
    fn get(&self, name: &str) -> Option<Metric> {
        self.0.iter().find(|(known, _)| *known == name).map(|&(_, metric)| metric)
    }

    pub(crate) fn number(&self, name: &str) -> f64 {
        self.get(name).and_then(Metric::as_f64).expect("this kind of run has that metric")
    }

    /// Empty if the run has no such metric.
    pub(crate) fn text(&self, name: &str) -> String {
        self.get(name).map(|metric| metric.to_string()).unwrap_or_default()
    }
}

/// The metrics of each of `scenarios`, under the assignments in `overrides`.
pub(crate) fn run_all(
    scenarios: &BTreeSet<String>,
    overrides: &[String],
    threads: usize,
) -> Result<BTreeMap<String, Metrics>, Failure> {
    let resolve = |text: &str| -> Result<_, Error> {
        let scenario = Scenario::from_text("measurement", text)?;
        overrides.iter().try_fold(scenario, |scenario, it| scenario.set(it))?.resolve()
    };
    let run = |text: &str| {
        let report = resolve(text)
            .and_then(|config| nvlsim_verification::run(&config, |_| ControlFlow::Continue(())))
            .map_err(|error| Failure::BadInput(error.to_string()))?;
        if report.passed() {
            return Ok(Metrics(report.metrics));
        }
        let why = [report.messages, report.unmet].concat().join("\n");
        Err(Failure::Run(format!("this run did not pass: {why}\n{text}")))
    };
    let (waiting, results) = (Mutex::new(scenarios.iter()), Mutex::new(BTreeMap::new()));
    let bar = ProgressBar::new(scenarios.len() as u64);
    let waiting = || waiting.lock().expect("no thread panics");
    let next = || waiting().next();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(text) = next() {
                    let result = run(text);
                    if result.is_err() {
                        waiting().by_ref().for_each(drop);
                    }
                    results.lock().expect("no thread panics").insert(text.clone(), result);
                    bar.inc(1);
                }
            });
        }
    });
    bar.finish_and_clear();
    let results = results.into_inner().expect("no thread panics");
    results.into_iter().map(|(text, result)| Ok((text, result?))).collect()
}
