//! Which FEC blocks fail, found without running the decoder.
//!
//! Under independent errors the next failed block is drawn directly. Bursts and scripted flips are
//! laid out on the coded stream, parity included, and each codeword's wrong symbols are counted.

use std::ops::Range;

use nvlsim_rtl_model::{Geometric, Random};

use super::stripes::Stripes;
use super::tail::{any_of, codeword_failure};
use crate::fec::{CODEWORD_SYMBOLS, CORRECTABLE_SYMBOLS};
use crate::{CODEWORD_BITS, ErrorModel};

const SYMBOL_BITS: u64 = crate::fec::SYMBOL_BITS as u64;

/// The blocks of one direction. Callers count in flit bits.
#[derive(Debug)]
pub(super) struct Blocks {
    depth: u64,
    /// The flit bits and all the bits of a block.
    data_bits: u64,
    coded_bits: u64,
    /// The coded stream. It has random errors of its own only if there are bursts.
    stripes: Stripes,
    random: Random,
    /// The gaps between the blocks that independent errors fail, and the symbols that they hit.
    failures: Geometric,
    symbol_errors: Geometric,
    /// The next block that independent errors fail, or `u64::MAX`.
    next_failure: u64,
    /// The blocks before this one are gone, or known to be corrected.
    doubtful: u64,
    /// The last block whose independent errors were laid out in `stripes`.
    laid_out: Option<u64>,
}

impl Blocks {
    pub(super) fn new(model: &ErrorModel, depth: u32, mut random: Random) -> Self {
        let has_bursts = model.bursts.is_some_and(|bursts| bursts.rate > 0.0);
        let (counted, ber) =
            if has_bursts { (*model, 0.0) } else { (ErrorModel::default(), model.ber) };
        let depth = u64::from(depth);
        Self {
            depth,
            data_bits: depth * CODEWORD_BITS.0,
            coded_bits: depth * CODEWORD_BITS.1,
            stripes: Stripes::new(&counted, SYMBOL_BITS, Random::new(random.bits(), "stripes")),
            random,
            failures: Geometric::new(any_of(depth, codeword_failure(ber))),
            symbol_errors: Geometric::new(any_of(SYMBOL_BITS, ber)),
            next_failure: u64::MAX,
            doubtful: 0,
            laid_out: None,
        }
    }

    /// Starts afresh with the block that holds `bit`, on the lanes that have a bit in `live`.
    pub(super) fn restart(&mut self, bit: u64, live: u8) {
        let block = bit / self.data_bits;
        self.stripes.restart(self.start_of(block), live);
        (self.doubtful, self.laid_out) = (block, None);
        self.draw_failure(block);
    }

    pub(super) fn flip(&mut self, bit: u64) {
        let block = bit / self.data_bits;
        self.stripes.flip(self.start_of(block).saturating_add(bit % self.data_bits));
        self.doubtful = self.doubtful.min(block);
    }

    /// The first bit of the first block that may fail, or `u64::MAX`.
    pub(super) fn next_bit(&self) -> u64 {
        let hit = self.stripes.next_bit(self.start_of(self.doubtful));
        let hit = if hit == u64::MAX { hit } else { hit / self.coded_bits };
        hit.min(self.next_failure).saturating_mul(self.data_bits)
    }

    /// Drops the blocks that end before `bit`.
    pub(super) fn skip_to(&mut self, bit: u64) {
        let block = bit / self.data_bits;
        self.stripes.skip_to(self.start_of(block));
        if self.next_failure < block {
            self.draw_failure(block);
        }
    }

    /// The lanes hit in the failed codewords of the blocks that overlap `bits`, as a mask. A failure
    /// that was drawn directly is charged to every lane. Drops all but the last of those blocks.
    pub(super) fn failed_lanes(&mut self, bits: Range<u64>) -> u8 {
        let mut lanes = 0;
        for block in bits.start / self.data_bits..bits.end.div_ceil(self.data_bits) {
            self.skip_to(block * self.data_bits);
            if block == self.next_failure {
                lanes |= self.stripes.live();
            } else if self.next_bit() <= block * self.data_bits {
                let hit = self.count(block);
                self.doubtful = block + u64::from(hit == 0);
                lanes |= hit;
            }
        }
        lanes
    }

    /// Where `block` starts in the coded stream.
    fn start_of(&self, block: u64) -> u64 {
        block.saturating_mul(self.coded_bits)
    }

    fn draw_failure(&mut self, from: u64) {
        self.next_failure = from.saturating_add(self.failures.gap(&mut self.random));
    }

    /// Counts the wrong symbols of `block`, and gives the lanes hit in its failed codewords.
    fn count(&mut self, block: u64) -> u8 {
        let bits = self.start_of(block)..self.start_of(block + 1);
        self.stripes.draw_to(bits.end);
        if self.laid_out.replace(block) != Some(block) {
            self.lay_out_independent_errors(bits.start);
        }
        let mut codewords = vec![(0, 0); self.depth as usize];
        let mut previous = None;
        for bit in self.stripes.flips(bits) {
            let symbol = bit / SYMBOL_BITS;
            if previous.replace(symbol) != Some(symbol) {
                let (wrong, lanes) = &mut codewords[(symbol % self.depth) as usize];
                *wrong += 1;
                *lanes |= self.stripes.lane_of(bit);
            }
        }
        let failed = codewords.into_iter().filter(|&(wrong, _)| wrong > CORRECTABLE_SYMBOLS);
        failed.fold(0, |all, (_, lanes)| all | lanes)
    }

    /// Draws the errors that scripted flips add to. The block is known to survive these alone.
    fn lay_out_independent_errors(&mut self, start: u64) {
        for codeword in 0..self.depth {
            let mut place = 0u64;
            for _ in 0..CORRECTABLE_SYMBOLS {
                place = place.saturating_add(self.symbol_errors.gap(&mut self.random));
                if place >= CODEWORD_SYMBOLS as u64 {
                    break;
                }
                let symbol = start + (place * self.depth + codeword) * SYMBOL_BITS;
                self.stripes.flip(symbol + self.random.below(SYMBOL_BITS));
                place += 1;
            }
        }
    }
}
