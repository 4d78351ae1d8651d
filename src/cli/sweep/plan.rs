//! What each point of a study needs: its configuration, its id, and whether it can run at all.

use std::collections::BTreeMap;
use std::io;

use indicatif::{ProgressBar, ProgressStyle};
use nvlsim::Error;
use nvlsim_fabric::Config;
use nvlsim_settings::{Layer, Placed};
use nvlsim_verification::check_expectations;

use super::Study;
use super::folder::{Folder, Id};
use super::print::printable;
use super::record::Record;
use crate::cli::options::RunFlags;
use crate::cli::page::Portrait;
use crate::cli::runner::Effort;
use crate::cli::warnings::SharedWarnings;
use crate::cli::{Failure, model, note};

/// The page shows each combination's run if there are this few, and otherwise the first and last.
const FEW: usize = 4;
/// A name to plot is looked for in about this many points.
const PLOT_SAMPLES: usize = 32;
/// Checking this many points takes long enough for a progress bar.
const MANY: usize = 500;

/// A study, with all else that decides its results.
pub(super) struct Sweep {
    pub(super) study: Study,
    flags: RunFlags,
    program: String,
    /// The counters that are to be plotted. No others are kept.
    pub(super) counters: Vec<String>,
}

impl Sweep {
    pub(super) fn new(study: Study, flags: RunFlags) -> io::Result<Self> {
        let names = study.plot.iter().map(|name| name.value.clone());
        let counters = names.filter(|name| name.contains('.')).collect();
        Ok(Self { study, flags, program: model::program()?, counters })
    }

    pub(super) fn config(&self, index: usize) -> Result<Config, Error> {
        Ok(self.flags.apply(self.study.scenario(index)?.resolve()?))
    }

    pub(super) fn id(&self, config: &Config) -> Id {
        Id::of(&[&self.program, &config.identity(), &self.counters.join(" ")])
    }

    pub(super) fn is_done(&self, point: &Runnable, folder: &Folder) -> bool {
        let portrait = self.portrait(point.index, point.id);
        folder.load::<Record>(point.id).is_some()
            && portrait.is_none_or(|id| folder.load::<Portrait>(id).is_some())
    }

    /// The id of the point's part of the page, if the page shows its run.
    pub(super) fn portrait(&self, index: usize, id: Id) -> Option<Id> {
        let seeds = self.study.seeds();
        let (combination, all) = (index / seeds, self.study.len() / seeds);
        let is_shown = all <= FEW || combination == 0 || combination == all - 1;
        (is_shown && index.is_multiple_of(seeds))
            .then(|| Id::of(&[&id.to_string(), &self.study.combination(index)]))
    }
}

/// A point whose settings make a run.
#[derive(Clone, Copy)]
pub(super) struct Runnable {
    pub(super) index: usize,
    pub(super) id: Id,
    pub(super) effort: Effort,
}

/// Some points of a study, checked.
#[derive(Default)]
pub(super) struct Plan {
    /// In the order asked for. An invalid one has its reason, in words that name no file's line.
    pub(super) points: Vec<Result<Runnable, String>>,
    first_error: Option<Error>,
    /// Those of the valid points.
    warnings: SharedWarnings,
    /// Each varied key, with the reason if every valid point that sets it ignores it.
    ignored: BTreeMap<String, Option<Placed<&'static str>>>,
}

impl Plan {
    pub(super) fn new(sweep: &Sweep, indices: &[usize], threads: usize) -> Self {
        let style = ProgressStyle::with_template("checking {wide_bar} {percent:>3}%  {eta} left");
        let bar = &match indices.len() {
            ..MANY => ProgressBar::hidden(),
            all => ProgressBar::new(all as u64).with_style(style.expect("the template is valid")),
        };
        let check = |indices: &[usize]| {
            let mut plan = Self::default();
            for &index in indices {
                plan.add(sweep, index);
                bar.inc(1);
            }
            plan
        };
        let plan = std::thread::scope(|scope| {
            let shares = indices.chunks(indices.len().div_ceil(threads).max(1));
            let workers: Vec<_> = shares.map(|share| scope.spawn(move || check(share))).collect();
            let parts =
                workers.into_iter().map(|worker| worker.join().expect("checks do not panic"));
            parts.fold(Self::default(), Self::join)
        });
        bar.finish_and_clear();
        plan
    }

    fn add(&mut self, sweep: &Sweep, index: usize) {
        let checked = sweep.config(index).and_then(|it| check_expectations(&it).map(|()| it));
        match checked {
            Ok(config) => {
                let (id, effort) = (sweep.id(&config), Effort::of(&config));
                self.points.push(Ok(Runnable { index, id, effort }));
                self.warnings.add(&config);
                for step in sweep.study.steps(index) {
                    for key in step.keys() {
                        self.ignore(
                            key.into(),
                            config.ignores(key).map(|it| step.origin.holding(it)),
                        );
                    }
                }
            }
            Err(error) => {
                let (key, problem, remedy) = (error.key(), error.problem(), error.remedy());
                let colon = if key.is_empty() { "" } else { ": " };
                self.points.push(Err(format!("{key}{colon}{problem}; {remedy}")));
                self.first_error.get_or_insert(error);
            }
        }
    }

    fn ignore(&mut self, key: String, reason: Option<Placed<&'static str>>) {
        let matters = reason.is_none();
        self.ignored.entry(key).or_insert(reason).take_if(|_| matters);
    }

    fn join(mut self, later: Self) -> Self {
        self.points.extend(later.points);
        self.first_error = self.first_error.or(later.first_error);
        self.warnings.join(later.warnings);
        later.ignored.into_iter().for_each(|(key, reason)| self.ignore(key, reason));
        self
    }

    pub(super) fn valid(&self) -> impl Iterator<Item = Runnable> + Clone {
        self.points.iter().flatten().copied()
    }

    /// Whether [`check`](Self::check) has said that this varied key has no effect.
    pub(super) fn is_ignored(&self, key: &str) -> bool {
        self.ignored.get(key).is_some_and(Option::is_some)
    }

    /// Refuses a study in which nothing can run or be plotted, and warns of idle settings.
    pub(super) fn check(&self, sweep: &Sweep) -> Result<(), Failure> {
        if let (None, Some(error)) = (self.valid().next(), &self.first_error) {
            return Err(Failure::BadInput(format!("no point of the study is valid\n{error}")));
        }
        sweep.study.plot.iter().try_for_each(|name| self.check_plot(&sweep.study, name))?;
        // It is said now as well as at the end, which may be hours away.
        let mut invalid = self.points.iter().enumerate();
        if let Some((index, why)) = invalid.find_map(|(at, it)| Some((at, it.as_ref().err()?))) {
            let (count, all) = (self.points.len() - self.valid().count(), self.points.len());
            let first = printable(&sweep.study.label(index));
            note(format_args!(
                "warning: {count} of {all} points cannot run, such as {first}: {why}"
            ));
        }
        self.warnings.print(|key| !self.is_ignored(key));
        for (key, reason) in &self.ignored {
            if let Some(Placed { place, value, .. }) = reason {
                note(format_args!("warning: {place}: {key}: has no effect: {value}"));
            }
        }
        Ok(())
    }

    /// What `[expect]` may name, a run reports.
    fn check_plot(&self, study: &Study, name: &Placed<String>) -> Result<(), Error> {
        let key = format!("expect.{}", name.value);
        let expectation = Layer::at(&name.place, &key, "{ min = 0 }")
            .map_err(|_| name.error("is not a name", "name a metric, such as busbw_gbs"))?;
        let stride = self.points.len() / PLOT_SAMPLES + 1;
        let mut refusal = Ok(());
        for point in self.valid().step_by(stride).chain(self.valid().last()) {
            let config = study.scenario(point.index)?.with_layer(expectation.clone()).resolve()?;
            match check_expectations(&config) {
                Err(error) if error.problem().starts_with("is not a metric") => {
                    let problem =
                        format!("{} is not a metric or a counter of these runs", name.value);
                    refusal = refusal.and(Err(name.error(problem, error.remedy())));
                }
                _ => return Ok(()),
            }
        }
        refusal
    }

    /// The valid points that `folder` lacks, or has only in part.
    pub(super) fn pending(&self, sweep: &Sweep, folder: &Folder) -> Vec<Runnable> {
        self.valid().filter(|point| !sweep.is_done(point, folder)).collect()
    }
}

#[cfg(test)]
mod tests {
    use nvlsim::{Policies, Scenario};
    use nvlsim_switch::Oldest;

    use super::*;

    #[test]
    fn another_model_gives_a_point_another_id() {
        let scenario = Scenario::from_text("s", "system = 'crossbar'\nworkload.kind = 'synthetic'");
        let Ok(study) = Study::of(&scenario.unwrap()) else { panic!("the study is valid") };
        let mut sweep = Sweep::new(study, RunFlags::default()).unwrap();
        assert!(sweep.program.starts_with(model::FINGERPRINT));
        let config = sweep.config(0).unwrap();
        let before = sweep.id(&config);
        sweep.program.push('0');
        assert!(sweep.id(&config) != before);

        // Even under a built-in name, a program's own policy makes it another model.
        assert!(!Policies::new().has_own());
        assert!(Policies::new().allocator("islip", |(): &(), _| Oldest::default()).has_own());
    }
}
