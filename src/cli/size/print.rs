//! The points tried and the verdict, as a table or as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use nvlsim::{Metric, Status};
use serde_json::{Map, Value, json};

use super::verdict::{Verdict, short};

/// The version of the JSON object.
const FORMAT: u32 = 1;

/// The points by rising value, each with its place in the order tried.
pub(super) fn table(
    out: &mut impl Write,
    verdict: &Verdict<'_>,
    is_finished: bool,
) -> io::Result<()> {
    let Verdict { key, search, points } = verdict;
    let is_first = |&goal: &usize| {
        search.goals[..goal].iter().all(|before| before.metric != search.goals[goal].metric)
    };
    let columns: Vec<_> = (0..search.goals.len()).filter(is_first).collect();
    let row = |number: String, value: String, cells: Vec<String>, goal: &str, last: &str| {
        [vec![number, value], cells, vec![goal.to_owned(), last.to_owned()]].concat()
    };
    let mut rows = BTreeMap::new();
    for (&value, why) in &search.refusals {
        let cells = vec!["-".to_owned(); columns.len()];
        rows.insert(value, row("-".to_owned(), key.spell(value), cells, "refused", why));
    }
    for (&value, trial) in &search.trials {
        let (number, report) = (points[&value].number, &points[&value].report);
        let cell = |&goal: &usize| trial.readings.get(goal).map_or("-".to_owned(), |&it| short(it));
        let goal = match search.meets_all(value) {
            true if is_finished && search.answer() == Some(value) => "smallest",
            true => "met",
            false if report.status == Status::Ok => "missed",
            false => report.status.name(),
        };
        let cells = columns.iter().map(cell).collect();
        rows.insert(
            value,
            row(number.to_string(), key.spell(value), cells, goal, report.reason.limit),
        );
    }
    let names = columns.iter().map(|&goal| search.goals[goal].metric.clone()).collect();
    let head = row("Run".to_owned(), key.name.clone(), names, "Goal", "Bottleneck");
    let rows: Vec<_> = [head].into_iter().chain(rows.into_values()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in &rows {
        let [numbers @ .., goal, last] = &row[..] else { continue };
        for (column, cell) in numbers.iter().enumerate() {
            write!(out, "{cell:>0$}  ", width(column))?;
        }
        writeln!(out, "{goal:0$}  {last}", width(numbers.len()))?;
    }
    if is_finished {
        writeln!(out, "\n{}", verdict.lines().join("\n"))?;
    }
    Ok(())
}

pub(super) fn json(
    out: &mut impl Write,
    verdict: &Verdict<'_>,
    is_finished: bool,
) -> io::Result<()> {
    let Verdict { key, search, points } = verdict;
    let goals = search.goals.iter().enumerate().map(|(index, goal)| {
        let best = search.best(index).map(|(_, best)| best);
        json!({ "goal": goal.to_string(), "bound": goal.bound(best), "best": best })
    });
    let mut tried: Vec<_> = search.trials.iter().collect();
    tried.sort_by_key(|(value, _)| points[value].number);
    let tried = tried.into_iter().map(|(&value, trial)| {
        let report = &points[&value].report;
        let asked = search.goals.iter().map(|goal| goal.metric.as_str()).zip(&trial.readings);
        let metrics = report.metrics.iter().map(|(name, metric)| (*name, metric)).chain(asked);
        let entry = |(name, metric): (&str, &Metric)| (name.to_owned(), json!(metric));
        json!({
            "value": value,
            "status": report.status.name(),
            "meets": search.meets_all(value),
            "messages": report.messages,
            "metrics": metrics.map(entry).collect::<Map<_, _>>(),
            "reason": report.reason,
        })
    });
    let refused = search.refusals.iter().map(|(value, why)| json!({ "value": value, "why": why }));
    let status = match search.answer() {
        _ if !is_finished => "timeout",
        Some(_) => "found",
        None => "unmet",
    };
    let object = json!({
        "format": FORMAT,
        "version": env!("CARGO_PKG_VERSION"),
        "key": key.name,
        "goals": goals.collect::<Value>(),
        "status": status,
        "value": search.answer().filter(|_| is_finished),
        "conclusion": if is_finished { verdict.lines() } else { Vec::new() },
        "warnings": if is_finished { verdict.warnings() } else { Vec::new() },
        "points": tried.collect::<Value>(),
        "refused": refused.collect::<Value>(),
    });
    writeln!(out, "{object:#}")
}
