//! Routing: the output, and the set of virtual channels, by which a packet goes on.

use nvlsim_link_layer::{Command, Packet, SECOND_SET};

use super::{Datapath, Io};
use crate::buffers::Holds;
use crate::crossbar::Crossbar;

impl Datapath {
    // What is not inlined gets a copy of the packet, so that this one can stay in registers.
    #[inline(always)]
    pub(super) fn route<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
        input: usize,
        packet: Packet,
    ) {
        match packet.command() {
            command if self.is_flushing && command != Command::Message => {
                return self.flush(io, input, &packet.clone());
            }
            command if command.is_multicast() => {
                return self.open_multicast(crossbar, io, input, packet.clone());
            }
            Command::ReduceResponse | Command::MulticastAck => {
                return self.merge(io, input, packet.clone());
            }
            _ => {}
        }
        let gang = self.routes.onward(input, packet.source(), packet.destination());
        let ports = &self.ports;
        let link = |port: u16| ports[usize::from(port)].link.link();
        match self.sprayer.pick(io.now(), &packet, gang, link).map(usize::from) {
            Some(output) if self.routes.changes_set(input, output) => {
                change_set(crossbar, input, output, packet.clone())
            }
            Some(output) => crossbar.push(input, output, packet, Holds::Buffer),
            None => self.discard(io, input, packet.clone()),
        }
    }

    #[cold]
    pub(super) fn discard(&mut self, io: &mut Io<'_>, input: usize, packet: Packet) {
        self.discarded += 1;
        self.ports[input].link.release(io, packet.vc(), packet.flits());
    }
}

#[cold]
fn change_set<const W: usize>(
    crossbar: &mut Crossbar<W>,
    input: usize,
    output: usize,
    packet: Packet,
) {
    let vc = packet.vc();
    crossbar.push(input, output, packet.on_vc(vc | SECOND_SET), Holds::BufferOf(vc.into()));
}
