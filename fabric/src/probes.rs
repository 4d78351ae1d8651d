//! The probes of a whole fabric, as one stream of records in order of time.

use nvlsim_link_layer::{Buffers, LinkParams, LinkRecord, Port};
use nvlsim_rtl_model::Time;
use nvlsim_switch::PortRecord;

use crate::keys::link::MeasureKeys;
use crate::topology::{End, Node};
use crate::{Config, Fabric};

/// Records pile up between two calls of a run's monitor. So that they fit in memory, the calls are
/// this many link cycles apart, divided by the probes that are on.
const PROBE_CYCLES: u64 = 1 << 17;
const FEWEST_CYCLES: u64 = 16;

/// A place that can be probed: a link end, with its share of its switch if it has one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    /// Such as `gpu0.link3` or `sw1.port7`.
    pub path: String,
    /// The number of its link.
    pub link: usize,
    /// Which end of that it is, 0 or 1.
    pub side: usize,
    /// The link's parameters.
    pub params: &'a LinkParams,
    /// Its receive buffers.
    pub buffers: Buffers,
    /// Those of the other end.
    pub far_buffers: Buffers,
    /// Whether it is a port of a switch.
    pub is_on_switch: bool,
    /// Whether it has a reduction engine.
    pub has_engine: bool,
}

/// One thing that happened at a [`Site`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record {
    /// In its link layer.
    Link(LinkRecord),
    /// In its switch.
    Port(PortRecord),
}

impl Config {
    /// Whether its links are to be held to the protocol's rules.
    pub fn checks_protocol(&self) -> bool {
        MeasureKeys::read(&self.settings).is_ok_and(|keys| keys.protocol)
    }

    /// Whether its functional coverage is to be measured.
    pub fn measures_coverage(&self) -> bool {
        MeasureKeys::read(&self.settings).is_ok_and(|keys| keys.coverage)
    }

    /// Every site, the GPUs' first. A site is named by its place in this list.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let (hardware, mut sites) = (&self.hardware, Vec::new());
        for node in hardware.topology.nodes() {
            let is_on_switch = node.forwards();
            for (port, socket) in (0..).zip(hardware.topology.sockets(node)) {
                let link = &hardware.links[socket.link];
                let buffers =
                    |node: Node| if node.forwards() { link.at_switch } else { link.at_gpu };
                sites.push(Site {
                    path: End { node, port }.to_string(),
                    link: socket.link,
                    side: socket.side,
                    params: &link.params,
                    buffers: buffers(node),
                    far_buffers: buffers(socket.peer),
                    is_on_switch,
                    has_engine: matches!(node, Node::Switch(_)) && hardware.multicast_groups > 0,
                });
            }
        }
        sites
    }
}

impl Fabric {
    /// Turns on the probes of the [sites](Config::sites) that are `wanted`, before the run. That
    /// changes no result. The run's monitor must then [drain](Self::drain_probes) them.
    pub fn start_probes(&mut self, wanted: impl Fn(usize) -> bool) {
        let mut started = 0;
        let first = self.each_port(|site, port| {
            if wanted(site) {
                started += 1;
                port.start_probe();
            }
        });
        let mut sites = first..first;
        for &switch in &self.switches {
            let switch = &mut self.simulation[switch];
            sites = sites.end..sites.end + switch.links().count();
            if sites.clone().any(&wanted) {
                switch.start_probe();
            }
        }
        self.monitor_cycles = (PROBE_CYCLES / u64::max(started, 1)).max(FEWEST_CYCLES);
    }

    /// Takes the records of all that happened before now, in order of time and then of site.
    pub fn drain_probes(&mut self) -> Vec<(Time, usize, Record)> {
        let (now, mut records) = (self.now(), Vec::new());
        let mut first = self.each_port(|site, port| {
            port.drain_probe(now, |time, record| records.push((time, site, Record::Link(record))));
        });
        for &switch in &self.switches {
            let switch = &mut self.simulation[switch];
            switch
                .drain_probe(|time, port, it| records.push((time, first + port, Record::Port(it))));
            first += switch.links().count();
        }
        records.sort_by_key(|&(time, site, _)| (time, site));
        records
    }

    /// Visits each site's port. Returns the first site that is on a switch.
    pub(crate) fn each_port(&mut self, mut visit: impl FnMut(usize, &mut Port)) -> usize {
        let mut sites = 0..;
        for &board in &self.boards {
            let ports = self.simulation[board].gpus_mut().iter_mut().flat_map(|it| it.ports_mut());
            ports.zip(&mut sites).for_each(|(port, site)| visit(site, port));
        }
        let first_on_switch = sites.start;
        for &switch in &self.switches {
            let ports = self.simulation[switch].ports_mut();
            ports.zip(&mut sites).for_each(|(port, site)| visit(site, port));
        }
        first_on_switch
    }
}
