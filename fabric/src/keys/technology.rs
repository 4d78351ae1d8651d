//! The keys of the links inside a node that are not NVLinks.

use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Parameter, section};

use super::RATES;

pub(crate) fn latency() -> impl Kind<Output = Time> {
    time(Time::from_ns(5)..=Time::from_us(100))
}

section! {
    /// Applies to every [PCIe link](technologies.md), switch and root complex.
    pub(crate) struct PcieKeys in "pcie" {
        /// 8, 16, 32 or 64 GT/s on each lane.
        generation: u32 = count(3..=6), default "5";
        /// Lanes in each direction, a power of two.
        lanes: u32 = count(1..=16), default "16";
        /// The most data in a packet, a power of two.
        max_payload: u32 = bytes(128..=4096), default "256";
        /// The most that one read asks for, a power of two.
        read_request: u32 = bytes(128..=4096), default "512";
        /// The most data in a completion, a power of two. Left out: `max_payload`.
        completion: Option<u32> = bytes(64..=4096), optional;
        /// The share of the wire that acknowledgements and credit updates take, before generation 6.
        dllp_share: f64 = number(0.0..=0.5), default "0.04";
        /// A receiver's credits of 16 bytes, for each virtual channel. Left out: enough for the
        /// round trip.
        credits: Option<u32> = count(1..=1 << 20), optional;
        /// One way over a link, with the logic at both its ends.
        latency: Time = latency(), default "50ns";
        /// Through a switch.
        switch_latency: Time = latency(), default "100ns";
        /// Through a root complex.
        root_latency: Time = latency(), default "150ns";
    }

    /// The link between two CPU sockets.
    pub(crate) struct SocketKeys in "socket_link" {
        /// What it has for devices' traffic in each direction, headers included.
        rate: Rate = rate(RATES), default "48GB/s";
        /// One way.
        latency: Time = latency(), default "100ns";
    }

    /// NVLink-C2C, between a GPU and its CPU.
    pub(crate) struct C2cKeys in "c2c" {
        /// Of one GPU in each direction, headers included. Two GPUs on a CPU have half its links each.
        rate: Rate = rate(RATES), default "225GB/s";
        /// One way.
        latency: Time = latency(), default "50ns";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [PcieKeys::parameters(), SocketKeys::parameters(), C2cKeys::parameters()].concat()
}
