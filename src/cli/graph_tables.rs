//! A graph's transfers by operation and by group, as tables for the terminal and for the page.

use std::io::{self, Write};

use nvlsim::{GroupReport, OperationReport, Report};
use nvlsim_plot::{Unit, printable, shorten};

/// The most characters of a name.
const WIDEST_CELL: usize = 40;

pub(super) struct GraphTable {
    pub(super) title: &'static str,
    pub(super) heads: &'static [&'static str],
    /// The first so many columns hold words, and the rest numbers.
    pub(super) text_columns: usize,
    pub(super) rows: Vec<Vec<String>>,
    /// What the rows that are left out amount to.
    pub(super) rest: Option<String>,
}

impl GraphTable {
    /// The tables of `report`, if it has any transfers, with up to `most` rows each.
    pub(super) fn all(report: &Report, most: usize) -> impl Iterator<Item = Self> {
        let (operations, groups) = (&report.operations, &report.groups);
        let by_operation = Self {
            title: "Transfers by operation",
            heads: &[
                "name",
                "group",
                "kind",
                "algorithm",
                "size",
                "count",
                "total_us",
                "mean_us",
                "max_us",
                "alone_us",
                "busbw_gbs",
            ],
            text_columns: 4,
            rows: operations.iter().take(most).map(operation_row).collect(),
            rest: rest(operations.iter().skip(most).map(|it| it.total_us)),
        };
        let by_group = Self {
            title: "Transfers by group",
            heads: &["group", "gpus", "count", "total_size", "total_us"],
            text_columns: 2,
            rows: groups.iter().take(most).map(group_row).collect(),
            rest: rest(groups.iter().skip(most).map(|it| it.total_us)),
        };
        [by_operation, by_group].into_iter().filter(|table| !table.rows.is_empty())
    }

    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let heads: Vec<_> = self.heads.iter().map(|&head| head.to_owned()).collect();
        let rows = || std::iter::once(&heads).chain(&self.rows);
        let width = |column: usize| rows().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..heads.len()).filter_map(width).collect();
        writeln!(out, "{}", self.title)?;
        for row in rows() {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                match column < self.text_columns {
                    true => write!(out, "  {cell:width$}")?,
                    false => write!(out, "  {cell:>width$}")?,
                }
            }
            writeln!(out)?;
        }
        self.rest.iter().try_for_each(|rest| writeln!(out, "  {rest}"))
    }
}

/// A user's name for something, on one line and of bounded width.
pub(super) fn brief(name: &str) -> String {
    shorten(&printable(name).replace(['\n', '\t'], " "), WIDEST_CELL)
}

fn operation_row(it: &OperationReport) -> Vec<String> {
    vec![
        brief(&it.name),
        brief(&it.group),
        it.kind.to_owned(),
        it.algorithm.to_owned(),
        Unit::Bytes.label(it.size_bytes as f64),
        it.count.to_string(),
        figure(it.total_us),
        figure(it.mean_us),
        figure(it.max_us),
        it.alone_us.map_or("-".to_owned(), figure),
        figure(it.busbw_gbs),
    ]
}

fn group_row(it: &GroupReport) -> Vec<String> {
    let size = Unit::Bytes.label(it.size_bytes as f64);
    vec![brief(&it.name), brief(&ranges(&it.gpus)), it.count.to_string(), size, figure(it.total_us)]
}

fn figure(value: f64) -> String {
    format!("{value:.2}")
}

/// Such as `0-3,8`, as `-g` takes them.
fn ranges(gpus: &[u16]) -> String {
    let range = |run: &[u16]| match run {
        [first, .., last] => format!("{first}-{last}"),
        one => one[0].to_string(),
    };
    gpus.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

fn rest(times: impl ExactSizeIterator<Item = f64>) -> Option<String> {
    let (more, time) = (times.len(), figure(times.sum()));
    (more > 0).then(|| format!("and {more} more, of {time} us in all, which --json lists"))
}
