//! The latency of a way between two ends, and the settings that make it up.

use nvlsim_rtl_model::Time;

use super::Evidence;
use crate::Workload;
use crate::outside::{Machine, Reach};
use crate::topology::{Node, Role};

pub(super) struct Latency {
    /// As in `gpu0 and cpu1`.
    pub(super) ends: String,
    pub(super) time: Time,
    /// Each setting with its part of that time.
    parts: Vec<(&'static str, Time)>,
}

impl Latency {
    /// The settings, the longest first.
    pub(super) fn keys(mut self) -> Vec<String> {
        self.parts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        self.parts.iter().filter(|(_, time)| time.as_fs() > 0).map(|it| it.0.into()).collect()
    }

    fn blame(&mut self, key: Option<&'static str>, time: Time) {
        match self.parts.iter_mut().find(|it| Some(it.0) == key) {
            Some((_, sum)) => *sum += time,
            None => self.parts.extend(key.map(|key| (key, time))),
        }
    }
}

/// The key of the latency within `node`.
fn key_within(node: Node) -> Option<&'static str> {
    let Some(role) = node.role() else { return Some("endpoint.latency") };
    Some(match role {
        Role::Cpu => "host.memory_latency",
        Role::Cxl => "cxl.latency",
        Role::RootComplex => "pcie.root_latency",
        Role::PcieSwitch => "pcie.switch_latency",
        Role::Nic => "cluster.nic_latency",
        Role::Leaf | Role::Spine => "cluster.switch_latency",
        Role::CxlSwitch => "cxl.switch_latency",
        Role::Bridge => "ucie.bridge_latency",
        Role::Nvme | Role::Staging => return None,
    })
}

impl Evidence<'_> {
    /// The workload's longest way between two ends.
    pub(super) fn longest_way(&self) -> Latency {
        let (hardware, hops) = (&self.config.hardware, self.config.hardware.switch_hops);
        self.way_outside().unwrap_or_else(|| {
            let parts = vec![
                ("link.latency", hardware.link.latency * (hops + 1)),
                ("switch.latency", hardware.switch.latency * hops),
                ("endpoint.latency", hardware.gpu.latency),
            ];
            let mut way =
                Latency { ends: "two GPUs".to_owned(), time: hardware.path().latency, parts };
            self.add_bridges(&mut way);
            way
        })
    }

    /// The farthest way of the workload, if that leaves NVLink.
    fn way_outside(&self) -> Option<Latency> {
        let (hardware, outside) = (&self.config.hardware, &self.config.hardware.outside);
        if !hardware.topology.has_outside() {
            return None;
        }
        // Of a pair's two ways, the one to a device has that device's latency.
        let (a, b) =
            self.config.needs.pairs().max_by_key(|&(a, b)| (outside.reach(a, b), a < b))?;
        let nodes = hardware.parts_between(a, b)?;
        let (first, last) = (nodes[0], nodes[nodes.len() - 1]);
        let within = |node| match node {
            Node::Part(part) => match outside.machine(part) {
                Machine::Device(device) => device.latency,
                Machine::Forwarder(switch, _) => switch.latency,
            },
            _ => hardware.gpu.latency,
        };
        let time = outside.way_along(&nodes)?.latency + within(last);
        let mut way = Latency { ends: format!("{first} and {last}"), time, parts: Vec::new() };
        nodes.iter().for_each(|&node| way.blame(key_within(node), within(node)));
        for pair in nodes.windows(2) {
            let link = &outside.cable(pair[0], pair[1])?.link;
            way.blame(link.technology.as_ref()?.latency_key, link.params.latency);
        }
        let is_collective = matches!(self.config.workload.main(), Workload::Collective(_));
        if is_collective && outside.reach(a, b) == Reach::Network {
            way.blame(Some("collective.network.proxy"), hardware.gpu.network?.proxy);
        }
        Some(way)
    }

    /// Adds a bridge to a `way` over NVLink, if the workload has an end behind one.
    fn add_bridges(&self, way: &mut Latency) {
        let (hardware, topology) = (&self.config.hardware, &self.config.hardware.topology);
        let mut ends =
            self.config.needs.flows.iter().flat_map(|flow| flow.from.iter().chain(&flow.to));
        if let Some(socket) = ends.find_map(|&id| topology.link_to_bridge(id))
            && let Node::Part(bridge) = socket.peer
            && let Machine::Forwarder(switch, _) = hardware.outside.machine(bridge)
        {
            way.time += switch.latency + hardware.links[socket.link].params.latency;
            way.blame(key_within(socket.peer), switch.latency);
        }
    }
}
