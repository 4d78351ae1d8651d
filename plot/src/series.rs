//! Points, and the marks that stand for them.

use maud::{Markup, html};

use crate::axis::{Scale, tenths};

/// Okabe and Ito's palette for colour-blind readers, with its lightest and darkest colours moved
/// towards the middle. Each also has a marker of its own.
pub const COLOURS: [&str; 8] =
    ["#1480c8", "#dd8f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c8c", "#a39a00"];
/// Paths around the point that they start from.
const MARKERS: [&str; 8] = [
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-3-3h6v6h-6z",
    "m0-4l4 7h-8z",
    "m0-4l4 4-4 4-4-4z",
    "m0 4l4-7h-8z",
    "m4 0l-7 4v-8z",
    "m-4 0l7 4v-8z",
    "m-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z",
];
pub(crate) const CROSS: &str = "m-4-4l8 8m0-8l-8 8";
/// A curve of more points than this has markers only where it is broken.
const MOST_MARKERS: usize = 48;
const WIDEST_BAR: f64 = 56.0;

/// One point of a series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Point {
    /// Along the level axis.
    pub x: f64,
    /// A point whose `y` is not finite has failed. It is a cross on the level axis.
    pub y: f64,
    /// Half its confidence interval.
    pub half_width: Option<f64>,
    /// What a browser shows under the pointer.
    pub note: Option<String>,
}

impl Point {
    /// A point without an interval or a note.
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, half_width: None, note: None }
    }

    pub(crate) fn has_failed(&self) -> bool {
        !self.y.is_finite()
    }

    pub(crate) fn interval(&self) -> Option<[f64; 2]> {
        let half = self.half_width.filter(|half| *half > 0.0 && (half + self.y).is_finite())?;
        Some([self.y - half, self.y + half])
    }
}

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// A line with markers.
    Curve,
    /// Only the line.
    Line,
    /// Only the markers.
    Dots,
    /// Bars beside those of the other series, on an axis of names.
    Bars,
    /// The filled outline that its points give, as of a histogram.
    Area,
}

/// Points that belong together, in the order in which they are joined.
#[derive(Clone, Debug)]
pub struct Series {
    pub(crate) name: String,
    colour: usize,
    pub(crate) style: Style,
    pub(crate) points: Vec<Point>,
}

impl Series {
    /// `colour` is a place in [`COLOURS`]. A series without a name is not in the legend.
    pub fn new(name: &str, colour: usize, style: Style, mut points: Vec<Point>) -> Self {
        points.retain(|point| point.x.is_finite());
        Self { name: name.to_owned(), colour: colour % COLOURS.len(), style, points }
    }

    /// Its sample in a legend, 18 pixels wide around a point.
    pub(crate) fn sample(&self, [x, y]: [f64; 2]) -> Markup {
        let colour = COLOURS[self.colour];
        let shape = match self.style {
            Style::Curve | Style::Dots => Some(MARKERS[self.colour]),
            Style::Bars | Style::Area => Some("m-5-5h10v10h-10z"),
            Style::Line => None,
        };
        html! {
            @if matches!(self.style, Style::Curve | Style::Line) {
                path d={"M" (x) " " (y) "m-9 0h18"} stroke=(colour) stroke-width="1.8" {}
            }
            @if let Some(shape) = shape { path d={"M" (x) " " (y) (shape)} fill=(colour) {} }
        }
    }

    /// Its marks, as series number `place` of `count`.
    pub(crate) fn draw(&self, [x, y]: [&Scale; 2], [place, count]: [usize; 2]) -> Markup {
        let colour = COLOURS[self.colour];
        let slot = (x.span[1] - x.span[0]) / (x.high - x.low);
        let bar = (slot * 0.75 / count as f64).min(WIDEST_BAR);
        let shift = match self.style {
            Style::Bars => (place as f64 - (count - 1) as f64 / 2.0) * bar,
            _ => 0.0,
        };
        let across = |point: &Point| tenths(x.place(point.x) + shift);
        let at = |point: &Point| format!("{} {}", across(point), y.place(point.y));
        let is_joined = |a: &Point, b: &Point| !a.has_failed() && !b.has_failed();
        let stretches = || self.points.chunk_by(is_joined);
        let line: String = stretches()
            .filter(|stretch| stretch.len() > 1)
            .map(|stretch| format!("M{}", stretch.iter().map(at).collect::<Vec<_>>().join(" ")))
            .collect();
        let whisker = |point: &Point| {
            let [low, high] = point.interval()?.map(|end| y.place(end));
            Some(format!("M{} {low}m-3 0h6m-3 0V{high}m-3 0h6", across(point)))
        };
        let whiskers: String = self.points.iter().filter_map(whisker).collect();
        let is_marked = match self.style {
            Style::Curve => self.points.len() <= MOST_MARKERS,
            style => matches!(style, Style::Dots | Style::Bars),
        };
        let marked = stretches().filter(|stretch| is_marked || stretch.len() == 1).flatten();
        let mark = |point: &Point| match self.style {
            _ if point.has_failed() => format!("M{} {}{CROSS}", across(point), y.span[0]),
            Style::Bars => {
                let half = tenths(bar * 0.46);
                format!("M{}m-{half} 0h{}V{}h-{1}z", at(point), 2.0 * half, y.place(0.0))
            }
            _ => format!("M{}{}", at(point), MARKERS[self.colour]),
        };
        html! {
            g fill=(colour) {
                @match self.style {
                    Style::Curve | Style::Line => {
                        path d=(line) fill="none" stroke=(colour) stroke-width="1.8" stroke-linejoin="round" {}
                    }
                    Style::Area => path d=(line) fill-opacity=".55" stroke=(colour) {},
                    Style::Dots | Style::Bars => {}
                }
                @for point in marked {
                    @let failed = point.has_failed();
                    path d=(mark(point)) stroke=[failed.then_some(colour)] stroke-width=[failed.then_some(2)] {
                        @if let Some(note) = &point.note { title { (note) } }
                    }
                }
                @if !whiskers.is_empty() {
                    @let ink = if self.style == Style::Bars { "currentColor" } else { colour };
                    path d=(whiskers) fill="none" stroke=(ink) stroke-width="1.2" {}
                }
            }
        }
    }
}
