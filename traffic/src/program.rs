//! What a GPU's workers run. An algorithm is a list of these steps for each worker of each GPU.

use nvlsim_rtl_model::{Reduction, Time};

/// One worker's steps, made as they are needed.
pub type Program = Box<dyn Iterator<Item = Step> + Send>;

/// The other end of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// One GPU.
    Gpu(u16),
    /// Every member of a multicast group. A load gives the sum of their data.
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
    /// Stores a value to a peer's flag once the worker's earlier stores have all been acknowledged.
    /// The worker goes on meanwhile, as NCCL's do while one thread fences and posts.
    Signal {
        /// Whose flag.
        to: Peer,
        /// The flag's number.
        flag: u32,
        /// Its new value.
        value: u64,
    },
    /// Moves data. The worker goes on when it has made the last store.
    Move(Move),
}

/// A stream of data through a worker: loaded, perhaps added to, and stored.
///
/// Remote addresses start on a multiple of 16. If both ends are remote, their addresses agree
/// modulo the GPU's access size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// How much.
    pub bytes: u64,
    /// How data is combined: by `add`, or by a load from a group.
    pub reduction: Reduction,
    /// The address to load from.
    pub from: u64,
    /// Whose memory that is, if not this GPU's.
    pub from_peer: Option<Peer>,
    /// A local address whose data is added to what was loaded.
    pub add: Option<u64>,
    /// A local address to store at.
    pub keep: Option<u64>,
    /// A peer and its address to store at.
    pub send: Option<(Peer, u64)>,
}

impl Move {
    /// Loads `bytes` of local memory at `from`, and as yet stores them nowhere.
    pub fn new(bytes: u64, reduction: Reduction, from: u64) -> Self {
        Self { bytes, reduction, from, from_peer: None, add: None, keep: None, send: None }
    }
}
