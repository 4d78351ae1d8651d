//! The wiring: which port of which GPU or switch each link joins.

use std::fmt;

/// A GPU or a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Gpu(u16),
    Switch(u16),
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// Every GPU with `links[s]` links to switch `s`.
    pub(crate) fn one_level(gpus: u16, links: &[u32]) -> Self {
        let switches = links.len() as u16;
        let sockets = vec![Vec::new(); usize::from(gpus + switches)];
        let mut topology = Self { gpus, switches, links: Vec::new(), sockets };
        for gpu in 0..gpus {
            for (switch, &count) in (0..).zip(links) {
                (0..count).for_each(|_| topology.join([Node::Gpu(gpu), Node::Switch(switch)]));
            }
        }
        topology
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

    /// In the order of [`index`](Self::index).
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.gpus).map(Node::Gpu).chain((0..self.switches).map(Node::Switch))
    }

    pub(crate) fn sockets(&self, node: Node) -> &[Socket] {
        &self.sockets[self.index(node)]
    }

    /// The ports that `path` names: one, or all of a node's. An error is a problem and a remedy.
    pub(crate) fn find_sockets(&self, path: &str) -> Result<&[Socket], (String, String)> {
        let (node, port) =
            path.split_once('.').map_or((path, None), |(node, port)| (node, Some(port)));
        let Some(node) = self.find_node(node) else {
            let remedy = format!(
                "name gpu0 to gpu{}, sw0 to sw{}, or a link such as gpu0.link0",
                self.gpus - 1,
                self.switches - 1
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
        self.nodes().find(|node| node.to_string().eq_ignore_ascii_case(path))
    }
}
