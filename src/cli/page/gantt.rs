//! A graph's step as a Gantt chart: for each of a few GPUs, a strip of compute over one of transfers.
//!
//! Its size does not grow with the graph. An op that is too short to see shades the cell that it lies in.

use std::ops::Range;

use maud::{Markup, html};
use nvlsim::{OpKind, OpSpan, Report};
use nvlsim_fabric::{Config, Workload};
use nvlsim_plot::{COLOURS, number, shorten};

use super::names::amount;
use super::table::spread;
use crate::cli::graph_tables::brief;

const MOST_GPUS: usize = 8;
/// The time axis has this many cells, each as wide as the narrowest op that is drawn on its own.
const CELLS: usize = 250;
const CELL: f64 = 4.0;
const WIDTH: f64 = CELLS as f64 * CELL;
const MARGIN: f64 = 56.0;
const STRIP: f64 = 16.0;
const ROW: f64 = 2.0 * STRIP + 10.0;
const SHADES: f64 = 5.0;
/// About how wide a character of a label is.
const CHARACTER: f64 = 6.6;
const STRIPS: [(OpKind, &str, &str); 2] =
    [(OpKind::Compute, "compute", COLOURS[0]), (OpKind::Transfer, "transfers", COLOURS[1])];

/// The ops of one kind on one GPU. Where they overlap, the earlier hides the later.
#[derive(Clone)]
struct Strip<'a> {
    bars: Vec<(Range<f64>, &'a OpSpan)>,
    /// How much of each cell the narrow ops cover.
    cells: [f64; CELLS],
    end: f64,
}

impl<'a> Strip<'a> {
    const EMPTY: Self = Self { bars: Vec::new(), cells: [0.0; CELLS], end: 0.0 };

    /// Ops come in order of their starts.
    fn add(&mut self, place: &Range<f64>, span: &'a OpSpan) {
        let (start, end) = (place.start.max(self.end), place.end);
        self.end = self.end.max(end);
        if end - start >= CELL {
            return self.bars.push((start..end, span));
        }
        for (cell, covered) in
            self.cells.iter_mut().enumerate().skip((start / CELL) as usize).take(2)
        {
            let left = cell as f64 * CELL;
            *covered += (end.min(left + CELL) - start.max(left)).max(0.0);
        }
    }

    fn draw<'n>(&self, name: impl Fn(&OpSpan) -> &'n str) -> Markup {
        // The margin keeps a cell that is full from a shade beyond the darkest.
        let shades = self.cells.map(|covered| (covered / CELL * SHADES - 1e-6).ceil() / SHADES);
        let runs = shades.chunk_by(|a, b| a == b).scan(0.0, |x, run| {
            let width = run.len() as f64 * CELL;
            *x += width;
            Some((*x - width, width, run[0]))
        });
        html! {
            @for (x, width, shade) in runs.filter(|&(.., shade)| shade > 0.0) {
                rect x=(x) width=(width) height=(STRIP - 1.0) opacity=(shade) {}
            }
            @for (place, span) in &self.bars {
                @let (name, width) = (brief(name(span)), place.end - place.start);
                @let [start, time] = [span.start, span.end - span.start].map(|it| amount("time_us", it.as_us()));
                rect x=(tenths(place.start)) width=(tenths(width - 0.5)) height=(STRIP - 1.0) {
                    title { (name) ": " (time) " from " (start) }
                }
                @if let room @ 4.. = ((width - 6.0) / CHARACTER) as usize {
                    text x=(tenths(place.start + 3.0)) y="11.5" fill="#fff" pointer-events="none" { (shorten(&name, room)) }
                }
            }
        }
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Round times from 0 to `end`.
fn ticks(end: f64) -> impl Iterator<Item = f64> {
    let decade = libm::exp10(libm::log10(end / 10.0).floor());
    let steps = [1.0, 2.0, 5.0].map(|it| it * decade);
    let step = steps.into_iter().find(|step| end / step <= 10.0).unwrap_or(10.0 * decade);
    (0..=(end / step) as u32).map(move |tick| f64::from(tick) * step)
}

/// Nothing, unless `report` is that of a graph in which some GPU did something.
pub(super) fn figure(config: &Config, report: &Report) -> Option<Markup> {
    let Workload::Graph(workload) = config.workload().main() else { return None };
    let end = report.spans.iter().map(|span| span.end).max()?.as_us();
    let mut spans: Vec<_> = report.spans.iter().filter(|span| span.end > span.start).collect();
    spans.sort_by_key(|span| span.start);
    let mut is_busy = vec![false; config.parts()[0]];
    spans.iter().flat_map(|span| &*span.gpus).for_each(|&gpu| is_busy[usize::from(gpu)] = true);
    let busy: Vec<usize> = (0..is_busy.len()).filter(|&gpu| is_busy[gpu]).collect();
    let shown = Some(spread(&busy, MOST_GPUS)).filter(|shown| !shown.is_empty())?;

    let mut rows = vec![None; is_busy.len()];
    shown.iter().for_each(|&gpu| rows[gpu] = Some(Box::new([Strip::EMPTY; 2])));
    for span in spans {
        let Some(strip) = STRIPS.iter().position(|&(kind, ..)| kind == span.kind) else { continue };
        let place = span.start.as_us() / end * WIDTH..span.end.as_us() / end * WIDTH;
        for &gpu in &*span.gpus {
            rows[usize::from(gpu)].iter_mut().for_each(|row| row[strip].add(&place, span));
        }
    }
    let name = |span: &OpSpan| &*workload.graph().ops[span.op as usize].name;
    let bottom = shown.len() as f64 * ROW;
    let (width, height) = (WIDTH + 2.0 * MARGIN, bottom + 34.0);
    Some(html! {
        p.note {
            @for (_, words, colour) in STRIPS { span.key style={"background:" (colour)} {} (words) " \u{2003}" }
            "A transfer with no compute above it is exposed. Ops too short to see shade their place by how much of it they fill."
            @if shown.len() < busy.len() { " These are " (shown.len()) " of " (busy.len()) " GPUs." }
        }
        svg role="img" aria-label="The step" width=(width) height=(height) font-size="11"
            viewBox=(format!("-{MARGIN} 0 {width} {height}")) {
            g fill="currentColor" text-anchor="middle" {
                @for tick in ticks(end) {
                    @let x = tenths(tick / end * WIDTH);
                    line x1=(x) x2=(x) y2=(bottom) stroke="#dde2e8" {}
                    text x=(x) y=(bottom + 13.0) { (number(tick)) }
                }
                text x=(WIDTH / 2.0) y=(bottom + 29.0) { "time (µs)" }
            }
            @for (place, (gpu, row)) in shown.iter().zip(rows.iter().flatten()).enumerate() {
                @let top = place as f64 * ROW + 4.0;
                text x="-8" y=(top + STRIP + 3.0) text-anchor="end" fill="currentColor" { "gpu" (gpu) }
                @for (line, (strip, (.., colour))) in row.iter().zip(STRIPS).enumerate() {
                    g fill=(colour) transform=(format!("translate(0 {})", top + line as f64 * STRIP)) { (strip.draw(name)) }
                }
            }
        }
    })
}
