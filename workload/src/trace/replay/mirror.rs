//! Replays one rank's record on all ranks, which go in step.
//!
//! A group that is a part of the world is repeated until all ranks are in one. Every rank sends to the
//! peer at the same distance, and so gets the like from the other side.

use std::collections::{HashMap, VecDeque};

use nvlsim_rtl_model::Time;

use super::Builder;
use super::collective::Share;
use crate::trace::Error;
use crate::trace::recording::{Action, Members, Message, Part, Rank, Splits, Step, TeamId};
use crate::{GroupId, OpId, Work};

struct Mirror<'a, 'b> {
    builder: &'b mut Builder<'a>,
    rank: u16,
    /// The number of ranks in the recorded run.
    world: usize,
    /// The copies of each team, and their size.
    copies: HashMap<TeamId, (Vec<GroupId>, usize)>,
    /// The sends that no receive has met, by their distance, channel and size.
    sent: HashMap<(usize, i64, u64), VecDeque<OpId>>,
}

pub(super) fn build<'a>(builder: &mut Builder<'a>, record: &'a Rank) -> Result<(), Error> {
    let (rank, ranks) = (record.number(), builder.gpus.len());
    builder
        .notice(&format!("the trace has only rank {rank}, which is replayed on all {ranks} ranks"));
    let all = builder.group("all", &Vec::from_iter(0..ranks as u16))?;
    let world = builder.recording.world.unwrap_or(ranks);
    let mut mirror = Mirror { builder, rank, world, copies: HashMap::new(), sent: HashMap::new() };
    let mut ops: Vec<OpId> = Vec::with_capacity(record.steps.len());
    for step in &record.steps {
        let after: Vec<OpId> = step.after.iter().map(|&it| ops[it as usize]).collect();
        ops.push(match &step.action {
            Action::Collective(part) => mirror.collective(step, part, after)?,
            Action::Send(message) => mirror.message(step, message, true, after)?,
            Action::Receive(message) => mirror.message(step, message, false, after)?,
            _ => {
                let work = mirror.builder.local(step, all)?;
                mirror.builder.add(step, work, after)?
            }
        });
    }
    Ok(())
}

impl<'a> Mirror<'a, '_> {
    /// Adds `works` side by side, and returns the op that ends when all have.
    fn together(
        &mut self,
        step: &'a Step,
        mut works: Vec<Work>,
        mut after: Vec<OpId>,
    ) -> Result<OpId, Error> {
        if works.len() > 1 {
            let added = works.drain(..).map(|work| self.builder.add(step, work, after.clone()));
            after = added.collect::<Result<_, _>>()?;
        }
        self.builder.add(step, works.pop().unwrap_or(Work::Delay(Time::ZERO)), after)
    }

    fn collective(&mut self, step: &'a Step, part: &Part, after: Vec<OpId>) -> Result<OpId, Error> {
        if !self.copies.contains_key(&part.team) {
            let copies = self.copy(step, part.team)?;
            self.copies.insert(part.team, copies);
        }
        let (groups, size) = self.copies[&part.team].clone();
        // Each rank's splits are the recorded ones, turned by its distance from the recorded rank.
        let mut turned = Vec::new();
        if let Some(splits) = part.splits.as_ref().filter(|splits| splits.sent.len() == size) {
            self.builder.count(size * size)?;
            let own = match &self.builder.recording.teams[part.team as usize].members {
                Members::Listed(ranks) => ranks.iter().position(|&it| it == self.rank).unwrap_or(0),
                _ => usize::from(self.rank),
            };
            turned.extend((0..size).map(|seat| {
                let mut sent = splits.sent.clone();
                sent.rotate_right((seat + size - own % size) % size);
                Part { splits: Some(Box::new(Splits { sent, received: Vec::new() })), ..*part }
            }));
        }
        let share = |seat| Share { rank: self.rank, step, part: turned.get(seat).unwrap_or(part) };
        let shares: Vec<Share> = (0..size).map(share).collect();
        let works = groups.iter().map(|&group| self.builder.collective(group, &shares));
        let works = works.collect::<Result<_, _>>()?;
        self.together(step, works, after)
    }

    fn copy(&mut self, step: &Step, team: TeamId) -> Result<(Vec<GroupId>, usize), Error> {
        let (recording, ranks) = (self.builder.recording, self.builder.gpus.len());
        let team = &recording.teams[team as usize];
        let members = match &team.members {
            Members::Listed(members) if Some(members.len()) != recording.world => members.to_vec(),
            Members::Listed(members) if members.len() == ranks => members.to_vec(),
            &Members::Users(Some(size)) if size < ranks => {
                self.builder
                    .notice("groups that the trace gives only a size are taken to be neighbours");
                (0..size as u16).collect()
            }
            members => {
                if matches!(members, Members::Users(_)) {
                    self.builder
                        .notice("groups whose members the trace does not list have all ranks");
                }
                (0..ranks as u16).collect()
            }
        };
        let copies = match tile(&members, ranks) {
            Some(copies) => copies,
            None if members.iter().all(|&rank| usize::from(rank) < ranks) => {
                let text =
                    "a group whose shape does not repeat over all ranks runs only where recorded";
                self.builder.notice(text);
                vec![members.clone()]
            }
            None => {
                let (name, last) = (&team.name, members.iter().max().unwrap_or(&0));
                let problem =
                    format!("group `{name}` reaches rank {last}, and the replay has {ranks} ranks");
                let error = Error::new(problem, "replay it on more GPUs");
                return Err(error.within(&recording.describe(step)).of_gpus());
            }
        };
        let mut groups = Vec::new();
        for (index, copy) in copies.iter().enumerate() {
            let number = if copies.len() > 1 { format!(".{index}") } else { String::new() };
            groups.push(self.builder.group(&format!("{}{number}", team.name), copy)?);
        }
        Ok((groups, members.len()))
    }

    /// A receive is the far end of an earlier send, or else a transfer of its own.
    fn message(
        &mut self,
        step: &'a Step,
        message: &Message,
        is_send: bool,
        mut after: Vec<OpId>,
    ) -> Result<OpId, Error> {
        let (world, ranks) = (self.world, self.builder.gpus.len());
        let (own, peer) = (usize::from(self.rank), usize::from(message.peer));
        if own.max(peer) >= world {
            let problem =
                format!("involves rank {}, and the replay has {world} ranks", own.max(peer));
            let error = Error::new(problem, "replay it on more GPUs");
            return Err(error.within(&self.builder.recording.describe(step)).of_gpus());
        }
        let (from, to) = if is_send { (own, peer) } else { (peer, own) };
        // The shorter way round is kept, on however many ranks.
        let distance = match (to + world - from) % world {
            ahead if 2 * ahead <= world => ahead % ranks,
            ahead => (ranks - (world - ahead) % ranks) % ranks,
        };
        if distance == 0 && from != to {
            self.builder.notice("messages that go once round the replay's ranks are left out");
        }
        let key = (distance, message.channel, message.bytes);
        if let Some(send) =
            self.sent.get_mut(&key).filter(|_| !is_send).and_then(VecDeque::pop_front)
        {
            after.push(send);
            return self.together(step, Vec::new(), after);
        }
        let send = |from| self.builder.send(step, (from, (from + distance) % ranks), message.bytes);
        let works = (0..ranks).map(send).collect::<Result<_, _>>()?;
        let op = self.together(step, works, after)?;
        if is_send {
            self.sent.entry(key).or_default().push_back(op);
        }
        Ok(op)
    }
}

/// Shifted copies of `members` that hold each of `ranks` once, if there are such.
fn tile(members: &[u16], ranks: usize) -> Option<Vec<Vec<u16>>> {
    let least = *members.iter().min()?;
    let (mut is_held, mut copies) = (vec![false; ranks], Vec::new());
    for first in 0..ranks {
        if is_held[first] {
            continue;
        }
        let copy: Vec<u16> = members.iter().map(|rank| rank - least + first as u16).collect();
        for &rank in &copy {
            if std::mem::replace(is_held.get_mut(usize::from(rank))?, true) {
                return None;
            }
        }
        copies.push(copy);
    }
    Some(copies)
}
