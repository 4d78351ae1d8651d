//! `[host]`: the CPUs, root complexes and PCIe switches that the GPUs are plugged into. See
//! `docs/host.md`.

mod layout;

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_link_layer::{Envelope, Framing, LinkParams};
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::GpuParams;

use self::layout::{Layout, Speed};
use super::technology::{Forwarder, Technology};
use super::{Machine, Outside};
use crate::config::{Link, Reasons};
use crate::keys::host::{Attachment, HostKeys};
use crate::keys::technology::PcieKeys;
use crate::topology::{Node, Part, Role};

/// One way between a root complex and its memory's controller.
const MEMORY_DISTANCE: Time = Time::from_ns(20);

/// The hosts that a scenario asks for. They are all alike, but the last of a node may lack GPUs.
pub(crate) struct Hosts {
    keys: HostKeys,
    listed: Option<Layout>,
}

impl Hosts {
    pub(crate) fn new(settings: &Settings) -> Result<Option<Self>, Error> {
        let keys = HostKeys::read(settings)?;
        if keys.kind == Attachment::None {
            return Ok(None);
        }
        Ok(Some(Self { keys, listed: Layout::listed(settings)? }))
    }

    /// The GPUs that `host.tree` names.
    pub(crate) fn listed_gpus(&self) -> Option<u16> {
        self.listed.as_ref().map(Layout::gpus)
    }

    /// The link of a GPU that hangs on a root complex.
    pub(crate) fn gpu_link(&self, settings: &Settings) -> Result<Technology, Error> {
        match self.keys.kind {
            Attachment::C2c => Technology::c2c(settings),
            _ => Technology::pcie(settings),
        }
    }

    pub(super) fn memory_link(&self, transit: Time) -> Technology {
        let bare = Envelope::new(64, 0);
        Technology {
            name: "the way to a CPU's memory".to_owned(),
            rate: self.keys.memory_rate,
            rate_keys: &["host.memory_rate"],
            share: (1, 1),
            framing: Framing::new(bare, bare, bare),
            latency: MEMORY_DISTANCE,
            latency_key: None,
            transit,
            buffer_bytes: None,
        }
    }

    /// Adds every node's hosts to `outside`, for a system with this `nvlink` and this `gpu`.
    pub(crate) fn describe(
        &self,
        outside: &mut Outside,
        settings: &Settings,
        (nvlink, gpu): (&LinkParams, &GpuParams),
    ) -> Result<(), Error> {
        let (keys, node_gpus) = (PcieKeys::read(settings)?, outside.gpus_per_node);
        let link = |technology| Arc::new(Link::outside(&technology, nvlink));
        let [pcie, direct, between_sockets, to_memory] = [
            Technology::pcie(settings)?,
            self.gpu_link(settings)?,
            Technology::socket_link(settings)?,
            self.memory_link(keys.root_latency),
        ]
        .map(link);
        let own_link = |speed @ Speed { generation, lanes }| {
            let generation = generation.unwrap_or(keys.generation);
            let keys = PcieKeys { generation, lanes: lanes.unwrap_or(keys.lanes), ..keys.clone() };
            (speed, link(Technology { rate_keys: &["host.tree"], ..Technology::pcie_of(&keys) }))
        };
        let speeds = self.listed.iter().flat_map(|it| it.slots.values()).map(|slot| slot.speed);
        let own: BTreeMap<_, _> =
            speeds.filter(|&it| it != Speed::default()).map(own_link).collect();
        let forwarder = |latency, links: &[&Arc<Link>]| {
            let links = links.iter().copied().chain(own.values());
            Machine::from(Forwarder::new(latency, links.map(|link| &link.params)))
        };
        let mut memory = gpu.clone();
        memory.latency = self.keys.memory_latency;
        let kit = Kit {
            root: forwarder(keys.root_latency, &[&pcie, &direct, &between_sockets, &to_memory]),
            switch: forwarder(keys.switch_latency, &[&pcie]),
            memory: Machine::Device(Arc::new(memory)),
            pcie,
            direct,
            between_sockets,
            to_memory,
            own,
        };

        let each = self.listed_gpus().unwrap_or(self.keys.gpus as u16);
        if self.listed.is_some() && node_gpus % each != 0 {
            return Err(settings.error(
                &["host.tree", "topology.gpus", "topology.cables"],
                format!("`host.tree` has {each} GPUs, and the system's {node_gpus} do not fill such hosts"),
                "name each GPU in the tree, or set `host.tree = []` for a regular host",
            ));
        }
        for first in (0..node_gpus)
            .step_by(each.into())
            .cycle()
            .take(usize::from(node_gpus.div_ceil(each)) * usize::from(outside.gpus / node_gpus))
        {
            let regular = || Layout::regular(&self.keys, each.min(node_gpus - first));
            kit.add(outside, &self.listed.clone().unwrap_or_else(regular));
        }
        Ok(())
    }

    /// Adds the keys that do not shape these hosts.
    pub(crate) fn irrelevant(&self, reasons: &mut Reasons) {
        let levels = ["host.switches", "host.nested_switches"];
        if self.listed.is_some() {
            let reason = "`host.tree` takes its place";
            reasons.add(&[["host.gpus", "host.sockets"], levels].concat(), reason);
        } else if self.keys.kind == Attachment::C2c {
            reasons.add(&levels, "C2C joins each GPU to its CPU");
        } else if self.keys.switches == 0 {
            reasons.add(&levels[1..], "`host.switches` is 0");
        }
        if self.keys.kind != Attachment::C2c {
            reasons.add(&["c2c"], "`host.kind` is not `c2c`");
        }
        if self.listed.as_ref().map_or(self.keys.sockets, |it| it.sockets.into()) == 1 {
            reasons.add(&["socket_link"], "a host has one socket");
        }
    }
}

/// What a host is made of.
struct Kit {
    root: Machine,
    switch: Machine,
    memory: Machine,
    pcie: Arc<Link>,
    /// Between a GPU and a root complex.
    direct: Arc<Link>,
    between_sockets: Arc<Link>,
    to_memory: Arc<Link>,
    /// Those of the slots that have a speed of their own.
    own: BTreeMap<Speed, Arc<Link>>,
}

impl Kit {
    /// Adds a host for the next GPUs that have none.
    fn add(&self, outside: &mut Outside, layout: &Layout) {
        let last_gpu = outside.uplinks.range(..Node::Switch(0)).next_back();
        let first_gpu = if let Some((Node::Gpu(last), _)) = last_gpu { last + 1 } else { 0 };
        let mut placed = BTreeMap::new();
        for number in 0..layout.sockets {
            let root = outside.add_part(Role::RootComplex, &self.root);
            let memory = outside.add_part(Role::Cpu, &self.memory);
            outside.hang(memory, root, &self.to_memory);
            placed.values().for_each(|&other| outside.join(other, root, &self.between_sockets));
            outside.first_roots.extend(placed.values().next().map(|&first| (root, first)));
            placed.insert(Node::Part(Part { role: Role::RootComplex, number }), root);
        }
        for &child in layout.slots.keys() {
            let node = match child {
                Node::Gpu(gpu) => Node::Gpu(first_gpu + gpu),
                _ => outside.add_part(Role::PcieSwitch, &self.switch),
            };
            placed.insert(child, node);
        }
        for (child, slot) in &layout.slots {
            let is_on_root = slot.parent.role() == Some(Role::RootComplex);
            let usual = if is_on_root && !child.forwards() { &self.direct } else { &self.pcie };
            let link = self.own.get(&slot.speed).unwrap_or(usual);
            outside.hang(placed[child], placed[&slot.parent], link);
            if is_on_root {
                outside.bridges.insert(placed[child], slot.bridge);
            }
        }
    }
}
