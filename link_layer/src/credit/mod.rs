//! Credits for each virtual channel. Counts are cumulative, so a later one makes up for a lost one.
//!
//! A shared pool has no count of its own. Whatever a channel holds beyond its reserve is in the
//! pool, so both ends work out the pool's use from the channels' counts.

use std::hint::select_unpredictable;

use crate::{Buffers, MAX_VCS};

/// Turns flits into credits, of which one stands for a power of two of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CreditUnit {
    shift: u8,
    spare: u32,
}

impl CreditUnit {
    pub(crate) fn new(flits: u32) -> Self {
        Self { shift: flits.ilog2() as u8, spare: flits - 1 }
    }

    /// A packet takes whole credits.
    #[inline(always)]
    pub(crate) fn for_packet(self, flits: u16) -> u32 {
        (u32::from(flits) + self.spare) >> self.shift
    }

    /// The whole credits in each channel's reserve, and in the pool.
    pub(crate) fn in_buffers(self, buffers: Buffers) -> (u32, u32) {
        (buffers.reserved_flits >> self.shift, buffers.shared_flits >> self.shift)
    }
}

#[inline(always)]
fn lane(vc: u8) -> usize {
    usize::from(vc) % MAX_VCS
}

/// The sender's view of the far receive buffers.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct CreditsHeld {
    reserve: u32,
    pool: u32,
    /// For each channel, the credits ever spent and ever returned.
    counts: [(u32, u32); MAX_VCS],
    /// A bit for each channel that may not use the pool.
    paused: u8,
}

impl CreditsHeld {
    pub(crate) fn new((reserve, pool): (u32, u32)) -> Self {
        Self { reserve, pool, counts: [(0, 0); MAX_VCS], paused: 0 }
    }

    /// Closes the pool to the channels that have a bit in `vcs`. With no reserve, that stops them.
    pub(crate) fn pause(&mut self, vcs: u8) {
        self.paused = vcs;
    }

    /// Takes every credit as returned, on a link that is down.
    pub(crate) fn refill(&mut self) {
        self.counts = [(0, 0); MAX_VCS];
    }

    /// Holds no credit until a newly connected receiver announces its space. Until every channel
    /// has been heard of, the pool may be in any one's hands.
    pub(crate) fn drain(&mut self, vcs: usize) {
        self.refill();
        self.counts[..vcs].fill((self.reserve + self.pool, 0));
    }

    /// The credits of `vc` ever spent and ever returned.
    pub(crate) fn counts(&self, vc: u8) -> (u32, u32) {
        self.counts[lane(vc)]
    }

    pub(crate) fn are_all_back(&self) -> bool {
        self.counts.iter().all(|(spent, returned)| spent == returned)
    }

    #[inline(always)]
    pub(crate) fn covers(&self, vc: u8, credits: u32) -> bool {
        self.outstanding(vc).wrapping_add(credits) <= self.reserve
            || self.pool > 0 && self.pool_covers(vc, credits)
    }

    #[inline(always)]
    fn outstanding(&self, vc: u8) -> u32 {
        let (spent, returned) = self.counts[lane(vc)];
        spent.wrapping_sub(returned)
    }

    /// The credits left of a channel's reserve.
    pub(crate) fn left(&self, vc: u8) -> u32 {
        self.reserve.saturating_sub(self.outstanding(vc))
    }

    pub(crate) fn left_in_pool(&self) -> u32 {
        let borrowed = |vc| self.outstanding(vc).saturating_sub(self.reserve);
        self.pool.saturating_sub((0..MAX_VCS as u8).map(borrowed).sum())
    }

    #[cold]
    fn pool_covers(&self, vc: u8, credits: u32) -> bool {
        let wanted = |each| self.outstanding(each) + if each == vc { credits } else { 0 };
        let borrowed = (0..MAX_VCS as u8).map(|each| wanted(each).saturating_sub(self.reserve));
        self.paused >> lane(vc) & 1 == 0 && borrowed.sum::<u32>() <= self.pool
    }

    #[inline(always)]
    pub(crate) fn spend(&mut self, vc: u8, credits: u32) {
        debug_assert!(self.covers(vc, credits), "a packet was sent without credits");
        let (spent, _) = &mut self.counts[lane(vc)];
        *spent = spent.wrapping_add(credits);
    }

    #[inline(always)]
    pub(crate) fn update(&mut self, vc: u8, returned: u32) {
        self.counts[lane(vc)].1 = returned;
        debug_assert!(
            self.outstanding(vc) <= self.reserve + self.pool,
            "more credits came back than were spent"
        );
    }
}

#[derive(Clone, Copy, Debug)]
struct Channel {
    /// What is left of its reserve. Below zero, it has borrowed from the pool.
    space: i32,
    announced: u32,
}

/// The receiver's free buffer space, and the credits that it owes.
///
/// A header has room for one channel's count, so channels with news take turns.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct CreditsOwed {
    /// The slot of the latest header that was given a count, whose channel that is, and how much
    /// further the count may go in it.
    slot: u64,
    reach: u32,
    turn: u8,
    /// A bit for each channel with credits `waiting` for a header.
    news: u8,
    /// A packet's header holds only a count's low bits, so one header may not move it further than this.
    header_reach: u16,
    channels: [Channel; MAX_VCS],
    waiting: Box<[u32; MAX_VCS]>,
    reserve: u32,
    pool: u32,
}

impl CreditsOwed {
    pub(crate) fn new((reserve, pool): (u32, u32)) -> Self {
        Self {
            slot: u64::MAX,
            turn: 0,
            reach: 0,
            news: 0,
            header_reach: u8::MAX.into(),
            channels: [Channel { space: reserve.cast_signed(), announced: 0 }; MAX_VCS],
            waiting: Box::default(),
            reserve,
            pool,
        }
    }

    /// For headers whose `credits` field holds at most `header_reach`.
    pub(crate) fn reaching(self, header_reach: u16) -> Self {
        Self { header_reach, ..self }
    }

    #[inline(always)]
    pub(crate) fn occupy(&mut self, vc: u8, credits: u32) {
        let space = &mut self.channels[lane(vc)].space;
        *space -= credits.cast_signed();
        if *space < 0 {
            self.check_pool();
        }
    }

    #[cold]
    fn check_pool(&self) {
        assert!(self.borrowed() <= self.pool, "a packet arrived without credits");
    }

    fn borrowed(&self) -> u32 {
        self.channels.iter().map(|channel| channel.space.min(0).unsigned_abs()).sum()
    }

    /// The credits of the pool that are in use, and those that are free.
    pub(crate) fn pool(&self) -> (u32, u32) {
        (self.borrowed(), self.pool - self.borrowed())
    }

    /// The credits that a channel has in use, the pool's included, and those free in its reserve.
    pub(crate) fn channel(&self, vc: u8) -> (u32, u32) {
        let space = self.channels[lane(vc)].space;
        (self.reserve.wrapping_sub(space.cast_unsigned()), space.max(0).cast_unsigned())
    }

    #[inline(always)]
    pub(crate) fn vacate(&mut self, vc: u8, credits: u32) {
        self.channels[lane(vc)].space += credits.cast_signed();
    }

    #[inline(always)]
    pub(crate) fn has_news(&self) -> bool {
        self.news != 0
    }

    /// Puts credits in the header of `slot` if nothing stands in their way, and says whether it did.
    #[inline(always)]
    pub(crate) fn announce(&mut self, slot: u64, vc: u8, credits: u32) -> bool {
        let is_fresh = slot != self.slot;
        // How far the count may go. A header that has another channel's count has no room.
        let left = select_unpredictable(vc == self.turn, self.reach, 0);
        let reach = select_unpredictable(is_fresh, self.header_reach.into(), left);
        let fits = self.news == 0 && credits <= reach;
        if fits {
            (self.slot, self.turn, self.reach) = (slot, vc, reach - credits);
            self.channels[lane(vc)].announced =
                self.channels[lane(vc)].announced.wrapping_add(credits);
        }
        fits
    }

    /// Owes a newly connected sender all the free space, which the next refresh announces.
    pub(crate) fn reset(&mut self) {
        for channel in &mut self.channels {
            channel.announced = self.pool.wrapping_add_signed(channel.space);
        }
        (*self.waiting, self.news, self.slot) = ([0; MAX_VCS], 0, u64::MAX);
    }

    /// Keeps credits for a later header.
    pub(crate) fn defer(&mut self, vc: u8, credits: u32) {
        self.waiting[lane(vc)] += credits;
        self.news |= 1 << vc;
    }

    /// Puts as many deferred credits in the header of `slot` as fit, and says whether any did.
    pub(crate) fn fill_header(&mut self, slot: u64) -> bool {
        if self.news != 0 && slot != self.slot {
            let next = u32::from(self.turn) + 1;
            self.turn =
                ((next + self.news.rotate_right(next).trailing_zeros()) % MAX_VCS as u32) as u8;
            (self.slot, self.reach) = (slot, self.header_reach.into());
        }
        let step = self.waiting[lane(self.turn)].min(self.reach);
        self.reach -= step;
        self.hand_over(step);
        step > 0
    }

    /// Gives an idle header, which holds a whole count, to `vc`.
    pub(crate) fn refresh(&mut self, vc: u8) {
        self.turn = vc;
        self.hand_over(self.waiting[lane(vc)]);
    }

    fn hand_over(&mut self, credits: u32) {
        let vc = lane(self.turn);
        self.channels[vc].announced = self.channels[vc].announced.wrapping_add(credits);
        self.waiting[vc] -= credits;
        self.news &= !(u8::from(self.waiting[vc] == 0) << vc);
    }

    /// The channel and count in the latest header.
    #[inline(always)]
    pub(crate) fn in_header(&self) -> (u8, u32) {
        (self.turn, self.channels[lane(self.turn)].announced)
    }
}

#[cfg(test)]
mod tests;
