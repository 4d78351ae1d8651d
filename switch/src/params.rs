//! A switch's fixed parameters.

use nvlsim_link_layer::MAX_VCS;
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
    /// Ideal output queues. No input is ever busy, and an output serves each channel in order of
    /// arrival. A packet keeps its input's credits until it leaves. No allocator is consulted.
    Output,
}

/// How an output chooses among the virtual channels that free inputs request it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// It does not. The allocator chooses an input, whose channels take turns.
    None,
    /// The odd channels, which carry responses, go first until they are well ahead in flits.
    Responses,
    /// The channels take turns, a packet each.
    RoundRobin,
    /// The channel of the highest weight goes first, and may starve the others.
    Strict,
    /// The channels share the flits in proportion to their weights.
    Weighted,
}

/// The parameters of a [`Switch`](crate::Switch). Its buffers' size comes with its plugs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SwitchParams {
    /// The number of virtual channels.
    pub vcs: usize,
    /// How an output chooses among them.
    pub priority: Priority,
    /// For [`Priority::Strict`] and [`Priority::Weighted`], a weight of at least 1 for each channel.
    pub weights: [u32; MAX_VCS],
    /// The core cycles between checks for packets that starve.
    pub starvation_limit: u64,
    /// The organisation of the input buffers.
    pub queues: Queues,
    /// From a packet's arrival to its first request for the crossbar.
    pub latency: Time,
    /// The core cycles from a request to its grant.
    pub allocation_cycles: u32,
    /// The core cycles from a grant to the output's wire.
    pub traversal_cycles: u32,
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
            priority: Priority::None,
            weights: [1; MAX_VCS],
            starvation_limit: 10_000,
            queues: Queues::Voq,
            latency: Time::ZERO,
            allocation_cycles: 0,
            traversal_cycles: 0,
            speedup: 1.0,
            output_flits: 0,
            reduction: ReductionParams::default(),
        }
    }
}
