//! What a protocol file says, before it is checked.

use crate::{Command, CrcParams, Layout};

/// Which end of a flit is sent first. Data, byte enables and the CRC start at that end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BitOrder {
    /// The top bit.
    MsbFirst,
    /// Bit 0.
    LsbFirst,
}

/// What a header's CRC covers besides the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// The payload before it, which it releases.
    PreviousPayload,
    /// The payload after it.
    OwnPacket,
}

/// The values of the `opcode` field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opcodes {
    /// That of an idle header.
    pub idle: u64,
    /// That of a replay request.
    pub replay_request: u64,
    /// That of a replay start.
    pub replay_start: u64,
    /// Those of [`Command::ALL`]. A protocol need not have them all.
    pub commands: Vec<Option<u64>>,
}

impl Opcodes {
    /// Each that there is, with its key in a protocol file's `[opcodes]`.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + Clone {
        let controls = [
            ("idle", self.idle),
            ("replay_request", self.replay_request),
            ("replay_start", self.replay_start),
        ];
        let commands = Command::ALL.iter().zip(&self.commands);
        let commands = commands.filter_map(|(command, &code)| Some((command.name(), code?)));
        controls.into_iter().chain(commands)
    }
}

/// The parts of a [`Protocol`](crate::Protocol). The default is that of `docs/link-protocol.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// The size of a flit.
    pub flit_bytes: u32,
    /// Which end of a flit is sent first.
    pub bit_order: BitOrder,
    /// The width of sequence numbers.
    pub sequence_bits: u32,
    /// Where the fields lie.
    pub layout: Layout,
    /// What the `signature` field holds.
    pub signature: u64,
    /// What the `opcode` field holds.
    pub opcodes: Opcodes,
    /// The CRC.
    pub crc: CrcParams,
    /// What it covers.
    pub coverage: Coverage,
}

impl Default for Definition {
    fn default() -> Self {
        let commands = (8..).take(Command::ALL.len()).map(Some).collect();
        Self {
            flit_bytes: 16,
            bit_order: BitOrder::MsbFirst,
            sequence_bits: 10,
            layout: Layout::default(),
            signature: 0x2_b5e3_1c97,
            opcodes: Opcodes { idle: 0, replay_request: 1, replay_start: 2, commands },
            crc: CrcParams::default(),
            coverage: Coverage::PreviousPayload,
        }
    }
}
