//! Direct algorithms, made of sends and receives between pairs of ranks.
//!
//! A message is cut into parts, each on a channel. In a loop, a channel's sender passes a chunk to
//! the rank at each distance in turn, starting with the copy to itself, while its receiver takes
//! them in the same order. A reduction takes one chunk from every rank at once, and an all-reduce
//! then sends that result to all.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_rtl_model::Time;

use super::connection::{Connections, End, Pass};
use super::{Kind, Outline, Path, Plan, Repeats, Schedule, length, split};
use crate::{INPUT, OUTPUT, Program, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Send,
    Receive,
    /// Takes an all-reduce's finished blocks.
    Gather,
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
    parts: u64,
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
        let parts = message_bytes.div_ceil(2 * library.channel_min_bytes).clamp(1, channels);
        let (connections, part) = (
            Connections::new(schedule, 1, !kind.reduces()),
            length(&split(0..message_bytes, parts, 0)),
        );
        let count = parts
            * if kind == Kind::SendRecv { 2 } else { ranks }
            * (1 + u64::from(kind == Kind::AllReduce));
        let loops = part.div_ceil(connections.chunk_bytes);
        Self {
            connections: connections.sized(count, loops, part),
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
        let part = split(0..self.message_bytes, self.parts, part);
        let start = part.start + (round + self.connections.schedule.skipped.loops) * chunk_bytes;
        let bytes = part.end.min(length(&data)).checked_sub(start)?.min(chunk_bytes);
        (bytes > 0).then_some((
            bytes,
            INPUT.start + data.start + start,
            OUTPUT.start + place + start,
        ))
    }

    /// A reduction needs a part's chunks on one channel. Copies spread over all.
    fn tasks(&self, channel: u64) -> Vec<Task> {
        let distances = if self.kind == Kind::SendRecv { 1..2 } else { 0..self.ranks };
        let task = |distance| {
            let first = if self.kind.reduces() { 0 } else { distance * self.parts % self.channels };
            Task { distance, part: (channel + self.channels - first) % self.channels }
        };
        distances.map(task).filter(|task| task.part < self.parts).collect()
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
            id: (u64::from(is_result) * self.ranks + distance) * self.parts + part,
            slices: round * connections.cuts_of(connections.chunk_bytes),
        };
        let (mut from, mut to) = (Vec::new(), Vec::new());
        let (pair, loads, keeps) = match (role, distance, self.kind.reduces()) {
            (Role::Send, 0, false) => ((rank, rank), true, true),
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
        length(&split(0..self.message_bytes, self.parts, 0)).div_ceil(self.connections.chunk_bytes)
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
        let roles = &[Role::Send, Role::Receive, Role::Gather]
            [..2 + usize::from(self.kind == Kind::AllReduce)];
        let rounds = self.loops() - self.connections.schedule.skipped.loops;
        let program = |role, tasks: Vec<Task>| -> Program {
            let plan = self.clone();
            let turns = (0..rounds)
                .flat_map(move |round| tasks.clone().into_iter().map(move |task| (task, round)));
            Box::new(
                turns
                    .filter_map(move |(task, round)| plan.steps(rank.into(), role, task, round))
                    .flatten(),
            )
        };
        let busy = || {
            (0..self.channels).map(|channel| self.tasks(channel)).filter(|tasks| !tasks.is_empty())
        };
        roles.iter().flat_map(|&role| busy().map(move |tasks| program(role, tasks))).collect()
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
        let loops = self.loops().max(1) as f64;
        let chunk =
            self.connections.costs(path, self.message_bytes as f64 / self.parts as f64 / loops);
        let turns = (0..self.channels).map(|channel| self.tasks(channel).len()).max().unwrap_or(1);
        let by_worker = (loops * turns as f64 - 1.0) * chunk.worker + chunk.hop;
        let stalls = if self.parts == self.channels { chunk.stalls } else { 0.0 };
        let own_copy = if self.parts == self.channels && self.kind != Kind::SendRecv {
            chunk.worker
        } else {
            0.0
        };
        let by_wire = own_copy
            + loops * self.messages() as f64 * (self.parts as f64 * chunk.wire + stalls)
            + chunk.flight;
        let second_stage = if self.kind == Kind::AllReduce { chunk.hop } else { 0.0 };
        by_worker.max(by_wire) + second_stage + chunk.worker
    }

    fn outline(&self) -> Outline {
        let last_part = length(&split(0..self.message_bytes, self.parts, self.parts - 1));
        let repeats = Repeats { loops: last_part / self.connections.chunk_bytes, hops: 0 };
        let channels =
            (0..self.channels).filter(|&channel| !self.tasks(channel).is_empty()).count();
        self.connections.outline(channels as u64, 2 * self.messages() * self.message_bytes, repeats)
    }
}
