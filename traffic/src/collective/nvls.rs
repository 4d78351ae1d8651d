//! In-switch all-reduce, on buffers that are bound to the multicast group.
//!
//! After a barrier, which says that every operand is ready, each rank loads the sum of its part of
//! the channel's share with `ld_reduce`, and stores it to every rank by multicast. A second barrier
//! says that every part has landed.

use std::ops::Range;

use nvlsim_link_layer::Command;

use super::{ALL_RANKS, AllReduce, Cost, split};
use crate::{GpuParams, INPUT, Move, OUTPUT, Peer, Program, Step};

/// NCCL's chunk. It is also the most that a lost link makes a channel do again, for each open move.
const CHUNK_BYTES: u64 = 128 << 10;

pub(super) fn program(
    collective: &AllReduce,
    rank: u16,
    channel: u32,
    share: Range<u64>,
    align: u64,
) -> Program {
    let (ranks, sync) = (collective.ranks, collective.library.sync);
    let group = Peer::Group(ALL_RANKS);
    let flag = move |rank: u16| channel * u32::from(ranks) + u32::from(rank);
    let barrier = move |value| {
        let waits = (0..ranks).map(move |from| Step::Wait { flag: flag(from), value, from });
        let signal = Step::Signal { to: group, flag: flag(rank), value };
        [signal].into_iter().chain(waits).chain([Step::Delay(sync)])
    };
    let part = split(share, ranks.into(), rank.into(), align);
    let (reduction, end) = (collective.reduction, part.end);
    let chunks = part.step_by(CHUNK_BYTES as usize).map(move |start| {
        let mut transfer = Move::new(CHUNK_BYTES.min(end - start), reduction, INPUT.start + start);
        transfer.from_peer = Some(group);
        transfer.send = Some((group, OUTPUT.start + start));
        Step::Move(transfer)
    });
    Box::new(barrier(1).chain(chunks).chain(barrier(2)))
}

pub(super) fn cost(ranks: u16, gpu: &GpuParams) -> Cost {
    let flits = |command| f64::from(gpu.format.packet(command, 0, gpu.access_bytes as u16).flits());
    let requests = flits(Command::LoadReduce) + flits(Command::MulticastStore);
    let responses = flits(Command::ReduceResponse) + flits(Command::MulticastAck);
    let ranks = f64::from(ranks);
    Cost {
        // Two barriers, and a round trip each for the load and the store.
        trips: 6,
        syncs: 2,
        flits_per_access: requests.max(responses) + requests.min(responses) / ranks,
        passes: 1.0 / ranks,
    }
}
