//! The errors of one direction of a link at `packet` fidelity. The next damaged slot is known
//! ahead, so clean flits cost one comparison.
//!
//! Slots are consumed in order, by being checked or skipped, and a consumed slot has no errors
//! left. Flit bits are numbered from the first bit of slot 0. Left out: a codeword with more than
//! 15 wrong symbols is always flagged, never corrected to another codeword.

mod blocks;
mod stripes;
mod tail;
#[cfg(test)]
mod tests;

use std::ops::{Range, RangeInclusive};

use nvlsim_rtl_model::Random;

use self::blocks::Blocks;
use self::stripes::Stripes;
use crate::{Coverage, LinkParams, MAX_LANES, Protocol};

/// What the receiver makes of a header and the payload that its CRC covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Clean,
    /// It has a bit for each lane that was hit.
    Detected(u8),
    Escaped,
}

/// What stands between the lanes' errors and the flits.
#[derive(Debug)]
enum Channel {
    Raw(Stripes),
    Fec(Box<Blocks>),
}

/// Random and scripted errors in every flit slot, idle or not.
#[derive(Debug)]
pub(crate) struct Noise {
    channel: Channel,
    protocol: Protocol,
    flit_bits: u64,
    /// A bit for each lane in use.
    live: u8,
    /// The slot from which each lane is stuck, or `u64::MAX`.
    stuck: [u64; MAX_LANES],
    /// The first slot that is not consumed.
    open: u64,
}

impl Noise {
    /// It has no lanes until [`Self::restart`].
    pub(crate) fn new(params: &LinkParams, random: Random) -> Self {
        let channel = match params.phy.fec_interleave {
            None => Channel::Raw(Stripes::new(&params.errors, 1, random)),
            Some(depth) => Channel::Fec(Box::new(Blocks::new(&params.errors, depth, random))),
        };
        let flit_bits = u64::from(params.flit_bytes) * 8;
        Self {
            channel,
            protocol: params.protocol.clone(),
            flit_bits,
            live: 0,
            stuck: [u64::MAX; MAX_LANES],
            open: 0,
        }
    }

    /// Forgets all that is pending, and goes on from `slot` on the lanes that have a bit in `lanes`.
    pub(crate) fn restart(&mut self, slot: u64, lanes: u8) {
        (self.open, self.live, self.stuck) = (slot, lanes, [u64::MAX; MAX_LANES]);
        let bit = self.first_bit(slot);
        match &mut self.channel {
            Channel::Raw(stripes) => stripes.restart(bit, lanes),
            Channel::Fec(blocks) => blocks.restart(bit, lanes),
        }
    }

    /// Flips a flit bit on the wire, unless its slot is consumed. With FEC this can fail a block,
    /// and so earlier slots too: skip those that have gone by first.
    pub(crate) fn flip(&mut self, bit: u64) {
        if bit >= self.first_bit(self.open) {
            match &mut self.channel {
                Channel::Raw(stripes) => stripes.flip(bit),
                Channel::Fec(blocks) => blocks.flip(bit),
            }
        }
    }

    /// Fails every flit from `slot` on, if `lane` is in use.
    pub(crate) fn stick(&mut self, slot: u64, lane: u8) {
        if let Some(from) = self.stuck.get_mut(usize::from(lane))
            && self.live >> lane & 1 == 1
        {
            *from = slot.min(*from);
        }
    }

    /// The first unconsumed slot that may be damaged, or `u64::MAX`.
    pub(crate) fn next_slot(&self) -> u64 {
        let bit = match &self.channel {
            Channel::Raw(stripes) => stripes.next_bit(0),
            Channel::Fec(blocks) => blocks.next_bit(),
        };
        let slot = if bit == u64::MAX { bit } else { bit / self.flit_bits };
        self.stuck.into_iter().fold(slot, u64::min).max(self.open)
    }

    /// Consumes the slots up to and including `last`, in a time that does not grow with their number.
    pub(crate) fn skip_through(&mut self, last: u64) {
        self.skip_to(last.saturating_add(1));
    }

    /// Consumes the slots up to the end of `slots`, and judges those in it, which one CRC covers.
    pub(crate) fn check(&mut self, slots: RangeInclusive<u64>) -> Verdict {
        let (first, last) = slots.into_inner();
        self.skip_to(first);
        let verdict = if self.next_slot() > last { Verdict::Clean } else { self.judge(last) };
        self.skip_through(last);
        verdict
    }

    fn first_bit(&self, slot: u64) -> u64 {
        slot.saturating_mul(self.flit_bits)
    }

    fn skip_to(&mut self, slot: u64) {
        if slot > self.open {
            self.open = slot;
            let bit = self.first_bit(slot);
            match &mut self.channel {
                Channel::Raw(stripes) => stripes.skip_to(bit),
                Channel::Fec(blocks) => blocks.skip_to(bit),
            }
        }
    }

    /// The verdict on the unconsumed slots up to `last`.
    fn judge(&mut self, last: u64) -> Verdict {
        let bits = self.first_bit(self.open)..self.first_bit(last + 1);
        let stuck = (0..MAX_LANES).filter(|&lane| self.stuck[lane] <= last);
        let stuck = stuck.fold(0, |lanes, lane| lanes | 1 << lane);
        let lanes = match &mut self.channel {
            Channel::Fec(blocks) => blocks.failed_lanes(bits),
            Channel::Raw(stripes) => {
                stripes.draw_to(bits.end);
                let flips = stripes.flips(bits.clone());
                let lanes = flips.clone().fold(0, |lanes, bit| lanes | stripes.lane_of(bit));
                if lanes != 0 && stuck == 0 && escapes(&self.protocol, flips, bits, self.flit_bits)
                {
                    return Verdict::Escaped;
                }
                lanes
            }
        };
        match lanes | stuck {
            0 => Verdict::Clean,
            lanes => Verdict::Detected(lanes),
        }
    }
}

/// Whether the receiver accepts the flits of `bits`, which one CRC covers, despite `flips`.
fn escapes(
    protocol: &Protocol,
    flips: impl Iterator<Item = u64>,
    bits: Range<u64>,
    flit_bits: u64,
) -> bool {
    let protocol = protocol.resized(flit_bits as u32 / 8, protocol.sequence_bits());
    let mut bytes = vec![0u8; (bits.end - bits.start) as usize / 8];
    for bit in flips.map(|bit| bit - bits.start) {
        bytes[bit as usize / 8] |= 0x80 >> (bit % 8);
    }
    protocol.order_bits(&mut bytes);
    let (payload, header) = match protocol.coverage() {
        Coverage::PreviousPayload => bytes.split_at(bytes.len() - protocol.flit_bytes()),
        Coverage::OwnPacket => (&bytes[protocol.flit_bytes()..], &bytes[..protocol.flit_bytes()]),
    };
    !protocol.detects(payload, header)
}
