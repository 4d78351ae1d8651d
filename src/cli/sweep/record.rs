//! What is kept of one point's run.

use nvlsim::{Report, Status};
use nvlsim_fabric::Config;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The status of a run that finished, and broke its `[expect]`.
pub(super) const UNMET: &str = "unmet";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) seed: u64,
    pub(super) status: String,
    /// Why it is not `ok`, or else any warnings.
    pub(super) messages: Vec<String>,
    /// The name of the workload's main metric.
    pub(super) headline: String,
    /// What limited it, in a sentence.
    pub(super) reason: String,
    /// The metrics, then the counters that were asked for.
    pub(super) metrics: Map<String, Value>,
}

impl Record {
    pub(super) fn new(config: &Config, report: &Report, counters: &[String]) -> Self {
        let metrics = report.metrics.iter().map(|&(name, it)| (name.to_owned(), it));
        let counters =
            counters.iter().filter_map(|it| Some((it.clone(), report.counter(it)?.into())));
        let is_unmet = report.status == Status::Ok && !report.unmet.is_empty();
        let json = |metric: nvlsim::Metric| {
            serde_json::to_value(metric).unwrap_or_else(|_| metric.to_string().into())
        };
        Self {
            seed: config.seed(),
            status: if is_unmet { UNMET } else { report.status.name() }.into(),
            messages: [&report.messages[..], &report.unmet].concat(),
            headline: report.headline().into(),
            reason: report.reason.sentence.clone(),
            metrics: metrics.chain(counters).map(|(name, metric)| (name, json(metric))).collect(),
        }
    }

    /// That of a point that has no run.
    pub(super) fn without_run(seed: u64, status: &str, message: &str) -> Self {
        Self { seed, status: status.into(), messages: vec![message.into()], ..Self::default() }
    }

    pub(super) fn passed(&self) -> bool {
        self.status == Status::Ok.name()
    }

    /// Whether its metrics are those of a whole run.
    pub(super) fn finished(&self) -> bool {
        self.passed() || self.status == UNMET
    }

    /// A metric with all its digits, or nothing if the run lacks it.
    pub(super) fn text(&self, name: &str) -> String {
        match self.metrics.get(name) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => String::new(),
        }
    }
}
