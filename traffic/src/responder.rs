//! The target side of a GPU: it serves other GPUs' loads and stores from its memory.
//!
//! A response leaves by the link that brought its request. Requests are served in order of arrival
//! and without limit, so a GPU never blocks the fabric.

use std::collections::VecDeque;

use nvlsim_link_layer::{Command, Format, NEAR_ADDRESSES, Packet, UNIT_BYTES};
use nvlsim_rtl_model::Time;

use crate::links::{Io, Links};
use crate::{FLAGS, GpuParams, Memory, RESPONSE_VC};

/// The size of the table in which acknowledgements collapse. It is direct-mapped, and a stream
/// that finds its place taken sends the other's acknowledgement early.
const COLLAPSE_ENTRIES: usize = 256;

/// Writes of one requester and tag that share an acknowledgement not yet sent.
#[derive(Clone, Copy, Default)]
struct Unacknowledged {
    requester: u16,
    tag: u16,
    writes: u16,
    link: u16,
    address: u64,
    due: Time,
}

pub(crate) struct Responder {
    id: u16,
    format: Format,
    collapse: u16,
    collapse_wait: Time,
    /// Present in a run that carries data.
    pub(crate) memory: Option<Memory>,
    flags: Vec<u64>,
    table: Vec<Unacknowledged>,
    deadlines: VecDeque<(Time, usize)>,
}

impl Responder {
    pub(crate) fn new(id: u16, params: &GpuParams, memory: Option<Memory>) -> Self {
        Self {
            id,
            format: params.format.clone(),
            collapse: params.collapse,
            collapse_wait: params.collapse_wait,
            memory,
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

    /// Serves a request that came by `link`. Returns the flag that it set, if it set one.
    #[inline]
    pub(crate) fn serve(
        &mut self,
        io: &mut Io<'_>,
        link: usize,
        request: &Packet,
        links: &mut Links,
    ) -> Option<u32> {
        let (command, length) = match request.command() {
            Command::Read => (Command::ReadResponse, request.length()),
            Command::LoadReduce => (Command::ReduceResponse, request.length()),
            Command::MulticastStore => (Command::MulticastAck, 1),
            _ => {
                self.acknowledge(io, link, request, links);
                return self.store(request);
            }
        };
        let mut response =
            self.response(command, request.source(), request.tag(), request.address, length);
        if command.carries_data() {
            let load = |memory: &Memory| memory.load(request.address, length.into()).into();
            response.payload = self.memory.as_ref().map(load);
        }
        links.push(io, link, response);
        request.command().stores().then(|| self.store(request)).flatten()
    }

    #[inline]
    fn response(
        &self,
        command: Command,
        requester: u16,
        tag: u16,
        address: u64,
        length: u16,
    ) -> Packet {
        // The low address bits place a response within its transfer, so it needs no extension.
        let response =
            self.format.packet(command, address % NEAR_ADDRESSES / UNIT_BYTES * UNIT_BYTES, length);
        response.from(self.id).to(requester).tagged(tag).on_vc(RESPONSE_VC)
    }

    #[inline]
    fn store(&mut self, request: &Packet) -> Option<u32> {
        let bytes = request.payload.as_ref()?.bytes();
        if !FLAGS.contains(&request.address) {
            self.memory.as_mut()?.write(request.address, bytes);
            return None;
        }
        let flag = (request.address / UNIT_BYTES) as usize;
        self.flags.resize(self.flags.len().max(flag + 1), 0);
        self.flags[flag] = u64::from_le_bytes(*bytes.first_chunk()?);
        Some(flag as u32)
    }

    #[inline]
    fn acknowledge(&mut self, io: &mut Io<'_>, link: usize, write: &Packet, links: &mut Links) {
        self.table.resize(COLLAPSE_ENTRIES, Unacknowledged::default());
        let place =
            (usize::from(write.source()) * 67 + usize::from(write.tag())) % COLLAPSE_ENTRIES;
        let held = self.table[place];
        if (held.requester, held.tag) != (write.source(), write.tag()) {
            self.flush(io, place, links);
        }
        let entry = &mut self.table[place];
        (entry.requester, entry.tag) = (write.source(), write.tag());
        (entry.link, entry.address) = (link as u16, write.address);
        entry.writes += 1;
        if entry.writes >= self.collapse || write.command() == Command::Write {
            self.flush(io, place, links);
        } else if entry.writes == 1 {
            entry.due = io.now() + self.collapse_wait;
            self.deadlines.push_back((entry.due, place));
        }
    }

    #[inline]
    fn flush(&mut self, io: &mut Io<'_>, place: usize, links: &mut Links) {
        let Unacknowledged { requester, tag, writes, link, address, .. } = self.table[place];
        if writes > 0 {
            self.table[place].writes = 0;
            links.push(
                io,
                link.into(),
                self.response(Command::WriteAck, requester, tag, address, writes),
            );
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
