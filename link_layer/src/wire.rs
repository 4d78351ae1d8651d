//! One direction of a link: its flit slots, when they arrive, and what errors do to them.
//!
//! The sender owns the wire. It knows every error ahead, so it can work out what the receiver's
//! CRC will find. It sends that finding as a frame, and drops what the receiver would discard.

use std::hint::select_unpredictable;

use nvlsim_rtl_model::{Clock, Random, Time};

use crate::noise::{Noise, Verdict};
use crate::{Control, Frame, Line, LinkParams, Packet, Status};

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
}

impl Stall {
    const COUNT: usize = 3;
}

#[derive(Debug)]
pub(crate) struct Wire {
    slots: Clock,
    /// From the start of a slot to its arrival.
    flight: Time,
    /// The first slot that nothing has taken. It holds a header.
    free: u64,
    /// Slots before this one arrive as they were sent.
    clean_until: u64,
    /// The last status that got through, as a note.
    heard: u64,
    stall: Stall,
    /// The receiver has lost framing, and will see no error until a replay restores it.
    unframed: bool,
    noise: Box<Noise>,
    stalls: Box<Stalls>,
}

/// The slots that went empty for each reason but [`Stall::Idle`], which has the rest.
#[derive(Debug, Default)]
struct Stalls {
    empty: [u64; Stall::COUNT],
    /// The first slot of the present stall that is not yet counted.
    since: u64,
}

impl Wire {
    pub(crate) fn new(params: &LinkParams, random: Random) -> Self {
        let noise = Box::new(Noise::new(params.errors.ber, params.flit_bytes, random));
        Self {
            slots: Clock::new(params.flit_time()),
            flight: params.flit_time() + params.latency,
            free: 0,
            clean_until: noise.next_slot(),
            heard: Status::default().to_note(),
            stall: Stall::Idle,
            unframed: false,
            noise,
            stalls: Box::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn start_of(&self, slot: u64) -> Time {
        self.slots.edge(slot)
    }

    /// When the receiver has all of `slot`.
    #[inline(always)]
    fn arrival(&self, slot: u64) -> Time {
        self.start_of(slot) + self.flight
    }

    /// When the last flit that the wire has taken will have left.
    #[inline(always)]
    pub(crate) fn busy_until(&self) -> Time {
        self.start_of(self.free)
    }

    /// The slot of the first header that can still be filled in.
    #[inline(always)]
    pub(crate) fn next_header(&self, now: Time) -> u64 {
        let slot = self.slots.cycle_from(now);
        // The wire is as often busy as not, and the compiler would make a plain `max` a branch.
        select_unpredictable(self.free.wrapping_sub(slot).cast_signed() >= 0, self.free, slot)
    }

    /// Takes the next `flits` slots, and returns the first.
    #[inline(always)]
    pub(crate) fn occupy(&mut self, now: Time, flits: u16) -> u64 {
        if self.stall != Stall::Idle {
            self.set_stall(now, self.stall);
            self.stalls.since += u64::from(flits);
        }
        let first = self.next_header(now);
        self.free = first + u64::from(flits);
        first
    }

    /// Charges the empty slots from now on to `stall`.
    #[cold]
    pub(crate) fn set_stall(&mut self, now: Time, stall: Stall) {
        let from = self.next_header(now);
        self.stalls.empty[self.stall as usize] += from - self.stalls.since;
        (self.stalls.since, self.stall) = (from, stall);
    }

    #[inline(always)]
    pub(crate) fn end_stall(&mut self) {
        self.stall = Stall::Idle;
    }

    pub(crate) fn stall(&self) -> Stall {
        self.stall
    }

    /// The slots before `now` that went empty for a reason other than [`Stall::Idle`].
    pub(crate) fn stalled_slots(&self, now: Time, stall: Stall) -> u64 {
        let open = if stall == self.stall { self.next_header(now) - self.stalls.since } else { 0 };
        self.stalls.empty[stall as usize] + open
    }

    /// Sends a packet. Its payload is released by the header that follows it, idle or not.
    #[inline(always)]
    pub(crate) fn send_packet(&mut self, now: Time, packet: Packet, line: &mut impl Line) {
        let header = self.occupy(now, packet.flits());
        let release = if packet.flits() == 1 { header } else { self.free };
        if release < self.clean_until || self.disturb(header, release, line) {
            line.put(self.arrival(release), Frame::Packet(packet));
        }
    }

    /// Sends a status in the header of `slot`, which need not be taken.
    #[inline(always)]
    pub(crate) fn send_status(&mut self, slot: u64, status: Status, line: &mut impl Line) {
        if slot < self.clean_until || self.disturb(slot, slot, line) {
            self.heard = status.to_note();
            line.put_status(self.arrival(slot), status);
        }
    }

    /// Sends an idle header and then a control header, whose CRC thus covers no payload. A receiver
    /// can recognise it without framing, and takes its acknowledgement.
    pub(crate) fn send_control(
        &mut self,
        now: Time,
        control: Control,
        ack: u16,
        line: &mut impl Line,
    ) {
        let slot = self.occupy(now, 2) + 1;
        self.disturb(slot - 1, slot - 1, line);
        let verdict = self.noise.check(slot..=slot);
        self.report(slot, verdict, line);
        if verdict != Verdict::Detected {
            self.unframed &= !matches!(control, Control::ReplayStart(_));
            let status = Status { ack, ..Status::from_note(self.heard) };
            self.heard = status.to_note();
            line.put_status(self.arrival(slot), status);
            line.put(self.arrival(slot), Frame::Control(control));
        }
        self.look_ahead();
    }

    /// Reports errors in the idle slots that have gone by.
    pub(crate) fn advance(&mut self, now: Time, line: &mut impl Line) {
        if self.deadline() <= now {
            let last = self.slots.cycle_from(now) - 1;
            self.disturb(last, last, line);
        }
    }

    /// When an idle slot with an error in it will have gone by.
    pub(crate) fn deadline(&self) -> Time {
        let time = self.slots.period().saturating_mul(self.noise.next_slot());
        if self.unframed || time >= Time::HORIZON { Time::NEVER } else { time + Time::INSTANT }
    }

    /// Checks the lone headers up to `header`, then the payload after it with the header `release`.
    /// Says whether the receiver still has framing after them.
    #[cold]
    fn disturb(&mut self, header: u64, release: u64, line: &mut impl Line) -> bool {
        while !self.unframed && self.noise.next_slot() <= release {
            let hit = self.noise.next_slot();
            let slots = if hit <= header { hit..=hit } else { header + 1..=release };
            let verdict = self.noise.check(slots.clone());
            self.report(*slots.end(), verdict, line);
        }
        self.noise.skip_through(release);
        self.look_ahead();
        !self.unframed
    }

    fn look_ahead(&mut self) {
        self.clean_until = if self.unframed { 0 } else { self.noise.next_slot() };
    }

    fn report(&mut self, header: u64, verdict: Verdict, line: &mut impl Line) {
        match verdict {
            Verdict::Detected if !self.unframed => {
                self.unframed = true;
                line.put(self.arrival(header), Frame::Control(Control::CrcError(0)));
            }
            Verdict::Escaped => line.put(self.arrival(header), Frame::Control(Control::Escape)),
            Verdict::Clean | Verdict::Detected => {}
        }
    }
}
