//! The wiring: which port of which GPU or switch each link joins.

mod cables;

use std::fmt;

pub(crate) use self::cables::{Cables, Plane};

/// A GPU or a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Node {
    Gpu(u16),
    Switch(u16),
}

impl Node {
    /// Reads `gpu3` or `sw0`, in any letter case.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        match kind.to_ascii_lowercase().as_str() {
            "gpu" => number.parse().ok().map(Self::Gpu),
            "sw" => number.parse().ok().map(Self::Switch),
            _ => None,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(number) => write!(f, "gpu{number}"),
            Self::Switch(number) => write!(f, "sw{number}"),
        }
    }
}

/// One end of a link: `gpu0.link3` or `sw1.port7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct End {
    pub(crate) node: Node,
    pub(crate) port: u16,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = if matches!(self.node, Node::Gpu(_)) { "link" } else { "port" };
        write!(f, "{}.{part}{}", self.node, self.port)
    }
}

/// What a port is plugged into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Socket {
    pub(crate) link: usize,
    /// Which of the link's two ends this is.
    pub(crate) side: usize,
    pub(crate) peer: Node,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Topology {
    pub(crate) gpus: u16,
    pub(crate) switches: u16,
    pub(crate) links: Vec<[End; 2]>,
    /// For each node, by [`index`](Self::index), its ports in order.
    sockets: Vec<Vec<Socket>>,
}

impl Topology {
    /// The most NVLink switches and links of a system.
    pub(crate) const MAX_SWITCHES: u32 = 8192;
    pub(crate) const MAX_LINKS: u64 = 1 << 19;

    /// Lays `cables`. Each node's ports are in the order of the nodes that they lead to.
    pub(crate) fn new(cables: &Cables) -> Self {
        let (gpus, switches) = cables.nodes();
        let sockets = vec![Vec::new(); usize::from(gpus) + usize::from(switches)];
        let mut topology = Self { gpus, switches, links: Vec::new(), sockets };
        for (nodes, count) in cables.iter() {
            (0..count).for_each(|_| topology.join(nodes));
        }
        topology
    }

    /// So many of it, with no link between them. GPUs and switches are numbered on from one to the next.
    pub(crate) fn repeated(&self, copies: u16) -> Self {
        let mut cables = Cables::default();
        for (copy, ends) in (0..copies).flat_map(|it| self.links.iter().map(move |ends| (it, ends)))
        {
            let [a, b] = ends.map(|end| match end.node {
                Node::Gpu(gpu) => Node::Gpu(copy * self.gpus + gpu),
                Node::Switch(switch) => Node::Switch(copy * self.switches + switch),
            });
            cables.add(a, b, 1);
        }
        Self::new(&cables)
    }

    /// Joins the next free ports of two nodes.
    fn join(&mut self, nodes: [Node; 2]) {
        let link = self.links.len();
        let ends = [0, 1].map(|side| {
            let index = self.index(nodes[side]);
            self.sockets[index].push(Socket { link, side, peer: nodes[1 - side] });
            End { node: nodes[side], port: self.sockets[index].len() as u16 - 1 }
        });
        self.links.push(ends);
    }

    /// A dense number for each node: the GPUs first, then the switches.
    pub(crate) fn index(&self, node: Node) -> usize {
        match node {
            Node::Gpu(gpu) => gpu.into(),
            Node::Switch(switch) => usize::from(self.gpus) + usize::from(switch),
        }
    }

    /// 0 for a GPU, 1 for a switch with a GPU on it, and 2 for any other switch.
    pub(crate) fn level(&self, node: Node) -> usize {
        match (node, self.sockets(node).first().map(|socket| socket.peer)) {
            (Node::Gpu(_), _) => 0,
            (_, Some(Node::Gpu(_))) => 1,
            _ => 2,
        }
    }

    /// The most links that a GPU has.
    pub(crate) fn gpu_links(&self) -> u32 {
        (0..self.gpus).map(|gpu| self.sockets(Node::Gpu(gpu)).len() as u32).max().unwrap_or(0)
    }

    /// The switches on a usual way between two GPUs that are far apart: 0 to 3.
    pub(crate) fn switch_hops(&self) -> u64 {
        let levels = self.links.iter().map(|ends| ends.map(|end| self.level(end.node)));
        levels.map(|[a, b]| (a + b).min(3) as u64).max().unwrap_or(0)
    }

    /// In the order of [`index`](Self::index).
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.gpus).map(Node::Gpu).chain((0..self.switches).map(Node::Switch))
    }

    pub(crate) fn sockets(&self, node: Node) -> &[Socket] {
        &self.sockets[self.index(node)]
    }

    /// For each node that some of `ports` lead to, the far end of the first such.
    pub(crate) fn far_ends(&self, node: Node, ports: &[u16]) -> Vec<End> {
        let mut ports = ports.to_vec();
        ports.sort_unstable();
        let sockets = ports.into_iter().map(|port| self.sockets(node)[usize::from(port)]);
        let mut ends: Vec<End> = sockets.map(|it| self.links[it.link][1 - it.side]).collect();
        ends.dedup_by_key(|end| end.node);
        ends
    }

    /// The ports that `path` names: one, or all of a node's. An error is a problem and a remedy.
    pub(crate) fn find_sockets(&self, path: &str) -> Result<&[Socket], (String, String)> {
        let path = path.trim();
        let (node, port) =
            path.split_once('.').map_or((path, None), |(node, port)| (node, Some(port)));
        let Some(node) = self.find_node(node) else {
            let last = self.switches.checked_sub(1);
            let switches = last.map(|last| format!(" sw0 to sw{last},")).unwrap_or_default();
            let remedy = format!(
                "name gpu0 to gpu{},{switches} or a link such as gpu0.link0",
                self.gpus - 1
            );
            return Err((format!("{path:?} is not part of this system"), remedy));
        };
        let sockets = self.sockets(node);
        let ends = || (0..sockets.len() as u16).map(|port| End { node, port });
        match port.map(|_| ends().position(|end| end.to_string().eq_ignore_ascii_case(path))) {
            None => Ok(sockets),
            Some(Some(port)) => Ok(&sockets[port..=port]),
            Some(None) => {
                let [first, last] = [0, sockets.len() as u16 - 1].map(|port| End { node, port });
                Err((
                    format!("{path:?} is not a link of {node}"),
                    format!("name one of {first} to {last}"),
                ))
            }
        }
    }

    /// The node with this path.
    pub(crate) fn find_node(&self, path: &str) -> Option<Node> {
        Node::parse(path.trim()).filter(|&node| match node {
            Node::Gpu(gpu) => gpu < self.gpus,
            Node::Switch(switch) => switch < self.switches,
        })
    }
}
