//! A GPU's fixed parameters.

use nvlsim_link_layer::{Command, Format, Packet};
use nvlsim_rtl_model::Time;

use crate::Peer;

/// The most links that a GPU can have.
pub const MAX_LINKS: usize = 64;
/// The most workers that a GPU can have. Only the first half may move data to or from other GPUs.
pub const MAX_WORKERS: usize = 128;
/// The virtual channel of requests.
pub const REQUEST_VC: u8 = 0;
/// The virtual channel of responses.
pub const RESPONSE_VC: u8 = 1;

/// The parameters of a [`Gpu`](crate::Gpu). Its buffers' size comes with its plugs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuParams {
    /// The number of virtual channels.
    pub vcs: usize,
    /// How many flits each kind of packet takes.
    pub format: Format,
    /// Whether a payload is released by the header after it, and not by its own last flit.
    pub awaits_next_header: bool,
    /// How far a GPU may run ahead of a link's wire.
    pub output_flits: u32,
    /// Whether a response stays in its request's set of channels. Otherwise it starts in the first.
    pub answers_in_kind: bool,
    /// The most data in a load or a store, a power of two. No packet crosses a multiple of it.
    pub access_bytes: u64,
    /// From a request's or response's arrival to its effect.
    pub latency: Time,
    /// The most loads and stores that may await their responses.
    pub requests_in_flight: u32,
    /// How many writes share one acknowledgement.
    pub collapse: u16,
    /// How long an acknowledgement waits for more writes to share it.
    pub collapse_wait: Time,
    /// How much data a worker issues at once.
    pub burst_bytes: u64,
    /// Which GPUs are across a network, in a cluster.
    pub network: Option<Network>,
}

/// A cluster as its GPUs see it. They are numbered node by node, and a NIC moves their data to other nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Network {
    /// The GPUs of one node.
    pub node_gpus: u16,
    /// Those of all nodes. Later endpoints are devices.
    pub gpus: u16,
    /// The most data in a packet to another node, a power of two.
    pub mtu: u64,
    /// In a format of [bursts](Format::in_bursts), the data in a burst of such packets.
    pub burst_bytes: Option<u64>,
    /// From when a collective's data has come from another node until a worker learns of it. It stands
    /// for the threads on both hosts that drive the NICs.
    pub proxy: Time,
}

impl Network {
    /// A cluster with these figures, whose proxies take no time.
    pub fn new(node_gpus: u16, gpus: u16, mtu: u64) -> Self {
        Self { node_gpus, gpus, mtu, burst_bytes: None, proxy: Time::ZERO }
    }

    /// Whether `a` and `b` are GPUs of different nodes.
    #[inline]
    pub fn parts(&self, a: u16, b: u16) -> bool {
        a.max(b) < self.gpus && a / self.node_gpus != b / self.node_gpus
    }
}

impl GpuParams {
    /// Whether a network lies between the endpoints `a` and `b`.
    #[inline]
    pub fn are_apart(&self, a: u16, b: u16) -> bool {
        self.network.is_some_and(|it| it.parts(a, b))
    }

    /// The most data in a load or a store of the endpoint `own` in the memory of `peer`.
    #[inline]
    pub fn access_to(&self, own: u16, peer: Peer) -> u64 {
        match (&self.network, peer) {
            (Some(network), Peer::Gpu(peer)) if network.parts(own, peer) => {
                network.burst_bytes.unwrap_or(network.mtu)
            }
            _ => self.access_bytes,
        }
    }

    /// A request of `own` to `peer`: one packet, or one burst of the packets that go there.
    #[inline(always)]
    pub(crate) fn request(
        &self,
        (own, peer): (u16, Peer),
        command: Command,
        address: u64,
        bytes: u64,
    ) -> Packet {
        match (&self.network, peer) {
            (Some(network @ Network { burst_bytes: Some(_), .. }), Peer::Gpu(peer))
                if network.parts(own, peer) =>
            {
                self.format.burst_of(command, address, bytes, bytes.div_ceil(network.mtu))
            }
            _ => self.format.access(command, address, bytes),
        }
    }
}

impl Default for GpuParams {
    fn default() -> Self {
        Self {
            vcs: 2,
            format: Format::new(16),
            awaits_next_header: true,
            output_flits: 0,
            answers_in_kind: false,
            access_bytes: 128,
            latency: Time::ZERO,
            requests_in_flight: 4096,
            collapse: 1,
            collapse_wait: Time::ZERO,
            burst_bytes: 2048,
            network: None,
        }
    }
}
