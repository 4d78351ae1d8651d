//! The framing of a link that is not an NVLink: how long a packet's record holds its wire.
//!
//! A record crosses every link whole, and buffers and credits count its flits. A framed link cuts
//! the record's bytes into its own packets, each with its overhead, and is busy for their sum.

use crate::{Command, Packet};

/// One kind of a technology's packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// The most bytes that one carries or asks for.
    pub limit: u32,
    /// Its bytes on the wire other than data.
    pub overhead: u32,
}

impl Envelope {
    /// Packets for at most `limit` bytes, each with `overhead`.
    pub const fn new(limit: u32, overhead: u32) -> Self {
        Self { limit, overhead }
    }

    fn overhead_of(self, bytes: u64) -> u64 {
        bytes.div_ceil(self.limit.into()).max(1) * u64::from(self.overhead)
    }
}

/// What each kind of packet costs on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Framing {
    /// Data that was not asked for.
    pub write: Envelope,
    /// A request for data.
    pub read: Envelope,
    /// The data that answers one.
    pub completion: Envelope,
    /// The bytes that acknowledge one write. A posted write has none.
    pub ack_bytes: u32,
    /// Data is padded to a multiple of this many bytes.
    pub granule: u32,
}

impl Framing {
    /// A framing with posted writes and no padding.
    pub const fn new(write: Envelope, read: Envelope, completion: Envelope) -> Self {
        Self { write, read, completion, ack_bytes: 0, granule: 1 }
    }

    /// The bytes on the wire for one `command` that carries or asks for `bytes`.
    pub fn wire_bytes(&self, command: Command, bytes: u64) -> u64 {
        let data = bytes.next_multiple_of(self.granule.into());
        if command.acknowledges() {
            self.ack_bytes.into()
        } else if !command.carries_data() {
            self.read.overhead_of(bytes)
        } else if command.is_response() {
            // No completion answers two requests.
            let limit = self.completion.limit.min(self.read.limit);
            data + Envelope { limit, ..self.completion }.overhead_of(bytes)
        } else {
            data + self.write.overhead_of(bytes)
        }
    }

    fn record_bytes(&self, packet: &Packet) -> u64 {
        self.wire_bytes(packet.command(), packet.length().into())
    }
}

/// Turns one direction's records into slots. The link's packets follow each other with no gap, so
/// a part of a slot is carried over to the next record.
#[derive(Debug)]
pub(crate) struct Framer {
    framing: Framing,
    slot_bytes: u64,
    /// The bytes of the last slot taken that are still free.
    spare: u64,
}

impl Framer {
    pub(crate) fn new(framing: Framing, slot_bytes: u32) -> Self {
        Self { framing, slot_bytes: slot_bytes.into(), spare: 0 }
    }

    /// The slots that `packet` adds to those taken.
    #[cold]
    pub(crate) fn slots(&mut self, packet: &Packet) -> u32 {
        let bytes = self.framing.record_bytes(packet);
        let slots = bytes.saturating_sub(self.spare).div_ceil(self.slot_bytes);
        self.spare = self.spare + slots * self.slot_bytes - bytes;
        slots as u32
    }
}
