//! Checks each header's CRC, and turns flits back into frames and statuses.

use std::collections::VecDeque;
use std::mem::{replace, take};

use super::ledger::Start;
use crate::{
    Control, Coverage, Decoder, Frame, Item, MAX_VCS, Packet, Protocol, Status, UNIT_BYTES,
};

/// What a slot told the receiver.
pub(super) enum News {
    Frame(Frame),
    Status(Status),
}

/// One slot, as it was received and as it was sent.
pub(super) struct Flit<'a> {
    pub(super) slot: u64,
    pub(super) bytes: &'a [u8],
    pub(super) sent: &'a [u8],
    /// It overlaps a block that the FEC could not correct.
    pub(super) is_poisoned: bool,
    /// A bit for each lane that damaged it.
    pub(super) lanes: u8,
}

/// The payload that the next CRC covers, and the damage to it and its header.
#[derive(Default)]
struct Span {
    payload: Vec<u8>,
    /// The payload as it was sent, once that differs.
    sent: Option<Vec<u8>>,
    is_poisoned: bool,
    lanes: u8,
}

pub(super) struct Deframer {
    pub(super) protocol: Protocol,
    decoder: Decoder,
    is_framed: bool,
    span: Span,
    /// The slot of the header whose payload is being collected, and the flits still to come.
    open: Option<u64>,
    awaited: usize,
    /// That header as it was sent and, if its CRC covers its own packet, as it was received.
    header: Vec<u8>,
    received_header: Vec<u8>,
    /// The data of the packet that was decoded last.
    data: Vec<u8>,
    /// The last idle that passed after no payload, if any. Another like it needs no second look.
    last_idle: Vec<u8>,
    heard: Status,
    credits: [u32; MAX_VCS],
    pub(super) records: VecDeque<(u64, Packet)>,
    /// The slot after the last packet that was sent in the slots so far.
    sent_until: u64,
}

impl Deframer {
    pub(super) fn new(protocol: &Protocol) -> Self {
        Self {
            protocol: protocol.clone(),
            decoder: Decoder::new(protocol),
            is_framed: true,
            span: Span::default(),
            open: None,
            awaited: 0,
            header: Vec::new(),
            received_header: Vec::new(),
            data: Vec::new(),
            last_idle: Vec::new(),
            heard: Status::default(),
            credits: [0; MAX_VCS],
            records: VecDeque::new(),
            sent_until: 0,
        }
    }

    /// Drops what was under way, and takes the first slot of the run for a header.
    pub(super) fn restart(&mut self, start: Start) {
        (self.is_framed, self.open, self.awaited) = (true, None, 0);
        (self.span, self.last_idle) = Default::default();
        self.records.clear();
        self.sent_until = start.slot;
        if start.is_new {
            (self.heard, self.credits) = Default::default();
        }
    }

    /// Takes the first of some undamaged flits for as long as they tell nothing, and returns how
    /// many that is. Those are a payload's, or repeats of the last idle.
    pub(super) fn take_quiet(&mut self, bytes: &[u8], sent: &[u8]) -> usize {
        let flit_shift = self.protocol.flit_bytes().trailing_zeros();
        if self.awaited > 0 {
            // The last flit may close its packet.
            let flits =
                (self.awaited - usize::from(self.covers_own())).min(bytes.len() >> flit_shift);
            self.collect(&bytes[..flits << flit_shift], &sent[..flits << flit_shift]);
            self.awaited -= flits;
            return flits;
        }
        let [bytes, sent, idle] = [bytes, sent, &self.last_idle].map(|it| it.as_chunks::<16>().0);
        let chunks = bytes.iter().zip(sent).zip(idle.iter().cycle());
        let repeats = chunks.take_while(|((bytes, sent), idle)| bytes == idle && sent == idle);
        (16 * repeats.count()) >> flit_shift
    }

    fn collect(&mut self, bytes: &[u8], as_sent: &[u8]) {
        let Span { payload, sent, .. } = &mut self.span;
        if sent.is_some() || bytes != as_sent {
            sent.get_or_insert_with(|| payload.clone()).extend_from_slice(as_sent);
        }
        payload.extend_from_slice(bytes);
    }

    pub(super) fn take(&mut self, flit: &Flit<'_>, mut tell: impl FnMut(News)) {
        self.span.is_poisoned |= flit.is_poisoned;
        self.span.lanes |= flit.lanes;
        if self.awaited > 0 {
            self.collect(flit.bytes, flit.sent);
            self.awaited -= 1;
            if self.awaited > 0 || !self.covers_own() {
                return;
            }
            self.close_packet(&mut tell);
        } else if !self.is_framed {
            self.hunt(flit, &mut tell);
        } else if self.covers_own() && self.open_packet(flit) {
            return flit.bytes.clone_into(&mut self.received_header);
        } else {
            self.take_header(flit, &mut tell);
        }
        self.span.payload.clear();
        (self.span.sent, self.span.is_poisoned, self.span.lanes) = (None, false, 0);
    }

    fn covers_own(&self) -> bool {
        self.protocol.coverage() == Coverage::OwnPacket
    }

    fn passes(&self, header: &[u8]) -> bool {
        let Self { protocol, span, .. } = self;
        !span.is_poisoned
            && (self.last_idle == header
                || protocol.crc(&span.payload, header) == protocol.layout().crc.get(header))
    }

    /// Tells of a CRC that fails, or that passes in spite of errors. Says whether it passed.
    ///
    /// After an escape the model goes on with what was sent, as `packet` fidelity does.
    fn judge(&mut self, header: &[u8], sent: &[u8], tell: &mut impl FnMut(News)) -> bool {
        if !self.passes(header) {
            (self.is_framed, self.open) = (false, None);
            self.last_idle.clear();
            tell(News::Frame(Frame::Control(Control::CrcError(self.span.lanes.into()))));
        } else if self.span.sent.is_some() || header != sent {
            tell(News::Frame(Frame::Control(Control::Escape)));
        }
        self.is_framed
    }

    /// Starts to collect the payload of the header that was sent, and says whether it has one.
    fn open_packet(&mut self, flit: &Flit<'_>) -> bool {
        if self.last_idle == flit.sent {
            return false;
        }
        self.awaited = self.decoder.payload_flits(flit.sent);
        if self.awaited > 0 {
            self.open = Some(flit.slot);
            flit.sent.clone_into(&mut self.header);
            self.last_idle.clear();
        }
        self.awaited > 0
    }

    /// Judges a packet whose CRC covers its own payload.
    fn close_packet(&mut self, tell: &mut impl FnMut(News)) {
        let (header, sent) = (take(&mut self.received_header), take(&mut self.header));
        let passes = self.judge(&header, &sent, tell);
        if passes {
            self.hear(&sent, tell);
        }
        (self.received_header, self.header) = (header, sent);
        if passes {
            self.release_open(tell);
        }
    }

    fn release_open(&mut self, tell: &mut impl FnMut(News)) {
        if let Some(slot) = self.open.take() {
            let payload = self.span.sent.as_ref().unwrap_or(&self.span.payload);
            let item = self.decoder.item_apart(&self.header, payload, &mut self.data);
            let Ok(Item::Packet(decoded)) = item else { panic!("a packet decoded as {item:?}") };
            tell(self.release(slot, &decoded));
        }
    }

    fn take_header(&mut self, flit: &Flit<'_>, tell: &mut impl FnMut(News)) {
        let header = flit.sent;
        if !self.judge(flit.bytes, header, tell) || self.last_idle == header {
            return;
        }
        self.last_idle.clear();
        self.release_open(tell);
        if self.open_packet(flit) {
            return self.hear(header, tell);
        }
        let item = self.decoder.item_apart(header, &[], &mut self.data);
        match item.expect("the encoder made this header") {
            Item::Idle => {
                if self.span.payload.is_empty() {
                    self.last_idle.extend_from_slice(header);
                }
                self.hear(header, tell);
            }
            Item::Packet(decoded) => {
                self.hear(header, tell);
                tell(self.release(flit.slot, &decoded));
            }
            Item::ReplayRequest => self.obey(header, Control::ReplayRequest, tell),
            Item::ReplayStart(number) => {
                self.obey(header, Control::ReplayStart(number.into()), tell)
            }
        }
    }

    /// Without framing, any flit may be a control header.
    fn hunt(&mut self, flit: &Flit<'_>, tell: &mut impl FnMut(News)) {
        while let Some((slot, packet)) = self.records.pop_front_if(|(slot, _)| *slot <= flit.slot) {
            self.sent_until = slot + u64::from(packet.flits());
        }
        let control = |bytes| match self.decoder.item(bytes, &[]) {
            Ok(Item::ReplayRequest) => Some(Control::ReplayRequest),
            Ok(Item::ReplayStart(number)) => Some(Control::ReplayStart(number.into())),
            Ok(Item::Idle | Item::Packet(_)) | Err(_) => None,
        };
        if control(flit.bytes).is_none() || !self.passes(flit.bytes) {
            return;
        }
        // Data that looks like a control header would deceive a real receiver too.
        let sent = control(flit.sent).filter(|_| flit.slot >= self.sent_until);
        if sent.is_none() || flit.bytes != flit.sent {
            tell(News::Frame(Frame::Control(Control::Escape)));
        }
        if let Some(control) = sent {
            self.obey(flit.sent, control, tell);
        }
    }

    fn hear(&mut self, header: &[u8], tell: &mut impl FnMut(News)) {
        let status = self.decoder.status(header, |vc| self.credits[usize::from(vc)]);
        self.credits[usize::from(status.vc)] = status.credits;
        if replace(&mut self.heard, status) != status {
            tell(News::Status(status));
        }
    }

    /// A control header may follow lost credits, so only its acknowledgement counts.
    fn obey(&mut self, header: &[u8], control: Control, tell: &mut impl FnMut(News)) {
        self.is_framed |= matches!(control, Control::ReplayStart(_));
        self.heard.ack = self.decoder.status(header, |_| 0).ack;
        tell(News::Status(self.heard));
        tell(News::Frame(Frame::Control(control)));
    }

    /// The record of the packet whose header had `slot`, which must be what was decoded.
    fn release(&mut self, slot: u64, decoded: &Packet) -> News {
        let (sent_in, record) = self.records.pop_front().expect("a packet came with no record");
        let is_same = sent_in == slot && agree(&record, decoded, &self.data);
        assert!(is_same, "{record:?} decoded as {decoded:?}");
        News::Frame(Frame::Packet(record))
    }
}

/// Whether `decoded`, with `data` unless it has its own, is all that the wire can tell of `record`.
fn agree(record: &Packet, decoded: &Packet, data: &[u8]) -> bool {
    let fields = |packet: &Packet| {
        let is_count = packet.command().acknowledges();
        let length = if is_count { packet.length().into() } else { packet.units() };
        let route = (packet.source(), packet.destination(), packet.vc(), packet.tag());
        let shape = (packet.flits(), packet.address / UNIT_BYTES, length);
        (packet.command(), packet.operation(), packet.enables(), route, shape)
    };
    let data = decoded.payload.as_ref().map_or(data, |payload| payload.bytes());
    let has_data = match &record.payload {
        Some(payload) => {
            let offset = record.address.wrapping_sub(decoded.address) as usize;
            data.get(offset..).is_some_and(|data| data.starts_with(payload.bytes()))
        }
        None => data.iter().fold(0, |ones, byte| ones | byte) == 0,
    };
    fields(record) == fields(decoded) && has_data
}
