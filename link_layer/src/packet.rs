//! Packets: one small record each, however many flits they fill.

use std::sync::Arc;

use nvlsim_rtl_model::{Element, Time};

/// The most virtual channels that a link can have.
pub const MAX_VCS: usize = 8;
/// The most endpoints, and the most multicast groups, that a header can name.
pub const MAX_NODES: usize = 1 << 12;
/// The number of tags that a header can name.
pub const TAGS: usize = 1 << 10;
/// Addresses and lengths on the wire count units of this many bytes.
pub const UNIT_BYTES: u64 = 16;
/// The most bytes that one byte-enable flit covers.
pub const MASKED_BYTES: u64 = 128;
/// Addresses from here up do not fit a header, and need an address-extension flit.
pub const NEAR_ADDRESSES: u64 = 1 << 36;

/// What a packet asks or answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Command {
    /// One-way data with no response.
    Message,
    /// Asks for data.
    Read,
    /// Data to store, acknowledged at once together with the earlier writes of its tag.
    Write,
    /// Data to store, whose acknowledgement may wait to be collapsed with later ones.
    StreamWrite,
    /// Asks for the sum of the data at every member of a multicast group.
    LoadReduce,
    /// Data to store at every member of a multicast group.
    MulticastStore,
    /// Answers a [`Read`](Self::Read).
    ReadResponse,
    /// Answers one or more writes.
    WriteAck,
    /// Answers a [`LoadReduce`](Self::LoadReduce), on the link that brought it.
    ReduceResponse,
    /// Answers a [`MulticastStore`](Self::MulticastStore), on the link that brought it.
    MulticastAck,
}

impl Command {
    /// Every command, in the order of their codes on the wire.
    pub const ALL: &[Self] = &[
        Self::Message,
        Self::Read,
        Self::Write,
        Self::StreamWrite,
        Self::LoadReduce,
        Self::MulticastStore,
        Self::ReadResponse,
        Self::WriteAck,
        Self::ReduceResponse,
        Self::MulticastAck,
    ];

    /// Whether data flits follow the header.
    #[inline]
    pub fn carries_data(self) -> bool {
        self.stores() || matches!(self, Self::Message | Self::ReadResponse | Self::ReduceResponse)
    }

    /// Whether it changes memory, and so needs byte enables for a part of a unit.
    #[inline]
    pub fn stores(self) -> bool {
        matches!(self, Self::Write | Self::StreamWrite | Self::MulticastStore)
    }

    /// Whether it acknowledges stores, in which case its length is their number.
    #[inline]
    pub fn acknowledges(self) -> bool {
        matches!(self, Self::WriteAck | Self::MulticastAck)
    }

    /// Whether it answers a request.
    #[inline]
    pub fn is_response(self) -> bool {
        self.acknowledges() || matches!(self, Self::ReadResponse | Self::ReduceResponse)
    }
}

/// The bytes that a packet carries. Copies in replay buffers and multicast branches share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload(Arc<Box<[u8]>>);

impl Payload {
    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes.into_boxed_slice()))
    }
}

/// A packet as the model moves it. [`Format::packet`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packet {
    /// What it asks or answers.
    pub command: Command,
    /// Its virtual channel.
    pub vc: u8,
    /// Its length on the wire, with every overhead.
    pub flits: u16,
    /// The endpoint that sent it.
    pub source: u16,
    /// The endpoint, or for a multicast request the group, that it goes to.
    pub destination: u16,
    /// The requester's name for the transfer. A response repeats it.
    pub tag: u16,
    /// The bytes carried or asked for, or the number of stores acknowledged.
    pub length: u16,
    /// The first byte's address. Only a store may start or end inside a 16-byte unit.
    pub address: u64,
    /// What a [`Command::LoadReduce`] adds.
    pub element: Option<Element>,
    /// `length` bytes, or nothing in a run that carries only lengths.
    pub payload: Option<Payload>,
    /// When it was made. This is for statistics, and is not on the wire.
    pub created: Time,
}

impl Packet {
    /// Whether a byte-enable flit must say which of its bytes count.
    #[inline]
    pub fn is_masked(&self) -> bool {
        self.command.stores() && !(self.address | u64::from(self.length)).is_multiple_of(UNIT_BYTES)
    }

    /// Its length in whole 16-byte units, from the start of the first.
    #[inline]
    pub fn units(&self) -> u64 {
        (self.address % UNIT_BYTES + u64::from(self.length)).div_ceil(UNIT_BYTES)
    }
}

/// How many flits each kind of packet takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The base-two logarithm of the units in a flit.
    unit_shift: u32,
    overhead: [u8; Command::ALL.len()],
}

impl Format {
    /// The most flits before the byte enables and data: a header and three extensions.
    pub const MAX_OVERHEAD: u8 = 4;

    /// Packets with the least overhead, in flits of `flit_bytes`.
    ///
    /// # Panics
    ///
    /// Unless `flit_bytes` is a power of two and at least 16.
    pub fn new(flit_bytes: u32) -> Self {
        assert!(flit_bytes.is_power_of_two() && u64::from(flit_bytes) >= UNIT_BYTES);
        let unit_shift = flit_bytes.ilog2() - UNIT_BYTES.ilog2();
        Self { unit_shift, overhead: [1; Command::ALL.len()] }.with_overhead(Command::LoadReduce, 2)
    }

    /// Gives `command` this many header and extension flits.
    ///
    /// # Panics
    ///
    /// Unless `flits` is from 1 to [`MAX_OVERHEAD`](Self::MAX_OVERHEAD). A `LoadReduce` needs 2,
    /// because its element type travels in the extension.
    #[must_use]
    pub fn with_overhead(mut self, command: Command, flits: u8) -> Self {
        let least = if command == Command::LoadReduce { 2 } else { 1 };
        assert!((least..=Self::MAX_OVERHEAD).contains(&flits));
        self.overhead[command as usize] = flits;
        self
    }

    /// The size of a flit.
    pub fn flit_bytes(&self) -> usize {
        (UNIT_BYTES as usize) << self.unit_shift
    }

    /// A packet of the right number of flits, on channel 0 from endpoint 0 to endpoint 0.
    #[inline]
    pub fn packet(&self, command: Command, address: u64, length: u16) -> Packet {
        let mut packet = Packet {
            command,
            vc: 0,
            flits: 0,
            source: 0,
            destination: 0,
            tag: 0,
            length,
            address,
            element: None,
            payload: None,
            created: Time::ZERO,
        };
        let overhead = self.overhead[command as usize].max(1 + u8::from(address >= NEAR_ADDRESSES));
        packet.flits =
            u16::from(overhead) + u16::from(packet.is_masked()) + self.data_flits(&packet);
        packet
    }

    #[inline]
    pub(crate) fn data_flits(&self, packet: &Packet) -> u16 {
        let units = if packet.command.carries_data() { packet.units() } else { 0 };
        ((units + (1 << self.unit_shift) - 1) >> self.unit_shift) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_the_published_ones() {
        let flits =
            |command, address, length| Format::new(16).packet(command, address, length).flits;
        assert_eq!(flits(Command::Read, 0, 256), 1);
        assert_eq!(flits(Command::Write, 0, 256), 17);
        assert_eq!(flits(Command::Write, NEAR_ADDRESSES, 256), 18);
        assert_eq!(flits(Command::Write, 12, 8), 1 + 1 + 2);
        assert_eq!(flits(Command::WriteAck, 0, 4), 1);
        assert_eq!(Format::new(64).packet(Command::ReadResponse, 16, 80).flits, 3);
    }

    #[test]
    fn the_record_stays_small() {
        assert_eq!(size_of::<Packet>(), 40);
        assert!(Command::ALL.iter().enumerate().all(|(code, &command)| command as usize == code));
    }
}
