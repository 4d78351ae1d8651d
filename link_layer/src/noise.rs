//! Bit errors at `packet` fidelity. The gap to the next error is drawn ahead, so clean flits cost
//! one comparison.

use std::ops::RangeInclusive;

use nvlsim_rtl_model::{Geometric, Random};

use crate::codec::leading_word;
use crate::detects;

/// What the receiver's CRC makes of a header and the payload before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Clean,
    Detected,
    Escaped,
}

/// Independent errors on the bits of every flit slot, idle or not.
#[derive(Debug)]
pub(crate) struct Noise {
    gaps: Geometric,
    random: Random,
    flit_bits: u64,
    /// Where the next error falls.
    slot: u64,
    bit: u64,
}

impl Noise {
    pub(crate) fn new(ber: f64, flit_bytes: u32, random: Random) -> Self {
        let flit_bits = u64::from(flit_bytes) * 8;
        let mut noise = Self { gaps: Geometric::new(ber), random, flit_bits, slot: 0, bit: 0 };
        noise.draw_from(0);
        noise
    }

    /// The slot of the next error, or `u64::MAX`.
    pub(crate) fn next_slot(&self) -> u64 {
        self.slot
    }

    /// Finds the first error at or after bit `first` of the current slot.
    fn draw_from(&mut self, first: u64) {
        match self.gaps.gap(&mut self.random).checked_add(first).filter(|&bit| bit != u64::MAX) {
            Some(bit) => {
                self.slot = self.slot.saturating_add(bit / self.flit_bits);
                self.bit = bit % self.flit_bits;
            }
            None => self.slot = u64::MAX,
        }
    }

    /// Drops the errors up to and including slot `last`.
    pub(crate) fn skip_through(&mut self, last: u64) {
        while self.slot <= last {
            self.draw_from(self.bit + 1);
        }
    }

    /// Takes the errors in `slots`, of which the last is a header, and puts them through the CRC.
    pub(crate) fn check(&mut self, slots: RangeInclusive<u64>) -> Verdict {
        let (first, last) = slots.into_inner();
        if self.slot > last {
            return Verdict::Clean;
        }
        let flit_bytes = self.flit_bits as usize / 8;
        let mut flips = vec![0u8; (last - first + 1) as usize * flit_bytes];
        while self.slot <= last {
            let bit = (self.slot - first) * self.flit_bits + self.bit;
            flips[bit as usize / 8] ^= 0x80 >> (bit % 8);
            self.draw_from(self.bit + 1);
        }
        let (payload, header) = flips.split_at(flips.len() - flit_bytes);
        // A header fills the first 16 bytes of its flit. The rest must be zero.
        let padding_is_hit = header[size_of::<u128>()..].iter().any(|&byte| byte != 0);
        if padding_is_hit || detects(payload, leading_word(header)) {
            Verdict::Detected
        } else {
            Verdict::Escaped
        }
    }
}
