//! Priority flow control: a receiver pauses a virtual channel, in place of granting it credits.
//!
//! A channel that holds more than XOFF is paused, and goes on once it has drained to XON. The rest
//! of its buffer is headroom, for what arrives until the pause takes effect. A pause lasts until it
//! is lifted: its time in quanta, and the frames that would renew it, are left out.

use nvlsim_rtl_model::{Clock, Counters, Stopwatch, Time};

use super::LinkLayer;
use crate::{Control, Frame, Line, LinkParams, MAX_VCS};

/// The thresholds of priority flow control, for each virtual channel of a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pfc {
    /// With more than this in its buffer, it pauses the sender.
    pub xoff_bytes: u32,
    /// With no more than this, it lets the sender go on.
    pub xon_bytes: u32,
}

impl Pfc {
    /// The shortest Ethernet frame, with its preamble and gap.
    const FRAME_BYTES: u32 = 84;

    /// Pauses above `xoff_bytes`, and goes on at `xon_bytes`.
    pub fn new(xoff_bytes: u32, xon_bytes: u32) -> Self {
        Self { xoff_bytes, xon_bytes }
    }

    /// The flits that can arrive beyond XOFF, on a link whose longest packet takes `longest` slots
    /// and whose ends take packets up to `lead` ahead of the wire.
    ///
    /// One packet crosses the threshold. The pause waits for its own wire, behind a frame of each
    /// channel, and crosses the link. What the sender has taken by then crosses it too.
    pub fn headroom_flits(link: &LinkParams, longest: u32, lead: Time) -> u32 {
        let slots = |time: Time| time.as_fs().div_ceil(link.flit_time().as_fs()) as u32;
        let frames = (link.vcs as u32 + 1) * Self::FRAME_BYTES.div_ceil(link.flit_bytes);
        longest + 2 * (slots(lead) + longest + slots(link.latency) + 1) + frames
    }
}

#[derive(Debug)]
pub(super) struct Pauses {
    thresholds: Pfc,
    buffer_flits: u32,
    /// A bit for each channel that this end has paused.
    asked: u8,
    sent: u64,
    /// The most that any channel has held.
    peak_flits: u32,
    /// When a channel's buffer first overflowed.
    overflow: Option<(Time, u8)>,
    /// Runs while the other end pauses any channel.
    paused: Stopwatch,
}

impl Pauses {
    pub(super) fn new(thresholds: Pfc, buffer_flits: u32) -> Self {
        let paused = Stopwatch::default();
        Self { thresholds, buffer_flits, asked: 0, sent: 0, peak_flits: 0, overflow: None, paused }
    }

    pub(super) fn report(&self, now: Time, clock: &Clock, counters: &mut Counters<'_>) {
        counters.add("tx.paused_cycles", clock.cycles_in(self.paused.total(now)));
        counters.add("rx.pauses", self.sent);
        counters.add("rx.peak_flits", self.peak_flits.into());
    }
}

impl LinkLayer {
    /// How often it has paused the other end, on a link with [`Pfc`].
    pub fn pauses_sent(&self) -> Option<u64> {
        Some(self.pauses.as_ref()?.sent)
    }

    /// The time up to `now` for which the other end has paused any of its channels.
    pub fn paused_time(&self, now: Time) -> Time {
        self.pauses.as_ref().map_or(Time::ZERO, |pauses| pauses.paused.total(now))
    }

    /// When a packet first found its headroom used up, and on which channel. A real receiver would
    /// have dropped it.
    pub fn overflow(&self) -> Option<(Time, u8)> {
        self.pauses.as_ref()?.overflow
    }

    /// Pauses `vc`, or lets it go on, if its buffer has just crossed a threshold.
    #[cold]
    pub(super) fn regulate(&mut self, now: Time, vc: u8, line: &mut impl Line) {
        let Some(pauses) = &mut self.pauses else { return };
        let held = self.owed.channel(vc).0 * self.params.credit_flits;
        pauses.peak_flits = pauses.peak_flits.max(held);
        if held > pauses.buffer_flits {
            pauses.overflow.get_or_insert((now, vc));
        }
        let bit = 1 << (usize::from(vc) % MAX_VCS);
        let bytes = held.saturating_mul(self.params.flit_bytes);
        match pauses.asked & bit {
            0 if bytes > pauses.thresholds.xoff_bytes => pauses.sent += 1,
            1.. if bytes <= pauses.thresholds.xon_bytes => {}
            _ => return,
        }
        pauses.asked ^= bit;
        let slots = Pfc::FRAME_BYTES.div_ceil(self.params.flit_bytes);
        self.counters.control_flits += u64::from(slots);
        let last = self.wire.slots.occupy(now, slots) + u64::from(slots) - 1;
        let frame = Frame::Control(Control::Pause(pauses.asked.into()));
        line.put(self.wire.slots.timing.arrival(last), frame);
    }

    /// Sends nothing more on the channels that have a bit in `vcs`, and goes on with the others.
    pub(super) fn obey_pause(&mut self, now: Time, vcs: u8) {
        if let Some(pauses) = &mut self.pauses {
            pauses.paused.set(now, vcs != 0);
            self.held.pause(vcs);
        }
    }
}
