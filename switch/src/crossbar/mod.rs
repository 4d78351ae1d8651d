//! The crossbar: input buffers, allocation, and connections that last for one packet.
//!
//! This is a passive machine. Only outputs whose situation has changed are looked at, so a cycle
//! costs in proportion to what happens in it, not to the radix.
//!
//! Each cycle has four steps. The links say on which channels they have room. The escape sets aside
//! the ports that overdue packets need. Each other output's priority picks among its channels. The
//! allocator then matches what is left.

mod backlog;
mod escape;
mod marking;
mod priority;
mod stages;
#[cfg(test)]
mod tests;

use nvlsim_link_layer::{MAX_VCS, Packet};
use nvlsim_rtl_model::{Clock, Time};

use self::backlog::Lookup;
use self::escape::Escape;
pub use self::marking::Ecn;
pub(crate) use self::marking::Marker;
use self::priority::Arbiter;
pub(crate) use self::stages::Stages;
use crate::buffers::{Buffers, Holds};
use crate::ports::{Mask, PerPort};
use crate::{Allocator, Islip, Match, Queues, Requests, SwitchParams};

/// A packet that has won its way across.
pub(crate) struct Grant {
    /// The port that it came in by.
    pub(crate) input: usize,
    /// The [row](Buffers) that it keeps busy.
    pub(crate) row: usize,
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

/// What an output offers to the allocator.
#[derive(Clone, Copy)]
struct Offer<const W: usize> {
    /// It is empty unless the output is on offer, and not yet matched.
    inputs: Mask<W>,
    /// A bit for each virtual channel that may go.
    vcs: u8,
    /// The channel with first claim.
    turn: u8,
}

/// The first of the channels `vcs` from `turn` on.
#[inline(always)]
fn in_turn(vcs: u8, turn: u8) -> u8 {
    (turn + vcs.rotate_right(turn.into()).trailing_zeros() as u8) % MAX_VCS as u8
}

pub(crate) struct Crossbar<const W: usize> {
    buffers: Buffers<W>,
    now: Time,
    clock: Clock,
    free_inputs: Mask<W>,
    free_outputs: Mask<W>,
    /// The outputs to look at on this cycle.
    changed: Mask<W>,
    /// The outputs that lacked room for some request when they were last looked at.
    short_of_room: Mask<W>,
    offers: PerPort<Offer<W>, W>,
    arbiter: Option<Arbiter>,
    escape: Escape,
    allocator: Box<dyn Allocator>,
    requests: Requests,
    matches: Vec<Match>,
    /// The stages between a match and the wire, if they take any time.
    pub(crate) stages: Option<Box<Stages>>,
    pub(crate) marker: Option<Box<Marker>>,
    longest_wait: Time,
    /// The first match that was not on offer, and its time.
    bad_match: Option<(Match, Time)>,
}

impl<const W: usize> Crossbar<W> {
    pub(crate) fn new(
        ports: usize,
        params: &SwitchParams,
        clock: Clock,
        allocator: Box<dyn Allocator>,
    ) -> Self {
        Self {
            buffers: Buffers::new(ports, params.vcs, params.queues),
            now: Time::ZERO,
            clock,
            free_inputs: !Mask::EMPTY,
            free_outputs: !Mask::EMPTY,
            changed: Mask::EMPTY,
            short_of_room: Mask::EMPTY,
            offers: PerPort::new(Offer { inputs: Mask::EMPTY, vcs: 0, turn: 0 }),
            arbiter: Arbiter::new(ports, params),
            escape: Escape::new(params.starvation_limit, clock),
            allocator: match params.queues {
                Queues::Fifo | Queues::Voq => allocator,
                // No two requests share a port, so there is nothing for a policy to decide.
                Queues::Output => Box::new(Islip::new(1)),
            },
            requests: Requests::new(64 * W),
            matches: Vec::new(),
            stages: Stages::new(ports, params, clock).map(Box::new),
            marker: None,
            longest_wait: Time::ZERO,
            bad_match: None,
        }
    }

    /// The packets in the input buffers, and between them and the wires.
    pub(crate) fn queued(&self) -> usize {
        self.buffers.len() + self.stages.as_ref().map_or(0, |stages| stages.len())
    }

    /// The flits of the longest packet that requests `output` or is on its way there, or 0.
    pub(crate) fn longest_request(&self, output: usize) -> u16 {
        let on_its_way = self.stages.as_ref().map_or(0, |stages| stages.longest(output));
        on_its_way.max(self.buffers.demand[output].longest as u16)
    }

    /// The most cycles that any packet has spent in its queue, counting those still there.
    pub(crate) fn max_wait_cycles(&self, now: Time) -> u64 {
        let waiting = self.buffers.first_arrival().map_or(Time::ZERO, |it| now.saturating_sub(it));
        self.clock.cycles_in(self.longest_wait.max(waiting))
    }

    /// The packets that have crossed by way of the escape.
    pub(crate) fn escapes(&self) -> u64 {
        self.escape.served
    }

    /// Whether the allocator was offered `output` on the last cycle, and left it unmatched.
    pub(crate) fn is_passed_over(&self, output: usize) -> bool {
        !self.offers[output].inputs.is_empty()
    }

    /// What the allocator did wrong, if anything.
    pub(crate) fn failure(&self) -> Option<String> {
        let (Match { input, output }, time) = self.bad_match?;
        Some(format!(
            "has an allocator that matched input {input} to output {output} at {time}, which was \
             not on offer; it may match only requested pairs, and no port twice in a cycle"
        ))
    }

    /// Starts a cycle, before anything is pushed. If it says so, the cycle must end with
    /// [`plan_check`](Self::plan_check).
    #[inline(always)]
    pub(crate) fn begin_cycle(&mut self, now: Time) -> bool {
        self.now = now;
        self.escape.is_check_due(now).then(|| self.check_for_starvation()).is_some()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, input: usize, output: usize, packet: Packet, holds: Holds) {
        let is_head = self.buffers.push(self.now, input, output, packet, holds);
        self.changed.insert_if(output, is_head);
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
    pub(crate) fn disconnect(&mut self, row: usize, output: usize) {
        self.free_inputs.insert(row);
        self.free_outputs.insert(output);
        self.changed.insert(output);
        self.look_at(self.buffers.requested_by[row]);
    }

    /// Matches free inputs to free outputs. [`take_grant`](Self::take_grant) gives the results.
    #[inline(always)]
    pub(crate) fn allocate(&mut self, links: &mut impl Outputs) {
        self.requests.clear();
        let changed = std::mem::replace(&mut self.changed, Mask::EMPTY);
        if self.escape.has_claims() {
            self.offer_with_claims(links);
        } else {
            self.offer(links, self.free_inputs, changed);
        }
        if !self.requests.is_empty() {
            let Self { buffers, offers, now, clock, .. } = self;
            let backlog = Lookup { buffers, offers, now: *now, clock };
            self.allocator.allocate(&mut self.requests, &backlog, &mut self.matches);
        }
    }

    /// Offers the allocator the requests from `free_inputs` that `outputs` can take.
    #[inline(always)]
    fn offer(&mut self, links: &mut impl Outputs, free_inputs: Mask<W>, outputs: Mask<W>) {
        (outputs & self.free_outputs & self.buffers.requested).for_each(
            #[inline(always)]
            |output| self.offer_output(links, free_inputs, output),
        );
    }

    #[inline(always)]
    fn offer_output(&mut self, links: &mut impl Outputs, free_inputs: Mask<W>, output: usize) {
        self.offers[output].inputs = Mask::EMPTY;
        let demand = self.buffers.demand[output];
        let mut inputs = demand.inputs & free_inputs;
        if inputs.is_empty() {
            return;
        }
        let (vcs, longest) = (demand.vcs as u8, demand.longest as u16);
        self.short_of_room.remove(output);
        self.offers[output].vcs = match links.room(output, vcs, longest) {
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
        if self.arbiter.is_some() {
            inputs = self.favour(output, inputs);
        }
        self.offers[output].inputs = inputs;
        self.requests.push(output, inputs.0);
        // It is looked at again on the next cycle, unless it is matched on this one.
        self.changed.insert(output);
    }

    /// Those of `inputs` that `output` has room for, when it has room only on the channels `open`.
    #[inline(never)]
    fn narrow(&mut self, output: usize, inputs: Mask<W>, open: u8) -> Mask<W> {
        self.short_of_room.insert(output);
        self.buffers.requesting(output, inputs, open)
    }

    /// Those of `inputs` that request on the class of channels that `output` serves next.
    #[inline(never)]
    fn favour(&mut self, output: usize, mut inputs: Mask<W>) -> Mask<W> {
        let (Some(arbiter), offer) = (&self.arbiter, &mut self.offers[output]) else {
            return inputs;
        };
        let mut class = arbiter.choose(output, offer.vcs, offer.turn);
        // Most often the open channels are all of one class, and no input needs looking at.
        if offer.vcs & !class.vcs != 0 {
            let asking = self.buffers.channels_of(output, inputs) & offer.vcs;
            class = arbiter.choose(output, asking, offer.turn);
            offer.vcs &= class.vcs;
            if asking & !class.vcs != 0 {
                inputs = self.buffers.requesting(output, inputs, offer.vcs);
            }
        }
        self.requests.set_class(output, class.number);
        inputs
    }

    /// Connects the next match. If it could use several channels, they take turns.
    #[inline(always)]
    pub(crate) fn take_grant(&mut self) -> Option<Grant> {
        let matched @ Match { input: row, output } = self.matches.pop()?;
        let offer = &mut self.offers[output];
        let is_offered = (row | output) < 64 * W && (offer.inputs & self.free_inputs).contains(row);
        if !is_offered {
            self.reject(matched);
            return None;
        }
        let vc = in_turn(self.buffers.request_vcs(row, output) & offer.vcs, offer.turn);
        (offer.inputs, offer.turn) = (Mask::EMPTY, vc + 1);
        self.free_inputs.remove(row);
        self.free_outputs.remove(output);
        self.changed.remove(output);
        let (mut left, (next, has_next)) = self.buffers.pop(row, vc, output);
        self.changed.insert_if(next, has_next & self.short_of_room.contains(next));
        self.longest_wait = self.longest_wait.max(self.now - left.arrived);
        if let Some(arbiter) = &mut self.arbiter {
            arbiter.charge(output, vc, left.packet.flits());
        }
        if self.escape.has_claims() {
            self.escape.settle(row, vc, output);
        }
        if self.marker.is_some()
            && left.packet.is_markable()
            && !left.packet.is_marked()
            && self.marks(output, vc, left.packet.packets())
        {
            left.packet = left.packet.marked(true);
        }
        Some(Grant { input: left.input, row, output, packet: left.packet, holds: left.holds })
    }

    #[cold]
    fn reject(&mut self, matched: Match) {
        self.bad_match.get_or_insert((matched, self.now));
        self.matches.clear();
    }
}
