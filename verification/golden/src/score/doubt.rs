//! Faults whose name depends on what comes next.
//!
//! A packet that is ahead of its turn has either overtaken the others or they are lost. One that is
//! a repeat, or a stranger, is either extra or stands in for a packet that is then never seen.

use super::Compared;
use super::exit::Expected;
use crate::{Finding, Rule};

/// How long packets that were overtaken may stay away before they count as dropped: in packets that
/// follow them from the same port and channel, and in cycles.
const PATIENCE: (u32, u64) = (32, 10_000);

#[derive(Debug)]
pub(super) struct Doubt<T> {
    /// The packet that raised it.
    pub(super) seen: T,
    /// The packets that will settle it, by coming or not.
    pub(super) missing: Vec<Expected<T>>,
    /// The finding if one of them comes. Its rule says what kind of doubt this is.
    pub(super) finding: Finding,
    pub(super) is_reported: bool,
    followers: u32,
}

impl<T: Compared> Doubt<T> {
    pub(super) fn new(finding: Finding, seen: T, missing: Vec<Expected<T>>) -> Self {
        Self { seen, missing, finding, is_reported: false, followers: 0 }
    }

    pub(super) fn is_about_order(&self) -> bool {
        self.finding.rule == Rule::ChannelOrder
    }

    pub(super) fn take(&mut self, item: &T) -> Option<Expected<T>> {
        let place = self.missing.iter().position(|it| it.item == *item)?;
        Some(self.missing.remove(place))
    }

    /// Notes a packet that has come in its turn.
    pub(super) fn follow(&mut self, packet: &Expected<T>) {
        let is_behind =
            |it: &Expected<T>| it.from == packet.from && it.item.channel() == packet.item.channel();
        self.followers += u32::from(self.missing.iter().any(is_behind));
    }

    pub(super) fn is_over(&self, cycle: u64) -> bool {
        self.missing.is_empty()
            || self.followers >= if self.is_about_order() { PATIENCE.0 } else { 1 }
            || cycle.saturating_sub(self.finding.time) > PATIENCE.1
    }

    /// The finding if nothing more comes. `origin` words where a packet came from.
    pub(super) fn give_up(&self, origin: impl Fn(&Expected<T>) -> String) -> Option<Finding> {
        let first = self.missing.first()?;
        if !self.is_about_order() {
            return Some(self.mismatch(first).note(origin(first)));
        }
        let finding =
            Finding { rule: Rule::DroppedPacket, note: origin(first), ..self.finding.clone() };
        let (lost, instead) = (first.item.describe(), self.seen.describe());
        let finding = finding.packet(&lost).field("", &lost, instead);
        Some(match self.missing.len() - 1 {
            0 => finding,
            more => finding.note(format!("{more} more went missing with it")),
        })
    }

    /// The finding if what was seen is `expected`, corrupted.
    pub(super) fn mismatch(&self, expected: &Expected<T>) -> Finding {
        let finding = Finding { rule: Rule::Mismatch, note: String::new(), ..self.finding.clone() };
        expected.item.blame(&self.seen, finding.packet(expected.item.describe()))
    }
}
