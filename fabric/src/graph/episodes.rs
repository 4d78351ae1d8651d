//! Transfers' times on a shared fabric.
//!
//! An episode starts with one transfer, which takes its time alone. A transfer that shares a GPU or a
//! link with one in flight joins that one's episode, which from then on is [played](super::replay) in
//! a fabric. What that shows is kept under the episode's history, so the same history on GPUs that are
//! wired alike needs no fabric.

use std::collections::HashMap;

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

use super::alone::Alone;
use super::replay::{Member, Replay, Stage, still_matter};
use super::scheduler::Network;
use super::sites::Sites;
use super::{Ending, Watch};
use crate::Status;
use crate::outside::roce::Tally;

/// What is known of an episode after one history, until another transfer joins. Times count from its start.
struct Outlook {
    /// For each member that was in flight, its end and its part of the episode's tally.
    ends: Vec<Option<(Time, Tally)>>,
    /// None of the others ends before this.
    known: Time,
}

/// A history, as an earlier one and what was added to it.
#[derive(PartialEq, Eq, Hash)]
struct History {
    earlier: Option<usize>,
    now: Time,
    /// Each new member's start, form and ranks, as places in the episode's GPUs.
    joined: Vec<(Time, usize, Vec<u16>)>,
    /// That of the episode's GPUs.
    class: usize,
    in_flight: Vec<usize>,
}

struct Episode {
    origin: Time,
    members: Vec<Member>,
    /// Members, each with its place in the outlook's ends.
    in_flight: Vec<(usize, usize)>,
    /// In the order met.
    gpus: Vec<u16>,
    /// A transfer that has been alone so far has none.
    outlook: Option<usize>,
    replay: Option<Box<Replay>>,
}

impl Episode {
    fn new(origin: Time) -> Self {
        let (members, in_flight, gpus) = Default::default();
        Self { origin, members, in_flight, gpus, outlook: None, replay: None }
    }

    fn add(&mut self, member: Member) {
        self.in_flight.extend(member.end.is_none().then_some((self.members.len(), 0)));
        self.members.push(member);
    }

    /// One episode for `parts`, which are in order of their origins. It is played anew unless all but
    /// the first have only just begun.
    fn merge(mut parts: Vec<Self>, now: Time) -> Self {
        let goes_on = parts[1..].iter().all(|part| part.origin == now);
        let kept = goes_on.then(|| parts.remove(0));
        let mut members = Vec::new();
        for part in &parts {
            let origin = part.origin;
            members.extend(part.members.iter().map(|it| it.moved(|time| origin + time)));
        }
        members.sort_by_key(|member| member.start);
        let places = if goes_on { (0..members.len()).collect() } else { still_matter(&members) };
        let mut merged = kept.unwrap_or_else(|| Self::new(members[places[0]].start));
        let origin = merged.origin;
        places.into_iter().for_each(|it| merged.add(members[it].moved(|time| time - origin)));
        merged
    }
}

pub(super) struct Episodes<'a> {
    pub(super) stage: Stage<'a>,
    /// That of the transfers that have ended.
    pub(super) tally: Tally,
    alone: &'a [Alone],
    sites: Sites<'a>,
    /// In order of their origins.
    episodes: Vec<Episode>,
    outlooks: Vec<Outlook>,
    histories: HashMap<History, usize>,
}

impl<'a> Episodes<'a> {
    pub(super) fn new(stage: Stage<'a>, alone: &'a [Alone], sites: Sites<'a>) -> Self {
        let (tally, episodes, outlooks, histories) = Default::default();
        Self { stage, tally, alone, sites, episodes, outlooks, histories }
    }

    /// Gives `episode` the outlook of its history, in which the members from `first` on are new.
    fn look_up(&mut self, episode: &mut Episode, first: usize, now: Time) {
        let mut joined = Vec::new();
        for member in &episode.members[first..] {
            let place = |&gpu: &u16| {
                episode.gpus.iter().position(|&it| it == gpu).unwrap_or_else(|| {
                    episode.gpus.push(gpu);
                    episode.gpus.len() - 1
                }) as u16
            };
            let ranks = self.stage.transfer(member).gpus().iter().map(place).collect();
            joined.push((member.start, self.alone[member.transfer].form, ranks));
        }
        episode.in_flight.iter_mut().zip(0..).for_each(|((_, slot), place)| *slot = place);
        let in_flight: Vec<usize> = episode.in_flight.iter().map(|&(member, _)| member).collect();
        let (class, count) = (self.sites.of(&episode.gpus).class, in_flight.len());
        let history = History { earlier: episode.outlook, now, joined, class, in_flight };
        episode.outlook = Some(*self.histories.entry(history).or_insert_with(|| {
            self.outlooks.push(Outlook { ends: vec![None; count], known: now });
            self.outlooks.len() - 1
        }));
    }

    /// The first known end in `episode`, with its op and its place among those in flight.
    fn first_end(&self, episode: &Episode) -> Option<(Time, OpId, usize)> {
        let ends = episode.in_flight.iter().enumerate().filter_map(|(place, &(member, slot))| {
            let member = &episode.members[member];
            let end = match episode.outlook {
                Some(outlook) => self.outlooks[outlook].ends[slot]?.0,
                None => self.alone[member.transfer].time,
            };
            Some((episode.origin.saturating_add(end), member.op, place))
        });
        ends.min()
    }

    /// The time from which `episode` may have an end that is not known.
    fn frontier(&self, episode: &Episode) -> Time {
        let outlook = episode.outlook.map(|it| &self.outlooks[it]);
        let is_open =
            |it: &&Outlook| episode.in_flight.iter().any(|&(_, slot)| it.ends[slot].is_none());
        outlook.filter(is_open).map_or(Time::NEVER, |it| episode.origin + it.known)
    }

    /// Plays an episode up to `limit`, or to its next end.
    fn play(&mut self, number: usize, limit: Time, watch: &mut Watch<'_>) -> Result<(), Ending> {
        let episode = &mut self.episodes[number];
        let outlook = &mut self.outlooks[episode.outlook.expect("it has a frontier")];
        let origin = episode.origin;
        let limit = if limit == Time::NEVER { limit } else { limit - origin };
        let open = episode.in_flight.iter().filter(|&&(_, slot)| outlook.ends[slot].is_none());
        let (members, slots): (Vec<usize>, Vec<usize>) = open.copied().unzip();
        let mut replay =
            self.stage.cast(episode.replay.take(), &episode.members).ok_or_else(|| {
                let messages = vec!["the episodes are over their budget".to_owned()];
                Ending { status: Status::Failed, messages }
            })?;
        let reached = replay.play(&members, limit, watch).map_err(|mut ending| {
            ending.messages.push(format!("times count from {origin}, when these transfers began"));
            ending
        })?;
        for (member, slot) in members.into_iter().zip(slots) {
            outlook.ends[slot] =
                replay.end_of(member).map(|(end, tally)| (end.max(outlook.known), tally));
        }
        outlook.known = outlook.known.max(reached);
        episode.replay = Some(replay);
        Ok(())
    }
}

impl Network for Episodes<'_> {
    fn start(&mut self, op: OpId, transfer: usize, at: Time) {
        let (alone, site) = (self.alone, &self.alone[transfer].site);
        let meets = |episode: &mut Episode| {
            let mut in_flight = episode.in_flight.iter().map(|&(it, _)| &episode.members[it]);
            in_flight.any(|member| alone[member.transfer].site.meets(site))
        };
        let met: Vec<Episode> = self.episodes.extract_if(.., meets).collect();
        let known = met.first().map_or(0, |first| first.members.len());
        let mut episode = if met.is_empty() { Episode::new(at) } else { Episode::merge(met, at) };
        let now = at - episode.origin;
        episode.add(Member { op, transfer, start: now, end: None });
        if episode.members.len() > 1 {
            let first = episode.outlook.map_or(0, |_| known);
            self.look_up(&mut episode, first, now);
        }
        let place = self.episodes.partition_point(|it| it.origin <= episode.origin);
        self.episodes.insert(place, episode);
    }

    fn next_end(
        &mut self,
        limit: Time,
        watch: &mut Watch<'_>,
    ) -> Result<Option<(Time, OpId)>, Ending> {
        loop {
            let numbered = || self.episodes.iter().enumerate();
            let ends = numbered().filter_map(|(number, it)| Some((self.first_end(it)?, number)));
            let first = ends.min().filter(|&((end, ..), _)| end <= limit);
            let bound = first.map_or(limit, |((end, ..), _)| end);
            let frontiers =
                numbered().map(|(number, it)| (self.frontier(it), it.replay.is_none(), number));
            if let Some((frontier, _, number)) = frontiers.clone().min()
                && frontier < bound
            {
                // An end in another episode may start a transfer that joins this one, which must
                // not have gone too far for that.
                let others = frontiers.filter(|it| it.2 != number).map(|(frontier, ..)| frontier);
                let lead = others.min().unwrap_or(Time::NEVER).saturating_add(self.stage.slack());
                self.play(number, bound.min(lead), watch)?;
                continue;
            }
            let Some(((end, op, place), number)) = first else { return Ok(None) };
            let episode = &mut self.episodes[number];
            let (member, slot) = episode.in_flight.remove(place);
            let shared = episode.outlook.and_then(|it| self.outlooks[it].ends[slot]);
            let alone = self.alone[episode.members[member].transfer].tally;
            self.tally = self.tally + shared.map_or(alone, |(_, tally)| tally);
            episode.members[member].end = Some(end - episode.origin);
            if episode.in_flight.is_empty() {
                self.episodes.remove(number);
            }
            return Ok(Some((end, op)));
        }
    }
}
