//! The points of a study, as the page takes them.

use std::collections::BTreeSet;

use nvlsim::Report;

/// Points, and the keys that vary between them.
#[derive(Clone, Default)]
pub(in crate::cli) struct Table {
    pub(in crate::cli) keys: Vec<String>,
    pub(in crate::cli) rows: Vec<Row>,
    /// The metrics to plot first.
    pub(in crate::cli) headline: Vec<String>,
}

/// One point, with all its seeds together.
#[derive(Clone, Default)]
pub(in crate::cli) struct Row {
    /// One for each key, as typed.
    pub(in crate::cli) values: Vec<String>,
    /// Anything but `ok` marks the point as failed.
    pub(in crate::cli) status: String,
    /// Why it failed, if that is known.
    pub(in crate::cli) why: String,
    pub(in crate::cli) bottleneck: String,
    pub(in crate::cli) metrics: Vec<(String, Estimate)>,
}

/// A metric's mean over the seeds, and half the width of its 95% confidence interval.
#[derive(Clone, Copy, Default)]
pub(in crate::cli) struct Estimate {
    pub(in crate::cli) mean: f64,
    pub(in crate::cli) half_width: Option<f64>,
}

/// What a curve of these is usually seen with.
const COMPANIONS: [(&str, &[&str]); 4] = [
    ("time_us", &["exposed_communication_us", "compute_us"]),
    ("busbw_gbs", &["time_us"]),
    ("accepted_load", &["latency_mean_cycles", "latency_p99_cycles"]),
    ("latency_mean_cycles", &["accepted_load", "latency_p99_cycles"]),
];

impl Table {
    /// The metrics that lead the page, and then the others, each once.
    pub(super) fn metrics(&self) -> [Vec<&str>; 2] {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        let kinds = self.rows.chunk_by(|a, b| a.names().eq(b.names()));
        all.extend(kinds.flat_map(|rows| rows[0].names()).filter(|name| seen.insert(*name)));

        let asked = self.headline.iter().map(String::as_str);
        let companions = COMPANIONS.iter().filter(|(name, _)| asked.clone().any(|it| it == *name));
        let companions = companions.flat_map(|(_, others)| others.iter().copied());
        let wanted = asked.clone().chain(companions).chain(["wire_limit_pct"]);
        let mut leading: Vec<&str> = wanted.filter(|name| seen.remove(name)).collect();
        if leading.is_empty() {
            leading.extend(all.first().copied().or(asked.clone().next()));
        }
        all.retain(|name| !leading.contains(name));
        [leading, all]
    }

    /// Such as `link.ber = 1e-9, link.fec = none`, for the keys that vary.
    pub(super) fn place_of(&self, row: &Row) -> String {
        let varies =
            |&(key, _): &(usize, _)| self.rows.iter().any(|it| it.value(key) != row.value(key));
        let keys = self.keys.iter().enumerate().filter(varies);
        keys.map(|(key, name)| format!("{name} = {}", row.value(key)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Row {
    /// The point that one run gives.
    pub(in crate::cli) fn of(values: Vec<String>, report: &Report) -> Self {
        let numbers = report.metrics.iter().filter_map(|(name, metric)| {
            Some((name.to_string(), Estimate { mean: metric.as_f64()?, half_width: None }))
        });
        let (status, bottleneck) = (report.status.name().into(), report.reason.limit.into());
        let why = report.messages.first().cloned().unwrap_or_default();
        Self { values, status, why, bottleneck, metrics: numbers.collect() }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.metrics.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn value(&self, key: usize) -> &str {
        self.values.get(key).map_or("", String::as_str)
    }

    pub(super) fn is_ok(&self) -> bool {
        self.status == "ok"
    }

    /// A failed point has no results, since its figures are those of an unfinished run.
    pub(super) fn result(&self, metric: &str) -> Option<Estimate> {
        let (_, estimate) = self.metrics.iter().find(|(name, _)| name == metric)?;
        (self.is_ok() && estimate.mean.is_finite()).then_some(*estimate)
    }
}

/// At most `most` of `all`, evenly spread from the first to the last.
pub(super) fn spread<T: Clone>(all: &[T], most: usize) -> Vec<T> {
    match all.len() <= most {
        true => all.to_vec(),
        false => (0..most).map(|it| all[it * (all.len() - 1) / (most - 1)].clone()).collect(),
    }
}
