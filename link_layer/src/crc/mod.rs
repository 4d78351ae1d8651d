//! A cyclic redundancy check of any width up to 64 bits, by tables that take eight bytes a step.
//!
//! The `crc` crate needs its parameters at compile time and takes only whole bytes. A protocol
//! file comes at run time, and a header without its CRC field may end inside a byte.

use std::fmt;
use std::sync::Arc;

/// What defines a CRC, as catalogues of them give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CrcParams {
    /// Its number of bits, from 1 to 64.
    pub width: u32,
    /// The polynomial without its leading term, and not reflected.
    pub polynomial: u64,
    /// What the register holds at the start.
    pub initial: u64,
    /// Each byte enters lowest bit first.
    pub reflect_in: bool,
    /// The register's bits are reversed at the end.
    pub reflect_out: bool,
    /// What the result is xored with, last of all.
    pub final_xor: u64,
}

impl Default for CrcParams {
    /// Koopman's CRC-25K/6. NVIDIA's polynomial is not public, and this one has the published
    /// strength: it detects any 5 bit errors in up to 4,072 bits, and any burst of up to 25.
    fn default() -> Self {
        Self {
            width: 25,
            polynomial: 0x172_313b,
            initial: 0x1ff_ffff,
            reflect_in: false,
            reflect_out: false,
            final_xor: 0,
        }
    }
}

/// A CRC with its tables. Cheap to clone.
#[derive(Clone)]
pub struct Crc {
    params: CrcParams,
    /// Entry `byte` of table `n` is what `byte` and `n` bytes of zeros leave in an empty register.
    tables: Arc<[[u64; 256]; 8]>,
}

impl Crc {
    /// `None` unless the width is from 1 to 64 and the values fit it.
    pub fn new(params: CrcParams) -> Option<Self> {
        let values = params.polynomial | params.initial | params.final_xor;
        if !(1..=64).contains(&params.width) || values.unbounded_shr(params.width) != 0 {
            return None;
        }
        let polynomial = params.polynomial << (64 - params.width);
        let mut tables = [[0; 256]; 8];
        for byte in 0..256 {
            let mut register = (byte as u64) << 56;
            for table in &mut tables {
                register = (0..8).fold(register, |register, _| shift(register, 0, polynomial));
                table[byte] = register;
            }
        }
        Some(Self { params, tables: Arc::new(tables) })
    }

    /// What defines it.
    pub fn params(&self) -> &CrcParams {
        &self.params
    }

    /// The CRC of `bytes`.
    pub fn checksum(&self, bytes: &[u8]) -> u64 {
        let mut register = self.start(self.params.initial);
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| register.take_word(word));
        rest.iter().for_each(|&byte| register.take_byte(byte, 0));
        register.value() ^ self.params.final_xor
    }

    pub(crate) fn start(&self, initial: u64) -> Register<'_> {
        Register { crc: self, bits: initial << (64 - self.params.width) }
    }
}

impl PartialEq for Crc {
    fn eq(&self, other: &Self) -> bool {
        self.params == other.params
    }
}

impl Eq for Crc {}

impl fmt::Debug for Crc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.params.fmt(f)
    }
}

/// Takes the lowest bit of `bit` into a register that is kept in the top bits of a word.
fn shift(register: u64, bit: u8, polynomial: u64) -> u64 {
    let feedback = (register >> 63 ^ u64::from(bit)) & 1;
    register << 1 ^ (feedback * polynomial)
}

/// A CRC that is under way.
pub(crate) struct Register<'a> {
    crc: &'a Crc,
    bits: u64,
}

impl Register<'_> {
    #[inline]
    pub(crate) fn take_word(&mut self, bytes: [u8; 8]) {
        let word = if self.crc.params.reflect_in {
            u64::from_le_bytes(bytes).reverse_bits()
        } else {
            u64::from_be_bytes(bytes)
        };
        let entries = self.crc.tables.iter().zip((self.bits ^ word).to_le_bytes());
        self.bits = entries.fold(0, |bits, (table, byte)| bits ^ table[usize::from(byte)]);
    }

    /// Takes the bits of `byte` that are not set in `skipped`.
    #[inline]
    pub(crate) fn take_byte(&mut self, byte: u8, skipped: u8) {
        let CrcParams { width, polynomial, reflect_in, .. } = self.crc.params;
        let [byte, skipped] =
            [byte, skipped].map(|bits| if reflect_in { bits.reverse_bits() } else { bits });
        if skipped == 0 {
            let top = (self.bits >> 56) as u8;
            self.bits = self.bits << 8 ^ self.crc.tables[0][usize::from(top ^ byte)];
        } else if skipped != u8::MAX {
            for bit in (0..8).rev().filter(|bit| skipped >> bit & 1 == 0) {
                self.bits = shift(self.bits, byte >> bit, polynomial << (64 - width));
            }
        }
    }

    /// The result, before the final xor.
    pub(crate) fn value(&self) -> u64 {
        let CrcParams { width, reflect_out, .. } = self.crc.params;
        if reflect_out { self.bits.reverse_bits() } else { self.bits >> (64 - width) }
    }
}

#[cfg(test)]
mod tests;
