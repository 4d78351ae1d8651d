//! The keys of a cluster: its nodes, their NICs and the network between them.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_switch::MAX_PORTS;

use super::technology::latency;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Network {
    InfinibandHdr,
    InfinibandNdr,
    Roce400,
}

/// Which NICs share a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Rail,
    FatTree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NetworkRouting {
    Hash,
    Adaptive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NicPlace {
    Near,
    Far,
}

section! {
    /// Copies of the system on a scale-out network; see [clusters](cluster.md).
    pub(crate) struct ClusterKeys in "cluster" {
        /// The copies of the system. GPUs and switches are numbered on from one to the next.
        nodes: u32 = count(1..=MAX_NODES as u32 / 2), default "1";
        /// The links between NICs and switches.
        network: Network = one_of(
            &[
                ("infiniband-hdr", Network::InfinibandHdr),
                ("infiniband-ndr", Network::InfinibandNdr),
                ("roce-400g", Network::Roce400),
            ],
            &[],
        ), default "infiniband-ndr";
        /// The NICs of a node, each shared by as many neighbouring GPUs. Left out: one for each GPU.
        nics: Option<u32> = count(1..=MAX_NODES as u32), optional;
        /// Which NICs share a leaf switch: those with the same number in their nodes (`rail`), or
        /// those of neighbouring nodes (`fat-tree`).
        topology: Layout =
            one_of(&[("rail", Layout::Rail), ("fat-tree", Layout::FatTree)], &[]), default "rail";
        /// The ports of a leaf or a spine. Left out: 40 on HDR, and else 64.
        radix: Option<u32> = count(2..=MAX_PORTS as u32), optional;
        /// A leaf's links to NICs for each of its links to spines.
        taper: f64 = number(0.125..=512.0), default "1";
        /// How leaves and spines choose among equally good ports: by a `hash` of the two GPUs, so
        /// that flows can collide, or `adaptive`ly for each packet, which keeps no order.
        routing: NetworkRouting = one_of(
            &[("hash", NetworkRouting::Hash), ("adaptive", NetworkRouting::Adaptive)],
            &[("hashed", NetworkRouting::Hash)],
        ), default "hash";
        /// GPUDirect RDMA. Without it, data is staged in the host's memory at both ends.
        gpudirect: bool = flag(), default "true";
        /// Whether a GPU uses the NIC beside it, or that one's twin on the `far` CPU socket.
        nic: NicPlace =
            one_of(&[("near", NicPlace::Near), ("far", NicPlace::Far)], &[]), default "near";
        /// Through a NIC, either way. Assumed.
        nic_latency: Time = latency(), default "250ns";
        /// Through a leaf or a spine. Left out: 130 ns on InfiniBand, and 600 ns on RoCE.
        switch_latency: Option<Time> = latency(), optional;
        /// One way over a cable of the network, with its FEC. Left out: 100 ns.
        link_latency: Option<Time> = latency(), optional;
        /// Without GPUDirect: from a packet's arrival in the host's memory until it is read again. Assumed.
        staging_latency: Time = time(Time::from_ns(100)..=Time::from_us(100)), default "2us";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    ClusterKeys::parameters()
}
