//! A study's results, read from its folder a point at a time, and the page that is made of them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::folder::{Folder, Id, PAGE, PLOT, RESULTS, SUMMARY};
use super::plan::{Plan, Sweep};
use super::record::{Record, UNMET};
use super::statistics::{Estimator, Samples};
use super::{Study, tables};
use crate::cli::page::{self, Estimate, Page, Portrait, Row, Table};

/// With more combinations than this, the page has only the metrics that are to be plotted.
const MOST_WITH_ALL_METRICS: usize = 2_000;

pub(super) struct Results<'a> {
    sweep: &'a Sweep,
    pub(super) study: &'a Study,
    pub(super) plan: &'a Plan,
    pub(super) folder: &'a Folder,
    ran_out: bool,
    /// Every metric's name in the order met, with whether it is a number.
    pub(super) metrics: Vec<(String, bool)>,
    /// The metrics to print and plot.
    pub(super) headline: Vec<String>,
    /// The points that did not pass.
    pub(super) failures: Vec<usize>,
    /// The different warnings of those that did, such as a trace's notices, each with its first point.
    pub(super) warnings: BTreeMap<String, usize>,
    /// For each point that finished, a hash of its metrics.
    pub(super) digests: Vec<Option<Id>>,
}

/// One combination, with its seeds together.
pub(super) struct Combination {
    pub(super) values: Vec<String>,
    /// How many of its seeds finished. The estimates are of those.
    pub(super) finished: usize,
    /// That of the first seed that did not finish, or else of the first that did not pass.
    pub(super) status: String,
    /// That seed's first message.
    why: String,
    /// One for each of [`Results::metrics`]: a number's estimate, and any other's commonest value.
    pub(super) cells: Vec<(Option<Estimate>, String)>,
}

impl<'a> Results<'a> {
    /// `plan` has every point. `ran_out` says why some may be missing.
    pub(super) fn gather(
        sweep: &'a Sweep,
        plan: &'a Plan,
        folder: &'a Folder,
        ran_out: bool,
    ) -> Self {
        let study = &sweep.study;
        let (metrics, headline, failures, warnings, digests) = Default::default();
        let mut all = Self {
            sweep,
            study,
            plan,
            folder,
            ran_out,
            metrics,
            headline,
            failures,
            warnings,
            digests,
        };
        for index in 0..study.len() {
            let record = all.record(index);
            for (position, (name, value)) in record.metrics.iter().enumerate() {
                let known = all.metrics.get(position).is_some_and(|(known, _)| known == name);
                match if known { Some(position) } else { all.column(name) } {
                    Some(column) => all.metrics[column].1 |= value.is_number(),
                    None => all.metrics.push((name.clone(), value.is_number())),
                }
            }
            if !record.headline.is_empty() && !all.headline.contains(&record.headline) {
                all.headline.push(record.headline.clone());
            }
            all.failures.extend((!record.passed()).then_some(index));
            for warning in record.messages.iter().filter(|_| record.passed()) {
                all.warnings.entry(warning.clone()).or_insert(index);
            }
            let finished = record.finished();
            let metrics = serde_json::Value::from(record.metrics);
            all.digests.push(finished.then(|| Id::of(&[&metrics.to_string()])));
        }
        if !study.plot.is_empty() {
            all.headline = study.plot.iter().map(|name| name.value.clone()).collect();
        }
        all
    }

    pub(super) fn column(&self, metric: &str) -> Option<usize> {
        self.metrics.iter().position(|(name, _)| name == metric)
    }

    pub(super) fn record(&self, index: usize) -> Record {
        let absent = |status, why| Record::without_run(self.study.point(index).seed, status, why);
        match &self.plan.points[index] {
            Ok(point) => self.folder.load(point.id).unwrap_or_else(|| match self.ran_out {
                true => absent("timeout", "the time ran out; run the sweep again to finish it"),
                false => absent("missing", "it has no result; run the sweep again to finish it"),
            }),
            Err(reason) => absent("invalid", reason),
        }
    }

    pub(super) fn combinations(&self) -> impl ExactSizeIterator<Item = Combination> {
        let mut estimator = Estimator::default();
        let firsts = (0..self.study.len()).step_by(self.study.seeds());
        firsts.map(move |first| self.combination(first, &mut estimator))
    }

    fn combination(&self, first: usize, estimator: &mut Estimator) -> Combination {
        let mut cells = vec![(Samples::default(), Vec::<(String, u32)>::new()); self.metrics.len()];
        let (mut finished, mut status, mut why) = (0, "ok".to_owned(), String::new());
        for record in (first..first + self.study.seeds()).map(|index| self.record(index)) {
            if status == "ok" || status == UNMET && !record.finished() {
                status.clone_from(&record.status);
                why = record.messages.first().cloned().unwrap_or_default();
            }
            if !record.finished() {
                continue;
            }
            finished += 1;
            for ((name, _), (samples, words)) in self.metrics.iter().zip(&mut cells) {
                let Some(value) = record.metrics.get(name) else { continue };
                if let Some(number) = value.as_f64() {
                    samples.add(number);
                    continue;
                }
                let word = record.text(name);
                match words.iter_mut().find(|(known, _)| *known == word) {
                    Some((_, count)) => *count += 1,
                    None => words.push((word, 1)),
                }
            }
        }
        let cells = cells.into_iter().map(|(samples, words)| {
            let commonest = words.into_iter().rev().max_by_key(|&(_, count)| count);
            // A seed whose value is infinite or NaN leaves no mean.
            let estimate = estimator.estimate(samples).filter(|_| commonest.is_none());
            (estimate, commonest.unwrap_or_default().0)
        });
        let values = self.study.point(first).settings.into_iter().map(|(_, value)| value).collect();
        Combination { values, finished, status, why, cells: cells.collect() }
    }

    pub(super) fn bottleneck<'c>(&self, combination: &'c Combination) -> &'c str {
        self.column("bottleneck").map_or("", |column| &combination.cells[column].1)
    }

    /// Writes the two tables, the page and the plot.
    pub(super) fn write(&self) -> io::Result<()> {
        let _lock = self.folder.lock()?;
        self.folder.write(RESULTS, |file| tables::points(file, self))?;
        self.folder.write(SUMMARY, |file| tables::summary(file, self))?;
        let table = self.table();
        self.folder.write(PLOT, |file| file.write_all(page::plot(&table).as_bytes()))?;
        self.folder.write(PAGE, |file| file.write_all(self.page(&table).render().as_bytes()))
    }

    fn table(&self) -> Table {
        let has_all = self.combinations().len() <= MOST_WITH_ALL_METRICS;
        let row = |combination: Combination| {
            let cells = self.metrics.iter().zip(&combination.cells);
            let cells = cells.filter(|((name, _), _)| has_all || self.headline.contains(name));
            Row {
                metrics: cells
                    .filter_map(|((name, _), cell)| Some((name.clone(), cell.0?)))
                    .collect(),
                bottleneck: self.bottleneck(&combination).into(),
                // A broken expectation leaves the results sound, so they are drawn.
                status: if combination.status == UNMET { "ok".into() } else { combination.status },
                why: combination.why,
                values: combination.values,
            }
        };
        let rows = self.combinations().map(row).collect();
        Table { keys: self.study.keys(), rows, headline: self.headline.clone() }
    }

    fn page(&self, table: &Table) -> Page {
        let Study { settings, title, .. } = self.study;
        let varied = if table.keys.is_empty() { "seeds".to_owned() } else { table.keys.join(", ") };
        let title = title.clone().unwrap_or_else(|| format!("Sweep over {varied}"));
        let mut page = Page::new(&title, &page::command())
            .scenario(&settings.show(|key| settings.is_set_by_user(key)))
            .curves(table);
        if let seeds @ 2.. = self.study.seeds() {
            page = page.finding(&format!(
                "Each point is the mean of {seeds} seeds, with its 95% confidence interval. \
                 A run that is shown in full is that of the first seed."
            ));
        }
        let broken = self.failures.iter().filter(|&&index| self.digests[index].is_some()).count();
        if broken > 0 {
            page = page.finding(&format!(
                "{broken} of the runs broke the scenario's [expect]; {RESULTS} says how."
            ));
        }
        let shown =
            self.plan.valid().filter_map(|point| self.sweep.portrait(point.index, point.id));
        shown.filter_map(|id| self.folder.load::<Portrait>(id)).fold(page, Page::portrait)
    }
}
