//! FST's numbers, strings and compressions. Each gives `None` for bytes that are not what it reads.

use std::io::Read;

use flate2::bufread::{GzDecoder, ZlibDecoder};

/// The most that one part of a file may unpack to. Writers end a block long before this.
pub(super) const LARGEST_PART: u64 = 1 << 31;

/// What is left to read of some bytes.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn word(&mut self) -> Option<u64> {
        self.take(8)?.try_into().ok().map(u64::from_be_bytes)
    }

    /// An unsigned LEB128 number.
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// A signed LEB128 number.
    pub fn signed_varint(&mut self) -> Option<i64> {
        let before = self.0.len();
        let value = self.varint()?;
        let spare = 64_usize.saturating_sub(7 * (before - self.0.len()));
        Some((value << spare).cast_signed() >> spare)
    }

    /// A string that ends in a zero.
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let text = self.take(self.0.iter().position(|&byte| byte == 0)?)?;
        self.byte().map(|_| text)
    }
}

/// Memory is taken as bytes come out, so a damaged `length` costs nothing.
fn drain(decoder: impl Read, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.take(length.min(LARGEST_PART) + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 == length).then_some(bytes)
}

pub(super) fn zlib(packed: &[u8], length: u64) -> Option<Vec<u8>> {
    drain(ZlibDecoder::new(packed), length)
}

/// Tables are stored as they are if packing does not shorten them.
pub(super) fn table(packed: Vec<u8>, length: u64) -> Option<Vec<u8>> {
    if packed.len() as u64 == length { Some(packed) } else { zlib(&packed, length) }
}

pub(super) fn gzip(packed: &[u8], length: u64) -> Option<Vec<u8>> {
    drain(GzDecoder::new(packed), length)
}

pub(super) fn lz4(packed: &[u8], length: u64) -> Option<Vec<u8>> {
    // No byte of LZ4 stands for more than 255.
    if length > LARGEST_PART.min(255 * packed.len() as u64) {
        return None;
    }
    lz4_flex::decompress(packed, length as usize).ok().filter(|bytes| bytes.len() as u64 == length)
}

/// FastLZ, whose first byte says which of its two levels follows.
pub(super) fn fastlz(packed: &[u8], length: u64) -> Option<Vec<u8>> {
    let mut input = Bytes(packed);
    let first = input.byte()?;
    let is_level_2 = first >> 5 == 1;
    let (mut bytes, mut next) = (Vec::new(), Some(first & 31));
    while let Some(control) = next {
        let (mut count, high) = (usize::from(control >> 5), usize::from(control & 31));
        if count == 0 {
            bytes.extend_from_slice(input.take(high + 1)?);
        } else {
            let mut has_more = count == 7;
            while has_more {
                let more = input.byte()?;
                count += usize::from(more);
                has_more = is_level_2 && more == 255;
            }
            let mut distance = high << 8 | usize::from(input.byte()?);
            if is_level_2 && distance == 0x1fff {
                distance += usize::from(u16::from_be_bytes([input.byte()?, input.byte()?]));
            }
            let from = bytes.len().checked_sub(distance + 1)?;
            if (bytes.len() + count + 2) as u64 > length.min(LARGEST_PART) {
                return None;
            }
            (from..from + count + 2).for_each(|index| bytes.push(bytes[index]));
        }
        next = input.byte();
    }
    (bytes.len() as u64 == length).then_some(bytes)
}
