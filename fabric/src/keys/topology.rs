//! The keys of the wiring and the routes.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_switch::MAX_PORTS;
use nvlsim_traffic::MAX_LINKS;

/// The shape of the wiring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    OneLevel,
    Trunked,
    TwoLevel,
    Mesh,
    List,
    None,
}

impl Shape {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("one-level", Self::OneLevel),
        ("trunked", Self::Trunked),
        ("two-level", Self::TwoLevel),
        ("mesh", Self::Mesh),
        ("list", Self::List),
        ("none", Self::None),
    ];
}

section! {
    /// The wiring; see [topologies and routes](routing.md).
    pub(crate) struct TopologyKeys in "topology" {
        /// The shape: GPUs around `one-level` of switches; nodes joined by `trunked` switches or by a
        /// `two-level` tree; a switchless `mesh`; a `list` of cables; or `none`, for GPUs that only
        /// their [host](host.md) joins.
        kind: Shape = one_of(Shape::NAMES, &[]), default "one-level";
        /// The number of GPUs. Left out, with one level: as many as the switches' ports allow.
        gpus: Option<u32> = count(2..=MAX_NODES as u32), optional;
        /// For each first-level switch of a node, how many links each GPU has to it.
        links: Option<Vec<u32>> = list(count(1..=MAX_LINKS as u32)), optional;
        /// `trunked`, `two-level`: the GPUs that share their first-level switches.
        gpus_per_node: Option<u32> = count(1..=MAX_PORTS as u32), optional;
        /// `trunked`: the links between a switch and its twin in each other node.
        trunks: Option<u32> = count(1..=MAX_PORTS as u32), optional;
        /// `two-level`: a first-level switch's links to GPUs for each of its links up.
        taper: f64 = number(0.125..=512.0), default "1";
        /// `two-level`: for each entry of `links`, the second-level switches above it. Left out: as
        /// few as their ports allow.
        spines: Option<Vec<u32>> = list(count(1..=MAX_PORTS as u32)), optional;
        /// `mesh`: the links between each pair of GPUs.
        mesh_links: Option<u32> = count(1..=MAX_LINKS as u32), optional;
    }

    pub(crate) struct CableKeys in "topology.cables" {
        /// One end, as in `gpu0` or `sw1`. Both kinds count from 0 without gaps.
        a: String = text(), required;
        /// The other end.
        b: String = text(), required;
        /// The number of links.
        count: u32 = count(1..=MAX_PORTS as u32), default "1";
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
    let cables = Parameter::list(
        "topology.cables",
        "`list`: the wiring, pair by pair.",
        CableKeys::parameters(),
    );
    [TopologyKeys::parameters(), vec![cables], RoutingKeys::parameters(), ManagerKeys::parameters()]
        .concat()
}
