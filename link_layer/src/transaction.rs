//! A packet as plain values, for monitors and test benches, and whether a protocol can carry it.

use std::fmt::{self, Write};

use nvlsim_rtl_model::Element;

use crate::{
    AtomicOp, Command, Field, MASKED_BYTES, MAX_NODES, MAX_VCS, Packet, Protocol, TAGS, UNIT_BYTES,
};

/// What a packet says, with nothing of the wire format.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transaction {
    /// What it asks or answers.
    pub command: Command,
    /// The endpoint that sent it.
    pub source: u16,
    /// The endpoint, or the multicast group, that it goes to.
    pub destination: u16,
    /// Its virtual channel.
    pub vc: u8,
    /// The requester's name for the transfer.
    pub tag: u16,
    /// The first byte's address. Except in a store, the wire widens it to whole 16-byte units.
    pub address: u64,
    /// The bytes carried or asked for, or the number of stores acknowledged.
    pub length: u16,
    /// In a store that skips some of its bytes, bit `n` enables the one at `address + n`.
    pub enables: Option<u128>,
    /// The element format of a command that [computes](Command::computes).
    pub element: Option<Element>,
    /// Its operation.
    pub operation: Option<AtomicOp>,
    /// Its `length` bytes, if the command [carries data](Command::carries_data). None stand for zeros.
    pub data: Vec<u8>,
}

/// Why a transaction is not a packet, or not one of a given protocol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
#[non_exhaustive]
pub struct Invalid {
    /// The field at fault, as [`Transaction::fields`] names it.
    pub field: &'static str,
    /// What is wrong with it.
    pub problem: String,
}

fn invalid<T>(field: &'static str, problem: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid { field, problem: problem.into() })
}

fn at_most(field: &'static str, value: u64, most: u64) -> Result<(), Invalid> {
    if value > most {
        return invalid(field, format!("{value} is above {most}, the most that a header can say"));
    }
    Ok(())
}

impl Transaction {
    /// A `command` whose other fields are zero or empty.
    pub fn new(command: Command) -> Self {
        Self {
            command,
            source: 0,
            destination: 0,
            vc: 0,
            tag: 0,
            address: 0,
            length: 0,
            enables: None,
            element: None,
            operation: None,
            data: Vec::new(),
        }
    }

    /// The packet that carries it with the least overhead. A store with `enables` reaches from the
    /// first enabled byte to the last.
    pub fn packet(&self, protocol: &Protocol) -> Result<Packet, Invalid> {
        at_most("source", self.source.into(), MAX_NODES as u64 - 1)?;
        at_most("destination", self.destination.into(), MAX_NODES as u64 - 1)?;
        at_most("vc", self.vc.into(), MAX_VCS as u64 - 1)?;
        at_most("tag", self.tag.into(), TAGS as u64 - 1)?;
        let scale = if self.command.acknowledges() { 1 } else { UNIT_BYTES };
        at_most("length", self.length.into(), protocol.layout().length.max() * scale)?;
        let packet = self.with_operation(self.body(protocol)?)?;
        let packet = packet.from(self.source).to(self.destination).on_vc(self.vc).tagged(self.tag);
        protocol.check(&packet).map(|()| packet)
    }

    fn body(&self, protocol: &Protocol) -> Result<Packet, Invalid> {
        let Self { command, address, length, .. } = *self;
        let data = (!self.data.is_empty()).then_some(&self.data[..]);
        let Some(enables) = self.enables else {
            let packet = protocol.format().packet(command, address, length);
            return Ok(packet.carrying(data.map(|data| data.to_vec().into())));
        };
        if enables == 0 || enables.unbounded_shr(length.into()) != 0 {
            return invalid(
                "enables",
                format!("{enables:#x} must enable some of {length} bytes, and no others"),
            );
        }
        let zeros = vec![0; length.into()];
        let data = data.unwrap_or(&zeros);
        if data.len() != zeros.len() {
            return invalid("data", format!("has {} bytes, not {length}", data.len()));
        }
        protocol.format().masked_store(command, address, enables, Some(data)).map_or_else(
            || {
                invalid(
                    "enables",
                    format!(
                        "only a store within {MASKED_BYTES} bytes of the start of its unit has them"
                    ),
                )
            },
            Ok,
        )
    }

    fn with_operation(&self, packet: Packet) -> Result<Packet, Invalid> {
        match (self.element, self.operation) {
            (None, None) => Ok(packet),
            (None, Some(_)) => invalid("element", "an operation needs one"),
            (Some(_), None) => invalid("operation", "an element format needs one"),
            (Some(element), Some(op)) => match packet.operating(element, op) {
                packet if packet.operation().is_some() => Ok(packet),
                _ => invalid("operation", format!("{} has no {}", self.command.name(), op.name())),
            },
        }
    }

    /// The name of each field, with its value as text. Two transactions are equal if these are.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let none = || "none".to_owned();
        let mut data = String::new();
        for byte in &self.data {
            write!(data, "{byte:02x}").expect("a string takes anything");
        }
        vec![
            ("command", self.command.name().to_owned()),
            ("source", self.source.to_string()),
            ("destination", self.destination.to_string()),
            ("vc", self.vc.to_string()),
            ("tag", self.tag.to_string()),
            ("address", format!("{:#x}", self.address)),
            ("length", self.length.to_string()),
            ("enables", self.enables.map_or_else(none, |enables| format!("{enables:#x}"))),
            ("element", self.element.map_or_else(none, |element| element.name().to_owned())),
            ("operation", self.operation.map_or_else(none, |op| op.name().to_owned())),
            ("data", if data.is_empty() { none() } else { data }),
        ]
    }
}

impl From<&Packet> for Transaction {
    fn from(packet: &Packet) -> Self {
        let (element, operation) = packet.operation().unzip();
        Self {
            command: packet.command(),
            source: packet.source(),
            destination: packet.destination(),
            vc: packet.vc(),
            tag: packet.tag(),
            address: packet.address,
            length: packet.length(),
            enables: packet.enables(),
            element,
            operation,
            data: packet.payload.as_ref().map_or_else(Vec::new, |data| data.bytes().to_vec()),
        }
    }
}

impl fmt::Display for Transaction {
    /// One line, without the data.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, source, destination, vc, tag, address, length, .. } = self;
        let name = command.name();
        write!(
            f,
            "{name} {source}->{destination} vc {vc} tag {tag} length {length} at {address:#x}"
        )
    }
}

impl Protocol {
    /// Whether its flits can say all that `packet` does.
    pub fn check(&self, packet: &Packet) -> Result<(), Invalid> {
        let (layout, command) = (self.layout(), packet.command());
        if self.opcode(command).is_none() {
            return invalid(
                "command",
                format!("the protocol has no opcode for {}", command.name()),
            );
        }
        let fits = |field: Field, value: u16| at_most(field.name, value.into(), field.max());
        fits(layout.source, packet.source())?;
        fits(layout.destination, packet.destination())?;
        fits(layout.vc, packet.vc().into())?;
        fits(layout.tag, packet.tag())?;
        if packet.header_length() > layout.length.max() {
            let most = layout.length.max();
            return invalid(
                "length",
                format!("takes more than the {most} units that a header can say"),
            );
        }
        if packet.address > self.max_address() {
            let most = self.max_address();
            return invalid(
                "address",
                format!("{:#x} is above {most:#x}, the most that a packet can say", packet.address),
            );
        }
        let carried = if command.carries_data() { usize::from(packet.length()) } else { 0 };
        match packet.payload.as_ref().map(|data| data.bytes().len()) {
            Some(bytes) if bytes != carried || bytes == 0 => {
                return invalid(
                    "data",
                    format!("has {bytes} bytes, and this {} carries {carried}", command.name()),
                );
            }
            _ => {}
        }
        if packet.is_masked() {
            if layout.masked.width == 0 {
                return invalid(
                    "enables",
                    "the protocol has no `masked` field, so a store must fill whole units",
                );
            }
            if packet.length() == 0 || packet.units() * UNIT_BYTES > MASKED_BYTES {
                return invalid(
                    "length",
                    format!("a store of part of a unit must span 1 to {MASKED_BYTES} bytes"),
                );
            }
        }
        let is_far = (packet.address / UNIT_BYTES) > layout.address.max();
        let least = u64::from(is_far || packet.operation().is_some());
        match self.format().extensions(packet).map(u64::from) {
            Some(extensions) if (least..=layout.extensions.max()).contains(&extensions) => Ok(()),
            _ => invalid("length", "the packet's flits were counted for another format"),
        }
    }
}
