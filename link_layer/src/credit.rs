//! Credits for each virtual channel. Counts are cumulative, so a later one makes up for a lost one.

use std::collections::VecDeque;

use nvlsim_rtl_model::Time;

use crate::{MAX_VCS, header};

/// The credits that `flits` take, when one stands for `1 << shift` flits.
#[inline]
fn credits_for(flits: u16, shift: u32) -> u32 {
    (u32::from(flits) + (1 << shift) - 1) >> shift
}

/// The sender's view of the far receive buffers.
#[derive(Debug)]
pub(crate) struct CreditsHeld {
    shift: u32,
    capacity: u32,
    spent: [u32; MAX_VCS],
    returned: [u32; MAX_VCS],
}

impl CreditsHeld {
    pub(crate) fn new(buffer_flits: u32, credit_flits: u32) -> Self {
        let shift = credit_flits.ilog2();
        Self { shift, capacity: buffer_flits >> shift, spent: [0; MAX_VCS], returned: [0; MAX_VCS] }
    }

    /// The credits that stand for packets on the wire or in the far buffer, or on their way back.
    #[inline]
    pub(crate) fn outstanding(&self, vc: u8) -> u32 {
        let vc = usize::from(vc) % MAX_VCS;
        self.spent[vc].wrapping_sub(self.returned[vc])
    }

    #[inline]
    pub(crate) fn covers(&self, vc: u8, flits: u16) -> bool {
        self.outstanding(vc) + credits_for(flits, self.shift) <= self.capacity
    }

    #[inline]
    pub(crate) fn spend(&mut self, vc: u8, flits: u16) {
        let spent = &mut self.spent[usize::from(vc) % MAX_VCS];
        *spent = spent.wrapping_add(credits_for(flits, self.shift));
    }

    #[inline]
    pub(crate) fn update(&mut self, vc: u8, returned: u32) {
        self.returned[usize::from(vc) % MAX_VCS] = returned;
        assert!(self.outstanding(vc) <= self.capacity, "more credits came back than were spent");
    }
}

/// The receiver's buffer occupancy, and the credits that it owes.
///
/// A header has room for one channel's count, so channels with news take turns.
#[derive(Debug)]
pub(crate) struct CreditsOwed {
    shift: u32,
    capacity: u32,
    delay: Time,
    occupied: [u32; MAX_VCS],
    freed: [u32; MAX_VCS],
    announced: [u32; MAX_VCS],
    /// A bit for each channel whose `freed` is ahead of its `announced`.
    news: u8,
    /// The channel that the latest header speaks of.
    turn: u8,
    /// How much further that header's count may go; `None` while any channel may take the header.
    headroom: Option<u32>,
    delayed: VecDeque<(Time, u8, u32)>,
}

impl CreditsOwed {
    pub(crate) fn new(buffer_flits: u32, credit_flits: u32, delay: Time) -> Self {
        let shift = credit_flits.ilog2();
        Self {
            shift,
            capacity: buffer_flits >> shift,
            delay,
            occupied: [0; MAX_VCS],
            freed: [0; MAX_VCS],
            announced: [0; MAX_VCS],
            news: 0,
            turn: 0,
            headroom: None,
            delayed: VecDeque::new(),
        }
    }

    #[inline]
    pub(crate) fn occupy(&mut self, vc: u8, flits: u16) {
        let occupied = &mut self.occupied[usize::from(vc) % MAX_VCS];
        *occupied += credits_for(flits, self.shift);
        assert!(*occupied <= self.capacity, "a packet arrived without credits");
    }

    /// Frees a packet's space. Returns when its credits mature, if that is later than now.
    #[inline]
    pub(crate) fn release(&mut self, now: Time, vc: u8, flits: u16) -> Time {
        let credits = credits_for(flits, self.shift);
        let occupied = &mut self.occupied[usize::from(vc) % MAX_VCS];
        *occupied = occupied.checked_sub(credits).expect("more was released than received");
        if self.delay == Time::ZERO {
            self.free(vc, credits);
            return Time::NEVER;
        }
        self.delayed.push_back((now + self.delay, vc, credits));
        now + self.delay
    }

    /// Frees the delayed credits that are due, and returns when the next will be.
    pub(crate) fn mature(&mut self, now: Time) -> Time {
        while let Some(&(due, vc, credits)) = self.delayed.front() {
            if due > now {
                return due;
            }
            self.free(vc, credits);
            self.delayed.pop_front();
        }
        Time::NEVER
    }

    #[inline]
    fn free(&mut self, vc: u8, credits: u32) {
        let vc = usize::from(vc) % MAX_VCS;
        self.freed[vc] = self.freed[vc].wrapping_add(credits);
        self.news |= 1 << vc;
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.news != 0
    }

    #[inline]
    pub(crate) fn start_header(&mut self) {
        self.headroom = None;
    }

    /// Puts as much news in the current header as fits, and says whether there was any.
    #[inline]
    pub(crate) fn fill_header(&mut self) -> bool {
        if self.news == 0 {
            return false;
        }
        let headroom = self.headroom.unwrap_or_else(|| {
            let next = u32::from(self.turn) + 1;
            self.turn =
                ((next + self.news.rotate_right(next).trailing_zeros()) % MAX_VCS as u32) as u8;
            // A packet's header holds only the count's low bits, which must not lap the receiver.
            header::CREDITS.max() as u32
        });
        let vc = usize::from(self.turn) % MAX_VCS;
        let owed = self.freed[vc].wrapping_sub(self.announced[vc]);
        let step = owed.min(headroom);
        self.announced[vc] = self.announced[vc].wrapping_add(step);
        self.headroom = Some(headroom - step);
        self.news &= !(u8::from(step == owed) << vc);
        step > 0
    }

    /// Gives an idle header, which holds a whole count, to `vc`.
    pub(crate) fn refresh(&mut self, vc: u8) {
        self.turn = vc;
        self.announced[usize::from(vc)] = self.freed[usize::from(vc)];
        self.news &= !(1 << vc);
    }

    /// The channel and count in the current header.
    #[inline]
    pub(crate) fn in_header(&self) -> (u8, u32) {
        (self.turn, self.announced[usize::from(self.turn) % MAX_VCS])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_wrap() {
        let mut held = CreditsHeld::new(32, 1);
        (held.spent[0], held.returned[0]) = (u32::MAX - 3, u32::MAX - 3);
        held.spend(0, 17);
        assert!(held.covers(0, 15) && !held.covers(0, 16));
        held.update(0, 13);
        assert!(held.covers(0, 32));
    }

    #[test]
    fn a_packet_takes_whole_credits() {
        let mut held = CreditsHeld::new(32, 4);
        held.spend(1, 17);
        assert!(held.covers(1, 12) && !held.covers(1, 13) && held.covers(0, 32));
    }

    #[test]
    fn channels_take_turns_and_a_header_moves_a_count_by_at_most_255() {
        let mut owed = CreditsOwed::new(1024, 1, Time::ZERO);
        for (vc, flits) in [(1, 300), (0, 5)] {
            owed.occupy(vc, flits);
            owed.release(Time::ZERO, vc, flits);
        }
        let mut headers = Vec::new();
        while owed.has_news() {
            owed.start_header();
            assert!(owed.fill_header());
            assert!(!owed.fill_header());
            headers.push(owed.in_header());
        }
        assert_eq!(headers, [(1, 255), (0, 5), (1, 300)]);
    }
}
