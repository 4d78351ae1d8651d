//! What a GPU's workers run. An algorithm is a list of these steps for each worker of each GPU.

use std::ops::Range;

use nvlsim_rtl_model::{Element, Op, Rate, Reduction, Time};

use crate::Packing;

/// One worker's steps, made as they are needed.
pub type Program = Box<dyn Iterator<Item = Step> + Send>;

/// The other end of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// One GPU.
    Gpu(u16),
    /// Every member of a multicast group. A load gives their data, reduced.
    Group(u16),
}

/// A worker runs its steps one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Spends time.
    Delay(Time),
    /// Waits until a flag in this GPU's memory has reached a value.
    Wait {
        /// The flag's number.
        flag: u32,
        /// The least value that ends the wait.
        value: u64,
        /// The GPU that sets it, for the watchdog to name.
        from: u16,
    },
    /// Waits until other GPUs have stored every byte of a part of this GPU's
    /// [`MAILBOXES`](crate::MAILBOXES), as polling the flags in its lines does.
    Receive {
        /// The part.
        addresses: Range<u64>,
        /// A part that then counts as not yet stored. No store to it may still be on its way.
        stale: Range<u64>,
        /// The GPU that stores, for the watchdog to name.
        from: u16,
    },
    /// Raises a flag once the worker's earlier stores have all been acknowledged. The worker goes on
    /// meanwhile, as NCCL's do while one thread fences and posts.
    Signal {
        /// Whose flag. It may be this GPU's own.
        to: Peer,
        /// The flag's number.
        flag: u32,
        /// Its new value.
        value: u64,
    },
    /// Moves data. The worker goes on when it has made the last store.
    Move(Move),
}

/// What a worker turns to, as its probe records it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Turn {
    /// A step.
    Step(Step),
    /// Its program has ended, and it waits for its last acknowledgements.
    Drain,
    /// It has finished.
    Finish,
}

/// Where a [`Move`] loads or stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// Whose memory it is, if not this GPU's.
    pub peer: Option<Peer>,
    /// Its first byte. In a peer's memory that is a multiple of the GPU's access size.
    pub address: u64,
    /// How the data lies there.
    pub packing: Packing,
}

impl Place {
    /// Plain data in this GPU's memory.
    pub fn local(address: u64) -> Self {
        Self { peer: None, address, packing: Packing::Plain }
    }

    /// Plain data in another's.
    pub fn at(peer: Peer, address: u64) -> Self {
        Self { peer: Some(peer), ..Self::local(address) }
    }

    /// The address of the data `offset` bytes in, which is a whole number of lines.
    #[inline]
    pub(crate) fn after(&self, offset: u64) -> u64 {
        self.address + self.packing.room_for(offset)
    }
}

/// A stream of data through a worker: loaded from some places, combined, and stored to others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// How much data.
    pub bytes: u64,
    /// How fast the worker moves it when nothing holds it back.
    pub rate: Rate,
    /// The operands, in order. Only the first may be a peer's, and then it is plain.
    pub from: Vec<Place>,
    /// Where the result goes. Those of peers are all packed alike, and like any packed operand.
    pub to: Vec<Place>,
    /// How operands combine, here and in a load from a group.
    pub reduction: Reduction,
    /// The bits of an element by which an operand in [`INPUT`](crate::INPUT) is first multiplied.
    pub factor: Option<u64>,
    /// What an integer result is then divided by, rounding toward zero.
    pub divisor: Option<u16>,
    /// How much it may be loading from a peer at once, and at least one burst.
    pub load_bytes: u64,
}

impl Move {
    /// A copy of `bytes` from one place to another, with no limit on its loads.
    pub fn new(bytes: u64, rate: Rate, from: Place, to: Place) -> Self {
        Self {
            bytes,
            rate,
            from: vec![from],
            to: vec![to],
            reduction: Reduction::new(Element::U8, Op::Sum),
            factor: None,
            divisor: None,
            load_bytes: u64::MAX,
        }
    }

    /// The first place in a peer's memory, looking at those that it stores to first.
    #[inline]
    pub(crate) fn remote(&self) -> Option<&Place> {
        self.to.iter().chain(&self.from[..1]).find(|place| place.peer.is_some())
    }
}
