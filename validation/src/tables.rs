//! The results as Markdown tables, which also read well in a terminal, and as CSV.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::measured::Timing;
use crate::score::{Point, Results, mean};

/// A point-to-point row that is further off than this is marked.
const OUTLIER_PCT: f64 = 10.0;

/// The targets, the errors of the collectives, and every point-to-point row.
pub(crate) fn markdown(results: &Results<'_>) -> String {
    let scores = results.scores().into_iter().map(|score| {
        vec![
            score.name.to_owned(),
            score.points.to_string(),
            format!("{:.1}%", score.error_pct),
            format!("{}%", score.target_pct),
            if score.is_met() { "met" } else { "**missed**" }.to_owned(),
        ]
    });
    let mut systems = BTreeMap::<_, Vec<_>>::new();
    let mut collectives = BTreeMap::<_, Vec<_>>::new();
    let mut outside = BTreeMap::<_, Vec<_>>::new();
    for point in &results.timings {
        let series = &point.measured.series;
        if series.is_outside() {
            outside
                .entry((series.machine(), series.collective.clone(), series.gpus))
                .or_default()
                .push(point);
            continue;
        }
        systems.entry(vec![series.system.clone()]).or_default().push(point);
        collectives
            .entry(vec![series.system.clone(), series.collective.clone()])
            .or_default()
            .push(point);
    }
    let transfers = results.transfers.iter().map(|point| {
        let (it, error) = (point.measured, point.error_pct());
        vec![
            it.system.clone(),
            format!("{}: {}", it.hardware, it.test),
            format!("{} to {}", it.sources, it.destinations),
            format!("{:.1} {}", it.value, it.unit),
            format!("{:.1} {}", point.model_value(), it.unit),
            if error.abs() > OUTLIER_PCT {
                format!("**{error:+.1}%**")
            } else {
                format!("{error:+.1}%")
            },
        ]
    });
    [
        table("Scores", "Score|Points|Error|Target|Verdict", 1, scores),
        table(
            "By system",
            "System|GPUs|Points|All sizes|From 256 MiB|Bias",
            2,
            systems.into_iter().map(errors),
        ),
        table(
            "By system and collective",
            "System|Collective|GPUs|Points|All sizes|From 256 MiB|Bias",
            3,
            collectives.into_iter().map(errors),
        ),
        table(
            "Beyond NVLink",
            "System|Collective|GPUs|Points|All sizes|From 256 MiB|Bias",
            3,
            outside.into_iter().map(|((system, collective, _), points)| {
                errors((vec![system, collective], points))
            }),
        ),
        table(
            &format!("Point to point, with errors beyond {OUTLIER_PCT}% in bold"),
            "System|Measurement|GPUs|Measured|Model|Error",
            3,
            transfers,
        ),
    ]
    .concat()
}

/// The row of a group of points, after the cells that name it.
fn errors((mut row, points): (Vec<String>, Vec<&Point<'_, Timing>>)) -> Vec<String> {
    let gpus: BTreeSet<u16> = points.iter().map(|it| it.measured.series.gpus).collect();
    let all: Vec<f64> = points.iter().map(|it| it.error_pct()).collect();
    let large: Vec<f64> =
        points.iter().filter(|it| it.is_large()).map(|it| it.error_pct()).collect();
    row.push(gpus.iter().map(u16::to_string).collect::<Vec<_>>().join(", "));
    row.push(all.len().to_string());
    row.extend(
        [&all, &large].map(|it| mean(it).map_or("-".to_owned(), |mean| format!("{mean:.1}%"))),
    );
    row.push(format!("{:+.1}%", all.iter().sum::<f64>() / all.len() as f64));
    row
}

/// A table whose first `labels` columns are text and the rest numbers. Without rows it is nothing.
fn table(
    title: &str,
    heads: &str,
    labels: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut lines = vec![heads.split('|').map(String::from).collect::<Vec<_>>()];
    lines.extend(rows);
    if lines.len() == 1 {
        return String::new();
    }
    let widths: Vec<usize> = (0..lines[0].len())
        .map(|column| lines.iter().map(|line| line[column].len()).max().unwrap_or(0))
        .collect();
    let rule = |(column, width): (usize, &usize)| {
        "-".repeat(width - 1) + if column < labels { "-" } else { ":" }
    };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());
    let mut text = format!("### {title}\n\n");
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            text += &if column < labels {
                format!("| {cell:width$} ")
            } else {
                format!("| {cell:>width$} ")
            };
        }
        text += "|\n";
    }
    text + "\n"
}

/// Writes a row for each measurement.
pub(crate) fn write_csv(results: &Results<'_>, path: &Path) -> csv::Result<()> {
    const METRICS: [&str; 5] = ["algorithm", "protocol", "channels", "bottleneck", "extrapolated"];
    let mut out = csv::WriterBuilder::new().has_headers(false).from_path(path)?;
    let heads = [
        "series",
        "system",
        "test",
        "gpus",
        "size_bytes",
        "unit",
        "measured",
        "model",
        "error_pct",
    ];
    out.write_record(heads.iter().chain(&METRICS))?;
    for point in &results.timings {
        let Timing { series, size_bytes, time_us } = point.measured;
        let what =
            (&series.name, &series.system, &series.collective, series.gpus, size_bytes, "us");
        let figures = [*time_us, point.model_us(), point.error_pct()];
        out.serialize((what, figures, METRICS.map(|name| point.model.text(name))))?;
    }
    for point in &results.transfers {
        let it = point.measured;
        let gpus = format!("{} to {}", it.sources, it.destinations);
        let what = ("p2p", &it.system, &it.test, gpus, point.model.text("size_bytes"), &it.unit);
        let figures = [it.value, point.model_value(), point.error_pct()];
        out.serialize((what, figures, METRICS.map(|name| point.model.text(name))))?;
    }
    Ok(out.flush()?)
}
