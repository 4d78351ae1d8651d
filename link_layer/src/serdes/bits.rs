//! Strings of bits in bytes, each from its top bit down, moved many at a time.

use std::ops::Range;

/// The `count` bits from `first` on, with the first highest. They must lie within eight bytes.
#[inline(always)]
pub(super) fn read(bytes: &[u8], first: usize, count: usize) -> u64 {
    debug_assert!(count > 0 && first % 8 + count <= 64 && first + count <= 8 * bytes.len());
    let bytes = &bytes[first / 8..];
    let word = match bytes.first_chunk() {
        Some(&word) => u64::from_be_bytes(word),
        None => short_word(bytes),
    };
    word << (first % 8) >> (64 - count)
}

#[cold]
fn short_word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word >> 8 | u64::from(byte) << 56)
}

/// The byte that starts `shift` bits, from 1 to 7, into `first`.
#[inline]
pub(super) fn straddle(first: u8, second: u8, shift: usize) -> u8 {
    first << (shift % 8) | second >> ((8 - shift) % 8)
}

/// A string that grows at its end.
#[derive(Default)]
pub(super) struct Bits {
    /// The last is filled up with zeros.
    bytes: Vec<u8>,
    len: usize,
}

impl Bits {
    pub(super) fn zeros(len: usize) -> Self {
        Self { bytes: vec![0; len.div_ceil(8)], len }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.len = 0;
    }

    /// Appends the `count` bits of `value`, highest first. They must end within eight bytes.
    pub(super) fn push(&mut self, value: u64, count: usize) {
        let odd = self.len % 8;
        debug_assert!(count > 0 && odd + count <= 64);
        let last = self.bytes.pop_if(|_| odd > 0).unwrap_or(0);
        let word = u64::from(last) << 56 | value << (64 - odd - count);
        self.bytes.extend_from_slice(&word.to_be_bytes());
        self.len += count;
        self.bytes.truncate(self.len.div_ceil(8));
    }

    /// Appends these bits of `source`.
    pub(super) fn extend(&mut self, source: &[u8], Range { mut start, end }: Range<usize>) {
        let head = (self.len.next_multiple_of(8) - self.len).min(end - start);
        if head > 0 {
            self.push(read(source, start, head), head);
            start += head;
        }
        let (whole, shift) = ((end - start) / 8, start % 8);
        let firsts = &source[start / 8..][..whole];
        if shift == 0 {
            self.bytes.extend_from_slice(firsts);
        } else {
            let pairs = firsts.iter().zip(&source[start / 8 + 1..]);
            self.bytes.extend(pairs.map(|(&first, &second)| straddle(first, second, shift)));
        }
        self.len += 8 * whole;
        start += 8 * whole;
        if start < end {
            self.push(read(source, start, end - start), end - start);
        }
    }

    /// Moves the whole bytes at its start to `out`.
    pub(super) fn take_bytes(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bytes[..self.len / 8]);
        self.bytes.drain(..self.len / 8);
        self.len %= 8;
    }
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;
    use nvlsim_rtl_model::Random;

    use super::*;

    #[test]
    fn bits_move_as_they_do_in_bitvec() {
        let mut random = Random::new(1, "bits");
        let source: Vec<u8> = (0..100).map(|_| random.bits() as u8).collect();
        let view = source.view_bits::<Msb0>();
        let (mut ours, mut taken) = (Bits::zeros(13), Vec::new());
        let mut theirs = bitvec![u8, Msb0; 0; 13];
        for longest in [3, 20, 57, 800].repeat(500) {
            let count = random.below(longest + 1) as usize;
            let first = random.below(801 - count as u64) as usize;
            let bits = &view[first..first + count];
            ours.extend(&source, first..first + count);
            theirs.extend_from_bitslice(bits);
            if (1..=57).contains(&count) {
                assert_eq!(read(&source, first, count), bits.load_be::<u64>());
                ours.push(bits.load_be(), count);
                theirs.extend_from_bitslice(bits);
            }
            if random.below(3) == 0 {
                ours.take_bytes(&mut taken);
            }
        }
        assert_eq!(8 * taken.len() + ours.len(), theirs.len());
        theirs.set_uninitialized(false);
        assert_eq!([&taken, ours.bytes()].concat(), theirs.as_raw_slice());
    }
}
