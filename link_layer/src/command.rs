//! The kinds of packet.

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
    /// Asks for the sum of the data at every member of a multicast group.
    LoadReduce,
    /// Data to store at every member of a multicast group.
    MulticastStore,
    /// Answers a [`Read`](Self::Read).
    ReadResponse,
    /// Answers one or more writes.
    WriteAck,
    /// Answers a [`LoadReduce`](Self::LoadReduce), on the link that brought it.
    ReduceResponse,
    /// Answers a [`MulticastStore`](Self::MulticastStore), on the link that brought it.
    MulticastAck,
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
    ];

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
            _ => Self::MulticastAck,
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
    }

    /// Whether it acknowledges stores, in which case its length is their number.
    #[inline]
    pub fn acknowledges(self) -> bool {
        matches!(self, Self::WriteAck | Self::MulticastAck)
    }

    /// Whether it answers a request.
    #[inline]
    pub fn is_response(self) -> bool {
        self.acknowledges() || matches!(self, Self::ReadResponse | Self::ReduceResponse)
    }
}
