//! The flipped bits of a stream that is dealt out to the live lanes in turn, a stripe at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use nvlsim_rtl_model::Random;

use crate::errors::BitErrors;
use crate::{ErrorModel, MAX_LANES};

#[derive(Debug)]
struct Lane {
    /// Its bit in a mask of lanes.
    mask: u8,
    errors: BitErrors,
    /// How many of the lane's own bits `errors` has covered.
    drawn: u64,
    /// The bit of the stream up to which the lane is clean, or `u64::MAX`.
    next: u64,
    /// That bit is flipped. Otherwise a burst starts or ends there.
    flipped: bool,
}

/// A lane's place in the deal.
#[derive(Clone, Copy)]
struct Turn {
    index: u64,
    lanes: u64,
    stripe_bits: u64,
}

impl Turn {
    /// Where one of the lane's own bits is in the stream.
    fn stream_bit(self, own: u64) -> u64 {
        let round = (own - own % self.stripe_bits).saturating_mul(self.lanes);
        round.saturating_add(self.index * self.stripe_bits + own % self.stripe_bits)
    }

    /// How many of the stream's first `bits` bits the lane carries.
    fn own_bits(self, bits: u64) -> u64 {
        let round = self.lanes * self.stripe_bits;
        let begun = (bits % round).saturating_sub(self.index * self.stripe_bits);
        bits / round * self.stripe_bits + begun.min(self.stripe_bits)
    }
}

impl Lane {
    fn draw(&mut self, turn: Turn) {
        let (clean, flipped) = self.errors.next_run();
        let own = self.drawn.saturating_add(clean);
        self.drawn = own.saturating_add(flipped.into());
        (self.next, self.flipped) = (turn.stream_bit(own), flipped);
    }
}

/// Stripe `i` of the stream is on live lane `i % n`, of `n`.
#[derive(Debug)]
pub(super) struct Stripes {
    model: ErrorModel,
    random: Random,
    stripe_bits: u64,
    lanes: Vec<Lane>,
    /// Scripted flips, and the random ones that have been taken from the lanes.
    flips: BTreeSet<u64>,
}

impl Stripes {
    pub(super) fn new(model: &ErrorModel, stripe_bits: u64, random: Random) -> Self {
        Self { model: *model, random, stripe_bits, lanes: Vec::new(), flips: BTreeSet::new() }
    }

    /// Starts afresh at `bit`, on the lanes that have a bit in `live`.
    pub(super) fn restart(&mut self, bit: u64, live: u8) {
        self.flips.clear();
        self.lanes.clear();
        let masks = (0..MAX_LANES).map(|lane| 1 << lane).filter(|mask| live & mask != 0);
        for (mask, index) in masks.zip(0..) {
            let lanes = live.count_ones().into();
            let turn = Turn { index, lanes, stripe_bits: self.stripe_bits };
            let errors = BitErrors::new(&self.model, Random::new(self.random.bits(), "lane"));
            let mut lane =
                Lane { mask, errors, drawn: turn.own_bits(bit), next: 0, flipped: false };
            lane.draw(turn);
            self.lanes.push(lane);
        }
    }

    /// Flips `bit`, or flips it back.
    pub(super) fn flip(&mut self, bit: u64) {
        toggle(&mut self.flips, bit);
    }

    /// The first bit that may be flipped, or `u64::MAX`. The known flips before `from` are left out.
    pub(super) fn next_bit(&self, from: u64) -> u64 {
        let known = self.flips.range(from..).next().copied().unwrap_or(u64::MAX);
        self.lanes.iter().map(|lane| lane.next).fold(known, u64::min)
    }

    /// Drops the errors before `bit`, without drawing them.
    pub(super) fn skip_to(&mut self, bit: u64) {
        while self.flips.first().is_some_and(|&first| first < bit) {
            self.flips.pop_first();
        }
        for (lane, turn) in turns(&mut self.lanes, self.stripe_bits) {
            if lane.next < bit {
                let own = turn.own_bits(bit);
                lane.errors.skip(own - lane.drawn);
                lane.drawn = own;
                lane.draw(turn);
            }
        }
    }

    /// Makes the random errors before `bit` known to [`Self::flips`].
    pub(super) fn draw_to(&mut self, bit: u64) {
        for (lane, turn) in turns(&mut self.lanes, self.stripe_bits) {
            while lane.next < bit {
                if lane.flipped {
                    toggle(&mut self.flips, lane.next);
                }
                lane.draw(turn);
            }
        }
    }

    /// The known flips among `bits`, in order.
    pub(super) fn flips(&self, bits: Range<u64>) -> impl Iterator<Item = u64> + Clone {
        self.flips.range(bits).copied()
    }

    /// The lane that carries `bit`, as a mask.
    pub(super) fn lane_of(&self, bit: u64) -> u8 {
        let index = (bit / self.stripe_bits).checked_rem(self.lanes.len() as u64);
        index.map_or(0, |index| self.lanes[index as usize].mask)
    }

    /// All the live lanes, as a mask.
    pub(super) fn live(&self) -> u8 {
        self.lanes.iter().map(|lane| lane.mask).sum()
    }
}

fn turns(lanes: &mut [Lane], stripe_bits: u64) -> impl Iterator<Item = (&mut Lane, Turn)> {
    let count = lanes.len() as u64;
    lanes.iter_mut().zip((0..).map(move |index| Turn { index, lanes: count, stripe_bits }))
}

fn toggle(flips: &mut BTreeSet<u64>, bit: u64) {
    if !flips.insert(bit) {
        flips.remove(&bit);
    }
}
