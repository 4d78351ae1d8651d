//! The colours of shares, and grids of coloured cells.

use std::collections::BTreeMap;

use maud::{Markup, html};

/// From light to dark, so that their order survives colour blindness and a grey printer.
const RAMP: [&str; 10] = [
    "#fbd982", "#fdb863", "#fb9457", "#f1705a", "#dd5168", "#bd3d77", "#97307f", "#72217f",
    "#4c1478", "#241250",
];
/// Of what is not used at all.
pub(super) const UNUSED: &str = "#ccd3da";
/// Of the marks of faults, which is in no ramp.
pub(super) const FAULT: &str = "#0b6fd0";

fn step(share: f64) -> usize {
    ((share * RAMP.len() as f64) as usize).min(RAMP.len() - 1)
}

/// The colour of a share from 0 to 1.
pub(super) fn colour(share: f64) -> &'static str {
    if share > 0.0 { RAMP[step(share)] } else { UNUSED }
}

/// The colour of text on that.
pub(super) fn ink(share: f64) -> &'static str {
    if step(share) < 4 { "#1c2530" } else { "#fff" }
}

/// The ramp as a bar of 200 pixels, between the labels of its ends.
pub(super) fn legend([x, y]: [f64; 2], [low, high]: [&str; 2]) -> Markup {
    html! {
        g transform={"translate(" (x) " " (y) ")"} {
            @for (place, colour) in RAMP.iter().enumerate() {
                path d={"M" (20 * place) " 0h20v10h-20z"} fill=(colour) {}
            }
            text x="-6" y="9" text-anchor="end" { (low) }
            text x="206" y="9" { (high) }
        }
    }
}

/// Rows of `columns` cells of one unit each, as a path for each colour. A cell may have none.
pub(super) fn cells(colours: &[Option<&'static str>], columns: usize) -> Markup {
    let mut paths = BTreeMap::<&str, String>::new();
    for (y, row) in colours.chunks(columns).enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            if let Some(colour) = run[0] {
                *paths.entry(colour).or_default() += &format!("M{x} {y}h{0}v1h-{0}z", run.len());
            }
            x += run.len();
        }
    }
    html! { @for (colour, path) in paths { path d=(path) fill=(colour) shape-rendering="crispEdges" {} } }
}

/// White lines between the cells of a grid, where each cell is `pixels` wide.
pub(super) fn rules([columns, rows]: [usize; 2], pixels: f64) -> Markup {
    let upright = (1..columns).map(|x| format!("M{x} 0v{rows}"));
    let path: String = upright.chain((1..rows).map(|y| format!("M0 {y}h{columns}"))).collect();
    html! { path d=(path) stroke="#fff" stroke-width=(format!("{:.3}", 1.0 / pixels)) {} }
}
