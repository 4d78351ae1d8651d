//! Turns one site's records into changes of its signals.

use std::collections::BTreeMap;

use nvlsim_fabric::{Record, Site};
use nvlsim_link_layer::{Encoder, Item, Level, LinkRecord, Packet, Protocol, SentHeader, Status};
use nvlsim_switch::PortRecord;

use super::signals::{FIELDS, Field, Signal};
use super::timeline::{Timeline, Value};

/// The values of `tx.kind`.
#[derive(Clone, Copy)]
enum Kind {
    Idle,
    ReplayRequest,
    ReplayStart,
    Header,
    Payload,
}

/// The opcode of the first command, in the default protocol.
const FIRST_COMMAND: u64 = 8;

pub(super) struct Tracer {
    /// The number in the file of each signal that is recorded.
    numbers: BTreeMap<Signal, usize>,
    protocol: Protocol,
    encoder: Encoder,
}

impl Tracer {
    pub(super) fn new(site: &Site<'_>, numbers: BTreeMap<Signal, usize>) -> Self {
        let protocol = site.params.wire_format();
        Self { numbers, encoder: Encoder::new(&protocol), protocol }
    }

    /// Gives the signals that do not start at zero their first values.
    pub(super) fn start(&mut self, timeline: &mut Timeline) {
        if let Some(&number) = self.numbers.get(&Signal::Flit) {
            let mut idle = Vec::new();
            self.encoder.encode(&Item::Idle, Status::default(), &mut idle);
            timeline.set(number, Value::Bytes(idle.into()));
        }
    }

    /// Takes a record of the time that `timeline` is at.
    pub(super) fn hear(&mut self, record: &Record, timeline: &mut Timeline) {
        match record {
            Record::Link(record) => self.hear_link(record, timeline),
            Record::Port(record) => self.hear_port(record, timeline),
            _ => {}
        }
    }

    fn set(&self, timeline: &mut Timeline, signal: Signal, value: impl Into<u64>) {
        if let Some(&number) = self.numbers.get(&signal) {
            timeline.set(number, Value::Number(value.into()));
        }
    }

    fn count(&self, timeline: &mut Timeline, signal: Signal) {
        if let Some(&number) = self.numbers.get(&signal) {
            timeline.count(number);
        }
    }

    fn hear_link(&mut self, record: &LinkRecord, timeline: &mut Timeline) {
        match record {
            LinkRecord::Sent(header) => {
                self.show_header(header, timeline);
                self.show_flits(header, timeline);
            }
            LinkRecord::Accepted(packet) => {
                self.count(timeline, Signal::Packets);
                self.show_packet(packet, Signal::Received, timeline);
            }
            LinkRecord::Duplicate => self.count(timeline, Signal::Duplicates),
            LinkRecord::CrcError => self.count(timeline, Signal::CrcErrors),
            LinkRecord::Replay(_) => self.count(timeline, Signal::Replays),
            LinkRecord::State(state) => self.set(timeline, Signal::State, *state as u8),
            LinkRecord::Stall(stall) => self.set(timeline, Signal::Stall, *stall as u8),
            LinkRecord::Level(level, value) => {
                let signal = match *level {
                    Level::Lanes => Signal::Lanes,
                    Level::Oldest => Signal::Oldest,
                    Level::Resend => Signal::Resend,
                    Level::Next => Signal::Next,
                    Level::ReplayFlits => Signal::ReplayFlits,
                    Level::Expected => Signal::Expected,
                    Level::Hunting => Signal::Hunting,
                    Level::Credits(vc) => Signal::Credits(vc),
                    Level::PoolCredits => Signal::PoolCredits,
                    Level::Buffered(vc) => Signal::Buffered(vc),
                    _ => return,
                };
                self.set(timeline, signal, *value);
            }
            _ => {}
        }
    }

    fn hear_port(&self, record: &PortRecord, timeline: &mut Timeline) {
        match *record {
            PortRecord::Grant { input, vc, until, .. } => {
                self.set(timeline, Signal::Grant, true);
                self.set(timeline, Signal::GrantInput, input);
                self.set(timeline, Signal::GrantVc, vc);
                self.count(timeline, Signal::Grants);
                if let Some(&number) = self.numbers.get(&Signal::Grant) {
                    timeline.set_later(until - timeline.now(), number, Value::Number(0));
                }
            }
            PortRecord::Engine(levels) => {
                self.set(timeline, Signal::Entries, levels.entries);
                self.set(timeline, Signal::SramBytes, levels.sram_bytes);
                self.set(timeline, Signal::Waiting, levels.waiting);
                self.set(timeline, Signal::Full, levels.lacks_entry || levels.lacks_sram);
            }
            _ => {}
        }
    }

    fn show_header(&self, header: &SentHeader, timeline: &mut Timeline) {
        let kind = match &header.item {
            Item::ReplayRequest => Kind::ReplayRequest,
            Item::ReplayStart(_) => Kind::ReplayStart,
            Item::Packet(packet) => {
                self.show_packet(packet, Signal::Sent, timeline);
                if let (Some(&number), 2..) = (self.numbers.get(&Signal::Kind), packet.flits()) {
                    timeline.set_later(
                        header.flit_time,
                        number,
                        Value::Number(Kind::Payload as u64),
                    );
                }
                Kind::Header
            }
            _ => Kind::Idle,
        };
        if matches!(kind, Kind::Header | Kind::ReplayStart) {
            self.set(timeline, Signal::Sequence, header.sequence);
        }
        self.set(timeline, Signal::Valid, header.item != Item::Idle);
        self.set(timeline, Signal::Kind, kind as u8);
        self.set(timeline, Signal::Replayed, header.is_replayed);
        self.set(timeline, Signal::Ack, header.status.ack);
        self.set(timeline, Signal::CreditVc, header.status.vc);
        self.set(timeline, Signal::CreditCount, header.status.credits);
    }

    fn show_packet(&self, packet: &Packet, signal: fn(Field) -> Signal, timeline: &mut Timeline) {
        for (field, ..) in FIELDS {
            let value = match field {
                Field::Command => FIRST_COMMAND + packet.command() as u64,
                Field::Source => packet.source().into(),
                Field::Destination => packet.destination().into(),
                Field::Vc => packet.vc().into(),
                Field::Tag => packet.tag().into(),
                Field::Address => packet.address,
                Field::Length => packet.length().into(),
                Field::Flits => packet.flits().into(),
            };
            self.set(timeline, signal(field), value);
        }
    }

    fn show_flits(&mut self, header: &SentHeader, timeline: &mut Timeline) {
        let Some(&number) = self.numbers.get(&Signal::Flit) else { return };
        if matches!(&header.item, Item::Packet(packet) if self.protocol.check(packet).is_err()) {
            self.encoder = Encoder::new(&self.protocol);
            return timeline.set(number, Value::Unknown);
        }
        let mut flits = Vec::new();
        self.encoder.encode(&header.item, header.status, &mut flits);
        // The idle after this one has no payload under its CRC. Another header may take its slot.
        if header.item == Item::Idle {
            self.encoder.encode(&Item::Idle, header.status, &mut flits);
        }
        for (slot, flit) in (0..).zip(flits.chunks(self.protocol.flit_bytes())) {
            timeline.set_later(header.flit_time * slot, number, Value::Bytes(flit.into()));
        }
    }
}
