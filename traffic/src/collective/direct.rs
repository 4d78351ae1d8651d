//! Direct algorithms, made of sends and receives between pairs of ranks.
//!
//! A message is cut into [parts](super::parts), each on a channel. In a loop, a channel's sender
//! passes a chunk of each of its parts in turn, while its receiver takes them in the same order. The
//! copy to self runs beside them. A reduction takes one chunk from every rank at once, and an
//! all-reduce then sends that result to all.
//!
//! An uneven exchange is cut as if every message were its longest, and shorter ones end early.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::UNIT_BYTES;
use nvlsim_rtl_model::{Rate, Time};

use super::connection::{Connections, End, Pass};
use super::parts::Parts;
use super::{Kind, Outline, Path, Plan, Protocol, Repeats, Schedule, Sizes, length, split};
use crate::{INPUT, OUTPUT, Program, Step};

/// A lone send has at most this many workers at each end, so that a GPU can have many at once.
const SEND_WORKERS: u64 = 4;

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
    /// The size of each message, if they differ.
    sizes: Option<Sizes>,
}

impl Direct {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (operation, ranks) = (&schedule.operation, schedule.ranks());
        let kind = operation.kind;
        let message_bytes = match kind {
            Kind::AllReduce => length(&split(0..operation.bytes, ranks, 0)),
            _ => operation.block_bytes(),
        };
        let peers = if kind == Kind::SendRecv { 1 } else { ranks - 1 };
        Self::in_parts(schedule, message_bytes, peers, Parts::new(schedule, message_bytes, peers))
    }

    /// An exchange of `sizes`. In the all-to-all `padded`, every message is as long as their longest.
    pub(super) fn exchanging(mut padded: Schedule, sizes: &Sizes) -> Self {
        let (mut plan, bytes) = (Self::new(&padded), sizes.longest());
        if sizes.is_send() && plan.parts.count() > SEND_WORKERS {
            // A worker stands for several channels, and has their rates and their buffers together.
            let parts = Parts::equal(bytes, SEND_WORKERS);
            let grown = |it: u64| {
                (u128::from(it) * u128::from(parts.longest)).div_ceil(plan.parts.longest.into())
                    as u64
            };
            let library = &mut padded.library;
            for pace in [&mut library.ll, &mut library.ll128, &mut library.direct] {
                pace.rate = Rate::from_bits_per_second(grown(pace.rate.as_bits_per_second()));
                pace.slot_bytes = grown(pace.slot_bytes);
            }
            library.load_bytes = grown(library.load_bytes);
            plan = Self::in_parts(&padded, bytes, 1, parts);
        }
        Self { sizes: (bytes == 0 || !sizes.is_even()).then(|| sizes.clone()), ..plan }
    }

    fn in_parts(schedule: &Schedule, message_bytes: u64, peers: u64, parts: Parts) -> Self {
        let kind = schedule.operation.kind;
        let connections = Connections::new(schedule, 1, !kind.reduces());
        let count = parts.count() * (peers + 1) * (1 + u64::from(kind == Kind::AllReduce));
        let loops = parts.longest.div_ceil(connections.chunk_bytes);
        Self {
            connections: connections.sized(count, loops, parts.longest),
            kind,
            ranks: schedule.ranks(),
            message_bytes,
            parts,
            channels: schedule.library.direct_channels.into(),
            sizes: None,
        }
    }

    /// What rank `from` has for rank `to`, if anything, and where in its output that goes.
    fn message(&self, from: u64, to: u64) -> Option<(Range<u64>, u64)> {
        if let Some(sizes) = &self.sizes {
            return (sizes.get(from, to) > 0).then(|| sizes.place(from, to));
        }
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

    /// The bytes of a task of `rank` in an uneven exchange.
    fn bytes_of(&self, sizes: &Sizes, rank: u64, role: Role, task: Task) -> u64 {
        let bytes = match role {
            Role::Send => sizes.get(rank, (rank + task.distance) % self.ranks),
            _ => sizes.get((rank + self.ranks - task.distance) % self.ranks, rank),
        };
        let part = self.parts.range(task.part);
        part.end.min(bytes).saturating_sub(part.start)
    }

    /// The loops of a channel of `rank`.
    fn loops_of(&self, rank: u64, role: Role, tasks: &[Task]) -> u64 {
        let Some(sizes) = &self.sizes else {
            return self.loops() - self.connections.schedule.skipped.loops;
        };
        let longest = tasks.iter().map(|&task| self.bytes_of(sizes, rank, role, task)).max();
        longest.unwrap_or(0).div_ceil(self.connections.chunk_bytes)
    }

    /// The bytes that cross the links for the busiest channel, and for the busiest rank.
    fn loads(&self) -> (u64, u64) {
        let Some(sizes) = &self.sizes else {
            let load = |tasks: Vec<Task>| -> u64 {
                let sends = tasks.iter().filter(|task| task.distance > 0);
                sends.map(|task| length(&self.parts.range(task.part))).sum()
            };
            let channel = self.busy(Role::Send).map(load).max().unwrap_or(0);
            return (channel, self.messages() * self.message_bytes);
        };
        let most = |role, total: fn(&Sizes, u64) -> u64| {
            let rank = (0..self.ranks).max_by_key(|&it| total(sizes, it) - sizes.get(it, it))?;
            let bytes = |task| self.bytes_of(sizes, rank, role, task);
            self.busy(role).map(|tasks| tasks.into_iter().map(bytes).sum::<u64>()).max()
        };
        let channel = most(Role::Send, Sizes::sent).max(most(Role::Receive, Sizes::received));
        (channel.unwrap_or(0), sizes.busiest())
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
        let program = |role, tasks: Vec<Task>| -> Option<Program> {
            let (plan, rounds) = (self.clone(), self.loops_of(rank.into(), role, &tasks));
            if rounds == 0 && self.sizes.is_some() {
                return None;
            }
            Some(Box::new((0..rounds).flat_map(move |round| {
                let fence = Some(plan.fence()).filter(|&it| round > 0 && it > Time::ZERO);
                let (plan, tasks) = (plan.clone(), tasks.clone().into_iter());
                let passes =
                    tasks.filter_map(move |task| plan.steps(rank.into(), role, task, round));
                fence.map(Step::Delay).into_iter().chain(passes.flatten())
            })))
        };
        let roles = [Role::Send, Role::Receive].into_iter().chain(third);
        roles
            .flat_map(|role| self.busy(role).filter_map(move |tasks| program(role, tasks)))
            .collect()
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        (0..self.ranks as u16)
            .filter(|&to| to != rank && self.message(rank.into(), to.into()).is_some())
            .collect()
    }

    /// Each pair of a send and a receive is a call of its own.
    fn setup(&self) -> Time {
        let calls = match (&self.sizes, self.kind) {
            (Some(sizes), _) => sizes.most_partners(),
            (None, Kind::SendRecv) => 1,
            (None, _) => self.ranks,
        };
        self.connections.schedule.library.direct.setup * calls
    }

    fn estimate(&self, path: &Path) -> f64 {
        let bytes = self.parts.longest.min(self.connections.chunk_bytes) as f64;
        let chunk = self.connections.costs(path, bytes);
        let nodes = &self.connections.schedule.nodes;
        let (near, crosses) = (nodes.widest() as f64, f64::from(nodes.are_several()));
        let leaving = match self.kind {
            Kind::SendRecv => 1.0,
            _ => (self.ranks as f64 - near) / (self.ranks - 1) as f64 * near / path.nics,
        };
        let chunk = chunk.across(crosses, leaving);
        // The chunks of the busiest channel, and of all.
        let (turns, all) = self.loads();
        let (turns, all) = (turns as f64 / bytes, all as f64 / bytes);
        let by_worker = (turns - 1.0).max(0.0) * chunk.worker + chunk.hop;
        let by_wire = all * chunk.narrowest() + turns * chunk.stalls + chunk.flight;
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
        let sent = self.sizes.as_ref().map_or(self.messages() * self.message_bytes, Sizes::busiest);
        self.connections.outline(channels as u64, 2 * sent, repeats)
    }
}
