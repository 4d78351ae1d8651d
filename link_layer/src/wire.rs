//! One direction of a link: its flit slots, when they arrive, and what errors do to them.
//!
//! The sender owns the wire. It knows every error ahead, so it can work out what the receiver's
//! CRC will find, and send that finding as a frame in its place among the others.

use nvlsim_rtl_model::{Clock, Random, Time};

use crate::noise::{Noise, Verdict};
use crate::{Frame, Line, LinkParams, Packet};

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
    /// A packet waits, and the crossbar has not matched it.
    Allocation,
}

impl Stall {
    const COUNT: usize = 4;
}

#[derive(Debug)]
pub(crate) struct Wire {
    slots: Clock,
    /// From the start of a slot to its arrival.
    flight: Time,
    /// The first slot that nothing has taken. It holds a header.
    free: u64,
    /// A copy of the noise's next slot, kept here with the other fields that every packet reads.
    next_error: u64,
    /// Slots before this one are taken, or counted in `empty`.
    charged: u64,
    stall: Stall,
    empty: [u64; Stall::COUNT],
    /// The receiver has lost framing, and will see no error until a replay restores it.
    unframed: bool,
    noise: Box<Noise>,
}

impl Wire {
    pub(crate) fn new(params: &LinkParams, random: Random) -> Self {
        let noise = Box::new(Noise::new(params.ber, params.flit_bytes, random));
        Self {
            slots: Clock::new(params.flit_time),
            flight: params.flit_time + params.latency,
            free: 0,
            next_error: noise.next_slot(),
            charged: 0,
            stall: Stall::Idle,
            empty: [0; Stall::COUNT],
            unframed: false,
            noise,
        }
    }

    #[inline]
    pub(crate) fn start_of(&self, slot: u64) -> Time {
        self.slots.edge(slot)
    }

    /// When the receiver has all of `slot`.
    #[inline]
    fn arrival(&self, slot: u64) -> Time {
        self.start_of(slot) + self.flight
    }

    /// When the last flit that the wire has taken will have left.
    #[inline]
    pub(crate) fn busy_until(&self) -> Time {
        self.start_of(self.free)
    }

    /// The slot of the first header that can still be filled in.
    #[inline]
    pub(crate) fn next_header(&self, now: Time) -> u64 {
        self.free.max(self.slots.cycle_from(now))
    }

    /// Takes the next `flits` slots, and returns the first.
    #[inline]
    pub(crate) fn occupy(&mut self, now: Time, flits: u16) -> u64 {
        let first = self.next_header(now);
        self.empty[self.stall as usize] += first - self.charged;
        self.free = first + u64::from(flits);
        self.charged = self.free;
        first
    }

    /// Charges the empty slots from now on to `stall`.
    #[inline]
    pub(crate) fn set_stall(&mut self, now: Time, stall: Stall) {
        if stall != self.stall {
            let from = self.next_header(now);
            self.empty[self.stall as usize] += from - self.charged;
            (self.charged, self.stall) = (from, stall);
        }
    }

    #[inline]
    pub(crate) fn end_stall(&mut self) {
        self.stall = Stall::Idle;
    }

    pub(crate) fn stall(&self) -> Stall {
        self.stall
    }

    /// The slots before `now` that went empty for `stall`.
    pub(crate) fn empty_slots(&self, now: Time, stall: Stall) -> u64 {
        let open = self.slots.cycle_from(now).saturating_sub(self.charged);
        self.empty[stall as usize] + if stall == self.stall { open } else { 0 }
    }

    /// Sends a packet. Its payload is released by the header that follows it, idle or not.
    #[inline]
    pub(crate) fn send_packet(&mut self, now: Time, packet: Packet, line: &mut impl Line) {
        let header = self.occupy(now, packet.flits);
        let release = if packet.flits == 1 { header } else { self.free };
        if self.next_error <= release {
            self.disturb(header, release, line);
        }
        line.put(self.arrival(release), Frame::Packet(packet));
    }

    /// Sends news in the header of `slot`, which need not be taken.
    #[inline]
    pub(crate) fn send_in_header(&mut self, slot: u64, frame: Frame, line: &mut impl Line) {
        if self.next_error <= slot {
            self.disturb(slot, slot, line);
        }
        line.put(self.arrival(slot), frame);
    }

    /// Sends an idle header and then a control header, whose CRC thus covers no payload. A receiver
    /// can recognise it without framing.
    pub(crate) fn send_control(&mut self, now: Time, frame: Frame, line: &mut impl Line) {
        let slot = self.occupy(now, 2) + 1;
        self.disturb(slot - 1, slot - 1, line);
        let verdict = self.noise.check(slot..=slot);
        self.report(slot, verdict, line);
        if verdict != Verdict::Detected {
            self.unframed &= !matches!(frame, Frame::ReplayStart { .. });
            line.put(self.arrival(slot), frame);
        }
    }

    /// Reports errors in the idle slots that have gone by.
    pub(crate) fn advance(&mut self, now: Time, line: &mut impl Line) {
        if let Some(last) = self.slots.cycle_from(now).checked_sub(1)
            && self.deadline() <= now
        {
            self.disturb(last, last, line);
        }
    }

    /// When an idle slot with an error in it will have gone by.
    pub(crate) fn deadline(&self) -> Time {
        if self.unframed {
            return Time::NEVER;
        }
        self.slots.period().saturating_mul(self.next_error).saturating_add(Time::INSTANT)
    }

    /// Checks the lone headers up to `header`, then the payload after it with the header `release`.
    #[cold]
    fn disturb(&mut self, header: u64, release: u64, line: &mut impl Line) {
        while !self.unframed && self.next_error <= release {
            let hit = self.next_error;
            let slots = if hit <= header { hit..=hit } else { header + 1..=release };
            let verdict = self.noise.check(slots.clone());
            self.report(*slots.end(), verdict, line);
        }
        self.noise.skip_through(release);
        self.next_error = self.noise.next_slot();
    }

    fn report(&mut self, header: u64, verdict: Verdict, line: &mut impl Line) {
        self.next_error = self.noise.next_slot();
        match verdict {
            Verdict::Detected if !self.unframed => {
                self.unframed = true;
                line.put(self.arrival(header), Frame::CrcError);
            }
            Verdict::Escaped => line.put(self.arrival(header), Frame::Escape),
            Verdict::Clean | Verdict::Detected => {}
        }
    }
}
