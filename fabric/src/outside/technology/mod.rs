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
    /// The latency of the slowest part that forwards from it, during which a packet holds its credits.
    pub(crate) transit: Time,
    /// A receiver's buffer for each virtual channel. `None` is enough for the round trip.
    pub(crate) buffer_bytes: Option<u32>,
}

/// Adds the keys of the technologies, if the run builds no link of any.
pub(crate) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware) {
    if !hardware.topology.has_outside() {
        reasons.add(&["pcie", "socket_link", "c2c"], "this run stays on NVLink");
    }
}
