//! The crossbar: input buffers, allocation, and connections that last for one packet.
//!
//! This is a passive machine. Only outputs whose situation has changed are looked at, so a cycle
//! costs in proportion to what happens in it, not to the radix.

use nvlsim_link_layer::{MAX_VCS, Packet};

use crate::buffers::{Buffers, Holds};
use crate::ports::{Mask, PerPort};
use crate::{Allocator, Match, Requests, SwitchParams};

/// A packet that has won its way across.
pub(crate) struct Grant {
    pub(crate) input: usize,
    pub(crate) output: usize,
    pub(crate) packet: Packet,
    pub(crate) holds: Holds,
}

/// What an output's link says to the requests for it.
pub(crate) enum Room {
    /// It can take a packet on any of their channels.
    All,
    /// Its wire is busy. The owner will [look again](Crossbar::look_at) when that ends.
    Later,
    /// It can take a packet only on these channels, if any, until more status arrives.
    Only(u8),
}

/// What the crossbar asks of the links behind its outputs.
pub(crate) trait Outputs {
    /// Whether `output` can take `flits` now on the channels `vcs`.
    fn room(&mut self, output: usize, vcs: u8, flits: u16) -> Room;

    /// Notes that a free input waits for `output`, which has no room for it.
    fn refused(&mut self, output: usize, flits: u16);
}

#[derive(Clone, Copy, Default)]
struct Channels {
    /// A bit for each virtual channel that the link can take on this cycle.
    open: u8,
    /// The one with first claim.
    turn: u8,
}

pub(crate) struct Crossbar<const W: usize> {
    buffers: Buffers<W>,
    free_inputs: Mask<W>,
    free_outputs: Mask<W>,
    /// The outputs to look at on this cycle.
    changed: Mask<W>,
    /// The outputs that lacked room for some request when they were last looked at.
    short_of_room: Mask<W>,
    channels: PerPort<Channels, W>,
    priority_vcs: u8,
    allocator: Box<dyn Allocator>,
    requests: Requests,
    matches: Vec<Match>,
}

impl<const W: usize> Crossbar<W> {
    pub(crate) fn new(ports: usize, params: &SwitchParams, allocator: Box<dyn Allocator>) -> Self {
        Self {
            buffers: Buffers::new(ports, params.vcs, params.queues),
            free_inputs: !Mask::EMPTY,
            free_outputs: !Mask::EMPTY,
            changed: Mask::EMPTY,
            short_of_room: Mask::EMPTY,
            channels: PerPort::new(Channels::default()),
            priority_vcs: params.priority_vcs,
            allocator,
            requests: Requests::new(64 * W),
            matches: Vec::new(),
        }
    }

    /// The packets that wait in the input buffers.
    pub(crate) fn queued(&self) -> usize {
        self.buffers.len()
    }

    /// The flits of the longest packet that requests `output`, or 0.
    pub(crate) fn longest_request(&self, output: usize) -> u16 {
        self.buffers.demand[output].longest as u16
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, input: usize, output: usize, packet: Packet, holds: Holds) {
        let is_head = self.buffers.push(input, output, packet, holds);
        let matters = self.free_inputs.contains(input) | self.short_of_room.contains(output);
        self.changed.insert_if(output, is_head & matters);
    }

    /// Makes the next [`allocate`](Self::allocate) look at `outputs`.
    #[inline(always)]
    pub(crate) fn look_at(&mut self, outputs: Mask<W>) {
        self.changed = self.changed | outputs;
    }

    /// Notes that status may have arrived for `outputs`.
    #[inline(always)]
    pub(crate) fn status_arrived(&mut self, outputs: Mask<W>) {
        self.look_at(outputs & self.short_of_room);
    }

    /// Whether the next cycle has something to look at.
    #[inline(always)]
    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Ends a connection.
    #[inline(always)]
    pub(crate) fn disconnect(&mut self, input: usize, output: usize) {
        self.free_inputs.insert(input);
        self.free_outputs.insert(output);
        self.changed.insert(output);
        self.look_at(self.buffers.requested_by[input]);
    }

    /// Matches free inputs to free outputs. [`take_grant`](Self::take_grant) gives the results.
    #[inline(always)]
    pub(crate) fn allocate(&mut self, links: &mut impl Outputs) {
        let outputs = self.changed & self.free_outputs & self.buffers.requested;
        self.changed = Mask::EMPTY;
        self.requests.clear();
        outputs.for_each(|output| {
            let demand = self.buffers.demand[output];
            let mut inputs = demand.inputs & self.free_inputs;
            if inputs.is_empty() {
                return;
            }
            let (vcs, longest) = (demand.vcs as u8, demand.longest as u16);
            self.short_of_room.remove(output);
            self.channels[output].open = match links.room(output, vcs, longest) {
                Room::All => vcs,
                Room::Later => return,
                Room::Only(open) => {
                    inputs = self.narrow(output, inputs, open);
                    if inputs.is_empty() {
                        return links.refused(output, longest);
                    }
                    open
                }
            };
            if self.priority_vcs != 0 {
                inputs = self.favour(output, inputs);
            }
            self.requests.push(output, inputs.0);
            // It is looked at again on the next cycle, unless it is matched on this one.
            self.changed.insert(output);
        });
        if self.has_changes() {
            self.allocator.allocate(&mut self.requests, &mut self.matches);
        }
    }

    /// Those of `inputs` that request `output` on one of the channels `vcs`.
    #[inline(always)]
    fn requesting(&self, output: usize, inputs: Mask<W>, vcs: u8) -> Mask<W> {
        let mut left = inputs;
        inputs.for_each(|input| {
            left.remove_if(input, self.buffers.request_vcs(input, output) & vcs == 0)
        });
        left
    }

    /// Those of `inputs` that `output` has room for, when it has room only on the channels `open`.
    #[inline(never)]
    fn narrow(&mut self, output: usize, inputs: Mask<W>, open: u8) -> Mask<W> {
        self.short_of_room.insert(output);
        self.requesting(output, inputs, open)
    }

    /// Shuts the other channels out if any of `inputs` requests on one with priority.
    #[inline(never)]
    fn favour(&mut self, output: usize, inputs: Mask<W>) -> Mask<W> {
        let vcs = self.channels[output].open & self.priority_vcs;
        let favoured = if vcs == 0 { Mask::EMPTY } else { self.requesting(output, inputs, vcs) };
        self.requests.set_priority(output, !favoured.is_empty());
        if favoured.is_empty() {
            return inputs;
        }
        self.channels[output].open = vcs;
        favoured
    }

    /// Connects the next match. Its virtual channels take turns.
    #[inline(always)]
    pub(crate) fn take_grant(&mut self) -> Option<Grant> {
        let Match { input, output } = self.matches.pop()?;
        let channels = &mut self.channels[output];
        let vcs = self.buffers.request_vcs(input, output) & channels.open;
        assert!(
            vcs != 0 && self.free_outputs.contains(output) && self.free_inputs.contains(input),
            "the allocator made a match that it was not offered"
        );
        let vc = (channels.turn + vcs.rotate_right(channels.turn.into()).trailing_zeros() as u8)
            % MAX_VCS as u8;
        *channels = Channels { open: 0, turn: vc + 1 };
        self.free_inputs.remove(input);
        self.free_outputs.remove(output);
        self.changed.remove(output);
        let (packet, holds, (next, has_next)) = self.buffers.pop(input, vc, output);
        self.changed.insert_if(next, has_next & self.short_of_room.contains(next));
        Some(Grant { input, output, packet, holds })
    }
}
