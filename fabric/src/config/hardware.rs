//! The machine's parameters: wiring, links, switches and GPUs.

use nvlsim_link_layer::{Command, Format, LinkParams, MAX_NODES};
use nvlsim_rtl_model::{Clock, Frequency, Time};
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::SwitchParams;
use nvlsim_traffic::{GpuParams, Library, MAX_LINKS, Path};

use super::link::Link;
use super::require_power_of_two;
use crate::keys::{
    EndpointKeys, LibraryKeys, LinkKeys, ManagerKeys, OverheadKeys, ReductionKeys, SwitchKeys,
    TopologyKeys,
};
use crate::topology::Topology;

#[derive(Clone)]
pub(crate) struct Hardware {
    pub(crate) topology: Topology,
    pub(crate) gpu_links: u32,
    pub(crate) link: LinkParams,
    pub(crate) max_payload: u32,
    /// Each link of the topology. `link` is what they are without overrides and faults.
    pub(crate) links: Vec<Link>,
    pub(crate) manager_latency: Time,
    pub(crate) switch: SwitchParams,
    pub(crate) switch_keys: SwitchKeys,
    pub(crate) switch_clock: Clock,
    pub(crate) gpu: GpuParams,
    pub(crate) gpu_keys: EndpointKeys,
    pub(crate) library: Library,
}

impl Hardware {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let (link_keys, switch_keys) = (LinkKeys::read(settings)?, SwitchKeys::read(settings)?);
        let (gpu_keys, library_keys) =
            (EndpointKeys::read(settings)?, LibraryKeys::read(settings)?);
        let (topology, gpu_links) = topology(settings, switch_keys.ports)?;

        let base = Link::new(settings, settings)?;
        let (links, link) = (base.each(settings, &topology)?, base.params);
        let switch_clock =
            Clock::new(switch_keys.clock.map_or(link.flit_time(), Frequency::period));
        Ok(Self {
            topology,
            gpu_links,
            max_payload: link_keys.max_payload,
            links,
            manager_latency: ManagerKeys::read(settings)?.latency,
            switch: switch(&switch_keys, &ReductionKeys::read(settings)?, switch_clock),
            switch_keys,
            switch_clock,
            gpu: gpu(settings, &gpu_keys, &library_keys, &link)?,
            gpu_keys,
            library: library(&library_keys),
            link,
        })
    }

    /// The way between two GPUs, for the cost model.
    pub(crate) fn path(&self) -> Path {
        let latency = self.link.latency * 2 + self.switch.latency + self.gpu.latency;
        Path::new(latency, self.link.flit_time(), self.gpu_links)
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
        let each = || self.links.iter().map(|link| &link.params);
        let credit_flits = each().map(|link| link.credit_flits).max().unwrap_or(1);
        let replay_flits = each().map(|link| link.replay_flits).min().unwrap_or(0);
        let in_credits = u32::from(flits).next_multiple_of(credit_flits);
        for (key, size, needed) in [
            ("switch.buffer_flits", self.switch_keys.buffer_flits, in_credits),
            ("endpoint.buffer_flits", self.gpu_keys.buffer_flits, in_credits),
            ("link.replay_flits", replay_flits, flits.into()),
        ] {
            if size < needed {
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

fn topology(settings: &Settings, ports: u32) -> Result<(Topology, u32), Error> {
    let TopologyKeys { gpus, links } = TopologyKeys::read(settings)?;
    let total: u64 = links.iter().copied().map(u64::from).sum();
    if !(1..=MAX_LINKS as u64).contains(&total) {
        let remedy = format!(
            "list a count for each switch, with a total from 1 to {MAX_LINKS}, such as [4, 5, 5, 4]"
        );
        return Err(settings.error(
            &["topology.links"],
            format!("gives each GPU {total} links"),
            remedy,
        ));
    }
    let (switch, &widest) =
        links.iter().enumerate().rev().max_by_key(|&(_, count)| count).expect("it has links");
    let gpus = gpus.unwrap_or((ports / widest).clamp(2, MAX_NODES as u32));
    if gpus * widest > ports {
        let needed = gpus * widest;
        return Err(settings.error(
            &["switch.ports", "topology.gpus", "topology.links"],
            format!("{gpus} GPUs with {widest} links each need {needed} ports on sw{switch}, which has {ports}"),
            format!("raise `switch.ports` to {needed}, or lower `topology.gpus` or `topology.links`"),
        ));
    }
    Ok((Topology::one_level(gpus as u16, &links), total as u32))
}

fn switch(keys: &SwitchKeys, reduction: &ReductionKeys, core: Clock) -> SwitchParams {
    let mut switch = SwitchParams::default();
    switch.vcs = keys.vcs;
    switch.queues = keys.queues;
    switch.latency = keys.latency.resolve(core.period());
    switch.speedup = keys.speedup;
    switch.output_flits = keys.output_flits;
    switch.reduction.entries = reduction.entries;
    switch.reduction.alu_bytes = reduction.alu_bytes;
    switch.reduction.alu_depth = reduction.alu_depth;
    switch.reduction.accumulate = reduction.accumulate;
    switch
}

fn gpu(
    settings: &Settings,
    keys: &EndpointKeys,
    library: &LibraryKeys,
    link: &LinkParams,
) -> Result<GpuParams, Error> {
    require_power_of_two(settings, "endpoint.access_bytes", keys.access_bytes)?;
    let overhead = OverheadKeys::read(settings)?;
    let mut gpu = GpuParams::default();
    gpu.vcs = link.vcs;
    gpu.format = Format::new(link.flit_bytes)
        .with_overhead(Command::Read, overhead.read)
        .with_overhead(Command::ReadResponse, overhead.read_response)
        .with_overhead(Command::ReduceResponse, overhead.read_response)
        .with_overhead(Command::Write, overhead.write)
        .with_overhead(Command::StreamWrite, overhead.write)
        .with_overhead(Command::WriteAck, overhead.write_ack)
        .with_overhead(Command::MulticastAck, overhead.write_ack)
        .with_overhead(Command::LoadReduce, overhead.ld_reduce)
        .with_overhead(Command::MulticastStore, overhead.multicast_store);
    gpu.output_flits = keys.output_flits;
    gpu.access_bytes = keys.access_bytes.into();
    gpu.latency = keys.latency.resolve(link.flit_time());
    gpu.requests_in_flight = keys.requests_in_flight;
    gpu.collapse = keys.collapse;
    gpu.collapse_wait = keys.collapse_wait.resolve(link.flit_time());
    gpu.worker_rate = library.channel_rate;
    gpu.load_bytes = library.load_bytes;
    gpu.burst_bytes = library.burst_bytes;
    Ok(gpu)
}

fn library(keys: &LibraryKeys) -> Library {
    let mut library = Library::default();
    library.launch = keys.launch;
    library.sync = keys.sync;
    library.ring_channels = keys.ring_channels;
    library.nvls_channels = keys.nvls_channels;
    library.channel_min_bytes = keys.channel_min_bytes;
    library.slice_bytes = keys.slice_bytes;
    library.slots = keys.slots;
    library
}
