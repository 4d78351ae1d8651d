//! One direction of a link: what becomes of the flits that are put in its slots.
//!
//! The sender owns the wire. At `packet` fidelity it knows every error ahead, so it works out what
//! the receiver's CRC will find, sends that finding as a frame, and drops what the receiver would
//! discard. At `bit` fidelity it hands everything to the [lanes](crate::serdes), stamped with its slot.

mod flips;
mod passage;

use nvlsim_rtl_model::{Random, Time};

use crate::framing::Framer;
use crate::noise::{Noise, Verdict};
use crate::probe::Recorder;
use crate::slots::Slots;
use crate::{
    Aim, Control, Coverage, Fidelity, Frame, Item, Line, LinkParams, Packet, Status, Victim,
};

#[derive(Debug)]
pub(crate) struct Wire {
    pub(crate) slots: Slots,
    /// Slots before this one arrive as they were sent, with nothing else to think of.
    clean_until: u64,
    /// The last status that got through, as a note.
    heard: u64,
    pub(crate) framer: Option<Box<Framer>>,
    trouble: Box<Trouble>,
}

#[derive(Debug)]
struct Trouble {
    /// Nothing at `bit` fidelity, where the lanes have the errors.
    noise: Option<Noise>,
    /// The link's state lets nothing out.
    muted: bool,
    /// The receiver has lost framing, and will see no error until a replay restores it.
    unframed: bool,
    /// Scripted flips that wait for their flit.
    aims: Vec<(Aim, Vec<u32>)>,
    /// While there are some, the first slot that has not been through the CRC.
    open_from: u64,
    flit_bits: u64,
    /// A CRC covers its own packet. No slot then counts as clean.
    covers_own: bool,
    /// The status of a header that a packet may yet take, with its slot.
    held: Option<(u64, Status)>,
    /// With the probe on, no slot counts as clean, so that every header comes by here.
    recorder: Option<Box<Recorder>>,
}

impl Wire {
    /// A wire that is muted until it is [restarted](Self::restart).
    pub(crate) fn new(params: &LinkParams, side: usize, random: Random) -> Self {
        let trouble = Trouble {
            noise: (params.fidelity == Fidelity::Packet).then(|| Noise::new(params, random)),
            muted: true,
            unframed: false,
            aims: Vec::new(),
            open_from: 0,
            flit_bits: u64::from(params.flit_bytes) * 8,
            covers_own: params.protocol.coverage() == Coverage::OwnPacket,
            held: None,
            recorder: None,
        };
        let slots = Slots::new(params.timing(params.phy.all_lanes()));
        Self {
            slots,
            clean_until: 0,
            heard: Status::default().to_note(),
            framer: Framer::new(params, side).map(Box::new),
            trouble: Box::new(trouble),
        }
    }

    pub(crate) fn start_probe(&mut self, recorder: Recorder) {
        self.trouble.recorder = Some(Box::new(recorder));
    }

    pub(crate) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.trouble.recorder.as_deref_mut()
    }

    /// Starts afresh on `lanes`, with a receiver that has framing.
    pub(crate) fn restart(
        &mut self,
        now: Time,
        params: &LinkParams,
        lanes: u8,
        line: &mut impl Line,
    ) {
        self.settle(now, u64::MAX, line);
        self.slots.retime(now, params.timing(lanes));
        match &mut self.trouble.noise {
            Some(noise) => noise.restart(self.slots.free, lanes),
            None => {
                line.put(self.slots.busy_until(), Frame::Control(Control::Restart(lanes.into())))
            }
        }
        (self.trouble.muted, self.trouble.unframed, self.trouble.open_from) = (false, false, 0);
        self.look_ahead();
    }

    pub(crate) fn set_muted(&mut self, now: Time, muted: bool) {
        if let Some((noise, last)) =
            self.trouble.noise.as_mut().zip(self.slots.next_header(now).checked_sub(1))
        {
            noise.skip_through(last);
        }
        self.trouble.muted = muted;
        self.look_ahead();
    }

    /// Forgets the last status, when credits and sequence numbers start afresh.
    pub(crate) fn forget_status(&mut self, now: Time, line: &mut impl Line) {
        if self.trouble.noise.is_none() {
            line.put(now, Frame::Control(Control::Reconnect));
        }
        self.heard = Status::default().to_note();
        self.trouble.held = None;
    }

    /// Notes a lane that will stick at `time`. It must be told ahead, since slots are judged ahead.
    pub(crate) fn foresee_stuck_lane(&mut self, time: Time, lane: u8) {
        if let Some(noise) = &mut self.trouble.noise {
            noise.stick(self.slots.next_header(time), lane);
        }
        self.look_ahead();
    }

    /// Sends a packet. Its payload is released by the header that follows it, idle or not, or else
    /// by its own last flit. Returns the slots that it takes.
    #[inline(always)]
    pub(crate) fn send_packet(&mut self, now: Time, packet: Packet, line: &mut impl Line) -> u32 {
        let (slots, awaited) = match &mut self.framer {
            None => (packet.flits().into(), packet.flits().into()),
            Some(framer) => framer.slots(&packet.clone()),
        };
        let header = self.slots.occupy(now, slots);
        let release = if awaited == 1 { header } else { header + u64::from(awaited) };
        if release < self.clean_until {
            line.put(self.slots.timing.arrival(release), Frame::Packet(packet));
        } else {
            // A copy, so that the packet can stay in registers on the clean path.
            self.pass_packet(now, packet.clone(), header, release, line);
        }
        slots
    }

    /// Sends a status in the header of `slot`, which need not be taken. Says whether it left; if
    /// not, the wire is muted, or holds it until its [deadline](Self::deadline).
    #[inline(always)]
    pub(crate) fn send_status(
        &mut self,
        now: Time,
        slot: u64,
        status: Status,
        line: &mut impl Line,
    ) -> bool {
        let arrival = if slot < self.clean_until {
            self.slots.timing.arrival(slot)
        } else if let Some(arrival) = self.pass_status(now, slot, status, line) {
            arrival
        } else {
            return !self.trouble.muted && self.trouble.held.is_none();
        };
        self.heard = status.to_note();
        line.put_status(arrival, status);
        true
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
        self.settle(now, u64::MAX, line);
        let slot = self.slots.occupy(now, 2) + 1;
        let starts_replay = matches!(control, Control::ReplayStart(_));
        if let Some(recorder) = &mut self.trouble.recorder {
            let item = match control {
                Control::ReplayStart(sequence) => Item::ReplayStart(sequence as u16),
                _ => Item::ReplayRequest,
            };
            recorder.control(&self.slots, slot, item, ack);
        }
        self.take_aim(
            now,
            if starts_replay { Aim::ReplayStart } else { Aim::ReplayRequest },
            slot,
            line,
        );
        self.judge(now, slot - 1, slot - 1, line);
        let verdict =
            self.trouble.noise.as_mut().map_or(Verdict::Clean, |noise| noise.check(slot..=slot));
        let victim = if starts_replay { Victim::ReplayStart } else { Victim::ReplayRequest };
        self.report(now, victim, slot, verdict, line);
        if !matches!(verdict, Verdict::Detected(_)) {
            self.trouble.unframed &= !starts_replay;
            let status = Status { ack, ..Status::from_note(self.heard) };
            self.heard = status.to_note();
            line.put_status(self.stamp(slot, slot), status);
            line.put(self.stamp(slot, slot), Frame::Control(control));
        }
        self.look_ahead();
    }

    /// Signals out of band, behind everything that has been sent. No error can stop it.
    pub(crate) fn signal(&mut self, now: Time, control: Control, line: &mut impl Line) {
        self.settle(now, u64::MAX, line);
        let slot = self.slots.next_header(now);
        line.put(self.stamp(slot, slot), Frame::Control(control));
    }

    /// Reports errors in the idle slots that have gone by.
    pub(crate) fn advance(&mut self, now: Time, line: &mut impl Line) {
        self.settle(now, self.slots.timing.slots.cycle_from(now), line);
        if self.deadline() <= now {
            let last = self.slots.timing.slots.cycle_from(now) - 1;
            self.judge(now, last, last, line);
        }
    }

    /// When an idle slot with an error or a held status in it will have gone by.
    pub(crate) fn deadline(&self) -> Time {
        let hit = match (self.clean_until, &*self.trouble) {
            (hit @ 1.., _) => hit,
            (_, Trouble { noise: Some(noise), muted: false, unframed: false, .. }) => {
                noise.next_slot()
            }
            _ => u64::MAX,
        };
        let hit = self.trouble.held.map_or(hit, |(slot, _)| slot.min(hit));
        let time = self.slots.timing.slots.period().saturating_mul(hit);
        if time >= Time::HORIZON { Time::NEVER } else { time + Time::INSTANT }
    }

    fn stamp(&self, header: u64, release: u64) -> Time {
        if self.trouble.noise.is_some() {
            self.slots.timing.arrival(release)
        } else {
            self.slots.start_of(header)
        }
    }

    fn look_ahead(&mut self) {
        self.clean_until = match &*self.trouble {
            Trouble {
                noise: Some(noise),
                muted: false,
                unframed: false,
                aims,
                recorder: None,
                covers_own: false,
                ..
            } if aims.is_empty() => noise.next_slot(),
            _ => 0,
        };
    }
}
