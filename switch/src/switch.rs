//! The switch as a clocked module: link ports, an ingress pipeline, routing, the crossbar and a
//! reduction engine for each port.
//!
//! A packet that has passed its CRC spends the switch's latency in the ingress pipeline, is routed,
//! and waits in its input's buffer. Once matched it holds its input and output for one core cycle
//! per `speedup` flits, and starts on the output's wire at the next free slot. Its credits go back
//! when its last flit has crossed. Forwarding is store-and-forward.

use std::collections::{BTreeMap, VecDeque};

use nvlsim_link_layer::{Command, Frame, LinkLayer, Packet, Plug, Port, Routes, Spray, Stall};
use nvlsim_rtl_model::{Alarm, Binder, Clock, Context, Counters, Module, Ports, Time};

use crate::buffers::{Demand, Holds};
use crate::crossbar::{Crossbar, Grant};
use crate::ports::ones;
use crate::reduction::{Engine, Ticket};
use crate::{Allocator, EngineUsage, SwitchParams};

type Io<'a> = Ports<'a, Frame>;

/// Why the switch wakes. The first three come once for each port.
#[derive(Clone, Copy)]
enum Wake {
    Link = 0,
    Crossed = 1,
    WireReady = 2,
    Core = 3,
}

/// A connection from an input, and the buffer space to free when it ends.
#[derive(Clone, Copy)]
struct Crossing {
    until: Time,
    output: u16,
    vc: u8,
    flits_to_free: u16,
}

struct SwitchPort {
    link: Port,
    crossing: Crossing,
    wire_alarm: Alarm,
    /// A request for this output waits for credits or acknowledgements.
    awaits_status: bool,
}

/// An input-queued switch.
pub struct Switch {
    ports: Vec<SwitchPort>,
    crossbar: Crossbar,
    engines: Vec<Engine>,
    routes: Routes,
    spray: Spray,
    clock: Clock,
    latency: Time,
    /// How long a packet holds the crossbar, by its number of flits.
    crossing_time: Vec<Time>,
    speedup: f64,
    pipeline: VecDeque<(Time, usize, Packet)>,
    /// Results in the ALUs' pipelines, by when they are ready and then by port and entry.
    results: BTreeMap<(Time, usize, u16), Packet>,
    core_alarm: Alarm,
    discarded: u64,
}

impl Switch {
    /// A switch with a port for each of `plugs`. `spray` picks among the ports that `routes` offers.
    pub fn new(
        binder: &mut Binder<'_>,
        params: &SwitchParams,
        plugs: &[Plug],
        routes: Routes,
        spray: Spray,
        allocator: Box<dyn Allocator>,
    ) -> Self {
        let radix = plugs.len();
        binder.triggers(Wake::Core as usize * radix + 1);
        let ports = plugs.iter().enumerate().map(|(port, plug)| SwitchPort {
            link: Port::new(binder, &format!("port{port}"), plug, port, params.output_flits),
            crossing: Crossing { until: Time::NEVER, output: 0, vc: 0, flits_to_free: 0 },
            wire_alarm: Alarm::default(),
            awaits_status: false,
        });
        Self {
            ports: ports.collect(),
            crossbar: Crossbar::new(radix, params, allocator),
            engines: plugs.iter().map(|_| Engine::new(&params.reduction)).collect(),
            routes,
            spray,
            clock: binder.clock(),
            latency: params.latency,
            crossing_time: Vec::new(),
            speedup: params.speedup,
            pipeline: VecDeque::new(),
            results: BTreeMap::new(),
            core_alarm: Alarm::default(),
            discarded: 0,
        }
    }

    /// The link layer of each port.
    pub fn links(&self) -> impl Iterator<Item = &LinkLayer> {
        self.ports.iter().map(|port| port.link.link())
    }

    /// How hard each port's reduction engine has been worked, up to `now`.
    pub fn engines(&self, now: Time) -> impl Iterator<Item = EngineUsage> {
        self.engines.iter().map(move |engine| engine.usage(now, &self.clock))
    }

    /// Whether it holds no packet and no open request.
    pub fn is_empty(&self) -> bool {
        self.pipeline.is_empty()
            && self.crossbar.queued() == 0
            && self.engines.iter().all(|engine| engine.open_entries() == 0)
    }

    /// The packets that it had no route for, and the responses that matched no open request.
    pub fn discarded(&self) -> u64 {
        self.discarded
    }

    /// What each port waits for, in words, for the watchdog.
    pub fn waits(&self) -> Vec<(String, String)> {
        let mut waits = Vec::new();
        for (number, (port, engine)) in self.ports.iter().zip(&self.engines).enumerate() {
            waits.extend(port.link.waits_for().map(|what| (format!("port{number}"), what)));
            if engine.open_entries() > 0 {
                let (open, queued) = (engine.open_entries(), engine.waiting());
                let what =
                    format!("responses to {open} multicast requests, with {queued} queued behind");
                waits.push((format!("port{number}.reduction"), what));
            }
        }
        waits
    }

    fn trigger(&self, wake: Wake, port: usize) -> usize {
        wake as usize * self.ports.len() + port
    }

    #[inline]
    fn serve_link(&mut self, io: &mut Io<'_>, port: usize) {
        while let Some(packet) = self.ports[port].link.receive(io) {
            if self.latency == Time::ZERO {
                self.route(io, port, packet);
            } else {
                self.pipeline.push_back((io.now() + self.latency, port, packet));
            }
        }
        let state = &mut self.ports[port];
        state.link.advance(io);
        if std::mem::take(&mut state.awaits_status) {
            self.crossbar.look_at(port);
        }
    }

    #[inline]
    fn finish_crossing(&mut self, io: &mut Io<'_>, input: usize) {
        let Crossing { until, output, vc, flits_to_free } = self.ports[input].crossing;
        if until <= io.now() {
            self.ports[input].crossing.until = Time::NEVER;
            self.crossbar.disconnect(input, output.into());
            if flits_to_free > 0 {
                self.free_space(io, input, vc, flits_to_free);
            }
        }
    }

    #[inline]
    fn free_space(&mut self, io: &mut Io<'_>, input: usize, vc: u8, flits: u16) {
        let link = &mut self.ports[input].link;
        link.release(io.now(), vc, flits);
        link.advance(io);
    }

    /// Takes what is due from the ingress pipeline and the ALUs.
    fn drain_pipelines(&mut self, io: &mut Io<'_>) {
        let now = io.now();
        while self.pipeline.front().is_some_and(|&(due, ..)| due <= now) {
            if let Some((_, input, packet)) = self.pipeline.pop_front() {
                self.route(io, input, packet);
            }
        }
        while let Some(first) = self.results.first_entry().filter(|first| first.key().0 <= now) {
            let ((_, port, entry), result) = first.remove_entry();
            self.crossbar.push(port, port, result, Holds::Entry(entry));
        }
    }

    #[inline]
    fn route(&mut self, io: &mut Io<'_>, input: usize, packet: Packet) {
        match packet.command {
            Command::LoadReduce | Command::MulticastStore => self.open_multicast(io, input, packet),
            Command::ReduceResponse | Command::MulticastAck => self.merge(io, input, packet),
            _ => match self.routes.unicast(packet.destination) {
                [] => self.discard(io, input, &packet),
                gang => {
                    let output = gang[self.spray.choose(&packet, gang.len())];
                    self.crossbar.push(input, output.into(), packet, Holds::Buffer);
                }
            },
        }
    }

    #[cold]
    fn discard(&mut self, io: &mut Io<'_>, input: usize, packet: &Packet) {
        self.discarded += 1;
        self.free_space(io, input, packet.vc, packet.flits);
    }

    fn open_multicast(&mut self, io: &mut Io<'_>, input: usize, request: Packet) {
        if self.routes.branches(request.destination).len() == 0 {
            return self.discard(io, input, &request);
        }
        self.engines[input].request(request);
        self.replicate(io.now(), input);
    }

    /// Queues a copy of each request that gets a table entry for each branch of its group. The
    /// copies cross independently, so a blocked branch holds up no other.
    fn replicate(&mut self, now: Time, input: usize) {
        let routes = &self.routes;
        while let Some((request, entry)) =
            self.engines[input].admit(now, |request| routes.branches(request.destination).len())
        {
            for gang in routes.branches(request.destination) {
                let output = gang[self.spray.choose(&request, gang.len())];
                let mut copy = request.clone();
                Ticket { port: input, entry }.stamp(&mut copy);
                self.crossbar.push(input, output.into(), copy, Holds::Branch(entry));
            }
        }
    }

    fn merge(&mut self, io: &mut Io<'_>, input: usize, response: Packet) {
        let Ticket { port, entry } = Ticket::of(&response);
        if !self.engines.get(port).is_some_and(|engine| engine.awaits(entry)) {
            return self.discard(io, input, &response);
        }
        self.free_space(io, input, response.vc, response.flits);
        match self.engines[port].merge(io.now(), &self.clock, entry, input, response) {
            Some((ready, result)) if ready <= io.now() => {
                self.crossbar.push(port, port, result, Holds::Entry(entry));
            }
            Some((ready, result)) => drop(self.results.insert((ready, port, entry), result)),
            None => {}
        }
    }

    #[inline]
    fn cross(&mut self, io: &mut Io<'_>, grant: Grant) {
        let Grant { input, output, packet, holds } = grant;
        let (vc, flits) = (packet.vc, packet.flits);
        self.ports[output].link.send(io, packet);
        let frees_space = match holds {
            Holds::Buffer => true,
            Holds::Branch(entry) => self.engines[input].copy_sent(entry),
            Holds::Entry(entry) => {
                self.engines[input].close(entry);
                self.replicate(io.now(), input);
                false
            }
        };
        let until = io.now() + self.crossing_time(flits);
        let flits_to_free = if frees_space { flits } else { 0 };
        self.ports[input].crossing = Crossing { until, output: output as u16, vc, flits_to_free };
        io.wake_at(self.trigger(Wake::Crossed, input), until);
        if self.crossbar.is_requested(output) {
            self.ports[output].link.set_stall(io.now(), Stall::Allocation);
        }
    }

    #[inline]
    fn crossing_time(&mut self, flits: u16) -> Time {
        while self.crossing_time.len() <= usize::from(flits) {
            let cycles = (self.crossing_time.len() as f64 / self.speedup).ceil();
            self.crossing_time.push(self.clock.edge(cycles as u64));
        }
        self.crossing_time[usize::from(flits)]
    }
}

impl SwitchPort {
    /// The virtual channels of `demand` that the link could take now. If it refuses any, a trigger
    /// fires when that may have changed.
    #[inline]
    fn open_vcs(
        &mut self,
        io: &mut Io<'_>,
        demand: &Demand,
        connected: bool,
        wire_ready: usize,
    ) -> u8 {
        if self.link.link().stall() == Stall::Idle {
            self.link.set_stall(io.now(), Stall::Allocation);
        }
        if connected {
            return 0;
        }
        let ready = self.link.link().ready_at();
        if ready > io.now() {
            self.wire_alarm.set(io, wire_ready, ready);
            return 0;
        }
        self.link.read_status(io);
        let link = self.link.link();
        let (mut open, mut longest) = (0, 0);
        for vc in ones(demand.vcs.into()) {
            if link.has_credits(vc as u8, demand.longest[vc]) {
                open |= 1 << vc;
                longest = longest.max(demand.longest[vc]);
            }
        }
        let (open, stall) = match open {
            0 => (0, Stall::Credits),
            _ if !link.has_replay_room(longest) => (0, Stall::ReplayBuffer),
            _ => (open, Stall::Allocation),
        };
        self.link.set_stall(io.now(), stall);
        if open != demand.vcs {
            self.awaits_status = true;
            self.link.await_status(io);
        }
        open
    }
}

impl Module for Switch {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let io = &mut ctx.ports();
        let radix = self.ports.len();
        while let Some(trigger) = io.next_trigger() {
            if trigger < self.trigger(Wake::Crossed, 0) {
                self.serve_link(io, trigger - self.trigger(Wake::Link, 0));
            } else if trigger < self.trigger(Wake::WireReady, 0) {
                self.finish_crossing(io, trigger - radix);
            } else if trigger < self.trigger(Wake::Core, 0) {
                self.crossbar.look_at(trigger - 2 * radix);
            } else {
                self.drain_pipelines(io);
            }
        }

        let (wire_ready, ports) = (self.trigger(Wake::WireReady, 0), &mut self.ports);
        self.crossbar.allocate(|output, demand, connected| {
            ports[output].open_vcs(io, demand, connected, wire_ready + output)
        });
        while let Some(grant) = self.crossbar.take_grant() {
            self.cross(io, grant);
        }

        let next = [
            self.crossbar.has_changes().then(|| io.now() + Time::INSTANT),
            self.pipeline.front().map(|&(due, ..)| due),
            self.results.first_key_value().map(|(&(due, ..), _)| due),
        ];
        if let Some(next) = next.into_iter().flatten().min() {
            let core = self.trigger(Wake::Core, 0);
            self.core_alarm.set(io, core, next);
        }
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        counters.add("discarded", self.discarded);
        for (number, (port, engine)) in self.ports.iter().zip(&self.engines).enumerate() {
            let mut counters = counters.part(format_args!("port{number}"));
            port.link.link().report(now, &mut counters);
            engine.report(now, &self.clock, &mut counters.part("reduction"));
        }
    }
}
