//! The sizes of an exchange's messages, and where each lies.

use std::ops::Range;
use std::sync::Arc;

/// What each rank sends to each, itself included.
///
/// A rank's [`INPUT`](crate::INPUT) holds its messages in the order of their receivers, and its
/// [`OUTPUT`](crate::OUTPUT) gets those to it in the order of their senders, with no gaps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    ranks: u64,
    bytes: Arc<[u64]>,
    longest: u64,
}

impl Sizes {
    /// The sizes in `bytes`, sender by sender.
    ///
    /// # Panics
    ///
    /// If they do not make a square of at least two ranks.
    pub fn new(bytes: Arc<[u64]>) -> Self {
        let ranks = bytes.len().isqrt();
        assert!(ranks >= 2 && ranks * ranks == bytes.len(), "there is a size for each pair");
        Self { ranks: ranks as u64, longest: bytes.iter().copied().max().unwrap_or(0), bytes }
    }

    /// One message, from the first of two ranks to the second.
    pub fn send(bytes: u64) -> Self {
        Self::new([0, bytes, 0, 0].into())
    }

    /// All of them, sender by sender.
    pub fn bytes(&self) -> &Arc<[u64]> {
        &self.bytes
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u64 {
        self.ranks
    }

    /// What one rank sends to another.
    pub fn get(&self, from: u64, to: u64) -> u64 {
        self.bytes[(from * self.ranks + to) as usize]
    }

    /// The longest message.
    pub fn longest(&self) -> u64 {
        self.longest
    }

    /// All that `rank` sends, to itself too.
    pub fn sent(&self, rank: u64) -> u64 {
        (0..self.ranks).map(|to| self.get(rank, to)).sum()
    }

    /// All that `rank` receives, from itself too.
    pub fn received(&self, rank: u64) -> u64 {
        (0..self.ranks).map(|from| self.get(from, rank)).sum()
    }

    /// All that passes between different ranks.
    pub fn crossing(&self) -> u64 {
        (0..self.ranks).map(|rank| self.sent(rank) - self.get(rank, rank)).sum()
    }

    /// The most that any rank sends to the others, or receives from them.
    pub fn busiest(&self) -> u64 {
        let load = |rank| self.sent(rank).max(self.received(rank)) - self.get(rank, rank);
        (0..self.ranks).map(load).max().unwrap_or(0)
    }

    /// A message's bytes in its sender's input, and its start in its receiver's output.
    pub(super) fn place(&self, from: u64, to: u64) -> (Range<u64>, u64) {
        let start = (0..to).map(|to| self.get(from, to)).sum();
        (start..start + self.get(from, to), (0..from).map(|from| self.get(from, to)).sum())
    }

    /// The most ranks that any rank sends to or receives from, counting itself.
    pub(super) fn most_partners(&self) -> u64 {
        let partners = |a| (0..self.ranks).filter(move |&b| self.get(a, b) + self.get(b, a) > 0);
        (0..self.ranks).map(|rank| partners(rank).count() as u64).max().unwrap_or(0)
    }

    pub(super) fn is_even(&self) -> bool {
        self.bytes.iter().all(|&bytes| bytes == self.longest)
    }

    /// Whether it is one message between two ranks.
    pub fn is_send(&self) -> bool {
        matches!(*self.bytes, [0, _, 0, 0] | [0, 0, _, 0])
    }
}
