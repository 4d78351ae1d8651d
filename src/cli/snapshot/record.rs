//! What a snapshot keeps of a run. Anything long is kept as a digest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use nvlsim::{Metric, Report, Status};
use nvlsim_fabric::{Config, Preset, Workload};
use nvlsim_settings::{Level, Placed, Value};

use super::file::{self, Point, Snapshot, Values, get, same};
use super::transfers;
use crate::cli::model::FINGERPRINT;

/// The most characters of a value, and the most values of a list of tables, that are written out.
/// These and the digest belong to the file format: an output is compared in its stored form.
const LONGEST_VALUE: usize = 200;
const LONGEST_LIST: usize = 48;
const DIGEST: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);

/// A finished run, small enough to wait for those before it.
pub(super) struct Run {
    /// With no settings of its own yet.
    pub(super) point: Point,
    pub(super) settings: Vec<Setting>,
    /// Why it is no result to keep.
    pub(super) failures: Vec<String>,
}

impl Run {
    /// The run at the place `at` of a sweep over the `swept` keys.
    pub(super) fn new(at: String, swept: &[String], config: &Config, report: &Report) -> Self {
        let failures = failures(&at, report);
        let point = Point {
            at,
            results: results(report),
            outputs: outputs(report),
            settings: Values::new(),
        };
        Self { point, settings: settings(config, swept), failures }
    }
}

/// A snapshot in the making.
#[derive(Default)]
pub(super) struct Recording {
    pub(super) points: Vec<Point>,
    settings: Values,
    /// The keys that some run has reason to keep.
    kept: BTreeSet<String>,
}

impl Recording {
    pub(super) fn add(&mut self, mut run: Run) {
        let own = &mut run.point.settings;
        for Setting { set, is_kept } in run.settings {
            self.kept.extend(is_kept.then(|| set.key.clone()));
            own.push((set.key, set.value));
        }
        if self.points.is_empty() {
            self.settings.clone_from(own);
        }
        // A key that this run lacks is no longer shared, so each earlier point takes it.
        for (key, value) in self.settings.extract_if(.., |(key, _)| get(own, key).is_none()) {
            for point in self.points.iter_mut().filter(|it| get(&it.settings, &key).is_none()) {
                point.settings.push((key.clone(), value.clone()));
            }
        }
        own.retain(|(key, value)| !get(&self.settings, key).is_some_and(|it| same(it, value)));
        own.shrink_to_fit();
        self.points.push(run.point);
    }

    pub(super) fn finish(mut self) -> Snapshot {
        let own = self.points.iter_mut().map(|point| &mut point.settings);
        for settings in own.chain([&mut self.settings]) {
            settings.retain(|(key, _)| self.kept.contains(key));
        }
        Snapshot { model: FINGERPRINT.to_owned(), points: self.points, settings: self.settings }
    }
}

/// A run must meet its `[expect]`, and be `ok` unless that names another status.
fn failures(at: &str, report: &Report) -> Vec<String> {
    let subject = if at.is_empty() { "the run".to_owned() } else { format!("the run at {at}") };
    let (status, expected) = (report.status.name(), report.config["expect"]["status"].as_str());
    let is_foreseen =
        report.status == Status::Ok || expected.is_some_and(|it| it.eq_ignore_ascii_case(status));
    let ending = (!is_foreseen).then(|| {
        let lines: String = report.messages.iter().map(|line| format!("\n  {line}")).collect();
        format!(
            "{subject} ended with status `{status}`{lines}\n\
             help: if that is meant, write `status = \"{status}\"` under [expect]"
        )
    });
    let unmet = report.unmet.iter().map(|unmet| format!("{subject} broke an expectation: {unmet}"));
    ending.into_iter().chain(unmet).collect()
}

/// A setting in its stored form.
pub(super) struct Setting {
    pub(super) set: Placed<Value>,
    /// All are but defaults that cannot affect the run.
    is_kept: bool,
}

/// The settings of `config`, but for the `swept` keys.
fn settings(config: &Config, swept: &[String]) -> Vec<Setting> {
    let all = config.values();
    let list_of = |key: &str| key.split_once('[').map(|(list, _)| list.to_owned());
    let mut lists = BTreeMap::<_, Values>::new();
    for set in &all {
        if let Some(list) = list_of(&set.key) {
            lists.entry(list).or_default().push((set.key.clone(), short(&set.value)));
        }
    }
    let mut settings = Vec::new();
    for mut set in all {
        let list = list_of(&set.key);
        let key = list.clone().unwrap_or_else(|| set.key.clone());
        if key == "format" || swept.contains(&key) {
            continue;
        }
        set.value = match &set.value {
            Value::Text(name) if key == "system" => Value::Text(system(name)),
            Value::Text(path) if key == "workload.path" => Value::Text(trace(path, config)),
            Value::Text(path) if key == "workload.group_file" => Value::Text(without_host(path)),
            value => short(value),
        };
        match list.map(|list| lists.get(&list).map(Vec::len)) {
            // A long list is one setting, which its first value has already made.
            Some(None) => continue,
            Some(Some(length)) if length > LONGEST_LIST => {
                let whole = Value::Table(lists.remove(&key).unwrap_or_default());
                (set.key, set.value) = (key.clone(), digest(&format!("{length} values"), &whole));
            }
            _ => {}
        }
        let is_kept = set.place.level() > Level::Default || config.ignores(&key).is_none();
        settings.push(Setting { set, is_kept });
    }
    settings
}

/// A preset in its own spelling, or a file without the folders of one host.
fn system(name: &str) -> String {
    Preset::find(name).map_or_else(|| without_host(name), |preset| preset.name.to_owned())
}

/// A trace's path with a digest of its files, so that a diff tells when they have changed.
fn trace(path: &str, config: &Config) -> String {
    match config.workload().main() {
        Workload::Graph(graph) if let Some(digest) = graph.digest() => {
            format!("{}, digest {:016x}", without_host(path), digest as u64)
        }
        _ => without_host(path),
    }
}

fn without_host(name: &str) -> String {
    let path = Path::new(name);
    let file = path.file_name().filter(|_| path.is_absolute());
    file.map_or(name.to_owned(), |file| file.to_string_lossy().into_owned())
}

fn results(report: &Report) -> Values {
    let mut results = vec![("status".to_owned(), Value::Text(report.status.name().to_owned()))];
    results.extend(report.metrics.iter().map(|(name, metric)| ((*name).to_owned(), value(metric))));
    for (number, step) in (1..).zip(&report.steps) {
        results.extend(step.done_us.map(|time| (format!("step{number}_us"), Value::Float(time))));
    }
    let transfers = transfers::results(&report.operations);
    results.extend(transfers.into_iter().map(|(name, value)| (name, portable(&value))));
    results
}

fn outputs(report: &Report) -> Values {
    let ranks =
        (0..).zip(report.outputs.iter().flatten()).map(|(rank, it)| (format!("rank{rank}"), it));
    let steps = (1..).zip(&report.steps).filter(|(_, step)| !step.values.is_empty());
    let lists = ranks.chain(steps.map(|(number, step)| (format!("step{number}"), &step.values)));
    lists
        .map(|(name, list)| (name, short(&Value::List(list.iter().map(value).collect()))))
        .collect()
}

fn value(metric: &Metric) -> Value {
    match *metric {
        Metric::Integer(integer) => portable(&Value::Integer(integer)),
        Metric::Number(number) => Value::Float(number),
        Metric::Flag(flag) => Value::Flag(flag),
        text => Value::Text(text.to_string()),
    }
}

fn digest(what: &str, value: &Value) -> Value {
    Value::Text(format!("{what}, digest {:016x}", DIGEST.checksum(value.to_string().as_bytes())))
}

/// `value`, or if it is long its digest.
fn short(value: &Value) -> Value {
    match value {
        // A protocol file. Its path, comments and line ends are not the same in every checkout.
        Value::Table(parts) if let Some(Value::Text(text)) = get(parts, "text") => {
            digest("a file", &Value::Table(file::values(text.parse().unwrap_or_default())))
        }
        _ if value.to_string().len() <= LONGEST_VALUE => portable(value),
        Value::List(items) => digest(&format!("{} values", items.len()), value),
        Value::Table(_) => digest("a table", value),
        _ => value.clone(),
    }
}

/// With the integers that TOML cannot hold as text.
fn portable(value: &Value) -> Value {
    match value {
        Value::Integer(integer) if i64::try_from(*integer).is_err() => {
            Value::Text(integer.to_string())
        }
        Value::List(items) => Value::List(items.iter().map(portable).collect()),
        other => other.clone(),
    }
}
