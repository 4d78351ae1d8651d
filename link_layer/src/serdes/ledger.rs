//! What the transmitter tells the receiver beside the lanes. None of it is on a real wire.

use crate::{Control, Packet};

/// The lanes and the first slot of a run, which lasts from one training to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    pub(super) lanes: u8,
    pub(super) slot: u64,
    /// Acknowledgements and credits count from zero again.
    pub(super) is_new: bool,
}

/// Goes with one word on each lane, and then returns empty, so that its buffers serve again.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// These are the first words of a run.
    pub(super) start: Option<Start>,
    /// The flits as they were sent, by which an error that passes the CRC is known.
    pub(super) flits: Vec<u8>,
    /// The record of each packet, with its header's slot.
    pub(super) packets: Vec<(u64, Packet)>,
    /// The flit bits that a script flipped, in order, so that their lanes can be named.
    pub(super) flips: Vec<u64>,
    /// Out-of-band signals, each with the slot that it arrives with.
    pub(super) signals: Vec<(u64, Control)>,
    /// On the way back, the buffers of its words.
    pub(super) buffers: Vec<Vec<u8>>,
}
