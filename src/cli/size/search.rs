//! Chooses the values to try: it doubles, bisects, and then looks on both sides of the answer.
//!
//! Each choice depends only on the results of earlier rounds, so threads cannot change it.

use std::collections::BTreeMap;

use nvlsim::Metric;

use super::goal::Goal;
use super::key::Grid;

/// How many doublings run in one round.
const RUNGS_AT_ONCE: usize = 2;
/// Growth ends when this many times the value has improved no metric by [`GAIN`].
const PLATEAU: u64 = 4;
const GAIN: f64 = 0.001;
/// How far on each side of a refused midpoint an accepted value is looked for.
const DETOUR: u64 = 32;

/// What the search is run on.
pub(super) trait Model {
    /// Why a run ended without a result.
    type Stop;

    /// Why the configuration refuses `value`, if it does. This simulates nothing.
    fn refusal(&self, value: u64) -> Option<String>;

    /// The results of `values`, in their order.
    fn run(&mut self, values: &[u64]) -> Result<Vec<Trial>, Self::Stop>;
}

/// The result of one value.
#[derive(Clone, Debug, Default)]
pub(super) struct Trial {
    /// One for each goal, or none if the run was not `ok`.
    pub(super) readings: Vec<Metric>,
    /// The workload's main metric, which shows whether a value still matters to a goal in words.
    pub(super) headline: Option<f64>,
}

pub(super) struct Bounds {
    pub(super) grid: Grid,
    /// Both are on the grid.
    pub(super) least: u64,
    pub(super) most: u64,
    /// The scenario's own value, which is tried on the way.
    pub(super) own: Option<u64>,
    /// Below this, no plateau is believed.
    pub(super) grow_to: u64,
}

/// Why no larger value was tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Met,
    Plateau,
    Refused,
    Most,
}

pub(super) struct Search<'a> {
    pub(super) goals: &'a [Goal],
    pub(super) bounds: Bounds,
    pub(super) trials: BTreeMap<u64, Trial>,
    /// The refused values next to those that ran, with the reasons.
    pub(super) refusals: BTreeMap<u64, String>,
    pub(super) end: End,
}

impl<'a> Search<'a> {
    pub(super) fn new(goals: &'a [Goal], bounds: Bounds) -> Self {
        Self { goals, bounds, trials: BTreeMap::new(), refusals: BTreeMap::new(), end: End::Most }
    }

    pub(super) fn run<M: Model>(&mut self, model: &mut M) -> Result<(), M::Stop> {
        self.grow(model)?;
        self.narrow(model)?;
        let Some(answer) = self.answer() else { return Ok(()) };
        let Bounds { grid, least, most, .. } = self.bounds;
        let (index, near) = (grid.index(answer), grid.index(answer) / 16);
        let below = [near.max(3), 2].map(|by| index.checked_sub(by));
        let above = [1, near.max(2)].map(|by| index.checked_add(by));
        let mut around: Vec<_> =
            below.into_iter().chain(above).flatten().map(|it| grid.value(it)).collect();
        around.retain(|it| (least..=most).contains(it) && !self.trials.contains_key(it));
        around.retain(|&value| model.refusal(value).is_none());
        self.try_all(model, &around)?;
        self.narrow(model)
    }

    /// The smallest value tried that meets every goal.
    pub(super) fn answer(&self) -> Option<u64> {
        self.trials.keys().copied().find(|&value| self.meets_all(value))
    }

    pub(super) fn meets_all(&self, value: u64) -> bool {
        (0..self.goals.len()).all(|goal| self.meets(value, goal))
    }

    pub(super) fn meets(&self, value: u64, goal: usize) -> bool {
        let best = self.best(goal).map(|(_, best)| best);
        let reading = self.trials.get(&value).and_then(|trial| trial.readings.get(goal));
        reading.is_some_and(|&reading| self.goals[goal].is_met(reading, best))
    }

    /// The readings of a goal's metric, by rising value.
    pub(super) fn readings(&self, goal: usize) -> impl Iterator<Item = (u64, Metric)> {
        self.trials.iter().filter_map(move |(&value, it)| Some((value, *it.readings.get(goal)?)))
    }

    /// The best reading of a number, and the smallest value that gave it.
    pub(super) fn best(&self, goal: usize) -> Option<(u64, Metric)> {
        let rated = |it: (u64, Metric)| Some((self.goals[goal].merit(it.1)?, it));
        let best = self.readings(goal).filter_map(rated).min_by(|a, b| b.0.total_cmp(&a.0));
        best.map(|(_, best)| best)
    }

    fn try_all<M: Model>(&mut self, model: &mut M, values: &[u64]) -> Result<(), M::Stop> {
        self.trials.extend(values.iter().copied().zip(model.run(values)?));
        Ok(())
    }

    fn grow<M: Model>(&mut self, model: &mut M) -> Result<(), M::Stop> {
        let mut rungs = self.bounds.rungs().into_iter();
        // The rung before, and whether it was accepted.
        let mut before: Option<(u64, bool)> = None;
        loop {
            let mut round = Vec::new();
            while round.len() < RUNGS_AT_ONCE
                && let Some(rung) = rungs.next()
            {
                let is_accepted = model.refusal(rung).is_none();
                match before.replace((rung, is_accepted)) {
                    Some((low, false)) if is_accepted => round.push(self.edge(model, rung, low)),
                    Some((low, true)) if !is_accepted => round.push(self.edge(model, low, rung)),
                    _ => {}
                }
                round.extend(is_accepted.then_some(rung));
                round.dedup();
                round.retain(|value| !self.trials.contains_key(value));
            }
            self.try_all(model, &round)?;
            let top = self.trials.keys().next_back().copied().unwrap_or(0);
            let is_absolute = !self.goals.iter().any(Goal::is_relative);
            self.end = match before {
                _ if is_absolute && self.answer().is_some() => End::Met,
                _ if top >= self.bounds.grow_to && self.has_levelled(top) => End::Plateau,
                _ if rungs.len() > 0 => continue,
                Some((_, false)) => End::Refused,
                _ => End::Most,
            };
            return Ok(());
        }
    }

    /// The accepted value nearest to `refused`. The refused one beside it is recorded.
    fn edge(&mut self, model: &impl Model, accepted: u64, refused: u64) -> u64 {
        let grid = self.bounds.grid;
        let (mut accepted, mut refused) = (grid.index(accepted), grid.index(refused));
        while accepted.abs_diff(refused) > 1 {
            let middle = accepted.midpoint(refused);
            let is_accepted = model.refusal(grid.value(middle)).is_none();
            *(if is_accepted { &mut accepted } else { &mut refused }) = middle;
        }
        let refused = grid.value(refused);
        self.refusals.extend(model.refusal(refused).map(|reason| (refused, reason)));
        grid.value(accepted)
    }

    /// Whether the values up to `top` have gained nothing over those up to a [`PLATEAU`]th of it.
    fn has_levelled(&self, top: u64) -> bool {
        let early = top / PLATEAU;
        let headline = |trial: &Trial| trial.headline;
        let then = self.trials.range(..=early).next_back().and_then(|(_, it)| headline(it));
        let now = self.trials.get(&top).and_then(headline);
        (0..self.goals.len()).all(|goal| {
            let best_up_to = |most| {
                let readings = self.readings(goal).take_while(|&(value, _)| value <= most);
                readings.filter_map(|(_, it)| self.goals[goal].merit(it)).reduce(f64::max)
            };
            match (best_up_to(early), best_up_to(top)) {
                (Some(then), Some(now)) => now - then <= GAIN * then.abs(),
                (None, Some(_)) => false,
                // A goal in words, or no run that was `ok`.
                (_, None) => match (then, now) {
                    (Some(then), Some(now)) => (now - then).abs() <= GAIN * then.abs(),
                    // Without a usual value, nothing says that a run that passes is not further on.
                    (None, None) => {
                        self.bounds.grow_to > 0 && self.trials.range(..=early).next().is_some()
                    }
                    _ => false,
                },
            }
        })
    }

    fn narrow<M: Model>(&mut self, model: &mut M) -> Result<(), M::Stop> {
        while let Some(value) = self.next_midpoint(model) {
            self.try_all(model, &[value])?;
        }
        Ok(())
    }

    /// A value in the first gap that could hide a smaller answer: one whose upper end meets every
    /// goal that its lower end misses. With a goal on each side, the answer may be in such a gap
    /// although neither end is one.
    fn next_midpoint(&self, model: &impl Model) -> Option<u64> {
        let (grid, values) = (self.bounds.grid, self.trials.keys().copied());
        let gaps = values.clone().zip(values.skip(1)).take_while(|&(low, _)| !self.meets_all(low));
        let mut gaps = gaps.filter(|&(low, high)| {
            (0..self.goals.len()).all(|goal| self.meets(low, goal) || self.meets(high, goal))
        });
        gaps.find_map(|(low, high)| {
            let (low, high) = (grid.index(low), grid.index(high));
            let middle = low.midpoint(high);
            let near =
                (0..=DETOUR).flat_map(|by| [middle.saturating_add(by), middle.saturating_sub(by)]);
            // Past a wide hole, what is left lies at the gap's ends.
            let inside = near.chain([high - 1, low + 1]).filter(|&it| low < it && it < high);
            inside.map(|index| grid.value(index)).find(|&value| model.refusal(value).is_none())
        })
    }
}

impl Bounds {
    /// The ends, the scenario's own value and the powers of two between.
    pub(super) fn rungs(&self) -> Vec<u64> {
        let all = (0..u64::BITS).map(|power| 1 << power).chain(self.own);
        let all = all.map(|value| self.grid.floor(value)).chain([self.least, self.most]);
        let mut rungs: Vec<_> = all.filter(|it| (self.least..=self.most).contains(it)).collect();
        rungs.sort_unstable();
        rungs.dedup();
        rungs
    }
}

#[cfg(test)]
mod tests;
