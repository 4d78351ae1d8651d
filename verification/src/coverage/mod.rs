//! Functional coverage: how often runs did each thing that the link and the switch can do.

mod bins;
mod sampler;

use std::collections::BTreeMap;
use std::fmt;

use nvlsim_fabric::Report;

pub use self::bins::Bin;
pub(crate) use self::sampler::Sampler;

/// In a report, a bin's counter has this before its name.
const PREFIX: &str = "coverage.";

/// The hits in each [`Bin`], of one run or of several. It displays as a report of the holes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    hits: Vec<u64>,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { hits: vec![0; Bin::all().len()] }
    }
}

impl Coverage {
    /// That of a run with `measure.coverage`. Any other run has no hits.
    pub fn of(report: &Report) -> Self {
        let counters = report.counters.iter();
        let counts: BTreeMap<&str, u64> =
            counters.filter_map(|(path, hits)| Some((path.strip_prefix(PREFIX)?, *hits))).collect();
        let hits = |bin: &Bin| counts.get(bin.name.as_str()).copied().unwrap_or(0);
        Self { hits: Bin::all().iter().map(hits).collect() }
    }

    /// Adds the hits of other runs.
    pub fn merge(&mut self, other: &Self) {
        self.hits.iter_mut().zip(&other.hits).for_each(|(hits, more)| *hits += more);
    }

    /// Every bin, with its hits.
    pub fn bins(&self) -> impl Iterator<Item = (&'static Bin, u64)> + Clone {
        Bin::all().iter().zip(self.hits.iter().copied())
    }

    /// The bins that could have been hit, and were not.
    pub fn holes(&self) -> impl Iterator<Item = &'static Bin> {
        self.bins().filter(|(bin, hits)| *hits == 0 && bin.impossible.is_none()).map(|it| it.0)
    }

    /// The bins that were hit, though they are listed as impossible.
    pub fn surprises(&self) -> impl Iterator<Item = &'static Bin> {
        self.bins().filter(|(bin, hits)| *hits > 0 && bin.impossible.is_some()).map(|it| it.0)
    }

    pub(crate) fn add_to(&self, report: &mut Report) {
        let listed = self.bins().filter(|(bin, hits)| *hits > 0 || bin.impossible.is_none());
        report.counters.extend(listed.map(|(bin, hits)| (format!("{PREFIX}{}", bin.name), hits)));
        report.set_metric("coverage_holes", (self.holes().count() as u64).into());
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bins: Vec<_> = self.bins().collect();
        let groups = bins.chunk_by(|a, b| a.0.group() == b.0.group());
        writeln!(f, "{:<10} {:>5} {:>6} {:>11}", "Bins", "Hit", "Holes", "Impossible")?;
        for (name, bins) in groups.map(|it| (it[0].0.group(), it)).chain([("all", &bins[..])]) {
            let hit = bins.iter().filter(|(_, hits)| *hits > 0).count();
            let holes = bins.iter().filter(|(bin, hits)| *hits == 0 && bin.impossible.is_none());
            let holes = holes.count();
            writeln!(f, "{name:<10} {hit:>5} {holes:>6} {:>11}", bins.len() - hit - holes)?;
        }
        self.holes().try_for_each(|bin| writeln!(f, "hole: {}", bin.name))?;
        self.surprises().try_for_each(|bin| {
            writeln!(f, "hit, though {}: {}", bin.impossible.unwrap_or_default(), bin.name)
        })
    }
}
