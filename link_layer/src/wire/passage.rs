//! The slots that are not known to be clean: what the receiver's CRC finds in them, and what the
//! probe records. A framed link has no headers to record.
//!
//! A CRC that covers its own packet holds a header's status back until the packet's last flit. So
//! under such a protocol a status waits here until it is known whether a packet takes its slot.

use nvlsim_rtl_model::Time;

use super::{Trouble, Wire};
use crate::noise::Verdict;
use crate::{Aim, Control, Frame, Line, LinkRecord, Packet, Status, Victim};

impl Wire {
    #[cold]
    pub(super) fn pass_packet(
        &mut self,
        now: Time,
        packet: Packet,
        header: u64,
        release: u64,
        line: &mut impl Line,
    ) {
        let release = release - u64::from(self.trouble.covers_own && release > header);
        let arrival = self.pass(now, Aim::Packet, header, release, line);
        if let Trouble { recorder: Some(recorder), muted: false, .. } = &mut *self.trouble
            && self.framer.is_none()
        {
            recorder.packet(&self.slots, self.slots.free - u64::from(packet.flits()), &packet);
        }
        if let Some(arrival) = arrival {
            line.put(arrival, Frame::Packet(packet));
        }
    }

    #[cold]
    pub(super) fn pass_status(
        &mut self,
        now: Time,
        slot: u64,
        status: Status,
        line: &mut impl Line,
    ) -> Option<Time> {
        if let Trouble { recorder: Some(recorder), muted: false, .. } = &mut *self.trouble
            && self.framer.is_none()
        {
            recorder.status(&self.slots, slot, status);
        }
        let arrival = self.pass(now, Aim::Status, slot, slot, line);
        if self.holds_statuses() && !self.trouble.muted {
            self.trouble.held = Some((slot, status));
        }
        arrival
    }

    /// The stamp for what starts in `header` and ends with `release`, unless it is lost.
    #[cold]
    fn pass(
        &mut self,
        now: Time,
        kind: fn(u64) -> Aim,
        header: u64,
        release: u64,
        line: &mut impl Line,
    ) -> Option<Time> {
        if self.trouble.muted {
            return None;
        }
        // The fate of a header that has already released a payload or brought a status is sealed.
        // A flip passes over such a status, and makes its packet wait for the next slot.
        let is_sealed = header < self.trouble.open_from;
        let is_aimed_at = self.trouble.aims.iter().any(|(aim, _)| *aim == kind(0));
        let is_packet = kind(0) == Aim::Packet(0);
        let delay = u64::from(is_packet && is_sealed && is_aimed_at);
        let (header, release) = (header + delay, release + delay);
        self.slots.free += delay;
        if is_packet || !is_sealed {
            self.take_aim(now, kind, header, line);
        }
        self.trouble.open_from = release + 1;
        self.settle(now, header, line);
        if self.holds_statuses() && !is_packet {
            return None;
        }
        self.judge(now, header, release, line);
        self.release_held(release, line);
        (!self.trouble.unframed).then(|| self.stamp(header, release))
    }

    fn holds_statuses(&self) -> bool {
        self.trouble.covers_own && self.trouble.noise.is_some()
    }

    /// Lets a status that is held for a slot before `end` go in an idle header.
    pub(super) fn settle(&mut self, now: Time, end: u64, line: &mut impl Line) {
        if let Some((slot, _)) = self.trouble.held.filter(|&(slot, _)| slot < end) {
            self.judge(now, slot, slot, line);
            self.release_held(slot, line);
        }
    }

    /// Delivers the held status, whose CRC has been judged with the slot `release`.
    fn release_held(&mut self, release: u64, line: &mut impl Line) {
        if let Some((_, status)) = self.trouble.held.take().filter(|_| !self.trouble.unframed) {
            self.heard = status.to_note();
            line.put_status(self.slots.timing.arrival(release), status);
        }
    }

    /// Checks the lone headers up to `header`, then the payload after it up to `release`. That is the
    /// next header, or the last flit of a packet whose CRC covers `header` too.
    pub(super) fn judge(&mut self, now: Time, header: u64, release: u64, line: &mut impl Line) {
        while let Trouble { noise: Some(noise), unframed, covers_own, .. } = &mut *self.trouble {
            let hit = noise.next_slot();
            if *unframed || hit > release {
                noise.skip_through(release);
                break;
            }
            let first = header + u64::from(!*covers_own);
            let slots = if hit < first { hit..=hit } else { first..=release };
            let verdict = noise.check(slots.clone());
            let victim = if hit <= header { Victim::Header } else { Victim::Payload };
            self.report(now, victim, *slots.end(), verdict, line);
        }
        self.look_ahead();
    }

    pub(super) fn report(
        &mut self,
        now: Time,
        victim: Victim,
        header: u64,
        verdict: Verdict,
        line: &mut impl Line,
    ) {
        if let (Verdict::Detected(_), Some(recorder)) = (verdict, self.recorder()) {
            recorder.note(now, LinkRecord::Hit(victim));
        }
        let finding = match verdict {
            Verdict::Detected(lanes) if !std::mem::replace(&mut self.trouble.unframed, true) => {
                Control::CrcError(lanes.into())
            }
            Verdict::Escaped => Control::Escape,
            Verdict::Clean | Verdict::Detected(_) => return,
        };
        line.put(self.slots.timing.arrival(header), Frame::Control(finding));
    }
}
