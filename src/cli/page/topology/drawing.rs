//! The groups and their bundles as a picture: in tiers, or in a circle if there are only GPUs.

use maud::{Markup, html};
use nvlsim_plot::document;

use super::graph::{Graph, Load};
use super::{WIDTH, describe, fault_mark};
use crate::cli::page::heat::{self, FAULT, UNUSED};

/// From one tier to the next, and in all.
const TIER: f64 = 170.0;
const TIERS: f64 = 680.0;
/// The room for arcs within the top and the bottom tier.
const ARC: f64 = 70.0;
const NODE_HEIGHT: f64 = 32.0;
const LEGEND_HEIGHT: f64 = 34.0;

type Place = [f64; 2];

struct Layout {
    places: Vec<Place>,
    node_width: f64,
    height: f64,
    is_circle: bool,
}

impl Layout {
    fn new(graph: &Graph<'_>) -> Self {
        let tiers: Vec<_> = graph.groups.chunk_by(|a, b| a.tier == b.tier).collect();
        let longest =
            graph.groups.iter().map(|it| graph.name(it).1.chars().count()).max().unwrap_or(0);
        let node_width = (longest as f64 * 6.0 + 10.0).max(44.0);
        if let [gpus] = tiers[..] {
            let radius = (gpus.len() as f64 * (node_width + 14.0) / 6.0).max(165.0).round();
            let place = |place: usize| {
                let angle = (place as f64 + 0.5) / gpus.len() as f64 * std::f64::consts::TAU;
                [
                    WIDTH / 2.0 + 1.3 * radius * libm::sin(angle),
                    radius + 20.0 - radius * libm::cos(angle),
                ]
                .map(f64::round)
            };
            let places = (0..gpus.len()).map(place).collect();
            return Self { places, node_width, height: 2.0 * radius + 44.0, is_circle: true };
        }
        let room = |tier: &[super::graph::Group]| {
            let is_within = |&[a, b]: &[usize; 2]| {
                a != b && [a, b].iter().all(|&it| graph.groups[it].tier == tier[0].tier)
            };
            NODE_HEIGHT / 2.0 + if graph.bundles.keys().any(is_within) { ARC } else { 6.0 }
        };
        let gaps = (tiers.len() - 1) as f64;
        let step = TIER.min(TIERS / gaps).round();
        let bottom = room(tiers[tiers.len() - 1]) + step * gaps;
        let places = tiers.iter().enumerate().flat_map(|(level, tier)| {
            let pitch = (WIDTH / tier.len() as f64).min(220.0);
            let x = move |place: usize| {
                WIDTH / 2.0 + pitch * (place as f64 + 0.5 - tier.len() as f64 / 2.0)
            };
            (0..tier.len()).map(move |place| [x(place).round(), bottom - step * level as f64])
        });
        Self {
            places: places.collect(),
            node_width,
            height: bottom + room(tiers[0]),
            is_circle: false,
        }
    }

    /// The path of the bundle between two groups, and the place for its mark.
    fn route(&self, graph: &Graph<'_>, [a, b]: [usize; 2]) -> (String, Place) {
        let ([ax, ay], [bx, by], half) = (self.places[a], self.places[b], NODE_HEIGHT / 2.0);
        if !self.is_circle && ay == by {
            let way = if graph.groups[a].tier <= graph.groups[0].tier.max(-1) { 1.0 } else { -1.0 };
            let (y, rise) =
                (ay + way * half, way * (20.0 + (bx - ax) / 12.0).min(ARC - 8.0).round());
            return (
                format!("M{ax} {y}Q{} {} {bx} {y}", (ax + bx) / 2.0, y + 2.0 * rise),
                [(ax + bx) / 2.0, y + rise],
            );
        }
        let [ay, by] = if self.is_circle { [ay, by] } else { [ay - half, by + half] };
        // In the middle, many bundles cross.
        let mark = [ax + 0.37 * (bx - ax), ay + 0.37 * (by - ay)].map(f64::round);
        (format!("M{ax} {ay} {bx} {by}"), mark)
    }
}

pub(super) fn draw(graph: &Graph<'_>) -> Markup {
    let layout = Layout::new(graph);
    let mut bundles: Vec<([usize; 2], Load)> = graph
        .bundles
        .iter()
        .filter(|([a, b], _)| a != b)
        .map(|(ends, load)| (*ends, *load))
        .collect();
    bundles.sort_by(|a, b| a.1.peak.total_cmp(&b.1.peak));
    let most = bundles.iter().map(|(_, load)| load.links).max().unwrap_or(1) as f64;
    let widest = (40.0 / (bundles.len() as f64).sqrt()).clamp(1.4, 5.0).min(2.0 * most + 1.0);
    let name = |group: usize| {
        let (kind, numbers) = graph.name(&graph.groups[group]);
        format!("{kind}{numbers}")
    };
    let body = html! {
        g fill="none" {
            @for (ends, load) in &bundles {
                @let is_down = load.down == load.links;
                "\n"
                path d=(layout.route(graph, *ends).0) stroke=(if is_down { FAULT } else { heat::colour(load.peak) })
                    stroke-width=(format!("{:.1}", (widest * load.links as f64 / most).max(1.0)))
                    stroke-dasharray=[is_down.then_some("5 4")] {
                    title { (name(ends[0])) " to " (name(ends[1])) ": " (describe(load)) }
                }
            }
        }
        @for (ends, load) in &bundles { (fault_mark(load, layout.route(graph, *ends).1)) }
        g text-anchor="middle" font-size="11" {
            @for (group, [x, y]) in graph.groups.iter().zip(&layout.places) {
                @let (kind, numbers) = graph.name(group);
                @let is_gpu = group.tier == 0;
                rect x=(x - layout.node_width / 2.0) y=(y - NODE_HEIGHT / 2.0) width=(layout.node_width)
                    height=(NODE_HEIGHT) rx=(if is_gpu { 3 } else { 10 })
                    fill=(if is_gpu { "#fff" } else if group.tier > 0 { "#e9eef3" } else { "#f5efe2" }) stroke="currentColor" {}
                @if group.nodes.len() == 1 {
                    text x=(x) y=(y + 4.0) { (kind) (numbers) }
                } @else {
                    text x=(x) y=(y - 3.0) { (kind) } text x=(x) y=(y + 10.0) font-size="10" { (numbers) }
                }
            }
        }
        (legend(layout.height + 14.0))
    };
    document("The topology, coloured by link use", [WIDTH, layout.height + LEGEND_HEIGHT], &body)
}

fn legend(y: f64) -> Markup {
    let mark =
        |x: f64, down, impaired| fault_mark(&Load::with_faults(down, impaired), [x, y + 5.0]);
    html! {
        path d={"M170 " (y) "h20v10h-20z"} fill=(UNUSED) {} text x="196" y=(y + 9.0) { "unused" }
        (heat::legend([290.0, y], ["0%", "100% of the time"]))
        (mark(640.0, 1, 0)) text x="654" y=(y + 9.0) { "a link is down" }
        (mark(770.0, 0, 1)) text x="784" y=(y + 9.0) { "lanes lost, or retraining" }
    }
}
