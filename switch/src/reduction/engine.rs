//! The table, the SRAM and the ALU of one port, as a passive machine.

use std::collections::VecDeque;

use nvlsim_link_layer::{Command, Packet, Payload};
use nvlsim_rtl_model::{Clock, Counters, Gauge, Probe, Reduction, Stopwatch, Time};

use super::{OperandOrder, ReductionParams};
use crate::EngineLevels;

/// How hard one reduction engine has been worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineUsage {
    /// The time that its ALU spent combining.
    pub alu_busy: Time,
    /// The time for which a request waited for a table entry.
    pub table_full: Time,
    /// The time for which one that could have had an entry waited for SRAM.
    pub sram_full: Time,
}

#[derive(Default)]
struct Entry {
    requester: u16,
    tag: u16,
    /// What an `ld_reduce` computes, and the SRAM that it holds.
    reduction: Option<Reduction>,
    sram_bytes: u64,
    branches: u16,
    /// Copies that have yet to leave the input buffer.
    unsent: u16,
    /// Responses that have yet to come.
    awaited: u16,
    operands: Vec<(usize, Payload)>,
}

struct Probes {
    /// The entries and the SRAM in use.
    gauges: Option<[Gauge; 2]>,
    changes: Probe<EngineLevels>,
    last: EngineLevels,
}

impl Probes {
    fn new(gauges: Option<[Gauge; 2]>) -> Box<Self> {
        Box::new(Self { gauges, changes: Probe::new(false), last: EngineLevels::default() })
    }
}

pub(crate) struct Engine {
    params: ReductionParams,
    table: Vec<Entry>,
    free: Vec<u16>,
    sram_used: u64,
    /// Requests that wait for an entry, each with its number of branches. They keep their space in
    /// the input buffer.
    waiting: VecDeque<(Packet, u16)>,
    /// Results that wait for the wire, each with its entry.
    pub(crate) finished: VecDeque<(Packet, u16)>,
    /// The link's count of packets sent, as the last result left it.
    pub(crate) sent_at_count: u64,
    alu_free: Time,
    results: u64,
    alu_cycles: u64,
    /// They run while a request waits for an entry, and for SRAM.
    blocked: [Stopwatch; 2],
    probes: Option<Box<Probes>>,
}

impl Engine {
    pub(crate) fn new(params: &ReductionParams) -> Self {
        let gauges =
            || Probes::new(Some([params.entries.into(), params.sram_bytes].map(Gauge::new)));
        Self {
            params: params.clone(),
            table: Vec::new(),
            free: Vec::new(),
            sram_used: 0,
            waiting: VecDeque::new(),
            finished: VecDeque::new(),
            sent_at_count: 0,
            alu_free: Time::ZERO,
            results: 0,
            alu_cycles: 0,
            blocked: Default::default(),
            probes: params.measures_occupancy.then(gauges),
        }
    }

    pub(crate) fn start_probe(&mut self) {
        self.probes.get_or_insert_with(|| Probes::new(None)).changes = Probe::new(true);
    }

    pub(crate) fn drain_probe(&mut self) -> impl Iterator<Item = (Time, EngineLevels)> {
        self.probes.iter_mut().flat_map(|probes| probes.changes.drain())
    }

    pub(crate) fn open_entries(&self) -> usize {
        self.table.len() - self.free.len()
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Queues a request for the table.
    pub(crate) fn request(&mut self, request: Packet, branches: usize) {
        self.waiting.push_back((request, branches as u16));
    }

    /// Gives the oldest waiting request an entry and its SRAM, if both are free.
    pub(crate) fn admit(&mut self, now: Time) -> Option<(Packet, u16)> {
        let wanted = self.waiting.front().map(|(request, branches)| {
            let room = |it: Reduction| {
                self.params.room_for(it.element, request.bytes(), (*branches).into())
            };
            let reduction =
                request.reduction().filter(|_| request.command() == Command::LoadReduce);
            (reduction, reduction.map_or(0, room))
        });
        let lacks_entry = wanted.is_some() && self.open_entries() == self.params.entries as usize;
        let lacks_sram =
            wanted.is_some_and(|(_, bytes)| self.sram_used + bytes > self.params.sram_bytes);
        self.note_levels(now, [lacks_entry, lacks_sram && !lacks_entry]);
        let (reduction, sram_bytes) = wanted.filter(|_| !lacks_entry && !lacks_sram)?;

        let (request, branches) = self.waiting.pop_front()?;
        let index = self.free.pop().unwrap_or_else(|| {
            self.table.push(Entry::default());
            self.table.len() as u16 - 1
        });
        self.sram_used += sram_bytes;
        let entry = &mut self.table[usize::from(index)];
        (entry.requester, entry.tag) = (request.source(), request.tag());
        (entry.reduction, entry.sram_bytes) = (reduction, sram_bytes);
        (entry.branches, entry.unsent, entry.awaited) = (branches, branches, branches);
        Some((request, index))
    }

    fn note_levels(&mut self, now: Time, lacks: [bool; 2]) {
        self.blocked.iter_mut().zip(lacks).for_each(|(watch, lacks)| watch.set(now, lacks));
        let entries = self.open_entries() as u64;
        let Some(probes) = &mut self.probes else { return };
        let levels = EngineLevels {
            entries: entries as u32,
            sram_bytes: self.sram_used,
            waiting: self.waiting.len() as u32,
            lacks_entry: lacks[0],
            lacks_sram: lacks[1],
        };
        if std::mem::replace(&mut probes.last, levels) != levels {
            probes.changes.record(now, || levels);
        }
        if let Some([table, sram]) = &mut probes.gauges {
            table.set(now, entries);
            sram.set_with(
                now,
                self.sram_used,
                lacks[1] || self.sram_used == self.params.sram_bytes,
            );
        }
    }

    /// Notes that a copy has left, and says whether it was the last.
    pub(crate) fn copy_sent(&mut self, entry: u16) -> bool {
        let entry = &mut self.table[usize::from(entry)];
        entry.unsent -= 1;
        entry.unsent == 0
    }

    /// Whether `entry` is open and has a response to come.
    pub(crate) fn awaits(&self, entry: u16) -> bool {
        self.table.get(usize::from(entry)).is_some_and(|entry| entry.awaited > entry.unsent)
    }

    /// Takes a response that came in by `port`. The last one gives the answer for the requester,
    /// and the time at which it is ready.
    pub(crate) fn merge(
        &mut self,
        now: Time,
        clock: &Clock,
        entry: u16,
        port: usize,
        mut response: Packet,
    ) -> Option<(Time, Packet)> {
        let entry = &mut self.table[usize::from(entry)];
        entry.operands.extend(response.payload.take().map(|operand| (port, operand)));
        entry.awaited -= 1;
        let steps = match self.params.order {
            _ if entry.reduction.is_none() => 0,
            OperandOrder::Port if entry.awaited > 0 => 0,
            OperandOrder::Port => entry.branches - 1,
            OperandOrder::Arrival => u16::from(entry.awaited + 1 < entry.branches),
        };
        if steps > 0 {
            let bytes = response.bytes() * u64::from(steps);
            let cycles = bytes.div_ceil(self.params.alu_bytes.into());
            self.alu_cycles += cycles;
            self.alu_free = self.alu_free.max(now) + clock.edge(cycles);
        }
        if entry.awaited > 0 {
            return None;
        }
        self.results += 1;
        // Which member answered last is a matter of timing, and is not the requester's business.
        let mut response = response.from(entry.requester).to(entry.requester).tagged(entry.tag);
        let Some(reduction) = entry.reduction else { return Some((now, response)) };
        if self.params.order == OperandOrder::Port {
            entry.operands.sort_unstable_by_key(|&(port, _)| port);
        }
        if let [(_, first), others @ ..] = &entry.operands[..] {
            let others: Vec<&[u8]> = others.iter().map(|(_, operand)| operand.bytes()).collect();
            let mut result = first.bytes().to_vec();
            reduction.apply(self.params.accumulate, &mut result, &others);
            response.payload = Some(result.into());
        }
        entry.operands.clear();
        Some((self.alu_free.max(now) + clock.edge(self.params.alu_depth.into()), response))
    }

    /// Frees an entry whose result has left. The owner then tries to [admit](Self::admit) another.
    pub(crate) fn close(&mut self, entry: u16) {
        self.sram_used -= self.table[usize::from(entry)].sram_bytes;
        self.free.push(entry);
    }

    /// Drops its results, and gives up the requests that wait for an entry.
    pub(crate) fn flush(&mut self, now: Time) -> impl Iterator<Item = Packet> + use<> {
        let waiting = std::mem::take(&mut self.waiting);
        self.note_levels(now, [false; 2]);
        self.finished.clear();
        waiting.into_iter().map(|(request, _)| request)
    }

    /// Frees every entry, once the fabric has drained.
    pub(crate) fn close_all(&mut self, now: Time) {
        self.table.clear();
        self.free.clear();
        self.sram_used = 0;
        self.note_levels(now, [false; 2]);
    }

    pub(crate) fn usage(&self, now: Time, clock: &Clock) -> EngineUsage {
        let [table_full, sram_full] = self.blocked.map(|watch| watch.total(now));
        EngineUsage { alu_busy: clock.edge(self.alu_cycles), table_full, sram_full }
    }

    pub(crate) fn report(&self, now: Time, clock: &Clock, counters: &mut Counters<'_>) {
        let usage = self.usage(now, clock);
        counters.add("results", self.results);
        counters.add("alu_cycles", self.alu_cycles);
        counters.add("table_stall_cycles", clock.cycles_in(usage.table_full));
        counters.add("sram_stall_cycles", clock.cycles_in(usage.sram_full));
        if let Some([table, sram]) = self.probes.as_ref().and_then(|it| it.gauges.as_ref()) {
            table.report(now, clock, "entries", &mut counters.part("table"));
            sram.report(now, clock, "bytes", &mut counters.part("sram"));
        }
    }
}
