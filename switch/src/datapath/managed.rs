//! What a switch does for the fabric manager: report its links, flush, and take new routes.

use nvlsim_link_layer::{Notice, Order, Packet, Stall};
use nvlsim_rtl_model::Context;

use super::{Datapath, Io};
use crate::crossbar::Crossbar;
use crate::ports::Mask;

impl Datapath {
    #[cold]
    pub(super) fn report_links(&mut self, ctx: &mut Context<'_>) {
        self.has_link_news = false;
        for (port, state) in (0..).zip(&mut self.ports) {
            if let Some(capacity) = state.link.capacity_news() {
                self.agent.notify(ctx, Notice::Link { member: 0, port, capacity });
            }
        }
    }

    #[cold]
    pub(super) fn obey<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        ctx: &mut Context<'_>,
    ) {
        while let Some(order) = self.agent.next_order(ctx) {
            match order {
                Order::Flush => {
                    self.start_flush(crossbar, &mut ctx.ports());
                    let links = || self.ports.iter().map(|port| port.link.link());
                    let is_idle = self.pipeline.is_empty()
                        && crossbar.queued() == 0
                        && links().all(|link| link.is_empty());
                    let arrivals = links().map(|link| link.counters().rx_packets).sum();
                    self.agent.notify(ctx, Notice::Status { is_idle, arrivals });
                }
                Order::Resume(mut routes) => {
                    self.is_flushing = false;
                    self.routes = routes.swap_remove(0);
                    self.multicast.close_all(ctx.now());
                }
            }
        }
    }

    /// Copies that are already in the crossbar go on, and are discarded where they arrive.
    fn start_flush<const W: usize>(&mut self, crossbar: &mut Crossbar<W>, io: &mut Io<'_>) {
        self.is_flushing = true;
        for port in self.multicast.drop_results() {
            // The result no longer waits for the link. The crossbar will say if it still does.
            self.ports[port].link.set_stall(io.now(), Stall::Idle);
            crossbar.look_at(Mask::of(port));
        }
        for port in 0..self.ports.len() {
            self.ports[port].link.read_status(io);
            for request in self.multicast.engines[port].flush(io.now()) {
                self.flush(io, port, &request);
            }
        }
    }

    #[cold]
    pub(super) fn flush(&mut self, io: &mut Io<'_>, input: usize, packet: &Packet) {
        self.flushed += 1;
        self.ports[input].link.release(io, packet.vc(), packet.flits());
    }
}
