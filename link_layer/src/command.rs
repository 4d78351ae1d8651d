//! The kinds of packet.

use nvlsim_rtl_model::Op;

/// What a packet asks or answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Command {
    /// One-way data with no response.
    Message,
    /// Asks for data.
    Read,
    /// Data to store, acknowledged at once together with the earlier writes of its tag.
    Write,
    /// Data to store, whose acknowledgement may wait to be collapsed with later ones.
    StreamWrite,
    /// Asks for a reduction of the data at every member of a multicast group.
    LoadReduce,
    /// Data to store at every member of a multicast group.
    MulticastStore,
    /// Answers a [`Read`](Self::Read) or an [`Atomic`](Self::Atomic).
    ReadResponse,
    /// Answers one or more writes.
    WriteAck,
    /// Answers a [`LoadReduce`](Self::LoadReduce), on the link that brought it.
    ReduceResponse,
    /// Answers a multicast store or reduction, on the link that brought it.
    MulticastAck,
    /// Data to combine with what memory holds, acknowledged like a [`Write`](Self::Write).
    Reduce,
    /// Data to combine with what every member of a multicast group holds.
    MulticastReduce,
    /// Changes memory by an [`AtomicOp`], and asks for what it held before.
    Atomic,
}

/// What a [`Command::Atomic`] does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AtomicOp {
    /// Combines the data with it.
    Reduce(Op),
    /// Replaces it with the data.
    Exchange,
    /// Replaces it with the data's second half if its bits equal the first half.
    CompareAndSwap,
}

impl AtomicOp {
    /// Its name in files and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reduce(op) => op.name(),
            Self::Exchange => "exchange",
            Self::CompareAndSwap => "compare_and_swap",
        }
    }

    /// The operation with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        let reductions = Op::ALL.iter().copied().map(Self::Reduce);
        reductions.chain([Self::Exchange, Self::CompareAndSwap]).find(|op| op.name() == name)
    }

    /// Its code in an extension flit, where 0 means none.
    pub fn code(self) -> u64 {
        match self {
            Self::Reduce(op) => op as u64 + 1,
            Self::Exchange => 14,
            Self::CompareAndSwap => 15,
        }
    }

    pub(crate) fn from_code(code: u64) -> Option<Self> {
        match code {
            14 => Some(Self::Exchange),
            15 => Some(Self::CompareAndSwap),
            _ => Op::ALL.get(code.checked_sub(1)? as usize).copied().map(Self::Reduce),
        }
    }
}

impl Command {
    /// Every command, in the order of their codes on the wire.
    pub const ALL: &[Self] = &[
        Self::Message,
        Self::Read,
        Self::Write,
        Self::StreamWrite,
        Self::LoadReduce,
        Self::MulticastStore,
        Self::ReadResponse,
        Self::WriteAck,
        Self::ReduceResponse,
        Self::MulticastAck,
        Self::Reduce,
        Self::MulticastReduce,
        Self::Atomic,
    ];

    /// Its name in files and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Read => "read",
            Self::Write => "write",
            Self::StreamWrite => "stream_write",
            Self::LoadReduce => "load_reduce",
            Self::MulticastStore => "multicast_store",
            Self::ReadResponse => "read_response",
            Self::WriteAck => "write_ack",
            Self::ReduceResponse => "reduce_response",
            Self::MulticastAck => "multicast_ack",
            Self::Reduce => "reduce",
            Self::MulticastReduce => "multicast_reduce",
            Self::Atomic => "atomic",
        }
    }

    /// The command with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|command| command.name() == name)
    }

    /// The command at this place in [`ALL`](Self::ALL). Unlike a look-up there, a test of the result
    /// compiles to a test of the code.
    #[inline(always)]
    pub(crate) fn from_code(code: u64) -> Self {
        match code {
            0 => Self::Message,
            1 => Self::Read,
            2 => Self::Write,
            3 => Self::StreamWrite,
            4 => Self::LoadReduce,
            5 => Self::MulticastStore,
            6 => Self::ReadResponse,
            7 => Self::WriteAck,
            8 => Self::ReduceResponse,
            9 => Self::MulticastAck,
            10 => Self::Reduce,
            11 => Self::MulticastReduce,
            _ => Self::Atomic,
        }
    }

    /// Whether data flits follow the header.
    #[inline]
    pub fn carries_data(self) -> bool {
        self.stores() || matches!(self, Self::Message | Self::ReadResponse | Self::ReduceResponse)
    }

    /// Whether it changes memory, and so needs byte enables for a part of a unit.
    #[inline]
    pub fn stores(self) -> bool {
        matches!(self, Self::Write | Self::StreamWrite | Self::MulticastStore)
            || !self.is_repeatable()
    }

    /// Whether its destination is a multicast group.
    #[inline]
    pub fn is_multicast(self) -> bool {
        matches!(self, Self::LoadReduce | Self::MulticastStore | Self::MulticastReduce)
    }

    /// Whether serving it twice leaves memory as serving it once does, so that a requester may send
    /// it again when it does not know its fate.
    #[inline]
    pub fn is_repeatable(self) -> bool {
        !matches!(self, Self::Reduce | Self::MulticastReduce | Self::Atomic)
    }

    /// Whether it names an element format and an operation.
    #[inline]
    pub fn computes(self) -> bool {
        matches!(self, Self::LoadReduce | Self::Reduce | Self::MulticastReduce | Self::Atomic)
    }

    /// The fewest header and extension flits that it can have. An operation needs an extension.
    pub fn least_overhead(self) -> u8 {
        1 + u8::from(self.computes())
    }

    /// Whether it acknowledges stores, in which case its length is their number.
    #[inline]
    pub fn acknowledges(self) -> bool {
        matches!(self, Self::WriteAck | Self::MulticastAck)
    }

    /// What answers it, if it is a request.
    pub fn response(self) -> Option<Self> {
        match self {
            Self::Read | Self::Atomic => Some(Self::ReadResponse),
            Self::Write | Self::StreamWrite | Self::Reduce => Some(Self::WriteAck),
            Self::LoadReduce => Some(Self::ReduceResponse),
            Self::MulticastStore | Self::MulticastReduce => Some(Self::MulticastAck),
            Self::Message
            | Self::ReadResponse
            | Self::WriteAck
            | Self::ReduceResponse
            | Self::MulticastAck => None,
        }
    }

    /// Whether it answers a request.
    #[inline]
    pub fn is_response(self) -> bool {
        self.acknowledges() || matches!(self, Self::ReadResponse | Self::ReduceResponse)
    }
}
