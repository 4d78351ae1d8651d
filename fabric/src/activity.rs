//! What the workers, the links' states and the manager do, as one stream in order of time.
//!
//! Unlike the [probes of the sites](Fabric::start_probes), it records nothing for each packet.

use nvlsim_link_layer::LinkState;
use nvlsim_rtl_model::{Probe, Time};
use nvlsim_traffic::Turn;

use crate::Fabric;

/// One thing that happened in a fabric.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// A worker left what it was doing.
    Worker {
        /// Its GPU.
        gpu: u16,
        /// Its number there.
        worker: usize,
        /// What it does now.
        turn: Turn,
    },
    /// A link end is in this state, which may be the one that it was in.
    Link {
        /// Its place among the [sites](crate::Config::sites).
        site: usize,
        /// The state.
        state: LinkState,
    },
    /// The manager ordered a flush.
    Flush,
    /// It ended the flush with new routes.
    Reroute,
    /// It ended the flush and found no routes, for this reason.
    NoRoute(String),
}

impl Fabric {
    /// Starts to keep its [`Activity`], before the run. That changes no result. The run's monitor
    /// must then [drain](Self::drain_activity) it.
    pub fn start_activity(&mut self) {
        for &board in &self.boards {
            for gpu in self.simulation[board].gpus_mut() {
                *gpu.worker_probe() = Probe::new(true);
            }
        }
        self.each_port(|_, port| *port.state_probe() = Probe::new(true));
        self.simulation[self.manager].probe = Probe::new(true);
    }

    /// Takes all that happened before now, in order of time.
    pub fn drain_activity(&mut self) -> Vec<(Time, Activity)> {
        let mut all: Vec<_> = self.simulation[self.manager].probe.drain().collect();
        self.each_port(|site, port| {
            let states = port.state_probe().drain();
            all.extend(states.map(|(time, state)| (time, Activity::Link { site, state })));
        });
        let mut ids = 0..;
        for &board in &self.boards {
            for (member, gpu) in self.simulation[board].gpus_mut().iter_mut().zip(&mut ids) {
                for (time, (worker, turn)) in member.worker_probe().drain() {
                    all.push((time, Activity::Worker { gpu, worker, turn }));
                }
            }
        }
        all.sort_by_key(|&(time, _)| time);
        all
    }
}
