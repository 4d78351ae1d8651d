//! The keys of the hosts that the GPUs are plugged into.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};

use super::RATES;
use super::technology::latency;

/// The most GPUs in a host, and the most PCIe switches of one level.
pub(crate) const MAX_SLOTS: u32 = 64;
pub(crate) const MAX_SOCKETS: u32 = 8;

/// What joins a GPU to its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attachment {
    None,
    Pcie,
    C2c,
}

section! {
    /// The [hosts](host.md): CPU sockets and PCIe switches, and where the GPUs hang.
    pub(crate) struct HostKeys in "host" {
        /// What joins a GPU to its host. With `none`, there is only NVLink.
        kind: Attachment = one_of(
            &[("none", Attachment::None), ("pcie", Attachment::Pcie), ("c2c", Attachment::C2c)],
            &[],
        ), default "none";
        /// The GPUs of one host. A system with more has several hosts.
        gpus: u32 = count(1..=MAX_SLOTS), default "8";
        /// The CPUs of a host. Each has a root complex and a memory.
        sockets: u32 = count(1..=MAX_SOCKETS), default "2";
        /// `pcie`: the switches under each socket. With 0, the GPUs hang on the root complex.
        switches: u32 = count(0..=MAX_SLOTS), default "0";
        /// `pcie`: the further switches under each of those.
        nested_switches: u32 = count(0..=MAX_SLOTS), default "0";
        /// What one CPU's memory has for devices, in each direction.
        memory_rate: Rate = rate(RATES), default "300GB/s";
        /// From a request's arrival at that memory to its effect.
        memory_latency: Time = latency(), default "80ns";
    }

    pub(crate) struct SlotKeys in "host.tree" {
        /// A GPU or a PCIe switch, as in `gpu0` or `pcie1`. Both count from 0 without gaps.
        part: String = text(), required;
        /// The PCIe switch or the socket's root complex that it hangs under, as in `pcie0` or `rc1`.
        under: String = text(), required;
        /// Under a root complex: which of its host bridges. It tells PHB from NODE, and costs no time.
        bridge: u32 = count(0..=MAX_NODES as u32), default "0";
        /// Of the PCIe link above it. Left out: `pcie.generation`.
        generation: Option<u32> = count(3..=6), optional;
        /// That link's lanes, a power of two. Left out: `pcie.lanes`.
        lanes: Option<u32> = count(1..=16), optional;
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    let tree = Parameter::list(
        "host.tree",
        "One host part by part, in place of `gpus`, `sockets`, `switches` and `nested_switches`.",
        SlotKeys::parameters(),
    );
    [HostKeys::parameters(), vec![tree]].concat()
}
