//! Packets: one small record each, however many flits they fill.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

use nvlsim_rtl_model::{Element, Reduction, Time};

use crate::{AtomicOp, Command};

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

/// The bytes that a packet carries. Copies in replay buffers and multicast branches share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload(Arc<Data>);

#[derive(Debug, PartialEq, Eq)]
struct Data {
    bytes: Box<[u8]>,
    /// In a store with holes, bit `n` enables byte `n`.
    enables: Option<u128>,
}

impl Payload {
    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Data { bytes: bytes.into(), enables: None }))
    }
}

/// A packet as the model moves it. [`Format::packet`] makes one.
///
/// It is copied at every step of its way, so it is packed into four words that fit registers.
#[derive(Clone, PartialEq, Eq)]
pub struct Packet {
    /// The small fields. Bit 0 is set, which makes an `Option<Packet>` no larger.
    fields: NonZeroU64,
    /// The first byte's address. The wire keeps its place inside a 16-byte unit only for a store.
    pub address: u64,
    /// A message's time of creation, or another packet's operation and [`HOLES`] in the low half.
    detail: u64,
    /// Its [`length`](Self::length) in bytes, or nothing in a run that carries only lengths.
    pub payload: Option<Payload>,
}

/// The lowest bit and the width of a part of [`Packet::fields`].
type Bits = (u32, u32);

const COMMAND: Bits = (1, 4);
const VC: Bits = (5, 3);
const FLITS: Bits = (8, 9);
const LENGTH: Bits = (17, 13);
const TAG: Bits = (30, 10);
const SOURCE: Bits = (40, 12);
const DESTINATION: Bits = (52, 12);

/// The parts of [`Packet::detail`].
const ELEMENT: Bits = (0, 4);
const OPERATION: Bits = (4, 4);
/// Set in a store whose enabled bytes are not contiguous.
const HOLES: u64 = 1 << 8;
/// From this bit up, the bytes of a [burst](Format::in_bursts).
const BURST_SHIFT: u32 = 32;

impl Packet {
    #[inline(always)]
    fn get(&self, (low, width): Bits) -> u64 {
        self.fields.get() >> low & ((1 << width) - 1)
    }

    #[inline(always)]
    fn with(mut self, (low, width): Bits, value: impl Into<u64>) -> Self {
        let (value, mask) = (value.into(), (1 << width) - 1);
        debug_assert!(value <= mask, "{value} does not fit {width} bits");
        self.fields =
            NonZeroU64::MIN | (self.fields.get() & !(mask << low) | (value & mask) << low);
        self
    }

    /// What it asks or answers.
    #[inline(always)]
    pub fn command(&self) -> Command {
        Command::from_code(self.get(COMMAND))
    }

    /// Its virtual channel.
    #[inline(always)]
    pub fn vc(&self) -> u8 {
        self.get(VC) as u8
    }

    /// Its length on the wire, with every overhead.
    #[inline(always)]
    pub fn flits(&self) -> u16 {
        self.get(FLITS) as u16
    }

    /// The bytes carried or asked for, or the number of stores acknowledged.
    #[inline(always)]
    pub fn length(&self) -> u16 {
        self.get(LENGTH) as u16
    }

    /// If it stands for a [burst](Format::in_bursts) of packets, the bytes of them all.
    #[inline]
    pub fn burst_bytes(&self) -> Option<u64> {
        let bytes = self.detail >> BURST_SHIFT;
        (bytes != 0 && self.command() != Command::Message).then_some(bytes)
    }

    /// The bytes carried or asked for, by one packet or by a burst.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.burst_bytes().unwrap_or(self.length().into())
    }

    /// The requester's name for the transfer. A response repeats it.
    #[inline(always)]
    pub fn tag(&self) -> u16 {
        self.get(TAG) as u16
    }

    /// The endpoint that sent it.
    #[inline(always)]
    pub fn source(&self) -> u16 {
        self.get(SOURCE) as u16
    }

    /// The endpoint, or for a multicast request the group, that it goes to.
    #[inline(always)]
    pub fn destination(&self) -> u16 {
        self.get(DESTINATION) as u16
    }

    /// When a [`Command::Message`] was made. This is for statistics, and is not on the wire.
    #[inline(always)]
    pub fn created(&self) -> Time {
        Time::from_fs(self.detail)
    }

    /// The format and the operation of a command that [computes](Command::computes).
    pub fn operation(&self) -> Option<(Element, AtomicOp)> {
        let part = |(low, width): Bits| self.detail >> low & ((1 << width) - 1);
        let op = AtomicOp::from_code(part(OPERATION)).filter(|_| self.command().computes())?;
        Some((*Element::ALL.get(part(ELEMENT) as usize)?, op))
    }

    /// Its [`operation`](Self::operation), unless that is an exchange or a compare-and-swap.
    pub fn reduction(&self) -> Option<Reduction> {
        match self.operation()? {
            (element, AtomicOp::Reduce(op)) => Some(Reduction::new(element, op)),
            (_, AtomicOp::Exchange | AtomicOp::CompareAndSwap) => None,
        }
    }

    /// The packet on another virtual channel, below [`MAX_VCS`].
    #[inline(always)]
    #[must_use]
    pub fn on_vc(self, vc: u8) -> Self {
        self.with(VC, vc)
    }

    /// The packet from another source, below [`MAX_NODES`].
    #[inline(always)]
    #[must_use]
    pub fn from(self, source: u16) -> Self {
        self.with(SOURCE, source)
    }

    /// The packet to another destination, below [`MAX_NODES`].
    #[inline(always)]
    #[must_use]
    pub fn to(self, destination: u16) -> Self {
        self.with(DESTINATION, destination)
    }

    /// The packet with another tag, below [`TAGS`].
    #[inline(always)]
    #[must_use]
    pub fn tagged(self, tag: u16) -> Self {
        self.with(TAG, tag)
    }

    pub(crate) fn with_flits(self, flits: u16) -> Self {
        self.with(FLITS, flits)
    }

    /// The message with its time of creation.
    #[inline(always)]
    #[must_use]
    pub fn created_at(mut self, time: Time) -> Self {
        self.detail = time.as_fs();
        self
    }

    /// The packet with a reduction, if its command [computes](Command::computes).
    #[must_use]
    pub fn reducing(self, Reduction { element, op, .. }: Reduction) -> Self {
        self.operating(element, AtomicOp::Reduce(op))
    }

    /// The packet with an operation, if its command can have that one. Only a [`Command::Atomic`]
    /// exchanges or compares.
    #[must_use]
    pub fn operating(mut self, element: Element, op: AtomicOp) -> Self {
        let applies = match op {
            AtomicOp::Reduce(_) => self.command().computes(),
            AtomicOp::Exchange | AtomicOp::CompareAndSwap => self.command() == Command::Atomic,
        };
        if applies {
            for ((low, width), code) in [(ELEMENT, element as u64), (OPERATION, op.code())] {
                self.detail = self.detail & !(((1 << width) - 1) << low) | code << low;
            }
        }
        self
    }

    /// The packet with, or without, its bytes.
    #[inline(always)]
    #[must_use]
    pub fn carrying(mut self, payload: Option<Payload>) -> Self {
        self.payload = payload;
        self
    }

    /// Whether a byte-enable flit must say which of its bytes count.
    #[inline]
    pub fn is_masked(&self) -> bool {
        let is_ragged = !(self.address | u64::from(self.length())).is_multiple_of(UNIT_BYTES);
        (is_ragged || self.detail & HOLES != 0) && self.command().stores()
    }

    /// If it is a store that skips some bytes between its first and its last, the ones that count:
    /// bit `n` stands for `address + n`. A packet that holds only a length knows of just those two.
    #[inline]
    pub fn enables(&self) -> Option<u128> {
        (self.detail & HOLES != 0 && self.command().stores()).then(|| {
            let known = self.payload.as_ref().and_then(|payload| payload.0.enables);
            known.unwrap_or(1 | 1 << (self.length() - 1))
        })
    }

    /// Its length in whole 16-byte units, from the start of the first.
    #[inline]
    pub fn units(&self) -> u64 {
        (self.address % UNIT_BYTES + u64::from(self.length())).div_ceil(UNIT_BYTES)
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (command, source, destination) = (self.command(), self.source(), self.destination());
        let (vc, tag, length, address) = (self.vc(), self.tag(), self.length(), self.address);
        write!(
            f,
            "{command:?} {source}->{destination} vc {vc} tag {tag} length {length} at {address:#x}"
        )
    }
}

/// How many flits each kind of packet takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The base-two logarithm of the units in a flit.
    unit_shift: u32,
    overhead: [u8; Command::ALL.len()],
    /// The data in each packet of a burst, and the flits that one flit of the link stands for.
    bursts: Option<(u64, u64)>,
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
        Self {
            unit_shift,
            bursts: None,
            overhead: std::array::from_fn(|code| Command::ALL[code].least_overhead()),
        }
    }

    /// Gives `command` this many header and extension flits.
    ///
    /// # Panics
    ///
    /// Unless `flits` is from [`Command::least_overhead`] to [`MAX_OVERHEAD`](Self::MAX_OVERHEAD).
    #[must_use]
    pub fn with_overhead(mut self, command: Command, flits: u8) -> Self {
        assert!((command.least_overhead()..=Self::MAX_OVERHEAD).contains(&flits));
        self.overhead[command as usize] = flits;
        self
    }

    /// Lets one record stand for a burst of packets of `packet_bytes` each, with all their flits, on
    /// links whose flit stands for `flit_scale` of these. Such a record has no data and no bit format.
    #[must_use]
    pub fn in_bursts(self, packet_bytes: u64, flit_scale: u64) -> Self {
        Self { bursts: Some((packet_bytes, flit_scale)), ..self }
    }

    /// A request or a response for `bytes`: one packet, or in a format of bursts one burst.
    #[inline]
    pub fn access(&self, command: Command, address: u64, bytes: u64) -> Packet {
        match self.bursts {
            None => self.packet(command, address, bytes as u16),
            Some(_) => self.burst(command, address, bytes, 1),
        }
    }

    /// The record for a burst of `bytes`, with one `command` for each `share` of its packets.
    pub fn burst(&self, command: Command, address: u64, bytes: u64, share: u64) -> Packet {
        let (packet_bytes, flit_scale) = self.bursts.unwrap_or((bytes, 1));
        let mut record = self.packet(command, address, command.acknowledges().into());
        let overhead = bytes.div_ceil(packet_bytes * share) * u64::from(record.flits());
        let data =
            if command.carries_data() { bytes.div_ceil(self.flit_bytes() as u64) } else { 0 };
        record.detail = bytes << BURST_SHIFT;
        record.with_flits((overhead + data).div_ceil(flit_scale) as u16)
    }

    /// The size of a flit.
    pub fn flit_bytes(&self) -> usize {
        (UNIT_BYTES as usize) << self.unit_shift
    }

    /// A packet of the right number of flits, on channel 0 from endpoint 0 to endpoint 0.
    #[inline]
    pub fn packet(&self, command: Command, address: u64, length: u16) -> Packet {
        let blank = Packet { fields: NonZeroU64::MIN, address, detail: 0, payload: None };
        let packet = blank.with(COMMAND, command as u8).with(LENGTH, length);
        let overhead = self.overhead[command as usize].max(1 + u8::from(address >= NEAR_ADDRESSES));
        let flits = u16::from(overhead) + u16::from(packet.is_masked()) + self.data_flits(&packet);
        packet.with(FLITS, flits)
    }

    /// A store of the bytes at `address + n` for each bit `n` of `enables`, taken from `data[n]` in
    /// a run that carries data. The packet reaches from the first of them to the last, and has a
    /// byte-enable flit unless they fill whole units.
    ///
    /// `None` unless `command` stores, `data` has those bytes, and there are some, all within
    /// [`MASKED_BYTES`] of the start of the first one's unit.
    pub fn masked_store(
        &self,
        command: Command,
        address: u64,
        enables: u128,
        data: Option<&[u8]>,
    ) -> Option<Packet> {
        let (first, last) = (enables.trailing_zeros(), enables.checked_ilog2()?);
        let (enables, length) = (enables >> first, last - first + 1);
        let mut packet = self.packet(command, address.checked_add(first.into())?, length as u16);
        if !command.stores() || packet.units() * UNIT_BYTES > MASKED_BYTES {
            return None;
        }
        let has_holes = enables.count_ones() < length;
        if has_holes {
            let flits = packet.flits() + u16::from(!packet.is_masked());
            packet = packet.with_flits(flits);
            packet.detail |= HOLES;
        }
        if let Some(data) = data {
            let bytes = data.get(first as usize..=last as usize)?.iter().enumerate();
            let bytes = bytes.map(|(n, &byte)| if enables >> n & 1 == 1 { byte } else { 0 });
            let data = Data { bytes: bytes.collect(), enables: has_holes.then_some(enables) };
            packet.payload = Some(Payload(Arc::new(data)));
        }
        Some(packet)
    }

    #[inline]
    pub(crate) fn data_flits(&self, packet: &Packet) -> u16 {
        let units = if packet.command().carries_data() { packet.units() } else { 0 };
        ((units + (1 << self.unit_shift) - 1) >> self.unit_shift) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_the_published_ones() {
        let flits =
            |command, address, length| Format::new(16).packet(command, address, length).flits();
        assert_eq!(flits(Command::Read, 0, 256), 1);
        assert_eq!(flits(Command::Write, 0, 256), 17);
        assert_eq!(flits(Command::Write, NEAR_ADDRESSES, 256), 18);
        assert_eq!(flits(Command::Write, 12, 8), 1 + 1 + 2);
        assert_eq!(flits(Command::WriteAck, 0, 4), 1);
        assert_eq!(Format::new(64).packet(Command::ReadResponse, 16, 80).flits(), 3);
    }

    #[test]
    fn holes_cost_one_flit_with_or_without_data() {
        let store = |address, enables, data| {
            let packet = Format::new(16).masked_store(Command::Write, address, enables, data)?;
            Some((packet.address, packet.length(), packet.flits()))
        };
        for data in [None, Some(&[7; 128][..])] {
            assert_eq!(store(0, u128::MAX, data), Some((0, 128, 1 + 8)));
            assert_eq!(store(0, u128::MAX - 2, data), Some((0, 128, 1 + 1 + 8)));
            assert_eq!(store(0, 0b101 << 31, data), Some((31, 3, 1 + 1 + 2)));
            assert_eq!([store(0, 0, data), store(1, u128::MAX, data)], [None; 2]);
        }
    }

    #[test]
    fn the_record_stays_small() {
        assert_eq!(size_of::<Option<Packet>>(), 32);
        assert!(Command::ALL.iter().enumerate().all(|(code, &command)| command as usize == code
            && Command::from_code(code as u64) == command));
    }
}
