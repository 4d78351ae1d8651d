//! The points of a study: every combination of its cases and varied keys, with each seed.

use std::collections::BTreeSet;

use nvlsim::{Error, Scenario};
use nvlsim_settings::kinds::{count, text};
use nvlsim_settings::{Kind, Layer, Level, Placed, Settings, Value};

use super::axis::{Axis, CASE, Step};
use super::{MAX_POINTS, range};
use crate::cli::Failure;

/// The flags that stand for the keys of `[sweep]`.
#[derive(clap::Args, Default)]
pub(in crate::cli) struct Flags {
    /// Values of a key: a list, FROM..TO, FROM..TO:STEP or FROM..TO:xFACTOR. Join keys that vary
    /// together by " with ". May be repeated
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<String>,
    /// A named alternative, with any settings joined by " with "; may be repeated
    #[arg(long, value_name = "NAME: KEY=VALUE")]
    case: Vec<String>,
    /// Run each combination with this many seeds, and give 95% confidence intervals
    #[arg(long, value_name = "N")]
    seeds: Option<String>,
    /// The metrics or counters to print and plot [default: the workload's main metric]
    #[arg(long, value_name = "METRIC,...", value_delimiter = ',')]
    plot: Vec<String>,
    /// The heading of the report
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

/// Points are numbered with the seed changing fastest, then the last key.
pub(in crate::cli) struct Study {
    scenario: Scenario,
    pub(super) settings: Settings,
    pub(super) axes: Vec<Axis>,
    /// Empty if every point has the scenario's own seed.
    seeds: Vec<u64>,
    pub(super) title: Option<String>,
    pub(super) plot: Vec<Placed<String>>,
}

/// One run of a study.
pub(in crate::cli) struct Point {
    /// Each of [`Study::keys`] with its value as typed, less any quotes around it.
    pub(in crate::cli) settings: Vec<(String, String)>,
    pub(in crate::cli) seed: u64,
}

impl Study {
    /// The scenario's own `[sweep]`. Without one it has a single point.
    pub(in crate::cli) fn of(scenario: &Scenario) -> Result<Self, Failure> {
        Self::new(scenario, &Flags::default())
    }

    /// The scenario's `[sweep]` with `flags` over it.
    pub(in crate::cli) fn new(scenario: &Scenario, flags: &Flags) -> Result<Self, Failure> {
        let mut settings = scenario.settings()?;
        if let Some(seeds) = &flags.seeds {
            settings.push(&Layer::flag("--seeds", "sweep.seeds", seeds)?)?;
        }
        let mut axes = axes(&settings, flags)?;
        refuse_overlaps(&axes, &settings)?;
        let per_seed = settings.get("sweep.seeds").map_or(1, whole);
        let points = axes.iter().fold(per_seed as f64, |all, axis| all * axis.steps.len() as f64);
        if points > MAX_POINTS as f64 {
            return Err(Failure::bad_input(
                "the study",
                &format!("has {points} points, and the limit is {MAX_POINTS}"),
                "take fewer values or seeds, or split it into several sweeps",
            ));
        }
        axes.iter().try_for_each(|axis| axis.check(scenario, &settings))?;
        let seeds = seeds(&mut axes, &settings)?;
        let title = settings.get("sweep.title").and_then(|title| text().read(&title.value).ok());
        let mut plot = flags_or_file("--plot", &flags.plot, &settings, "sweep.plot")?;
        plot.iter_mut().for_each(|name| name.value = name.value.trim().to_ascii_lowercase());
        let title = flags.title.clone().or(title);
        Ok(Self { scenario: scenario.clone(), settings, axes, seeds, title, plot })
    }

    /// How many points it has, counting each seed.
    pub(in crate::cli) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.steps.len()).product::<usize>() * self.seeds()
    }

    /// How many seeds each combination has.
    pub(in crate::cli) fn seeds(&self) -> usize {
        self.seeds.len().max(1)
    }

    /// What varies, other than the seed. If there are cases, the first is `case`.
    pub(in crate::cli) fn keys(&self) -> Vec<String> {
        self.axes.iter().flat_map(|axis| axis.columns.clone()).collect()
    }

    pub(in crate::cli) fn point(&self, index: usize) -> Point {
        let labels = self.steps(index).flat_map(|step| step.labels.clone());
        let seed = self.seeds.get(index % self.seeds()).copied();
        Point {
            settings: self.keys().into_iter().zip(labels).collect(),
            seed: seed.unwrap_or_else(|| self.settings.get("seed").map_or(1, whole)),
        }
    }

    /// Such as `link.ber = 1e-6, seed = 2`.
    pub(in crate::cli) fn label(&self, index: usize) -> String {
        let Point { mut settings, seed } = self.point(index);
        settings.extend((!self.seeds.is_empty()).then(|| ("seed".into(), seed.to_string())));
        in_words(&settings)
    }

    /// The label without the seed.
    pub(super) fn combination(&self, index: usize) -> String {
        in_words(&self.point(index).settings)
    }

    /// Whether it is more than its scenario.
    pub(in crate::cli) fn varies(&self) -> bool {
        !self.axes.is_empty() || !self.seeds.is_empty()
    }

    pub(in crate::cli) fn scenario(&self, index: usize) -> Result<Scenario, Error> {
        let (mut scenario, mut settings) = (self.scenario.clone(), self.settings.clone());
        let all = self.steps(index).flat_map(|step| step.settings.iter().map(move |it| (step, it)));
        // The system comes first, because the entries of a list may be its own.
        let (system, others): (Vec<_>, _) = all.partition(|(_, (key, _))| key == "system");
        for (step, (key, value)) in system.into_iter().chain(others) {
            scenario = scenario.with_layer(step.layer(key, value, &mut settings)?);
            if key == "system" {
                settings = scenario.settings()?;
            }
        }
        match self.seeds.get(index % self.seeds()) {
            Some(seed) => scenario.set_by_flag("--seed", "seed", &seed.to_string()),
            None => Ok(scenario),
        }
    }

    /// How far apart the points are that differ by one step on this axis.
    pub(super) fn stride(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|it| it.steps.len()).product::<usize>() * self.seeds()
    }

    pub(super) fn steps(&self, index: usize) -> impl Iterator<Item = &Step> {
        let axes = self.axes.iter().enumerate();
        axes.map(move |(number, axis)| &axis.steps[index / self.stride(number) % axis.steps.len()])
    }
}

fn in_words(settings: &[(String, String)]) -> String {
    settings.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
}

fn whole(found: &Placed<Value>) -> u64 {
    count(..).read(&found.value).expect("the key was checked")
}

fn flags_or_file(
    flag: &str,
    given: &[String],
    settings: &Settings,
    key: &str,
) -> Result<Vec<Placed<String>>, Error> {
    if !given.is_empty() {
        return Ok(given.iter().map(|text| Placed::of_flag(flag, text)).collect());
    }
    let items = settings.get(key).map(Placed::items).unwrap_or_default();
    let read = |item: Placed<Value>| match text().read(&item.value) {
        Ok(text) => Ok(item.holding(text)),
        Err(refusal) => Err(item.error(refusal.to_string(), "write text in quotes")),
    };
    items.into_iter().map(read).collect()
}

/// The cases, then the file's keys, then the flags'. A flag takes the place of the same keys.
fn axes(settings: &Settings, flags: &Flags) -> Result<Vec<Axis>, Error> {
    let kept = flags_or_file("--vary", &[], settings, "sweep.vary")?;
    // Too many values are refused before they fill the memory.
    let mut steps = 0;
    let mut varied = |text: &Placed<String>| {
        let axis = Axis::varied(text)?;
        steps += axis.steps.len() - 1;
        if steps > 2 * MAX_POINTS {
            return range::too_many().map_err(|(problem, remedy)| text.error(problem, remedy));
        }
        Ok(axis)
    };
    let mut axes = kept.iter().map(&mut varied).collect::<Result<Vec<_>, _>>()?;
    if flags.seeds.is_some() {
        axes.retain(|axis| axis.columns != ["seed"]);
    }
    let mut replaceable = vec![true; axes.len()];
    for text in &flags.vary {
        let axis = varied(&Placed::of_flag("--vary", text))?;
        let covers = |old: &Axis| old.columns.iter().all(|key| axis.columns.contains(key));
        match axes.iter().zip(&mut replaceable).position(|(old, may)| *may && covers(old)) {
            Some(old) => (axes[old], replaceable[old]) = (axis, false),
            None => axes.push(axis),
        }
    }
    let cases = flags_or_file("--case", &flags.case, settings, "sweep.cases")?;
    if !cases.is_empty() {
        axes.insert(0, Axis::cases(&cases)?);
    }
    Ok(axes)
}

/// Refuses a key that two things would set in one point.
fn refuse_overlaps(axes: &[Axis], settings: &Settings) -> Result<(), Error> {
    let under = |key: &str, table: &str| {
        key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let overlap = |a: &str, b: &str| under(a, b) || under(b, a);
    let mut earlier: Vec<(&str, &Step)> = Vec::new();
    for axis in axes {
        let keys = axis.keys();
        for &(key, step) in &keys {
            let refuse = |problem: String, remedy| Err(step.origin.error(problem, remedy));
            let before = earlier.iter().find(|(other, _)| overlap(key, other));
            let is_known = settings.parameters().iter().any(|known| known.key() == key);
            if let Some((_, other)) = before {
                let problem = format!("{key} is also varied at {}", other.origin.place);
                return refuse(
                    problem,
                    "vary it once; keys that vary together are replaced together",
                );
            } else if step.keys().filter(|other| overlap(key, other)).count() > 1 {
                return refuse(format!("{key} is set twice"), "keep one of the two");
            } else if ["sweep", "snapshot", CASE].iter().any(|table| under(key, table)) {
                return refuse(format!("{key} is no setting of a run"), "vary another key");
            } else if key == "seed" && axis.columns != ["seed"] {
                return refuse("seed cannot go with other keys".into(), "vary it by itself");
            } else if is_known
                && let Some(place) = settings.place(key).filter(|it| it.level() == Level::Flag)
            {
                let remedy = "remove that flag; --vary KEY=VALUE replaces the values in a file";
                return refuse(format!("{key} is varied, and also set by {place}"), remedy);
            }
        }
        earlier.extend(keys);
    }
    Ok(())
}

/// Takes the seeds out of `axes`, or else counts them up from the scenario's.
fn seeds(axes: &mut Vec<Axis>, settings: &Settings) -> Result<Vec<u64>, Error> {
    let listed = axes.iter().position(|axis| axis.columns == ["seed"]).map(|at| axes.remove(at));
    match (listed, settings.get("sweep.seeds")) {
        (Some(axis), Some(seeds)) if seeds.place.level() >= axis.steps[0].origin.place.level() => {
            Err(seeds.error("seed is also varied", "give a number of seeds or a list, not both"))
        }
        (Some(axis), _) => {
            let seed = |step: &Step| count(..).parse(&step.settings[0].1).expect("it was checked");
            let mut seen = BTreeSet::new();
            // Another spelling of a seed would narrow the confidence interval with no new sample.
            match axis.steps.iter().find(|step| !seen.insert(seed(step))) {
                Some(again) => Err(again
                    .origin
                    .error(format!("seed {} is given twice", seed(again)), "keep one of the two")),
                None => Ok(axis.steps.iter().map(seed).collect()),
            }
        }
        (None, Some(seeds)) => {
            let first = settings.get("seed").map_or(1, whole);
            Ok((0..whole(seeds)).map(|offset| first.wrapping_add(offset)).collect())
        }
        (None, None) => Ok(Vec::new()),
    }
}
