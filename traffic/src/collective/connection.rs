//! Connections: FIFOs of slices from one rank's worker to another's, through a staging buffer.
//!
//! The receiver learns of a slice from a flag or, under LL and LL128, from the slice itself. Another
//! flag tells the sender that a slot is free again. Across the network no flag is needed under any
//! protocol, since the NIC reports when all of a slice has come.

use std::ops::Range;

use nvlsim_link_layer::{Command, UNIT_BYTES};
use nvlsim_rtl_model::Rate;

use super::cost::{Costs, time_at};
use super::{Algorithm, Outline, Pace, Path, Protocol, Repeats, Schedule, length};
use crate::{MAILBOXES, Move, Packing, Peer, Place, STAGING, Step};

/// The data that all of a channel's threads move at once under LL, and under LL128. NCCL runs 512
/// threads of 8 bytes, and 20 warps of 960.
const LL_PASS_BYTES: u64 = 4096;
const LL128_PASS_BYTES: u64 = 19_200;

/// The most times that a channel synchronises in a chunk.
const SYNCS: u64 = 2;

/// One end of a connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    /// The GPU at the other end.
    pub(super) gpu: u16,
    /// No other connection from the sender, and none to the receiver, has this number.
    pub(super) id: u64,
    /// The slices that have passed.
    pub(super) slices: u64,
}

impl End {
    pub(super) fn new(gpu: u16, id: u64) -> Self {
        Self { gpu, id, slices: 0 }
    }
}

/// One chunk's way through a worker: what it receives is combined with its own operand, sent on and
/// kept. Any of these may be missing.
#[derive(Default)]
pub(super) struct Pass<'a> {
    pub(super) bytes: u64,
    pub(super) from: &'a mut [End],
    pub(super) input: Option<u64>,
    pub(super) to: &'a mut [End],
    pub(super) output: Option<u64>,
}

/// All the connections of a schedule, which are alike.
pub(super) struct Connections {
    pub(super) schedule: Schedule,
    pub(super) pace: Pace,
    /// The rate of a pass that stores twice.
    pub(super) forward_rate: Rate,
    packing: Packing,
    pulls: bool,
    /// The most data in a chunk. A chunk is cut into this many slices, but only the last below the finest.
    pub(super) chunk_bytes: u64,
    cuts: u64,
    finest_bytes: u64,
    /// The slices that a connection holds, and the room for each.
    slots: u64,
    slot_bytes: u64,
    /// Whether any slot is used twice.
    reuses_slots: bool,
    count: u64,
    /// Whether the slices from other nodes have room in the mailboxes, where their arrival shows.
    has_completions: bool,
}

impl Connections {
    /// Connections with chunks of `steps` of the library's slots. They may pull if `may_pull`.
    pub(super) fn new(schedule: &Schedule, steps: u64, may_pull: bool) -> Self {
        let (library, packing) = (&schedule.library, schedule.protocol.packing());
        let (pace, steps, finest_bytes) = match schedule.protocol {
            Protocol::Ll => (library.ll, 1, LL_PASS_BYTES),
            Protocol::Ll128 => (library.ll128, 1, LL128_PASS_BYTES),
            Protocol::Simple if schedule.algorithm == Algorithm::Direct => {
                (library.direct, steps, 0)
            }
            Protocol::Simple => (library.simple, steps, library.simple.slot_bytes * steps / 64),
        };
        let is_simple_ring =
            (schedule.algorithm, schedule.protocol) == (Algorithm::Ring, Protocol::Simple);
        // A receiver that polls the data starts before a chunk has ended, as if it came in halves. Down
        // a line, where every rank adds its delay to the whole, it comes in quarters.
        let is_line = schedule.algorithm == Algorithm::Tree
            || (schedule.algorithm == Algorithm::Ring && schedule.operation.kind.has_root());
        let cuts = match packing {
            Packing::Plain => steps.min(SYNCS),
            _ if is_line => 2 * SYNCS,
            _ => SYNCS,
        };
        let chunk_bytes = packing.data_in(pace.slot_bytes * steps) / UNIT_BYTES * UNIT_BYTES;
        Self {
            schedule: schedule.clone(),
            pace,
            forward_rate: library.forward_rate.filter(|_| is_simple_ring).unwrap_or(pace.rate),
            packing,
            pulls: may_pull && library.pulls && packing == Packing::Plain,
            chunk_bytes,
            cuts,
            finest_bytes,
            slots: library.slots * cuts / steps,
            slot_bytes: 0,
            reuses_slots: true,
            count: 0,
            has_completions: false,
        }
    }

    /// Sizes `count` connections, each for up to `chunks` chunks of up to `chunk_bytes`.
    pub(super) fn sized(mut self, count: u64, chunks: u64, chunk_bytes: u64) -> Self {
        self.chunk_bytes =
            self.chunk_bytes.min(chunk_bytes.next_multiple_of(UNIT_BYTES)).max(UNIT_BYTES);
        let slices = chunks * self.cuts_of(self.chunk_bytes);
        let longest = self.slice_of(self.chunk_bytes);
        self.slot_bytes =
            self.packing.room_for(longest).next_multiple_of(self.schedule.gpu.access_bytes);
        let crosses = self.schedule.nodes.are_several();
        if crosses || self.schedule.algorithm == Algorithm::Tree && self.packing != Packing::Plain {
            // A tree has room for every child that a rank could have, and needs only two chunks in each.
            let room = length(&MAILBOXES) / (2 * count * self.slot_bytes);
            self.slots = self.slots.min(room.max(2 * self.cuts));
        }
        (self.count, self.reuses_slots) = (count, slices > self.slots);
        self.slots = self.slots.min(slices).max(1);
        self.has_completions = crosses && self.fits(true);
        self
    }

    pub(super) fn has_completions(&self) -> bool {
        self.has_completions
    }

    fn fits(&self, is_polled: bool) -> bool {
        let (region, places) = self.region(is_polled);
        self.count * places * self.slot_bytes <= length(&region)
    }

    /// The slices of a chunk of `bytes`.
    pub(super) fn cuts_of(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.slice_of(bytes).max(1))
    }

    /// The longest of them.
    fn slice_of(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.cuts).max(self.finest_bytes).next_multiple_of(UNIT_BYTES).min(bytes)
    }

    /// The region, and the places that a connection has in it. Mailboxes have two for each slot and
    /// use them by turns, so that a late copy of an old slice cannot pass for a new one.
    fn region(&self, is_polled: bool) -> (Range<u64>, u64) {
        match is_polled {
            false => (STAGING, self.slots),
            true => (MAILBOXES, self.slots * if self.reuses_slots { 2 } else { 1 }),
        }
    }

    fn is_far(&self, rank: u16, end: &End) -> bool {
        self.schedule.gpu.are_apart(self.schedule.gpu_of(rank.into()), end.gpu)
    }

    /// Whether the receiver waits for the data itself, and not for a flag.
    fn is_polled(&self, rank: u16, end: &End) -> bool {
        self.packing != Packing::Plain || self.has_completions && self.is_far(rank, end)
    }

    fn address(&self, is_polled: bool, id: u64, slice: u64) -> u64 {
        let (region, places) = self.region(is_polled);
        let place = (id * places + slice % places) % (length(&region) / self.slot_bytes).max(1);
        region.start + place * self.slot_bytes
    }

    /// The steps of `rank`'s worker for one chunk.
    pub(super) fn pass(&self, rank: u16, mut pass: Pass<'_>) -> Vec<Step> {
        let (mut steps, bytes, longest) = (Vec::new(), pass.bytes, self.slice_of(pass.bytes));
        for cut in 0..self.cuts_of(bytes) {
            let slice = cut * longest..bytes.min((cut + 1) * longest);
            let syncs = cut.is_multiple_of(self.cuts.div_ceil(SYNCS));
            self.pass_slice(rank, &mut pass, (slice, syncs), &mut steps);
        }
        steps
    }

    fn pass_slice(
        &self,
        rank: u16,
        pass: &mut Pass<'_>,
        (slice, syncs): (Range<u64>, bool),
        steps: &mut Vec<Step>,
    ) {
        let (operation, packing, bytes) = (&self.schedule.operation, self.packing, length(&slice));
        let (arrived, freed) = (|end: &End| 2 * end.id as u32, |end: &End| 2 * end.id as u32 + 1);
        let signal =
            |end: &End, flag| Step::Signal { to: Peer::Gpu(end.gpu), flag, value: end.slices };
        let (mut from, mut to, mut signals) = (Vec::new(), Vec::new(), Vec::new());
        for end in pass.from.iter_mut() {
            let is_polled = self.is_polled(rank, end);
            let address = self.address(is_polled, end.id, end.slices);
            from.push(Place { peer: self.pulls.then_some(Peer::Gpu(end.gpu)), address, packing });
            let other = self.address(is_polled, end.id, end.slices + self.slots);
            end.slices += 1;
            steps.push(match is_polled {
                false => Step::Wait { flag: arrived(end), value: end.slices, from: end.gpu },
                true => Step::Receive {
                    addresses: address..address + packing.room_for(bytes),
                    stale: other..other + if self.reuses_slots { self.slot_bytes } else { 0 },
                    from: end.gpu,
                },
            });
            if !is_polled && self.is_far(rank, end) {
                steps.extend(self.schedule.gpu.network.map(|it| Step::Delay(it.proxy)));
            }
            signals.extend(self.reuses_slots.then(|| signal(end, freed(end))));
        }
        for end in pass.to.iter_mut() {
            let is_polled = self.is_polled(rank, end);
            let address = self.address(is_polled, end.id, end.slices);
            to.push(Place { peer: (!self.pulls).then_some(Peer::Gpu(end.gpu)), address, packing });
            end.slices += 1;
            if let value @ 1.. = end.slices.saturating_sub(self.slots) {
                steps.push(Step::Wait { flag: freed(end), value, from: end.gpu });
            }
            if !is_polled {
                signals.insert(0, signal(end, arrived(end)));
            }
        }
        let local = |address: u64| Place::local(address + slice.start);
        from.extend(pass.input.map(local));
        to.extend(pass.output.map(local));
        let transfer = Move {
            bytes,
            rate: if pass.output.is_some() && !pass.to.is_empty() {
                self.forward_rate
            } else {
                self.pace.rate
            },
            from,
            to,
            reduction: operation.reduction,
            factor: operation.factor(rank),
            // The one pass that both takes an operand and keeps a result is the one that completes it.
            divisor: operation.divisor().filter(|_| pass.input.is_some() && pass.output.is_some()),
            load_bytes: self.schedule.library.load_bytes,
        };
        steps.extend(syncs.then_some(Step::Delay(self.pace.sync)));
        steps.push(Step::Move(transfer));
        steps.append(&mut signals);
    }

    pub(super) fn outline(&self, channels: u64, moved_bytes: u64, repeats: Repeats) -> Outline {
        Outline {
            channels,
            commands: if self.pulls {
                &[Command::Read, Command::Write]
            } else {
                &[Command::StreamWrite, Command::Write]
            },
            slice_bytes: self.slice_of(self.chunk_bytes),
            moved_bytes,
            fits: self.fits(self.packing != Packing::Plain),
            loop_share: None,
            repeats,
        }
    }

    /// The cost model's times for chunks of `bytes`.
    pub(super) fn costs(&self, path: &Path, bytes: f64) -> Costs {
        let (gpu, latency) = (&self.schedule.gpu, path.latency.as_us());
        let slice = self.slice_of(bytes.ceil() as u64).max(1) as f64;
        let syncs = self.cuts_of(bytes.ceil() as u64).div_ceil(self.cuts.div_ceil(SYNCS)) as f64;
        let moving = time_at(self.pace.rate, slice);
        let (data, line) = self.packing.line();
        let room = bytes * line as f64 / data as f64;
        let commands = if self.pulls {
            [Command::Read, Command::ReadResponse]
        } else {
            [Command::Write, Command::WriteAck]
        };
        // The last burst of a slice leaves before the worker has spent its time on it.
        let early =
            moving.min(time_at(self.pace.rate, self.packing.data_in(gpu.burst_bytes) as f64));
        let trips = if self.packing == Packing::Plain { 3.0 } else { 1.0 };
        let (sync, wire) = (self.pace.sync.as_us(), |bytes| {
            commands.map(|it| path.wire(gpu, it, bytes)).iter().sum::<f64>()
        });
        let waiting = sync + if self.pulls { 2.0 * latency } else { 0.0 };
        // The requests that queue for the links keep them busy for a while.
        let queued =
            wire((u64::from(gpu.requests_in_flight) * gpu.access_bytes) as f64) - 2.0 * latency;
        Costs {
            worker: syncs * waiting + time_at(self.pace.rate, bytes),
            bytes,
            cuts: (bytes / slice).max(1.0),
            waiting: syncs * waiting,
            wire: wire(room),
            stalls: syncs * (waiting - if self.pulls { 0.0 } else { queued.max(0.0) }).max(0.0),
            hop: sync + moving - early + trips * latency,
            flight: sync + trips * latency,
            detour: path.crossing(gpu) - trips * latency,
            nic: room / path.nic_rate,
            crossings: 0.0,
        }
    }
}
