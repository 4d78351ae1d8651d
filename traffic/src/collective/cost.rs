//! What the cost model knows of the fabric. Its times are in microseconds.

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::{Rate, Time};

use super::loops::Loops;
use crate::GpuParams;

/// The way between two of a collective's GPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// One way, unloaded.
    pub latency: Time,
    /// The flits that a GPU's links to the others carry in a microsecond.
    pub flit_rate: f64,
    /// The bytes of operand that the switches combine for one GPU in a microsecond.
    pub alu_rate: f64,
    /// One way between two nodes, unloaded.
    pub network_latency: Time,
    /// The bytes of data that a NIC sends in a microsecond.
    pub nic_rate: f64,
    /// The NICs that the GPUs have in a node.
    pub nics: f64,
}

impl Path {
    /// A fabric with these figures.
    pub fn new(latency: Time, flit_rate: f64, alu_rate: f64) -> Self {
        let (network_latency, nic_rate) = (Time::ZERO, f64::INFINITY);
        Self { latency, flit_rate, alu_rate, network_latency, nic_rate, nics: 1.0 }
    }

    /// From a store to another node until a worker there may use it.
    pub(super) fn crossing(&self, gpu: &GpuParams) -> f64 {
        (self.network_latency + gpu.network.map_or(Time::ZERO, |it| it.proxy)).as_us()
    }

    /// The time that a GPU's links take for `command` on each access's worth of `bytes`.
    pub(super) fn wire(&self, gpu: &GpuParams, command: Command, bytes: f64) -> f64 {
        let length = if command.acknowledges() { 1 } else { gpu.access_bytes as u16 };
        let sharing = if command == Command::WriteAck { gpu.collapse.into() } else { 1.0 };
        let flits = f64::from(gpu.format.packet(command, 0, length).flits()) / sharing;
        bytes / gpu.access_bytes as f64 * flits / self.flit_rate
    }
}

/// The time that `bytes` take at `rate`.
pub(super) fn time_at(rate: Rate, bytes: f64) -> f64 {
    bytes * 8e6 / rate.as_bits_per_second() as f64
}

/// The microseconds that one chunk takes.
pub(super) struct Costs {
    /// Its size, and that in longest slices.
    pub(super) bytes: f64,
    pub(super) cuts: f64,
    /// Of a worker's time.
    pub(super) worker: f64,
    /// Of that, what does not depend on its size.
    pub(super) waiting: f64,
    /// Of all the links of a GPU that both sends and receives such chunks.
    pub(super) wire: f64,
    /// Of those links, idle while channels that are in step wait.
    pub(super) stalls: f64,
    /// From one worker's start on it to the next one's.
    pub(super) hop: f64,
    /// Before and after its time on the wire.
    pub(super) flight: f64,
    /// What a hop between nodes takes more than one within a node.
    pub(super) detour: f64,
    /// Of the NICs.
    pub(super) nic: f64,
    /// The share of its hops that are between nodes.
    pub(super) crossings: f64,
}

impl Costs {
    /// The means if a share `crossings` of its hops are between nodes, and a NIC sends a share `load`
    /// of the chunks.
    pub(super) fn across(self, crossings: f64, load: f64) -> Self {
        let (hop, flight) =
            (self.hop + crossings * self.detour, self.flight + crossings * self.detour);
        Self { hop, flight, nic: load * self.nic, crossings, ..self }
    }

    /// Of the links or the NICs, whichever are busier.
    pub(super) fn narrowest(&self) -> f64 {
        self.wire.max(self.nic)
    }

    /// For `loops` of such chunks down a line of `depth` hops, where each loads the busiest GPU's links
    /// `fan` times.
    pub(super) fn pipeline(&self, loops: Loops, depth: f64, fan: f64) -> f64 {
        let chunks = (loops.share() as f64 / self.bytes.max(1.0)).max(1.0);
        let spread = loops.spread() as f64 / loops.loop_bytes as f64;
        let wire = loops.channels as f64 * self.narrowest();
        let mean =
            loops.channels as f64 * (self.wire + self.crossings * (self.narrowest() - self.wire));
        // The first slices meet only those that go the same way, and only while the channels are in step.
        let hop = self.hop.max((1.0 - spread) * mean / self.cuts + self.flight);
        let by_worker = depth * hop + chunks * self.worker + spread * self.waiting / 2.0;
        // The hops into and out of the busiest GPU are part of its links' time.
        let by_wire = (depth - fan.min(2.0)).max(0.0) * hop + chunks * fan * wire + self.flight;
        by_worker.max(by_wire + self.last_slice())
    }

    /// Of a worker's time, what is left when all of the chunk has come.
    pub(super) fn last_slice(&self) -> f64 {
        self.worker / self.cuts
    }
}
