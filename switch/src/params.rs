//! A switch's fixed parameters.

use nvlsim_rtl_model::Time;

use crate::ReductionParams;

/// How an input's buffer for one virtual channel is organised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queues {
    /// One queue. A packet that waits for its output blocks those behind it.
    Fifo,
    /// A virtual output queue for each output, sharing the buffer.
    Voq,
}

/// The parameters of a [`Switch`](crate::Switch). Its buffers' size comes with its plugs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SwitchParams {
    /// The number of virtual channels.
    pub vcs: usize,
    /// A bit for each virtual channel that an output serves before the others.
    pub priority_vcs: u8,
    /// The organisation of the input buffers.
    pub queues: Queues,
    /// From a packet's arrival to its first request for the crossbar.
    pub latency: Time,
    /// The flits that a crossbar port moves in one core cycle.
    pub speedup: f64,
    /// How far the crossbar may run ahead of an output's wire.
    pub output_flits: u32,
    /// Each port's reduction engine.
    pub reduction: ReductionParams,
}

impl Default for SwitchParams {
    fn default() -> Self {
        Self {
            vcs: 2,
            priority_vcs: 0,
            queues: Queues::Voq,
            latency: Time::ZERO,
            speedup: 1.0,
            output_flits: 0,
            reduction: ReductionParams::default(),
        }
    }
}
