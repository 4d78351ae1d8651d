//! The fixed parameters of one end of a link.

use nvlsim_rtl_model::Time;

use crate::{ErrorModel, Framing, LinkEvent, Pfc, Phy, Protocol, SlotTiming, StateParams};

/// What crosses the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fidelity {
    /// A record for each packet. Only the bits of an error go through the CRC.
    Packet,
    /// Every flit, coded, scrambled and striped over the lanes.
    Bit,
}

/// What both ends of a link agree on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LinkParams {
    /// The wire format, which `flit_bytes` may widen and `sequence_bits` may narrow.
    pub protocol: Protocol,
    /// The size of a flit.
    pub flit_bytes: u32,
    /// On a link that is not an NVLink, how long a packet holds the wire. Such a link has `packet`
    /// fidelity, and no errors or events.
    pub framing: Option<Framing>,
    /// Which ends of a framed link forward packets. Such an end has a [burst](crate::Format::in_bursts)
    /// once it has the first packet, as it would not wait for the others before passing that on.
    pub relays: [bool; 2],
    /// The lanes.
    pub phy: Phy,
    /// What crosses the wire.
    pub fidelity: Fidelity,
    /// From a flit's last bit leaving to its arrival.
    pub latency: Time,
    /// The link states.
    pub states: StateParams,
    /// Random errors.
    pub errors: ErrorModel,
    /// Scripted events, in order of time.
    pub events: Vec<LinkEvent>,
    /// The number of virtual channels, at most [`MAX_VCS`](crate::MAX_VCS).
    pub vcs: usize,
    /// The flits that one credit stands for, a power of two.
    pub credit_flits: u32,
    /// From buffer space coming free to its credits being ready to send.
    pub credit_delay: Time,
    /// Pauses in place of credits. Such a link has `packet` fidelity, and no errors or events.
    pub pfc: Option<Pfc>,
    /// The size of the replay buffer.
    pub replay_flits: u32,
    /// How long a sender waits for an acknowledgement, or a receiver for a replay.
    pub replay_timeout: Time,
    /// The width of sequence numbers, at most that of the header's `ack` field.
    pub sequence_bits: u32,
    /// A receiver acknowledges when it has this many packets to acknowledge...
    pub ack_packets: u32,
    /// ...or when the first of them has waited this long.
    pub ack_delay: Time,
    /// Whether each end measures how full its buffers are. That changes nothing else.
    pub measures_occupancy: bool,
}

impl Default for LinkParams {
    /// An error-free link that takes one 16-byte flit a nanosecond and is one nanosecond long.
    fn default() -> Self {
        Self {
            protocol: Protocol::default(),
            flit_bytes: 16,
            framing: None,
            relays: [false; 2],
            phy: Phy::default(),
            fidelity: Fidelity::Packet,
            latency: Time::from_ns(1),
            errors: ErrorModel::default(),
            events: Vec::new(),
            states: StateParams::default(),
            vcs: 2,
            credit_flits: 1,
            credit_delay: Time::ZERO,
            pfc: None,
            replay_flits: 1024,
            replay_timeout: Time::from_us(1),
            sequence_bits: Protocol::default().sequence_bits(),
            ack_packets: 1,
            ack_delay: Time::ZERO,
            measures_occupancy: false,
        }
    }
}

impl LinkParams {
    /// The protocol, with this link's size of flit and width of sequence numbers.
    pub fn wire_format(&self) -> Protocol {
        // A framed link's numbers are in no header, and may be wider.
        let bits = self.framing.map_or(self.sequence_bits, |_| self.protocol.sequence_bits());
        self.protocol.resized(self.flit_bytes, bits)
    }

    /// The time of one flit on all the lanes.
    pub fn flit_time(&self) -> Time {
        self.phy.flit_time(self.flit_bytes, self.phy.lanes)
    }

    /// The timing of the slots on the lanes that have a bit in `lanes`.
    pub fn timing(&self, lanes: u8) -> SlotTiming {
        SlotTiming::new(&self.phy, self.flit_bytes, lanes.count_ones(), self.latency)
    }
}

/// The receive buffers of one end of a link. A plain number stands for private buffers of that size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffers {
    /// What each virtual channel has to itself.
    pub reserved_flits: u32,
    /// A pool that any channel may use once its reserve is full.
    pub shared_flits: u32,
}

impl Buffers {
    /// A reserve for each channel, and a pool for all.
    pub fn new(reserved_flits: u32, shared_flits: u32) -> Self {
        Self { reserved_flits, shared_flits }
    }
}

impl From<u32> for Buffers {
    fn from(reserved_flits: u32) -> Self {
        Self::new(reserved_flits, 0)
    }
}

/// What differs between the two ends of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EndParams {
    /// This end's receive buffers.
    pub buffers: Buffers,
    /// The other end's, which set the first credits.
    pub far_buffers: Buffers,
    /// A packet is taken if its first slot starts less than this far ahead. It must be at least
    /// the owner's clock period, or the wire would idle between packets.
    pub lead: Time,
    /// Which end it is, 0 or 1, for [`LinkEvent::side`].
    pub side: usize,
}

impl EndParams {
    /// End 0, with these buffers and this lead.
    pub fn new(buffers: impl Into<Buffers>, far_buffers: impl Into<Buffers>, lead: Time) -> Self {
        Self { buffers: buffers.into(), far_buffers: far_buffers.into(), lead, side: 0 }
    }
}
