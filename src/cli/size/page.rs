//! The page of a search: its verdict, the points that it tried, and the chosen one in full.

use super::runs::{Point, Runs};
use super::verdict::Verdict;
use crate::cli::page::{Estimate, Page, Row, Table};

pub(super) fn fill(page: Page, verdict: &Verdict<'_>, runs: &Runs<'_>, is_finished: bool) -> Page {
    let Verdict { key, search, points } = verdict;
    let row = |(value, point): (&u64, &Point)| {
        let mut row = Row::of(vec![key.spell(*value)], &point.report);
        // A goal may name a counter, which is no metric.
        for (goal, reading) in
            search.goals.iter().zip(search.trials.get(value).iter().flat_map(|it| &it.readings))
        {
            row.metrics.extend(
                reading
                    .as_f64()
                    .map(|mean| (goal.metric.clone(), Estimate { mean, half_width: None })),
            );
        }
        row
    };
    let headline = search.goals.iter().map(|goal| goal.metric.clone()).collect();
    let table =
        Table { keys: vec![key.name.clone()], rows: points.iter().map(row).collect(), headline };
    if !is_finished {
        return page.finding("The time ran out before the search ended.").curves(&table);
    }
    let warnings = verdict.warnings().into_iter().map(|warning| format!("Warning: {warning}."));
    let lines = verdict.lines().into_iter().chain(warnings);
    let page = lines.fold(page, |page, line| page.finding(&line)).curves(&table);
    let Some((chosen, Ok(config))) = verdict.chosen().map(|it| (it, runs.config(it))) else {
        return page;
    };
    // The search kept no run's links.
    let again = runs.simulate(&[chosen]).0.pop();
    let label = format!("{} = {}", key.name, key.spell(chosen));
    page.run(&label, &config, again.as_ref().unwrap_or(&points[&chosen].report))
        .scenario(&config.show())
}
