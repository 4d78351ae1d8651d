//! A chart's frame: its title, legend, grid and axes.

use maud::{Markup, PreEscaped, html};

use crate::axis::tenths;
use crate::label::{CHARACTER, width};
use crate::series::CROSS;
use crate::{Axis, Point, Series, Style, Unit, printable, shorten};

/// Of text and of the grid. A page may set another `color`.
const INK: &str = "#768089";
const LINE: f64 = 18.0;
/// The most characters of a name in the legend and on an axis.
const LONGEST_NAME: usize = 40;
const LONGEST_TICK: usize = 22;

/// Some series on two axes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chart {
    /// It says what the upright axis measures.
    pub title: String,
    /// The words before the legend's entries.
    pub legend: String,
    /// In the order in which they are drawn.
    pub series: Vec<Series>,
    /// The whole width and height, in pixels. A long legend or slanted names add to the height.
    pub size: [f64; 2],
    x: Axis,
    y: Axis,
}

/// An SVG element around `body`, which can stand in a page or be a file.
pub fn document(title: &str, [width, height]: [f64; 2], body: &Markup) -> Markup {
    let svg = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={"0 0 " (width) " " (height)}
            width=(width) height=(height) role="img" aria-label=(title) color=(INK) fill="currentColor"
            font-family="Helvetica,Arial,sans-serif" font-size="12" { (body) }
        "\n"
    };
    PreEscaped(printable(&svg.0))
}

impl Chart {
    /// A chart without series.
    pub fn new(title: &str, mut x: Axis, y: Axis) -> Self {
        if let Unit::Names(names) = &mut x.unit {
            names.iter_mut().for_each(|name| *name = shorten(name, LONGEST_TICK));
        }
        let (title, legend) = (title.to_owned(), String::new());
        Self { title, legend, series: Vec::new(), size: [560.0, 320.0], x, y }
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn fitted(&self, text: &str) -> String {
        shorten(text, (self.size[0] / CHARACTER) as usize + 4)
    }

    /// The chart as an SVG element.
    pub fn svg(&self) -> Markup {
        let (legend, legend_lines) = self.draw_legend();
        let top = 32.0 + LINE * legend_lines;
        let height = self.size[1] + LINE * (legend_lines - 1.0).max(0.0);
        let bottom = height - if self.x.title.is_empty() { 26.0 } else { 44.0 };

        // An interval does not take a quantity that is never negative below zero.
        let floor = if self.points().any(|point| point.y < 0.0) { f64::MIN } else { 0.0 };
        let bounds = self.points().filter_map(Point::interval).flatten().map(|end| end.max(floor));
        let mut y = self.y.upright(self.points().map(|point| point.y), &bounds.collect::<Vec<_>>());
        y.span = [bottom, top];
        let y_ticks = y.ticks(&self.y.unit, |_| 16.0);
        let left = y_ticks.iter().map(|tick| width(&tick.label)).fold(22.0, f64::max).ceil() + 10.0;
        let left = left + if self.y.title.is_empty() { 0.0 } else { LINE };
        let right = self.size[0] - 10.0;

        let mut x = self.x.level(self.points().map(|point| point.x));
        x.span = [left + 12.0, right - 16.0];
        let mut x_ticks = x.ticks(&self.x.unit, |label| width(label) + 8.0);
        let slants = matches!(&self.x.unit, Unit::Names(names) if x_ticks.len() < names.len());
        let mut drop = 0.0;
        if slants {
            let longest =
                x.values.iter().map(|&it| width(&self.x.unit.label(it))).fold(0.0, f64::max);
            x.span[0] = x.span[0].max(longest * 0.6);
            x_ticks = x.ticks(&self.x.unit, |_| 18.0);
            drop = (longest * 0.6).ceil();
        }
        let grid: String =
            y_ticks.iter().map(|tick| format!("M{left} {}H{right}", tick.place)).collect();
        let mut marks: String =
            x_ticks.iter().map(|tick| format!("M{} {bottom}v4", tick.place)).collect();
        marks.extend(x.gap().map(|gap| format!("M{gap} {bottom}m-4 4l4-8m0 8l4-8")));
        marks.extend(y.gap().map(|gap| format!("M{left} {gap}m-4 0l8-4m-8 8l8-4")));
        marks.extend((y.low < 0.0).then(|| format!("M{left} {}H{right}", y.place(0.0))));
        let body = html! {
            text x="4" y="16" font-size="13" font-weight="bold" { (self.fitted(&self.title)) }
            (legend)
            path d=(grid) stroke="currentColor" opacity=".22" {}
            path d={"M" (left) " " (bottom) "H" (right) (marks)} stroke="currentColor" {}
            g text-anchor="end" {
                @for tick in &y_ticks { text x=(left - 6.0) y=(tenths(tick.place + 4.0)) { (tick.label) } }
            }
            g text-anchor="middle" {
                @for tick in &x_ticks {
                    @if slants {
                        text text-anchor="end" transform={"translate(" (tick.place) " " (bottom + 15.0) ")rotate(-40)"} { (tick.label) }
                    } @else {
                        text x=(tick.place) y=(bottom + 18.0) { (tick.label) }
                    }
                }
                @if !self.x.title.is_empty() {
                    text x=((left + right) / 2.0) y=(bottom + drop + 37.0) { (self.fitted(&self.x.title)) }
                }
                @if !self.y.title.is_empty() {
                    text transform={"translate(14 " ((top + bottom) / 2.0) ")rotate(-90)"} { (self.y.title) }
                }
            }
            @let bars = self.series.iter().filter(|series| series.style == Style::Bars).count();
            @for (place, series) in self.series.iter().enumerate() {
                "\n" (series.draw([&x, &y], [place, bars.max(1)]))
            }
        };
        document(&self.title, [self.size[0], height + drop], &body)
    }

    /// The legend under the title, and how many lines it takes.
    fn draw_legend(&self) -> (Markup, f64) {
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let mut entries: Vec<_> =
            named.map(|it| (shorten(&it.name, LONGEST_NAME), Some(it))).collect();
        if self.points().any(Point::has_failed) {
            entries.push(("no result".to_owned(), None));
        }
        let lead = self.fitted(&self.legend);
        if entries.is_empty() && lead.is_empty() {
            return (html! {}, 0.0);
        }
        let mut x = if lead.is_empty() { 4.0 } else { (width(&lead) * 0.9).ceil() + 14.0 };
        let mut lines = 1.0;
        let mut place = |name: &str| {
            let room = (width(name) * 0.95).ceil() + 34.0;
            if x + room > self.size[0] {
                (x, lines) = (4.0, lines + 1.0);
            }
            x += room;
            [x - room + 9.0, 12.0 + LINE * lines]
        };
        let legend = html! {
            @if !lead.is_empty() { text x="4" y=(16.0 + LINE) { (lead) } }
            @for (name, series) in &entries {
                @let [x, y] = place(name);
                @match series {
                    Some(series) => (series.sample([x, y])),
                    None => path d={"M" (x) " " (y) (CROSS)} stroke="currentColor" stroke-width="2" {},
                }
                text x=(x + 13.0) y=(y + 4.0) { (name) }
            }
        };
        (legend, lines)
    }
}
