//! Cuts the stream of flits into blocks of interleaved codewords, and puts it together again.
//!
//! Blocks are counted from slot 0. A run that starts inside one takes the bits before it as zeros,
//! and does not send them. Data goes out as it comes, and the parity follows its block's last bit.

use std::ops::Range;

use super::bits::{Bits, read};
use crate::fec::{
    CODEWORD_SYMBOLS, DATA_SYMBOLS, Decoded, GROUP_SYMBOLS, Interleaver, PARITY_SYMBOLS, Parity,
    SYMBOL_BITS, pack, parity_groups, unpack,
};
use crate::{CODEWORD_BITS, Phy};

/// The block that is being collected, and the output that does not yet fill a byte.
struct Collector {
    depth: usize,
    data_bits: usize,
    all_bits: usize,
    block: Bits,
    out: Bits,
}

impl Collector {
    fn new(phy: &Phy, first_bit: u64) -> Option<Self> {
        let depth = phy.fec_interleave?;
        let [data_bits, all_bits] = <[u64; 2]>::from(CODEWORD_BITS).map(|n| n * u64::from(depth));
        Some(Self {
            depth: depth as usize,
            data_bits: data_bits as usize,
            all_bits: all_bits as usize,
            block: Bits::zeros((first_bit % data_bits) as usize),
            out: Bits::default(),
        })
    }

    /// Packs the symbols at `places` of one of the block's codewords.
    #[inline(always)]
    fn group(&self, codeword: usize, places: Range<usize>) -> u64 {
        let (bytes, depth) = (self.block.bytes(), self.depth);
        let symbol = |place| read(bytes, (place * depth + codeword) * SYMBOL_BITS, SYMBOL_BITS);
        places.fold(0, |group, place| group << SYMBOL_BITS | symbol(place))
    }

    /// The same, in one move, if the block has one codeword.
    #[inline(always)]
    fn adjacent(&self, places: Range<usize>) -> u64 {
        // A group starts at a byte or in the middle of one, so eight bytes hold it.
        read(self.block.bytes(), places.start * SYMBOL_BITS, places.len() * SYMBOL_BITS)
    }

    /// The parity that the data of `codeword` should have.
    fn parity(&self, codeword: usize) -> Parity {
        if self.depth == 1 {
            parity_groups(|places| self.adjacent(places))
        } else {
            parity_groups(|places| self.group(codeword, places))
        }
    }

    /// Whether every codeword of the block has that parity, and so has no error to find.
    fn is_clean(&self) -> bool {
        (0..self.depth).all(|codeword| {
            let firsts = (DATA_SYMBOLS..CODEWORD_SYMBOLS).step_by(GROUP_SYMBOLS);
            let received = firsts.map(|first| self.group(codeword, first..first + GROUP_SYMBOLS));
            received.eq(self.parity(codeword))
        })
    }

    /// Corrects the block as far as it can be.
    #[cold]
    fn correct(&mut self) -> Decoded {
        let firsts = (0..self.all_bits / SYMBOL_BITS).map(|symbol| symbol * SYMBOL_BITS);
        let symbols = firsts.map(|first| read(self.block.bytes(), first, SYMBOL_BITS) as u16);
        let mut symbols = Vec::from_iter(symbols);
        let decoded = Interleaver::new(self.depth as u32).decode(&mut symbols);
        self.block.clear();
        for four in symbols.chunks_exact(4) {
            self.block.push(pack(four), 4 * SYMBOL_BITS);
        }
        decoded
    }
}

pub(super) struct BlockEncoder {
    collector: Collector,
    /// That of each codeword of the last block.
    parities: Vec<Parity>,
}

impl BlockEncoder {
    /// The encoder for a run that starts at flit bit `first_bit`, if `phy` has FEC.
    pub(super) fn new(phy: &Phy, first_bit: u64) -> Option<Self> {
        Some(Self { collector: Collector::new(phy, first_bit)?, parities: Vec::new() })
    }

    /// Appends `wire` to `coded`, with the parity of `sent`. They differ by scripted flips.
    pub(super) fn encode(&mut self, sent: &[u8], wire: &[u8], coded: &mut Vec<u8>) {
        let (mut start, all) = (0, 8 * sent.len());
        while start < all {
            let Collector { data_bits, block, out, .. } = &mut self.collector;
            let end = all.min(start + *data_bits - block.len());
            block.extend(sent, start..end);
            out.extend(wire, start..end);
            start = end;
            if block.len() == *data_bits {
                self.close_block();
            }
        }
        self.collector.out.take_bytes(coded);
    }

    fn close_block(&mut self) {
        let Self { collector, parities } = self;
        parities.clear();
        parities.extend((0..collector.depth).map(|codeword| collector.parity(codeword)));
        collector.block.clear();
        for group in 0..PARITY_SYMBOLS / GROUP_SYMBOLS {
            if let [only] = &parities[..] {
                collector.out.push(only[group], GROUP_SYMBOLS * SYMBOL_BITS);
                continue;
            }
            for place in 0..GROUP_SYMBOLS {
                for parity in &*parities {
                    collector.out.push(unpack(parity[group])[place].into(), SYMBOL_BITS);
                }
            }
        }
    }
}

/// What became of one block.
pub(super) struct Outcome {
    /// Its flit bits, counted from slot 0.
    pub(super) bits: Range<u64>,
    /// The coded bytes of the run up to its end.
    pub(super) coded_end: u64,
    pub(super) decoded: Decoded,
}

pub(super) struct BlockDecoder {
    collector: Collector,
    /// The first flit bit that has not been decoded.
    next_bit: u64,
    coded_bits: u64,
}

impl BlockDecoder {
    /// The decoder for a run that starts at flit bit `first_bit`, if `phy` has FEC.
    pub(super) fn new(phy: &Phy, first_bit: u64) -> Option<Self> {
        Some(Self {
            collector: Collector::new(phy, first_bit)?,
            next_bit: first_bit,
            coded_bits: 0,
        })
    }

    /// The parity bits that are sent between two flit bits.
    pub(super) fn parity_between(&self, first: u64, last: u64) -> u64 {
        let (data, all) = (self.collector.data_bits as u64, self.collector.all_bits as u64);
        (last / data - first / data) * (all - data)
    }

    /// Appends to `flits` the data of each block that `coded` completes, and reports it.
    pub(super) fn decode(
        &mut self,
        coded: &[u8],
        flits: &mut Vec<u8>,
        mut report: impl FnMut(Outcome),
    ) {
        let (collector, mut start, all) = (&mut self.collector, 0, 8 * coded.len());
        while start < all {
            let end = all.min(start + collector.all_bits - collector.block.len());
            collector.block.extend(coded, start..end);
            self.coded_bits += (end - start) as u64;
            start = end;
            if collector.block.len() == collector.all_bits {
                let decoded =
                    if collector.is_clean() { Decoded::default() } else { collector.correct() };
                let Collector { data_bits, block, out, .. } = collector;
                let data = (self.next_bit % *data_bits as u64) as usize..*data_bits;
                let bits = self.next_bit..self.next_bit + data.len() as u64;
                out.extend(block.bytes(), data);
                block.clear();
                self.next_bit = bits.end;
                report(Outcome { bits, coded_end: self.coded_bits.div_ceil(8), decoded });
            }
        }
        collector.out.take_bytes(flits);
    }
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;
    use nvlsim_rtl_model::Random;

    use super::*;

    /// Whole blocks of `data` with their parity, by way of their symbols.
    fn coded_by_symbols(depth: u32, data: &BitSlice<u8, Msb0>) -> BitVec<u8, Msb0> {
        let symbols = Vec::from_iter(data.chunks_exact(SYMBOL_BITS).map(|it| it.load_be()));
        let blocks = symbols.chunks_exact(DATA_SYMBOLS * depth as usize);
        let symbols = blocks.flat_map(|block| Interleaver::new(depth).encode(block));
        symbols.flat_map(|it| (0..SYMBOL_BITS).rev().map(move |bit| it >> bit & 1 == 1)).collect()
    }

    #[test]
    fn packed_blocks_are_those_of_the_interleaver_and_errors_anywhere_are_corrected() {
        let mut random = Random::new(1, "blocks");
        for (depth, skipped) in (1..=8).flat_map(|depth| [(depth, 0), (depth, 48)]) {
            let phy = Phy { fec_interleave: Some(depth), ..Phy::default() };
            let mut data = vec![0; 4 * 5140 * depth as usize / 8];
            data[skipped..].fill_with(|| random.bits() as u8);
            let mut encoder = BlockEncoder::new(&phy, 8 * skipped as u64).unwrap();
            let mut coded = Vec::new();
            data[skipped..].chunks(80).for_each(|sent| encoder.encode(sent, sent, &mut coded));
            assert_eq!(coded, coded_by_symbols(depth, data.view_bits()).as_raw_slice()[skipped..]);

            // The first bit of the run, and the last bit of the third block's parity.
            coded[0] ^= 0x80;
            coded[3 * 680 * depth as usize - skipped - 1] ^= 1;
            let mut decoder = BlockDecoder::new(&phy, 8 * skipped as u64).unwrap();
            let (mut flits, mut corrected) = (Vec::new(), Vec::new());
            for word in coded.chunks(77) {
                decoder.decode(word, &mut flits, |it| corrected.push(it.decoded.corrected_symbols));
            }
            assert_eq!((&flits[..], &corrected[..]), (&data[skipped..], &[1, 0, 1, 0][..]));
        }
    }
}
