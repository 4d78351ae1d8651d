//! Scripted flips: each waits for the flit that it is aimed at.

use nvlsim_rtl_model::Time;

use super::Wire;
use crate::{Aim, Control, Frame, Line};

impl Wire {
    /// Takes a scripted flip. What the wire has already committed is safe from it.
    pub(crate) fn strike(&mut self, now: Time, aim: Aim, bits: Vec<u32>, line: &mut impl Line) {
        let slot = self.slots.next_header(now) + 1;
        self.trouble.open_from = slot;
        match aim {
            Aim::Slot => self.flip(now, slot, &bits, line),
            aim => self.trouble.aims.push((aim, bits)),
        }
        self.look_ahead();
    }

    /// The scripted flips that have not met their flit. While there are any, the
    /// [deadline](Self::deadline) may come forward with each flit sent.
    pub(crate) fn pending_flips(&self) -> usize {
        self.trouble.aims.len()
    }

    /// Fires the scripted flips whose flit this is, and counts it off for the others of its kind.
    pub(super) fn take_aim(
        &mut self,
        now: Time,
        kind: fn(u64) -> Aim,
        slot: u64,
        line: &mut impl Line,
    ) {
        for (aim, bits) in std::mem::take(&mut self.trouble.aims) {
            let (Aim::Packet(count)
            | Aim::Status(count)
            | Aim::ReplayRequest(count)
            | Aim::ReplayStart(count)) = aim
            else {
                continue;
            };
            match count.checked_sub(1) {
                _ if aim != kind(count) => self.trouble.aims.push((aim, bits)),
                Some(left) => self.trouble.aims.push((kind(left), bits)),
                None => self.flip(now, slot, &bits, line),
            }
        }
    }

    fn flip(&mut self, now: Time, slot: u64, bits: &[u32], line: &mut impl Line) {
        for bit in bits.iter().map(|&bit| slot * self.trouble.flit_bits + u64::from(bit)) {
            match &mut self.trouble.noise {
                Some(noise) => noise.flip(bit),
                None => line.put(now, Frame::Control(Control::Flip(bit))),
            }
        }
    }
}
