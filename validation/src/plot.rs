//! Bus bandwidth against size as one SVG, with a panel for each system and collective.

use std::collections::{BTreeMap, BTreeSet};

use maud::html;
use nvlsim_plot::{Axis, COLOURS, Chart, Series, Style, Unit, document};

use crate::measured::Timing;
use crate::score::{Point, mean};

const COLUMNS: usize = 3;
/// A panel's width and height.
const PANEL: [f64; 2] = [320.0, 200.0];
const LEGEND_HEIGHT: f64 = 34.0;
/// The sizes at the ends of the axis.
const SIZES: [u64; 2] = [1 << 10, 1 << 34];
/// A series with fewer sizes than this makes no curve, and is left to the tables.
const FEWEST_SIZES: usize = 3;

type Curve<'a> = &'a [Point<'a, Timing>];

pub(crate) fn svg(points: &[Point<'_, Timing>]) -> String {
    let curves = points.chunk_by(|a, b| a.measured.series.name == b.measured.series.name);
    let (mut panels, mut counts) = (BTreeMap::<_, Vec<Curve<'_>>>::new(), BTreeSet::new());
    for curve in curves.filter(|curve| curve.len() >= FEWEST_SIZES) {
        let series = &curve[0].measured.series;
        panels.entry((series.machine(), &series.collective)).or_default().push(curve);
        counts.insert(series.gpus);
    }
    let colours: BTreeMap<u16, usize> =
        counts.into_iter().zip((0..COLOURS.len()).cycle()).collect();
    let width = PANEL[0] * COLUMNS as f64;
    let height = LEGEND_HEIGHT + PANEL[1] * panels.len().div_ceil(COLUMNS) as f64;
    let body = html! {
        text x="4" y="20" font-size="13" {
            "Bus bandwidth in GB/s against size. Markers are measured; lines are the model."
        }
        @for (place, (gpus, colour)) in colours.iter().rev().enumerate() {
            text x=(width - 14.0 - 76.0 * place as f64) y="20" font-size="13" font-weight="bold"
                text-anchor="end" fill=(COLOURS[*colour]) { (gpus) " GPUs" }
        }
        @for (place, ((system, collective), curves)) in panels.iter().enumerate() {
            @let x = PANEL[0] * (place % COLUMNS) as f64;
            @let y = PANEL[1] * (place / COLUMNS) as f64 + LEGEND_HEIGHT;
            g transform={"translate(" (x) " " (y) ")"} {
                (panel(&format!("{system} {collective}"), curves, &colours).svg())
            }
        }
    };
    document("Measured and modelled bus bandwidth against size", [width, height], &body).0
}

fn panel(title: &str, curves: &[Curve<'_>], colours: &BTreeMap<u16, usize>) -> Chart {
    let errors: Vec<_> = curves.iter().copied().flatten().map(|it| it.error_pct()).collect();
    let sizes = Axis::new("", Unit::Bytes).logarithmic().reaching(&SIZES.map(|size| size as f64));
    let mut chart = Chart::new(title, sizes, Axis::new("", Unit::Plain));
    chart.legend = format!("mean error {:.1}%", mean(&errors).unwrap_or(0.0));
    chart.size = PANEL;
    for curve in curves {
        for (side, style) in [(1, Style::Line), (0, Style::Dots)] {
            let points = curve.iter().filter(|it| it.measured.size_bytes >= SIZES[0]).map(|it| {
                nvlsim_plot::Point::new(it.measured.size_bytes as f64, it.bus_bandwidths()[side])
            });
            let colour = colours[&curve[0].measured.series.gpus];
            chart.series.push(Series::new("", colour, style, points.collect()));
        }
    }
    chart
}
