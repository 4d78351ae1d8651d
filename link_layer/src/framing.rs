//! The framing of a link that is not an NVLink: how long a packet's record holds its wire.
//!
//! A record crosses every link whole, and buffers and credits count its flits. A framed link cuts
//! the record's bytes into its own packets, each with its overhead, and is busy for their sum.

use crate::{Command, LinkParams, Packet};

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

    /// The bytes on the wire for the first of the packets that `record` stands for, and for all.
    fn record_bytes(&self, record: &Packet) -> (u64, u64) {
        let (command, bytes, packets) = (record.command(), record.bytes(), record.packets());
        if packets == 1 || command.acknowledges() {
            let each = self.wire_bytes(command, bytes);
            return (each, each * packets);
        }
        // All but the last of a burst's packets are full, and of a power of two.
        let full = bytes.div_ceil(packets).next_power_of_two();
        let first = self.wire_bytes(command, full);
        let last = self.wire_bytes(command, bytes.saturating_sub(full * (packets - 1)));
        (first, first * (packets - 1) + last)
    }
}

/// Turns one direction's records into slots. The link's packets follow each other with no gap, so
/// a part of a slot is carried over to the next record.
#[derive(Debug)]
pub(crate) struct Framer {
    framing: Framing,
    slot_bytes: u64,
    /// Whether the receiver forwards what it gets.
    is_relayed: bool,
    /// The bytes of the last slot taken that are still free.
    spare: u64,
    /// The packets that the records so far stand for.
    pub(crate) packets: u64,
}

impl Framer {
    /// That of end `side` of a link, if the link is framed.
    pub(crate) fn new(params: &LinkParams, side: usize) -> Option<Self> {
        let (slot_bytes, is_relayed) = (params.flit_bytes.into(), params.relays[1 - side]);
        params.framing.map(|framing| Self { framing, slot_bytes, is_relayed, spare: 0, packets: 0 })
    }

    /// The slots that `record` adds to those taken, and how many of them the receiver waits for.
    #[cold]
    pub(crate) fn slots(&mut self, record: &Packet) -> (u32, u32) {
        let (first, all) = self.framing.record_bytes(record);
        let slots_for = |bytes: u64| bytes.saturating_sub(self.spare).div_ceil(self.slot_bytes);
        let (slots, awaited) =
            (slots_for(all), slots_for(if self.is_relayed { first } else { all }));
        self.spare = self.spare + slots * self.slot_bytes - all;
        self.packets += record.packets();
        (slots as u32, awaited as u32)
    }
}
