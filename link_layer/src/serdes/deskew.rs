//! One input of the receiver: it finds which lane it has, how late and which way up.
//!
//! The buffer is as deep as the worst skew. A search compares every lane's pattern, in both
//! polarities, at every offset in that window, and takes the closest. Errors in a pattern therefore
//! do no harm until they make it look like noise.

use std::collections::VecDeque;

use super::bits::{read, straddle};
use super::marker::{self, PATTERN_BYTES, TRAINING_BYTES};
use super::{Word, levels};
use crate::Phy;

/// The most wrong bits in a training sequence. Noise comes this close once in 10^15 tries.
const TRAINING_TOLERANCE: u32 = 64;
/// The most in a marker's pattern. Noise comes this close once in 10^9 tries.
const MARKER_TOLERANCE: u32 = 8;

/// The latest that a lane can be.
pub(super) fn window_bits(phy: &Phy) -> usize {
    phy.skew_bits.iter().copied().max().unwrap_or(0) as usize
}

/// What a search found.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    /// The transmitter's number for the lane.
    pub(super) lane: usize,
    pub(super) skew_bits: usize,
    /// The bits of each byte to flip back.
    pub(super) inversion: u8,
}

#[derive(Debug)]
pub(super) struct Deskew {
    lanes: usize,
    window_bits: usize,
    inversion: u8,
    bytes: Vec<u8>,
    /// Where the next row would start on a lane with no skew.
    head: usize,
    has_signal: bool,
    lock: Option<Lock>,
    /// The rows that the lane damaged, which only the model knows.
    pub(super) hits: VecDeque<u64>,
}

impl Deskew {
    pub(super) fn new(phy: &Phy) -> Self {
        Self {
            lanes: phy.lanes as usize,
            window_bits: window_bits(phy),
            inversion: levels::inversion(phy.modulation),
            bytes: Vec::new(),
            head: 0,
            has_signal: false,
            lock: None,
            hits: VecDeque::new(),
        }
    }

    pub(super) fn push(&mut self, word: &Word) {
        // Bytes that have been read are dropped once they outnumber those that must then move.
        if 2 * self.head >= self.bytes.len() {
            self.bytes.drain(..std::mem::take(&mut self.head));
        }
        self.has_signal |= !word.bytes.is_empty();
        self.bytes.extend_from_slice(&word.bytes);
        if !word.hits.is_empty() {
            self.hits.extend(&word.hits);
        }
    }

    pub(super) fn lock(&self) -> Option<Lock> {
        self.lock
    }

    /// The rows that can be read whatever the skew, or nothing if the input has had no signal.
    pub(super) fn rows(&self) -> Option<usize> {
        let rows = (self.bytes.len() - self.head).saturating_sub(self.window_bits.div_ceil(8));
        self.has_signal.then_some(rows)
    }

    /// Looks for a training sequence in the next rows, and says whether it found one.
    pub(super) fn train(&mut self) -> bool {
        self.lock = self.search(TRAINING_BYTES, TRAINING_TOLERANCE);
        self.lock.is_some()
    }

    /// Says whether the next rows start with a sound marker. An input with no lock searches them.
    pub(super) fn check_marker(&mut self) -> bool {
        self.lock = self.lock.or_else(|| self.search(PATTERN_BYTES, MARKER_TOLERANCE));
        self.lock
            .is_some_and(|lock| self.distance(lock, marker::pattern(lock.lane)) <= MARKER_TOLERANCE)
    }

    fn search(&self, length: usize, tolerance: u32) -> Option<Lock> {
        let candidates = (0..=self.window_bits).flat_map(|skew_bits| {
            (0..self.lanes).flat_map(move |lane| {
                [0, self.inversion].map(|inversion| Lock { lane, skew_bits, inversion })
            })
        });
        let scored = candidates
            .map(|lock| (self.distance(lock, &marker::training(lock.lane)[..length]), lock));
        let (distance, lock) = scored.min_by_key(|&(distance, _)| distance)?;
        (distance <= tolerance).then_some(lock)
    }

    /// How many bits of the next rows differ from `pattern`, if `lock` is right.
    fn distance(&self, lock: Lock, pattern: &[u8]) -> u32 {
        let inversion = u32::from_be_bytes([lock.inversion; 4]);
        let wrong = |(place, &expected): (usize, &[u8; 4])| {
            let seen = read(&self.bytes[self.head..], lock.skew_bits + 32 * place, 32) as u32;
            (u32::from_be_bytes(expected) ^ seen ^ inversion).count_ones()
        };
        pattern.as_chunks().0.iter().enumerate().map(wrong).sum()
    }

    /// The next `rows`, aligned and upright. They are put right in place, so [`skip`](Self::skip)
    /// must follow.
    #[inline]
    pub(super) fn read(&mut self, lock: Lock, rows: usize) -> &[u8] {
        let (first, shift) = (self.head + lock.skew_bits / 8, lock.skew_bits % 8);
        if shift > 0 {
            let bytes = &mut self.bytes[first..][..rows + 1];
            for row in 0..rows {
                bytes[row] = straddle(bytes[row], bytes[row + 1], shift);
            }
        }
        let bytes = &mut self.bytes[first..][..rows];
        if lock.inversion != 0 {
            bytes.iter_mut().for_each(|byte| *byte ^= lock.inversion);
        }
        bytes
    }

    pub(super) fn skip(&mut self, rows: usize) {
        self.head += rows;
    }
}
