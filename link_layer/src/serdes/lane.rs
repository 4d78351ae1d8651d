//! One lane, from the driver to the slicer, as a clocked module.
//!
//! Each word that arrives leaves on the same edge, with as many bits. On the way its bits become
//! levels, meet swapped wires and stuck faults, become bits again, take random errors, and pass a
//! delay line of the lane's skew. There is no analogue model: an error flips a bit, not a level.

use std::collections::VecDeque;

use nvlsim_rtl_model::{Binder, Channel, Context, Counters, In, Module, Out, Time};

use super::bits::straddle;
use super::levels;
use crate::errors::BitErrors;
use crate::{LinkEventKind, LinkParams, Modulation};

/// The bits that cross a lane together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// The bits, the most significant of each byte first.
    pub bytes: Vec<u8>,
    /// When the first was sent. Scripted faults take a word whole, by this time.
    sent: Time,
    /// It is the first of a run, and finds the delay line empty.
    pub(super) is_first: bool,
    /// The bytes that the lane damaged, counted from the start of the run and before the skew.
    pub(super) hits: Vec<u64>,
}

impl Word {
    /// A word whose first bit is sent at `sent`.
    pub fn new(sent: Time, bytes: Vec<u8>) -> Self {
        Self { bytes, sent, is_first: false, hits: Vec::new() }
    }
}

/// The times at which `lane` of end `side` sticks (`true`) and heals (`false`).
pub(super) fn stuck_times(params: &LinkParams, side: usize, lane: u8) -> VecDeque<(Time, bool)> {
    let changes = params.events.iter().filter_map(|event| match event.kind {
        LinkEventKind::Stuck { lane: stuck } => {
            (event.side == side && stuck == lane).then_some((event.at, true))
        }
        LinkEventKind::Up => Some((event.at, false)),
        LinkEventKind::Down | LinkEventKind::Flip { .. } => None,
    });
    changes.collect()
}

/// A lane. Its counters are `bits`, `bit_errors` (the random ones) and `stuck_bits`.
pub struct Lane {
    input: In<Word>,
    output: Out<Word>,
    modulation: Modulation,
    is_inverted: bool,
    stuck_times: VecDeque<(Time, bool)>,
    is_stuck: bool,
    errors: BitErrors,
    /// The clean bits before the next error.
    gap: u64,
    delay: DelayLine,
    /// The bytes since the start of the run.
    position: u64,
    bits: u64,
    bit_errors: u64,
    stuck_bits: u64,
}

impl Lane {
    /// Lane number `lane` of the direction that end `side` transmits on.
    pub fn new(
        binder: &mut Binder<'_>,
        params: &LinkParams,
        side: usize,
        lane: u8,
        input: Channel<Word>,
        output: Channel<Word>,
    ) -> Self {
        let mut errors = BitErrors::new(&params.errors, binder.random(binder.path()));
        let skew = params.phy.skew_bits.get(usize::from(lane)).copied().unwrap_or(0);
        Self {
            input: binder.input(input, 0),
            output: binder.output(output),
            modulation: params.phy.modulation,
            is_inverted: params.phy.inverted >> lane & 1 == 1,
            stuck_times: stuck_times(params, side, lane),
            is_stuck: false,
            gap: errors.next_gap(),
            errors,
            delay: DelayLine::new(skew as usize),
            position: 0,
            bits: 0,
            bit_errors: 0,
            stuck_bits: 0,
        }
    }

    fn carry(&mut self, word: &mut Word) {
        if word.is_first {
            self.position = 0;
            self.delay.clear();
        }
        while let Some((_, is_stuck)) = self.stuck_times.pop_front_if(|(at, _)| *at <= word.sent) {
            self.is_stuck = is_stuck;
        }
        let length = word.bytes.len() as u64;
        if self.is_stuck {
            word.bytes.fill(0);
            word.hits.extend(self.position..self.position + length);
            self.stuck_bits += 8 * length;
        } else {
            // Slicing undoes driving, unless the levels are mirrored in between.
            if self.is_inverted {
                let modulation = self.modulation;
                for byte in &mut word.bytes {
                    *byte = levels::slice(modulation, !levels::drive(modulation, *byte));
                }
            }
            self.add_errors(word);
        }
        self.delay.pass(&mut word.bytes);
        self.position += length;
        self.bits += 8 * length;
    }

    fn add_errors(&mut self, word: &mut Word) {
        let length = 8 * word.bytes.len() as u64;
        while self.gap < length {
            word.bytes[self.gap as usize / 8] ^= 0x80 >> (self.gap % 8);
            word.hits.push(self.position + self.gap / 8);
            self.bit_errors += 1;
            self.gap = (self.gap + 1).saturating_add(self.errors.next_gap());
        }
        self.gap -= length;
    }
}

impl Module for Lane {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut io = ctx.ports();
        while let Some(mut word) = io.read(&self.input) {
            self.carry(&mut word);
            io.write_at(&self.output, Time::ZERO, word);
        }
    }

    fn counters(&self, _now: Time, counters: &mut Counters<'_>) {
        counters.add("bits", self.bits);
        counters.add("bit_errors", self.bit_errors);
        counters.add("stuck_bits", self.stuck_bits);
    }
}

/// A shift register of any number of bits, which starts with zeros.
struct DelayLine {
    whole_bytes: Vec<u8>,
    odd_bits: usize,
    last: u8,
}

impl DelayLine {
    fn new(bits: usize) -> Self {
        Self { whole_bytes: vec![0; bits / 8], odd_bits: bits % 8, last: 0 }
    }

    fn clear(&mut self) {
        self.whole_bytes.fill(0);
        self.last = 0;
    }

    fn pass(&mut self, bytes: &mut [u8]) {
        if self.odd_bits > 0 {
            let (mut last, shift) = (self.last, 8 - self.odd_bits);
            for byte in bytes.iter_mut() {
                (last, *byte) = (*byte, straddle(last, *byte, shift));
            }
            self.last = last;
        }
        if !self.whole_bytes.is_empty() {
            self.whole_bytes.extend_from_slice(bytes);
            bytes.copy_from_slice(&self.whole_bytes[..bytes.len()]);
            self.whole_bytes.drain(..bytes.len());
        }
    }
}
