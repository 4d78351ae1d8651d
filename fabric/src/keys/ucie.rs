//! The keys of third-party accelerators on the NVLink fabric.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};

use super::technology::latency;

const LANE_RATES: [Rate; 2] =
    [Rate::from_bits_per_second(4_000_000_000), Rate::from_bits_per_second(64_000_000_000)];

section! {
    /// [Accelerators](fusion.md) that reach NVLink through a UCIe bridge.
    pub(crate) struct UcieKeys in "ucie" {
        /// The numbers of the GPUs that are such accelerators. In a cluster, those within each node.
        accelerators: Option<Vec<u32>> = list(count(0..=MAX_NODES as u32 - 1)), optional;
        /// The lanes in each direction, over all modules. A module has 16 or 64.
        lanes: u32 = count(8..=1024), default "256";
        /// Of one lane.
        lane_rate: Rate = rate(LANE_RATES[0]..=LANE_RATES[1]), default "32Gb/s";
        /// Through the bridge. Assumed.
        bridge_latency: Time = latency(), default "20ns";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    UcieKeys::parameters()
}
