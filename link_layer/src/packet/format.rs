//! The making of packets: how many flits each kind takes.

use std::num::NonZeroU64;

use super::{BURST_PACKETS, BURST_SHIFT, COMMAND, FLITS, HOLES, LENGTH, Payload};
use crate::{Command, MASKED_BYTES, NEAR_ADDRESSES, Packet, UNIT_BYTES};

/// How many flits each kind of packet takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The base-two logarithm of the units in a flit.
    unit_shift: u32,
    overhead: [u8; Command::ALL.len()],
    /// Addresses above this need an extension.
    last_near: u64,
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
            last_near: NEAR_ADDRESSES - 1,
            bursts: None,
            overhead: std::array::from_fn(|code| Command::ALL[code].least_overhead()),
        }
    }

    pub(crate) fn extending_above(self, last_near: u64) -> Self {
        Self { last_near, ..self }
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
        let packet_bytes = self.bursts.map_or(bytes, |(packet_bytes, _)| packet_bytes);
        self.burst_of(command, address, bytes, bytes.div_ceil(packet_bytes * share))
    }

    /// The record for a burst of `bytes` in so many `packets`.
    pub fn burst_of(&self, command: Command, address: u64, bytes: u64, packets: u64) -> Packet {
        let flit_scale = self.bursts.map_or(1, |(_, flit_scale)| flit_scale);
        let mut record = self.packet(command, address, command.acknowledges().into());
        let overhead = packets * u64::from(record.flits());
        let data =
            if command.carries_data() { bytes.div_ceil(self.flit_bytes() as u64) } else { 0 };
        record.detail = bytes << BURST_SHIFT | packets << BURST_PACKETS.0;
        if data > 0 {
            record = record.with(LENGTH, (data + flit_scale / 2) / flit_scale * UNIT_BYTES);
        }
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
        let overhead = self.overhead[command as usize].max(1 + u8::from(address > self.last_near));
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
            let bytes: Vec<u8> = bytes.collect();
            packet.payload = Some(Payload::new(&bytes, has_holes.then_some(enables)));
        }
        Some(packet)
    }

    /// The extension flits of `packet`, unless it has too few flits to be of this format.
    pub(crate) fn extensions(&self, packet: &Packet) -> Option<u16> {
        packet.flits().checked_sub(1 + u16::from(packet.is_masked()) + self.data_flits(packet))
    }

    #[inline]
    fn data_flits(&self, packet: &Packet) -> u16 {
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
