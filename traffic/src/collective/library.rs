//! The communication library's choices and costs.

use nvlsim_rtl_model::{Rate, Time};

use crate::Packing;

/// How a receiver learns that data has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// By a flag beside each 8 bytes. It takes one trip, and half of the wire.
    Ll,
    /// By a flag in each 128 bytes.
    Ll128,
    /// By a flag that follows the acknowledgements of the data. It takes three trips.
    Simple,
}

impl Protocol {
    /// Every protocol.
    pub const ALL: &[Self] = &[Self::Ll, Self::Ll128, Self::Simple];

    /// Its name in scenarios and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ll => "ll",
            Self::Ll128 => "ll128",
            Self::Simple => "simple",
        }
    }

    /// How its data lies on the wire.
    pub fn packing(self) -> Packing {
        match self {
            Self::Ll => Packing::Ll,
            Self::Ll128 => Packing::Ll128,
            Self::Simple => Packing::Plain,
        }
    }
}

/// What one way of moving data costs a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pace {
    /// From the launch to the first step.
    pub setup: Time,
    /// What it spends before each slice, once that may go.
    pub sync: Time,
    /// How fast it moves data.
    pub rate: Rate,
    /// The size of one slot of a connection's staging buffer, flags included.
    pub slot_bytes: u64,
}

impl Pace {
    /// A pace with these figures.
    pub fn new(setup: Time, sync: Time, rate: Rate, slot_bytes: u64) -> Self {
        Self { setup, sync, rate, slot_bytes }
    }
}

/// The sizes and costs of an expert-parallel kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Experts {
    /// The SMs that it takes, an even number. Half send and half receive.
    pub sms: u32,
    /// The tokens that a dispatch stores to a queue between two flags.
    pub dispatch_tokens: u64,
    /// The same for a combine.
    pub combine_tokens: u64,
    /// The tokens that a queue holds.
    pub queue_tokens: u64,
    /// How fast an SM moves data, if not as fast as a channel of direct sends.
    pub rate: Option<Rate>,
    /// What a sender spends between two rounds, if not what such a channel spends between two loops.
    pub fence: Option<Time>,
}

impl Default for Experts {
    /// DeepEP's sizes for 8 ranks.
    fn default() -> Self {
        Self {
            sms: 20,
            dispatch_tokens: 6,
            combine_tokens: 4,
            queue_tokens: 256,
            rate: None,
            fence: None,
        }
    }
}

/// A library that works as NCCL does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Library {
    /// From the call to the kernel's start.
    pub launch: Time,
    /// The LL protocol.
    pub ll: Pace,
    /// The LL128 protocol.
    pub ll128: Pace,
    /// The Simple protocol on rings and trees.
    pub simple: Pace,
    /// The rate of its passes that both keep their data and pass it on, if that is not the same.
    pub forward_rate: Option<Rate>,
    /// The Simple protocol of direct sends.
    pub direct: Pace,
    /// What its channels spend between two loops.
    pub fence: Time,
    /// In-switch collectives.
    pub nvls: Pace,
    /// The most channels of a ring or a tree.
    pub channels: u32,
    /// The most channels of direct sends.
    pub direct_channels: u32,
    /// The most channels of an in-switch collective.
    pub nvls_channels: u32,
    /// A small collective uses fewer channels, so that each has about this much.
    pub channel_min_bytes: u64,
    /// The slots of a connection's staging buffer, a multiple of 8.
    pub slots: u64,
    /// Whether, under the Simple protocol, a receiver loads from the sender's staging buffer.
    pub pulls: bool,
    /// How much data a channel may be loading from other GPUs.
    pub load_bytes: u64,
    /// The ranks that a tree joins in a chain, as NCCL does within a node.
    pub tree_chain: u16,
    /// Across nodes, the most channels of a ring or a tree for each NIC that a node's ranks have.
    pub nic_channels: u32,
    /// Across nodes, one chunk of direct sends under the Simple protocol.
    pub network_slot_bytes: u64,
    /// The expert-parallel kernel that runs beside it.
    pub experts: Experts,
}

impl Library {
    /// Takes the sizes for ranks in several nodes, which have `nics` in each.
    pub fn cross_nodes(&mut self, nics: u32) {
        self.channels = self.channels.min(self.nic_channels.saturating_mul(nics));
        (self.direct.slot_bytes, self.pulls) = (self.network_slot_bytes, false);
    }
}

impl Default for Library {
    /// NCCL's sizes, and no software cost but a channel's rate.
    fn default() -> Self {
        let pace = |slot_bytes| {
            Pace::new(
                Time::ZERO,
                Time::ZERO,
                Rate::from_bits_per_second(400_000_000_000),
                slot_bytes,
            )
        };
        Self {
            launch: Time::ZERO,
            ll: pace(64 << 10),
            ll128: pace(614_400),
            simple: pace(512 << 10),
            forward_rate: None,
            direct: pace(512 << 10),
            fence: Time::ZERO,
            nvls: pace(128 << 10),
            channels: 24,
            direct_channels: 32,
            nvls_channels: 16,
            channel_min_bytes: 32 << 10,
            slots: 8,
            pulls: false,
            load_bytes: 16 << 10,
            tree_chain: 8,
            nic_channels: 4,
            network_slot_bytes: 128 << 10,
            experts: Experts::default(),
        }
    }
}
