//! What a monitor sees on a port.

use nvlsim_link_layer::Transaction;
use nvlsim_rtl_model::{Accumulate, Element, Op};

use crate::Carries;

/// One transfer on one port.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A flit in wire order: byte 0 is the top byte of the RTL's vector.
    Flit(Vec<u8>),
    /// A whole packet, as the bench's own monitor decoded it.
    Transaction(Transaction),
    /// Credits that come back in this cycle.
    Credit {
        /// Their channel.
        vc: u8,
        /// How many.
        count: u32,
    },
    /// An allocator's requests, as [`blocks::Allocator`](crate::blocks::Allocator) takes them.
    Requests(Vec<u8>),
    /// Its grants, in the same form.
    Grants(Vec<u8>),
    /// The input of one reduction.
    Operands {
        /// The format of the elements.
        element: Element,
        /// What combines them.
        op: Op,
        /// The precision of the running value.
        accumulate: Accumulate,
        /// Little-endian elements, in the order in which they are combined.
        operands: Vec<Vec<u8>>,
    },
    /// The output of one reduction.
    Result(Vec<u8>),
    /// A signal is X or Z at a time when it matters.
    Unknown {
        /// Its name.
        signal: String,
    },
    /// A signal changed while the port's `valid` waited for its `ready`.
    Unstable {
        /// Its name.
        signal: String,
        /// Its value on the cycle before.
        was: String,
        /// Its value now.
        is: String,
    },
    /// A transfer cannot be made an event, as a field's value has no meaning.
    Malformed {
        /// The field.
        field: String,
        /// What it might hold.
        expected: String,
        /// What it holds.
        actual: String,
    },
}

impl Event {
    /// The kind of port that it belongs on. `None` for any.
    pub(crate) fn kind(&self) -> Option<Carries> {
        Some(match self {
            Self::Flit(_) => Carries::Flits,
            Self::Transaction(_) => Carries::Transactions,
            Self::Credit { .. } => Carries::Credits,
            Self::Requests(_) => Carries::Requests,
            Self::Grants(_) => Carries::Grants,
            Self::Operands { .. } => Carries::Operands,
            Self::Result(_) => Carries::Results,
            Self::Unknown { .. } | Self::Unstable { .. } | Self::Malformed { .. } => return None,
        })
    }
}
