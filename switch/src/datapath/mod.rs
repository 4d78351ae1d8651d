//! One core cycle of a switch: receive, route, replicate and merge, allocate, send.

mod forwarding;
mod managed;
mod multicast;
mod staged;

use std::array::from_fn;
use std::collections::VecDeque;
use std::sync::Arc;

use nvlsim_link_layer::{Agent, Frame, Notice, Order, Packet, Plug, Port, Routes, Sprayer, Stall};
use nvlsim_rtl_model::{Alarm, Binder, Channel, Clock, Context, Ports, Probe, Time, set_bits};

use self::multicast::Multicast;
use crate::buffers::Holds;
use crate::crossbar::{Crossbar, Grant, Outputs, Room};
use crate::ports::Mask;
use crate::{MAX_PORTS, PortRecord, SwitchParams};

type Io<'a> = Ports<'a, Frame>;

/// The most flits in a packet.
const MAX_FLITS: usize = 512;

/// Why the switch wakes. The first three have a trigger for each port.
#[derive(Clone, Copy)]
enum Wake {
    Link,
    Crossed,
    WireReady,
    Core,
}

impl Wake {
    #[inline(always)]
    fn trigger<const W: usize>(self, port: usize) -> usize {
        self as usize * 64 * W + port
    }

    #[inline(always)]
    fn ports<const W: usize>(self, io: &mut Io<'_>) -> Mask<W> {
        Mask(from_fn(|word| io.take_triggers(self as usize * W + word)))
    }
}

/// A connection from a row of queues, and the buffer space to free when it ends.
#[derive(Clone, Copy)]
struct Crossing {
    until: Time,
    input: u16,
    output: u16,
    vc: u8,
    flits_to_free: u16,
}

impl Crossing {
    const NONE: Self = Self { until: Time::NEVER, input: 0, output: 0, vc: 0, flits_to_free: 0 };
}

#[repr(C, align(64))]
pub(crate) struct SwitchPort {
    wire_alarm: Alarm,
    pub(crate) link: Port,
}

/// Everything in a switch but its crossbar.
pub(crate) struct Datapath {
    pub(crate) ports: Vec<SwitchPort>,
    pub(crate) multicast: Multicast,
    /// The ports that have links.
    used: [u64; MAX_PORTS / 64],
    routes: Arc<Routes>,
    sprayer: Sprayer,
    pub(crate) clock: Clock,
    latency: Time,
    /// For each row of queues.
    crossings: Box<[Crossing; MAX_PORTS]>,
    /// How long a packet holds the crossbar, by its number of flits.
    crossing_time: Box<[Time; MAX_FLITS]>,
    pipeline: VecDeque<(Time, usize, Packet)>,
    /// When the first of `pipeline` and the results in the ALUs is due.
    due: Time,
    core_alarm: Alarm,
    /// Packets that had no route, and responses to no request.
    pub(crate) discarded: u64,
    agent: Agent,
    has_link_news: bool,
    /// The fabric manager has ordered a flush, and what that has discarded.
    is_flushing: bool,
    pub(crate) flushed: u64,
    /// Each grant, with its output.
    pub(crate) grants: Probe<(usize, PortRecord)>,
}

impl Datapath {
    pub(crate) fn new<const W: usize>(
        binder: &mut Binder<'_>,
        params: &SwitchParams,
        plugs: &[Plug],
        (routes, sprayer): (Arc<Routes>, Sprayer),
        side_band: (Channel<Order>, Channel<Notice>),
        _: &Crossbar<W>,
    ) -> Self {
        binder.triggers(Wake::Core.trigger::<W>(0) + 1);
        let clock = binder.clock();
        let ports = plugs.iter().enumerate().map(|(port, plug)| SwitchPort {
            wire_alarm: Alarm::default(),
            link: Port::new(binder, plug, port, params.output_flits),
        });
        let ports = ports.collect();
        let mut used = Mask::EMPTY;
        (0..plugs.len()).for_each(|port| used.insert(port));
        Self {
            ports,
            multicast: Multicast::new(&params.reduction, plugs.len()),
            used: used.0,
            routes,
            sprayer,
            clock,
            latency: params.latency,
            crossings: Box::new([Crossing::NONE; MAX_PORTS]),
            crossing_time: Box::new(from_fn(|flits| {
                clock.edge((flits as f64 / params.speedup).ceil() as u64)
            })),
            pipeline: VecDeque::new(),
            due: Time::NEVER,
            core_alarm: Alarm::default(),
            discarded: 0,
            agent: Agent::new(binder, side_band, Wake::Core.trigger::<W>(1)),
            has_link_news: false,
            is_flushing: false,
            flushed: 0,
            grants: Probe::new(false),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pipeline.is_empty() && self.multicast.is_empty()
    }

    #[inline(never)]
    pub(crate) fn tick<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        ctx: &mut Context<'_>,
    ) {
        let has_checked = crossbar.begin_cycle(ctx.now());
        if ctx.take_triggers(Wake::Core as usize * W) > 1 {
            self.obey(crossbar, ctx);
        }
        let io = &mut ctx.ports();
        let (now, used) = (io.now(), Mask::<W>(from_fn(|word| self.used[word])));

        let links = Wake::Link.ports(io) & used;
        links.for_each(
            #[inline(always)]
            |port| self.serve_link(crossbar, io, port),
        );
        crossbar.status_arrived(links);
        (Wake::Crossed.ports(io) & used).for_each(
            #[inline(always)]
            |row| self.finish_crossing(crossbar, io, row),
        );
        crossbar.look_at(Wake::WireReady.ports(io));
        if self.due <= now {
            self.drain_pipelines(crossbar, io);
        }

        if self.multicast.has_results() {
            self.send_results(crossbar, io, true);
        }
        if crossbar.stages.is_some() {
            self.allocate_in_stages(crossbar, io);
        } else {
            crossbar.allocate(&mut Links::<W> { ports: &mut self.ports, io });
            while let Some(grant) = crossbar.take_grant() {
                self.connect::<W>(io, &grant);
                self.ports[grant.output].link.send(io, grant.packet);
            }
        }
        if self.multicast.has_results() {
            self.send_results(crossbar, io, false);
        }

        if has_checked {
            io.wake_at(Wake::Core.trigger::<W>(0), crossbar.plan_check());
        }
        let next = if crossbar.has_changes() { now + Time::INSTANT } else { self.due };
        self.core_alarm.set(io, Wake::Core.trigger::<W>(0), next);
        if self.has_link_news {
            self.report_links(ctx);
        }
    }

    #[inline(always)]
    fn serve_link<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
        port: usize,
    ) {
        while let Some(packet) = self.ports[port].link.receive(io) {
            if self.latency == Time::ZERO {
                self.route(crossbar, io, port, packet);
            } else {
                let due = io.now() + self.latency;
                self.due = self.due.min(due);
                self.pipeline.push_back((due, port, packet));
            }
        }
        if self.ports[port].link.advance(io) {
            self.has_link_news = true;
        }
    }

    #[inline(always)]
    fn finish_crossing<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
        row: usize,
    ) {
        let crossing = &mut self.crossings[row % MAX_PORTS];
        let Crossing { until, input, output, vc, flits_to_free } = *crossing;
        if until <= io.now() {
            crossing.until = Time::NEVER;
            crossbar.disconnect(row, output.into());
            if flits_to_free > 0 {
                self.ports[usize::from(input)].link.release(io, vc, flits_to_free);
            }
        }
    }

    /// Takes what is due from the ingress pipeline and the ALUs.
    #[inline(never)]
    fn drain_pipelines<const W: usize>(&mut self, crossbar: &mut Crossbar<W>, io: &mut Io<'_>) {
        let now = io.now();
        while self.pipeline.front().is_some_and(|&(due, ..)| due <= now) {
            if let Some((_, input, packet)) = self.pipeline.pop_front() {
                self.route(crossbar, io, input, packet);
            }
        }
        self.due = self.pipeline.front().map_or(Time::NEVER, |&(due, ..)| due);
        self.due = self.due.min(self.multicast.drain_alus(now));
    }

    /// Holds a grant's row and output for as long as its packet takes to cross.
    #[inline(always)]
    fn connect<const W: usize>(&mut self, io: &mut Io<'_>, grant: &Grant) -> &mut Crossing {
        let &Grant { input, row, output, ref packet, holds } = grant;
        let (vc, flits) = (packet.vc(), packet.flits());
        let (vc, frees_space) = match holds {
            Holds::Buffer => (vc, true),
            Holds::BufferOf(came_on) => (came_on as u8, true),
            Holds::Branch(entry) => (vc, self.multicast.engines[input].copy_sent(entry)),
        };
        let until = io.now() + self.crossing_time[usize::from(flits) % MAX_FLITS];
        let flits_to_free = if frees_space { flits } else { 0 };
        self.grants.record(io.now(), || {
            (output, PortRecord::Grant { input: input as u16, vc: packet.vc(), until })
        });
        io.wake_at(Wake::Crossed.trigger::<W>(row), until);
        let crossing = &mut self.crossings[row % MAX_PORTS];
        *crossing =
            Crossing { until, input: input as u16, output: output as u16, vc, flits_to_free };
        crossing
    }
}

/// The output links, as the crossbar sees them.
struct Links<'a, 'b, const W: usize> {
    ports: &'a mut [SwitchPort],
    io: &'a mut Io<'b>,
}

/// Reads the latest status, and says on which of the channels `vcs` `port` has room for `flits`.
#[cold]
fn room_after_status(port: &mut Port, io: &mut Io<'_>, vcs: u8, flits: u16) -> Room {
    port.read_status(io);
    let has_credits = |vc: usize| u8::from(port.link().has_credits(vc as u8, flits)) << vc;
    let open = set_bits(vcs.into()).fold(0, |open, vc| open | has_credits(vc));
    match open * u8::from(port.link().has_replay_room(flits)) {
        open if open == vcs => Room::All,
        open => {
            port.await_status(io);
            Room::Only(open)
        }
    }
}

impl<const W: usize> Outputs for Links<'_, '_, W> {
    #[inline(always)]
    fn room(&mut self, output: usize, vcs: u8, flits: u16) -> Room {
        let SwitchPort { link: port, wire_alarm, .. } = &mut self.ports[output];
        if !port.link().is_ready(self.io.now()) {
            wire_alarm.set(self.io, Wake::WireReady.trigger::<W>(output), port.link().ready_at());
            return Room::Later;
        }
        let has_credits = |vc: usize| port.link().has_credits(vc as u8, flits);
        if port.link().has_replay_room(flits) && set_bits(vcs.into()).all(has_credits) {
            return Room::All;
        }
        room_after_status(port, self.io, vcs, flits)
    }

    #[inline(never)]
    fn refused(&mut self, output: usize, flits: u16) {
        let port = &mut self.ports[output].link;
        let stall =
            if port.link().has_replay_room(flits) { Stall::Credits } else { Stall::ReplayBuffer };
        port.set_stall(self.io.now(), stall);
    }
}
