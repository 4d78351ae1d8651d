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

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, UNIT_BYTES};
use nvlsim_rtl_model::Time;

use super::cost::time_at;
use super::loops::Loops;
use super::{ALL_RANKS, Kind, Outline, Path, Plan, Repeats, Schedule, length, split};
use crate::{INPUT, Move, OUTPUT, Peer, Place, Program, STAGING, Step};

/// NCCL halves the chunk while a rank's share of a channel is below each of these many chunks.
/// The model shrinks it gradually between those steps, so that more data never takes fewer loops.
const LEAST_LOOPS: [u64; 3] = [64, 8, 2];
const GROUP: Peer = Peer::Group(ALL_RANKS);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Head,
    Scatter,
    Gather,
}

pub(super) struct Nvls {
    schedule: Schedule,
    loops: Loops,
    /// The ranks that have a part, the most data in one, and the room for it.
    heads: u64,
    chunk_bytes: u64,
    stride: u64,
    slots: u64,
    reduces: bool,
    distributes: bool,
}

impl Nvls {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (library, kind) = (&schedule.library, schedule.operation.kind);
        let least = library.channel_min_bytes * schedule.ranks().max(8) / 16;
        let shared = schedule.loops(library.nvls_channels.into(), least, 0);
        let heads = if kind.has_root() { 1 } else { schedule.ranks() };
        let pieces = if kind == Kind::AllReduce { heads } else { 1 };
        let share = length(&split(0..shared.share(), pieces, 0));
        let limits = (0..).zip(LEAST_LOOPS);
        let chunk = limits
            .map(|(halvings, loops)| (library.nvls.slot_bytes >> halvings).min(share / loops))
            .fold(library.nvls.slot_bytes >> LEAST_LOOPS.len(), u64::max);
        let chunk_bytes = chunk.min(share).max(1).next_multiple_of(UNIT_BYTES);
        let loops = Loops { loop_bytes: chunk_bytes * pieces, ..shared };
        Self {
            schedule: schedule.clone(),
            loops,
            heads,
            chunk_bytes,
            stride: chunk_bytes.next_multiple_of(schedule.gpu.access_bytes),
            slots: library.slots.min(loops.most()).max(1),
            reduces: kind.reduces(),
            distributes: !matches!(kind, Kind::ReduceScatter | Kind::Reduce),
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

    fn places(&self) -> u64 {
        self.loops.channels * self.slots * 2 * self.heads
    }

    fn steps(
        &self,
        (rank, channel): (u16, u64),
        role: Role,
        round: u64,
        data: Range<u64>,
    ) -> Vec<Step> {
        let Schedule { operation, library, .. } = &self.schedule;
        let (ranks, value, own_gpu) =
            (self.schedule.ranks(), round + 1, self.schedule.gpu_of(rank.into()));
        // A channel's flags: each rank's operand is staged; each has done its part; the result is kept.
        let flag = |role: Role, rank: u64| ((channel * 3 + role as u64) * ranks + rank) as u32;
        let from_all = |role| {
            (0..ranks).map(move |it| Step::Wait {
                flag: flag(role, it),
                value,
                from: self.schedule.gpu_of(it),
            })
        };
        let staged = |is_result: bool, head: u64| {
            let place = ((channel * self.slots + round % self.slots) * 2 + u64::from(is_result))
                * self.heads
                + head;
            STAGING.start + place % (length(&STAGING) / self.stride) * self.stride
        };
        let copy = |part: Range<u64>, from, to| {
            let transfer = Move::new(length(&part), library.nvls.rate, from, to);
            let transfer =
                Move { reduction: operation.reduction, load_bytes: library.load_bytes, ..transfer };
            (!part.is_empty()).then_some(Step::Move(transfer))
        };
        let parts = (0..self.heads).map(|head| (head, self.part(&data, head)));
        let (mut steps, to): (Vec<Step>, _) = match role {
            Role::Scatter => {
                let (flag, value) =
                    (flag(Role::Gather, rank.into()), value.saturating_sub(self.slots));
                (vec![Step::Wait { flag, value, from: own_gpu }], GROUP)
            }
            Role::Head => (from_all(Role::Scatter).collect(), GROUP),
            Role::Gather => (from_all(Role::Head).collect(), Peer::Gpu(own_gpu)),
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
            Role::Head if self.heads > 1 || rank == operation.root => {
                let head = u64::from(rank) % self.heads;
                let from = if self.reduces {
                    Place::at(GROUP, staged(false, head))
                } else {
                    Place::local(INPUT.start + data.start)
                };
                let to = if self.distributes {
                    Place::at(GROUP, staged(true, head))
                } else {
                    Place::local(OUTPUT.start + data.start)
                };
                steps.extend(copy(self.part(&data, head), from, to));
            }
            _ => {}
        }
        steps.push(Step::Signal { to, flag: flag(role, rank.into()), value });
        steps
    }
}

impl Plan for Nvls {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let program = |role, channel| -> Program {
            let plan = self.clone();
            let loops = (0..).zip(plan.schedule.data_of(plan.loops, channel));
            Box::new(
                loops.flat_map(move |(round, data)| plan.steps((rank, channel), role, round, data)),
            )
        };
        let each = |role| (0..self.loops.channels).map(move |channel| program(role, channel));
        [Role::Head, Role::Scatter, Role::Gather].into_iter().flat_map(each).collect()
    }

    fn receivers(&self, _: u16) -> Vec<u16> {
        Vec::new()
    }

    fn setup(&self) -> Time {
        self.schedule.library.nvls.setup
    }

    fn estimate(&self, path: &Path) -> f64 {
        let Schedule { library, gpu, operation, .. } = &self.schedule;
        let loops = (self.loops.share() as f64 / self.loops.loop_bytes as f64).max(1.0);
        let (heads, ranks, latency) =
            (self.heads as f64, self.schedule.ranks() as f64, path.latency.as_us());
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
        let steady = (sync + moving(all)).max(head).max(fabric);
        let ends = 2.0 * sync + (loads + stores) * moving(all) + (2.0 + 2.0 * stores) * latency;
        ends + head.max(sync + fabric + loads * 2.0 * latency) + (loops - 1.0) * steady
    }

    fn outline(&self) -> Outline {
        let (bytes, copies) =
            (self.schedule.operation.bytes, u64::from(self.reduces) + u64::from(self.distributes));
        Outline {
            channels: self.loops.channels,
            commands: &[Command::MulticastStore, Command::LoadReduce]
                [..1 + usize::from(self.reduces)],
            slice_bytes: self.chunk_bytes,
            moved_bytes: copies * bytes + bytes / self.schedule.ranks(),
            fits: self.places() * self.stride <= length(&STAGING),
            loop_share: Some(
                (self.loops.channels * self.loops.loop_bytes) as f64 / self.loops.bytes as f64,
            ),
            repeats: Repeats { loops: self.loops.repeats(), hops: 0 },
        }
    }
}
