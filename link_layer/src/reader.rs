//! The front end of a receiver: any flits in, and what they say out.
//!
//! It checks CRCs, keeps framing and extends credit counts. It knows nothing of sequence numbers or
//! buffers, so it also releases the packets that a replay repeats.

use crate::{Coverage, Decoder, Item, MAX_VCS, Malformed, Protocol, Status};

/// What a flit told a [`FlitReader`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reading {
    /// A header passed its CRC. It comes before the header's own item.
    ///
    /// Of a replay request or start only the `ack` is new; the rest repeats the last status.
    Header(Status),
    /// An item is whole, and every CRC that covers it has passed.
    Item(Item),
    /// A CRC failed, and framing is lost.
    BadCrc {
        /// What the bits that it covers give.
        expected: u64,
        /// What the field held.
        actual: u64,
    },
    /// A CRC passed over something that no sender produces, and framing is lost.
    Malformed(Malformed),
}

/// Reads one direction of a link, a flit at a time. No input makes it panic.
#[derive(Clone, Debug)]
pub struct FlitReader {
    protocol: Protocol,
    decoder: Decoder,
    is_framed: bool,
    /// The header of the packet that has yet to be released, or nothing.
    header: Vec<u8>,
    payload: Vec<u8>,
    /// The flits of that payload that are still to come.
    awaited: usize,
    heard: Status,
    credits: [u32; MAX_VCS],
}

impl FlitReader {
    /// A reader that takes its first flit for a header, with every credit count at zero.
    pub fn new(protocol: &Protocol) -> Self {
        Self {
            protocol: protocol.clone(),
            decoder: Decoder::new(protocol),
            is_framed: true,
            header: Vec::new(),
            payload: Vec::new(),
            awaited: 0,
            heard: Status::default(),
            credits: [0; MAX_VCS],
        }
    }

    /// Makes it as new.
    pub fn reset(&mut self) {
        *self = Self::new(&self.protocol);
    }

    /// Whether it knows where headers are. If not, it reads only replay requests and starts.
    pub fn is_framed(&self) -> bool {
        self.is_framed
    }

    /// Whether it takes the next flit for a header.
    pub fn expects_header(&self) -> bool {
        self.is_framed && self.awaited == 0
    }

    /// Whether it holds some of a packet that it has not released.
    pub fn holds_packet(&self) -> bool {
        !self.header.is_empty()
    }

    /// Drops what it holds, and hunts for a replay start.
    pub fn lose_framing(&mut self) {
        (self.is_framed, self.awaited) = (false, 0);
        self.header.clear();
        self.payload.clear();
    }

    /// Takes the next flit, and tells what follows from it, in order.
    ///
    /// A slice that is not one flit long is [malformed](Reading::Malformed) in the field `flit_bytes`.
    pub fn push(&mut self, flit: &[u8], mut tell: impl FnMut(Reading)) {
        let outcome = if flit.len() != self.protocol.flit_bytes() {
            Err(Reading::Malformed(Malformed { field: "flit_bytes", value: flit.len() as u64 }))
        } else if !self.is_framed {
            self.hunt(flit, &mut tell)
        } else if self.awaited > 0 {
            self.take_payload(flit, &mut tell)
        } else {
            self.take_header(flit, &mut tell)
        };
        if let Err(failure) = outcome {
            self.lose_framing();
            tell(failure);
        }
    }

    fn covers_own(&self) -> bool {
        self.protocol.coverage() == Coverage::OwnPacket
    }

    fn check(&self, header: &[u8]) -> Result<(), Reading> {
        let expected = self.protocol.crc(&self.payload, header);
        let actual = self.protocol.layout().crc.get(header);
        if expected == actual { Ok(()) } else { Err(Reading::BadCrc { expected, actual }) }
    }

    fn take_header(&mut self, flit: &[u8], tell: &mut impl FnMut(Reading)) -> Result<(), Reading> {
        self.awaited = self.decoder.payload_flits(flit);
        if self.awaited > 0 && self.covers_own() {
            self.header.extend_from_slice(flit);
            return Ok(());
        }
        self.check(flit)?;
        if self.holds_packet() {
            tell(Reading::Item(self.release()?));
        }
        if self.awaited > 0 {
            self.header.extend_from_slice(flit);
            tell(self.hear(self.status_of(flit)));
        } else {
            let item = self.decoder.item(flit, &[]).map_err(Reading::Malformed)?;
            self.take_lone(flit, item, tell);
        }
        Ok(())
    }

    fn take_payload(&mut self, flit: &[u8], tell: &mut impl FnMut(Reading)) -> Result<(), Reading> {
        self.payload.extend_from_slice(flit);
        self.awaited -= 1;
        if self.awaited == 0 && self.covers_own() {
            self.check(&self.header)?;
            let status = self.status_of(&self.header);
            let item = self.release()?;
            tell(self.hear(status));
            tell(Reading::Item(item));
        }
        Ok(())
    }

    fn hunt(&mut self, flit: &[u8], tell: &mut impl FnMut(Reading)) -> Result<(), Reading> {
        if let Ok(item @ (Item::ReplayRequest | Item::ReplayStart(_))) =
            self.decoder.item(flit, &[])
            && self.check(flit).is_ok()
        {
            self.is_framed = item != Item::ReplayRequest;
            self.take_lone(flit, item, tell);
        }
        Ok(())
    }

    fn release(&mut self) -> Result<Item, Reading> {
        let item = self.decoder.item(&self.header, &self.payload);
        self.header.clear();
        self.payload.clear();
        item.map_err(Reading::Malformed)
    }

    /// Takes an item that is only a header. A control header may follow lost credits, so only its
    /// acknowledgement counts.
    fn take_lone(&mut self, header: &[u8], item: Item, tell: &mut impl FnMut(Reading)) {
        let status = self.status_of(header);
        let is_control = matches!(item, Item::ReplayRequest | Item::ReplayStart(_));
        tell(self.hear(if is_control { Status { ack: status.ack, ..self.heard } } else { status }));
        tell(Reading::Item(item));
    }

    fn status_of(&self, header: &[u8]) -> Status {
        self.decoder.status(header, |vc| self.credits[usize::from(vc)])
    }

    fn hear(&mut self, status: Status) -> Reading {
        (self.heard, self.credits[usize::from(status.vc)]) = (status, status.credits);
        Reading::Header(status)
    }
}
