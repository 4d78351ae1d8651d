//! What a checker is told about each direction of a link.

use nvlsim_link_layer::MAX_VCS;

/// The sizes that the sender of one direction must keep to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The virtual channels, of which there are at most eight.
    pub vcs: usize,
    /// Each channel's reserve at the receiver, in flits, or in packets if credits count those.
    pub buffer: u32,
    /// The receiver's shared pool.
    pub shared_flits: u32,
    /// The flits that one credit stands for.
    pub credit_flits: u32,
    /// Whether a packet of any length takes one credit.
    pub counts_packets: bool,
    /// Whether the sender starts with no credits, as it does when a link has come up.
    pub announces_credits: bool,
    /// The sender's replay buffer, if it is to be checked.
    pub replay_flits: Option<u32>,
}

impl Limits {
    /// Private buffers of `buffer_flits` for each channel, and a credit for each flit.
    pub fn new(vcs: usize, buffer_flits: u32) -> Self {
        Self {
            vcs,
            buffer: buffer_flits,
            shared_flits: 0,
            credit_flits: 1,
            counts_packets: false,
            announces_credits: false,
            replay_flits: None,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(MAX_VCS, u32::MAX)
    }
}

/// One direction of a link, at the place where it is watched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Way {
    /// What findings call it.
    pub name: String,
    /// Whether errors strike before that place.
    pub errors: bool,
    /// What its sender must keep to.
    pub limits: Limits,
}

impl Way {
    /// A direction with no errors.
    pub fn new(name: &str, limits: Limits) -> Self {
        Self { name: name.into(), errors: false, limits }
    }
}
