//! Ring all-reduce.
//!
//! Each channel works through its share in loops of one chunk for each rank. In a loop a rank sends
//! one chunk, receives, adds and passes on `n - 1`, passes on `n - 2` finished ones, and receives
//! the last. A chunk travels as two slices through the receiver's staging buffer. A flag says that
//! a slice has arrived, and another that its slot is free again.

use std::ops::Range;

use nvlsim_link_layer::{Command, UNIT_BYTES};

use super::{AllReduce, Cost, split};
use crate::{GpuParams, INPUT, Move, OUTPUT, Peer, Program, STAGING, Step};

const SLICES_PER_CHUNK: u64 = 2;

struct Channel {
    collective: AllReduce,
    rank: u64,
    /// This channel's staging buffer and flags, which are at the same place on every GPU.
    staging: u64,
    arrived: u32,
    freed: u32,
    /// Slices so far.
    received: u64,
    sent: u64,
}

pub(super) fn program(
    collective: &AllReduce,
    rank: u16,
    channel: u32,
    share: Range<u64>,
) -> Program {
    let (ranks, library) = (u64::from(collective.ranks), &collective.library);
    let loop_bytes = ranks * SLICES_PER_CHUNK * library.slice_bytes;
    let mut channel = Channel {
        collective: collective.clone(),
        rank: rank.into(),
        staging: STAGING.start + u64::from(channel) * library.slots * library.slice_bytes,
        arrived: 2 * channel,
        freed: 2 * channel + 1,
        received: 0,
        sent: 0,
    };
    let end = share.end;
    let loops =
        share.step_by(loop_bytes as usize).map(move |start| start..end.min(start + loop_bytes));
    let hops = loops.flat_map(move |data| (0..2 * ranks - 1).map(move |hop| (data.clone(), hop)));
    Box::new(hops.flat_map(move |(data, hop)| channel.steps(data, hop)))
}

impl Channel {
    fn steps(&mut self, data: Range<u64>, hop: u64) -> Vec<Step> {
        let ranks = u64::from(self.collective.ranks);
        let chunk = split(data, ranks, (self.rank + 2 * ranks - 1 - hop) % ranks, UNIT_BYTES);
        // As in NCCL, a chunk is not cut finer than a 32nd of a full slice.
        let finest = (self.collective.library.slice_bytes / 32).next_multiple_of(UNIT_BYTES);
        let parts = if chunk.end - chunk.start > finest { SLICES_PER_CHUNK } else { 1 };
        let mut steps = Vec::new();
        for slice in (0..parts).map(|part| split(chunk.clone(), parts, part, UNIT_BYTES)) {
            if !slice.is_empty() {
                self.pass_slice(slice, hop, &mut steps);
            }
        }
        steps
    }

    fn pass_slice(&mut self, slice: Range<u64>, hop: u64, steps: &mut Vec<Step>) {
        let AllReduce { ranks, reduction, ref library, .. } = self.collective;
        let ranks = u64::from(ranks);
        let [previous, next] = [ranks - 1, 1].map(|step| ((self.rank + step) % ranks) as u16);
        let slot = |number: u64| self.staging + number % library.slots * library.slice_bytes;
        let (receives, sends) = (hop > 0, hop < 2 * ranks - 2);

        let mut transfer = Move::new(slice.end - slice.start, reduction, INPUT.start + slice.start);
        if receives {
            transfer.add = (hop < ranks).then_some(transfer.from);
            transfer.from = slot(self.received);
            self.received += 1;
            steps.push(Step::Wait { flag: self.arrived, value: self.received, from: previous });
        }
        if sends {
            transfer.send = Some((Peer::Gpu(next), slot(self.sent)));
            self.sent += 1;
            let value = self.sent.saturating_sub(library.slots);
            steps.push(Step::Wait { flag: self.freed, value, from: next });
        }
        transfer.keep = (hop >= ranks - 1).then_some(OUTPUT.start + slice.start);
        steps.extend([Step::Delay(library.sync), Step::Move(transfer)]);
        if sends {
            steps.push(Step::Signal { to: Peer::Gpu(next), flag: self.arrived, value: self.sent });
        }
        if receives {
            steps.push(Step::Signal {
                to: Peer::Gpu(previous),
                flag: self.freed,
                value: self.received,
            });
        }
    }
}

pub(super) fn cost(ranks: u16, gpu: &GpuParams) -> Cost {
    let flits = |command| f64::from(gpu.format.packet(command, 0, gpu.access_bytes as u16).flits());
    let (hops, ranks) = (2 * (u64::from(ranks) - 1), f64::from(ranks));
    let write = flits(Command::StreamWrite) + flits(Command::WriteAck) / f64::from(gpu.collapse);
    Cost {
        // The data, its acknowledgement and the flag.
        trips: 3 * hops,
        syncs: hops + 1,
        flits_per_access: write * hops as f64 / ranks,
        passes: (hops + 1) as f64 / ranks,
    }
}
