//! The wiring: which port of which GPU or switch each link joins.

mod bridges;
mod cables;
mod part;

use std::fmt;
use std::sync::Arc;

use nvlsim_link_layer::Routes;

use self::bridges::Bridges;
pub(crate) use self::cables::{Cables, Plane};
pub(crate) use self::part::{Census, Part, Role};

/// A GPU, an NVLink switch, or a part outside the NVLink domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Node {
    Gpu(u16),
    Switch(u16),
    Part(Part),
}

impl Node {
    /// Reads `gpu3`, `sw0` or `cpu1`, in any letter case.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        match kind.to_ascii_lowercase().as_str() {
            "gpu" => number.parse().ok().map(Self::Gpu),
            "sw" => number.parse().ok().map(Self::Switch),
            role => {
                Some(Self::Part(Part { role: Role::named(role)?, number: number.parse().ok()? }))
            }
        }
    }

    /// What it is, if it is outside the NVLink domain.
    pub(crate) fn role(self) -> Option<Role> {
        if let Self::Part(part) = self { Some(part.role) } else { None }
    }

    /// Whether it is a switch of any kind, and not an end of traffic.
    pub(crate) fn forwards(self) -> bool {
        match self {
            Self::Gpu(_) => false,
            Self::Switch(_) => true,
            Self::Part(part) => !part.role.is_device(),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(number) => write!(f, "gpu{number}"),
            Self::Switch(number) => write!(f, "sw{number}"),
            Self::Part(part) => part.fmt(f),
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
        let part = if self.node.forwards() { "port" } else { "link" };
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
    /// The parts outside the NVLink domain, if they are built.
    pub(crate) parts: Census,
    /// The first `nvlinks` are NVLinks. The outside's cables follow in their order, if it is built,
    /// and then the links to any [bridges](Self::bridge).
    pub(crate) links: Vec<[End; 2]>,
    pub(crate) nvlinks: usize,
    /// For each node, by [`index`](Self::index), its ports in order.
    sockets: Vec<Vec<Socket>>,
    /// For each node, by index, the routes over the outside's links. Empty unless that is built.
    pub(crate) outside_routes: Arc<[Arc<Routes>]>,
    bridges: Option<Arc<Bridges>>,
}

impl Topology {
    /// The most NVLink switches and links of a system.
    pub(crate) const MAX_SWITCHES: u32 = 8192;
    pub(crate) const MAX_LINKS: u64 = 1 << 19;

    /// Lays `cables` among `gpus`, some of which may have none. Each node's ports are in the order of
    /// the nodes that they lead to.
    pub(crate) fn new(gpus: u16, cables: &Cables) -> Self {
        let (_, switches) = cables.nodes();
        let sockets = vec![Vec::new(); usize::from(gpus) + usize::from(switches)];
        let mut topology = Self {
            gpus,
            switches,
            parts: Census::default(),
            links: Vec::new(),
            nvlinks: 0,
            outside_routes: Arc::default(),
            bridges: None,
            sockets,
        };
        for (nodes, count) in cables.iter() {
            (0..count).for_each(|_| topology.join(nodes));
        }
        topology.nvlinks = topology.links.len();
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
                part @ Node::Part(_) => part,
            });
            cables.add(a, b, 1);
        }
        Self::new(self.gpus * copies, &cables)
    }

    /// Adds the outside's parts and cables. A GPU's new ports come after its NVLinks.
    pub(crate) fn extend(&mut self, parts: &Census, cables: impl Iterator<Item = [Node; 2]>) {
        let gpus = usize::from(self.gpus);
        self.parts = parts.clone();
        self.sockets.splice(gpus..gpus, vec![Vec::new(); parts.devices()]);
        self.sockets.resize(self.nodes().count(), Vec::new());
        cables.for_each(|nodes| self.join(nodes));
    }

    /// Neighbours with the same table share it.
    pub(crate) fn set_outside_routes(&mut self, routes: Vec<Routes>) {
        let mut tables: Vec<Arc<Routes>> = Vec::new();
        for routes in routes {
            let shared = tables.last().filter(|&last| **last == routes).cloned();
            tables.push(shared.unwrap_or_else(|| Arc::new(routes)));
        }
        self.outside_routes = tables.into();
    }

    /// The ports of `node` that lead to `peer`.
    pub(crate) fn ports_to(&self, node: Node, peer: Node) -> Vec<u16> {
        let ports = (0..).zip(self.sockets(node));
        ports.filter(|(_, socket)| socket.peer == peer).map(|(port, _)| port).collect()
    }

    /// Whether the outside is built.
    pub(crate) fn has_outside(&self) -> bool {
        self.unbridged().has_framed_links()
    }

    /// Whether it has links that are not NVLinks: the outside's, or those to bridges.
    pub(crate) fn has_framed_links(&self) -> bool {
        self.links.len() > self.nvlinks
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

    /// A dense number for each node: the GPUs, the devices, the switches and the outside's
    /// forwarders. An endpoint's is its id.
    pub(crate) fn index(&self, node: Node) -> usize {
        match node {
            Node::Gpu(gpu) => gpu.into(),
            Node::Switch(switch) => {
                usize::from(self.gpus) + self.parts.devices() + usize::from(switch)
            }
            Node::Part(part) => {
                let switches = if part.role.is_device() { 0 } else { self.switches };
                usize::from(self.gpus) + usize::from(switches) + self.parts.place(part)
            }
        }
    }

    /// 0 for an endpoint or its bridge, 1 for a switch with a GPU on it, and 2 for any other switch.
    pub(crate) fn level(&self, node: Node) -> usize {
        match self.sockets(node).first().map(|socket| self.behind(socket.peer)) {
            _ if !self.behind(node).forwards() => 0,
            Some(Node::Gpu(_)) => 1,
            _ => 2,
        }
    }

    /// The most NVLinks that a GPU has.
    pub(crate) fn gpu_links(&self) -> u32 {
        (0..self.gpus).map(|gpu| self.nvlinks_at(Node::Gpu(gpu)).len() as u32).max().unwrap_or(0)
    }

    /// The switches on a usual way between two GPUs that are far apart: 0 to 3.
    pub(crate) fn switch_hops(&self) -> u64 {
        let levels =
            self.links[..self.nvlinks].iter().map(|ends| ends.map(|end| self.level(end.node)));
        levels.map(|[a, b]| (a + b).min(3) as u64).max().unwrap_or(0)
    }

    /// In the order of [`index`](Self::index).
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        self.endpoints().chain(self.all_switches())
    }

    /// The GPUs and then the devices, in the order of their ids.
    pub(crate) fn endpoints(&self) -> impl Iterator<Item = Node> + use<> {
        let devices = self.parts.parts().map(Node::Part).filter(|it| !it.forwards());
        (0..self.gpus).map(Node::Gpu).chain(devices)
    }

    /// NVLink's switches, and then the outside's forwarders.
    pub(crate) fn all_switches(&self) -> impl Iterator<Item = Node> + use<> {
        let forwarders = self.parts.parts().map(Node::Part).filter(|it| it.forwards());
        (0..self.switches).map(Node::Switch).chain(forwarders)
    }

    /// Those of its ports that are NVLinks, as they are without bridges.
    pub(crate) fn nvlinks_at(&self, node: Node) -> &[Socket] {
        let sockets = self.unbridged().sockets(node);
        &sockets[..sockets.partition_point(|socket| socket.link < self.nvlinks)]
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

    /// The NVLinks that `path` names: one, or all of a node's. An error is a problem and a remedy.
    pub(crate) fn find_sockets(&self, path: &str) -> Result<&[Socket], (String, String)> {
        let path = path.trim();
        let (node, port) =
            path.split_once('.').map_or((path, None), |(node, port)| (node, Some(port)));
        let is_outside = |node: &Node| {
            node.role().is_some()
                || self
                    .find_node(&node.to_string())
                    .is_some_and(|it| self.nvlinks_at(it).is_empty())
        };
        if let Some(node) = Node::parse(node).filter(|it| it.role() == Some(Role::Bridge)) {
            let remedy = "name them by its accelerator: a bridge's port2 is that GPU's link2";
            return Err((
                format!("{node} is a bridge, and its NVLinks go by another name here"),
                remedy.into(),
            ));
        }
        if let Some(node) = Node::parse(node).filter(is_outside) {
            let remedy = "only NVLinks can have faults, bit errors and overrides".to_owned();
            return Err((format!("{node} has no NVLink"), remedy));
        }
        let Some(node) = self.find_node(node) else {
            let last = self.switches.checked_sub(1);
            let switches = last.map(|last| format!(" sw0 to sw{last},")).unwrap_or_default();
            let remedy = format!(
                "name gpu0 to gpu{},{switches} or a link such as gpu0.link0",
                self.gpus - 1
            );
            return Err((format!("{path:?} is not part of this system"), remedy));
        };
        let sockets = self.nvlinks_at(node);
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
            Node::Part(part) => self.parts.has(part),
        })
    }
}
