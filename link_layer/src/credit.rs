//! Credits for each virtual channel. Counts are cumulative, so a later one makes up for a lost one.

use std::hint::select_unpredictable;

use crate::{MAX_VCS, header};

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

    pub(crate) fn in_buffer(self, flits: u32) -> u32 {
        flits >> self.shift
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
    capacity: u32,
    /// For each channel, the credits ever spent and ever returned.
    counts: [(u32, u32); MAX_VCS],
}

impl CreditsHeld {
    pub(crate) fn new(capacity: u32) -> Self {
        Self { capacity, counts: [(0, 0); MAX_VCS] }
    }

    /// Takes every credit as returned, on a link that is down.
    pub(crate) fn refill(&mut self) {
        self.counts = [(0, 0); MAX_VCS];
    }

    /// Holds no credit until a newly connected receiver announces its space.
    pub(crate) fn drain(&mut self, vcs: usize) {
        self.refill();
        self.counts[..vcs].fill((self.capacity, 0));
    }

    pub(crate) fn are_all_back(&self) -> bool {
        self.counts.iter().all(|(spent, returned)| spent == returned)
    }

    #[inline(always)]
    pub(crate) fn covers(&self, vc: u8, credits: u32) -> bool {
        let (spent, returned) = self.counts[lane(vc)];
        spent.wrapping_sub(returned).wrapping_add(credits) <= self.capacity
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
        debug_assert!(self.covers(vc, 0), "more credits came back than were spent");
    }
}

/// A packet's header holds only a count's low bits, so one header may not move it further than this.
const HEADER_REACH: u32 = header::CREDITS.max() as u32;

#[derive(Clone, Copy, Debug)]
struct Channel {
    space: u32,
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
    channels: [Channel; MAX_VCS],
    waiting: Box<[u32; MAX_VCS]>,
}

impl CreditsOwed {
    pub(crate) fn new(capacity: u32) -> Self {
        Self {
            slot: u64::MAX,
            turn: 0,
            reach: 0,
            news: 0,
            channels: [Channel { space: capacity, announced: 0 }; MAX_VCS],
            waiting: Box::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn occupy(&mut self, vc: u8, credits: u32) {
        let space = &mut self.channels[lane(vc)].space;
        *space = space.checked_sub(credits).expect("a packet arrived without credits");
    }

    #[inline(always)]
    pub(crate) fn vacate(&mut self, vc: u8, credits: u32) {
        self.channels[lane(vc)].space += credits;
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
        let reach = select_unpredictable(is_fresh, HEADER_REACH, left);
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
        self.channels.iter_mut().for_each(|channel| channel.announced = channel.space);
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
            (self.slot, self.reach) = (slot, HEADER_REACH);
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
mod tests {
    use super::*;

    #[test]
    fn counts_wrap() {
        let mut held = CreditsHeld::new(32);
        held.counts[0] = (u32::MAX - 3, u32::MAX - 3);
        held.spend(0, 17);
        assert!(held.covers(0, 15) && !held.covers(0, 16));
        held.update(0, 13);
        assert!(held.are_all_back());
    }

    #[test]
    fn a_packet_takes_whole_credits() {
        let unit = CreditUnit::new(4);
        assert_eq!([1, 4, 5, 17].map(|flits| unit.for_packet(flits)), [1, 1, 2, 5]);
        assert_eq!(unit.in_buffer(19), 4);
    }

    #[test]
    fn channels_take_turns_and_a_header_moves_a_count_by_at_most_255() {
        let mut owed = CreditsOwed::new(1024);
        assert!(owed.announce(0, 1, 200));
        for (vc, credits) in [(0, 5), (1, 100)] {
            assert!(!owed.announce(0, vc, credits));
            owed.defer(vc, credits);
        }
        let headers = [0, 1, 2].map(|slot| {
            assert!(owed.fill_header(slot) && !owed.fill_header(slot));
            owed.in_header()
        });
        assert_eq!(headers, [(1, 255), (0, 5), (1, 300)]);
        assert!(!owed.has_news());
    }
}
