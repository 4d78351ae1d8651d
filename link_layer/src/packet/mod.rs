//! Packets: one small record each, however many flits they fill.

mod congestion;
mod format;
mod payload;

use std::fmt;
use std::num::NonZeroU64;

use nvlsim_rtl_model::{Element, Reduction, Time};

pub use self::format::Format;
pub use self::payload::Payload;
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
/// The number of packets in a [burst](Format::in_bursts).
const BURST_PACKETS: Bits = (16, 16);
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

    /// The bytes of data that it carries. A [burst](Format::in_bursts) counts [`UNIT_BYTES`] for
    /// each of its record's flits of data.
    #[inline(always)]
    pub fn data_bytes(&self) -> u64 {
        self.get(LENGTH) * u64::from(self.command().carries_data())
    }

    /// If it stands for a [burst](Format::in_bursts) of packets, the bytes of them all.
    #[inline]
    pub fn burst_bytes(&self) -> Option<u64> {
        let bytes = self.detail >> BURST_SHIFT;
        (bytes != 0 && self.command() != Command::Message).then_some(bytes)
    }

    /// How many packets it stands for, which is 1 unless it is a burst.
    pub fn packets(&self) -> u64 {
        let (low, width) = BURST_PACKETS;
        self.burst_bytes().map_or(1, |_| self.detail >> low & ((1 << width) - 1))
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
            let known = self.payload.as_ref().and_then(Payload::enables);
            known.unwrap_or(1 | 1 << (self.length() - 1))
        })
    }

    /// Its length in whole 16-byte units, from the start of the first.
    #[inline]
    pub fn units(&self) -> u64 {
        (self.address % UNIT_BYTES + u64::from(self.length())).div_ceil(UNIT_BYTES)
    }

    /// What its header's `length` field holds.
    pub(crate) fn header_length(&self) -> u64 {
        if self.command().acknowledges() { self.length().into() } else { self.units() }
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
