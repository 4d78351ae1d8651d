//! Allocation and sending when there are [pipeline stages](Stages) between them.

use nvlsim_link_layer::{LinkLayer, Stall};
use nvlsim_rtl_model::{Time, set_bits};

use super::{Datapath, Io, SwitchPort, Wake};
use crate::crossbar::{Crossbar, Outputs, Room, Stages};
use crate::ports::Mask;

impl Datapath {
    #[inline(never)]
    pub(super) fn allocate_in_stages<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
    ) {
        let Some(mut stages) = crossbar.stages.take() else { return };
        let now = io.now();
        while let Some((input, vc, flits)) = stages.take_release(now) {
            self.ports[input].link.release(io, vc, flits);
        }
        crossbar.look_at(self.send_arrivals(&mut stages, io));

        crossbar.allocate(&mut BookedLinks::<W> { ports: &mut self.ports, stages: &stages, io });
        while let Some(grant) = crossbar.take_grant() {
            let crossing = self.connect::<W>(io, &grant);
            if crossing.flits_to_free > 0 {
                let crossed = crossing.until + stages.allocation;
                let flits = std::mem::take(&mut crossing.flits_to_free);
                stages.release_at(crossed, grant.input, crossing.vc, flits);
                io.wake_at(Wake::Core.trigger::<W>(0), crossed);
            }
            let at_wire = stages.push(now, grant.output, grant.packet);
            io.wake_at(Wake::Core.trigger::<W>(0), at_wire);
        }
        crossbar.stages = Some(stages);
    }

    /// Sends the packets that have reached their wires. Returns the outputs that had any on the way.
    fn send_arrivals<const W: usize>(&mut self, stages: &mut Stages, io: &mut Io<'_>) -> Mask<W> {
        let mut outputs = Mask::EMPTY;
        stages.busy.retain(|&output| {
            outputs.insert(output);
            let egress = &mut stages.outputs[output];
            let SwitchPort { link: port, wire_alarm, .. } = &mut self.ports[output];
            port.read_status(io);
            let stall = loop {
                let link = port.link();
                match egress.next(io.now(), |vc, flits| link.has_credits(vc, flits)) {
                    None => break egress.is_stuck().then_some(Stall::Credits),
                    Some(_) if !link.is_ready(io.now()) => {
                        wire_alarm.set(io, Wake::WireReady.trigger::<W>(output), link.ready_at());
                        break None;
                    }
                    Some((_, flits)) if !link.has_replay_room(flits) => {
                        break Some(Stall::ReplayBuffer);
                    }
                    Some((place, _)) => port.send(io, egress.take(place)),
                }
            };
            if let Some(stall) = stall {
                port.set_stall(io.now(), stall);
            }
            if stall.is_some() || egress.is_stuck() {
                port.await_status(io);
            }
            !egress.is_empty()
        });
        outputs
    }
}

/// The output links, less what the packets in the stages have booked.
struct BookedLinks<'a, 'b, const W: usize> {
    ports: &'a mut [SwitchPort],
    stages: &'a Stages,
    io: &'a mut Io<'b>,
}

/// Whether `fits` holds for a packet of `flits` on top of those `booked`.
fn fits_after(booked: u32, flits: u16, fits: impl FnOnce(u16) -> bool) -> bool {
    u16::try_from(booked + u32::from(flits)).is_ok_and(fits)
}

impl<const W: usize> BookedLinks<'_, '_, W> {
    fn link(&self, output: usize) -> &LinkLayer {
        self.ports[output].link.link()
    }

    fn has_replay_room(&self, output: usize, flits: u16) -> bool {
        let booked = self.stages.outputs[output].flits_ahead();
        fits_after(booked, flits, |all| self.link(output).has_replay_room(all))
    }

    /// The first time for a match whose packet will find the wire ready.
    fn ready_at(&self, output: usize) -> Time {
        let (link, ahead) = (self.link(output), self.stages.outputs[output].flits_ahead());
        (link.ready_at() + link.flit_time() * ahead.into()).saturating_sub(self.stages.depth)
    }
}

impl<const W: usize> Outputs for BookedLinks<'_, '_, W> {
    fn room(&mut self, output: usize, vcs: u8, flits: u16) -> Room {
        let ready_at = self.ready_at(output);
        if ready_at > self.io.now() {
            let trigger = Wake::WireReady.trigger::<W>(output);
            self.ports[output].wire_alarm.set(self.io, trigger, ready_at);
            return Room::Later;
        }
        self.ports[output].link.read_status(self.io);
        let has_credits = |&vc: &usize| {
            let booked = self.stages.outputs[output].flits_on(vc);
            fits_after(booked, flits, |all| self.link(output).has_credits(vc as u8, all))
        };
        let open = set_bits(vcs.into()).filter(has_credits).fold(0, |open, vc| open | 1 << vc);
        match open * u8::from(self.has_replay_room(output, flits)) {
            open if open == vcs => Room::All,
            open => {
                self.ports[output].link.await_status(self.io);
                Room::Only(open)
            }
        }
    }

    fn refused(&mut self, output: usize, flits: u16) {
        // A packet that waits at the wire is the nearer cause, and has been charged.
        if self.stages.outputs[output].has_arrival(self.io.now()) {
            return;
        }
        let stall =
            if self.has_replay_room(output, flits) { Stall::Credits } else { Stall::ReplayBuffer };
        self.ports[output].link.set_stall(self.io.now(), stall);
    }
}
