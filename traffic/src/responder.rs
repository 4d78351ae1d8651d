//! The target side of a GPU: it serves other GPUs' loads, stores, reductions and atomics.
//!
//! A response leaves by the link that brought its request. Requests are served in order of arrival
//! and without limit, so a GPU never blocks the fabric.

use std::collections::VecDeque;

use nvlsim_link_layer::{AtomicOp, Command, Format, NEAR_ADDRESSES, Packet, UNIT_BYTES};
use nvlsim_rtl_model::{Accumulate, Reduction, Time};

use crate::links::{Io, Links};
use crate::{FLAGS, GpuParams, Memory, RESPONSE_VC};

/// The size of the table in which acknowledgements collapse. It is direct-mapped, and a stream
/// that finds its place taken sends the other's acknowledgement early.
const COLLAPSE_ENTRIES: usize = 256;

/// What a response repeats of its request.
#[derive(Clone, Copy, Default)]
struct Requester {
    id: u16,
    tag: u16,
    vc: u8,
    address: u64,
}

impl Requester {
    #[inline]
    fn of(request: &Packet) -> Self {
        Self {
            id: request.source(),
            tag: request.tag(),
            vc: request.vc(),
            address: request.address,
        }
    }
}

/// Writes of one requester and tag that share an acknowledgement not yet sent.
#[derive(Clone, Copy, Default)]
struct Unacknowledged {
    requester: Requester,
    writes: u16,
    link: u16,
    due: Time,
}

pub(crate) struct Responder {
    id: u16,
    format: Format,
    answers_in_kind: bool,
    collapse: u16,
    collapse_wait: Time,
    /// Present in a run that carries data.
    pub(crate) memory: Option<Memory>,
    /// The data of the latest response. The buffer is kept for the next.
    loaded: Vec<u8>,
    flags: Vec<u64>,
    table: Vec<Unacknowledged>,
    deadlines: VecDeque<(Time, usize)>,
}

impl Responder {
    pub(crate) fn new(id: u16, params: &GpuParams, memory: Option<Memory>) -> Self {
        Self {
            id,
            format: params.format.clone(),
            answers_in_kind: params.answers_in_kind,
            collapse: params.collapse,
            collapse_wait: params.collapse_wait,
            memory,
            loaded: Vec::new(),
            flags: Vec::new(),
            table: Vec::new(),
            deadlines: VecDeque::new(),
        }
    }

    /// Forgets the acknowledgements that it owes.
    pub(crate) fn forget(&mut self) {
        self.table.clear();
        self.deadlines.clear();
    }

    pub(crate) fn flag(&self, flag: u32) -> u64 {
        self.flags.get(flag as usize).copied().unwrap_or(0)
    }

    /// Raises a flag to `value`, unless it is higher. An earlier value may come later by another link.
    fn raise(&mut self, flag: u32, value: u64) {
        let index = flag as usize;
        self.flags.resize(self.flags.len().max(index + 1), 0);
        self.flags[index] = self.flags[index].max(value);
    }

    /// Serves a request that came by `link`. Returns the flag that it set, if it set one.
    #[inline]
    pub(crate) fn serve(
        &mut self,
        io: &mut Io<'_>,
        link: usize,
        request: &Packet,
        links: &mut Links,
    ) -> Option<u32> {
        if let Some(bytes) = request.burst_bytes() {
            links.push(io, link, self.answer_burst(request, bytes));
            return None;
        }
        let command = match request.command() {
            Command::Read | Command::Atomic => Command::ReadResponse,
            Command::LoadReduce => Command::ReduceResponse,
            Command::MulticastStore | Command::MulticastReduce => Command::MulticastAck,
            _ => {
                self.acknowledge(io, link, request, links);
                return self.store(request);
            }
        };
        let length = if command.carries_data() { bytes_returned(request) } else { 1 };
        let mut response = self.response(command, Requester::of(request), length);
        if command.carries_data() {
            let first_unit = request.address / UNIT_BYTES * UNIT_BYTES;
            response.payload = self.memory.as_ref().map(|memory| {
                self.loaded.resize(length.into(), 0);
                memory.read(first_unit, &mut self.loaded);
                self.loaded[..].into()
            });
        }
        links.push(io, link, response);
        request.command().stores().then(|| self.store(request)).flatten()
    }

    /// One record answers a burst, with the flits of all the responses that its packets would get.
    fn answer_burst(&self, request: &Packet, bytes: u64) -> Packet {
        let (command, share) = match request.command() {
            Command::Read => (Command::ReadResponse, 1),
            Command::LoadReduce => (Command::ReduceResponse, 1),
            Command::MulticastStore => (Command::MulticastAck, 1),
            _ => (Command::WriteAck, self.collapse.into()),
        };
        let (address, packets) = (request.address % NEAR_ADDRESSES, request.packets());
        let response = self.format.burst_of(command, address, bytes, packets.div_ceil(share));
        response.from(self.id).to(request.source()).tagged(request.tag()).on_vc(RESPONSE_VC)
    }

    #[inline]
    fn response(&self, command: Command, to: Requester, length: u16) -> Packet {
        // The low address bits place a response within its transfer, so it needs no extension.
        let address = to.address % NEAR_ADDRESSES / UNIT_BYTES * UNIT_BYTES;
        let response = self.format.packet(command, address, length);
        let vc = if self.answers_in_kind { to.vc & 2 | RESPONSE_VC } else { RESPONSE_VC };
        response.from(self.id).to(to.id).tagged(to.tag).on_vc(vc)
    }

    #[inline]
    pub(crate) fn store(&mut self, request: &Packet) -> Option<u32> {
        let data = request.payload.as_ref()?.bytes();
        if !FLAGS.contains(&request.address) {
            let memory = self.memory.as_mut()?;
            if request.command().is_repeatable() && request.enables().is_none() {
                memory.write(request.address, data);
            } else {
                let mut held = memory.load(request.address, bytes_touched(request).into());
                modify(&mut held, request, data);
                memory.write(request.address, &held);
            }
            return None;
        }
        let flag = (request.address / UNIT_BYTES) as u32;
        let mut value = *data.first_chunk()?;
        if request.command().computes() {
            value = self.flag(flag).to_le_bytes();
            modify(&mut value, request, data);
        }
        self.raise(flag, u64::from_le_bytes(value));
        Some(flag)
    }

    #[inline]
    fn acknowledge(&mut self, io: &mut Io<'_>, link: usize, write: &Packet, links: &mut Links) {
        self.table.resize(COLLAPSE_ENTRIES, Unacknowledged::default());
        let requester = Requester::of(write);
        let place =
            (usize::from(requester.id) * 67 + usize::from(requester.tag)) % COLLAPSE_ENTRIES;
        let held = self.table[place].requester;
        if (held.id, held.tag) != (requester.id, requester.tag) {
            self.flush(io, place, links);
        }
        let entry = &mut self.table[place];
        (entry.requester, entry.link) = (requester, link as u16);
        entry.writes += 1;
        if entry.writes >= self.collapse || write.command() != Command::StreamWrite {
            self.flush(io, place, links);
        } else if entry.writes == 1 {
            entry.due = io.now() + self.collapse_wait;
            self.deadlines.push_back((entry.due, place));
        }
    }

    #[inline]
    fn flush(&mut self, io: &mut Io<'_>, place: usize, links: &mut Links) {
        let Unacknowledged { requester, writes, link, .. } = self.table[place];
        if writes > 0 {
            self.table[place].writes = 0;
            links.push(io, link.into(), self.response(Command::WriteAck, requester, writes));
        }
    }

    /// Sends the acknowledgements that have waited long enough, and returns when the next will have.
    #[inline]
    pub(crate) fn expire(&mut self, io: &mut Io<'_>, links: &mut Links) -> Time {
        while let Some(&(due, place)) = self.deadlines.front() {
            let entry = &self.table[place];
            if entry.writes > 0 && entry.due == due {
                if due > io.now() {
                    return due;
                }
                self.flush(io, place, links);
            }
            self.deadlines.pop_front();
        }
        Time::NEVER
    }
}

/// The bytes of memory that `request` reads or changes.
#[inline]
fn bytes_touched(request: &Packet) -> u16 {
    let has_two_values = request.command() == Command::Atomic
        && matches!(request.operation(), Some((_, AtomicOp::CompareAndSwap)));
    request.length() >> u32::from(has_two_values)
}

/// The whole units that hold them.
#[inline]
fn bytes_returned(request: &Packet) -> u16 {
    let offset = (request.address % UNIT_BYTES) as u16;
    (offset + bytes_touched(request)).next_multiple_of(UNIT_BYTES as u16)
}

/// Changes `held`, the bytes that `request` touches, in the elements that it wholly enables.
fn modify(held: &mut [u8], request: &Packet, data: &[u8]) {
    let mut new = held.to_vec();
    match request.operation() {
        None | Some((_, AtomicOp::Exchange)) => new.copy_from_slice(&data[..held.len()]),
        Some((element, AtomicOp::Reduce(op))) => {
            Reduction::new(element, op).apply(Accumulate::Element, &mut new, &[data]);
        }
        Some((_, AtomicOp::CompareAndSwap)) if data.starts_with(held) => {
            new.copy_from_slice(&data[data.len() - held.len()..]);
        }
        Some(_) => return,
    }
    let width = request.operation().map_or(1, |(element, _)| element.bytes());
    let whole = (1 << width) - 1;
    for (index, (held, new)) in held.chunks_exact_mut(width).zip(new.chunks(width)).enumerate() {
        if request.enables().is_none_or(|enables| enables >> (index * width) & whole == whole) {
            held.copy_from_slice(new);
        }
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::{Element, Op};

    use super::*;
    use crate::OUTPUT;

    const SUM: AtomicOp = AtomicOp::Reduce(Op::Sum);

    fn responder() -> Responder {
        Responder::new(0, &GpuParams::default(), Some(Memory::default()))
    }

    fn request(command: Command, address: u64, enables: u128, data: &[u8]) -> Packet {
        Format::new(16).masked_store(command, address, enables, Some(data)).unwrap()
    }

    #[test]
    fn only_enabled_bytes_and_wholly_enabled_elements_change() {
        let (mut responder, at) = (responder(), OUTPUT.start + 12);
        let mut after = |request: Packet| {
            responder.store(&request);
            responder.memory.as_ref().unwrap().load(at, 12)
        };
        after(request(Command::Write, at, 0xfff, &[1; 12]));
        let write = request(Command::Write, at, 0b1001_0010, &[7; 12]);
        assert_eq!(after(write), [1, 7, 1, 1, 7, 1, 1, 7, 1, 1, 1, 1]);
        let add = request(Command::Reduce, at, 0xf7f, &[2; 12]).operating(Element::U32, SUM);
        assert_eq!(after(add), [3, 9, 3, 3, 7, 1, 1, 7, 3, 3, 3, 3]);
    }

    #[test]
    fn a_compare_and_swap_acts_on_half_its_length_and_only_on_a_match() {
        let (mut responder, at) = (responder(), OUTPUT.start + 12);
        for (op, data, expected) in [
            (AtomicOp::Exchange, &[5, 0, 0, 0][..], 5),
            (AtomicOp::CompareAndSwap, &[4, 0, 0, 0, 9, 0, 0, 0], 5),
            (AtomicOp::CompareAndSwap, &[5, 0, 0, 0, 9, 0, 0, 0], 9),
        ] {
            let atomic = request(Command::Atomic, at, (1 << data.len()) - 1, data);
            let atomic = atomic.operating(Element::U32, op);
            responder.store(&atomic);
            assert_eq!(bytes_returned(&atomic), 16);
            let held = responder.memory.as_ref().unwrap().load(at, 8);
            assert_eq!(held, [expected, 0, 0, 0, 0, 0, 0, 0]);
        }
    }

    #[test]
    fn an_unaligned_read_gets_every_unit_that_it_touches() {
        let read = |address, length| Format::new(16).packet(Command::Read, address, length);
        let reads = [read(16, 32), read(17, 15), read(31, 2)];
        assert_eq!(reads.each_ref().map(bytes_returned), [32, 16, 32]);
    }

    #[test]
    fn a_flag_only_rises() {
        let mut responder = responder();
        let values = [(Command::Write, 5_u64), (Command::Write, 3), (Command::Reduce, 2)].map(
            |(command, value)| {
                let store = request(command, 32, 0xff, &value.to_le_bytes());
                assert_eq!(responder.store(&store.operating(Element::U64, SUM)), Some(2));
                responder.flag(2)
            },
        );
        assert_eq!(values, [5, 5, 7]);
    }
}
