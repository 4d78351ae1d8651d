//! Building the outside for a workload that needs it.

use nvlsim_link_layer::{Command, MAX_NODES};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::STAGING;

use super::{Hardware, Link, Reasons};
use crate::outside::cluster::Cluster;
use crate::outside::host::Hosts;
use crate::outside::{Distance, Reach};
use crate::routing::Needs;
use crate::topology::{Node, Role};

/// Adds the outside's parts and links to `hardware`, if it carries any of `needs`.
pub(super) fn build(
    settings: &Settings,
    hardware: &mut Hardware,
    needs: &Needs,
) -> Result<(), Error> {
    let (outside, mut is_needed) = (&hardware.outside, false);
    for flow in needs.flows.iter().filter(|it| !outside.is_one_domain(&it.from, &it.to)) {
        let has_device = flow.from.iter().chain(&flow.to).any(|&it| it >= hardware.topology.gpus);
        if is_needed && !has_device {
            continue;
        }
        for (a, b) in flow.pairs() {
            match outside.reach(a, b) {
                Reach::Pcie(_) | Reach::Network => is_needed = true,
                Reach::None if a.max(b) >= hardware.topology.gpus => {
                    let [a, b] = [a.min(b), a.max(b)].map(|id| outside.endpoint(id));
                    return Err(settings.error(
                        &["workload.destinations", "workload.sources", "workload.kind"],
                        format!("{a} and {b} have no path between them"),
                        "a device is reached only from its own host",
                    ));
                }
                Reach::NvLink | Reach::None => {}
            }
        }
    }
    if !is_needed {
        return Ok(());
    }
    let endpoints = usize::from(hardware.topology.gpus) + outside.census.devices();
    if endpoints > MAX_NODES {
        return Err(settings.error(
            &["cluster.nodes", "topology.gpus", "host.gpus", "host.sockets"],
            format!("makes {endpoints} GPUs, CPUs and devices, and the most is {MAX_NODES}"),
            "use fewer",
        ));
    }
    if hardware.cluster.as_ref().is_some_and(Cluster::uses_second_set) && hardware.switch.vcs < 4 {
        return Err(settings.error(
            &["switch.vcs", "cluster.nic", "cluster.gpudirect", "cluster.nics"],
            "far or shared NICs and staging need a second set of virtual channels, or could deadlock",
            "set `switch.vcs = 4`",
        ));
    }
    hardware.build_outside();
    Ok(())
}

impl Hardware {
    /// The parts from one endpoint to another, both included, if their way lies outside NVLink.
    pub(crate) fn parts_between(&self, a: u16, b: u16) -> Option<Vec<Node>> {
        let outside = &self.outside;
        match outside.reach(a, b) {
            Reach::Pcie(_) => outside.within_host(outside.endpoint(a), outside.endpoint(b)),
            Reach::Network => Some(self.cluster.as_ref()?.parts_between(a, b)),
            Reach::NvLink | Reach::None => None,
        }
    }

    fn build_outside(&mut self) {
        let cables = &self.outside.cables;
        self.topology.extend(&self.outside.census, cables.iter().map(|cable| cable.ends));
        self.links.extend(cables.iter().map(|cable| Link::clone(&cable.link)));
        let mut routes = self.outside.routes(&self.topology);
        if let Some(cluster) = &self.cluster {
            cluster.add_routes(&self.topology, &mut routes);
        }
        self.topology.set_outside_routes(routes);
    }
}

/// Refuses a GPU that has no room for its link to the host.
pub(super) fn check_ports(settings: &Settings, hardware: &Hardware) -> Result<(), Error> {
    let topology = &hardware.topology;
    let is_full = |it: &Node| topology.sockets(*it).len() > nvlsim_traffic::MAX_LINKS;
    topology.endpoints().find(is_full).map_or(Ok(()), |gpu| {
        Err(settings.error(
            &["topology.links", "topology.mesh_links", "topology.cables"],
            format!("leaves {gpu} no link for its host, which this run needs"),
            format!("give a GPU at most {} NVLinks", nvlsim_traffic::MAX_LINKS - 1),
        ))
    })
}

/// Refuses PCIe credits that could never hold a packet of so many `flits`, or a NIC's if any of `needs` take one.
pub(super) fn check_room_for(
    settings: &Settings,
    (hardware, needs): (&Hardware, &Needs),
    mut flits: u16,
) -> Result<(), Error> {
    let gpu = &hardware.gpu;
    if let Some(network) = gpu.network.filter(|_| hardware.topology.has_outside())
        && needs.pairs().any(|(a, b)| network.parts(a, b))
    {
        flits = flits.max(gpu.format.access(Command::Write, STAGING.start, network.mtu).flits());
    }
    let links = &hardware.links[hardware.topology.nvlinks..];
    if links.iter().all(|link| link.at_switch.reserved_flits >= flits.into()) {
        return Ok(());
    }
    let needed = (u32::from(flits) * hardware.link.flit_bytes).div_ceil(16);
    Err(settings.error(
        &["pcie.credits", "link.max_payload"],
        format!("this run's longest packet takes {needed} credits, and could never be sent"),
        format!("set `pcie.credits` to {needed} or more, or leave it out"),
    ))
}

/// Adds the keys of the parts that are built, but on no way of `needs`.
fn off_the_way(reasons: &mut Reasons, hardware: &Hardware, needs: &Needs) {
    let outside = &hardware.outside;
    let mut reaches = needs.pairs().map(|(a, b)| outside.reach(a, b));
    if needs.groups.is_empty() && !reaches.any(|it| it == Reach::NvLink) {
        let keys = [
            "link.ber",
            "link.fidelity",
            "link.latency",
            "link.replay_flits",
            "link.sleep_after",
            "link.start_trained",
            "switch.latency",
        ];
        reasons.add(&keys, "it is NVLink's, and none of this run's traffic takes NVLink");
    }
    let ways_to_nics = hardware
        .cluster
        .iter()
        .flat_map(|cluster| (0..hardware.topology.gpus).map(|gpu| cluster.way_to_nic(gpu)));
    let is_root = |node: &Node| node.role() == Some(Role::RootComplex);
    if !ways_to_nics.flat_map(|way| way.windows(2)).any(|hop| hop.iter().all(is_root))
        && !needs.pairs().any(|(a, b)| outside.reach(a, b) == Reach::Pcie(Distance::Sys))
    {
        reasons.add(&["socket_link"], "none of this run's traffic crosses between sockets");
    }
    let is_cpu = |id| outside.endpoint(id).role() == Some(Role::Cpu);
    if needs.flows.iter().any(|flow| flow.to.iter().copied().any(is_cpu)) {
        return;
    }
    match hardware.cluster.as_ref().is_some_and(|it| !it.keys.gpudirect) {
        true => reasons.add(&["host.memory_latency"], "staging takes `cluster.staging_latency`"),
        false => reasons
            .add(&["host.memory_rate", "host.memory_latency"], "this run uses no CPU's memory"),
    }
}

pub(super) fn irrelevant(
    reasons: &mut Reasons,
    (settings, hardware): (&Settings, &Hardware),
    needs: &Needs,
) {
    let keys = || settings.parameters().iter().map(|it| it.key());
    match Hosts::new(settings) {
        Ok(Some(hosts)) if hardware.topology.has_outside() => hosts.irrelevant(reasons),
        Ok(Some(_)) => reasons.add(&["host"], "this run's traffic stays on NVLink"),
        _ => {
            let keys: Vec<_> =
                keys().filter(|it| it.starts_with("host.") && *it != "host.kind").collect();
            reasons.add(&keys, "`host.kind` is `none`");
        }
    }
    if hardware.topology.nvlinks == 0 {
        let shapes_packets = |key: &str| matches!(key, "link.flit_bytes" | "link.max_payload");
        let keys: Vec<_> =
            keys().filter(|it| it.starts_with("link.") && !shapes_packets(it)).collect();
        reasons.add(&keys, "this system has no NVLink");
    }
    if hardware.topology.has_outside() {
        off_the_way(reasons, hardware, needs);
    }
}
