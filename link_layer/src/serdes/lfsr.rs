//! Linear-feedback shift registers that step many bits at once, and the scrambler.

/// The sequence in which each bit is the xor of those `LONG` and `SHORT` places before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lfsr<const LONG: u32, const SHORT: u32> {
    /// The latest bits, the newest lowest.
    history: u64,
}

impl<const LONG: u32, const SHORT: u32> Lfsr<LONG, SHORT> {
    pub(super) fn after(history: u64) -> Self {
        Self { history }
    }

    /// The next `count` bits, at most `SHORT`, with the first of them highest.
    #[inline]
    pub(super) fn next(&mut self, count: u32) -> u64 {
        let taps = self.history >> (LONG - count) ^ self.history >> (SHORT - count);
        let bits = taps & ((1 << count) - 1);
        self.history = self.history << count | bits;
        bits
    }
}

const LONG: usize = 58;
const SHORT: usize = 39;

/// Adds the sequence of x^58 + x^39 + 1. It is its own inverse, and does not multiply errors.
// Squaring a polynomial over GF(2) only spreads its terms. So the sequence also follows the 64th
// power of this one: each word of it is the xor of the words 58 and 39 places before.
#[derive(Clone, Debug)]
pub struct Scrambler {
    /// A stretch of the sequence, and how much of it has been used.
    bytes: [u8; 8 * LONG],
    used: usize,
}

impl Default for Scrambler {
    fn default() -> Self {
        Self::new()
    }
}

impl Scrambler {
    /// The first bits of the fraction of pi. A sparse seed would start with long runs.
    const SEED: u64 = 0x243f_6a88_85a3_08d3;

    /// A scrambler at the start of a stream.
    pub fn new() -> Self {
        let mut register = Lfsr::<{ LONG as u32 }, { SHORT as u32 }>::after(Self::SEED);
        Self { bytes: std::array::from_fn(|_| register.next(8) as u8), used: 0 }
    }

    /// Scrambles, or descrambles, the next bytes of the stream, each from its top bit down.
    pub fn apply(&mut self, mut bytes: &mut [u8]) {
        while !bytes.is_empty() {
            if self.used == self.bytes.len() {
                self.advance();
            }
            let count = add(bytes, &self.bytes[self.used..]);
            self.used += count;
            bytes = &mut bytes[count..];
        }
    }

    /// Replaces the stretch with the next.
    fn advance(&mut self) {
        for at in 0..8 * SHORT {
            self.bytes[at] ^= self.bytes[at + 8 * (LONG - SHORT)];
        }
        let (new, old) = self.bytes.split_at_mut(8 * SHORT);
        add(old, new);
        self.used = 0;
    }
}

/// Adds `other` to `bytes` as far as both reach, and returns how far that is.
#[inline]
fn add(bytes: &mut [u8], other: &[u8]) -> usize {
    bytes.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
    bytes.len().min(other.len())
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;

    use super::*;

    #[test]
    fn the_scrambler_follows_its_polynomial_however_the_stream_is_cut() {
        let (mut scrambler, mut bytes) = (Scrambler::new(), [0u8; 2_000]);
        bytes.chunks_mut(7).for_each(|chunk| scrambler.apply(chunk));
        let bits = bytes.view_bits::<Msb0>();
        assert!((58..bits.len()).all(|at| bits[at] == bits[at - 58] ^ bits[at - 39]));
        assert!(bits.count_ones().abs_diff(8_000) < 300);
    }
}
