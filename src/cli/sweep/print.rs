//! What a sweep prints: a short table or JSON, and on standard error what went wrong.

use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::folder::{FORMAT, PAGE, RESULTS};
use super::results::{Combination, Results};
use crate::cli::page::Estimate;
use crate::cli::{model, note};

const MOST_ROWS: usize = 60;
const MOST_FAILURES: usize = 10;
const WIDEST_CELL: usize = 48;

pub(super) fn table(out: &mut impl Write, results: &Results<'_>) -> io::Result<()> {
    let mut names: Vec<&str> = results.headline.iter().map(String::as_str).collect();
    // Accepted load alone hides the knee of a network's curve.
    if results.study.plot.is_empty() && names.contains(&"accepted_load") {
        names.push("latency_mean_cycles");
    }
    // Only a graph has this column.
    if results.study.plot.is_empty() {
        names.push("exposed_communication_us");
    }
    names.extend((!names.contains(&"wire_limit_pct")).then_some("wire_limit_pct"));
    names.retain(|&name| name != "bottleneck");
    let columns: Vec<_> = names.iter().filter_map(|name| results.column(name)).collect();

    let mut head = results.study.keys();
    let keys = head.len();
    head.extend(columns.iter().map(|&column| results.metrics[column].0.clone()));
    head.push("bottleneck".into());
    let row = |combination: Combination| {
        let mut row: Vec<_> = combination.values.iter().map(|value| brief(value)).collect();
        let cells = columns.iter().map(|&column| &combination.cells[column]);
        row.extend(cells.map(|(estimate, word)| estimate.map_or(word.clone(), rounded)));
        row.push(match (results.bottleneck(&combination), combination.status.as_str()) {
            (limit, "ok") => limit.into(),
            (limit, status) => format!("{limit} ({status})").trim().into(),
        });
        row
    };
    let rows = results.combinations().take(MOST_ROWS).map(row);
    let rows: Vec<_> = std::iter::once(head).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..keys + columns.len()).filter_map(width).collect();
    for row in &rows {
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            match column < keys {
                true => write!(out, "{cell:width$}  ")?,
                false => write!(out, "{cell:>width$}  ")?,
            }
        }
        writeln!(out, "{}", row[widths.len()])?;
    }
    if let more @ 1.. = results.combinations().len().saturating_sub(MOST_ROWS) {
        writeln!(out, "and {more} more, which {RESULTS} has")?;
    }
    Ok(())
}

/// Four digits, or all before the point. A count stays whole.
fn rounded(Estimate { mean, half_width }: Estimate) -> String {
    let spell = |number: f64| match mean.abs() {
        size if size.fract() == 0.0 && half_width.unwrap_or(0.0) == 0.0 => format!("{number:.0}"),
        ..1e-3 => format!("{number:.2e}"),
        size => {
            let decimals = (3.0 - libm::log10(size).floor()).max(0.0) as usize;
            format!("{number:.decimals$}")
        }
    };
    spell(mean) + &half_width.map_or(String::new(), |half| format!(" ± {}", spell(half)))
}

/// A user's text, on one line and of bounded width.
fn brief(text: &str) -> String {
    let kept: String = printable(text).chars().take(WIDEST_CELL).collect();
    if text.chars().count() > WIDEST_CELL { kept + "..." } else { kept }
}

pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A list that is serialised as it is made.
struct Streamed<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = Value>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

pub(super) fn json(out: &mut impl Write, results: &Results<'_>) -> io::Result<()> {
    #[derive(Serialize)]
    struct Whole<R, S> {
        format: u32,
        version: &'static str,
        model: &'static str,
        keys: Vec<String>,
        runs: R,
        summary: S,
    }
    let study = results.study;
    let run = |index| {
        let record = results.record(index);
        let settings: Value = study.point(index).settings.into_iter().collect();
        json!({
            "settings": settings, "seed": record.seed, "status": record.status,
            "messages": record.messages, "reason": { "sentence": record.reason },
            "metrics": record.metrics,
        })
    };
    let summary = |combination: Combination| {
        let settings: Value = study.keys().into_iter().zip(combination.values).collect();
        let cells = results.metrics.iter().zip(combination.cells);
        let metrics = cells.filter_map(|((name, _), (estimate, _))| {
            Some((name.clone(), json!({ "mean": estimate?.mean, "ci95": estimate?.half_width })))
        });
        json!({
            "settings": settings, "seeds": combination.finished, "status": combination.status,
            "metrics": metrics.collect::<Map<_, _>>(),
        })
    };
    let whole = Whole {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION"),
        model: model::FINGERPRINT,
        keys: study.keys(),
        runs: Streamed(|| (0..study.len()).map(run)),
        summary: Streamed(|| results.combinations().map(summary)),
    };
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, &whole)?;
    writeln!(out)?;
    out.flush()
}

/// Says which keys changed nothing, which points failed, and where the results are.
pub(super) fn findings(results: &Results<'_>) {
    let study = results.study;
    for (number, axis) in study.axes.iter().enumerate() {
        let is_told = axis.keys().iter().all(|(key, _)| results.plan.is_ignored(key));
        if !is_told && changes_nothing(results, study.stride(number), axis.steps.len()) {
            note(format_args!("warning: no metric changed with {}", axis.columns.join(" and ")));
        }
    }
    if changes_nothing(results, 1, study.seeds()) {
        note("warning: no metric changed with the seed");
    }
    let mut warnings: Vec<_> = results.warnings.iter().collect();
    warnings.sort_by_key(|&(_, index)| index);
    for &(warning, &index) in warnings.iter().take(MOST_FAILURES) {
        note(format_args!("warning: {}: {}", printable(&study.label(index)), printable(warning)));
    }
    if let more @ 1.. = warnings.len().saturating_sub(MOST_FAILURES) {
        note(format_args!("warning: and {more} more, which {RESULTS} has"));
    }
    for &index in results.failures.iter().take(MOST_FAILURES) {
        let (label, record) = (printable(&study.label(index)), results.record(index));
        let first = record.messages.first().map_or("", String::as_str);
        note(format_args!("error: {label}: {}: {}", record.status, printable(first)));
    }
    if let failed @ 1.. = results.failures.len() {
        note(format_args!("error: {failed} of {} points did not pass", study.len()));
    }
    let [table, page] = [RESULTS, PAGE].map(|name| results.folder.path.join(name));
    note(format_args!("wrote {} and {}", table.display(), page.display()));
}

/// Whether along an axis of `steps` points, `stride` apart, all finished and with the same metrics.
fn changes_nothing(results: &Results<'_>, stride: usize, steps: usize) -> bool {
    let digests = &results.digests;
    let first = |index: usize| index - index / stride % steps * stride;
    let is_same = |index| digests[index] == digests[first(index)];
    steps > 1 && digests.iter().any(Option::is_some) && (0..digests.len()).all(is_same)
}
