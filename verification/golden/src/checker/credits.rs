//! The credits of one direction of a link: those spent, and those that its sender may know of.

use std::collections::VecDeque;

use nvlsim_link_layer::MAX_VCS;

use crate::{Finding, Limits, Rule};

#[derive(Clone, Copy, Debug, Default)]
struct Channel {
    spent: i64,
    returned: i64,
    /// What had come back when the latest packet began.
    known: i64,
    /// The surplus that has been reported. It stays in a cumulative count for ever.
    surplus: i64,
}

#[derive(Debug)]
pub(crate) struct Credits {
    limits: Limits,
    reserve: i64,
    pool: i64,
    channels: [Channel; MAX_VCS],
    /// Counts that came back since the latest packet began: cycle, channel and count.
    news: VecDeque<(u64, usize, i64)>,
}

impl Credits {
    /// More news than this is older than any packet that is still on its way.
    const MAX_NEWS: usize = 1024;

    pub(crate) fn new(limits: &Limits) -> Self {
        let unit = limits.credit_flits.max(1);
        let [reserve, pool] = [limits.buffer, limits.shared_flits].map(|it| i64::from(it / unit));
        let spent = if limits.announces_credits { reserve + pool } else { 0 };
        let channels = [Channel { spent, ..Channel::default() }; MAX_VCS];
        Self { limits: limits.clone(), reserve, pool, channels, news: VecDeque::new() }
    }

    /// The finding for a channel that the link lacks, if `vc` is one.
    pub(crate) fn no_channel(
        &self,
        cycle: u64,
        port: &str,
        field: &str,
        vc: u8,
    ) -> Option<Finding> {
        let vcs = self.limits.vcs.min(MAX_VCS);
        (usize::from(vc) >= vcs).then(|| {
            Finding::new(Rule::Malformed, cycle, port).field(field, format!("below {vcs}"), vc)
        })
    }

    /// Charges a packet that began on `cycle`, and is not a resend.
    pub(crate) fn spend(&mut self, cycle: u64, port: &str, vc: u8, flits: u32) -> Option<Finding> {
        if let Some(finding) = self.no_channel(cycle, port, "vc", vc) {
            return Some(finding);
        }
        while let Some((_, vc, count)) = self.news.pop_front_if(|(at, ..)| *at <= cycle) {
            self.channels[vc].known = count;
        }
        let Limits { counts_packets, credit_flits, .. } = self.limits;
        let cost = i64::from(if counts_packets { 1 } else { flits.div_ceil(credit_flits.max(1)) });
        let held = self.held(vc.into(), |channel| channel.known);
        self.channels[usize::from(vc)].spent += cost;
        (cost > held).then(|| {
            Finding::new(Rule::CreditOverrun, cycle, port)
                .field("credits", format!("{cost} or more in hand"), held)
                .note(format!("on channel {vc}, counting all that had come back by then"))
        })
    }

    /// What a sender holds for `vc`, the free part of the pool included.
    fn held(&self, vc: usize, back: impl Fn(&Channel) -> i64) -> i64 {
        let out = |channel: &Channel| channel.spent - back(channel);
        let others = self.channels.iter().take(self.limits.vcs).enumerate();
        let others = others.filter(|(each, _)| self.pool > 0 && *each != vc);
        let borrowed: i64 = others.map(|(_, channel)| (out(channel) - self.reserve).max(0)).sum();
        self.reserve + (self.pool - borrowed).max(0) - out(&self.channels[vc])
    }

    /// Takes credits that come back on wires of their own. `vc` is one of the link's.
    pub(crate) fn give_back(&mut self, cycle: u64, vc: u8, count: i64) {
        let channel = &mut self.channels[usize::from(vc)];
        channel.returned = channel.returned.saturating_add(count);
        let returned = channel.returned;
        self.tell(cycle, vc.into(), returned);
    }

    /// Takes the low bits, up to `most`, of the count in a replay request or start. A sender may use
    /// it. It may follow counts that were lost, so it is no ground for a finding.
    pub(crate) fn hint(&mut self, cycle: u64, vc: usize, low_bits: u64, most: u64) {
        let Some(&Channel { spent, returned, .. }) = self.channels.get(vc) else { return };
        let ahead = (low_bits.wrapping_sub(returned.cast_unsigned()) & most).cast_signed();
        if (1..=spent - returned).contains(&ahead) {
            self.tell(cycle, vc, returned + ahead);
        }
    }

    fn tell(&mut self, cycle: u64, vc: usize, count: i64) {
        self.news.push_back((cycle, vc, count));
        let is_full = self.news.len() > Self::MAX_NEWS;
        if let Some((_, vc, count)) = self.news.pop_front_if(|_| is_full) {
            self.channels[vc].known = count;
        }
    }

    /// Takes the cumulative count in a header, which wraps after `most`. `vc` is one of the link's.
    pub(crate) fn count(
        &mut self,
        cycle: u64,
        port: &str,
        vc: u8,
        count: u32,
        most: u32,
    ) -> Option<Finding> {
        let Channel { spent, returned, surplus, .. } = self.channels[usize::from(vc)];
        let (count, last) = (count & most, returned as u32 & most);
        let ahead = i64::from(count.wrapping_sub(last) & most);
        let is_back = ahead > spent - returned && ahead > i64::from(most / 2);
        let step = if is_back { ahead - i64::from(most) - 1 } else { ahead };
        if step == 0 {
            return None;
        }
        self.give_back(cycle, vc, step);
        if step > 0 {
            return self.surplus(cycle, port, vc);
        }
        // A count that was too high has been reported, and may mend itself.
        self.channels[usize::from(vc)].surplus = 0;
        (surplus == 0).then(|| {
            Finding::new(Rule::CreditRegress, cycle, port)
                .field("credits", format!("{last} or more"), count)
                .note(format!("on channel {vc}"))
        })
    }

    /// Whether more has come back on `vc` than was spent, beyond what has been reported.
    pub(crate) fn surplus(&mut self, cycle: u64, port: &str, vc: u8) -> Option<Finding> {
        let Channel { spent, returned, surplus, .. } = &mut self.channels[usize::from(vc)];
        (*returned - *spent > *surplus).then(|| {
            *surplus = *returned - *spent;
            Finding::new(Rule::CreditSurplus, cycle, port)
                .field("credits", format!("at most {spent}"), returned)
                .note(format!("the total since reset on channel {vc}"))
        })
    }

    /// The channels that are short of credits, for a finding about a stall.
    pub(crate) fn shortages(&self) -> impl Iterator<Item = String> {
        let all = self.reserve + self.pool;
        (0..self.limits.vcs.min(MAX_VCS)).filter_map(move |vc| {
            let held = self.held(vc, |channel| channel.returned);
            (held < all).then(|| format!("channel {vc} holds {held} of {all} credits"))
        })
    }
}
