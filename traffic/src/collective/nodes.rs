//! A collective's ranks by node, and the rings and trees that join the nodes.
//!
//! A GPU sends and receives by its own NIC only. GPUs at the same place in their nodes share a rail,
//! and every connection between two nodes keeps to one.

use std::sync::Arc;

use crate::GpuParams;

/// A rank at the other end of an edge of a tree, and which of its parent's children the lower one is.
pub(super) type Edge = (u16, u64);

/// The ranks in each node, in the order of a ring through it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nodes(Arc<[Vec<u16>]>);

impl Nodes {
    /// The ranks that run on `gpus`. In several nodes, those of each are in the order of their GPUs.
    pub fn new(gpus: &[u16], params: &GpuParams) -> Self {
        let mut ranks: Vec<u16> = (0..gpus.len() as u16).collect();
        let gpu = |rank: &u16| gpus[usize::from(*rank)];
        if !gpus.iter().any(|&it| params.are_apart(gpus[0], it)) {
            return Self(Arc::new([ranks]));
        }
        ranks.sort_by_key(gpu);
        Self(ranks.chunk_by(|a, b| !params.are_apart(gpu(a), gpu(b))).map(Vec::from).collect())
    }

    /// The same, with each node's ranks in the order that `order` gives for its number and its ranks.
    #[must_use]
    pub fn ordered(&self, mut order: impl FnMut(usize, &[u16]) -> Vec<u16>) -> Self {
        Self(self.0.iter().enumerate().map(|(node, ranks)| order(node, ranks)).collect())
    }

    /// The ranks of each.
    pub fn ranks(&self) -> &[Vec<u16>] {
        &self.0
    }

    /// Whether there is more than one.
    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }

    /// The most ranks in one.
    pub(super) fn widest(&self) -> u64 {
        self.0.iter().map(Vec::len).max().unwrap_or(0) as u64
    }

    /// The levels of a tree of nodes below its root.
    pub(super) fn depth(&self) -> u64 {
        self.0.len().ilog2().into()
    }

    /// The node of `rank`, and its place there.
    pub(super) fn find(&self, rank: u16) -> (usize, usize) {
        let place = |(node, ranks): (usize, &Vec<u16>)| {
            Some((node, ranks.iter().position(|&it| it == rank)?))
        };
        self.0.iter().enumerate().find_map(place).expect("every rank is in a node")
    }

    /// A ring for each rail. It leaves a node beside where it came in, so it goes round every other
    /// node backward, and each NIC sends for one ring and receives for one.
    pub fn rings(&self) -> Vec<Vec<u16>> {
        let nodes = self.0.len();
        // An odd number of nodes needs a third rail to close the ring.
        let offset = |node: usize| if node + 1 == nodes { 1 + nodes % 2 } else { node % 2 };
        let through = |rail: usize, node: usize| {
            let (ranks, size) = (&self.0[node], self.0[node].len());
            let [entry, exit] = [node, (node + 1) % nodes].map(|it| (rail + offset(it)) % size);
            let step = if exit == (entry + 1) % size { size - 1 } else { 1 };
            let mut places: Vec<_> = (0..size).map(|it| (entry + it * step) % size).collect();
            places[1..].sort_by_key(|&it| it == exit);
            places.into_iter().map(move |place| ranks[place])
        };
        let ring = |rail| (0..nodes).flat_map(|node| through(rail, node)).collect();
        (0..self.widest() as usize).map(ring).collect()
    }

    /// The parent and the children, numbered from 1, of the rank on `rail` in `node`.
    pub(super) fn branches(&self, node: usize, rail: usize, top: Top) -> (Option<Edge>, Vec<Edge>) {
        let nodes = self.0.len();
        let (own, node_at): (_, &dyn Fn(usize) -> usize) = match top {
            Top::From(root) => ((node + nodes - root) % nodes, &move |it| (root + it) % nodes),
            Top::Last => (nodes - 1 - node, &|it| nodes - 1 - it),
        };
        let edge = |place: usize, child: usize| {
            let ranks = &self.0[node_at(place)];
            (ranks[rail % ranks.len()], 1 + child as u64)
        };
        let parent = own.checked_sub(1).map(|before| edge(before / 2, before % 2));
        let children = (0..2).filter(|it| 2 * own + 1 + it < nodes);
        (parent, children.map(|it| edge(2 * own + 1 + it, it)).collect())
    }

    /// The same for any rank, with each node's ranks in a chain below the one on `rail`.
    pub(super) fn tree(&self, rank: u16, rail: usize, top: Top) -> (Option<Edge>, Vec<Edge>) {
        let (node, place) = self.find(rank);
        let (ranks, size) = (&self.0[node], self.0[node].len());
        let (parent, mut children) = match place == rail % size {
            true => self.branches(node, rail, top),
            false => (Some((ranks[(place + size - 1) % size], 0)), Vec::new()),
        };
        if (place + 1) % size != rail % size {
            children.insert(0, (ranks[(place + 1) % size], 0));
        }
        (parent, children)
    }
}

/// Where a binary tree of nodes has its root.
#[derive(Clone, Copy, Debug)]
pub(super) enum Top {
    /// At this node, with the next ones below it.
    From(usize),
    /// At the last, with the earlier ones below it.
    Last,
}

impl Top {
    /// One of a pair of trees, in which no node has children in both.
    pub(super) fn of_pair(number: u64) -> Self {
        if number.is_multiple_of(2) { Self::From(0) } else { Self::Last }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Network;

    fn cluster(nodes: u16) -> Nodes {
        let params =
            GpuParams { network: Some(Network::new(8, 8 * nodes, 4096)), ..Default::default() };
        Nodes::new(&(0..8 * nodes).collect::<Vec<_>>(), &params)
    }

    #[test]
    fn rings_keep_to_rails_and_use_each_nic_once_each_way() {
        for nodes in 2..6 {
            let (mut senders, mut receivers) = (Vec::new(), Vec::new());
            for ring in cluster(nodes).rings() {
                let next = ring.iter().cycle().skip(1);
                for (&from, &to) in ring.iter().zip(next).filter(|(a, b)| *a / 8 != *b / 8) {
                    assert_eq!(from % 8, to % 8, "{ring:?}");
                    senders.push(from);
                    receivers.push(to);
                }
            }
            for mut ranks in [senders, receivers] {
                ranks.sort_unstable();
                assert_eq!(ranks, (0..8 * nodes).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn no_node_has_children_in_both_trees() {
        for count in 2..12 {
            let nodes = cluster(count);
            for node in 0..count.into() {
                let children = [0, 1].map(|it| nodes.branches(node, 3, Top::of_pair(it)).1.len());
                assert!(children.contains(&0), "node {node} of {count} has {children:?}");
            }
        }
    }
}
