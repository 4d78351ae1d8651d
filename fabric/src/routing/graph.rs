//! The live NVLinks as a graph, with parallel links taken together. Nodes are known by index.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::topology::Topology;

/// A gang whose ports' shares differ lists each port about this many times, more or less.
const SHARES_PER_PORT: u128 = 64;

/// A node's live links to one peer, each as its port and its capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bundle(Vec<(u16, u64)>);

impl Bundle {
    pub(super) fn capacity(&self) -> u64 {
        self.0.iter().map(|&(_, capacity)| capacity).sum()
    }

    pub(super) fn links(&self) -> u32 {
        self.0.len() as u32
    }

    /// The gang of its ports alone.
    pub(super) fn gang(&self) -> Vec<u16> {
        gang(&[(self, u64::MAX)])
    }
}

/// Switches that are joined by live links.
pub(super) struct Component {
    /// Each switch with the one before it on a shortest way from the first, which is the top.
    pub(super) parents: Vec<(usize, usize)>,
}

pub(super) struct Graph {
    /// Devices count too. They have no peers.
    gpus: usize,
    peers: Vec<BTreeMap<usize, Bundle>>,
    pub(super) components: Vec<Component>,
    /// A total order of the switches: by level, then by nearness to their component's top.
    ranks: Vec<(usize, Reverse<usize>, usize)>,
}

impl Graph {
    pub(super) fn new(topology: &Topology, capacity: &[u64]) -> Self {
        let topology = topology.unbridged();
        let bundles = |node| {
            let mut peers = BTreeMap::<usize, Bundle>::new();
            let sockets = (0..).zip(topology.nvlinks_at(node));
            for (port, socket) in sockets.filter(|(_, socket)| capacity[socket.link] > 0) {
                let bundle = peers.entry(topology.index(socket.peer)).or_default();
                bundle.0.push((port, capacity[socket.link]));
            }
            peers
        };
        let rank = |node| (topology.level(node), Reverse(usize::MAX), topology.index(node));
        let mut graph = Self {
            gpus: usize::from(topology.gpus) + topology.parts.devices(),
            peers: topology.nodes().map(bundles).collect(),
            components: Vec::new(),
            ranks: topology.nodes().map(rank).collect(),
        };
        let mut tops: Vec<usize> = graph.switches().collect();
        tops.sort_by_key(|&switch| Reverse(graph.ranks[switch]));
        for top in tops {
            if graph.ranks[top].1 == Reverse(usize::MAX) {
                graph.explore(top);
            }
        }
        graph
    }

    fn explore(&mut self, top: usize) {
        let (mut parents, mut frontier) = (vec![(top, top)], VecDeque::from([top]));
        self.ranks[top].1 = Reverse(0);
        while let Some(switch) = frontier.pop_front() {
            for (&peer, _) in self.peers[switch].range(self.gpus..) {
                if self.ranks[peer].1 == Reverse(usize::MAX) {
                    self.ranks[peer].1 = Reverse(self.ranks[switch].1.0 + 1);
                    parents.push((peer, switch));
                    frontier.push_back(peer);
                }
            }
        }
        self.components.push(Component { parents });
    }

    pub(super) fn nodes(&self) -> usize {
        self.peers.len()
    }

    pub(super) fn gpus(&self) -> Range<usize> {
        0..self.gpus
    }

    pub(super) fn switches(&self) -> Range<usize> {
        self.gpus..self.nodes()
    }

    pub(super) fn peers(&self, node: usize) -> &BTreeMap<usize, Bundle> {
        &self.peers[node]
    }

    pub(super) fn switches_at(
        &self,
        node: usize,
    ) -> impl Iterator<Item = (usize, &Bundle)> + Clone {
        self.peers[node].range(self.gpus..).map(|(&switch, bundle)| (switch, bundle))
    }

    /// For each node, the first GPU whose ports lead where its own do, or else itself.
    pub(super) fn first_alike(&self) -> Vec<usize> {
        let mut firsts = BTreeMap::new();
        let gpus = self.gpus().map(|gpu| *firsts.entry(&self.peers[gpu]).or_insert(gpu));
        gpus.chain(self.switches()).collect()
    }

    pub(super) fn ranks_above(&self, switch: usize, other: usize) -> bool {
        self.ranks[switch] > self.ranks[other]
    }

    /// The ports of `switch` that lead to switches of a higher rank. A path without a turn from
    /// downhill to uphill cannot close a cycle, so a packet that makes one changes its channels.
    pub(super) fn uphill_ports(&self, switch: usize) -> Vec<u16> {
        let above = self.switches_at(switch).filter(|&(peer, _)| self.ranks_above(peer, switch));
        above.flat_map(|(_, bundle)| bundle.0.iter().map(|&(port, _)| port)).collect()
    }
}

/// The ports of `ways`, each a bundle with the capacity beyond it, repeated by their shares.
pub(super) fn gang(ways: &[(&Bundle, u64)]) -> Vec<u16> {
    let mut shares = Vec::new();
    for &(bundle, limit) in ways {
        let (all, usable) =
            (u128::from(bundle.capacity()), u128::from(bundle.capacity().min(limit)));
        shares.extend(bundle.0.iter().map(|&(port, its)| (port, u128::from(its) * usable / all)));
    }
    if shares.iter().all(|&(_, share)| share == shares[0].1) {
        return shares.iter().map(|&(port, _)| port).collect();
    }
    let mean = shares.iter().map(|&(_, share)| share).sum::<u128>() / shares.len() as u128;
    let times = |share: u128| ((share * SHARES_PER_PORT + mean / 2) / mean.max(1)).max(1) as usize;
    shares.iter().flat_map(|&(port, share)| vec![port; times(share)]).collect()
}
