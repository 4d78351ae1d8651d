//! Which group and track each part of a fabric has.

use nvlsim_fabric::{Config, Workload};

use super::trace::Track;

/// The group of what belongs to no GPU or switch. The GPUs' groups follow, then the devices',
/// and then those of all that forwards.
pub(super) const FABRIC: usize = 0;
/// In a GPU's group its links' tracks come first, and then those of its workers or its script.
const FIRST_WORKER: usize = nvlsim_traffic::MAX_LINKS;
/// A graph's compute streams and then its transfers go before all those, and have this many numbers each.
const STREAMS: usize = 1 << 16;
const OP_TRACKS: usize = 2 * STREAMS;

/// The tracks of the fabric's group.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Run,
    Faults,
    Manager,
    StepsLeftOut,
    StatesLeftOut,
    OpsLeftOut,
    /// The first of as many as are needed.
    Delays,
}

impl Row {
    pub(super) fn track(self) -> Track {
        let name = match self {
            Self::Run => "run",
            Self::Faults => "faults",
            Self::Manager => "manager",
            Self::StepsLeftOut => "steps",
            Self::StatesLeftOut => "link states",
            Self::OpsLeftOut => "ops",
            Self::Delays => "delays",
        };
        Track { group: FABRIC, number: self as usize, name: name.to_owned() }
    }
}

pub(super) struct Layout {
    pub(super) groups: Vec<String>,
    /// For each site, the track of its states.
    pub(super) sites: Vec<Track>,
    worker: &'static str,
    /// The number of a GPU's first link's track.
    first_link: usize,
}

impl Layout {
    pub(super) fn new(config: &Config) -> Self {
        let gpus = (0..config.parts()[0]).map(|id| format!("gpu{id}"));
        let mut groups: Vec<_> = std::iter::once("fabric".to_owned()).chain(gpus).collect();
        let first_link = if config.graph_run().is_some() { OP_TRACKS } else { 0 };
        let (mut group, mut number, mut sites) = (FABRIC, first_link, Vec::new());
        for site in config.sites() {
            let (node, name) = site.path.split_once('.').expect("a site is a part of a node");
            while groups[group] != node {
                (group, number) = (group + 1, first_link);
                if group == groups.len() {
                    groups.push(node.to_owned());
                }
            }
            sites.push(Track { group, number, name: name.to_owned() });
            number += 1;
        }
        let is_collective = matches!(config.workload().main(), Workload::Collective(_));
        Self { groups, sites, first_link, worker: if is_collective { "channel" } else { "worker" } }
    }

    /// The name of the GPU or the device with this id.
    pub(super) fn endpoint(&self, id: u16) -> &str {
        &self.groups[FABRIC + 1 + usize::from(id)]
    }

    pub(super) fn worker(&self, gpu: u16, worker: usize) -> Track {
        Self::on_gpu(
            gpu,
            self.first_link + FIRST_WORKER + worker,
            format!("{}{worker}", self.worker),
        )
    }

    /// A GPU with a script has no workers. Steps that overlap take several lanes.
    pub(super) fn script(gpu: u16, lane: usize) -> Track {
        Self::on_gpu(gpu, FIRST_WORKER + lane, format!("script{lane}"))
    }

    pub(super) fn compute(gpu: u16, stream: u16) -> Track {
        Self::on_gpu(gpu, stream.into(), format!("compute{stream}"))
    }

    pub(super) fn transfers(gpu: u16, lane: usize) -> Track {
        Self::on_gpu(gpu, STREAMS + lane, format!("transfers{lane}"))
    }

    pub(super) fn delays(lane: usize) -> Track {
        let first = Row::Delays.track();
        Track { number: first.number + lane, name: format!("{}{lane}", first.name), ..first }
    }

    fn on_gpu(gpu: u16, number: usize, name: String) -> Track {
        Track { group: FABRIC + 1 + usize::from(gpu), number, name }
    }
}
