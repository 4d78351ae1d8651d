//! An operation that moves data between GPUs.

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::{Algorithm, Library, Outline, Path, Protocol};
use nvlsim_traffic::{GpuParams, Program};

use crate::config::Hardware;
use crate::routing::Needs;
use crate::{Collective, Exchange};

/// An operation that moves data between GPUs, and how it is to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Transfer {
    /// A collective.
    Collective(Collective),
    /// A send, an uneven all-to-all, a dispatch or a combine.
    Exchange(Exchange),
}

impl Transfer {
    /// The GPU of each rank.
    pub fn gpus(&self) -> &[u16] {
        match self {
            Self::Collective(it) => &it.operation().gpus,
            Self::Exchange(it) => it.gpus(),
        }
    }

    /// The programs of the workers of `gpu`, as if nothing else ran there.
    pub(crate) fn programs(&self, gpu: u16) -> Vec<Program> {
        match self {
            Self::Collective(it) => it.schedule.programs(gpu),
            Self::Exchange(it) => it.programs(gpu),
        }
    }

    pub(crate) fn library(&self) -> &Library {
        match self {
            Self::Collective(it) => &it.schedule.library,
            Self::Exchange(it) => &it.schedule.library,
        }
    }

    /// The library, and the GPUs' parameters that its cost model goes by.
    pub(crate) fn parameters_mut(&mut self) -> (&mut Library, &mut GpuParams) {
        match self {
            Self::Collective(it) => (&mut it.schedule.library, &mut it.schedule.gpu),
            Self::Exchange(it) => (&mut it.schedule.library, &mut it.schedule.gpu),
        }
    }

    /// How a receiver learns that its data has come.
    pub fn protocol(&self) -> Protocol {
        match self {
            Self::Collective(it) => it.schedule.protocol,
            Self::Exchange(it) => it.schedule.protocol,
        }
    }

    pub(crate) fn outline(&self) -> Outline {
        match self {
            Self::Collective(it) => it.schedule.outline(),
            Self::Exchange(it) => it.schedule.outline(),
        }
    }

    pub(crate) fn uses(&self, command: Command) -> bool {
        self.outline().commands.contains(&command)
    }

    /// The fabric between its GPUs, as the cost model sees it.
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Collective(it) => &it.path,
            Self::Exchange(it) => &it.path,
        }
    }

    /// The part of its time in which links wait: its launch, its setup and one round trip.
    pub(crate) fn lead(&self) -> Time {
        let start = match self {
            Self::Collective(it) => it.schedule.start(),
            Self::Exchange(it) => it.schedule.start(),
        };
        start + self.path().latency * 2
    }

    /// Its microseconds by the cost model.
    pub(crate) fn estimate(&self, path: &Path) -> f64 {
        match self {
            Self::Collective(it) => it.schedule.estimate(path),
            Self::Exchange(it) => it.schedule.estimate(path),
        }
    }

    /// About how many packets an exact run of it sends.
    pub(crate) fn packets(&self) -> f64 {
        match self {
            Self::Collective(it) => crate::extrapolation::packets(&it.schedule),
            Self::Exchange(it) => it.packets(),
        }
    }

    /// Whether it needs a multicast group of its GPUs.
    pub(crate) fn multicasts(&self) -> bool {
        matches!(self, Self::Collective(it) if it.schedule.algorithm == Algorithm::Nvls)
    }

    /// The GPUs of each multicast group that it needs.
    pub(crate) fn groups(&self) -> Vec<Vec<u16>> {
        match self {
            Self::Collective(it) => it.schedule.groups(),
            Self::Exchange(_) => Vec::new(),
        }
    }

    /// Adds what it asks of the fabric. Transfers on the same GPUs share a multicast group.
    pub(crate) fn add_needs(&self, needs: &mut Needs) {
        match self {
            Self::Collective(it) => it.add_needs(needs),
            Self::Exchange(it) => it.add_needs(needs),
        }
    }

    /// The most flits in any of its packets.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        match self {
            Self::Collective(it) => it.longest_packet(hardware),
            Self::Exchange(it) => it.longest_packet(hardware),
        }
    }

    /// What it is, in words.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Collective(it) => {
                format!("the {} of {} bytes", it.operation().kind.name(), it.operation().bytes)
            }
            Self::Exchange(it) => {
                format!("the {} of {} bytes", it.schedule.flavour.name(), it.schedule.size_bytes())
            }
        }
    }
}
