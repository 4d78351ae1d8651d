//! The machine's parameters: wiring, links, switches and GPUs.

use nvlsim_link_layer::{LinkParams, SpraySite, Sprayer};
use nvlsim_rtl_model::{Clock, Frequency, Random, Time};
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::SwitchParams;
use nvlsim_traffic::collective::{Library, Path};
use nvlsim_traffic::{GpuParams, Network};

use super::link::Link;
use super::{collective, endpoint, reduction, switch, topology};
use crate::Policies;
use crate::keys::endpoint::EndpointKeys;
use crate::keys::link::LinkKeys;
use crate::keys::reduction::MulticastKeys;
use crate::keys::switch::SwitchKeys;
use crate::keys::topology::{ManagerKeys, RoutingKeys};
use crate::outside::Outside;
use crate::outside::cluster::Cluster;
use crate::outside::host::Hosts;
use crate::policy::Source;
use crate::policy::allocators::ChosenAllocator;
use crate::policy::sprays::ChosenSpray;
use crate::routing::uses_second_set;
use crate::topology::Topology;

/// The data in a packet of InfiniBand or RoCE, at the largest setting of each.
const MTU_BYTES: u64 = 4096;

#[derive(Clone)]
pub(crate) struct Hardware {
    pub(crate) topology: Topology,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) outside: Outside,
    /// The most NVLinks that a GPU has, or 1 for its link to the host if there are none.
    pub(crate) gpu_links: u32,
    pub(crate) switch_hops: u64,
    pub(crate) link: LinkParams,
    pub(crate) max_payload: u32,
    /// Each link of the topology. `link` is what they are without overrides and faults.
    pub(crate) links: Vec<Link>,
    pub(crate) manager_latency: Time,
    /// The size of a switch's table of groups. With none, it has no reduction engines either.
    pub(crate) multicast_groups: usize,
    pub(crate) switch: SwitchParams,
    pub(crate) switch_keys: SwitchKeys,
    pub(crate) allocator: ChosenAllocator,
    pub(crate) spray: ChosenSpray,
    pub(crate) switch_clock: Clock,
    pub(crate) gpu: GpuParams,
    pub(crate) gpu_keys: EndpointKeys,
    pub(crate) library: Library,
}

impl Hardware {
    pub(super) fn new(settings: &Settings, policies: &Policies) -> Result<Self, Error> {
        let (link_keys, switch_keys) = (LinkKeys::read(settings)?, SwitchKeys::read(settings)?);
        let gpu_keys = EndpointKeys::read(settings)?;
        let hosts = Hosts::new(settings)?;
        let mut topology = topology::topology(settings, switch_keys.ports, hosts.as_ref())?;
        let gpus_per_node = topology.gpus;
        let mut cluster = Cluster::new(settings, &topology)?;
        if let Some(cluster) = &cluster {
            topology = topology.repeated(cluster.nodes);
        }

        let base = Link::new(settings, settings)?;
        let (mut links, mut link) = (base.each(settings, &topology)?, base.params);
        // A GPU with no NVLink runs on the flit clock of the link that it has.
        if let Some(hosts) = hosts.as_ref().filter(|_| links.is_empty()) {
            let own = Link::outside(&hosts.gpu_link(settings)?, &link).params;
            (link.phy, link.latency) = (own.phy, own.latency);
        }
        let switch_clock =
            Clock::new(switch_keys.clock.map_or(link.flit_time(), Frequency::period));
        // A link that has lost a store must not deliver a later one, which the first would overwrite
        // when it is sent again. So it stays out until the flush has reached every module: the way to
        // the manager and back, with the waits for clock edges.
        let manager_latency = ManagerKeys::read(settings)?.latency;
        let rejoin = (manager_latency + switch_clock.period().max(link.flit_time()) * 2) * 2;
        links.iter_mut().for_each(|link| link.params.states.rejoin = rejoin);
        let mut switch = switch::params(settings, &switch_keys, switch_clock)?;
        switch.reduction = reduction::params(settings)?;
        let mut gpu = endpoint::params(settings, &gpu_keys, &link)?;
        gpu.network =
            cluster.as_ref().map(|it| Network::new(it.gpus_per_node, topology.gpus, MTU_BYTES));
        let library = collective::library(settings, &mut gpu)?;
        let mut outside = Outside::new(&topology, gpus_per_node);
        if let Some(hosts) = &hosts {
            hosts.describe(&mut outside, settings, (&link, &gpu))?;
        }
        outside.add_devices(settings, (&link, &gpu))?;
        if let Some(cluster) = &mut cluster {
            cluster.describe(&mut outside, settings, (hosts.as_ref(), &link))?;
        }
        let source = Source::Settings(settings);
        Ok(Self {
            outside,
            gpu_links: topology.gpu_links().max(1),
            switch_hops: topology.switch_hops(),
            topology,
            cluster,
            max_payload: link_keys.max_payload,
            links,
            manager_latency,
            multicast_groups: MulticastKeys::read(settings)?.groups,
            switch,
            allocator: policies.allocators.choose(
                source,
                "switch.allocator",
                &switch_keys.allocator,
            )?,
            spray: policies.sprays.choose(
                source,
                "routing.spray",
                &RoutingKeys::read(settings)?.spray,
            )?,
            switch_keys,
            switch_clock,
            gpu,
            gpu_keys,
            library,
            link,
        })
    }

    /// How many virtual channels, from the first, GPUs may start packets on. Routes that need the
    /// second set to avoid deadlock keep it to themselves.
    pub(crate) fn free_vcs(&self) -> usize {
        let is_taken = self.cluster.as_ref().is_some_and(Cluster::uses_second_set)
            || uses_second_set(&self.topology);
        if is_taken { self.switch.vcs.min(2) } else { self.switch.vcs }
    }

    /// Each link's capacity before the run starts.
    pub(crate) fn capacity_at_start(&self) -> Vec<u64> {
        self.links.iter().map(|link| link.params.capacity_at_start()).collect()
    }

    /// The spray of a node at `stage` with this many ports.
    pub(crate) fn sprayer(&self, stage: usize, ports: usize, random: Random) -> Sprayer {
        self.spray.make(SpraySite::new(stage, ports, self.max_payload.into(), random))
    }

    /// The way between two GPUs, for the cost model.
    pub(crate) fn path(&self) -> Path {
        self.path_over(self.gpu_links)
    }

    /// The same, for a GPU that uses only this many of its links.
    pub(crate) fn path_over(&self, links: u32) -> Path {
        let flight = self.link.timing(self.link.phy.all_lanes()).longest_flight();
        let stages = self.switch_keys.allocation_cycles + self.switch_keys.traversal_cycles;
        let transit = self.switch.latency + self.switch_clock.edge(stages.into());
        let latency = (flight + transit) * self.switch_hops + flight + self.gpu.latency;
        let alu_rate =
            f64::from(self.switch.reduction.alu_bytes) / self.switch_clock.period().as_us();
        Path::new(
            latency,
            f64::from(links) / self.link.flit_time().as_us(),
            f64::from(links) * alu_rate,
        )
    }

    /// The longest that a healthy fabric may go without any packet arriving anywhere.
    pub(crate) fn longest_wait(&self, packet_flits: u16) -> Time {
        let alu = u64::from(self.max_payload) * u64::from(self.topology.gpus)
            / u64::from(self.switch.reduction.alu_bytes);
        let crossing = (f64::from(packet_flits) / self.switch.speedup) as u64;
        let core =
            self.switch_clock.edge(alu + u64::from(self.switch.reduction.alu_depth) + crossing);
        let links =
            self.links.iter().map(|link| link.params.replay_timeout + link.params.credit_delay);
        core + links.max().unwrap_or_default()
            + self.manager_latency
            + self.path().latency
            + self.gpu.collapse_wait
    }

    /// Refuses buffers that could never hold the run's longest packet, whose length `causes` set.
    pub(super) fn check_room_for(
        &self,
        settings: &Settings,
        flits: u16,
        causes: &[&str],
    ) -> Result<(), Error> {
        if self.topology.nvlinks == 0 {
            return Ok(());
        }
        let each = || self.links[..self.topology.nvlinks].iter().map(|link| &link.params);
        let credit_flits = each().map(|link| link.credit_flits).max().unwrap_or(1);
        let replay_flits = each().map(|link| link.replay_flits).min().unwrap_or(0);
        let in_credits = u32::from(flits).next_multiple_of(credit_flits);
        for (key, size, needed) in [
            ("switch.buffer_flits", self.switch_keys.buffer_flits, in_credits),
            ("endpoint.buffer_flits", self.gpu_keys.buffer_flits, in_credits),
            ("link.replay_flits", replay_flits, flits.into()),
        ] {
            let exists = self.topology.switches > 0 || key != "switch.buffer_flits";
            if exists && size < needed {
                let rounded = needed > flits.into();
                let note =
                    if rounded { format!(" ({needed} in whole credits)") } else { String::new() };
                let problem = format!(
                    "`{key}` holds {size} flits, but this run's longest packet has {flits}{note} and could never be sent"
                );
                let unit: &[&str] = if rounded { &["link.credit_flits"] } else { &[] };
                let keys = [&[key], causes, unit].concat();
                return Err(settings.error(
                    &keys,
                    problem,
                    format!("set `{key}` to {needed} or more"),
                ));
            }
        }
        Ok(())
    }
}
