//! [Bursts](super::bursts) beyond the NVLink domain.
//!
//! A framed link gives a burst the time of all its packets, which to another node are of the MTU. A
//! forwarder passes a burst on from its first packet, so a long way adds no more latency than a short one.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_link_layer::{Command, LinkLayer};

use super::bursts::Bursts;
use crate::config::{Hardware, Link};
use crate::outside::{Machine, Reach};
use crate::{Fabric, Transfer};

/// The bursts that the forwarders and endpoints of a long way hold.
const BURSTS_ON_THE_WAY: u32 = 4;
const ENDLESS_FLITS: u32 = 1 << 28;

/// Whether NVLink alone does not join the GPUs of `transfer`.
pub(super) fn leaves_nvlink(hardware: &Hardware, transfer: &Transfer) -> bool {
    let gpus = transfer.gpus();
    let is_apart = |&gpu: &u16| hardware.outside.reach(gpus[0], gpu) != Reach::NvLink;
    hardware.topology.has_outside() && gpus.iter().skip(1).any(is_apart)
}

/// The links outside that `transfer` may take: all that are built, if it leaves NVLink or has a bridge.
pub(super) fn links_of<'a>(hardware: &'a Hardware, transfer: &Transfer) -> &'a [Link] {
    let topology = &hardware.topology;
    let is_bridged = transfer.gpus().iter().any(|&gpu| topology.link_to_bridge(gpu).is_some());
    let takes_any = is_bridged || leaves_nvlink(hardware, transfer);
    if takes_any { &hardware.links[topology.nvlinks..] } else { &[] }
}

/// The microseconds for which each packet of a burst holds the slowest of `links`.
pub(super) fn packet_time(hardware: &Hardware, links: &[Link]) -> f64 {
    let time = |link: &Link| {
        let bytes = link.params.framing?.wire_bytes(Command::Write, hardware.gpu.access_bytes);
        Some(bytes as f64 / f64::from(link.params.flit_bytes) * link.params.flit_time().as_us())
    };
    links.iter().filter_map(time).fold(0.0, f64::max)
}

/// The bytes that must be under way to keep a NIC busy with `transfer`.
pub(super) fn network_window(transfer: &Transfer) -> f64 {
    let path = transfer.path();
    if path.nic_rate.is_finite() { 2.0 * path.network_latency.as_us() * path.nic_rate } else { 0.0 }
}

impl Bursts {
    /// Fits the outside of `hardware` to these bursts, once its GPUs have been.
    pub(super) fn apply_outside(self, hardware: &mut Hardware, transfers: &[&Transfer]) {
        let topology = &hardware.topology;
        if !topology.has_framed_links() {
            return;
        }
        for (link, ends) in hardware.links.iter_mut().zip(&topology.links).skip(topology.nvlinks) {
            link.params.relays = ends.map(|end| end.node.forwards());
            // A burst fills a buffer all at once, so it says nothing of the headroom.
            if link.params.pfc.is_some() {
                link.at_switch = ENDLESS_FLITS.into();
            }
        }
        let gpu = &mut hardware.gpu;
        if let Some(network) = &mut gpu.network {
            let bytes = network.mtu.max(gpu.access_bytes);
            let window = transfers.iter().map(|it| network_window(it)).fold(0.0, f64::max);
            network.burst_bytes = Some(bytes);
            gpu.requests_in_flight += (2.0 * window / bytes as f64) as u32 + BURSTS_ON_THE_WAY;
        }
        for machine in hardware.outside.machines_mut() {
            match machine {
                Machine::Forwarder(switch, _) => self.apply_to_switch(Arc::make_mut(switch)),
                Machine::Device(device) => {
                    let device = Arc::make_mut(device);
                    (device.access_bytes, device.output_flits) =
                        (device.access_bytes * self.packets, 0);
                }
            }
        }
    }
}

impl Fabric {
    /// The records that `link` has sent. A burst to another node has fewer packets than the others,
    /// and counts for so much less.
    pub(crate) fn records_sent(&self, link: &LinkLayer) -> u64 {
        let framed = link.framed_packets().zip(self.packets_per_record);
        framed.map_or(link.counters().tx_packets, |(packets, each)| {
            (packets as f64 / each).round() as u64
        })
    }

    /// `counters`, with those of packets counted in that way.
    pub(crate) fn recounted(&self, mut counters: Vec<(String, u64)>) -> Vec<(String, u64)> {
        let topology = &self.config.hardware.topology;
        if self.packets_per_record.is_none() || !topology.has_framed_links() {
            return counters;
        }
        let mut counts = BTreeMap::new();
        for (end, link) in self.link_ends().filter(|(_, link)| link.framed_packets().is_some()) {
            let socket = topology.sockets(end.node)[usize::from(end.port)];
            let far_end = topology.links[socket.link][1 - socket.side];
            let paths = [format!("{end}.tx.packets"), format!("{far_end}.rx.packets")];
            counts.extend(paths.map(|path| (path, self.records_sent(link))));
        }
        for (path, count) in &mut counters {
            *count = counts.get(path).copied().unwrap_or(*count);
        }
        counters
    }
}
