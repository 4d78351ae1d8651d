//! What an allocator may ask about the packets behind its requests.

use std::collections::BTreeMap;

use nvlsim_rtl_model::Time;

/// The packet that would cross if a request were matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// The core cycles since it left the ingress pipeline and joined its queue.
    pub age_cycles: u64,
    /// Its virtual channel.
    pub vc: u8,
    /// Whether it answers a request.
    pub is_response: bool,
    /// Its length.
    pub flits: u16,
    /// The flits in its queue, its own included.
    pub queue_flits: u32,
}

/// The state of the input buffers. Nothing is looked up until it is asked for.
pub trait Backlog {
    /// The time of this cycle.
    fn now(&self) -> Time;

    /// The number of this cycle of the core clock.
    fn cycle(&self) -> u64;

    /// The packet behind a request. It is all zeros for a pair that makes none.
    fn head(&self, input: usize, output: usize) -> Head;

    /// The flits queued at `input` on channel `vc`, for all outputs together. Each copy of a
    /// multicast request counts.
    fn buffered_flits(&self, input: usize, vc: u8) -> u32;
}

/// A [`Backlog`] that a test bench fills in. An empty one suits allocators that ask nothing.
#[derive(Clone, Debug, Default)]
pub struct BacklogTable {
    /// What [`Backlog::now`] gives.
    pub now: Time,
    /// What [`Backlog::cycle`] gives.
    pub cycle: u64,
    heads: BTreeMap<(usize, usize), Head>,
}

impl BacklogTable {
    /// The packet behind a request, to fill in.
    pub fn head_mut(&mut self, input: usize, output: usize) -> &mut Head {
        self.heads.entry((input, output)).or_default()
    }
}

impl Backlog for BacklogTable {
    fn now(&self) -> Time {
        self.now
    }

    fn cycle(&self) -> u64 {
        self.cycle
    }

    fn head(&self, input: usize, output: usize) -> Head {
        self.heads.get(&(input, output)).copied().unwrap_or_default()
    }

    fn buffered_flits(&self, input: usize, vc: u8) -> u32 {
        let heads = self.heads.range((input, 0)..=(input, usize::MAX)).map(|(_, head)| head);
        heads.filter(|head| head.vc == vc).map(|head| head.queue_flits).sum()
    }
}
