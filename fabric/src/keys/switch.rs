//! The keys of the crossbar.

use std::ops::RangeInclusive;

use nvlsim_link_layer::MAX_VCS;
use nvlsim_rtl_model::Frequency;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Parameter, section};
use nvlsim_switch::{MAX_PORTS, Priority, Queues};

use super::link::PoolKeys;
use super::{MAX_FLITS, wait};

const CLOCKS: RangeInclusive<Frequency> =
    Frequency::from_hz(10_000_000)..=Frequency::from_hz(100_000_000_000);

const QUEUES: &[(&str, Queues)] =
    &[("voq", Queues::Voq), ("fifo", Queues::Fifo), ("output", Queues::Output)];
const PRIORITIES: &[(&str, Priority)] = &[
    ("responses", Priority::Responses),
    ("round-robin", Priority::RoundRobin),
    ("strict", Priority::Strict),
    ("weighted", Priority::Weighted),
];

section! {
    /// Applies to every switch. Cycles are those of the core clock.
    pub(crate) struct SwitchKeys in "switch" {
        /// The radix.
        ports: u32 = count(2..=MAX_PORTS as u32), default "64";
        /// The core clock. Left out: one cycle for each flit of a link.
        clock: Option<Frequency> = frequency(CLOCKS), optional;
        /// Virtual channels on every link. Requests use channel 0 and responses channel 1;
        /// synthetic messages spread over all of them by address.
        vcs: usize = count(1..=MAX_VCS), default "2";
        /// The input buffer, for each port and virtual channel.
        buffer_flits: u32 = count(1..=MAX_FLITS), default "512";
        /// A queue for each input, channel and output; one for each input and channel; or ideal
        /// output queues, for which no input is ever busy.
        queues: Queues = one_of(QUEUES, &[]), default "voq";
        /// How an output chooses among channels: the odd ones, which carry responses, first until
        /// they are 64 flits ahead; a packet each in turn; the highest of `weights` first; or flits
        /// in proportion to `weights`. Acknowledgements that queue behind data use up the GPUs'
        /// requests in flight.
        priority: Priority = one_of(PRIORITIES, &[]), default "responses";
        /// For `strict` and `weighted` priority, a value for each virtual channel.
        weights: Option<Vec<u32>> = list(count(1..=1000)), optional;
        /// The cycles between checks for starvation. A packet that is at the head of its queue at
        /// two checks in a row has its input and output reserved.
        starvation_limit: u64 = count(1..=1_000_000_000), default "10000";
        /// Matches inputs to outputs: `islip`, `pim`, `wavefront` or `oldest`.
        allocator: String = text(), default "islip";
        /// From a packet's arrival to its first request for the crossbar.
        latency: Delay = wait(), default "0ns";
        /// From a request to its grant. It is pipelined, and delays a packet and its input's credits.
        allocation_cycles: u32 = count(0..=256), default "0";
        /// From a grant to the output's wire. It is pipelined, and delays only the packet.
        traversal_cycles: u32 = count(0..=256), default "0";
        /// The flits that a crossbar port moves in a cycle.
        speedup: f64 = number(0.125..=64.0), default "1";
        /// How far the crossbar may run ahead of an output's wire.
        output_flits: u32 = count(0..=4096), default "0";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [SwitchKeys::parameters(), PoolKeys::parameters()].concat()
}
