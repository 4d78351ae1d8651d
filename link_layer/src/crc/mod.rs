//! A cyclic redundancy check of any width up to 64 bits, by tables that take 8 or 16 bytes a step.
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
    tables: Arc<Tables>,
}

/// Entry `byte` of table `n` is what `byte` and `n` bytes of zeros leave in an empty register.
enum Tables {
    /// The top halves, where a CRC of up to 32 bits lies. Twice as many tables take the same room.
    Narrow([[u32; 256]; 16]),
    Wide([[u64; 256]; 8]),
}

impl Crc {
    /// `None` unless the width is from 1 to 64 and the values fit it.
    pub fn new(params: CrcParams) -> Option<Self> {
        let values = params.polynomial | params.initial | params.final_xor;
        if !(1..=64).contains(&params.width) || values.unbounded_shr(params.width) != 0 {
            return None;
        }
        let polynomial = params.polynomial << (64 - params.width);
        let mut tables = [[0u64; 256]; 16];
        for byte in 0..256 {
            let mut register = (byte as u64) << 56;
            for table in &mut tables {
                register = (0..8).fold(register, |register, _| shift(register, polynomial));
                table[byte] = register;
            }
        }
        let tables = if params.width <= 32 {
            Tables::Narrow(tables.map(|table| table.map(|entry| (entry >> 32) as u32)))
        } else {
            Tables::Wide(std::array::from_fn(|n| tables[n]))
        };
        Some(Self { params, tables: Arc::new(tables) })
    }

    /// What defines it.
    pub fn params(&self) -> &CrcParams {
        &self.params
    }

    /// The CRC of `bytes`.
    pub fn checksum(&self, bytes: &[u8]) -> u64 {
        let mut register = self.start(self.params.initial);
        register.take(bytes);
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

/// Takes a zero into a register that is kept in the top bits of a word.
fn shift(register: u64, polynomial: u64) -> u64 {
    register << 1 ^ ((register >> 63) * polynomial)
}

/// Takes 16 bytes into a narrow register. Only the first four wait for its last value.
#[inline]
fn take_block(tables: &[[u32; 256]; 16], register: u32, block: &[u8; 16]) -> u32 {
    let entry = |at: usize, byte: u8| tables[15 - at][usize::from(byte)];
    let rest = (4..16).fold(0, |sum, at| sum ^ entry(at, block[at]));
    (0..4).fold(rest, |sum, at| sum ^ entry(at, block[at] ^ register.to_be_bytes()[at]))
}

/// A CRC that is under way.
pub(crate) struct Register<'a> {
    crc: &'a Crc,
    bits: u64,
}

impl Register<'_> {
    #[inline]
    pub(crate) fn take(&mut self, mut bytes: &[u8]) {
        if let (Tables::Narrow(tables), false) = (&*self.crc.tables, self.crc.params.reflect_in) {
            let (blocks, rest) = bytes.as_chunks();
            let register = (self.bits >> 32) as u32;
            let register = blocks.iter().fold(register, |it, block| take_block(tables, it, block));
            (self.bits, bytes) = (u64::from(register) << 32, rest);
        }
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.take_word(word));
        rest.iter().for_each(|&byte| self.take_byte(byte));
    }

    #[inline]
    pub(crate) fn take_word(&mut self, bytes: [u8; 8]) {
        self.bits = self.reduce(self.bits ^ self.in_order(bytes));
    }

    /// Takes the bits of `bytes` that are not set in `skipped`, a run of them at a time.
    #[inline]
    pub(crate) fn take_except(&mut self, bytes: [u8; 8], skipped: [u8; 8]) {
        let (mut word, mut kept) = (self.in_order(bytes), !self.in_order(skipped));
        while kept != 0 {
            let gap = kept.leading_zeros();
            (word, kept) = (word << gap, kept << gap);
            let run = kept.leading_ones();
            self.bits =
                self.bits.unbounded_shl(run) ^ self.reduce((self.bits ^ word) >> (64 - run));
            (word, kept) = (word.unbounded_shl(run), kept.unbounded_shl(run));
        }
    }

    fn take_byte(&mut self, byte: u8) {
        let top = (self.bits ^ self.in_order([byte; 8])) >> 56;
        self.bits = self.bits << 8 ^ self.reduce(top);
    }

    /// The bits of `bytes`, with the first to enter highest.
    #[inline]
    fn in_order(&self, bytes: [u8; 8]) -> u64 {
        if self.crc.params.reflect_in {
            u64::from_le_bytes(bytes).reverse_bits()
        } else {
            u64::from_be_bytes(bytes)
        }
    }

    /// What `word` leaves in an empty register.
    #[inline]
    fn reduce(&self, word: u64) -> u64 {
        fn sum<T: Copy + Into<u64>>(tables: &[[T; 256]], word: u64) -> u64 {
            let entries = tables.iter().zip(word.to_le_bytes());
            entries.fold(0, |bits, (table, byte)| bits ^ table[usize::from(byte)].into())
        }
        match &*self.crc.tables {
            Tables::Narrow(tables) => sum(tables, word) << 32,
            Tables::Wide(tables) => sum(tables, word),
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
