//! Blocks of codewords that take turns symbol by symbol, so that they share a burst.

use super::{CODEWORD_SYMBOLS, DATA_SYMBOLS, decode, encode};

/// What decoding made of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// The symbols that were put right.
    pub corrected_symbols: u32,
    /// The codewords that were beyond correction, and are left as they came.
    pub failed_codewords: u32,
}

/// Codes blocks in which symbol `i` belongs to codeword `i % depth`.
#[derive(Clone, Copy, Debug)]
pub struct Interleaver {
    depth: usize,
}

impl Interleaver {
    /// For blocks of `depth` codewords.
    ///
    /// # Panics
    ///
    /// If `depth` is 0.
    pub fn new(depth: u32) -> Self {
        assert!(depth > 0, "a block needs a codeword");
        Self { depth: depth as usize }
    }

    /// The block of `data`: the data unchanged, and then the parity.
    ///
    /// # Panics
    ///
    /// Unless `data` has 514 symbols of 10 bits for each codeword.
    pub fn encode(&self, data: &[u16]) -> Vec<u16> {
        assert_eq!(data.len(), DATA_SYMBOLS * self.depth, "the data of one block");
        let mut block = vec![0; CODEWORD_SYMBOLS * self.depth];
        for index in 0..self.depth {
            self.scatter(&encode(&self.gather(data, index)), &mut block, index);
        }
        block
    }

    /// Corrects `block` as far as it can be.
    ///
    /// # Panics
    ///
    /// Unless `block` has 544 symbols of 10 bits for each codeword.
    pub fn decode(&self, block: &mut [u16]) -> Decoded {
        assert_eq!(block.len(), CODEWORD_SYMBOLS * self.depth, "one block");
        let mut decoded = Decoded::default();
        for index in 0..self.depth {
            let mut codeword = self.gather(block, index);
            match decode(&mut codeword) {
                None => decoded.failed_codewords += 1,
                Some(0) => {}
                Some(symbols) => {
                    decoded.corrected_symbols += symbols;
                    self.scatter(&codeword, block, index);
                }
            }
        }
        decoded
    }

    fn gather<const N: usize>(&self, block: &[u16], index: usize) -> [u16; N] {
        std::array::from_fn(|place| block[place * self.depth + index])
    }

    fn scatter(&self, codeword: &[u16], block: &mut [u16], index: usize) {
        for (place, &symbol) in codeword.iter().enumerate() {
            block[place * self.depth + index] = symbol;
        }
    }
}
