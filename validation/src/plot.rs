//! Bus bandwidth against size as one SVG, with a panel for each system and collective.
//!
//! It has no background, and its colours are mid-tones, so it reads on light and on dark pages.

use std::collections::{BTreeMap, BTreeSet};

use crate::measured::Timing;
use crate::score::{Point, mean};

const COLUMNS: usize = 4;
/// A panel's width and height, and those of the axes inside it.
const PANEL: [f64; 2] = [240.0, 180.0];
const AXES: [f64; 2] = [188.0, 112.0];
/// From a panel's top left corner to that of its axes.
const MARGIN: [f64; 2] = [38.0, 42.0];
const LEGEND_HEIGHT: f64 = 34.0;
/// The sizes at the ends of the axis, as powers of two.
const SIZES: [f64; 2] = [10.0, 34.0];
const SIZE_TICKS: [(u32, &str); 3] = [(10, "1 KiB"), (20, "1 MiB"), (30, "1 GiB")];
const INK: &str = "#7d8590";
/// One for each number of GPUs.
const COLOURS: [&str; 6] = ["#2f81f7", "#1a9e77", "#e0701a", "#b45fd6", "#d9487a", "#a08c00"];
/// A series with fewer sizes than this makes no curve, and is left to the tables.
const FEWEST_SIZES: usize = 3;

type Curve<'a> = &'a [Point<'a, Timing>];

pub(crate) fn svg(points: &[Point<'_, Timing>]) -> String {
    let curves = points.chunk_by(|a, b| a.measured.series.name == b.measured.series.name);
    let (mut panels, mut counts) = (BTreeMap::<_, Vec<Curve<'_>>>::new(), BTreeSet::new());
    for curve in curves.filter(|curve| curve.len() >= FEWEST_SIZES) {
        let series = &curve[0].measured.series;
        panels.entry((&series.system, &series.collective)).or_default().push(curve);
        counts.insert(series.gpus);
    }
    let colours: BTreeMap<u16, &str> =
        counts.into_iter().zip(COLOURS.into_iter().cycle()).collect();
    let width = PANEL[0] * COLUMNS as f64;
    let height = LEGEND_HEIGHT + PANEL[1] * panels.len().div_ceil(COLUMNS) as f64;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="Helvetica, Arial, 'DejaVu Sans', sans-serif" font-size="11" fill="{INK}">"#
        ),
        "<title>Measured and modelled bus bandwidth against size</title>".to_owned(),
        r#"<text x="8" y="20" font-size="13">Bus bandwidth in GB/s against size. Dots are measured; lines are the model.</text>"#.to_owned(),
    ];
    for (place, (gpus, colour)) in colours.iter().rev().enumerate() {
        let x = width - 14.0 - 76.0 * place as f64;
        lines.push(format!(
            r#"<text x="{x}" y="20" font-size="13" font-weight="bold" text-anchor="end" fill="{colour}">{gpus} GPUs</text>"#
        ));
    }
    for (place, ((system, collective), curves)) in panels.iter().enumerate() {
        let x = MARGIN[0] + PANEL[0] * (place % COLUMNS) as f64;
        let y = MARGIN[1] + PANEL[1] * (place / COLUMNS) as f64 + LEGEND_HEIGHT;
        lines.push(format!(r#"<g transform="translate({x} {y})">"#));
        lines.extend(panel(&format!("{system} {collective}"), curves, &colours));
        lines.push("</g>".to_owned());
    }
    lines.join("\n") + "\n</svg>\n"
}

fn panel(title: &str, curves: &[Curve<'_>], colours: &BTreeMap<u16, &str>) -> Vec<String> {
    let points = || curves.iter().copied().flatten();
    let error = mean(&points().map(|it| it.error_pct()).collect::<Vec<_>>()).unwrap_or(0.0);
    let highest = points().flat_map(Point::bus_bandwidths).fold(1.0, f64::max);
    let step = grid_step(highest);
    let steps = (highest / step).ceil();
    let [width, height] = AXES;
    let x = |bytes: u64| (libm::log2(bytes as f64) - SIZES[0]) / (SIZES[1] - SIZES[0]) * width;
    let y = |bandwidth: f64| height * (1.0 - bandwidth / (steps * step));

    let mut lines = vec![
        format!(r#"<text y="-22" font-size="12" font-weight="bold">{title}</text>"#),
        format!(r#"<text y="-8">mean error {error:.1}%</text>"#),
    ];
    for value in (0..=steps as u32).map(|line| f64::from(line) * step) {
        lines.push(format!(
            r#"<path d="M0 {0:.1}H{width}" stroke="{INK}" opacity=".3"/><text x="-5" y="{0:.1}" dy="4" text-anchor="end">{value}</text>"#,
            y(value)
        ));
    }
    for (power, label) in SIZE_TICKS {
        lines.push(format!(
            r#"<path d="M{0:.1} {height}v4" stroke="{INK}"/><text x="{0:.1}" y="{height}" dy="16" text-anchor="middle">{label}</text>"#,
            x(1 << power)
        ));
    }
    for curve in curves {
        let colour = colours[&curve[0].measured.series.gpus];
        let (mut model, mut dots) = (Vec::new(), String::new());
        for point in curve.iter().filter(|it| x(it.measured.size_bytes) >= 0.0) {
            let (x, [measured, modelled]) =
                (x(point.measured.size_bytes), point.bus_bandwidths().map(y));
            model.push(format!("{x:.1},{modelled:.1}"));
            dots += &format!(r#"<circle cx="{x:.1}" cy="{measured:.1}" r="2.2"/>"#);
        }
        lines.push(format!(
            r#"<g fill="{colour}"><polyline points="{}" fill="none" stroke="{colour}" stroke-width="1.3"/>{dots}</g>"#,
            model.join(" ")
        ));
    }
    lines
}

/// The least of 1, 2, 5, 10, 20 and so on of which five reach `highest`.
fn grid_step(highest: f64) -> f64 {
    let steps =
        (0..9).flat_map(|power| [1, 2, 5].map(|digit| f64::from(digit * 10_u32.pow(power))));
    steps.into_iter().find(|step| step * 5.0 >= highest).unwrap_or(highest)
}
