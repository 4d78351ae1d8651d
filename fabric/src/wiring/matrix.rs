//! A node's wiring in the words of `nvidia-smi topo -m`, and the network between nodes.

use super::Wiring;
use crate::keys::cluster::Layout;
use crate::outside::Reach;
use crate::topology::{Node, Part, Role};

/// What joins two GPUs or NICs of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Connection {
    /// They are the same.
    Own,
    /// So many [bonded links](Wiring::bonded_links).
    NvLinks(usize),
    /// Their host, by a way that is `PIX`, `PXB`, `PHB`, `NODE` or `SYS`.
    Pcie(&'static str),
    /// Nothing, or NVLinks that are down.
    None,
}

impl Connection {
    /// What a legend calls it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Own => "X",
            Self::NvLinks(_) => "NV#",
            Self::Pcie(word) => word,
            Self::None => "N/A",
        }
    }
}

impl Wiring {
    /// The copies of the system in its cluster, or 1.
    pub fn nodes(&self) -> u16 {
        self.config.hardware.cluster.as_ref().map_or(1, |cluster| cluster.nodes)
    }

    /// The connections among a node's GPUs and then its NICs, row by row.
    pub fn matrix(&self, node: u16) -> Vec<Vec<Connection>> {
        let outside = &self.config.hardware.outside;
        let share = |all: u16| node * (all / self.nodes())..(node + 1) * (all / self.nodes());
        let nics = share(outside.census.count(Role::Nic));
        let nics = nics.map(|number| Node::Part(Part { role: Role::Nic, number }));
        let parts: Vec<Node> = share(self.gpus()).map(Node::Gpu).chain(nics).collect();
        let cell = |a: Node, b: Node| match (a, b) {
            _ if a == b => Connection::Own,
            (Node::Gpu(a), Node::Gpu(b)) if outside.reach(a, b) == Reach::NvLink => {
                match self.bonded_links(a, b) {
                    0 => Connection::None,
                    links => Connection::NvLinks(links),
                }
            }
            _ => outside.distance(a, b).map_or(Connection::None, |it| Connection::Pcie(it.name())),
        };
        parts.iter().map(|&a| parts.iter().map(|&b| cell(a, b)).collect()).collect()
    }

    /// The network between the nodes in a sentence or two, if there is one.
    pub fn network(&self) -> Option<String> {
        let cluster = self.config.hardware.cluster.as_ref()?;
        let links = &cluster.technology.name;
        let layout = match cluster.keys.topology {
            Layout::Rail => "in rails",
            Layout::FatTree => "as a fat tree",
        };
        let counted = |count, one, many| format!("{count} {}", if count == 1 { one } else { many });
        let leaves = counted(cluster.tree.leaves(), "leaf", "leaves");
        let spines = counted(cluster.tree.spines, "spine", "spines");
        let (nodes, each) = (cluster.nodes, cluster.gpus_per_node);
        Some(format!(
            "Network: {nodes} nodes on {links} {layout}, with {leaves} and {spines}. \
             Elsewhere, GPU g of node n is gpu({each}n + g)."
        ))
    }
}
