//! Direct algorithms, made of sends and receives between pairs of ranks.
//!
//! A message is cut into [parts](super::parts), each on a channel. In a loop, a channel's sender
//! passes a chunk of each of its parts in turn, while its receiver takes them in the same order. The
//! copy to self runs beside them. A reduction takes one chunk from every rank at once, and an
//! all-reduce then sends that result to all.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::UNIT_BYTES;
use nvlsim_rtl_model::Time;

use super::connection::{Connections, End, Pass};
use super::parts::Parts;
use super::{Kind, Outline, Path, Plan, Protocol, Repeats, Schedule, length, split};
use crate::{INPUT, OUTPUT, Program, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Send,
    Receive,
    /// Takes an all-reduce's finished blocks.
    Gather,
    /// Copies a rank's message to itself.
    Keep,
}

/// A part of the messages between the ranks that are some distance apart.
#[derive(Clone, Copy)]
struct Task {
    distance: u64,
    part: u64,
}

pub(super) struct Direct {
    connections: Connections,
    kind: Kind,
    ranks: u64,
    /// The size of the longest message, and its parts.
    message_bytes: u64,
    parts: Parts,
    channels: u64,
}

impl Direct {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (operation, ranks, library) =
            (&schedule.operation, schedule.ranks(), &schedule.library);
        let (kind, channels) = (operation.kind, u64::from(library.direct_channels));
        let message_bytes = match kind {
            Kind::AllReduce => length(&split(0..operation.bytes, ranks, 0)),
            _ => operation.block_bytes(),
        };
        let peers = if kind == Kind::SendRecv { 1 } else { ranks - 1 };
        let (connections, parts) = (
            Connections::new(schedule, 1, !kind.reduces()),
            Parts::new(schedule, message_bytes, peers),
        );
        let count = parts.count() * (peers + 1) * (1 + u64::from(kind == Kind::AllReduce));
        let loops = parts.longest.div_ceil(connections.chunk_bytes);
        Self {
            connections: connections.sized(count, loops, parts.longest),
            kind,
            ranks,
            message_bytes,
            parts,
            channels,
        }
    }

    /// What rank `from` has for rank `to`, if anything, and where in its output that goes.
    fn message(&self, from: u64, to: u64) -> Option<(Range<u64>, u64)> {
        let operation = &self.connections.schedule.operation;
        let (bytes, root) = (self.message_bytes, u64::from(operation.root));
        match self.kind {
            Kind::AllToAll => Some((to * bytes..(to + 1) * bytes, from * bytes)),
            Kind::ReduceScatter => Some((to * bytes..(to + 1) * bytes, 0)),
            Kind::AllGather => Some((0..bytes, from * bytes)),
            Kind::AllReduce => Some((split(0..operation.bytes, self.ranks, to), to * bytes)),
            Kind::Broadcast => (from == root).then_some((0..bytes, 0)),
            Kind::Reduce => (to == root).then_some((0..bytes, 0)),
            Kind::SendRecv => (to == (from + 1) % self.ranks).then_some((0..bytes, 0)),
        }
    }

    /// One loop's chunk of a part of a message: its length, and its addresses as operand and result.
    fn chunk(&self, (from, to): (u64, u64), part: u64, round: u64) -> Option<(u64, u64, u64)> {
        let ((data, place), chunk_bytes) = (self.message(from, to)?, self.connections.chunk_bytes);
        let part = self.parts.range(part);
        let start = part.start + (round + self.connections.schedule.skipped.loops) * chunk_bytes;
        let bytes = part.end.min(length(&data)).checked_sub(start)?.min(chunk_bytes);
        (bytes > 0).then_some((
            bytes,
            INPUT.start + data.start + start,
            OUTPUT.start + place + start,
        ))
    }

    /// A reduction needs a part's chunks on one channel.
    fn tasks(&self, role: Role, channel: u64) -> Vec<Task> {
        let task = |distance| Task { distance, part: channel };
        let has_part = channel < self.parts.count();
        match (role, self.kind.reduces()) {
            (Role::Keep, _) => has_part.then(|| task(0)).into_iter().collect(),
            (_, true) => (0..self.ranks).filter(|_| has_part).map(task).collect(),
            _ => {
                let parts = || self.parts.of(channel);
                let skipped = self.connections.schedule.skipped.hops as usize;
                let kept = parts().take(parts().count().saturating_sub(skipped));
                kept.map(|(it, part)| Task { distance: it + 1, part }).collect()
            }
        }
    }

    /// The tasks of each channel that has any.
    fn busy(&self, role: Role) -> impl Iterator<Item = Vec<Task>> {
        let channels = (0..self.channels).map(move |channel| self.tasks(role, channel));
        channels.filter(|tasks| !tasks.is_empty())
    }

    fn steps(
        &self,
        rank: u64,
        role: Role,
        Task { distance, part }: Task,
        round: u64,
    ) -> Option<Vec<Step>> {
        let connections = &self.connections;
        let (ahead, behind) =
            (|by| (rank + by) % self.ranks, |by| (rank + self.ranks - by) % self.ranks);
        let end = |peer, distance: u64, is_result: bool| End {
            gpu: connections.schedule.gpu_of(peer),
            id: (u64::from(is_result) * self.ranks + distance) * self.parts.count() + part,
            slices: round * connections.cuts_of(connections.chunk_bytes),
        };
        let (mut from, mut to) = (Vec::new(), Vec::new());
        let (pair, loads, keeps) = match (role, distance, self.kind.reduces()) {
            (Role::Keep, ..) => ((rank, rank), true, true),
            (Role::Send, 1.., _) => {
                to.push(end(ahead(distance), distance, false));
                ((rank, ahead(distance)), true, false)
            }
            (Role::Receive, 1.., false) => {
                from.push(end(behind(distance), distance, false));
                ((behind(distance), rank), false, true)
            }
            (Role::Receive, 0, true) => {
                from.extend((1..self.ranks).map(|by| end(behind(by), by, false)));
                to.extend(
                    (1..self.ranks)
                        .filter(|_| self.kind == Kind::AllReduce)
                        .map(|by| end(ahead(by), by, true)),
                );
                ((rank, rank), true, true)
            }
            (Role::Gather, 1.., _) => {
                from.push(end(behind(distance), distance, true));
                ((rank, behind(distance)), false, true)
            }
            _ => return None,
        };
        let (bytes, input, output) = self.chunk(pair, part, round)?;
        let (input, output) = (loads.then_some(input), keeps.then_some(output));
        Some(
            connections
                .pass(rank as u16, Pass { bytes, from: &mut from, input, to: &mut to, output }),
        )
    }

    fn loops(&self) -> u64 {
        self.parts.longest.div_ceil(self.connections.chunk_bytes)
    }

    /// What a channel spends between two loops.
    fn fence(&self) -> Time {
        let schedule = &self.connections.schedule;
        if schedule.protocol == Protocol::Simple { schedule.library.fence } else { Time::ZERO }
    }

    /// The messages that the busiest rank sends to others.
    fn messages(&self) -> u64 {
        match self.kind {
            Kind::SendRecv => 1,
            Kind::AllReduce => 2 * (self.ranks - 1),
            _ => self.ranks - 1,
        }
    }
}

impl Plan for Direct {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let third = match self.kind {
            Kind::AllReduce => Some(Role::Gather),
            Kind::SendRecv => None,
            kind => (!kind.reduces()).then_some(Role::Keep),
        };
        let rounds = self.loops() - self.connections.schedule.skipped.loops;
        let program = |role, tasks: Vec<Task>| -> Program {
            let plan = self.clone();
            Box::new((0..rounds).flat_map(move |round| {
                let fence = Some(plan.fence()).filter(|&it| round > 0 && it > Time::ZERO);
                let (plan, tasks) = (plan.clone(), tasks.clone().into_iter());
                let passes =
                    tasks.filter_map(move |task| plan.steps(rank.into(), role, task, round));
                fence.map(Step::Delay).into_iter().chain(passes.flatten())
            }))
        };
        let roles = [Role::Send, Role::Receive].into_iter().chain(third);
        roles.flat_map(|role| self.busy(role).map(move |tasks| program(role, tasks))).collect()
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        (0..self.ranks as u16)
            .filter(|&to| to != rank && self.message(rank.into(), to.into()).is_some())
            .collect()
    }

    /// Each pair of a send and a receive is a call of its own.
    fn setup(&self) -> Time {
        let calls = if self.kind == Kind::SendRecv { 1 } else { self.ranks };
        self.connections.schedule.library.direct.setup * calls
    }

    fn estimate(&self, path: &Path) -> f64 {
        let bytes = self.parts.longest.min(self.connections.chunk_bytes) as f64;
        let chunk = self.connections.costs(path, bytes);
        let load = |tasks: Vec<Task>| -> u64 {
            let sends = tasks.iter().filter(|task| task.distance > 0);
            sends.map(|task| length(&self.parts.range(task.part))).sum()
        };
        // The chunks of the busiest channel, and of all.
        let turns = self.busy(Role::Send).map(load).max().unwrap_or(0) as f64 / bytes;
        let all = (self.messages() * self.message_bytes) as f64 / bytes;
        let by_worker = (turns - 1.0).max(0.0) * chunk.worker + chunk.hop;
        let by_wire = all * chunk.wire + turns * chunk.stalls + chunk.flight;
        let second_stage = if self.kind == Kind::AllReduce { chunk.hop } else { 0.0 };
        let fences = (self.loops().max(1) - 1) as f64 * self.fence().as_us();
        by_worker.max(by_wire) + fences + second_stage + chunk.worker
    }

    fn outline(&self) -> Outline {
        let last_part = length(&self.parts.range(self.parts.count() - 1));
        // A channel's turns are alike if every rank copies parts of one size, but for rounding.
        let are_alike = matches!(self.kind, Kind::AllToAll | Kind::AllGather)
            && last_part + self.channels * UNIT_BYTES >= self.parts.longest;
        let turns = self.busy(Role::Send).map(|tasks| tasks.len() as u64).min();
        let hops = turns.filter(|_| are_alike).map_or(0, |turns| turns - 1);
        let repeats = Repeats { loops: last_part / self.connections.chunk_bytes, hops };
        let channels = self.busy(Role::Send).count();
        self.connections.outline(channels as u64, 2 * self.messages() * self.message_bytes, repeats)
    }
}
