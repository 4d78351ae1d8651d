//! Packets that a protocol can carry, and their columns in a vector.

use nvlsim_link_layer::{
    AtomicOp, Command, MASKED_BYTES, MAX_NODES, Packet, Protocol, TAGS, Transaction, UNIT_BYTES,
};
use nvlsim_rtl_model::{Element, Op, Random, Reduction};

use super::{Column, Vector, column, pick, random_bytes};
use crate::blocks::Refusal;

pub(super) struct Packets {
    pub protocol: Protocol,
    pub commands: Vec<Command>,
    /// The most data in a packet.
    pub bytes: u64,
    pub vcs: u64,
}

/// The pairs that the instruction behind `command` offers.
pub(super) fn operations(command: Command) -> Vec<(Element, AtomicOp)> {
    let pairs = Element::ALL
        .iter()
        .flat_map(|&element| Op::ALL.iter().map(move |&op| Reduction::new(element, op)));
    let offered = pairs
        .filter(|it| if command == Command::LoadReduce { it.in_ld_reduce() } else { it.in_red() });
    let mut operations: Vec<_> = offered.map(|it| (it.element, AtomicOp::Reduce(it.op))).collect();
    if command == Command::Atomic {
        operations
            .extend([(Element::U32, AtomicOp::Exchange), (Element::U64, AtomicOp::CompareAndSwap)]);
    }
    operations
}

impl Packets {
    pub fn new(protocol: &Protocol, bytes: u64, vcs: u64) -> Result<Self, Refusal> {
        let mut packets = Self { protocol: protocol.clone(), commands: Vec::new(), bytes, vcs };
        let is_carried = |&command: &Command| Self::plain(command).packet(protocol).is_ok();
        packets.commands = Command::ALL.iter().copied().filter(is_carried).collect();
        match packets.commands.is_empty() {
            true => {
                Err(Refusal("the protocol can carry no packet; give a command an opcode".into()))
            }
            false => Ok(packets),
        }
    }

    /// The least `command`, with no data yet.
    pub fn plain(command: Command) -> Transaction {
        let (element, operation) =
            command.computes().then_some((Element::U32, AtomicOp::Reduce(Op::Sum))).unzip();
        let length = if command.acknowledges() { 1 } else { UNIT_BYTES as u16 };
        Transaction { length, element, operation, ..Transaction::new(command) }
    }

    /// `command` with each field at its largest.
    pub fn largest(&self, command: Command) -> Transaction {
        let layout = self.protocol.layout();
        let length = if command.acknowledges() { layout.length.max() } else { self.bytes };
        Transaction {
            source: layout.source.max().min(MAX_NODES as u64 - 1) as u16,
            destination: layout.destination.max().min(MAX_NODES as u64 - 1) as u16,
            vc: (self.vcs - 1) as u8,
            tag: layout.tag.max().min(TAGS as u64 - 1) as u16,
            address: self.protocol.max_address() & !(self.bytes - 1),
            length: length as u16,
            ..Self::plain(command)
        }
    }

    /// `transaction` with random data, if the protocol and the columns can hold it.
    pub fn filled(&self, mut transaction: Transaction, random: &mut Random) -> Option<Packet> {
        if transaction.command.carries_data() {
            transaction.data = random_bytes(random, transaction.length.into());
        }
        let fits =
            |it: &Packet| it.command().acknowledges() || it.units() * UNIT_BYTES <= self.bytes;
        transaction.packet(&self.protocol).ok().filter(fits)
    }

    pub fn random(&self, random: &mut Random) -> Packet {
        // A whole unit at a near address always fits, and is drawn often.
        loop {
            let command = pick(random, &self.commands);
            let most = self.largest(command);
            let mut up_to = |most: u16| random.below(u64::from(most) + 1) as u16;
            let mut it = Transaction {
                source: up_to(most.source),
                destination: up_to(most.destination),
                vc: up_to(most.vc.into()) as u8,
                tag: up_to(most.tag),
                length: 1 + up_to(most.length - 1),
                ..most
            };
            it.address = (random.bits() & self.protocol.max_address()) >> random.below(64);
            if command.computes() {
                (it.element, it.operation) = Some(pick(random, &operations(command))).unzip();
            }
            if !command.stores() || command.computes() || random.below(2) == 0 {
                it.address &= !(UNIT_BYTES - 1);
                if !command.acknowledges() {
                    it.length = it.length.next_multiple_of(UNIT_BYTES as u16);
                }
            } else if random.below(2) == 0 {
                let bits = u128::from(random.bits()) << 64 | u128::from(random.bits());
                it.enables = Some(bits & !u128::MAX.unbounded_shl(it.length.into()));
            }
            if let Some(packet) = self.filled(it, random) {
                return packet;
            }
        }
    }

    /// The fields that `compare` knows by the same names, each after `prefix`.
    pub fn columns(&self, prefix: &str) -> Vec<Column> {
        let columns = [
            ("command", self.protocol.layout().opcode.width as usize, "the opcode"),
            ("source", 12, "the sender"),
            ("destination", 12, "the receiver"),
            ("vc", 3, "the channel"),
            ("tag", 10, "the requester's name for it"),
            ("address", 64, "of the first byte"),
            ("length", 12, "in bytes, or the stores acknowledged"),
            ("masked", 1, "it has a byte-enable flit"),
            (
                "enables",
                self.bytes.min(MASKED_BYTES) as usize,
                "if so, bit n enables byte n of the data",
            ),
            ("element", 4, "its code, or 0"),
            ("operation", 4, "its code, or 0"),
            ("data", 8 * self.bytes as usize, "the byte at the address lowest"),
        ];
        columns
            .map(|(name, bits, meaning)| column(&format!("{prefix}{name}"), bits, meaning))
            .into()
    }

    /// Adds the values of those columns. Without a packet, all but the `opcode` are zero.
    pub fn describe(&self, vector: Vector, packet: Option<&Packet>, opcode: u64) -> Vector {
        let it = packet.map_or(Transaction::new(Command::Message), Transaction::from);
        let is_masked = packet.is_some_and(Packet::is_masked);
        let all = if is_masked { !u128::MAX.unbounded_shl(it.length.into()) } else { 0 };
        vector
            .number(packet.and_then(|_| self.protocol.opcode(it.command)).unwrap_or(opcode))
            .number(it.source)
            .number(it.destination)
            .number(it.vc)
            .number(it.tag)
            .number(it.address)
            .number(it.length)
            .number(is_masked)
            .number(it.enables.unwrap_or(all))
            .number(it.element.map_or(0, |element| element as u64 + 1))
            .number(it.operation.map_or(0, AtomicOp::code))
            .bytes(it.data)
    }
}
