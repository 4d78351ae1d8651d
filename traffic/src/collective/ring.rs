//! Ring algorithms. Each channel works through its share of the data in loops, on its own ring.
//!
//! | Collective | In a loop, a rank |
//! |---|---|
//! | Reduce-scatter | Sends one chunk, combines and passes on `n - 2`, and combines and keeps its own |
//! | All-gather | Sends its own chunk, keeps and passes on `n - 2`, and keeps the last |
//! | All-reduce | Does the one and then the other, on `n` chunks of the one buffer |
//! | Broadcast, reduce | Passes one chunk along the ring, cut open at the root |

use std::ops::Range;
use std::sync::Arc;

use nvlsim_rtl_model::Time;

use super::connection::{Connections, End, Pass};
use super::cost::time_at;
use super::loops::Loops;
use super::{Kind, Outline, Path, Plan, Protocol, Repeats, Schedule, length, split};
use crate::{INPUT, OUTPUT, Program};

/// NCCL's chunk is this many slots where every rank sends, and one slot along a line.
const CHUNK_STEPS: u64 = 4;

pub(super) struct Ring {
    connections: Connections,
    loops: Loops,
    /// The chunks into which a loop cuts the data, and a rank's passes in a loop.
    chunks: u64,
    passes: u64,
}

impl Ring {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (kind, ranks, least) =
            (schedule.operation.kind, schedule.ranks(), schedule.library.channel_min_bytes);
        // NCCL's thresholds for each thread, of which only LL's grows with the ring.
        let min_bytes = match schedule.protocol {
            Protocol::Ll => least * ranks / 8,
            Protocol::Ll128 => least / 2,
            Protocol::Simple => least,
        };
        let (chunks, passes) = match kind {
            Kind::AllReduce => (ranks, 2 * ranks - 1),
            _ if kind.has_root() => (1, 1),
            _ => (1, ranks),
        };
        let connections =
            Connections::new(schedule, if kind.has_root() { 1 } else { CHUNK_STEPS }, true);
        let loop_bytes = chunks * connections.chunk_bytes;
        let loops = schedule.loops(schedule.channels(), min_bytes, loop_bytes);
        let sent = loops.most() * (passes - 1).max(1);
        let connections = connections.sized(loops.channels, sent, loops.share().div_ceil(chunks));
        Self { connections, loops, chunks, passes }
    }

    fn program(self: Arc<Self>, rank: u16, channel: u64) -> Program {
        let schedule = &self.connections.schedule;
        let (ring, skipped) =
            (schedule.ring_from(channel, schedule.operation.root), schedule.skipped);
        let place = ring.iter().position(|&it| it == rank).expect("a ring has every rank");
        let end = |step: usize| {
            [End::new(schedule.gpu_of(ring[(place + step) % ring.len()].into()), channel)]
        };
        let (mut previous, mut next) = (end(ring.len() - 1), end(1));
        let hops = [0].into_iter().chain(1 + skipped.hops..self.passes);
        let loops = schedule.data_of(self.loops, channel);
        let passes = loops.flat_map(move |data| hops.clone().map(move |hop| (data.clone(), hop)));
        Box::new(passes.flat_map(move |(data, hop)| {
            let (mut pass, receives, sends) = self.pass(&ring, place as u64, data, hop);
            pass.from = &mut previous[..receives.into()];
            pass.to = &mut next[..sends.into()];
            self.connections.pass(rank, pass)
        }))
    }

    /// What the rank at `place` does with a loop's `data` at `hop`, and whether it receives and sends.
    fn pass<'a>(
        &self,
        ring: &[u16],
        place: u64,
        data: Range<u64>,
        hop: u64,
    ) -> (Pass<'a>, bool, bool) {
        let schedule = &self.connections.schedule;
        let (n, block) = (schedule.ranks(), schedule.operation.block_bytes());
        let behind = |hops: u64| (place + 2 * n - hops) % n;
        let block_of = |place: u64| u64::from(ring[place as usize]) * block;
        let (is_first, is_last) = (hop == 0, hop + 1 == self.passes);
        let (chunk, input, output, receives, sends) = match schedule.operation.kind {
            Kind::AllReduce => {
                // With hops left out, a chunk no longer meets its own size at the next rank.
                let number = if schedule.skipped.hops > 0 { 0 } else { behind(hop + 1) };
                (
                    split(data, n, number),
                    (hop < n).then_some(0),
                    (hop >= n - 1).then_some(0),
                    !is_first,
                    !is_last,
                )
            }
            Kind::ReduceScatter => {
                (data, Some(block_of(behind(hop + 1))), is_last.then_some(0), !is_first, !is_last)
            }
            Kind::AllGather => {
                (data, is_first.then_some(0), Some(block_of(behind(hop))), !is_first, !is_last)
            }
            Kind::Broadcast => (data, (place == 0).then_some(0), Some(0), place > 0, place < n - 1),
            _ => (data, Some(0), (place == 0).then_some(0), place != 1, place > 0),
        };
        let input = input.map(|base| INPUT.start + base + chunk.start);
        let output = output.map(|base| OUTPUT.start + base + chunk.start);
        (Pass { bytes: length(&chunk), input, output, ..Pass::default() }, receives, sends)
    }
}

impl Plan for Ring {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        (0..self.loops.channels).map(|channel| self.clone().program(rank, channel)).collect()
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        let schedule = &self.connections.schedule;
        // A ring that is cut open at the root needs no link at the cut.
        let is_used = |&next: &u16| match schedule.operation.kind {
            Kind::Broadcast => next != schedule.operation.root,
            Kind::Reduce => rank != schedule.operation.root,
            _ => true,
        };
        (0..schedule.rings.len() as u64)
            .map(|ring| schedule.ring_from(ring, rank)[1])
            .filter(is_used)
            .collect()
    }

    fn setup(&self) -> Time {
        self.connections.pace.setup
    }

    fn estimate(&self, path: &Path) -> f64 {
        let Loops { channels, loop_bytes, .. } = self.loops;
        let (channels, loops) =
            (channels as f64, (self.loops.share() as f64 / loop_bytes as f64).max(1.0));
        let chunk = self
            .connections
            .costs(path, self.loops.share().min(loop_bytes) as f64 / self.chunks as f64);
        let schedule = &self.connections.schedule;
        let nodes = if schedule.nodes.are_several() { schedule.nodes.ranks().len() } else { 0 };
        let chunk =
            chunk.across(nodes as f64 / schedule.ranks() as f64, 1.0 / path.nics.min(channels));
        if self.passes == 1 {
            let depth = self.connections.schedule.ranks() as f64 - 1.0;
            return chunk.pipeline(self.loops, depth, 1.0);
        }
        let (hops, spread) =
            (self.passes as f64 - 1.0, self.loops.spread() as f64 / loop_bytes as f64);
        // Staggering adds a part of a loop, which has all of a loop's waits.
        let rounds = loops + spread;
        let forwards = if self.connections.schedule.operation.kind == Kind::ReduceScatter {
            0
        } else {
            self.connections.schedule.ranks() - 1
        };
        let forwarded = forwards as f64 * self.loops.share() as f64 / self.chunks as f64;
        let slower = time_at(self.connections.forward_rate, forwarded)
            - time_at(self.connections.pace.rate, forwarded);
        let by_worker = (hops + 1.0) * (loops * chunk.worker + spread * chunk.waiting) + slower;
        let by_latency = rounds * hops * chunk.flight
            + loops * (hops * (chunk.hop - chunk.flight) + chunk.worker);
        // While the channels are in step, the links idle when they synchronise and in the last pass.
        let idle = (1.0 - spread) * hops * chunk.stalls + chunk.flight + chunk.last_slice();
        by_worker.max(by_latency).max(loops * hops * channels * chunk.narrowest() + idle)
    }

    fn outline(&self) -> Outline {
        let repeats = Repeats { loops: self.loops.repeats(), hops: self.passes.saturating_sub(2) };
        self.connections.outline(
            self.loops.channels,
            self.connections.schedule.operation.block_bytes() / self.chunks * self.passes,
            repeats,
        )
    }
}
