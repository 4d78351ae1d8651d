//! A link end as a clocked module of its own, for unit benches.

use nvlsim_rtl_model::{Binder, Channel, Context, Counters, In, Module, Out, Time};

use crate::{LinkLayer, Packet, Plug, Port, Sender};

/// One end of a link between a pair of packet channels.
///
/// Packets written to `send` queue without limit. Packets that arrive are written to `deliver` on
/// the same edge, and keep their buffer space until they are written back to `release`.
pub struct LinkModule {
    sender: Sender,
    send: In<Packet>,
    deliver: Out<Packet>,
    release: In<Packet>,
}

impl LinkModule {
    /// Binds the module's ports.
    pub fn new(
        binder: &mut Binder<'_>,
        plug: &Plug,
        send: Channel<Packet>,
        deliver: Channel<Packet>,
        release: Channel<Packet>,
    ) -> Self {
        Self {
            sender: Sender::new(Port::new(binder, plug, 0, 0), crate::MAX_VCS, 0),
            send: binder.input(send, 0),
            deliver: binder.output(deliver),
            release: binder.input(release, 0),
        }
    }

    /// The link layer inside.
    pub fn link(&self) -> &LinkLayer {
        self.sender.port.link()
    }
}

impl Module for LinkModule {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        while let Some(packet) = self.sender.port.receive(&mut ctx.ports()) {
            ctx.write(&self.deliver, packet);
        }
        self.sender.port.advance(&mut ctx.ports());
        while let Some(packet) = ctx.read(&self.release) {
            self.sender.port.release(&mut ctx.ports(), packet.vc(), packet.flits());
        }
        self.sender.resume(&mut ctx.ports(), |_| {});
        while let Some(packet) = ctx.read(&self.send) {
            self.sender.push(&mut ctx.ports(), packet, |_| {});
        }
        // Keeps `link().is_at_rest()` up to date.
        self.sender.port.read_status(&mut ctx.ports());
        self.sender.port.await_status(&mut ctx.ports());
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        self.link().report(now, counters);
    }
}
