//! Bundles of links between pairs of nodes, and the regular shapes that they are laid in.

use std::collections::BTreeMap;

use super::Node;

/// One of the independent networks of a switched system. Each GPU has links to every plane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    /// From each GPU to its node's switch in this plane.
    pub(crate) links: u32,
    /// From that switch to the plane's second level, and the switches there.
    pub(crate) uplinks: u32,
    pub(crate) spines: u32,
}

/// How many links join each pair of nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cables(BTreeMap<[Node; 2], u32>);

impl Cables {
    /// Adds links, and says whether the pair had none before.
    pub(crate) fn add(&mut self, a: Node, b: Node, count: u32) -> bool {
        let links = self.0.entry([a.min(b), a.max(b)]).or_default();
        *links += count;
        *links == count
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = ([Node; 2], u32)> {
        self.0.iter().map(|(&nodes, &count)| (nodes, count))
    }

    /// The numbers of GPUs and of switches, going by the highest of each.
    pub(crate) fn nodes(&self) -> (u16, u16) {
        self.0.keys().flatten().fold((0, 0), |(gpus, switches), &node| match node {
            Node::Gpu(gpu) => (gpus.max(gpu + 1), switches),
            Node::Switch(switch) => (gpus, switches.max(switch + 1)),
            Node::Part(_) => (gpus, switches),
        })
    }

    /// The links at each node that has any.
    pub(crate) fn degrees(&self) -> BTreeMap<Node, u64> {
        let mut degrees = BTreeMap::new();
        for (nodes, count) in self.iter() {
            nodes
                .into_iter()
                .for_each(|node| *degrees.entry(node).or_default() += u64::from(count));
        }
        degrees
    }

    /// No switch, and `links` links between each pair of GPUs.
    pub(crate) fn mesh(gpus: u16, links: u32) -> Self {
        let mut cables = Self::default();
        for (a, b) in pairs(gpus) {
            cables.add(Node::Gpu(a), Node::Gpu(b), links);
        }
        cables
    }

    /// Nodes of `per_node` GPUs, each with a switch in every plane. Those are numbered node by node,
    /// and the second level follows plane by plane. A switch deals its uplinks out over its plane's
    /// second level, starting where the one before it stopped.
    pub(crate) fn planes(gpus: u16, per_node: u16, planes: &[Plane]) -> Self {
        let (mut cables, nodes) = (Self::default(), gpus.div_ceil(per_node));
        let mut first_spine = u32::from(nodes) * planes.len() as u32;
        for (number, plane) in planes.iter().enumerate() {
            let leaf = |node| leaf(node, planes.len(), number);
            for gpu in 0..gpus {
                cables.add(Node::Gpu(gpu), leaf(gpu / per_node), plane.links);
            }
            for uplink in 0..u32::from(nodes) * plane.uplinks {
                let spine = Node::Switch((first_spine + uplink % plane.spines) as u16);
                cables.add(leaf((uplink / plane.uplinks) as u16), spine, 1);
            }
            first_spine += plane.spines;
        }
        cables
    }

    /// Joins each pair of the `nodes` switches in each of `planes` planes.
    pub(crate) fn with_trunks(mut self, nodes: u16, planes: usize, links: u32) -> Self {
        for plane in 0..planes {
            for (a, b) in pairs(nodes) {
                self.add(leaf(a, planes, plane), leaf(b, planes, plane), links);
            }
        }
        self
    }
}

fn leaf(node: u16, planes: usize, plane: usize) -> Node {
    Node::Switch((usize::from(node) * planes + plane) as u16)
}

fn pairs(count: u16) -> impl Iterator<Item = (u16, u16)> {
    (0..count).flat_map(|b| (0..b).map(move |a| (a, b)))
}
