//! Tree algorithms. As in NCCL, the ranks of a node form a chain, and the chains' heads a binary
//! tree. In each channel one worker reduces toward the root while another broadcasts from it.
//!
//! Across nodes, the channels take turns among the rails, and each rail has a pair of trees.

use std::sync::Arc;

use nvlsim_link_layer::UNIT_BYTES;
use nvlsim_rtl_model::{Rate, Time};

use super::connection::{Connections, End, Pass};
use super::loops::Loops;
use super::nodes::{Edge, Top};
use super::{Kind, Outline, Path, Plan, Repeats, Schedule, length};
use crate::{INPUT, OUTPUT, Program};

/// Each channel numbers its connections by direction and by which child they join.
const CHILDREN: u64 = 3;

pub(super) struct Tree {
    connections: Connections,
    loops: Loops,
    ranks: u64,
    chain: u64,
}

impl Tree {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (library, ranks) = (&schedule.library, schedule.ranks());
        let mut connections = Connections::new(schedule, 1, false);
        if schedule.operation.kind == Kind::AllReduce {
            // The two directions share a channel's threads.
            connections.pace.rate =
                Rate::from_bits_per_second(connections.pace.rate.as_bits_per_second() / 2);
        }
        let loops = schedule.loops(
            schedule.channels(),
            library.channel_min_bytes / 2,
            connections.chunk_bytes,
        );
        let mut tree =
            Self { connections, loops, ranks, chain: ranks.min(library.tree_chain.into()) };
        // Smaller chunks fill a deep tree sooner.
        let chunk =
            (loops.share() / tree.depth()).max(library.channel_min_bytes).min(loops.share());
        tree.loops.loop_bytes = chunk.max(1).next_multiple_of(UNIT_BYTES).min(loops.loop_bytes);
        let (count, Loops { loop_bytes, .. }) = (loops.channels * 2 * CHILDREN, tree.loops);
        Self { connections: tree.connections.sized(count, tree.loops.most(), loop_bytes), ..tree }
    }

    fn depth(&self) -> u64 {
        let nodes = &self.connections.schedule.nodes;
        if nodes.are_several() {
            return nodes.widest() - 1 + nodes.depth();
        }
        self.chain - 1 + u64::from(self.ranks.div_ceil(self.chain).ilog2())
    }

    /// The parent's place, and which of its children `place` is.
    fn parent(&self, place: u64) -> Option<(u64, u64)> {
        if !place.is_multiple_of(self.chain) {
            return Some((place - 1, 0));
        }
        (place / self.chain).checked_sub(1).map(|before| (before / 2 * self.chain, 1 + before % 2))
    }

    fn children(&self, place: u64) -> impl Iterator<Item = (u64, u64)> {
        let candidates = [place + 1, 2 * place + self.chain, 2 * place + 2 * self.chain];
        let numbered = candidates.into_iter().zip(0..);
        numbered.filter(move |&(child, number)| {
            child < self.ranks && self.parent(child) == Some((place, number))
        })
    }

    /// The parent and the children of `rank` in the tree of `channel`.
    fn edges(&self, channel: u64, rank: u16) -> (Option<Edge>, Vec<Edge>) {
        let schedule @ Schedule { nodes, operation, .. } = &self.connections.schedule;
        if nodes.are_several() && operation.kind.has_root() {
            let (node, rail) = nodes.find(operation.root);
            return nodes.tree(rank, rail, Top::From(node));
        }
        if nodes.are_several() {
            let rails = nodes.widest();
            return nodes.tree(rank, (channel % rails) as usize, Top::of_pair(channel / rails));
        }
        let order = schedule.ring_from(channel, operation.root);
        let place = order.iter().position(|&it| it == rank).expect("a ring has every rank") as u64;
        let edge = |(place, child): (u64, u64)| (order[place as usize], child);
        (self.parent(place).map(edge), self.children(place).map(edge).collect())
    }

    fn program(self: Arc<Self>, rank: u16, channel: u64, goes_up: bool) -> Option<Program> {
        let schedule = &self.connections.schedule;
        let ((parent, children), kind) = (self.edges(channel, rank), schedule.operation.kind);
        let end = |is_up: bool| {
            move |&(rank, child): &Edge| {
                let id = (2 * channel + u64::from(is_up)) * CHILDREN + child;
                End::new(schedule.gpu_of(rank.into()), id)
            }
        };
        let is_root = parent.is_none();
        let parent = |is_up| parent.iter().map(end(is_up)).collect::<Vec<_>>();
        let children = |is_up| children.iter().map(end(is_up)).collect::<Vec<_>>();
        let (mut from, mut to) = match (goes_up, kind) {
            (true, Kind::Broadcast) | (false, Kind::Reduce) => return None,
            (false, Kind::AllReduce) if is_root => return None,
            (true, Kind::AllReduce) if is_root => (children(true), children(false)),
            (true, _) => (children(true), parent(true)),
            (false, _) => (parent(false), children(false)),
        };
        let chunks = schedule.data_of(self.loops, channel);
        Some(Box::new(chunks.flat_map(move |chunk| {
            let input = (goes_up || is_root).then_some(INPUT.start + chunk.start);
            let output = (!goes_up || is_root).then_some(OUTPUT.start + chunk.start);
            self.connections.pass(
                rank,
                Pass { bytes: length(&chunk), from: &mut from, input, to: &mut to, output },
            )
        })))
    }

    fn directions(&self) -> u64 {
        1 + u64::from(self.connections.schedule.operation.kind == Kind::AllReduce)
    }
}

impl Plan for Tree {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let workers =
            (0..self.loops.channels).flat_map(|channel| [(channel, true), (channel, false)]);
        workers
            .filter_map(|(channel, goes_up)| self.clone().program(rank, channel, goes_up))
            .collect()
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        let Schedule { nodes, rings, .. } = &self.connections.schedule;
        let trees = if nodes.are_several() { 2 * nodes.widest() } else { rings.len() as u64 };
        let edges = (0..trees).map(|tree| self.edges(tree, rank));
        edges
            .flat_map(|(parent, children)| children.into_iter().chain(parent))
            .map(|it| it.0)
            .collect()
    }

    fn setup(&self) -> Time {
        self.connections.pace.setup
    }

    fn estimate(&self, path: &Path) -> f64 {
        let neighbours =
            |place| self.children(place).count() as u64 + (self.directions() - 1) * place.min(1);
        let fan = [0, 1, self.chain].map(neighbours).into_iter().max().unwrap_or(1);
        let depth = (self.depth() * self.directions()) as f64;
        let chunk = self.connections.costs(path, self.loops.loop_bytes as f64);
        let Schedule { nodes, operation, .. } = &self.connections.schedule;
        if nodes.are_several() {
            // Like NCCL's, it allows a NIC twice its channels' data, although two nodes need only half of that.
            let rails = if operation.kind.has_root() { 1.0 } else { path.nics };
            let load = 1.0 / rails.min(self.loops.channels as f64);
            let chunk = chunk.across(nodes.depth() as f64 / self.depth() as f64, load);
            return chunk.pipeline(self.loops, depth, 2.0);
        }
        chunk.pipeline(self.loops, depth, fan as f64)
    }

    fn outline(&self) -> Outline {
        let loops = self.loops.repeats();
        // The tree must fill before its loops repeat.
        let repeats =
            Repeats { loops: loops.saturating_sub(self.depth() * self.directions()), hops: 0 };
        let moved_bytes = self.connections.schedule.operation.bytes * self.directions();
        self.connections.outline(self.loops.channels, moved_bytes, repeats)
    }
}
