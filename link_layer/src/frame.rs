//! What one end of a link hears from the other.
//!
//! A real wire carries a flit in every slot. A frame stands for the flits that tell the receiver
//! something new, and is stamped with the time at which the receiver can act on them.

use nvlsim_rtl_model::Time;

use crate::Packet;

/// The acknowledgement and the credits that ride in a header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The sequence number of the next packet that the header's sender expects.
    pub ack: u16,
    /// The virtual channel that `credits` is about.
    pub vc: u8,
    /// How many credits have ever been returned on it. The count wraps.
    pub credits: u32,
}

/// One piece of news on a link.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Frame {
    /// A packet whose last CRC has arrived. Its sequence number is implicit.
    Packet(Packet),
    /// A header whose status differs from the last one's.
    Status(Status),
    /// The other end has lost framing.
    ReplayRequest {
        /// The first packet that it lacks.
        ack: u16,
    },
    /// Restores framing.
    ReplayStart {
        /// The sequence number of the next packet.
        sequence: u16,
    },
    /// A header failed its CRC.
    CrcError,
    /// Bits were flipped and the CRC passed. No real receiver knows this; the model reports it.
    Escape,
}

/// Where a [`LinkLayer`](crate::LinkLayer) puts its frames. They come in order of arrival.
pub trait Line {
    /// Takes a frame that reaches the other end at `arrival`.
    fn put(&mut self, arrival: Time, frame: Frame);
}

impl Line for std::collections::VecDeque<(Time, Frame)> {
    fn put(&mut self, arrival: Time, frame: Frame) {
        self.push_back((arrival, frame));
    }
}
