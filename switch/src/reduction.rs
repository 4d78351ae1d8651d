//! A port's reduction engine: it tracks the port's multicast requests and merges their responses.
//!
//! A request takes a table entry, with room for its operands, *before* it is replicated. A response
//! therefore never waits for the table, responses always drain, and a full table is only
//! back-pressure on new requests.
//!
//! Operands reach the engine by a path of their own, not through the crossbar. They are added in
//! the order of their ports, so the result does not depend on timing.

use std::collections::VecDeque;

use nvlsim_link_layer::{Command, Packet, Payload, TAGS};
use nvlsim_rtl_model::{Clock, Counters, Element, Stopwatch, Time};

use crate::ReductionParams;

/// Names an open request in its copies' source and tag, which the responses repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) port: usize,
    pub(crate) entry: u16,
}

impl Ticket {
    const ENTRIES: usize = ReductionParams::MAX_ENTRIES as usize;

    pub(crate) fn stamp(self, request: Packet) -> Packet {
        let number = self.port * Self::ENTRIES + usize::from(self.entry);
        request.from((number / TAGS) as u16).tagged((number % TAGS) as u16)
    }

    pub(crate) fn of(response: &Packet) -> Self {
        let number = usize::from(response.destination()) * TAGS + usize::from(response.tag());
        Self { port: number / Self::ENTRIES, entry: (number % Self::ENTRIES) as u16 }
    }
}

/// How hard one reduction engine has been worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineUsage {
    /// The time that its ALU spent adding.
    pub alu_busy: Time,
    /// The time for which a request waited for a table entry.
    pub table_full: Time,
}

#[derive(Default)]
struct Entry {
    requester: u16,
    tag: u16,
    element: Option<Element>,
    branches: u16,
    /// Copies that have yet to leave the input buffer.
    unsent: u16,
    /// Responses that have yet to come.
    awaited: u16,
    operands: Vec<(usize, Payload)>,
}

pub(crate) struct Engine {
    params: ReductionParams,
    table: Vec<Entry>,
    free: Vec<u16>,
    /// Requests that wait for an entry. They keep their space in the input buffer.
    waiting: VecDeque<Packet>,
    alu_free: Time,
    results: u64,
    alu_cycles: u64,
    /// Runs while a request waits for an entry.
    blocked: Stopwatch,
    peak_entries: usize,
}

impl Engine {
    pub(crate) fn new(params: &ReductionParams) -> Self {
        Self {
            params: params.clone(),
            table: Vec::new(),
            free: Vec::new(),
            waiting: VecDeque::new(),
            alu_free: Time::ZERO,
            results: 0,
            alu_cycles: 0,
            blocked: Stopwatch::default(),
            peak_entries: 0,
        }
    }

    pub(crate) fn open_entries(&self) -> usize {
        self.table.len() - self.free.len()
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    fn is_full(&self) -> bool {
        self.open_entries() == self.params.entries as usize
    }

    /// Queues a request for the table.
    pub(crate) fn request(&mut self, request: Packet) {
        self.waiting.push_back(request);
    }

    /// Gives the oldest waiting request an entry, if one is free.
    pub(crate) fn admit(
        &mut self,
        now: Time,
        branches_of: impl FnOnce(&Packet) -> usize,
    ) -> Option<(Packet, u16)> {
        self.blocked.set(now, self.is_full() && !self.waiting.is_empty());
        if self.is_full() {
            return None;
        }
        let request = self.waiting.pop_front()?;
        let index = self.free.pop().unwrap_or_else(|| {
            self.table.push(Entry::default());
            self.table.len() as u16 - 1
        });
        self.peak_entries = self.peak_entries.max(self.open_entries());
        let branches = branches_of(&request) as u16;
        let entry = &mut self.table[usize::from(index)];
        (entry.requester, entry.tag, entry.element) =
            (request.source(), request.tag(), request.element());
        (entry.branches, entry.unsent, entry.awaited) = (branches, branches, branches);
        Some((request, index))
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
        if entry.awaited > 0 {
            return None;
        }
        self.results += 1;
        // Which member answered last is a matter of timing, and is not the requester's business.
        let mut response = response.from(entry.requester).to(entry.requester).tagged(entry.tag);
        if response.command() != Command::ReduceResponse {
            return Some((now, response));
        }
        entry.operands.sort_unstable_by_key(|&(port, _)| port);
        if let (Some(element), [(_, first), others @ ..]) = (entry.element, &entry.operands[..]) {
            let others: Vec<&[u8]> = others.iter().map(|(_, operand)| operand.bytes()).collect();
            let mut sum = first.bytes().to_vec();
            element.add(self.params.accumulate, &mut sum, &others);
            response.payload = Some(sum.into());
        }
        entry.operands.clear();
        let bytes = u64::from(response.length()) * u64::from(entry.branches - 1);
        let cycles = bytes.div_ceil(self.params.alu_bytes.into());
        self.alu_cycles += cycles;
        self.alu_free = self.alu_free.max(now) + clock.edge(cycles);
        Some((self.alu_free + clock.edge(self.params.alu_depth.into()), response))
    }

    /// Frees an entry whose result has left.
    pub(crate) fn close(&mut self, entry: u16) {
        self.free.push(entry);
    }

    /// Takes the requests that wait for an entry.
    pub(crate) fn take_waiting(&mut self, now: Time) -> VecDeque<Packet> {
        self.blocked.set(now, false);
        std::mem::take(&mut self.waiting)
    }

    /// Frees every entry, once the fabric has drained.
    pub(crate) fn close_all(&mut self) {
        self.table.clear();
        self.free.clear();
    }

    pub(crate) fn usage(&self, now: Time, clock: &Clock) -> EngineUsage {
        EngineUsage { alu_busy: clock.edge(self.alu_cycles), table_full: self.blocked.total(now) }
    }

    pub(crate) fn report(&self, now: Time, clock: &Clock, counters: &mut Counters<'_>) {
        counters.add("results", self.results);
        counters.add("alu_cycles", self.alu_cycles);
        counters.add("table_stall_cycles", clock.cycles_in(self.blocked.total(now)));
        counters.add("peak_entries", self.peak_entries as u64);
    }
}
