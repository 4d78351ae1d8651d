//! How the channels divide the data, and work through their shares in loops.
//!
//! Real channels drift apart within a loop or two, so that one's local copy or synchronisation
//! overlaps the others' use of the links. The model has no jitter to part them. It staggers them
//! instead, by cutting each one's first loop short by a different amount.

use std::ops::Range;

use nvlsim_link_layer::UNIT_BYTES;

use super::{length, split};

#[derive(Clone, Copy, Debug)]
pub(super) struct Loops {
    /// All channels' data together.
    pub(super) bytes: u64,
    pub(super) channels: u64,
    /// The data in a full loop.
    pub(super) loop_bytes: u64,
}

impl Loops {
    /// The largest share of a channel.
    pub(super) fn share(self) -> u64 {
        length(&split(0..self.bytes, self.channels, 0))
    }

    /// By how much the channels are spread out: not at all if one loop does, and by up to a loop.
    pub(super) fn spread(self) -> u64 {
        self.share().saturating_sub(self.loop_bytes).min(self.loop_bytes)
    }

    /// The most loops that a channel makes.
    pub(super) fn most(self) -> u64 {
        (self.share() + self.spread()).div_ceil(self.loop_bytes)
    }

    /// The full loops that every channel makes after its first.
    pub(super) fn repeats(self) -> u64 {
        let least = length(&split(0..self.bytes, self.channels, self.channels - 1));
        (least / self.loop_bytes).saturating_sub(1)
    }

    /// The data of each loop of `channel`, but for `skipped` of its [`repeats`](Self::repeats).
    pub(super) fn of(self, channel: u64, skipped: u64) -> impl Iterator<Item = Range<u64>> + Send {
        let Range { start, end } = split(0..self.bytes, self.channels, channel);
        let cut = self.spread() * channel / self.channels / UNIT_BYTES * UNIT_BYTES;
        let second = end.min(start + self.loop_bytes - cut);
        let starts = (second..end).step_by(self.loop_bytes as usize).skip(skipped as usize);
        let later = starts.map(move |start| start..end.min(start + self.loop_bytes));
        std::iter::once(start..second).filter(|first| !first.is_empty()).chain(later)
    }
}
