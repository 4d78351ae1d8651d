//! Packets to flits and back. Only this file and [`header`](crate::header) know the wire format.

use nvlsim_rtl_model::Element;

use crate::header::*;
use crate::{
    AtomicOp, Command, Format, MASKED_BYTES, NEAR_ADDRESSES, Packet, Status, UNIT_BYTES, header_crc,
};

const IDLE: u64 = 0;
const REPLAY_REQUEST: u64 = 1;
const REPLAY_START: u64 = 2;
/// The opcode of the first of [`Command::ALL`].
const FIRST_COMMAND: u64 = 8;
const CONTROL_SIGNATURE: u64 = 0x2_b5e3_1c97;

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

fn malformed(field: Field, flit: u128) -> Malformed {
    Malformed { field: field.name, value: field.get(flit) }
}

/// The first 16 bytes of `flit`.
pub(crate) fn leading_word(flit: &[u8]) -> u128 {
    u128::from_be_bytes(*flit.first_chunk().expect("a flit has at least 16 bytes"))
}

/// Turns one direction's items into flits. It keeps the last payload, which the next CRC covers.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: Format,
    payload: Vec<u8>,
}

impl Encoder {
    /// The largest payload that the header's length field can describe.
    pub const MAX_PAYLOAD: u64 = 256;

    /// An encoder at the start of a stream.
    pub fn new(format: Format) -> Self {
        Self { format, payload: Vec::new() }
    }

    /// Appends the flits of `item` to `stream`. Its header carries `status`.
    ///
    /// A packet that holds only a length gets data of zeros.
    pub fn encode(&mut self, item: &Item, status: Status, stream: &mut Vec<u8>) {
        let control = |opcode, value: u32| {
            OPCODE.put(opcode) | SIGNATURE.put(CONTROL_SIGNATURE) | VALUE.put(value)
        };
        let fields = match item {
            Item::Idle => control(IDLE, status.credits),
            Item::ReplayRequest => control(REPLAY_REQUEST, 0),
            Item::ReplayStart(sequence) => control(REPLAY_START, u32::from(*sequence)),
            Item::Packet(packet) => self.header_of(packet),
        };
        let header =
            fields | CREDIT_VC.put(status.vc) | CREDITS.put(status.credits) | ACK.put(status.ack);
        let sealed = header | CRC.put(header_crc(&self.payload, header));
        push_flit(stream, sealed, self.format.flit_bytes());
        self.payload.clear();
        if let Item::Packet(packet) = item {
            self.lay_out(packet);
            stream.extend_from_slice(&self.payload);
        }
    }

    fn extensions(&self, packet: &Packet) -> u16 {
        packet.flits() - 1 - u16::from(packet.is_masked()) - self.format.data_flits(packet)
    }

    fn header_of(&self, packet: &Packet) -> u128 {
        let length =
            if packet.command().acknowledges() { packet.length().into() } else { packet.units() };
        assert!(length <= LENGTH.max(), "the packet is too long for the header");
        OPCODE.put(FIRST_COMMAND + packet.command() as u64)
            | SOURCE.put(packet.source())
            | DESTINATION.put(packet.destination())
            | TAG.put(packet.tag())
            | ADDRESS.put(packet.address / UNIT_BYTES)
            | MASKED.put(packet.is_masked())
            | LENGTH.put(length)
            | EXTENSIONS.put(self.extensions(packet))
            | VC.put(packet.vc())
    }

    /// Everything after the header: extensions, byte enables, data.
    fn lay_out(&mut self, packet: &Packet) {
        let flit_bytes = self.format.flit_bytes();
        let mut extension = ADDRESS_HIGH.put(packet.address / NEAR_ADDRESSES);
        if let Some((element, op)) = packet.operation() {
            extension |= ELEMENT.put(element as u64 + 1) | OPERATION.put(op.code());
        }
        for _ in 0..self.extensions(packet) {
            push_flit(&mut self.payload, std::mem::take(&mut extension), flit_bytes);
        }
        let offset = (packet.address % UNIT_BYTES) as usize;
        if packet.is_masked() {
            assert!(packet.units() * UNIT_BYTES <= MASKED_BYTES, "too long for byte enables");
            let contiguous = !u128::MAX.unbounded_shl(packet.length().into());
            let enables = packet.enables().unwrap_or(contiguous) << offset;
            push_flit(&mut self.payload, enables.reverse_bits(), flit_bytes);
        }
        let start = self.payload.len() + offset;
        self.payload.resize(usize::from(packet.flits() - 1) * flit_bytes, 0);
        if let Some(data) = &packet.payload {
            self.payload[start..][..data.bytes().len()].copy_from_slice(data.bytes());
        }
    }
}

fn push_flit(stream: &mut Vec<u8>, word: u128, flit_bytes: usize) {
    stream.extend_from_slice(&word.to_be_bytes());
    stream.resize(stream.len() + flit_bytes - size_of::<u128>(), 0);
}

/// Reads headers that have passed their CRC, and the flits that follow them.
#[derive(Clone, Debug)]
pub struct Decoder {
    format: Format,
}

impl Decoder {
    /// A decoder for packets of `format`.
    pub fn new(format: Format) -> Self {
        Self { format }
    }

    /// How many flits lie between `header` and the next one.
    pub fn payload_flits(&self, header: u128) -> usize {
        let Some(command) = command_of(header) else { return 0 };
        let data_bytes = if command.carries_data() { LENGTH.get(header) * UNIT_BYTES } else { 0 };
        (EXTENSIONS.get(header) + MASKED.get(header)) as usize
            + (data_bytes as usize).div_ceil(self.format.flit_bytes())
    }

    /// The status that `header` carries. Only an idle header has the whole credit count, so
    /// `last_credits` gives a channel's previous count, to extend the low bits from.
    pub fn status(&self, header: u128, last_credits: impl FnOnce(u8) -> u32) -> Status {
        let vc = CREDIT_VC.get(header) as u8;
        let credits = if OPCODE.get(header) == IDLE {
            VALUE.get(header) as u32
        } else {
            let last = last_credits(vc);
            last.wrapping_add(
                (CREDITS.get(header) as u32).wrapping_sub(last) & CREDITS.max() as u32,
            )
        };
        Status { ack: ACK.get(header) as u16, vc, credits }
    }

    /// The item made of `header` and its [`payload_flits`](Self::payload_flits).
    pub fn item(&self, header: u128, payload: &[u8]) -> Result<Item, Malformed> {
        if let Some(command) = command_of(header) {
            return self.packet(command, header, payload).map(Item::Packet);
        }
        match OPCODE.get(header) {
            IDLE..=REPLAY_START if SIGNATURE.get(header) != CONTROL_SIGNATURE => {
                Err(malformed(SIGNATURE, header))
            }
            IDLE => Ok(Item::Idle),
            REPLAY_REQUEST => Ok(Item::ReplayRequest),
            REPLAY_START => Ok(Item::ReplayStart(VALUE.get(header) as u16)),
            _ => Err(malformed(OPCODE, header)),
        }
    }

    fn packet(&self, command: Command, header: u128, payload: &[u8]) -> Result<Packet, Malformed> {
        let flit_bytes = self.format.flit_bytes();
        if payload.len() != self.payload_flits(header) * flit_bytes {
            return Err(malformed(LENGTH, header));
        }
        let (extensions, mut data) = payload.split_at(EXTENSIONS.get(header) as usize * flit_bytes);
        let extension = if extensions.is_empty() { 0 } else { leading_word(extensions) };
        let address =
            ADDRESS_HIGH.get(extension) * NEAR_ADDRESSES + ADDRESS.get(header) * UNIT_BYTES;
        let scale = if command.acknowledges() { 1 } else { UNIT_BYTES };
        let length = (LENGTH.get(header) * scale) as usize;
        let packet = if MASKED.get(header) == 1 {
            let enables = leading_word(data).reverse_bits();
            data = &data[flit_bytes..];
            let store = self.format.masked_store(command, address, enables, data.get(..length));
            store.filter(Packet::is_masked).ok_or(malformed(MASKED, header))?
        } else {
            let has_data = command.carries_data() && length > 0;
            let payload = has_data.then(|| data[..length].to_vec().into());
            self.format.packet(command, address, length as u16).carrying(payload)
        };
        let packet = packet
            .with_flits((1 + payload.len() / flit_bytes) as u16)
            .on_vc(VC.get(header) as u8)
            .from(SOURCE.get(header) as u16)
            .to(DESTINATION.get(header) as u16)
            .tagged(TAG.get(header) as u16);
        with_operation(packet, extension)
    }
}

fn with_operation(packet: Packet, extension: u128) -> Result<Packet, Malformed> {
    let (element, op) = (ELEMENT.get(extension) as usize, OPERATION.get(extension));
    if (element, op) == (0, 0) {
        return Ok(packet);
    }
    let element = Element::ALL.get(element.wrapping_sub(1)).ok_or(malformed(ELEMENT, extension))?;
    AtomicOp::from_code(op)
        .map(|op| packet.operating(*element, op))
        .filter(|packet| packet.operation().is_some())
        .ok_or(malformed(OPERATION, extension))
}

fn command_of(header: u128) -> Option<Command> {
    Command::ALL.get(OPCODE.get(header).checked_sub(FIRST_COMMAND)? as usize).copied()
}
