//! The patterns that name a lane: its training sequence and its alignment marker.

use std::sync::LazyLock;

use super::lfsr::Scrambler;
use crate::{MARKER_BITS, MAX_LANES};

/// The length of the training sequence that starts a lane.
pub(super) const TRAINING_BYTES: usize = 32;
/// A marker starts with this much of the training sequence.
pub(super) const PATTERN_BYTES: usize = 8;
/// The rest of a marker is room for clock compensation.
pub(super) const ROOM_BITS: u64 = MARKER_BITS - 8 * PATTERN_BYTES as u64;
/// What that room and the block code's filler hold.
pub(super) const PAD: u8 = 0b0110_0110;

static SEQUENCES: LazyLock<[[u8; TRAINING_BYTES]; MAX_LANES]> = LazyLock::new(|| {
    let mut scrambler = Scrambler::new();
    let mut sequences = [[0; TRAINING_BYTES]; MAX_LANES];
    scrambler.apply(sequences.as_flattened_mut());
    // Backwards, so that scrambled zeros do not repeat them.
    sequences.as_flattened_mut().reverse();
    sequences
});

/// The training sequence of the transmitter's lane `lane`.
pub(super) fn training(lane: usize) -> &'static [u8] {
    &SEQUENCES[lane]
}

/// The pattern that starts each of its markers.
pub(super) fn pattern(lane: usize) -> &'static [u8] {
    &training(lane)[..PATTERN_BYTES]
}
