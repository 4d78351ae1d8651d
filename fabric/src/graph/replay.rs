//! An episode of competing transfers, played in a live fabric from the start of those that still matter.

use std::collections::BTreeSet;

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

use super::{Ending, Watch};
use crate::live::{Grain, Live};
use crate::outside::roce::Tally;
use crate::{Config, GraphWorkload, Transfer};

/// A new fabric plays the transfers in flight, those that overlapped them, and so on this many times.
const GENERATIONS: usize = 2;
/// The grain suits the transfers in flight and this many of the latest.
const RECENT: usize = 64;
/// Building a link takes about as long as passing this many records through a switch.
const RECORDS_PER_LINK: f64 = 50.0;

/// A transfer in an episode. Times count from the episode's start.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) op: OpId,
    /// Its place in the workload's transfers.
    pub(super) transfer: usize,
    pub(super) start: Time,
    /// Once the scheduler has been told.
    pub(super) end: Option<Time>,
}

impl Member {
    pub(super) fn moved(&self, change: impl Fn(Time) -> Time) -> Self {
        Self { start: change(self.start), end: self.end.map(change), ..*self }
    }
}

/// The places of the `members` that shaped the progress of those in flight.
pub(super) fn still_matter(members: &[Member]) -> Vec<usize> {
    let outlasting = |time: Time| {
        (0..members.len()).filter(move |&it| members[it].end.is_none_or(|end| end > time))
    };
    let earliest = |time, _| outlasting(time).map(|it| members[it].start).fold(time, Time::min);
    outlasting((0..GENERATIONS).fold(Time::NEVER, earliest)).collect()
}

/// What makes the fabrics, and notes what they did.
pub(super) struct Stage<'a> {
    config: &'a Config,
    workload: &'a GraphWorkload,
    /// The records that may still be passed through a switch.
    budget: f64,
    pub(super) launches: u64,
    pub(super) has_bursts: bool,
    pub(super) warnings: BTreeSet<String>,
}

pub(super) struct Replay {
    live: Live,
    /// The packets in a burst, the most flits in a packet and the most ranks that it was built for.
    build: (u64, u16, usize),
    /// The transfers that it is known to suit.
    suits: BTreeSet<usize>,
    /// For each member that it has been shown, the end in this fabric, and the tally since the end before.
    ends: Vec<Option<(Time, Tally)>>,
    /// The fabric's at the last end.
    tally: Tally,
}

impl<'a> Stage<'a> {
    pub(super) fn new(config: &'a Config, workload: &'a GraphWorkload, budget: f64) -> Self {
        Self { config, workload, budget, launches: 0, has_bursts: false, warnings: BTreeSet::new() }
    }

    /// Whether it has been asked for more than its budget.
    pub(super) fn is_spent(&self) -> bool {
        self.budget < 0.0
    }

    pub(super) fn transfer(&self, member: &Member) -> &'a Transfer {
        &self.workload.transfers[member.transfer].0
    }

    /// How far a fabric may be past the start of a transfer, and still launch it on time.
    pub(super) fn slack(&self) -> Time {
        let hardware = &self.config.hardware;
        hardware.library.launch.max(hardware.link.latency).max(hardware.link.flit_time())
    }

    /// A fabric that has been given `members`: `earlier` if it can take the new ones, or else a new one.
    /// There is none if that would overspend the budget.
    pub(super) fn cast(
        &mut self,
        earlier: Option<Box<Replay>>,
        members: &[Member],
    ) -> Option<Box<Replay>> {
        let earlier = earlier.filter(|replay| self.can_take(replay, members));
        let (mut replay, new) = match earlier {
            Some(replay) => {
                let new = (replay.ends.len()..members.len()).collect();
                (replay, new)
            }
            None => {
                let new = still_matter(members);
                self.budget -= RECORDS_PER_LINK * self.config.hardware.links.len() as f64;
                (Box::new(self.build(members, &new)), new)
            }
        };
        let packets: f64 = new.iter().map(|&it| self.transfer(&members[it]).packets()).sum();
        let hops = self.config.hardware.switch_hops.max(1);
        self.budget -= packets / replay.build.0 as f64 * hops as f64;
        if self.is_spent() {
            return None;
        }
        replay.ends.resize(members.len(), None);
        for place in new {
            let member = &members[place];
            replay.live.launch(place as u32, self.transfer(member), member.start);
            replay.suits.insert(member.transfer);
            self.launches += 1;
        }
        Some(replay)
    }

    fn can_take(&self, replay: &Replay, members: &[Member]) -> bool {
        let (shown, now) = (replay.ends.len(), replay.live.fabric().now());
        let new = &members[shown..];
        if new.iter().any(|it| it.start + self.slack() < now) {
            return false;
        }
        // A long episode is worth longer bursts, even if its transfers only repeat.
        let has_doubled = members.len().ilog2() > shown.ilog2();
        if !has_doubled && new.iter().all(|it| replay.suits.contains(&it.transfer)) {
            return true;
        }
        let (packets, flits, ranks) = replay.build;
        let fits = |it: &Transfer| {
            it.longest_packet(&self.config.hardware) <= flits && it.gpus().len() <= ranks
        };
        self.grain(members).packets() == packets
            && (packets == 1 || new.iter().all(|it| fits(self.transfer(it))))
    }

    fn grain(&self, members: &[Member]) -> Grain {
        let (early, recent) = members.split_at(members.len().saturating_sub(RECENT));
        let chosen = early.iter().filter(|it| it.end.is_none()).chain(recent);
        Grain::choose(self.config, &chosen.map(|it| self.transfer(it)).collect::<Vec<_>>())
    }

    fn build(&mut self, members: &[Member], places: &[usize]) -> Replay {
        let suits: BTreeSet<usize> = places.iter().map(|&it| members[it].transfer).collect();
        let transfers: Vec<&Transfer> =
            suits.iter().map(|&it| &self.workload.transfers[it].0).collect();
        let grain = self.grain(members);
        self.has_bursts |= grain.has_bursts();
        self.warnings.extend(grain.warnings(self.config, &transfers));
        let flits = transfers.iter().map(|it| it.longest_packet(&self.config.hardware)).max();
        let ranks = transfers.iter().map(|it| it.gpus().len()).max();
        let build = (grain.packets(), flits.unwrap_or(0), ranks.unwrap_or(0));
        Replay {
            live: Live::new(self.config, &transfers, grain),
            build,
            suits,
            ends: Vec::new(),
            tally: Tally::default(),
        }
    }
}

impl Replay {
    /// Runs to `limit`, or until one of the `awaited` members has ended. Returns how far it is.
    pub(super) fn play(
        &mut self,
        awaited: &[usize],
        limit: Time,
        watch: &mut Watch<'_>,
    ) -> Result<Time, Ending> {
        while self.live.fabric().now() < limit && awaited.iter().all(|&it| self.ends[it].is_none())
        {
            for (member, end) in self.live.run_until(limit, |fabric| watch.call(fabric))? {
                let tally = Tally::of(self.live.fabric()).unwrap_or_default();
                let since = tally - std::mem::replace(&mut self.tally, tally);
                self.ends[member as usize] = Some((end, since));
            }
        }
        Ok(self.live.fabric().now())
    }

    pub(super) fn end_of(&self, member: usize) -> Option<(Time, Tally)> {
        self.ends[member]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_generations_of_competitors_still_matter() {
        let member = |(start, end): (u64, Option<u64>)| Member {
            op: 0,
            transfer: 0,
            start: Time::from_us(start),
            end: end.map(Time::from_us),
        };
        let chain = [(0, Some(15)), (10, Some(25)), (20, Some(35)), (30, Some(45)), (40, None)];
        assert_eq!(still_matter(&chain.map(member)), [2, 3, 4]);
        assert_eq!(still_matter(&[(0, None), (1, Some(2)), (3, Some(4))].map(member)), [0, 1, 2]);
    }
}
