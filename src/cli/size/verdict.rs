//! What a finished search means, in words: its answer, or why it has none, and what to distrust.

use std::collections::BTreeMap;

use nvlsim::{Metric, Report, Status};

use super::key::Key;
use super::runs::Point;
use super::search::{End, Search};

/// The keys that decide how much a link can replay.
const REPLAY_KEYS: [&str; 2] = ["link.replay_flits", "link.sequence_bits"];
/// Chance moves a count of this many errors by a tenth.
const ENOUGH_ERRORS: f64 = 100.0;
/// A metric that turns back by less than this share of its value is taken for noise.
const REVERSAL: f64 = 0.02;

pub(super) struct Verdict<'a> {
    pub(super) key: &'a Key,
    pub(super) search: &'a Search<'a>,
    pub(super) points: &'a BTreeMap<u64, Point>,
}

/// To six digits.
pub(super) fn short(metric: Metric) -> String {
    match metric {
        Metric::Number(number) => {
            format!("{:?}", format!("{number:.5e}").parse().unwrap_or(number))
        }
        other => other.to_string(),
    }
}

impl Verdict<'_> {
    fn goals(&self) -> std::ops::Range<usize> {
        0..self.search.goals.len()
    }

    /// The answer, or else the value that came nearest: by the number of goals that it met, and
    /// then by the metric of the first goal that the largest value missed.
    pub(super) fn chosen(&self) -> Option<u64> {
        let search = self.search;
        search.answer().or_else(|| {
            let top = *search.trials.keys().next_back()?;
            let missed = self.goals().find(|&goal| !search.meets(top, goal))?;
            let met = |value| self.goals().filter(|&goal| search.meets(value, goal)).count();
            let rated = search.readings(missed).map(|(value, reading)| {
                ((met(value), search.goals[missed].merit(reading).unwrap_or(0.0)), value)
            });
            // Of equals the last is taken: what limits it is least likely to be the key itself.
            let best = rated.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            Some(best.map_or(top, |(_, value)| value))
        })
    }

    fn report(&self, value: u64) -> &Report {
        &self.points[&value].report
    }

    /// What the run at `value` gave, in a sentence.
    fn describe(&self, value: u64) -> String {
        let (at, report) = (self.key.spell(value), self.report(value));
        if report.status != Status::Ok {
            let why = report.messages.first().map_or(String::new(), |first| format!(": {first}"));
            return format!("At {at}, the run ended with status `{}`{why}", report.status.name());
        }
        let readings = self.search.goals.iter().zip(&self.search.trials[&value].readings);
        let readings = readings.filter(|(goal, _)| goal.metric != "bottleneck");
        let mut readings: Vec<_> =
            readings.map(|(goal, &it)| format!("{} is {}", goal.metric, short(it))).collect();
        readings.dedup();
        let readings = readings.join(" and ") + if readings.is_empty() { "" } else { "; " };
        format!("At {at}, {readings}the bottleneck is `{}`.", report.reason.limit)
    }

    /// The conclusion, a line for each sentence.
    pub(super) fn lines(&self) -> Vec<String> {
        let (search, name) = (self.search, &self.key.name);
        let goals = self.goals().map(|index| {
            let (goal, best) = (&search.goals[index], search.best(index).map(|(_, best)| best));
            match best.zip(goal.bound(best)).filter(|_| goal.is_relative()) {
                Some((best, bound)) => {
                    format!(
                        "{goal} ({}, of the best {})",
                        short(Metric::Number(bound)),
                        short(best)
                    )
                }
                None => goal.to_string(),
            }
        });
        let goals = goals.collect::<Vec<_>>().join(" and ");
        let Some(answer) = search.answer() else {
            let mut lines = vec![format!("No value of {name} that was tried meets {goals}.")];
            if let Some(nearest) = self.chosen() {
                let reason = &self.report(nearest).reason;
                lines
                    .push(format!("The nearest: {}", self.describe(nearest).replacen('A', "a", 1)));
                if self.report(nearest).status == Status::Ok {
                    lines.push(reason.sentence.clone());
                    let keys = reason.keys.join(", ");
                    lines.extend((!keys.is_empty()).then(|| format!("To relieve it: {keys}")));
                }
            }
            lines.push(self.why_no_larger());
            lines.retain(|line| !line.is_empty());
            return lines;
        };
        let spelt = self.key.spell(answer);
        let ran = search.trials.range(..answer).next_back().map(|(&below, _)| below);
        let refused = search.refusals.range(ran.unwrap_or(0)..answer).next_back();
        let below = match (refused, ran) {
            (Some((&below, why)), _) => format!("{} is refused: {why}.", self.key.spell(below)),
            (None, Some(below)) => self.describe(below),
            (None, None) => "No smaller value is in the range of the search.".to_owned(),
        };
        vec![
            format!("{name} = {spelt} is the smallest that meets {goals}."),
            self.describe(answer),
            below,
        ]
    }

    fn why_no_larger(&self) -> String {
        let Some(&top) = self.search.trials.keys().next_back() else { return String::new() };
        let spelt = self.key.spell(top);
        match (self.search.end, self.search.refusals.range(top..).next()) {
            (End::Plateau, _) => format!(
                "The search ended at {spelt}, because two doublings had gained nothing; --max makes it go on."
            ),
            (End::Refused, Some((&above, why))) => {
                format!("{} is refused: {why}.", self.key.spell(above))
            }
            _ if top == self.search.bounds.grid.floor(*self.key.whole.range.end()) => {
                format!("{spelt} is the most that the key takes.")
            }
            _ => format!("The search ended at {spelt}; a larger --max makes it go on."),
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.goals().filter_map(|goal| self.turn(goal)).collect();
        warnings.dedup();
        warnings.extend(self.goals().filter_map(|goal| self.still_improving(goal)));
        let wrong = self.points.iter().find(|(_, point)| point.report.status == Status::Mismatch);
        warnings.extend(wrong.map(|(&value, _)| self.describe(value).replacen('A', "a", 1)));
        if let Some(chosen) = self.chosen() {
            let (at, report) = (self.key.spell(chosen), self.report(chosen));
            warnings.extend(report.notices.iter().map(|it| it.trim_end_matches('.').to_owned()));
            warnings.extend(self.too_few_errors(chosen));
            warnings.extend(self.search.answer().and_then(|answer| self.holds_from(answer)));
            let unmet = report.unmet.iter();
            warnings.extend(unmet.map(|unmet| format!("at {at}, [expect] is broken: {unmet}")));
        }
        warnings
    }

    /// Says so if a goal's metric both rises and falls, or the goal is met and missed by turns.
    fn turn(&self, goal: usize) -> Option<String> {
        let search = self.search;
        let readings: Vec<_> = search.readings(goal).collect();
        let numbers: Vec<_> = readings.iter().filter_map(|(_, it)| it.as_f64()).collect();
        let met: Vec<_> =
            readings.iter().map(|&(it, _)| f64::from(search.meets(it, goal))).collect();
        let [a, b, c] = turn(&met).or_else(|| turn(&numbers))?.map(|index| {
            let (value, reading) = readings[index];
            format!("{} at {}", short(reading), self.key.spell(value))
        });
        Some(format!(
            "{} is not monotonic in {}: it is {a}, {b} and {c}, so a value that was not tried may \
             do better or worse than its neighbours; `nvlsim sweep` shows the whole curve",
            search.goals[goal].metric, self.key.name
        ))
    }

    /// Says so if a value above the answer misses a goal.
    fn holds_from(&self, answer: u64) -> Option<String> {
        let (search, spell) = (self.search, |value| self.key.spell(value));
        let mut misses = search.trials.range(answer..).filter(|(it, _)| !search.meets_all(**it));
        let first = *misses.next()?.0;
        let last = misses.next_back().map_or(first, |(&last, _)| last);
        let safe = match search.trials.range(last..).nth(1) {
            Some((&safe, _)) => format!("; every value tried from {} up meets it", spell(safe)),
            None => String::new(),
        };
        Some(format!("{} is larger than the answer, and misses the goal{safe}", spell(first)))
    }

    fn still_improving(&self, goal: usize) -> Option<String> {
        let search = self.search;
        let (best_at, _) = search.best(goal).filter(|_| search.goals[goal].is_relative())?;
        let top = *search.trials.keys().next_back()?;
        let could_grow = top < search.bounds.grid.floor(*self.key.whole.range.end());
        (search.end == End::Most && could_grow && best_at > top / 2).then(|| {
            format!(
                "{} may still improve beyond {}, where the search ended; a larger --max finds out",
                search.goals[goal].metric,
                self.key.spell(top)
            )
        })
    }

    fn too_few_errors(&self, value: u64) -> Option<String> {
        let errors = self.report(value).number("crc_errors").unwrap_or(0.0);
        (REPLAY_KEYS.contains(&self.key.name.as_str()) && errors < ENOUGH_ERRORS).then(|| {
            format!(
                "too few errors to judge a replay depth: the run at {value} had {errors}, and \
                 {ENOUGH_ERRORS} are needed. It says little of what replays cost; lengthen the \
                 run, or raise `link.ber`"
            )
        })
    }
}

/// Three places in `numbers` of which the middle is a clear peak or a clear dip.
fn turn(numbers: &[f64]) -> Option<[usize; 3]> {
    (0..numbers.len()).find_map(|middle| {
        [1.0, -1.0].into_iter().find_map(|sign| {
            let is_past = |&other: &usize| {
                let (middle, other) = (numbers[middle], numbers[other]);
                sign * (middle - other) > REVERSAL * middle.abs().max(other.abs())
            };
            Some([(0..middle).rfind(is_past)?, middle, (middle..numbers.len()).find(is_past)?])
        })
    })
}

#[cfg(test)]
mod tests {
    use super::turn;

    #[test]
    fn a_peak_and_a_dip_are_turns_and_noise_is_none() {
        assert_eq!(turn(&[1.0, 2.0, 2.01, 1.5]), Some([0, 1, 3]));
        assert_eq!(turn(&[1.0, 0.0, 0.0, 1.0]), Some([0, 1, 3]));
        assert_eq!(turn(&[1.0, 2.0, 1.99, 2.0]), None);
        assert_eq!(turn(&[3.0, 2.0, 2.0, 0.0]), None);
    }
}
