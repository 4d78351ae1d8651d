//! Linear-feedback shift registers that step many bits at once, and the scrambler made of one.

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

/// Adds the sequence of x^58 + x^39 + 1. It is its own inverse, and does not multiply errors.
#[derive(Clone, Debug)]
pub struct Scrambler(Lfsr<58, 39>);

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
        Self(Lfsr::after(Self::SEED))
    }

    /// Scrambles, or descrambles, the next bytes of the stream, each from its top bit down.
    pub fn apply(&mut self, bytes: &mut [u8]) {
        let (words, rest) = bytes.as_chunks_mut();
        for word in words {
            *word = (u32::from_be_bytes(*word) ^ self.0.next(32) as u32).to_be_bytes();
        }
        for byte in rest {
            *byte ^= self.0.next(8) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;

    use super::*;

    #[test]
    fn the_scrambler_follows_its_polynomial_however_the_stream_is_cut() {
        let (mut scrambler, mut bytes) = (Scrambler::new(), [0u8; 500]);
        bytes.chunks_mut(7).for_each(|chunk| scrambler.apply(chunk));
        let bits = bytes.view_bits::<Msb0>();
        assert!((58..bits.len()).all(|at| bits[at] == bits[at - 58] ^ bits[at - 39]));
        assert!(bits.count_ones().abs_diff(2_000) < 150);
    }
}
