//! The escape from starvation.
//!
//! Connections last for a packet, so an input and an output may never be free on the same cycle.
//! Priority or an unfair allocator can also pass a packet over for ever. A periodic check therefore
//! gives a *claim* to each packet that has been at the head of its queue since the check before.
//!
//! Once its output is free and has room for it, the oldest claim holds that output and its input,
//! and the allocator is offered only that pair for them. A claim without credits holds nothing, so
//! one channel never waits for another's credits and the escape cannot cause a deadlock.

use std::collections::{BTreeMap, VecDeque};

use nvlsim_rtl_model::{Clock, Time};

use super::{Crossbar, Outputs, Room};
use crate::ports::Mask;

#[derive(Clone, Copy)]
struct Claim {
    /// Older claims have lower numbers.
    number: u64,
    row: usize,
    vc: u8,
    output: usize,
    flits: u16,
}

pub(super) struct Escape {
    /// Zero while it rests.
    next_check: Time,
    /// Whether the latest check ended a rest.
    has_rested: bool,
    checks: Clock,
    /// The claims on each output and channel, oldest first. No list is empty.
    claims: BTreeMap<(usize, u8), VecDeque<Claim>>,
    made: u64,
    pub(super) served: u64,
}

impl Escape {
    pub(super) fn new(limit_cycles: u64, clock: Clock) -> Self {
        let checks = Clock::new(clock.period().saturating_mul(limit_cycles.max(1)));
        Self {
            next_check: Time::ZERO,
            has_rested: false,
            checks,
            claims: BTreeMap::new(),
            made: 0,
            served: 0,
        }
    }

    #[inline(always)]
    pub(super) fn is_check_due(&self, now: Time) -> bool {
        now >= self.next_check
    }

    #[inline(always)]
    pub(super) fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Ends the claim, if any, of a packet that has been matched.
    #[cold]
    pub(super) fn settle(&mut self, row: usize, vc: u8, output: usize) {
        let Some(claims) = self.claims.get_mut(&(output, vc)) else { return };
        if let Some(place) = claims.iter().position(|claim| claim.row == row) {
            claims.remove(place);
            self.served += 1;
        }
        if claims.is_empty() {
            self.claims.remove(&(output, vc));
        }
    }
}

impl<const W: usize> Crossbar<W> {
    /// Gives claims to the packets that are overdue.
    #[cold]
    pub(super) fn check_for_starvation(&mut self) {
        let escape = &mut self.escape;
        self.buffers.mark_heads(|row, vc, output, flits| {
            let claims = escape.claims.entry((output, vc)).or_default();
            if claims.iter().all(|claim| claim.row != row) {
                claims.push_back(Claim { number: escape.made, row, vc, output, flits });
                escape.made += 1;
            }
        });
        escape.has_rested = escape.next_check == Time::ZERO;
        escape.next_check = escape.checks.edge(escape.checks.cycles_in(self.now) + 1);
    }

    /// When it must be woken for the next check. With nothing queued it rests, so that an idle switch
    /// costs nothing: the next cycle that it is woken for makes an empty check, and plans the next.
    #[cold]
    pub(crate) fn plan_check(&mut self) -> Time {
        if self.escape.has_rested || !self.buffers.requested.is_empty() {
            return self.escape.next_check;
        }
        self.escape.next_check = Time::ZERO;
        Time::NEVER
    }

    /// Offers the pairs that claims hold, and the usual requests among all other ports.
    #[cold]
    pub(super) fn offer_with_claims(&mut self, links: &mut impl Outputs) {
        if let Some(arbiter) = &self.arbiter {
            self.escape.claims.retain(|&(output, vc), _| {
                let above = arbiter.entitled_to_starve(vc);
                above == 0 || self.buffers.channels_of(output, !Mask::EMPTY) & above == 0
            });
        }
        let mut claims: Vec<Claim> = self.escape.claims.values().map(|list| list[0]).collect();
        claims.sort_by_key(|claim| claim.number);
        let (mut inputs, mut outputs) = (self.free_inputs, self.free_outputs);
        claims.retain(|&Claim { row, vc, output, flits, .. }| {
            if !outputs.contains(output) || !matches!(links.room(output, 1 << vc, flits), Room::All)
            {
                return false;
            }
            let is_ready = inputs.contains(row);
            self.offers[output].inputs = Mask::EMPTY;
            outputs.remove(output);
            inputs.remove(row);
            is_ready
        });

        self.offer(links, inputs, outputs);
        for Claim { row, vc, output, .. } in claims {
            let offer = &mut self.offers[output];
            offer.vcs = 1 << vc;
            offer.inputs.insert(row);
            if let Some(arbiter) = &self.arbiter {
                self.requests.set_class(output, arbiter.choose(output, offer.vcs, vc).number);
            }
            self.requests.insert(row, output);
        }
        // A hold lasts only while its link has room, which is asked again on the next cycle.
        self.look_at(self.free_outputs & !outputs);
    }
}
