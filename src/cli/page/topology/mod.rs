//! The topology, coloured by link use. Its size does not grow with the machine's links.

mod drawing;
mod graph;

use maud::{Markup, html};
use nvlsim::Report;
use nvlsim_fabric::Config;
use nvlsim_plot::document;

use self::graph::{Graph, Health, Link, Load};
use super::heat::{self, FAULT};
use super::names::{counted, percent};

const WIDTH: f64 = 1120.0;
const MOST_BUSIEST: usize = 5;
const MOST_FAULTY: usize = 200;

pub(super) fn figure(config: &Config, report: &Report) -> Markup {
    let [gpus, switches, _] = config.parts();
    let graph = Graph::new(report, [gpus, switches]);
    let others = graph.names.len() - gpus - switches;
    let mut all = Load::default();
    graph.links.iter().for_each(|link| all.add(link));
    let mut busiest: Vec<&Link<'_>> = graph.links.iter().filter(|it| it.uses[0] > 0.0).collect();
    busiest.sort_by(|a, b| b.uses[0].total_cmp(&a.uses[0]));
    let faulty: Vec<&Link<'_>> =
        graph.links.iter().filter(|it| it.health != Health::Sound).collect();
    html! {
        p { (counted(gpus, "GPU")) @if switches > 0 { ", " (counted(switches, "switch")) } @if others > 0 { ", " (counted(others, "other part")) } " and " (describe(&all)) "." }
        p.note { "A line is a bundle of links, as wide as they are many. Its colour is the share of the run for which the busiest of them was sending." }
        (drawing::draw(&graph))
        @if graph.groups.len() < graph.loads.len() {
            h3 { "Each " (if others > 0 { "part" } else { "GPU and switch" }) ", by its busiest link" }
            @for (kind, loads) in graph.kinds() { (strip(kind, loads)) }
        }
        div.gallery {
            @if !busiest.is_empty() { (list("The busiest links", &busiest[..busiest.len().min(MOST_BUSIEST)])) }
            @if faulty.len() > MOST_FAULTY {
                (list(&format!("The first {MOST_FAULTY} of {} links with faults", faulty.len()), &faulty[..MOST_FAULTY]))
            } @else if !faulty.is_empty() {
                (list("Links with faults", &faulty))
            }
        }
    }
}

fn describe(load: &Load) -> String {
    let faults =
        [(load.down, "down"), (load.impaired, "impaired")].into_iter().filter(|it| it.0 > 0);
    let faults: Vec<_> = faults.map(|(count, word)| format!("{count} {word}")).collect();
    let faults =
        if faults.is_empty() { String::new() } else { format!(" ({})", faults.join(", ")) };
    let [peak, mean] = [load.peak, load.mean()].map(percent);
    format!(
        "{}{faults}, in use for {mean} of the time on average and {peak} at most",
        counted(load.links, "link")
    )
}

/// A cross if a link is down, or else a triangle if one is impaired.
fn fault_mark(load: &Load, [x, y]: [f64; 2]) -> Markup {
    html! {
        @if load.down + load.impaired > 0 {
            g.fault transform={"translate(" (x) " " (y) ")"} stroke="#fff" stroke-width="1.8" fill=(FAULT) {
                @if load.down > 0 {
                    circle r="9" {} path d="M-4-4l8 8m0-8l-8 8" {}
                } @else {
                    path d="M0-10l10 17h-20z" {}
                }
            }
        }
    }
}

/// A cell for each node, in rows.
fn strip(kind: &str, loads: &[Load]) -> Markup {
    // Racks of 72 and boards of 8 then line up.
    let unit = if loads.len().is_multiple_of(18) { 72 } else { 64 };
    let columns = if loads.len() > 1152 { 2 * unit } else { unit };
    let (rows, pixels) = (loads.len().div_ceil(columns), (1040 / columns) as f64);
    let colours: Vec<_> = loads.iter().map(|load| Some(heat::colour(load.peak))).collect();
    let middle = |place: usize| (place as f64 + 0.5) * pixels;
    let faulty = loads.iter().enumerate().filter(|(_, load)| load.down + load.impaired > 0);
    let body = html! {
        g transform="translate(64 6)" {
            g transform={"scale(" (pixels) ")"} { (heat::cells(&colours, columns)) (heat::rules([columns, rows], pixels)) }
            @for row in (0..rows).step_by((14.0 / pixels).ceil() as usize) {
                text x="-6" y=(middle(row) + 4.0) text-anchor="end" font-size="11" { (kind) (row * columns) }
            }
            @for (place, load) in faulty.take(MOST_FAULTY) {
                (fault_mark(load, [middle(place % columns), middle(place / columns)]))
            }
        }
    };
    document(
        &format!("The busiest link of each {kind}"),
        [WIDTH, rows as f64 * pixels + 12.0],
        &body,
    )
}

fn list(heading: &str, links: &[&Link<'_>]) -> Markup {
    html! {
        div {
            h3 { (heading) }
            div.scroll style="max-height:170px" { table.list {
                tr { th { "From" } th.text { "To" } th { "Use" } th { "Back" } th.text { "State" } }
                @for link in links {
                    tr {
                        td { (link.paths[0]) } td.text { (link.paths[1]) }
                        @for share in link.uses { td { (percent(share)) } }
                        td.text { (link.state) }
                    }
                }
            } }
        }
    }
}
