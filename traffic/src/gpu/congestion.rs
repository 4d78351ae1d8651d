//! What a GPU with a [pacer](crate::pacing) does about marks and notifications.

use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::Time;

use super::Gpu;
use crate::links::Io;

impl Gpu {
    /// The congestion notifications that it has sent, if it has congestion control.
    pub fn cnps_sent(&self) -> Option<u64> {
        Some(self.links.pacer.as_ref()?.cnps_sent)
    }

    /// The longest that one of its flows has been sending below its line rate.
    pub fn throttled(&self) -> Time {
        self.links.pacer.as_ref().map_or(Time::ZERO, |pacer| pacer.throttled())
    }

    /// Acts at once on what a NIC would, and gives back what is for the GPU itself.
    pub(super) fn screen(
        &mut self,
        io: &mut Io<'_>,
        link: usize,
        packet: Packet,
    ) -> Option<Packet> {
        let Some(pacer) = &mut self.links.pacer else { return Some(packet) };
        if packet.is_notification() {
            pacer.take_notification(io.now(), &packet);
            return None;
        }
        if packet.is_marked()
            && !self.is_flushing
            && let Some(cnp) = pacer.answer_mark(io.now(), &packet)
        {
            self.links.push(io, link, cnp);
        }
        Some(packet.marked(false))
    }

    /// Like [`generate`](Self::generate), and also sends what the pacer lets go.
    #[cold]
    pub(super) fn generate_paced(&mut self, io: &mut Io<'_>) {
        // A message that leaves makes room for another.
        loop {
            let next = self.generate_due::<true>(io);
            if let Err(due) = self.links.pace(io) {
                return self.generator_alarm.set(
                    io,
                    self.generator_trigger as usize,
                    next.min(due),
                );
            }
        }
    }
}
