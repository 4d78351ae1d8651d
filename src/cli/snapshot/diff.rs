//! How the runs of a scenario differ from its snapshot.

use std::collections::{BTreeMap, BTreeSet};

use nvlsim_fabric::{Tolerance, Tolerances};
use nvlsim_settings::{Level, Place, Value};
use serde::{Serialize, Serializer};

use super::file::{Point, Snapshot, Values, get, same};
use super::record::Setting;
use super::transfers::metric_of;

const EXACT: Tolerance = Tolerance::Percent(0.0);

/// A status, metric or output that is not as recorded.
#[derive(Serialize)]
pub(super) struct Moved {
    /// Empty without a sweep.
    pub(super) point: String,
    pub(super) name: String,
    #[serde(serialize_with = "as_json")]
    pub(super) snapshot: Option<Value>,
    /// `None` if the run no longer gives it.
    #[serde(serialize_with = "as_json")]
    pub(super) now: Option<Value>,
    /// `None` for text, and for a move from zero or from or to what is not finite.
    pub(super) change_pct: Option<f64>,
    pub(super) tolerance: Option<String>,
    pub(super) tolerated: bool,
}

/// A setting that is not as recorded. It explains a move, and is no failure itself.
#[derive(Serialize)]
pub(super) struct Changed {
    pub(super) key: String,
    #[serde(serialize_with = "as_json")]
    pub(super) snapshot: Option<Value>,
    #[serde(serialize_with = "as_json")]
    pub(super) now: Option<Value>,
    /// Where the present value comes from.
    pub(super) origin: Option<String>,
    /// A preset's value that was not recorded. A later release may only have added the key.
    #[serde(skip)]
    is_doubtful: bool,
}

fn as_json<S: Serializer>(value: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(Value::to_json).serialize(serializer)
}

#[derive(Default, Serialize)]
pub(super) struct Diff {
    pub(super) moved: Vec<Moved>,
    pub(super) settings: Vec<Changed>,
    /// Results that the snapshot lacks, as after a release that adds some.
    pub(super) unrecorded: BTreeSet<String>,
    /// Points of a sweep that only the scenario has, and that only the snapshot has.
    pub(super) new_points: Vec<String>,
    pub(super) lost_points: Vec<String>,
}

impl Diff {
    pub(super) fn fails(&self) -> bool {
        self.moved.iter().any(|moved| !moved.tolerated)
            || !self.new_points.is_empty()
            || !self.lost_points.is_empty()
    }
}

/// A snapshot, as it is compared with one run after another.
pub(super) struct Comparison {
    pub(super) stored: Snapshot,
    /// The recorded points that no run has matched yet.
    waiting: BTreeMap<String, usize>,
    /// The changes that are already listed.
    told: BTreeSet<String>,
    diff: Diff,
}

impl Comparison {
    pub(super) fn new(stored: Snapshot) -> Self {
        let waiting =
            stored.points.iter().enumerate().map(|(index, it)| (it.at.clone(), index)).collect();
        Self { stored, waiting, told: BTreeSet::new(), diff: Diff::default() }
    }

    pub(super) fn add(&mut self, now: &Point, settings: &[Setting], tolerances: &Tolerances) {
        let Some(index) = self.waiting.remove(&now.at) else {
            return self.diff.new_points.push(now.at.clone());
        };
        let before = &self.stored.points[index];
        let of_metric = |name: &str| match tolerances.metrics.get(metric_of(name)) {
            _ if name == "status" => EXACT,
            own => own.copied().unwrap_or(tolerances.overall),
        };
        self.diff.compare(&now.at, &before.results, &now.results, of_metric);
        self.diff.compare(&now.at, &before.outputs, &now.outputs, |_| EXACT);
        let shared = &self.stored.settings;
        let mut changes = Vec::new();
        for set in settings.iter().map(|it| &it.set) {
            let before = get(&before.settings, &set.key).or(get(shared, &set.key));
            let level = set.place.level();
            if before.map_or(level > Level::Default, |it| !same(it, &set.value)) {
                changes.push(Changed {
                    key: set.key.clone(),
                    snapshot: before.cloned(),
                    now: Some(set.value.clone()),
                    origin: Some(origin(&set.place)),
                    is_doubtful: before.is_none() && level == Level::Preset,
                });
            }
        }
        let mut seen: BTreeSet<_> = settings.iter().map(|it| &it.set.key).collect();
        let unset = before.settings.iter().chain(shared).filter(|(key, _)| seen.insert(key));
        changes.extend(unset.map(|(key, value)| Changed {
            key: key.clone(),
            snapshot: Some(value.clone()),
            now: None,
            origin: None,
            is_doubtful: false,
        }));
        changes.retain(|it| self.told.insert(format!("{} {:?} {:?}", it.key, it.snapshot, it.now)));
        self.diff.settings.extend(changes);
    }

    /// Gives the snapshot back.
    pub(super) fn finish(mut self) -> (Diff, Snapshot) {
        if self.diff.moved.is_empty() {
            self.diff.settings.retain(|changed| !changed.is_doubtful);
        }
        let lost = self.stored.points.iter().map(|point| point.at.clone());
        self.diff.lost_points = lost.filter(|at| self.waiting.contains_key(at)).collect();
        (self.diff, self.stored)
    }
}

impl Diff {
    fn compare(
        &mut self,
        at: &str,
        before: &Values,
        now: &Values,
        tolerance: impl Fn(&str) -> Tolerance,
    ) {
        let recorded: BTreeSet<_> = before.iter().map(|(name, _)| name).collect();
        let now: BTreeMap<_, _> = now.iter().map(|(name, value)| (name, value)).collect();
        self.unrecorded
            .extend(now.keys().filter(|it| !recorded.contains(*it)).map(|&it| it.clone()));
        for (name, before) in before {
            let (now, tolerance) = (now.get(name).copied(), tolerance(name));
            let numbers = number(before).zip(now.and_then(number));
            // A later release may turn a count into a measurement of the same value.
            let is_retyped = matches!((before, now), (Value::Integer(_), Some(Value::Float(_))))
                && numbers.is_some_and(|(before, now)| before == now);
            if is_retyped || now.is_some_and(|now| same(before, now)) {
                continue;
            }
            let applies = match tolerance {
                Tolerance::Any => now.is_some(),
                _ => numbers.is_some() && tolerance != EXACT,
            };
            let change = numbers.map(|(before, now)| (now - before) / before.abs() * 100.0);
            self.moved.push(Moved {
                point: at.to_owned(),
                name: name.clone(),
                snapshot: Some(before.clone()),
                now: now.cloned(),
                change_pct: change.filter(|change| change.is_finite()),
                tolerance: applies.then(|| tolerance.to_string()),
                tolerated: applies
                    && numbers.is_none_or(|(before, now)| tolerance.allows(before, now)),
            });
        }
    }
}

pub(super) fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(integer) => Some(integer as f64),
        Value::Float(float) => Some(float),
        _ => None,
    }
}

fn origin(place: &Place) -> String {
    let text = place.to_string();
    match (place.level(), place.file().zip(place.line())) {
        (Level::Default, _) => "the default".to_owned(),
        (Level::Preset, _) => format!("the preset {}", text.split(':').next().unwrap_or_default()),
        (_, Some((file, line))) => format!("{}:{line}", file.display()),
        _ => text,
    }
}
