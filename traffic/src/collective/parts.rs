//! How direct sends cut their messages into parts, and which channel takes each.
//!
//! NCCL gives each rank of a send or a receive an equal number of channels, the copy to self included.
//! It lets a message use others only once its parts are long. It then doubles the parts, which can
//! halve the time. The model moves over gradually, so that more data never takes less time.

use std::ops::Range;

use nvlsim_link_layer::UNIT_BYTES;

use super::{Kind, Schedule};

/// NCCL doubles a message's parts when they grow beyond this many chunks.
const LONGEST_PART_CHUNKS: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Parts {
    message_bytes: u64,
    /// The messages that a rank sends to others.
    messages: u64,
    channels: u64,
    /// The first parts have this size, except that the last of them may be short.
    pub(super) longest: u64,
    first: u64,
    /// What those leave of a message goes to this many channels that would be idle. Each has a part of
    /// every message, of this size or, in the last, less.
    spare: u64,
    spare_bytes: u64,
}

impl Parts {
    pub(super) fn new(schedule: &Schedule, message_bytes: u64, messages: u64) -> Self {
        let (library, kind) = (&schedule.library, schedule.operation.kind);
        let channels = u64::from(library.direct_channels);
        let own = channels / schedule.ranks().next_power_of_two();
        // Only the last doubling lightens the busiest channel. The others also bring it more messages.
        let most = LONGEST_PART_CHUNKS
            * library.direct.slot_bytes
            * (messages + 1).next_power_of_two().div_ceil(2);
        let keeps_to_own = matches!(kind, Kind::AllToAll | Kind::SendRecv)
            && own > 0
            && messages * message_bytes < channels * most;
        let (width, most) = if keeps_to_own { (own, most) } else { (channels, u64::MAX) };
        let least = message_bytes.min(2 * library.channel_min_bytes).max(1);
        let longest = message_bytes.div_ceil(width).min(most).max(least);
        let longest = longest.next_multiple_of(UNIT_BYTES);
        let first = message_bytes.div_ceil(longest).clamp(1, width);
        let spare_bytes = longest.div_ceil(messages).next_multiple_of(UNIT_BYTES);
        let spare = message_bytes.saturating_sub(first * longest).div_ceil(spare_bytes);
        Self { message_bytes, messages, channels, longest, first, spare, spare_bytes }
    }

    /// One message in up to `channels` parts of one size.
    pub(super) fn equal(message_bytes: u64, channels: u64) -> Self {
        let longest = message_bytes.div_ceil(channels).next_multiple_of(UNIT_BYTES);
        let first = message_bytes.div_ceil(longest);
        Self { message_bytes, messages: 1, channels, longest, first, spare: 0, spare_bytes: 0 }
    }

    pub(super) fn count(self) -> u64 {
        self.first + self.spare
    }

    /// The bytes of a message that are in `part`.
    pub(super) fn range(self, part: u64) -> Range<u64> {
        let edge = |part: u64| {
            let spare = part.saturating_sub(self.first);
            self.message_bytes.min((part - spare) * self.longest + spare * self.spare_bytes)
        };
        edge(part)..edge(part + 1)
    }

    /// The parts that `channel` takes, each with its message's number from 0.
    pub(super) fn of(self, channel: u64) -> impl Iterator<Item = (u64, u64)> {
        let dealt = self.messages * self.first;
        let spare = channel.checked_sub(dealt).filter(|&it| it < self.spare);
        let spare = spare.into_iter().flat_map(move |it| {
            (0..self.messages).map(move |turn| ((it + turn) % self.messages, self.first + it))
        });
        let turns = (channel..dealt).step_by(self.channels as usize);
        turns.map(move |turn| (turn % self.messages, turn / self.messages)).chain(spare)
    }
}
