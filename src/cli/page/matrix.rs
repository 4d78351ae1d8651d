//! Matrices between GPUs, as heat maps.

use maud::{Markup, html};
use nvlsim_plot::{document, shorten};

use super::heat::{self, FAULT};
use super::names::{amount, counted};

/// Larger matrices are drawn in blocks of GPUs.
const MOST_CELLS: usize = 72;
/// Larger matrices have no numbers in their cells.
const MOST_NUMBERED: usize = 10;
/// The pixels of the grid's side, and from the figure's corner to the grid's.
const SIDE: f64 = 304.0;
const CORNER: [f64; 2] = [46.0, 58.0];

/// One pair of GPUs.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cli) enum Cell {
    Value(f64),
    Failed,
    /// A GPU and itself, or two with no path between them.
    Unjoined,
}

pub(in crate::cli) struct Matrix<'a> {
    /// What was measured, and after a comma which way.
    pub(in crate::cli) title: String,
    pub(in crate::cli) metric: &'static str,
    /// The cell in a row and a column.
    pub(in crate::cli) cell: Box<dyn Fn(usize, usize) -> Cell + 'a>,
}

impl Matrix<'_> {
    fn cells(
        &self,
        rows: std::ops::Range<usize>,
        columns: std::ops::Range<usize>,
    ) -> impl Iterator<Item = Cell> {
        rows.flat_map(move |row| columns.clone().map(move |column| (self.cell)(row, column)))
    }
}

/// The least and the greatest value, and how many cells failed.
fn range(cells: impl Iterator<Item = Cell>) -> (Option<[f64; 2]>, usize) {
    cells.fold((None, 0), |(range, failed), cell| match (cell, range) {
        (Cell::Value(it), Some([low, high])) => (Some([it.min(low), it.max(high)]), failed),
        (Cell::Value(it), None) => (Some([it; 2]), failed),
        (cell, range) => (range, failed + usize::from(cell == Cell::Failed)),
    })
}

pub(super) fn summary(gpus: usize, matrices: &[Matrix<'_>]) -> Markup {
    html! {
        div.scroll { table.list {
            tr { th { "Test" } th { "Least" } th { "Most" } th {} }
            @for matrix in matrices {
                @let (range, failed) = range(matrix.cells(0..gpus, 0..gpus));
                tr {
                    td { (matrix.title) }
                    @for end in 0..2 { td { b { @if let Some(range) = range { (amount(matrix.metric, range[end])) } } } }
                    td.text.bad { @if failed > 0 { (counted(failed, "pair")) " gave no result" } }
                }
            }
        } }
    }
}

pub(super) fn section(gpus: &[u16], matrices: &[Matrix<'_>]) -> Markup {
    let block = gpus.len().div_ceil(MOST_CELLS);
    let body = html! {
        p.note {
            "Rows and columns are GPUs. A blank cell has no NVLink path, and a blue one gave no result."
            @if block > 1 { " A cell stands for " (block) " by " (block) " GPUs, and shows their worst pair." }
        }
        div.gallery.small { @for matrix in matrices { (figure(gpus, block, matrix)) } }
    };
    super::section("Between GPUs", body)
}

fn figure(gpus: &[u16], block: usize, matrix: &Matrix<'_>) -> Markup {
    let count = gpus.len().div_ceil(block);
    let members = |place: usize| place * block..gpus.len().min((place + 1) * block);
    let worst =
        |place: usize| match range(matrix.cells(members(place / count), members(place % count))) {
            (_, 1..) => Cell::Failed,
            (Some(range), _) => {
                Cell::Value(range[usize::from(matrix.metric.starts_with("latency"))])
            }
            (None, _) => Cell::Unjoined,
        };
    let cells: Vec<Cell> = (0..count * count).map(worst).collect();
    let highest = range(cells.iter().copied()).0.map_or(0.0, |[_, high]| high);
    let colour = |cell: &Cell| match cell {
        Cell::Value(value) => Some(heat::colour(value / highest)),
        Cell::Failed => Some(FAULT),
        Cell::Unjoined => None,
    };
    let pixels = SIDE / count as f64;
    let middle = |place: usize| ((place as f64 + 0.5) * pixels).round();
    let (what, way) = matrix.title.split_once(", ").unwrap_or((&matrix.title, ""));
    let body = html! {
        text x="4" y="14" font-size="13" font-weight="bold" { (shorten(what, 50)) }
        text x="4" y="30" { (way) }
        g transform={"translate(" (CORNER[0]) " " (CORNER[1]) ")"} text-anchor="middle" {
            g transform=(format!("scale({pixels:.4})")) {
                (heat::cells(&cells.iter().map(colour).collect::<Vec<_>>(), count))
                @if count <= 32 { (heat::rules([count; 2], pixels)) }
            }
            @for place in (0..count).step_by(if count <= 16 { 1 } else { count.div_ceil(9) }) {
                text x=(middle(place)) y="-6" { (gpus[place * block]) }
                text x="-6" y=(middle(place) + 4.0) text-anchor="end" { (gpus[place * block]) }
            }
            @for (place, cell) in cells.iter().enumerate().filter(|_| count <= MOST_NUMBERED) {
                @let [x, y] = [middle(place % count), middle(place / count) + 4.0];
                @match cell {
                    Cell::Value(value) => text x=(x) y=(y) font-size="11" fill=(heat::ink(value / highest)) {
                        (format!("{value:.*}", usize::from(*value < 99.95)))
                    },
                    Cell::Failed => text x=(x) y=(y) fill="#fff" { "×" },
                    Cell::Unjoined => {}
                }
            }
        }
        (heat::legend([CORNER[0] + 12.0, CORNER[1] + SIDE + 10.0], ["0", &amount(matrix.metric, highest)]))
    };
    document(&matrix.title, [CORNER[0] + SIDE + 8.0, CORNER[1] + SIDE + 26.0], &body)
}
