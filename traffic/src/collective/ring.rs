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
use super::{Kind, Outline, Path, Plan, Protocol, Repeats, Schedule, length, loops, split};
use crate::{INPUT, OUTPUT, Program};

/// NCCL's chunk is this many slots where every rank sends, and one slot along a line.
const CHUNK_STEPS: u64 = 4;

pub(super) struct Ring {
    connections: Connections,
    channels: u64,
    /// The chunks into which a loop cuts the data, and a rank's passes in a loop.
    chunks: u64,
    passes: u64,
}

impl Ring {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let (kind, ranks, least) =
            (schedule.operation.kind, schedule.ranks(), schedule.library.channel_min_bytes);
        // NCCL's thresholds for each thread, of which only LL's grows with the ring.
        let channels = schedule.channels(match schedule.protocol {
            Protocol::Ll => least * ranks / 8,
            Protocol::Ll128 => least / 2,
            Protocol::Simple => least,
        });
        let (chunks, passes) = match kind {
            Kind::AllReduce => (ranks, 2 * ranks - 1),
            _ if kind.has_root() => (1, 1),
            _ => (1, ranks),
        };
        let connections =
            Connections::new(schedule, if kind.has_root() { 1 } else { CHUNK_STEPS }, true);
        let share =
            length(&split(0..schedule.operation.block_bytes(), channels, 0)).div_ceil(chunks);
        let sent = share.div_ceil(connections.chunk_bytes) * (passes - 1).max(1);
        Self { connections: connections.sized(channels, sent, share), channels, chunks, passes }
    }

    fn share(&self, channel: u64) -> Range<u64> {
        split(0..self.connections.schedule.operation.block_bytes(), self.channels, channel)
    }

    fn loop_bytes(&self) -> u64 {
        self.chunks * self.connections.chunk_bytes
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
        let loops = loops(self.share(channel), self.loop_bytes(), skipped.loops);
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
        (0..self.channels).map(|channel| self.clone().program(rank, channel)).collect()
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        let schedule = &self.connections.schedule;
        (0..schedule.rings.len() as u64).map(|ring| schedule.ring_from(ring, rank)[1]).collect()
    }

    fn setup(&self) -> Time {
        self.connections.pace.setup
    }

    fn estimate(&self, path: &Path) -> f64 {
        let (share, channels) = (length(&self.share(0)), self.channels as f64);
        let loops = share.div_ceil(self.loop_bytes()).max(1) as f64;
        let chunk = self.connections.costs(path, share as f64 / self.chunks as f64 / loops);
        if self.passes == 1 {
            return chunk.pipeline(
                channels,
                loops,
                self.connections.schedule.ranks() as f64 - 1.0,
                1.0,
            );
        }
        let hops = self.passes as f64 - 1.0;
        let by_worker = loops * (hops + 1.0) * chunk.worker;
        let by_latency = loops * (hops * chunk.hop + chunk.worker);
        // Only the last loop's last pass leaves the links idle; the channels drift apart for the others.
        let by_wire = loops * hops * channels * chunk.wire + chunk.flight + chunk.worker;
        by_worker.max(by_latency).max(by_wire)
    }

    fn outline(&self) -> Outline {
        let block = self.connections.schedule.operation.block_bytes();
        let loops = length(&self.share(self.channels - 1)) / self.loop_bytes();
        let repeats = Repeats { loops, hops: self.passes.saturating_sub(2) };
        self.connections.outline(self.channels, block / self.chunks * self.passes, repeats)
    }
}
