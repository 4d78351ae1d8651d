//! A study's metrics against its keys. One key is the level axis, and the others tell curves apart,
//! or charts if the curves would be too many.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use nvlsim_plot::{COLOURS, Chart, Point, Series, Style, shorten};

use super::column::Column;
use super::table::spread;
use super::{Table, gallery, names};

const MOST_POINTS: usize = 200;
const MOST_BARS: usize = 40;
const MOST_PANELS: usize = 4;
const MOST_LEADING: usize = 6;
const MOST_OTHERS: usize = 24;
/// A chart of more points than this has no notes under the pointer.
const MOST_NOTES: usize = 160;
/// These are the level axis if they vary, as in the field's usual figures.
const USUAL_AXES: [&str; 2] = ["workload.load", "workload.size"];

/// The first curve of `table`, as an SVG file.
pub(in crate::cli) fn plot(table: &Table) -> String {
    let (columns, [leading, _]) = (columns(table), table.metrics());
    let layout = Layout::new(table, &columns, 0);
    let nothing = Panel::default();
    let panel = layout.panels.first().unwrap_or(&nothing);
    layout.chart(leading.first().unwrap_or(&"No results"), panel, false).svg().0
}

pub(super) fn section(table: &Table) -> Markup {
    let (columns, [mut leading, mut others]) = (columns(table), table.metrics());
    if table.rows.len() < 2 || leading.is_empty() {
        return html! {};
    }
    others.splice(..0, leading.drain(MOST_LEADING.min(leading.len())..));
    let layout = Layout::new(table, &columns, 0);
    let panels = spread(&layout.panels, MOST_PANELS);
    let of_metric =
        |metric| panels.iter().map(|panel| layout.chart(metric, panel, true)).collect::<Vec<_>>();
    let mut charts: Vec<_> = leading.iter().copied().flat_map(of_metric).collect();
    for x in (1..columns.len())
        .filter(|&x| is_curve(&columns[x]) && !columns[0].decides(&columns[x]))
        .take(2)
    {
        let layout = Layout::new(table, &columns, x);
        charts.push(layout.chart(leading[0], &layout.panels[0], true));
    }
    others.retain(|metric| {
        let mut means = table.rows.iter().filter_map(|row| Some(row.result(metric)?.mean));
        means.next().is_some_and(|first| means.any(|mean| mean != first)) && *metric != "size_bytes"
    });
    let more: Vec<_> =
        others.iter().take(MOST_OTHERS).map(|it| layout.chart(it, &panels[0], false)).collect();

    let shown: usize =
        panels.iter().flat_map(|panel| &panel.curves).map(|(_, rows)| rows.len()).sum();
    let has_intervals = table
        .rows
        .iter()
        .any(|row| row.result(leading[0]).is_some_and(|it| it.half_width.is_some()));
    let body = html! {
        @if has_intervals { p.note { "Whiskers are 95% confidence intervals over the seeds." } }
        @if shown < table.rows.len() {
            p.note { "These show " (shown) " of the " (table.rows.len()) " points, evenly spread." }
        }
        (gallery(&charts))
        @if !more.is_empty() {
            details { summary { (names::counted(more.len(), "more metric")) } (gallery(&more)) }
        }
    };
    super::section("Curves", body)
}

fn is_curve(column: &Column<'_>) -> bool {
    column.is_numeric() && column.labels.len() >= 3
}

/// The keys that vary, the best for a level axis first. There is at least one.
fn columns(table: &Table) -> Vec<Column<'_>> {
    let mut columns: Vec<_> = (0..table.keys.len()).map(|key| Column::new(table, key)).collect();
    columns.retain(|column| column.labels.len() > 1);
    let merit = |it: &Column<'_>| (is_curve(it), USUAL_AXES.contains(&it.key), it.labels.len());
    match (0..columns.len()).min_by_key(|&place| Reverse(merit(&columns[place]))) {
        Some(best) => columns[..=best].rotate_right(1),
        None => columns.push(Column::new(table, 0)),
    }
    columns
}

struct Layout<'a> {
    table: &'a Table,
    x: &'a Column<'a>,
    /// It names the keys that vary together with `x`.
    remark: String,
    legend: String,
    panels: Vec<Panel>,
}

/// What one chart shows of each metric.
#[derive(Clone, Default)]
struct Panel {
    name: String,
    /// The name and the rows of each.
    curves: Vec<(String, Vec<usize>)>,
}

/// `rows` by their values of `columns`.
fn groups(rows: &[usize], columns: &[&Column<'_>]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    for &row in rows {
        groups.entry(columns.iter().map(|it| it.places[row]).collect()).or_default().push(row);
    }
    groups.into_values().collect()
}

fn listed(columns: &[&Column<'_>], words: impl Fn(&Column<'_>) -> String) -> String {
    columns.iter().map(|column| words(column)).collect::<Vec<_>>().join(", ")
}

impl<'a> Layout<'a> {
    fn new(table: &'a Table, columns: &'a [Column<'a>], x: usize) -> Self {
        let others = columns.iter().enumerate().filter(|(place, _)| *place != x).map(|(_, it)| it);
        let x = &columns[x];
        let (tied, mut apart): (Vec<_>, Vec<_>) = others.partition(|other| x.decides(other));
        let rows: Vec<usize> = (0..table.rows.len()).collect();
        let mut outer = Vec::new();
        if groups(&rows, &apart).len() > COLOURS.len() {
            let first = apart[0];
            (apart, outer) = apart.into_iter().partition(|other| first.decides(other));
        }
        let curve = |mut rows: Vec<usize>| {
            rows.sort_by(|&a, &b| x.position(a).total_cmp(&x.position(b)));
            let most = if x.is_numeric() { MOST_POINTS } else { MOST_BARS };
            (listed(&apart, |it| it.label(rows[0]).to_owned()), spread(&rows, most))
        };
        let panel = |rows: Vec<usize>| Panel {
            name: listed(&outer, |it| format!("{} = {}", it.key, it.label(rows[0]))),
            curves: spread(&groups(&rows, &apart), COLOURS.len()).into_iter().map(curve).collect(),
        };
        let keys = |columns| listed(columns, |it| it.key.to_owned());
        Self {
            table,
            x,
            remark: if tied.is_empty() { String::new() } else { format!(", with {}", keys(&tied)) },
            legend: if apart.is_empty() { String::new() } else { keys(&apart) + ":" },
            panels: groups(&rows, &outer).into_iter().map(panel).collect(),
        }
    }

    fn chart(&self, metric: &str, panel: &Panel, has_notes: bool) -> Chart {
        let mut title = names::title(metric);
        if !panel.name.is_empty() {
            title += &format!(" at {}", panel.name);
        }
        let mut chart = Chart::new(&title, self.x.axis(&self.remark), names::axis(metric));
        let has_notes = has_notes
            && panel.curves.iter().map(|(_, rows)| rows.len()).sum::<usize>() <= MOST_NOTES;
        let style = if self.x.is_numeric() { Style::Curve } else { Style::Bars };
        chart.legend.clone_from(&self.legend);
        for (colour, (name, rows)) in panel.curves.iter().enumerate() {
            let points = rows.iter().map(|&row| self.point(metric, row, has_notes)).collect();
            chart.series.push(Series::new(name, colour, style, points));
        }
        chart
    }

    fn point(&self, metric: &str, index: usize, has_note: bool) -> Point {
        let row = &self.table.rows[index];
        let result = row.result(metric);
        let mut point = Point::new(self.x.position(index), result.map_or(f64::NAN, |it| it.mean));
        point.half_width = result.and_then(|it| it.half_width);
        point.note = has_note.then(|| {
            let outcome = match result {
                Some(result) => {
                    format!("{}\nlimit: {}", names::amount(metric, result.mean), row.bottleneck)
                }
                None if row.is_ok() => "not measured".to_owned(),
                None => row.status.clone(),
            };
            format!("{}: {outcome}", shorten(&row.values.join(", "), 80))
        });
        point
    }
}
