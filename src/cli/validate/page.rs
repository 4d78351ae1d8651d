//! The page of a comparison: the model's curves under the measured points.

use nvlsim_plot::{Axis, Chart, Point, Series, Style, Unit};

use super::comparison::{Compared, Reading, Score};
use crate::cli::page::{Estimate, Page, Row, Table};

/// This many of a log's runs are drawn. The table has the others too.
const MOST_RUNS: usize = 24;

pub(super) fn fill<'a>(
    mut page: Page,
    readings: impl Iterator<Item = &'a Reading>,
    compared: &[Compared],
) -> Page {
    for Reading { run, collective, gpus, system, inferred, .. } in readings.take(MOST_RUNS) {
        let rows = &compared[compared.partition_point(|it| it.run < *run)..];
        let rows = &rows[..rows.partition_point(|it| it.run == *run)];
        let heading = format!("Run {run}: {collective} on {gpus} GPUs of {system}");
        let score =
            Score::of(rows).words().map_or("no result".to_owned(), |it| format!("mean error {it}"));
        page =
            page.finding(&format!("{heading}: {score}.")).charts(&heading, inferred, &charts(rows));
    }
    if compared.chunk_by(|a, b| a.run == b.run).count() > MOST_RUNS {
        page = page
            .finding(&format!("Only the first {MOST_RUNS} runs are drawn; --run chooses another."));
    }
    if compared.first().map(|it| it.run) != compared.last().map(|it| it.run)
        && let Some(score) = Score::of(compared).words()
    {
        page = page.finding(&format!("Mean error of all runs: {score}."));
    }
    page.points(&table(compared))
}

type Figure = fn(&Compared) -> Option<f64>;

fn charts(rows: &[Compared]) -> [Chart; 3] {
    let series = |name, colour, style, figure: Figure| {
        // With several types or operations, the sizes start again for each.
        let passes = rows.chunk_by(|a, b| a.size_bytes <= b.size_bytes).enumerate();
        passes.map(move |(pass, rows)| {
            let point =
                |row: &Compared| Point::new(row.size_bytes as f64, figure(row).unwrap_or(f64::NAN));
            Series::new(
                if pass == 0 { name } else { "" },
                colour,
                style,
                rows.iter().map(point).collect(),
            )
        })
    };
    let chart =
        |title, y| Chart::new(title, Axis::new("size", Unit::Bytes).logarithmic_where_fit(), y);
    let pair = |title, y, model: Figure, measured: Figure| {
        let mut chart = chart(title, y);
        chart.series.extend(series("model", 0, Style::Line, model));
        chart.series.extend(series("measured", 1, Style::Dots, measured));
        chart
    };
    let plain = || Axis::new("", Unit::Plain);
    let mut error = chart("Error of the model's time (%)", plain());
    error.series.extend(series("", 0, Style::Curve, |it| it.error_pct));
    [
        pair(
            "Bus bandwidth (GB/s)",
            plain(),
            |it| it.model_busbw_gbs,
            |it| Some(it.measured_busbw_gbs),
        ),
        pair(
            "Time (µs)",
            plain().logarithmic_where_fit(),
            |it| it.model_us,
            |it| Some(it.measured_us),
        ),
        error,
    ]
}

fn table(compared: &[Compared]) -> Table {
    let row = |it: &Compared| {
        let figures = [
            ("error_pct", it.error_pct),
            ("measured_us", Some(it.measured_us)),
            ("model_us", it.model_us),
            ("measured_busbw_gbs", Some(it.measured_busbw_gbs)),
            ("model_busbw_gbs", it.model_busbw_gbs),
        ];
        let metric = |(name, mean): (&str, Option<f64>)| {
            Some((name.to_owned(), Estimate { mean: mean?, half_width: None }))
        };
        let algorithm = format!("{}/{}", it.algorithm, it.protocol);
        Row {
            values: vec![
                it.run.to_string(),
                Unit::Bytes.label(it.size_bytes as f64),
                it.dtype.to_owned(),
                algorithm,
            ],
            status: it.status.name().to_owned(),
            why: it.why.clone(),
            bottleneck: it.limit.to_owned(),
            metrics: figures.into_iter().filter_map(metric).collect(),
        }
    };
    let keys = ["run", "size", "type", "algorithm"].map(String::from).to_vec();
    Table { keys, rows: compared.iter().map(row).collect(), headline: Vec::new() }
}
