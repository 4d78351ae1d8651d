//! Packets to flits and back, in the format that a [`Protocol`] gives.

use nvlsim_rtl_model::Element;

use crate::header::word_at;
use crate::{
    AtomicOp, Command, Coverage, Field, Format, MASKED_BYTES, MAX_NODES, Packet, Protocol, Status,
    TAGS, UNIT_BYTES,
};

/// What a header starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Item {
    /// Nothing: the slot had no packet.
    Idle,
    /// The receiver in the reverse direction has lost framing.
    ReplayRequest,
    /// The next packet has this sequence number.
    ReplayStart(u16),
    /// A packet.
    Packet(Packet),
}

/// Bits that pass the CRC and still are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {field} field holds {value:#x}, which no sender produces")]
#[non_exhaustive]
pub struct Malformed {
    /// The field's name.
    pub field: &'static str,
    /// What it held.
    pub value: u64,
}

fn malformed(field: Field, flit: &[u8]) -> Malformed {
    Malformed { field: field.name, value: field.get(flit) }
}

/// The value of `field`, which may be wider than the `count` values that the model knows.
#[inline]
fn below(count: usize, field: Field, flit: &[u8]) -> Result<u16, Malformed> {
    let value = field.get(flit);
    if value < count as u64 { Ok(value as u16) } else { Err(malformed(field, flit)) }
}

/// Turns one direction's items into flits. It keeps the last payload, which the next CRC may cover.
#[derive(Clone, Debug)]
pub struct Encoder {
    protocol: Protocol,
    format: Format,
    payload: Vec<u8>,
}

impl Encoder {
    /// An encoder at the start of a stream.
    pub fn new(protocol: &Protocol) -> Self {
        Self { protocol: protocol.clone(), format: protocol.format(), payload: Vec::new() }
    }

    /// Appends the flits of `item` to `stream`. Its header carries `status`.
    ///
    /// A packet that holds only a length gets data of zeros. A field takes the low bits of its value.
    ///
    /// # Panics
    ///
    /// It may, if [`Protocol::check`] refuses the packet.
    pub fn encode(&mut self, item: &Item, status: Status, stream: &mut Vec<u8>) {
        let start = stream.len();
        stream.resize(start + self.protocol.flit_bytes(), 0);
        let header = &mut stream[start..];
        self.fill_header(item, status, header);
        let covers_previous = self.protocol.coverage() == Coverage::PreviousPayload;
        let crc = covers_previous.then(|| self.protocol.crc(&self.payload, header));
        self.payload.clear();
        if let Item::Packet(packet) = item {
            self.lay_out(packet);
        }
        let crc = crc.unwrap_or_else(|| self.protocol.crc(&self.payload, header));
        self.protocol.layout().crc.put(header, crc);
        stream.extend_from_slice(&self.payload);
    }

    fn fill_header(&self, item: &Item, status: Status, header: &mut [u8]) {
        let definition = self.protocol.definition();
        let (layout, opcodes) = (&definition.layout, &definition.opcodes);
        layout.credit_vc.put(header, status.vc);
        layout.credits.put(header, status.credits);
        layout.ack.put(header, status.ack);
        let (opcode, value) = match item {
            Item::Idle => (opcodes.idle, status.credits),
            Item::ReplayRequest => (opcodes.replay_request, 0),
            Item::ReplayStart(sequence) => (opcodes.replay_start, u32::from(*sequence)),
            Item::Packet(packet) => return self.describe(packet, header),
        };
        layout.opcode.put(header, opcode);
        layout.signature.put(header, definition.signature);
        layout.value.put(header, value);
    }

    fn describe(&self, packet: &Packet, header: &mut [u8]) {
        let layout = self.protocol.layout();
        let opcode = self.protocol.opcode(packet.command()).expect("the command has an opcode");
        assert!(packet.header_length() <= layout.length.max(), "the packet is too long");
        layout.opcode.put(header, opcode);
        layout.source.put(header, packet.source());
        layout.destination.put(header, packet.destination());
        layout.tag.put(header, packet.tag());
        layout.address.put(header, packet.address / UNIT_BYTES);
        layout.masked.put(header, packet.is_masked());
        layout.length.put(header, packet.header_length());
        layout.extensions.put(header, self.extensions(packet));
        layout.vc.put(header, packet.vc());
    }

    fn extensions(&self, packet: &Packet) -> u16 {
        self.format.extensions(packet).expect("the packet was made for flits of this size")
    }

    /// Everything after the header: extensions, byte enables, data.
    fn lay_out(&mut self, packet: &Packet) {
        let (layout, flit_bytes) = (self.protocol.layout(), self.protocol.flit_bytes());
        let extension_bytes = usize::from(self.extensions(packet)) * flit_bytes;
        self.payload.resize(usize::from(packet.flits() - 1) * flit_bytes, 0);
        let (extensions, mut data) = self.payload.split_at_mut(extension_bytes);
        if let Some(first) = extensions.get_mut(..flit_bytes) {
            layout.address_high.put(first, (packet.address / UNIT_BYTES) >> layout.address.width);
            if let Some((element, op)) = packet.operation() {
                layout.element.put(first, element as u64 + 1);
                layout.operation.put(first, op.code());
            }
        }
        let offset = (packet.address % UNIT_BYTES) as usize;
        if packet.is_masked() {
            assert!(packet.units() * UNIT_BYTES <= MASKED_BYTES, "too long for byte enables");
            let contiguous = !u128::MAX.unbounded_shl(packet.length().into());
            let enables = packet.enables().unwrap_or(contiguous) << offset;
            let (flit, rest) = data.split_at_mut(flit_bytes);
            flit[..size_of::<u128>()].copy_from_slice(&enables.reverse_bits().to_be_bytes());
            self.protocol.order_bits(flit);
            data = rest;
        }
        if let Some(payload) = &packet.payload {
            data[offset..][..payload.bytes().len()].copy_from_slice(payload.bytes());
            self.protocol.order_bytes(data);
        }
    }
}

/// Reads headers that have passed their CRC, and the flits that follow them.
///
/// Each `header` must be one whole flit.
#[derive(Clone, Debug)]
pub struct Decoder {
    protocol: Protocol,
    format: Format,
}

impl Decoder {
    /// A decoder for flits of `protocol`.
    pub fn new(protocol: &Protocol) -> Self {
        Self { protocol: protocol.clone(), format: protocol.format() }
    }

    /// How many flits lie between `header` and the next one.
    pub fn payload_flits(&self, header: &[u8]) -> usize {
        self.command_of(header).map_or(0, |command| self.flits_after(command, header))
    }

    fn flits_after(&self, command: Command, header: &[u8]) -> usize {
        let layout = self.protocol.layout();
        let units = if command.carries_data() { layout.length.get(header) } else { 0 };
        (layout.extensions.get(header) + layout.masked.get(header)) as usize
            + ((units * UNIT_BYTES) as usize).div_ceil(self.protocol.flit_bytes())
    }

    /// The status that `header` carries. A field may hold only the low bits of the credit count, so
    /// `last_credits` gives a channel's previous count, to extend them from.
    pub fn status(&self, header: &[u8], last_credits: impl FnOnce(u8) -> u32) -> Status {
        let layout = self.protocol.layout();
        let vc = layout.credit_vc.get(header) as u8;
        let is_idle = layout.opcode.get(header) == self.protocol.definition().opcodes.idle;
        let (count, last) = (if is_idle { layout.value } else { layout.credits }, last_credits(vc));
        let step = (count.get(header) as u32).wrapping_sub(last) & count.max() as u32;
        Status { ack: layout.ack.get(header) as u16, vc, credits: last.wrapping_add(step) }
    }

    /// The item made of `header` and its [`payload_flits`](Self::payload_flits).
    pub fn item(&self, header: &[u8], payload: &[u8]) -> Result<Item, Malformed> {
        let mut data = Vec::new();
        Ok(match self.item_apart(header, payload, &mut data)? {
            Item::Packet(packet) if packet.payload.is_none() && !data.is_empty() => {
                Item::Packet(packet.carrying(Some(data.into())))
            }
            item => item,
        })
    }

    /// Like [`item`](Self::item), but a packet with no byte enables leaves its data in `data`.
    pub(crate) fn item_apart(
        &self,
        header: &[u8],
        payload: &[u8],
        data: &mut Vec<u8>,
    ) -> Result<Item, Malformed> {
        if let Some(command) = self.command_of(header) {
            return self.packet(command, header, payload, data).map(Item::Packet);
        }
        let definition = self.protocol.definition();
        let (layout, opcodes) = (&definition.layout, &definition.opcodes);
        let item = match layout.opcode.get(header) {
            code if code == opcodes.idle => Item::Idle,
            code if code == opcodes.replay_request => Item::ReplayRequest,
            code if code == opcodes.replay_start => {
                Item::ReplayStart(below(1 << definition.sequence_bits, layout.value, header)?)
            }
            _ => return Err(malformed(layout.opcode, header)),
        };
        if layout.signature.get(header) != definition.signature {
            return Err(malformed(layout.signature, header));
        }
        Ok(item)
    }

    #[inline]
    fn command_of(&self, header: &[u8]) -> Option<Command> {
        self.protocol.command(self.protocol.layout().opcode.get(header))
    }

    fn packet(
        &self,
        command: Command,
        header: &[u8],
        payload: &[u8],
        data: &mut Vec<u8>,
    ) -> Result<Packet, Malformed> {
        let (layout, flit_bytes) = (self.protocol.layout(), self.protocol.flit_bytes());
        if payload.len() != self.flits_after(command, header) * flit_bytes {
            return Err(malformed(layout.length, header));
        }
        let (extensions, rest) =
            payload.split_at(layout.extensions.get(header) as usize * flit_bytes);
        let (enables, data_flits) = rest.split_at(layout.masked.get(header) as usize * flit_bytes);
        let extension = extensions.get(..flit_bytes);
        let high = extension.map_or(0, |flit| layout.address_high.get(flit));
        let address = (high << layout.address.width | layout.address.get(header)) * UNIT_BYTES;
        let scale = if command.acknowledges() { 1 } else { UNIT_BYTES };
        let length = (layout.length.get(header) * scale) as u16;
        data_flits.clone_into(data);
        self.protocol.order_bytes(data);
        data.truncate(length.into());
        let packet = if enables.is_empty() {
            self.format.packet(command, address, length)
        } else {
            let mut enables = enables.to_vec();
            self.protocol.order_bits(&mut enables);
            let enables = word_at(&enables, 0).reverse_bits();
            // A sender leaves out any first or last unit that has no byte enabled.
            self.format
                .masked_store(command, address, enables, Some(data))
                .filter(|store| store.is_masked() && store.units() == layout.length.get(header))
                .ok_or(malformed(layout.masked, header))?
        };
        let packet = packet
            .with_flits((1 + payload.len() / flit_bytes) as u16)
            .on_vc(layout.vc.get(header) as u8)
            .from(below(MAX_NODES, layout.source, header)?)
            .to(below(MAX_NODES, layout.destination, header)?)
            .tagged(below(TAGS, layout.tag, header)?);
        match extension {
            Some(extension) => self.with_operation(packet, extension),
            None => Ok(packet),
        }
    }

    fn with_operation(&self, packet: Packet, extension: &[u8]) -> Result<Packet, Malformed> {
        let layout = self.protocol.layout();
        let (element, op) =
            (layout.element.get(extension) as usize, layout.operation.get(extension));
        if (element, op) == (0, 0) {
            return Ok(packet);
        }
        let element = Element::ALL
            .get(element.wrapping_sub(1))
            .ok_or(malformed(layout.element, extension))?;
        AtomicOp::from_code(op)
            .map(|op| packet.operating(*element, op))
            .filter(|packet| packet.operation().is_some())
            .ok_or(malformed(layout.operation, extension))
    }
}
