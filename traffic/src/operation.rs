//! The kinds of thing that a GPU can ask of the fabric.

use nvlsim_link_layer::{AtomicOp, Command, Format, MASKED_BYTES, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Reduction};

/// A one-way message, or an access: a request that has a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// Data that touches no memory and is not answered.
    Message,
    /// A load.
    Read,
    /// A store.
    Write,
    /// Changes one element, and returns what it was.
    Atomic,
    /// Combines data with a GPU's memory.
    Red,
    /// A store to every member of a group.
    MulticastStore,
    /// A load from every member of a group, which the switches reduce.
    LoadReduce,
    /// Combines data with the memory of every member of a group.
    MulticastRed,
}

impl Operation {
    /// Every operation.
    pub const ALL: &[Self] = &[
        Self::Message,
        Self::Read,
        Self::Write,
        Self::Atomic,
        Self::Red,
        Self::MulticastStore,
        Self::LoadReduce,
        Self::MulticastRed,
    ];

    /// Its name in scenarios.
    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Read => "load",
            Self::Write => "store",
            Self::Atomic => "atomic",
            Self::Red => "red",
            Self::MulticastStore => "multicast-store",
            Self::LoadReduce => "ld_reduce",
            Self::MulticastRed => "multicast-red",
        }
    }

    /// The command of its request.
    pub fn command(self) -> Command {
        match self {
            Self::Message => Command::Message,
            Self::Read => Command::Read,
            Self::Write => Command::Write,
            Self::Atomic => Command::Atomic,
            Self::Red => Command::Reduce,
            Self::MulticastStore => Command::MulticastStore,
            Self::LoadReduce => Command::LoadReduce,
            Self::MulticastRed => Command::MulticastReduce,
        }
    }

    /// The command of its response.
    pub fn response(self) -> Option<Command> {
        match self {
            Self::Message => None,
            Self::Read | Self::Atomic => Some(Command::ReadResponse),
            Self::Write | Self::Red => Some(Command::WriteAck),
            Self::LoadReduce => Some(Command::ReduceResponse),
            Self::MulticastStore | Self::MulticastRed => Some(Command::MulticastAck),
        }
    }

    /// Whether its response brings data.
    pub fn loads(self) -> bool {
        self.response().is_some_and(Command::carries_data)
    }

    /// Whether it overwrites memory with its data, and so may skip any bytes.
    pub fn overwrites(self) -> bool {
        matches!(self, Self::Write | Self::MulticastStore)
    }

    /// Whether PTX has an instruction for it that does `op` on `element`.
    pub fn offers(self, element: Element, op: AtomicOp) -> bool {
        match (self, op) {
            (Self::Atomic, AtomicOp::Reduce(op)) => Reduction::new(element, op).in_atomic(),
            (Self::Atomic, _) => element.bytes() >= 4,
            (Self::LoadReduce, AtomicOp::Reduce(op)) => Reduction::new(element, op).in_ld_reduce(),
            (Self::Red | Self::MulticastRed, AtomicOp::Reduce(op)) => {
                Reduction::new(element, op).in_red()
            }
            _ => false,
        }
    }

    /// The most flits in its request or its response, for up to `bytes` at or below `address`.
    /// `is_ragged` says whether a store may need byte enables.
    pub fn longest_packet(self, format: &Format, address: u64, bytes: u16, is_ragged: bool) -> u16 {
        let (command, address) = (self.command(), address / UNIT_BYTES * UNIT_BYTES);
        let flits = |command, address, bytes| format.packet(command, address, bytes).flits();
        let masked = flits(command, address, bytes.min(MASKED_BYTES as u16)) + 1;
        let request = flits(command, address, bytes);
        let request = if is_ragged && command.stores() { request.max(masked) } else { request };
        self.response().map_or(request, |response| request.max(flits(response, 0, bytes)))
    }
}
