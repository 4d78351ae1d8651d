//! What lies outside the NVLink domain: hosts, their devices, and the network between nodes.
//!
//! [`Outside`] only describes it. Its parts and cables join the topology when a workload needs them.
//! Within a host they are a tree under each root complex, and the root complexes are joined in pairs.

pub(crate) mod cluster;
mod devices;
mod domains;
pub(crate) mod host;
pub(crate) mod roce;
mod routes;
pub(crate) mod technology;

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_rtl_model::{Clock, Time};
use nvlsim_switch::SwitchParams;
use nvlsim_traffic::GpuParams;

use self::domains::Domains;
use self::technology::Forwarder;
use crate::config::Link;
use crate::topology::{Census, Node, Part, Role, Topology};

/// The machine that a part is, with its parameters. Parts of a kind share them.
#[derive(Clone)]
pub(crate) enum Machine {
    Device(Arc<GpuParams>),
    Forwarder(Arc<SwitchParams>, Clock),
}

impl From<Forwarder> for Machine {
    fn from(Forwarder { params, clock }: Forwarder) -> Self {
        Self::Forwarder(Arc::new(params), clock)
    }
}

#[derive(Clone)]
pub(crate) struct Cable {
    /// If one hangs under the other, it is the first.
    pub(crate) ends: [Node; 2],
    pub(crate) link: Arc<Link>,
}

/// How far apart two parts of a host are, in the words of `nvidia-smi topo -m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    /// Through one PCIe switch.
    Pix,
    /// Through several, but no root complex.
    Pxb,
    /// Through one host bridge.
    Phb,
    /// Through two host bridges of one socket.
    Node,
    /// Across sockets.
    Sys,
}

impl Distance {
    pub(crate) fn name(self) -> &'static str {
        ["PIX", "PXB", "PHB", "NODE", "SYS"][self as usize]
    }
}

/// What carries the traffic between two endpoints by design. The nearer is the less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    NvLink,
    /// The links of their host, C2C and CXL included.
    Pcie(Distance),
    Network,
    None,
}

/// The figures of an unloaded way, for cost models.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Way {
    /// One way, through its links and forwarders. The receiving endpoint's is not in it.
    pub(crate) latency: Time,
    /// The bytes that its slowest link carries in a microsecond.
    pub(crate) rate: f64,
}

/// The description of the parts outside the NVLink domain, and of their cables.
#[derive(Clone)]
pub(crate) struct Outside {
    gpus: u16,
    /// The GPUs of each copy of the system in a cluster, or else all.
    gpus_per_node: u16,
    domains: Domains,
    pub(crate) census: Census,
    machines: BTreeMap<Part, Machine>,
    pub(crate) cables: Vec<Cable>,
    /// The cable from each part to the one that it hangs under.
    uplinks: BTreeMap<Node, usize>,
    /// The first cable between two parts of which neither hangs under the other, the lesser first.
    crossings: BTreeMap<[Node; 2], usize>,
    /// The host bridge of each part directly under a root complex, unless that is its first.
    bridges: BTreeMap<Node, u16>,
    /// For each root complex that is not its host's first, that one.
    first_roots: BTreeMap<Node, Node>,
}

impl Outside {
    /// Nothing yet, around the NVLinks of `topology`.
    pub(crate) fn new(topology: &Topology, gpus_per_node: u16) -> Self {
        Self {
            gpus: topology.gpus,
            gpus_per_node,
            domains: Domains::new(topology),
            census: Census::default(),
            machines: BTreeMap::new(),
            cables: Vec::new(),
            uplinks: BTreeMap::new(),
            crossings: BTreeMap::new(),
            bridges: BTreeMap::new(),
            first_roots: BTreeMap::new(),
        }
    }

    /// Adds the next part of `role`.
    pub(crate) fn add_part(&mut self, role: Role, machine: &Machine) -> Node {
        assert_eq!(role.is_device(), matches!(machine, Machine::Device(_)), "{role:?}");
        let part = self.census.add(role);
        self.machines.insert(part, machine.clone());
        Node::Part(part)
    }

    /// Hangs a GPU or a part under `parent`, in a host's tree.
    pub(crate) fn hang(&mut self, child: Node, parent: Node, link: &Arc<Link>) {
        let earlier = self.uplinks.insert(child, self.cables.len());
        assert!(earlier.is_none(), "{child} hangs in two places");
        self.cables.push(Cable { ends: [child, parent], link: Arc::clone(link) });
    }

    /// Lays a cable that is in no tree: between two sockets, or in the network.
    pub(crate) fn join(&mut self, a: Node, b: Node, link: &Arc<Link>) {
        self.crossings.entry([a.min(b), a.max(b)]).or_insert(self.cables.len());
        self.cables.push(Cable { ends: [a, b], link: Arc::clone(link) });
    }

    pub(crate) fn machine(&self, part: Part) -> &Machine {
        &self.machines[&part]
    }

    pub(crate) fn machines_mut(&mut self) -> impl Iterator<Item = &mut Machine> {
        self.machines.values_mut()
    }

    /// Which copy of the system `gpu` is in.
    pub(crate) fn node_of(&self, gpu: u16) -> u16 {
        gpu / self.gpus_per_node
    }

    pub(crate) fn gpus_per_node(&self) -> u16 {
        self.gpus_per_node
    }

    /// The GPU or the device with this id. Ids hold once every device has been added.
    pub(crate) fn endpoint(&self, id: u16) -> Node {
        id.checked_sub(self.gpus).map_or(Node::Gpu(id), |place| {
            Node::Part(self.census.parts().nth(place.into()).expect("the id is a device's"))
        })
    }

    /// The id of a GPU or a device, if the system has it.
    pub(crate) fn id_of(&self, node: Node) -> Option<u16> {
        match node {
            Node::Gpu(gpu) => (gpu < self.gpus).then_some(gpu),
            Node::Part(part) if part.role.is_device() && self.census.has(part) => {
                Some(self.gpus + self.census.place(part) as u16)
            }
            _ => None,
        }
    }

    /// The id of the GPU or the device with a name such as `cpu0`.
    pub(crate) fn find_endpoint(&self, name: &str) -> Option<u16> {
        self.id_of(Node::parse(name.trim())?)
    }

    /// The cable by which `node` hangs.
    pub(crate) fn uplink(&self, node: Node) -> Option<&Cable> {
        self.uplinks.get(&node).map(|&cable| &self.cables[cable])
    }

    pub(crate) fn parent(&self, node: Node) -> Option<Node> {
        self.uplink(node).map(|cable| cable.ends[1])
    }

    /// `node` and all above it, up to its root complex.
    pub(crate) fn ancestry(&self, node: Node) -> Vec<Node> {
        std::iter::successors(Some(node), |&it| self.parent(it)).collect()
    }

    /// The root complex that `node` is under, if it is in a host. `cpuN` is the memory of `rcN`.
    pub(crate) fn root_of(&self, node: Node) -> Option<Node> {
        self.ancestry(node).pop().filter(|it| it.role() == Some(Role::RootComplex))
    }

    /// The id of the memory of the CPU that `node` is under.
    pub(crate) fn cpu_of(&self, node: Node) -> Option<u16> {
        let Node::Part(root) = self.root_of(node)? else { return None };
        self.id_of(Node::Part(Part { role: Role::Cpu, ..root }))
    }

    /// The first cable between two neighbours.
    pub(crate) fn cable(&self, a: Node, b: Node) -> Option<&Cable> {
        let hangs = |child, parent| self.uplink(child).filter(|it| it.ends[1] == parent);
        let crossing = || self.crossings.get(&[a.min(b), a.max(b)]).map(|&it| &self.cables[it]);
        hangs(a, b).or_else(|| hangs(b, a)).or_else(crossing)
    }

    /// The nodes from `a` to `b`, both included, if they are in one host.
    pub(crate) fn within_host(&self, a: Node, b: Node) -> Option<Vec<Node>> {
        let (mut up, mut down) = (self.ancestry(a), self.ancestry(b));
        match up.iter().position(|it| down.contains(it)) {
            Some(turn) => {
                down.truncate(down.len() - (up.len() - turn));
                up.truncate(turn + 1);
            }
            None => _ = self.cable(self.root_of(a)?, self.root_of(b)?)?,
        }
        up.extend(down.into_iter().rev());
        Some(up)
    }

    /// How far apart two different parts of one host are, whether or not NVLink joins them too.
    pub(crate) fn distance(&self, a: Node, b: Node) -> Option<Distance> {
        let nodes = self.within_host(a, b)?;
        let is_root = |node: &Node| node.role() == Some(Role::RootComplex);
        let Some(root) = nodes.iter().position(is_root) else {
            return Some(if nodes.len() <= 3 { Distance::Pix } else { Distance::Pxb });
        };
        let bridge = |place: Option<usize>| {
            let node = nodes.get(place?).filter(|it| it.role() != Some(Role::Cpu))?;
            Some(self.bridges.get(node).copied().unwrap_or(0))
        };
        Some(match (bridge(root.checked_sub(1)), bridge(Some(root + 1))) {
            _ if nodes.get(root + 1).is_some_and(is_root) => Distance::Sys,
            (Some(ours), Some(theirs)) if ours != theirs => Distance::Node,
            _ => Distance::Phb,
        })
    }

    /// Whether NVLink's switches are known at a glance to join all of `from` and `to`.
    pub(crate) fn is_one_domain(&self, from: &[u16], to: &[u16]) -> bool {
        self.domains.share_switches(from.iter().chain(to).copied())
    }

    /// What joins the endpoints with these ids.
    pub(crate) fn reach(&self, a: u16, b: u16) -> Reach {
        if self.domains.join(a, b) {
            return Reach::NvLink;
        }
        let are_gpus = a.max(b) < self.gpus;
        if are_gpus && self.node_of(a) != self.node_of(b) {
            return Reach::Network;
        }
        self.distance(self.endpoint(a), self.endpoint(b)).map_or(Reach::None, Reach::Pcie)
    }

    /// The way between two endpoints through their host.
    pub(crate) fn way(&self, a: u16, b: u16) -> Option<Way> {
        self.way_along(&self.within_host(self.endpoint(a), self.endpoint(b))?)
    }

    /// The way along `nodes`, if a cable joins each to the next.
    pub(crate) fn way_along(&self, nodes: &[Node]) -> Option<Way> {
        let mut way = Way { latency: Time::ZERO, rate: f64::INFINITY };
        for pair in nodes.windows(2) {
            let link = &self.cable(pair[0], pair[1])?.link.params;
            way.latency += link.timing(link.phy.all_lanes()).longest_flight();
            way.rate = way.rate.min(f64::from(link.flit_bytes) / link.flit_time().as_us());
            if let Node::Part(part) = pair[1]
                && let Machine::Forwarder(switch, clock) = self.machine(part)
            {
                let stages = switch.allocation_cycles + switch.traversal_cycles;
                way.latency += switch.latency + clock.edge(stages.into());
            }
        }
        Some(way)
    }
}
