//! Cuts the stream of flits into blocks of interleaved codewords, and puts it together again.
//!
//! Blocks are counted from slot 0. A run that starts inside one takes the bits before it as zeros,
//! and does not send them. Data goes out as it comes, and the parity follows its block's last bit.

use std::ops::Range;

use bitvec::prelude::*;

use crate::fec::{Decoded, Interleaver};
use crate::{CODEWORD_BITS, Phy};

const SYMBOL_BITS: usize = 10;

type Bits = BitVec<u8, Msb0>;

fn to_symbols(bits: &Bits) -> Vec<u16> {
    let bytes = bits.as_raw_slice();
    let symbol = |first: usize| {
        let pair = u16::from_be_bytes([bytes[first / 8], bytes[first / 8 + 1]]);
        pair << (first % 8) >> (16 - SYMBOL_BITS)
    };
    (0..bits.len()).step_by(SYMBOL_BITS).map(symbol).collect()
}

fn to_bits(symbols: &[u16]) -> Bits {
    let mut bits = Bits::repeat(false, symbols.len() * SYMBOL_BITS);
    bits.chunks_mut(SYMBOL_BITS).zip(symbols).for_each(|(bits, &symbol)| bits.store_be(symbol));
    bits
}

/// Moves the whole bytes at the start of `bits` to `out`.
fn take_bytes(bits: &mut Bits, out: &mut Vec<u8>) {
    let (whole, odd) = (bits.len() / 8, bits.len() % 8);
    let bytes = bits.as_raw_mut_slice();
    out.extend_from_slice(&bytes[..whole]);
    if odd > 0 {
        bytes[0] = bytes[whole];
    }
    bits.truncate(odd);
}

/// The block that is being collected, and the output that does not yet fill a byte.
struct Collector {
    code: Interleaver,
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
            code: Interleaver::new(depth),
            data_bits: data_bits as usize,
            all_bits: all_bits as usize,
            block: Bits::repeat(false, (first_bit % data_bits) as usize),
            out: Bits::new(),
        })
    }
}

pub(super) struct BlockEncoder(Collector);

impl BlockEncoder {
    /// The encoder for a run that starts at flit bit `first_bit`, if `phy` has FEC.
    pub(super) fn new(phy: &Phy, first_bit: u64) -> Option<Self> {
        Collector::new(phy, first_bit).map(Self)
    }

    /// Appends `wire` to `coded`, with the parity of `sent`. They differ by scripted flips.
    pub(super) fn encode(&mut self, sent: &[u8], wire: &[u8], coded: &mut Vec<u8>) {
        let Collector { code, data_bits, block, out, .. } = &mut self.0;
        let (mut sent, mut wire) = (sent.view_bits::<Msb0>(), wire.view_bits::<Msb0>());
        while !sent.is_empty() {
            let count = sent.len().min(*data_bits - block.len());
            block.extend_from_bitslice(&sent[..count]);
            out.extend_from_bitslice(&wire[..count]);
            (sent, wire) = (&sent[count..], &wire[count..]);
            if block.len() == *data_bits {
                let symbols = code.encode(&to_symbols(block));
                out.extend_from_bitslice(&to_bits(&symbols[*data_bits / SYMBOL_BITS..]));
                block.clear();
            }
        }
        take_bytes(out, coded);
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
        let Collector { code, data_bits, all_bits, block, out } = &mut self.collector;
        let mut coded = coded.view_bits::<Msb0>();
        while !coded.is_empty() {
            let count = coded.len().min(*all_bits - block.len());
            block.extend_from_bitslice(&coded[..count]);
            coded = &coded[count..];
            self.coded_bits += count as u64;
            if block.len() == *all_bits {
                let mut symbols = to_symbols(block);
                let decoded = code.decode(&mut symbols);
                if decoded.corrected_symbols > 0 {
                    *block = to_bits(&symbols);
                }
                let data = &block[(self.next_bit % *data_bits as u64) as usize..*data_bits];
                out.extend_from_bitslice(data);
                let bits = self.next_bit..self.next_bit + data.len() as u64;
                self.next_bit = bits.end;
                report(Outcome { bits, coded_end: self.coded_bits.div_ceil(8), decoded });
                block.clear();
            }
        }
        take_bytes(out, flits);
    }
}
