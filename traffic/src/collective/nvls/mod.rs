//! In-switch algorithms, through staging buffers that are bound to the multicast group.
//!
//! A loop has a part for each rank. Three workers of a channel form a pipeline, joined by flags that
//! are multicast to all:
//!
//! | Worker | Does | If the collective |
//! |---|---|---|
//! | Scatter | Copies the loop's operands into staging | Reduces |
//! | Head | Loads its own part by `ld_reduce`, and stores it by multicast | Reduces; distributes |
//! | Gather | Copies all parts from staging to the result | Distributes |
//!
//! Across nodes, each has a group of its own, and the heads form [trees](tree).

mod tree;

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, UNIT_BYTES};
use nvlsim_rtl_model::Time;

use super::connection::Connections;
use super::cost::time_at;
use super::loops::Loops;
use super::{Kind, Outline, Path, Plan, Repeats, Schedule, length, split};
use crate::{INPUT, Move, OUTPUT, Peer, Place, Program, STAGING, Step};

/// NCCL halves the chunk while a rank's share of a channel is below each of these many chunks.
/// The model shrinks it gradually between those steps, so that more data never takes fewer loops.
const LEAST_LOOPS: [u64; 3] = [64, 8, 2];
const LEAST_TREE_LOOPS: [u64; 2] = [4, 1];
/// From this many nodes up, NCCL halves the largest chunk.
const MANY_NODES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Head,
    Scatter,
    Gather,
}

/// Where a worker is: in which node, at which of its places, and on which channel.
#[derive(Clone, Copy)]
struct Seat {
    node: u16,
    place: u64,
    channel: u64,
}

pub(super) struct Nvls {
    schedule: Schedule,
    loops: Loops,
    /// The ranks of a node.
    members: u64,
    /// Those that have a part, the most data in one, and the room for it.
    heads: u64,
    chunk_bytes: u64,
    stride: u64,
    slots: u64,
    reduces: bool,
    distributes: bool,
    /// The connections between nodes, if there are several.
    tree: Option<Connections>,
}

impl Nvls {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (library, kind) = (&schedule.library, schedule.operation.kind);
        let (nodes, members) = (&schedule.nodes, schedule.nodes.widest());
        let least = library.channel_min_bytes * members.max(8) / 16;
        let shared = schedule.loops(library.nvls_channels.into(), least, 0);
        let heads = if kind.has_root() { 1 } else { members };
        let pieces = if kind == Kind::AllReduce { heads } else { 1 };
        let share = length(&split(0..shared.share(), pieces, 0));
        let steps = if nodes.are_several() { &LEAST_TREE_LOOPS[..] } else { &LEAST_LOOPS };
        let chunk = (0..)
            .zip(steps)
            .map(|(halvings, loops)| (library.nvls.slot_bytes >> halvings).min(share / loops))
            .fold(library.nvls.slot_bytes >> steps.len(), u64::max)
            .min(library.nvls.slot_bytes >> u32::from(nodes.ranks().len() >= MANY_NODES));
        let chunk_bytes = chunk.min(share).max(1).next_multiple_of(UNIT_BYTES);
        let loops = Loops { loop_bytes: chunk_bytes * pieces, ..shared };
        Self {
            schedule: schedule.clone(),
            loops,
            members,
            heads,
            chunk_bytes,
            stride: chunk_bytes.next_multiple_of(schedule.gpu.access_bytes),
            slots: library.slots.min(loops.most()).max(1),
            reduces: kind.reduces(),
            distributes: !matches!(kind, Kind::ReduceScatter | Kind::Reduce),
            tree: nodes.are_several().then(|| tree::connections(schedule, loops, chunk_bytes)),
        }
    }

    /// The part that `head` has of a loop's `data`, as a range of the collective's larger buffer.
    fn part(&self, data: &Range<u64>, head: u64) -> Range<u64> {
        let operation = &self.schedule.operation;
        if operation.kind == Kind::AllReduce {
            return split(data.clone(), self.heads, head);
        }
        let block = head * operation.block_bytes();
        block + data.start..block + data.end
    }

    /// The places in each half of a slot.
    fn width(&self) -> u64 {
        self.heads + u64::from(self.tree.is_some())
    }

    fn places(&self) -> u64 {
        self.loops.channels * self.slots * 2 * self.width()
    }

    fn seat(&self, rank: u16, channel: u64) -> Seat {
        let (node, place) = self.schedule.nodes.find(rank);
        Seat { node: node as u16, place: place as u64, channel }
    }

    fn gpu_at(&self, seat: Seat) -> u16 {
        let ranks = &self.schedule.nodes.ranks()[usize::from(seat.node)];
        self.schedule.gpu_of(ranks[seat.place as usize].into())
    }

    /// A channel's flags: each rank's operand is staged; each has done its part; the result is kept.
    fn flag(&self, seat: Seat, role: Role) -> u32 {
        ((seat.channel * 3 + role as u64) * self.members + seat.place) as u32
    }

    fn signal(&self, seat: Seat, role: Role, round: u64, to: Peer) -> Step {
        Step::Signal { to, flag: self.flag(seat, role), value: round + 1 }
    }

    /// Waits until all the node's workers in `role` have done `round`.
    fn waits(&self, seat: Seat, role: Role, round: u64) -> impl Iterator<Item = Step> {
        (0..self.members).map(move |place| {
            let seat = Seat { place, ..seat };
            Step::Wait { flag: self.flag(seat, role), value: round + 1, from: self.gpu_at(seat) }
        })
    }

    fn staged(&self, seat: Seat, round: u64, is_result: bool, head: u64) -> u64 {
        let half = (seat.channel * self.slots + round % self.slots) * 2 + u64::from(is_result);
        STAGING.start
            + (half * self.width() + head) % (length(&STAGING) / self.stride) * self.stride
    }

    fn copy(&self, part: &Range<u64>, from: Place, to: Place) -> Option<Step> {
        let Schedule { operation, library, .. } = &self.schedule;
        let transfer = Move::new(length(part), library.nvls.rate, from, to);
        let transfer =
            Move { reduction: operation.reduction, load_bytes: library.load_bytes, ..transfer };
        (!part.is_empty()).then_some(Step::Move(transfer))
    }

    fn steps(&self, seat: Seat, role: Role, round: u64, data: Range<u64>) -> Vec<Step> {
        let Schedule { operation, library, .. } = &self.schedule;
        let (own_gpu, group) = (self.gpu_at(seat), Peer::Group(seat.node));
        let staged = |is_result, head| self.staged(seat, round, is_result, head);
        let copy = |part: Range<u64>, from, to| self.copy(&part, from, to);
        let parts = (0..self.heads).map(|head| (head, self.part(&data, head)));
        let (mut steps, to): (Vec<Step>, _) = match role {
            Role::Scatter => {
                let (flag, value) =
                    (self.flag(seat, Role::Gather), (round + 1).saturating_sub(self.slots));
                (vec![Step::Wait { flag, value, from: own_gpu }], group)
            }
            Role::Head => (self.waits(seat, Role::Scatter, round).collect(), group),
            Role::Gather => (self.waits(seat, Role::Head, round).collect(), Peer::Gpu(own_gpu)),
        };
        steps.push(Step::Delay(library.nvls.sync));
        match role {
            Role::Scatter if self.reduces => steps.extend(parts.filter_map(|(head, part)| {
                copy(
                    part.clone(),
                    Place::local(INPUT.start + part.start),
                    Place::local(staged(false, head)),
                )
            })),
            Role::Gather if self.distributes => steps.extend(parts.filter_map(|(head, part)| {
                copy(
                    part.clone(),
                    Place::local(staged(true, head)),
                    Place::local(OUTPUT.start + part.start),
                )
            })),
            Role::Head if self.heads > 1 || seat.place == operation.root.into() => {
                let head = seat.place % self.heads;
                let from = if self.reduces {
                    Place::at(group, staged(false, head))
                } else {
                    Place::local(INPUT.start + data.start)
                };
                let to = if self.distributes {
                    Place::at(group, staged(true, head))
                } else {
                    Place::local(OUTPUT.start + data.start)
                };
                steps.extend(copy(self.part(&data, head), from, to));
            }
            _ => {}
        }
        steps.push(self.signal(seat, role, round, to));
        steps
    }
}

impl Plan for Nvls {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let program = |role, channel| -> Program {
            let (plan, seat) = (self.clone(), self.seat(rank, channel));
            let loops = (0..).zip(plan.schedule.data_of(plan.loops, channel));
            Box::new(loops.flat_map(move |(round, data)| plan.steps(seat, role, round, data)))
        };
        let each = |role| (0..self.loops.channels).map(move |channel| program(role, channel));
        let mut programs: Vec<_> = match self.tree {
            None => each(Role::Head).collect(),
            Some(_) => (0..2 * self.loops.channels)
                .filter_map(|it| self.clone().tree_program((rank, it / 2), it % 2 == 0))
                .collect(),
        };
        programs.extend([Role::Scatter, Role::Gather].into_iter().flat_map(each));
        programs
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        self.neighbours(rank)
    }

    fn setup(&self) -> Time {
        self.schedule.library.nvls.setup
    }

    fn estimate(&self, path: &Path) -> f64 {
        let Schedule { library, gpu, operation, .. } = &self.schedule;
        let loops = (self.loops.share() as f64 / self.loops.loop_bytes as f64).max(1.0);
        let (heads, ranks, latency) =
            (self.heads as f64, self.members as f64, path.latency.as_us());
        // The bytes of all channels in a loop, and of one head's parts.
        let all = operation.bytes as f64 / loops;
        let own = all / heads;
        let [loads, stores] = [self.reduces, self.distributes].map(f64::from);
        let wire = |command, bytes| path.wire(gpu, command, bytes);
        let inward = loads * (wire(Command::LoadReduce, all) + wire(Command::ReduceResponse, own))
            + stores * (wire(Command::MulticastStore, all) + wire(Command::MulticastAck, own));
        let outward = loads * (wire(Command::ReduceResponse, all) + wire(Command::LoadReduce, own))
            + stores * (wire(Command::MulticastAck, all) + wire(Command::MulticastStore, own));
        let fabric = inward.max(outward).max(loads * own * (ranks - 1.0) / path.alu_rate);
        let (sync, moving) = (library.nvls.sync.as_us(), |bytes| {
            time_at(library.nvls.rate, bytes / self.loops.channels as f64)
        });
        let round_trips =
            2.0 * latency * (own / self.loops.channels as f64 / library.load_bytes as f64).max(1.0);
        let head = sync + (moving(own) + loads * 2.0 * latency).max(loads * round_trips);
        let (nics, between) = self.tree.as_ref().map_or((0.0, 0.0), |_| self.tree_times(path, own));
        let steady = (sync + moving(all)).max(head).max(fabric).max(nics);
        let ends = 2.0 * sync + (loads + stores) * moving(all) + (2.0 + 2.0 * stores) * latency;
        ends + head.max(sync + fabric + loads * 2.0 * latency) + (loops - 1.0) * steady + between
    }

    fn outline(&self) -> Outline {
        let (bytes, copies) =
            (self.schedule.operation.bytes, u64::from(self.reduces) + u64::from(self.distributes));
        Outline {
            channels: self.loops.channels,
            commands: &[
                Command::MulticastStore,
                Command::LoadReduce,
                Command::StreamWrite,
                Command::Write,
            ][..if self.tree.is_some() { 4 } else { 1 + usize::from(self.reduces) }],
            slice_bytes: self.chunk_bytes,
            moved_bytes: copies * bytes + bytes / self.members,
            fits: self.places() * self.stride <= length(&STAGING)
                && self.tree.as_ref().is_none_or(Connections::has_completions),
            loop_share: Some(
                (self.loops.channels * self.loops.loop_bytes) as f64 / self.loops.bytes as f64,
            ),
            // A tree must fill before its loops repeat.
            repeats: Repeats {
                loops: self.loops.repeats().saturating_sub(2 * self.schedule.nodes.depth()),
                hops: 0,
            },
        }
    }
}
