//! Go-back-N in one direction of a link, where packets carry no numbers.
//!
//! Packets are numbered as a receiver numbers them: by counting from the last replay start. Numbers
//! here count from reset, and do not wrap.

use std::collections::VecDeque;

use nvlsim_link_layer::{Packet, Transaction};

use crate::score::Compared;
use crate::{Finding, Rule};

#[derive(Debug, Default)]
pub(super) struct Window {
    /// One less than the number of sequence numbers.
    mask: i64,
    /// The number of packets that have passed, each counted once.
    sent: i64,
    /// The number of the next packet, which is below `sent` in a replay.
    next: i64,
    /// The packets that a replay may still hold, up to `sent`, each with the flits before it.
    kept: VecDeque<(Packet, u64)>,
    flits: u64,
    acked: i64,
    /// What was acknowledged when the latest packet began, and each later acknowledgement's cycle.
    known: i64,
    news: VecDeque<(u64, i64)>,
    /// Faults that have been reported and have not yet ended.
    is_ack_wrong: bool,
    is_replay_wrong: bool,
    is_overflowing: bool,
}

impl Window {
    pub(super) fn new(sequence_bits: u32) -> Self {
        Self { mask: (1 << sequence_bits) - 1, ..Self::default() }
    }

    /// The earliest packet that a replay may start at. A sender's knowledge of acknowledgements
    /// lags by any time, but it cannot forget what an earlier replay has shown that it knew.
    fn floor(&self) -> i64 {
        self.sent - self.kept.len() as i64
    }

    fn kept(&self, number: i64) -> Option<&(Packet, u64)> {
        self.kept.get(usize::try_from(number - self.floor()).ok()?)
    }

    fn span(&self, first: i64, last: i64) -> String {
        match first == last {
            true => (first & self.mask).to_string(),
            false => format!("{} to {}", first & self.mask, last & self.mask),
        }
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.next < self.sent
    }

    pub(super) fn unacknowledged(&self) -> i64 {
        self.sent - self.acked
    }

    /// The oldest packet that is not acknowledged, if the acknowledgements can be believed.
    pub(super) fn oldest(&self) -> Option<&Packet> {
        self.kept(self.acked).filter(|_| !self.is_ack_wrong).map(|(packet, _)| packet)
    }

    /// The next packet's sequence number.
    pub(super) fn sequence(&self) -> i64 {
        self.next & self.mask
    }

    /// Takes an acknowledgement from `port`, which is the reverse direction.
    pub(super) fn acknowledge(&mut self, cycle: u64, port: &str, ack: u16) -> Option<Finding> {
        let step = (i64::from(ack) - self.acked) & self.mask;
        if step <= self.unacknowledged() {
            self.is_ack_wrong = false;
            if step > 0 {
                self.acked += step;
                self.news.push_back((cycle, self.acked));
            }
            return None;
        }
        let is_ahead = step - self.unacknowledged() <= self.mask + 1 - step;
        let rule = if is_ahead { Rule::AckOfUnsent } else { Rule::AckRegress };
        (!std::mem::replace(&mut self.is_ack_wrong, true)).then(|| {
            Finding::new(rule, cycle, port).field("ack", self.span(self.acked, self.sent), ack)
        })
    }

    /// Takes a replay start. Without `sees_acks`, any packet may have been acknowledged.
    pub(super) fn rewind(
        &mut self,
        cycle: u64,
        port: &str,
        start: u16,
        sees_acks: bool,
    ) -> Option<Finding> {
        self.next = self.sent - ((self.sent - i64::from(start)) & self.mask);
        let latest = if sees_acks && !self.is_ack_wrong { self.acked } else { self.sent };
        let floor = self.floor().min(latest);
        self.is_replay_wrong = !(floor..=latest).contains(&self.next);
        if !self.is_replay_wrong {
            self.kept.drain(..(self.next - self.floor()).max(0) as usize);
            return None;
        }
        let is_ahead =
            self.next > latest || self.next + self.mask + 1 - latest <= floor - self.next;
        let rule = if is_ahead { Rule::SequenceGap } else { Rule::ReplayOrder };
        let finding = Finding::new(rule, cycle, port).packet("replay start");
        let finding = finding.field("sequence", self.span(floor, latest), start);
        Some(finding.note(format!("the next new packet is number {}", self.sent & self.mask)))
    }

    /// Falls in with a receiver that has taken packets which it should have rejected, if a replay
    /// from `start` shows that it has.
    pub(super) fn catch_up(&mut self, start: u16) {
        let ahead = (i64::from(start) - self.sent) & self.mask;
        if ahead > 0 && ahead <= self.mask / 2 {
            self.sent += ahead;
            self.kept.clear();
            self.news.clear();
            (self.acked, self.known) = (self.sent, self.sent);
        }
    }

    /// Takes a packet of a replay.
    pub(super) fn resend(&mut self, cycle: u64, port: &str, packet: &Packet) -> Option<Finding> {
        let number = self.next;
        self.next += 1;
        let (first, _) =
            self.kept(number).filter(|(it, _)| it != packet && !self.is_replay_wrong)?;
        let (first, now) = (Transaction::from(first), Transaction::from(packet));
        let finding = Finding::new(Rule::ReplayOrder, cycle, port).packet(now.describe());
        let sequence = number & self.mask;
        let finding = match self.kept.iter().rposition(|(it, _)| it == packet) {
            Some(place) => {
                finding.field("sequence", sequence, (self.floor() + place as i64) & self.mask)
            }
            None => first.blame(&now, finding),
        };
        self.is_replay_wrong = true;
        Some(finding.note(format!("number {sequence} was first sent as {}", first.describe())))
    }

    /// Takes a packet that is sent for the first time.
    pub(super) fn send(&mut self, packet: &Packet) {
        self.kept.push_back((packet.clone(), self.flits));
        self.flits += u64::from(packet.flits());
        self.sent += 1;
        self.next += 1;
        if self.kept.len() as i64 > self.mask {
            self.kept.pop_front();
        }
    }

    /// Whether the latest packet, which began on `cycle`, had no room in the replay buffer.
    pub(super) fn overflow(
        &mut self,
        cycle: u64,
        port: &str,
        replay_flits: Option<u32>,
    ) -> Option<Finding> {
        while let Some((_, acked)) = self.news.pop_front_if(|(at, _)| *at <= cycle) {
            self.known = acked;
        }
        let packets = self.sent - self.known;
        let flits = self.kept(self.known).map_or(0, |(_, before)| self.flits - before);
        let excess = match replay_flits {
            _ if self.is_ack_wrong => None,
            _ if packets > self.mask => Some(("packets", self.mask as u64, packets as u64)),
            Some(most) if flits > most.into() => Some(("flits", most.into(), flits)),
            _ => None,
        };
        let is_new = !std::mem::replace(&mut self.is_overflowing, excess.is_some());
        let (unit, most, held) = excess.filter(|_| is_new)?;
        let finding = Finding::new(Rule::ReplayOverflow, cycle, port);
        Some(finding.field(format!("unacknowledged {unit}"), format!("at most {most}"), held))
    }
}
