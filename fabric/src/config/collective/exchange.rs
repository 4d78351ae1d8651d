//! An exchange, checked against the machine.

use nvlsim_link_layer::Command;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::Program;
use nvlsim_traffic::collective::{self, Flavour, Nodes, Path, Protocol, Sizes};

use super::layout::{Spread, path_between_all};
use super::{add_flows, check_machine, longest_packet, unchecked_because};
use crate::config::{Hardware, Reasons};
use crate::keys::collective::{CollectiveKeys, LibraryKeys, MAX_MESSAGE_BYTES};
use crate::routing::{Joins, Needs};

/// The keys of the expert-parallel kernel: its table, and those of only a dispatch or a combine.
pub(super) const EXPERTS_KEYS: [&str; 3] = [
    "collective.experts",
    "collective.experts.dispatch_tokens",
    "collective.experts.combine_tokens",
];
/// The library's keys that only rings, trees and the switches' algorithm read.
const COLLECTIVES_KEYS: [&str; 6] = [
    "collective.network.channels",
    "collective.simple",
    "collective.channels",
    "collective.tree_chain",
    "collective.nvls",
    "collective.nvls_channels",
];
/// Those that NCCL's sends and receives read, and the expert-parallel kernel does not.
const SENDS_KEYS: [&str; 11] = [
    "collective.network.slot_bytes",
    "collective.protocols",
    "collective.ll",
    "collective.ll128",
    "collective.direct.setup",
    "collective.direct.slot_bytes",
    "collective.direct_channels",
    "collective.channel_min_bytes",
    "collective.slots",
    "collective.pulls",
    "collective.load_bytes",
];

/// A send, an uneven all-to-all, a dispatch or a combine, and how it is to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// What is moved, and by which kernel and protocol.
    pub schedule: collective::Exchange,
    /// The fabric between its GPUs, as the cost model sees it.
    pub(crate) path: Path,
}

impl Exchange {
    /// An exchange between `gpus`, which the machine has, none twice. Of NCCL's protocols it takes
    /// `workload.protocol`, or else the quickest by the cost model. Routing finds any missing path.
    pub(crate) fn new(
        settings: &Settings,
        hardware: &Hardware,
        gpus: Vec<u16>,
        sizes: Sizes,
        flavour: Flavour,
    ) -> Result<Self, Error> {
        check_machine(settings, hardware)?;
        let most = |rank| sizes.sent(rank).max(sizes.received(rank));
        if sizes.longest() > MAX_MESSAGE_BYTES
            || (0..sizes.ranks()).any(|rank| most(rank) > MAX_MESSAGE_BYTES)
        {
            return Err(settings.error(
                &["workload.kind"],
                format!(
                    "a GPU sends or receives more than {} GiB at once",
                    MAX_MESSAGE_BYTES >> 30
                ),
                "split the send or the exchange",
            ));
        }
        let (path, library) = match Spread::new(hardware, &gpus) {
            Some(spread) => (spread.path, spread.library),
            None => {
                let capacity = hardware.capacity_at_start();
                let joins = Joins::new(&hardware.topology, &capacity, &gpus, false);
                let path = path_between_all(hardware, &gpus, &joins);
                let path = path.unwrap_or_else(|| hardware.path_over(joins.fewest_links()));
                (path, hardware.library.clone())
            }
        };
        let gpu = hardware.gpu.clone();
        let mut schedule = collective::Exchange::new(gpus, sizes, flavour, library, gpu);
        if flavour == Flavour::SendRecv {
            schedule.protocol = choose_protocol(settings, &schedule, &path)?;
        } else {
            // It loads only the heads of its queues, which no window holds back.
            schedule.library.load_bytes = u32::MAX.into();
        }
        Ok(Self { schedule, path })
    }

    /// The GPU of each rank.
    pub fn gpus(&self) -> &[u16] {
        &self.schedule.gpus
    }

    /// The programs of the workers of `gpu`.
    pub(crate) fn programs(&self, gpu: u16) -> Vec<Program> {
        self.schedule.programs(gpu)
    }

    /// About how many packets an exact run of it sends, counting a response for each request.
    pub(crate) fn packets(&self) -> f64 {
        let room = self.schedule.protocol.packing().room_for(self.schedule.sizes.crossing());
        2.0 * room as f64 / self.schedule.gpu.access_bytes as f64
    }

    /// Why its data cannot be checked, if it cannot.
    pub(crate) fn unchecked_because(&self) -> Option<String> {
        let results = self.schedule.sizes.bytes().iter().sum();
        unchecked_because(results, || self.schedule.outline().fits)
    }

    /// The most flits in any of its packets.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        longest_packet(self.commands(), hardware)
    }

    /// Adds what it asks of the fabric.
    pub(crate) fn add_needs(&self, needs: &mut Needs) {
        needs.add_commands(self.commands());
        add_flows(self.gpus(), self.schedule.receivers(), needs);
    }

    /// Adds the library's keys that it does not read.
    pub(in crate::config) fn irrelevant(&self, reasons: &mut Reasons) {
        let collective::Exchange { flavour, protocol, library, .. } = &self.schedule;
        let mut add = |applies: bool, keys: &[&str]| {
            if applies {
                reasons.add(keys, "this exchange does not use it");
            }
        };
        add(true, &COLLECTIVES_KEYS);
        let crosses = Nodes::new(self.gpus(), &self.schedule.gpu).are_several();
        add(!crosses || *flavour != Flavour::SendRecv, &["collective.network"]);
        add(crosses, &["collective.direct.slot_bytes", "collective.pulls"]);
        add(*protocol != Protocol::Ll128, &["collective.ll128"]);
        add(!library.pulls, &["collective.load_bytes"]);
        if *flavour == Flavour::SendRecv {
            return add(true, &EXPERTS_KEYS);
        }
        if let Flavour::Copy(..) = flavour {
            add(
                true,
                &["collective.direct.rate", "collective.direct.fence", "collective.direct.sync"],
            );
            return add(true, &[&EXPERTS_KEYS[..], &SENDS_KEYS].concat());
        }
        let [_, dispatch, combine] = EXPERTS_KEYS;
        add(true, &[if matches!(flavour, Flavour::Dispatch(_)) { combine } else { dispatch }]);
        add(true, &SENDS_KEYS);
        add(library.experts.rate.is_some(), &["collective.direct.rate"]);
        add(library.experts.fence.is_some(), &["collective.direct.fence"]);
    }

    /// Whether it has a protocol to choose.
    pub(in crate::config) fn has_protocols(&self) -> bool {
        self.schedule.flavour == Flavour::SendRecv
    }

    fn commands(&self) -> &'static [Command] {
        self.schedule.outline().commands
    }
}

fn choose_protocol(
    settings: &Settings,
    schedule: &collective::Exchange,
    path: &Path,
) -> Result<Protocol, Error> {
    let mut protocols = LibraryKeys::read(settings)?.protocols;
    // NCCL's sends and receives have no LL128.
    protocols.retain(|&it| it != Protocol::Ll128);
    let named = CollectiveKeys::read(settings)?.protocol;
    let mut trial = schedule.clone();
    let time = |protocol: Protocol| {
        trial.protocol = protocol;
        let can_run = trial.gpu.access_bytes >= protocol.packing().line().1
            && (protocol == Protocol::Simple || trial.outline().fits);
        can_run.then(|| (trial.estimate(path), protocol))
    };
    let times = named.map_or(protocols, |it| vec![it]).into_iter().filter_map(time);
    times.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, protocol)| protocol).ok_or_else(|| {
        let (key, remedy) = match named {
            Some(_) => ("workload.protocol", "use `auto` or `simple`"),
            None => ("collective.protocols", "add \"simple\""),
        };
        let problem = format!(
            "leaves no protocol that can send {} bytes on this machine",
            schedule.sizes.longest()
        );
        settings.error(&[key], problem, remedy)
    })
}
