//! The crossbar: input buffers, allocation, and connections that last for one packet.
//!
//! This is a passive machine. Only outputs whose situation has changed are looked at, so a cycle
//! costs in proportion to what happens in it, not to the radix.

use nvlsim_link_layer::{MAX_VCS, Packet};

use crate::buffers::{Buffers, Demand, Holds};
use crate::ports::{PortMatrix, ones};
use crate::{Allocator, Match, Requests, SwitchParams};

/// A packet that has won its way across.
pub(crate) struct Grant {
    pub(crate) input: usize,
    pub(crate) output: usize,
    pub(crate) packet: Packet,
    pub(crate) holds: Holds,
}

#[derive(Clone, Copy, Default)]
struct Output {
    connected: bool,
    /// A bit for each virtual channel whose requests the link could take on this cycle.
    open_vcs: u8,
    /// The virtual channel with first claim.
    turn: u8,
}

pub(crate) struct Crossbar {
    buffers: Buffers,
    outputs: Vec<Output>,
    free_inputs: PortMatrix,
    /// The outputs to look at on this cycle.
    changed: PortMatrix,
    allocator: Box<dyn Allocator>,
    requests: Requests,
    /// The outputs that were offered to the allocator, which may withdraw requests as it goes.
    offered: Vec<usize>,
    matches: Vec<Match>,
}

impl Crossbar {
    pub(crate) fn new(ports: usize, params: &SwitchParams, allocator: Box<dyn Allocator>) -> Self {
        let mut free_inputs = PortMatrix::new(1, ports);
        (0..ports).for_each(|input| free_inputs.insert(0, input));
        Self {
            buffers: Buffers::new(ports, params.vcs, params.queues),
            outputs: vec![Output::default(); ports],
            free_inputs,
            changed: PortMatrix::new(1, ports),
            allocator,
            requests: Requests::new(ports),
            offered: Vec::new(),
            matches: Vec::new(),
        }
    }

    /// The packets that wait in the input buffers.
    pub(crate) fn queued(&self) -> usize {
        self.buffers.len()
    }

    #[inline]
    pub(crate) fn is_requested(&self, output: usize) -> bool {
        self.buffers.demand(output).vcs != 0
    }

    #[inline]
    pub(crate) fn push(&mut self, input: usize, output: usize, packet: Packet, holds: Holds) {
        if self.buffers.push(input, output, packet, holds) {
            self.look_at(output);
        }
    }

    /// Makes the next [`allocate`](Self::allocate) look at `output`.
    #[inline]
    pub(crate) fn look_at(&mut self, output: usize) {
        self.changed.insert(0, output);
    }

    /// Whether the next cycle has something to look at.
    #[inline]
    pub(crate) fn has_changes(&self) -> bool {
        self.changed.row(0).0.iter().any(|&word| word != 0)
    }

    /// Ends a connection.
    #[inline]
    pub(crate) fn disconnect(&mut self, input: usize, output: usize) {
        self.free_inputs.insert(0, input);
        self.outputs[output].connected = false;
        self.look_at(output);
        let requested = self.buffers.requested_by(input).0;
        for (changed, requested) in self.changed.row_mut(0).iter_mut().zip(requested) {
            *changed |= requested;
        }
    }

    /// Matches free inputs to free outputs. [`take_grant`](Self::take_grant) gives the results.
    ///
    /// `open_vcs` is asked about each requested output that has changed, and told whether it is
    /// still connected. It returns a bit for each virtual channel that the link could take now.
    #[inline]
    pub(crate) fn allocate(&mut self, mut open_vcs: impl FnMut(usize, &Demand, bool) -> u8) {
        self.requests.clear();
        let free = self.free_inputs.row(0).0;
        for (word, changed) in self.changed.row_mut(0).iter_mut().enumerate() {
            for output in ones(std::mem::take(changed)).map(|bit| word * 64 + bit) {
                let demand = self.buffers.demand(output);
                if demand.vcs == 0 {
                    continue;
                }
                let state = &mut self.outputs[output];
                state.open_vcs = open_vcs(output, demand, state.connected);
                let vcs = u64::from(state.open_vcs);
                if vcs != 0 {
                    let requesters = |vc, word: usize| self.buffers.requesters(output, vc).0[word];
                    self.requests.set(output, |word| {
                        ones(vcs).fold(0, |inputs, vc| inputs | requesters(vc, word)) & free[word]
                    });
                }
            }
        }
        if self.requests.outputs().is_empty() {
            return;
        }
        self.offered.clear();
        for &output in self.requests.outputs() {
            self.offered.push(output);
        }
        self.allocator.allocate(&mut self.requests, &mut self.matches);
        if self.matches.len() < self.offered.len() {
            self.retry_unmatched();
        }
    }

    fn retry_unmatched(&mut self) {
        self.offered.iter().for_each(|&output| self.changed.insert(0, output));
        self.matches.iter().for_each(|taken| self.changed.remove(0, taken.output));
    }

    /// Connects the next match. Its virtual channels take turns.
    #[inline]
    pub(crate) fn take_grant(&mut self) -> Option<Grant> {
        let Match { input, output } = self.matches.pop()?;
        let state = &mut self.outputs[output];
        let vcs = self.buffers.request_vcs(input, output) & state.open_vcs;
        assert!(
            vcs != 0 && !state.connected && self.free_inputs.row(0).contains(input),
            "the allocator matched input {input} to output {output}, which it was not offered"
        );
        let turn = u32::from(state.turn);
        let vc = (turn + vcs.rotate_right(turn).trailing_zeros()) as usize % MAX_VCS;
        (state.connected, state.turn) = (true, vc as u8 + 1);
        self.free_inputs.remove(0, input);
        let (packet, holds, behind) = self.buffers.pop(input, vc, output);
        if let Some(next) = behind.filter(|&next| next != output) {
            self.look_at(next);
        }
        Some(Grant { input, output, packet, holds })
    }
}
