//! The technologies of links that are not NVLinks. Each is data: a rate, a framing and a latency.

mod catalog;
mod link;
mod pcie;
#[cfg(test)]
mod tests;

use nvlsim_link_layer::Framing;
use nvlsim_rtl_model::{Rate, Time};

pub(crate) use self::link::Forwarder;
use crate::config::{Hardware, Reasons};
use crate::keys::technology::PcieKeys;

/// The most data in a record.
pub(crate) const RECORD_BYTES: u32 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Technology {
    /// As in `PCIe 5 x16`.
    pub(crate) name: String,
    /// Of one direction, after line coding and FEC, as a data sheet gives it.
    pub(crate) rate: Rate,
    /// The keys that set that rate.
    pub(crate) rate_keys: &'static [&'static str],
    /// The share of that which the link layer leaves for packets, as a fraction.
    pub(crate) share: (u64, u64),
    pub(crate) framing: Framing,
    /// One way.
    pub(crate) latency: Time,
    /// The key that sets it, if any does.
    pub(crate) latency_key: Option<&'static str>,
    /// The latency of the slowest part that forwards from it, during which a packet holds its credits.
    pub(crate) transit: Time,
    /// A receiver's buffer for each virtual channel. `None` is enough for the round trip.
    pub(crate) buffer_bytes: Option<u32>,
}

/// Adds the keys of the technologies that the run builds no link of.
pub(crate) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware) {
    let technologies = hardware.links.iter().filter_map(|link| link.technology.as_ref());
    let pcie: Vec<_> = technologies.filter(|it| it.name.starts_with("PCIe")).collect();
    if !hardware.topology.has_outside() {
        reasons.add(&["pcie", "socket_link", "c2c"], "this run stays on NVLink");
    } else if pcie.is_empty() {
        let mut keys = PcieKeys::parameters();
        keys.retain(|it| it.key() != "pcie.root_latency");
        reasons.add_all(&keys, "this system has no PCIe link");
    } else if pcie.iter().all(|it| it.name.starts_with("PCIe 6")) {
        reasons.add(&["pcie.dllp_share"], "PCIe 6 has its acknowledgements within its flits");
    }
}
