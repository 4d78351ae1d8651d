//! Packets and control headers, as fields and as flits.

use nvlsim_link_layer::{Encoder, Item, Protocol, Status, Transaction, UNIT_BYTES};
use nvlsim_rtl_model::Random;

use super::transactions::{Packets, operations};
use super::{Cases, Column, Vector, Vectors, column};
use crate::blocks::Refusal;

struct Codec(Packets);

impl Vectors {
    /// Each kind of packet and control header that `protocol` has, with its flits.
    pub fn packet(protocol: &Protocol) -> Result<Self, Refusal> {
        let packets =
            Packets::new(protocol, protocol.max_payload(), protocol.layout().vc.max() + 1)?;
        Ok(Self(Box::new(Codec(packets))))
    }
}

impl Codec {
    /// The status whose fields have the low bits of `bits`.
    fn status(&self, bits: u64) -> Status {
        let protocol = &self.0.protocol;
        Status {
            ack: (bits >> 32) as u16 & !(u16::MAX << protocol.sequence_bits()),
            vc: (bits >> 48 & protocol.layout().credit_vc.max()) as u8,
            credits: (bits & protocol.layout().value.max()) as u32,
        }
    }

    fn vector(&self, item: &Item, status: Status) -> Vector {
        let protocol = &self.0.protocol;
        let (size, opcodes) = (protocol.flit_bytes(), &protocol.definition().opcodes);
        let (mut encoder, mut flits, mut idle) = (Encoder::new(protocol), Vec::new(), Vec::new());
        encoder.encode(item, status, &mut flits);
        encoder.encode(&Item::Idle, status, &mut idle);
        let (packet, opcode, sequence) = match item {
            Item::Packet(packet) => (Some(packet), 0, 0),
            Item::ReplayStart(sequence) => (None, opcodes.replay_start, *sequence),
            Item::ReplayRequest => (None, opcodes.replay_request, 0),
            _ => (None, opcodes.idle, 0),
        };
        let vector = self.0.describe(Vector::default(), packet, opcode).number(sequence);
        let vector = vector.number(status.ack).number(status.vc).number(status.credits);
        vector.number((flits.len() / size) as u64).flits(&flits, size).flits(&idle, size)
    }

    /// Those that the protocol cannot carry are left out later.
    fn corners(&self) -> Vec<(String, Transaction)> {
        let (packets, mut corners) = (&self.0, Vec::new());
        let far = (packets.protocol.layout().address.max() + 1).wrapping_mul(UNIT_BYTES);
        for &command in &packets.commands {
            let plain = || Packets::plain(command);
            let mut add =
                |about: &str, it| corners.push((format!("{}: {about}", command.name()), it));
            add("the least", plain());
            add("every field at its largest", packets.largest(command));
            add(
                "the last near address",
                Transaction { address: far.wrapping_sub(UNIT_BYTES), ..plain() },
            );
            add("the first far address", Transaction { address: far, ..plain() });
            if command.computes() {
                for (element, op) in operations(command) {
                    let about = format!("{} of {}", op.name(), element.name());
                    add(
                        &about,
                        Transaction { element: Some(element), operation: Some(op), ..plain() },
                    );
                }
            } else if command.stores() {
                for (address, length) in [(0, 1), (15, 1), (15, 2), (1, 15), (0, 127), (1, 127)] {
                    add(
                        &format!("{length} bytes from byte {address}"),
                        Transaction { address, length, ..plain() },
                    );
                }
                add(
                    "the two ends of 128 bytes",
                    Transaction { length: 128, enables: Some(1 | 1 << 127), ..plain() },
                );
                add(
                    "every other byte",
                    Transaction { length: 15, enables: Some(0x5555), ..plain() },
                );
            } else if command.carries_data() {
                for length in
                    (2..packets.bytes / UNIT_BYTES).map(|units| (units * UNIT_BYTES) as u16)
                {
                    add(&format!("{length} bytes"), Transaction { length, ..plain() });
                }
            }
        }
        corners
    }
}

impl Cases for Codec {
    fn about(&self) -> String {
        "A packet or a control header that follows an idle: its fields, and its flits.\n\
         An encoder takes the fields, and a decoder the flits."
            .into()
    }

    fn columns(&self) -> Vec<Column> {
        let size = self.0.protocol.flit_bytes();
        let flits = 3 + (self.0.bytes as usize).div_ceil(size);
        let mut columns = self.0.columns("");
        columns.extend([
            column("sequence", 16, "in a replay start, the next packet's number"),
            column("ack", 16, "as in the header"),
            column("credit_vc", 3, "as in the header"),
            column("credits", 32, "the whole count, of which a packet's header has the low bits"),
            column("count", 8, "how many flits it has"),
            column("flits", 8 * size * flits, "the header lowest"),
            column("idle", 8 * size, "an idle that follows it, with the same ack and credits"),
        ]);
        columns
    }

    fn directed(&mut self, random: &mut Random) -> Vec<Vector> {
        let mut vectors = Vec::new();
        for status in [self.status(0), self.status(u64::MAX)] {
            let controls = [
                ("idle", Item::Idle),
                ("replay request", Item::ReplayRequest),
                ("replay start", Item::ReplayStart(status.ack)),
            ];
            vectors.extend(controls.map(|(note, item)| self.vector(&item, status).noting(note)));
        }
        for (place, (note, transaction)) in self.corners().into_iter().enumerate() {
            let status = self.status(if place % 2 == 0 { 0 } else { u64::MAX });
            let item = self.0.filled(transaction, random).map(Item::Packet);
            vectors.extend(item.map(|item| self.vector(&item, status).noting(note)));
        }
        vectors
    }

    fn random(&mut self, random: &mut Random) -> Vector {
        let item = match random.below(32) {
            0 => Item::Idle,
            1 => Item::ReplayRequest,
            2 => Item::ReplayStart(self.status(random.bits()).ack),
            _ => Item::Packet(self.0.random(random)),
        };
        self.vector(&item, self.status(random.bits()))
    }
}
