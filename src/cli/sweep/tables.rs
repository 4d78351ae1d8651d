//! `results.csv` and `summary.csv`.

use std::io::{self, Write};

use super::results::Results;

/// A row for each point.
pub(super) fn points(out: impl Write, results: &Results<'_>) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let names = || results.metrics.iter().map(|(name, _)| name);
    let head = results.study.keys().into_iter().chain(["seed".into(), "status".into()]);
    write(&mut csv, head.chain(names().cloned()).chain(["message".into()]))?;
    for index in 0..results.study.len() {
        let record = results.record(index);
        let values = results.study.point(index).settings.into_iter().map(|(_, value)| value);
        let cells = values.chain([record.seed.to_string(), record.status.clone()]);
        let cells = cells.chain(names().map(|name| record.text(name)));
        write(&mut csv, cells.chain([record.messages.join("; ")]))?;
    }
    csv.flush()
}

/// A row for each combination, with the means over its seeds.
pub(super) fn summary(out: impl Write, results: &Results<'_>) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let mut head = results.study.keys();
    head.extend(["seeds".into(), "status".into()]);
    for (name, is_number) in &results.metrics {
        head.push(name.clone());
        head.extend(is_number.then(|| format!("{name}_ci95")));
    }
    write(&mut csv, head)?;
    let text = |number: f64| serde_json::Value::from(number).to_string();
    for combination in results.combinations() {
        let mut row = combination.values;
        row.extend([combination.finished.to_string(), combination.status]);
        for ((_, is_number), (estimate, word)) in results.metrics.iter().zip(combination.cells) {
            row.push(estimate.map_or(word, |it| text(it.mean)));
            let half_width = estimate.and_then(|it| it.half_width);
            row.extend(is_number.then(|| half_width.map(text).unwrap_or_default()));
        }
        write(&mut csv, row)?;
    }
    csv.flush()
}

fn write(
    csv: &mut csv::Writer<impl Write>,
    row: impl IntoIterator<Item = String>,
) -> io::Result<()> {
    Ok(csv.write_record(row.into_iter().map(as_text))?)
}

/// Puts an apostrophe before what a spreadsheet would take for a formula.
fn as_text(cell: String) -> String {
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell }
}
