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

impl Status {
    #[inline(always)]
    pub(crate) fn to_note(self) -> u64 {
        u64::from(self.credits) | u64::from(self.ack) << 32 | u64::from(self.vc) << 48
    }

    #[inline(always)]
    pub(crate) fn from_note(note: u64) -> Self {
        Self { credits: note as u32, ack: (note >> 32) as u16, vc: (note >> 48) as u8 }
    }
}

/// News that the receiver must act on at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A packet whose last CRC has passed. Its sequence number is implicit.
    Packet(Packet),
    /// Anything else.
    Control(Control),
}

/// News about the link itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// Whole words, so that a frame moves as words whichever kind it is.
#[repr(u64)]
pub enum Control {
    /// A header failed its CRC. Nothing but replay requests follows until a replay starts.
    ///
    /// It holds a bit for each lane that had an error.
    CrcError(u64),
    /// The other end has lost framing.
    ReplayRequest,
    /// Restores framing, and gives the sequence number of the next packet.
    ReplayStart(u64),
    /// Bits were flipped and the CRC passed. No real receiver knows this; the model reports it.
    Escape,
    /// The other end is retraining, until this time. Like the next, it is signalled out of band.
    Retrain(Time),
    /// The other end has given the link up.
    Fault,
    /// For a link's own lanes, at `bit` fidelity: start afresh on those that have a bit here.
    Restart(u64),
    /// For a link's own lanes, at `bit` fidelity: at the next restart, counts start from zero again.
    Reconnect,
    /// For a link's own lanes, at `bit` fidelity: flip this bit, counting from the first of slot 0.
    Flip(u64),
    /// The other end pauses the virtual channels that have a bit here, and no others.
    Pause(u64),
}

/// What a [`LinkLayer`](crate::LinkLayer) acts on the world through.
pub trait Line {
    /// Takes a frame that reaches the other end at `arrival`. Frames come in order.
    fn put(&mut self, arrival: Time, frame: Frame);

    /// Takes a status that reaches the other end at `arrival`. Statuses come in order.
    fn put_status(&mut self, arrival: Time, status: Status);

    /// Asks for [`advance`](crate::LinkLayer::advance) to be called at `deadline`.
    fn wake_at(&mut self, deadline: Time);
}
