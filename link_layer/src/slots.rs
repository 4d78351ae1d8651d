//! The flit slots of one direction: which are taken, and why the others went empty.

use std::hint::select_unpredictable;

use nvlsim_rtl_model::Time;

use crate::SlotTiming;

/// Why a link's slots are going empty. Each empty slot is charged to exactly one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stall {
    /// There is nothing to send.
    Idle,
    /// The far buffer has no room.
    Credits,
    /// The replay buffer has no room, or the sequence numbers have run out.
    ReplayBuffer,
    /// The link is training, recovering or waking.
    LinkState,
}

#[derive(Debug)]
pub(crate) struct Slots {
    pub(crate) timing: SlotTiming,
    /// The first slot that nothing has taken. It holds a header.
    pub(crate) free: u64,
    pub(crate) stall: Stall,
    ledger: Box<Ledger>,
}

#[derive(Debug, Default)]
struct Ledger {
    /// The empty slots for each [`Stall`], up to `since`. Idle ones are worked out from the rest.
    empty: [u64; 4],
    since: u64,
    /// What must be added to a slot's number to count those of the link's earlier widths too.
    offset: u64,
}

impl Slots {
    pub(crate) fn new(timing: SlotTiming) -> Self {
        Self { timing, free: 0, stall: Stall::Idle, ledger: Box::default() }
    }

    /// Changes to the slots of another width.
    pub(crate) fn retime(&mut self, now: Time, timing: SlotTiming) {
        self.set_stall(now, self.stall);
        let elapsed = self.elapsed(now);
        self.free = timing.slots.cycle_from(now.max(self.busy_until()));
        self.timing = timing;
        (self.ledger.since, self.ledger.offset) = (self.free, elapsed.wrapping_sub(self.free));
    }

    #[inline(always)]
    pub(crate) fn start_of(&self, slot: u64) -> Time {
        self.timing.slots.edge(slot)
    }

    /// When the last flit that the wire has taken will have left.
    #[inline(always)]
    pub(crate) fn busy_until(&self) -> Time {
        self.start_of(self.free)
    }

    /// The slot of the first header that can still be filled in.
    #[inline(always)]
    pub(crate) fn next_header(&self, now: Time) -> u64 {
        let slot = self.timing.slots.cycle_from(now);
        // The wire is as often busy as not, and the compiler would make a plain `max` a branch.
        select_unpredictable(self.free.wrapping_sub(slot).cast_signed() >= 0, self.free, slot)
    }

    /// Takes the next `flits` slots, and returns the first.
    #[inline(always)]
    pub(crate) fn occupy(&mut self, now: Time, flits: u32) -> u64 {
        if self.stall != Stall::Idle {
            self.set_stall(now, self.stall);
            self.ledger.since += u64::from(flits);
        }
        let first = self.next_header(now);
        self.free = first + u64::from(flits);
        first
    }

    /// Charges the empty slots from now on to `stall`.
    #[cold]
    pub(crate) fn set_stall(&mut self, now: Time, stall: Stall) {
        let from = self.next_header(now);
        self.ledger.empty[self.stall as usize] += from - self.ledger.since;
        (self.ledger.since, self.stall) = (from, stall);
    }

    /// The slots that have gone by or been taken.
    pub(crate) fn elapsed(&self, now: Time) -> u64 {
        self.next_header(now).wrapping_add(self.ledger.offset)
    }

    /// The slots before `now` that went empty for a reason other than [`Stall::Idle`].
    pub(crate) fn stalled(&self, now: Time, stall: Stall) -> u64 {
        let open = if stall == self.stall { self.next_header(now) - self.ledger.since } else { 0 };
        self.ledger.empty[stall as usize] + open
    }
}
