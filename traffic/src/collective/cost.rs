//! What the cost model knows of the fabric. Its times are in microseconds.

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::{Rate, Time};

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
}

impl Path {
    /// A fabric with these figures.
    pub fn new(latency: Time, flit_rate: f64, alu_rate: f64) -> Self {
        Self { latency, flit_rate, alu_rate }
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
