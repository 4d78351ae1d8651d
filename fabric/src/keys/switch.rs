//! The keys of the crossbar.

use std::ops::RangeInclusive;

use nvlsim_link_layer::MAX_VCS;
use nvlsim_rtl_model::Frequency;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Parameter, section};
use nvlsim_switch::{MAX_PORTS, Queues};

use super::{MAX_FLITS, wait};

const CLOCKS: RangeInclusive<Frequency> =
    Frequency::from_hz(10_000_000)..=Frequency::from_hz(100_000_000_000);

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
        /// One queue for each input and channel, or a virtual output queue for each output too.
        queues: Queues = one_of(&[("voq", Queues::Voq), ("fifo", Queues::Fifo)], &[]), default "voq";
        /// Whether an output serves responses before requests. Without that, acknowledgements queue
        /// behind data and use up the GPUs' requests in flight.
        responses_first: bool = flag(), default "true";
        /// Matches inputs to outputs: `islip`.
        allocator: String = text(), default "islip";
        /// From a packet's arrival to its first request for the crossbar.
        latency: Delay = wait(), default "0ns";
        /// The flits that a crossbar port moves in a cycle.
        speedup: f64 = number(0.125..=64.0), default "1";
        /// How far the crossbar may run ahead of an output's wire.
        output_flits: u32 = count(0..=4096), default "0";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    SwitchKeys::parameters()
}
