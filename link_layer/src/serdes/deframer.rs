//! Checks each header's CRC, and turns flits back into frames and statuses.

use std::collections::VecDeque;

use super::ledger::Start;
use crate::codec::leading_word;
use crate::header::CRC;
use crate::{
    Control, Decoder, Format, Frame, Item, MAX_VCS, Packet, Status, UNIT_BYTES, header_crc,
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

/// The flits since the last header, which the next CRC covers.
#[derive(Default)]
struct Span {
    payload: Vec<u8>,
    /// The payload as it was sent, once that differs.
    sent: Option<Vec<u8>>,
    is_poisoned: bool,
    lanes: u8,
}

pub(super) struct Deframer {
    decoder: Decoder,
    is_framed: bool,
    span: Span,
    /// The header whose payload is being collected with its slot, and the flits still to come.
    open: Option<(u64, u128)>,
    awaited: usize,
    /// The last idle that passed after no payload. Another like it needs no second look.
    last_idle: Option<u128>,
    heard: Status,
    credits: [u32; MAX_VCS],
    pub(super) records: VecDeque<(u64, Packet)>,
    /// The slot after the last packet that was sent in the slots so far.
    sent_until: u64,
}

impl Deframer {
    pub(super) fn new(flit_bytes: u32) -> Self {
        Self {
            decoder: Decoder::new(Format::new(flit_bytes)),
            is_framed: true,
            span: Span::default(),
            open: None,
            awaited: 0,
            last_idle: None,
            heard: Status::default(),
            credits: [0; MAX_VCS],
            records: VecDeque::new(),
            sent_until: 0,
        }
    }

    /// Drops what was under way, and takes the first slot of the run for a header.
    pub(super) fn restart(&mut self, start: Start) {
        (self.is_framed, self.open, self.awaited) = (true, None, 0);
        (self.span, self.last_idle) = (Span::default(), None);
        self.records.clear();
        self.sent_until = start.slot;
        if start.is_new {
            (self.heard, self.credits) = Default::default();
        }
    }

    pub(super) fn take(&mut self, flit: &Flit<'_>, mut tell: impl FnMut(News)) {
        self.span.is_poisoned |= flit.is_poisoned;
        self.span.lanes |= flit.lanes;
        if self.awaited > 0 {
            let Span { payload, sent, .. } = &mut self.span;
            if sent.is_some() || flit.bytes != flit.sent {
                sent.get_or_insert_with(|| payload.clone()).extend_from_slice(flit.sent);
            }
            payload.extend_from_slice(flit.bytes);
            self.awaited -= 1;
            return;
        }
        if self.is_framed {
            self.take_header(flit, &mut tell);
        } else {
            self.hunt(flit, &mut tell);
        }
        self.span.payload.clear();
        (self.span.sent, self.span.is_poisoned, self.span.lanes) = (None, false, 0);
    }

    fn passes(&self, flit: &Flit<'_>) -> bool {
        let header = leading_word(flit.bytes);
        !self.span.is_poisoned
            && flit.bytes[size_of::<u128>()..].iter().all(|&byte| byte == 0)
            && (self.last_idle == Some(header)
                || u64::from(header_crc(&self.span.payload, header)) == CRC.get(header))
    }

    fn take_header(&mut self, flit: &Flit<'_>, tell: &mut impl FnMut(News)) {
        if !self.passes(flit) {
            (self.is_framed, self.open, self.last_idle) = (false, None, None);
            return tell(News::Frame(Frame::Control(Control::CrcError(self.span.lanes.into()))));
        }
        // After an escape the model goes on with what was sent, as `packet` fidelity does.
        if self.span.sent.is_some() || flit.bytes != flit.sent {
            tell(News::Frame(Frame::Control(Control::Escape)));
        }
        let header = leading_word(flit.sent);
        if self.last_idle == Some(header) {
            return;
        }
        self.last_idle = None;
        if let Some((slot, open)) = self.open.take() {
            let payload = self.span.sent.as_ref().unwrap_or(&self.span.payload);
            let item = self.decoder.item(open, payload);
            let Ok(Item::Packet(decoded)) = item else { panic!("a packet decoded as {item:?}") };
            tell(self.release(slot, &decoded));
        }
        self.awaited = self.decoder.payload_flits(header);
        if self.awaited > 0 {
            self.open = Some((flit.slot, header));
            return self.hear(header, tell);
        }
        match self.decoder.item(header, &[]).expect("the encoder made this header") {
            Item::Idle => {
                self.last_idle = self.span.payload.is_empty().then_some(header);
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
        let control = |bytes| match self.decoder.item(leading_word(bytes), &[]) {
            Ok(Item::ReplayRequest) => Some(Control::ReplayRequest),
            Ok(Item::ReplayStart(number)) => Some(Control::ReplayStart(number.into())),
            Ok(Item::Idle | Item::Packet(_)) | Err(_) => None,
        };
        if control(flit.bytes).is_none() || !self.passes(flit) {
            return;
        }
        // Data that looks like a control header would deceive a real receiver too.
        let sent = control(flit.sent).filter(|_| flit.slot >= self.sent_until);
        if sent.is_none() || flit.bytes != flit.sent {
            tell(News::Frame(Frame::Control(Control::Escape)));
        }
        if let Some(control) = sent {
            self.obey(leading_word(flit.sent), control, tell);
        }
    }

    fn hear(&mut self, header: u128, tell: &mut impl FnMut(News)) {
        let status = self.decoder.status(header, |vc| self.credits[usize::from(vc)]);
        self.credits[usize::from(status.vc)] = status.credits;
        if std::mem::replace(&mut self.heard, status) != status {
            tell(News::Status(status));
        }
    }

    /// A control header may follow lost credits, so only its acknowledgement counts.
    fn obey(&mut self, header: u128, control: Control, tell: &mut impl FnMut(News)) {
        self.is_framed |= matches!(control, Control::ReplayStart(_));
        self.heard.ack = self.decoder.status(header, |_| 0).ack;
        tell(News::Status(self.heard));
        tell(News::Frame(Frame::Control(control)));
    }

    /// The record of the packet whose header had `slot`, which must be what was decoded.
    fn release(&mut self, slot: u64, decoded: &Packet) -> News {
        let (sent_in, record) = self.records.pop_front().expect("a packet came with no record");
        assert!(sent_in == slot && agree(&record, decoded), "{record:?} decoded as {decoded:?}");
        News::Frame(Frame::Packet(record))
    }
}

/// Whether `decoded` is all that the wire can tell of `record`.
fn agree(record: &Packet, decoded: &Packet) -> bool {
    let fields = |packet: &Packet| {
        let is_count = packet.command().acknowledges();
        let length = if is_count { packet.length().into() } else { packet.units() };
        let route = (packet.source(), packet.destination(), packet.vc(), packet.tag());
        let shape = (packet.flits(), packet.address / UNIT_BYTES, length);
        (packet.command(), packet.operation(), packet.enables(), route, shape)
    };
    let data = decoded.payload.as_ref().map_or(&[][..], |payload| payload.bytes());
    let has_data = match &record.payload {
        Some(payload) => {
            let offset = record.address.wrapping_sub(decoded.address) as usize;
            data.get(offset..).is_some_and(|data| data.starts_with(payload.bytes()))
        }
        None => data.iter().all(|&byte| byte == 0),
    };
    fields(record) == fields(decoded) && has_data
}
