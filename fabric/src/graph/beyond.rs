//! The part of a [site](super::sites) that lies outside the NVLink domain.

use super::sites::Numbering;
use crate::Config;
use crate::outside::Reach;
use crate::outside::cluster::Cluster;
use crate::topology::{Node, Role, Topology};

/// The outside's links that traffic among some endpoints can use.
pub(super) struct Beyond<'a> {
    topology: &'a Topology,
    kinds: &'a [Option<usize>],
    nodes: Numbering,
    numbers: Numbering,
    /// Each link once, with the side that was met first.
    pub(super) links: Vec<(usize, usize)>,
    /// Every hop, as its link, that one's kind and its far node. Sites that are alike have the same.
    pub(super) hops: Vec<[u32; 3]>,
}

impl<'a> Beyond<'a> {
    /// `kinds` has a number for each link, which those with the same parameters share.
    pub(super) fn new(config: &'a Config, kinds: &'a [Option<usize>], ids: &[u16]) -> Option<Self> {
        let (topology, outside) = (&config.hardware.topology, &config.hardware.outside);
        if !topology.has_outside() || outside.is_one_domain(ids, &[]) {
            return None;
        }
        let (nodes, numbers) =
            (Numbering::new(topology.nodes().count()), Numbering::new(topology.links.len()));
        let mut beyond =
            Self { topology, kinds, nodes, numbers, links: Vec::new(), hops: Vec::new() };
        ids.iter().for_each(|&id| _ = beyond.nodes.of(id.into()));
        let mut afar = Vec::new();
        for (place, &a) in ids.iter().enumerate() {
            for &b in &ids[..place] {
                match outside.reach(a, b) {
                    Reach::Pcie(_) => {
                        let way = outside.within_host(outside.endpoint(a), outside.endpoint(b));
                        beyond.follow(&way.unwrap_or_default());
                    }
                    Reach::Network => afar.push([a, b]),
                    Reach::NvLink | Reach::None => {}
                }
            }
        }
        if let Some(cluster) = config.hardware.cluster.as_ref().filter(|_| !afar.is_empty()) {
            for &gpu in ids.iter().filter(|&&id| id < topology.gpus) {
                beyond.follow(&[cluster.way_to_nic(gpu), &[cluster.leaf_of(gpu)]].concat());
            }
            afar.retain(|&[a, b]| cluster.leaf_of(a) != cluster.leaf_of(b));
            beyond.cross_spines(config, cluster, &afar);
        }
        Some(beyond)
    }

    /// Adds the ways up and down between `pairs` of GPUs: those of their hashes, or else all.
    fn cross_spines(&mut self, config: &Config, cluster: &Cluster, pairs: &[[u16; 2]]) {
        let topology = self.topology;
        let switches =
            topology.nodes().filter(|it| matches!(it.role(), Some(Role::Leaf | Role::Spine)));
        let mut hashes = vec![None; topology.nodes().count()];
        switches.for_each(|it| hashes[topology.index(it)] = cluster.flow_hash(it, config.seed));
        let gang = |node, to| config.plan.routes[topology.index(node)].unicast(to);
        let mut is_spread = vec![false; hashes.len()];
        for (from, to) in pairs.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
            let mut node = cluster.leaf_of(from);
            while node != cluster.leaf_of(to) {
                let (index, gang) = (topology.index(node), gang(node, to));
                let Some(hash) = hashes[index] else {
                    if !std::mem::replace(&mut is_spread[index], true) {
                        gang.iter().for_each(|&port| _ = self.hop(node, port));
                    }
                    break;
                };
                node = self.hop(node, gang[hash.place(from, to, gang.len())]);
            }
        }
    }

    fn follow(&mut self, nodes: &[Node]) {
        for pair in nodes.windows(2) {
            self.hop(pair[0], self.topology.ports_to(pair[0], pair[1])[0]);
        }
    }

    /// Adds the link at a port, and returns the node at its other end.
    fn hop(&mut self, node: Node, port: u16) -> Node {
        let socket = self.topology.sockets(node)[usize::from(port)];
        let number = self.numbers.of(socket.link);
        if number as usize == self.links.len() {
            self.links.push((socket.link, socket.side));
        }
        let kind = self.kinds[socket.link].map_or(u32::MAX, |it| it as u32);
        self.hops.push([number, kind, self.nodes.of(self.topology.index(socket.peer))]);
        socket.peer
    }
}
