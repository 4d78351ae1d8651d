//! One scenario on its way from files to a verdict: opened, given its runs one by one, and closed.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use nvlsim_fabric::Tolerances;
use nvlsim_settings::Settings;

use super::case::{Case, Models, Verdict};
use super::diff::Comparison;
use super::file::{EXTENSION, Point, Snapshot, Unread};
use super::record::{Recording, Run};
use super::tolerance;
use crate::cli::atomic;
use crate::cli::model::FINGERPRINT;

#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    Update,
    Check(&'a tolerance::Flags),
}

pub(super) struct Job<'a> {
    mode: Mode<'a>,
    path: PathBuf,
    settings: Settings,
    tolerances: Tolerances,
    /// With the stored snapshot, unless that is missing or damaged.
    comparison: Option<Comparison>,
    replaces_damage: bool,
    now: Recording,
    /// How many runs it has, how many are in `now`, and those that wait for an earlier one.
    runs: usize,
    taken: usize,
    early: BTreeMap<usize, Result<Run, String>>,
    /// The first bad input, and the runs that went wrong.
    error: Option<String>,
    failures: Vec<String>,
}

impl<'a> Job<'a> {
    /// The verdict comes at once if running could not change it.
    pub(super) fn open(
        mode: Mode<'a>,
        path: &Path,
        settings: Settings,
        runs: usize,
    ) -> Result<Self, Box<Case>> {
        let file = path.with_extension(EXTENSION);
        let end = |verdict, message| Err(Box::new(Case::new(path, verdict, vec![message])));
        let (stored, replaces_damage) = match (Snapshot::read(&file), mode) {
            (Ok(stored), _) => (Some(stored), false),
            (Err(Unread::Missing), Mode::Update) => (None, false),
            (Err(Unread::Damaged(_)), Mode::Update) => (None, true),
            (Err(Unread::Missing), Mode::Check(_)) => {
                let remedy = "record it with `nvlsim snapshot update`, and commit it";
                return end(
                    Verdict::Missing,
                    format!("{}: no such file\nhelp: {remedy}", file.display()),
                );
            }
            (Err(Unread::Damaged(message) | Unread::Beyond(message)), _) => {
                return end(Verdict::Error, message);
            }
        };
        if let Mode::Update = mode
            && let Err(error) = atomic::check_writable(&file)
        {
            return end(Verdict::Error, unwritable(&file, &error));
        }
        let tolerances = match (Tolerances::read(&settings), mode) {
            (Err(error), _) => return end(Verdict::Error, error.to_string()),
            (Ok(own), Mode::Check(flags)) => flags.over(own),
            (Ok(_), Mode::Update) => Tolerances::default(),
        };
        Ok(Self {
            mode,
            settings,
            tolerances,
            path: path.to_owned(),
            comparison: stored.map(Comparison::new),
            replaces_damage,
            now: Recording::default(),
            runs,
            taken: 0,
            early: BTreeMap::new(),
            error: None,
            failures: Vec::new(),
        })
    }

    pub(super) fn recorded(&self) -> impl Iterator<Item = &Point> {
        self.comparison.iter().flat_map(|comparison| &comparison.stored.points)
    }

    pub(super) fn has_all_runs(&self) -> bool {
        self.taken == self.runs
    }

    /// Takes the point `index`. Points count in their own order, whichever ends first.
    pub(super) fn add(&mut self, index: usize, run: Result<Run, String>) {
        self.early.insert(index, run);
        while let Some(run) = self.early.remove(&self.taken) {
            self.taken += 1;
            match run {
                Ok(mut run) => {
                    self.failures.append(&mut run.failures);
                    if let Some(comparison) = &mut self.comparison {
                        comparison.add(&run.point, &run.settings, &self.tolerances);
                    }
                    self.now.add(run);
                }
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
    }

    /// Why a tolerance in the scenario fits none of its metrics.
    fn misfit(&self) -> Option<String> {
        let own = Tolerances::read(&self.settings).ok()?.metrics;
        let (problem, remedy) = tolerance::misfit(&own, self.recorded().chain(&self.now.points))?;
        Some(self.settings.error(&["snapshot.metrics"], problem, remedy).to_string())
    }

    /// Gives the verdict, and for `update` writes the file.
    pub(super) fn close(mut self) -> Case {
        if let Some(error) =
            self.error.take().or_else(|| self.has_all_runs().then(|| self.misfit())?)
        {
            return Case::new(&self.path, Verdict::Error, vec![error]);
        }
        let failure = match self.mode {
            Mode::Update => Verdict::Refused,
            Mode::Check(_) => Verdict::Failed,
        };
        if !self.has_all_runs() {
            self.failures
                .push("the time ran out before it finished\nhelp: raise --timeout".to_owned());
            return Case::new(&self.path, failure, self.failures);
        }
        let mut case = Case::new(&self.path, failure, take(&mut self.failures));
        let mut before = None;
        if let Some(comparison) = self.comparison.take() {
            let stored;
            (case.diff, stored) = comparison.finish();
            case.model = (stored.model != FINGERPRINT)
                .then(|| Models { snapshot: stored.model.clone(), now: FINGERPRINT.to_owned() });
            before = Some(stored);
        }
        match self.mode {
            _ if !case.messages.is_empty() => {}
            Mode::Check(_) if case.diff.fails() => {}
            Mode::Check(_) => case.verdict = Verdict::Passed,
            Mode::Update => self.write(before, &mut case),
        }
        case
    }

    /// Another build of the same release rewrites nothing for its own sake, so that a file changes
    /// only with what it records.
    fn write(self, before: Option<Snapshot>, case: &mut Case) {
        let (file, text) = (self.path.with_extension(EXTENSION), self.now.finish().to_text());
        let is_new_release = case.model.as_ref().is_some_and(Models::are_two_releases);
        case.verdict = match before.map(|it| Snapshot { model: FINGERPRINT.to_owned(), ..it }) {
            Some(before) if !is_new_release && before.to_text() == text => Verdict::Unchanged,
            None if !self.replaces_damage => Verdict::Created,
            _ => Verdict::Updated,
        };
        if self.replaces_damage {
            case.messages.push("the snapshot was damaged, and is replaced".to_owned());
        }
        if case.verdict != Verdict::Unchanged
            && let Err(error) = atomic::write(&file, text)
        {
            *case = Case::new(&self.path, Verdict::Error, vec![unwritable(&file, &error)]);
        }
    }
}

pub(super) fn unwritable(path: &Path, error: &std::io::Error) -> String {
    format!(
        "{}: cannot be written: {error}\nhelp: check the folder and its permissions",
        path.display()
    )
}
