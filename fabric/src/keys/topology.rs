//! The keys of the wiring and the routes.

use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_switch::MAX_PORTS;
use nvlsim_traffic::MAX_LINKS;

section! {
    /// The wiring: GPUs around one level of switches.
    pub(crate) struct TopologyKeys in "topology" {
        /// The number of GPUs. Left out: as many as the switches' ports allow.
        gpus: Option<u32> = count(2..=MAX_PORTS as u32), optional;
        /// For each switch, how many links each GPU has to it.
        links: Vec<u32> = list(count(1..=MAX_LINKS as u32)), required;
    }

    /// How packets find their way. Routes are the shortest paths through switches.
    pub(crate) struct RoutingKeys in "routing" {
        /// How GPUs and switches choose among equally good ports: `hash` keeps the order of a
        /// source's packets to one address; `round-robin` and `adaptive` keep none.
        spray: String = text(), default "hash";
        /// Whether to run on routes whose channel dependencies have a cycle.
        allow_deadlock: bool = flag(), default "false";
    }

    /// The fabric manager, which reroutes when a link changes.
    pub(crate) struct ManagerKeys in "manager" {
        /// One way, between it and a GPU or a switch.
        latency: Time = time(Time::from_ns(10)..=Time::from_us(100_000)), default "1us";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [TopologyKeys::parameters(), RoutingKeys::parameters(), ManagerKeys::parameters()].concat()
}
