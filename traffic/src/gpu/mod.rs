//! The GPU end: its links, its memory, and whatever drives it.
//!
//! A packet that arrives frees its buffer space at once. A message is then delivered; a request or
//! a response takes effect after the GPU's latency. Caches, SMs and memory bandwidth are left out:
//! a worker's rate stands for them.

mod congestion;
mod launch;
mod status;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, Packet, Plug, Port, Routes, Sender, Sprayer};
use nvlsim_rtl_model::{Alarm, Binder, Counters, Probe, Time};

use crate::deliveries::Meter;
use crate::executor::{Executor, Surroundings};
use crate::generator::{Generator, Generators};
use crate::links::{Io, Links};
use crate::pacing::Pacer;
use crate::requester::{OWN_TAGS, Outlet, Owner, Requester};
use crate::responder::Responder;
use crate::script::Script;
use crate::tamper::Saboteur;
use crate::{
    GpuParams, Instruction, MAX_LINKS, MAX_WORKERS, Memory, Operation, Pacing, Program, Source,
    Synthetic, Tamper,
};

/// What a GPU does in a run.
#[derive(Default)]
#[non_exhaustive]
pub struct Job {
    /// A program for each worker.
    pub programs: Vec<Program>,
    /// Whether the rest of its [`MAX_WORKERS`] workers stand by, to be [launched](Gpu::launch).
    pub has_spare_workers: bool,
    /// Directed operations, which need a memory.
    pub script: Vec<Instruction>,
    /// The run's streams of synthetic traffic, the same for every GPU.
    pub streams: Vec<Synthetic>,
    /// For each of those, this GPU's part as a source, if it is one.
    pub sources: Vec<Option<Source>>,
    /// With a memory, packets carry real data. Without, they carry only lengths. Timing is the same.
    pub memory: Option<Memory>,
    /// Turns the probe on, for the streams, the script, and the requests served at these addresses.
    pub probed: Option<Range<u64>>,
    /// Deliberate damage.
    pub tampers: Vec<Tamper>,
    /// Congestion control, on a network that marks packets.
    pub pacing: Option<Pacing>,
}

impl Job {
    pub(crate) fn workers(&self) -> usize {
        if self.has_spare_workers { MAX_WORKERS } else { self.programs.len() }
    }
}

/// What a GPU's probe records.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageEvent {
    /// The GPU queued this message.
    Sent(Packet),
    /// This message reached the GPU.
    Delivered(Packet),
    /// The GPU queued this request.
    Issued(Packet),
    /// It queued this request again, after a flush of the fabric.
    Reissued(Packet),
    /// This request, or this copy of a multicast one, took effect in the GPU's memory.
    Served(Packet),
    /// This request of the GPU's got this response.
    Answered(Packet, Packet),
    /// The GPU made this store to its own memory.
    Stored(Packet),
}

/// What a GPU is built from.
#[non_exhaustive]
pub struct GpuPlan {
    /// Its number as an endpoint.
    pub id: u16,
    /// Its links, at most [`MAX_LINKS`].
    pub plugs: Vec<Plug>,
    /// The links that lead to each destination. GPUs with the same table may share it.
    pub routes: Arc<Routes>,
    /// Chooses among those links.
    pub sprayer: Sprayer,
    /// What it does, with at most [`MAX_WORKERS`] workers.
    pub job: Job,
    /// What its counters are under, if not `gpu` and its number.
    pub name: Option<String>,
}

impl GpuPlan {
    /// A plan with these parts.
    pub fn new(
        id: u16,
        plugs: Vec<Plug>,
        (routes, sprayer): (Arc<Routes>, Sprayer),
        job: Job,
    ) -> Self {
        Self { id, plugs, routes, sprayer, job, name: None }
    }
}

/// The first of a GPU's triggers of each kind, on its board.
#[derive(Clone, Copy)]
pub(crate) struct Triggers {
    pub(crate) port: usize,
    pub(crate) sender: usize,
    pub(crate) worker: usize,
    pub(crate) pipeline: usize,
    pub(crate) generator: usize,
}

/// A GPU: a passive machine, which a [`Board`](crate::Board) clocks.
// The fields that every message touches come first, to share cache lines.
#[repr(C, align(64))]
pub struct Gpu {
    probe: Probe<MessageEvent>,
    links: Links,
    /// The fabric manager has ordered a flush.
    is_flushing: bool,
    /// It has a saboteur or a pacer, which must see what arrives.
    screens_arrivals: bool,
    generator_trigger: u32,
    generator_alarm: Alarm,
    generators: Generators,
    requester: Box<Requester>,
    probed: Range<u64>,
    script: Option<Box<Script>>,
    saboteur: Option<Box<Saboteur>>,
    latency: Time,
    /// Requests and responses that have arrived, with when they take effect and their link.
    pipeline: VecDeque<(Time, usize, Packet)>,
    pipeline_trigger: usize,
    pipeline_alarm: Alarm,
    responder: Box<Responder>,
    executor: Box<Executor>,
    id: u16,
    name: Box<str>,
}

impl Gpu {
    pub(crate) fn new(
        binder: &mut Binder<'_>,
        params: &GpuParams,
        plan: GpuPlan,
        triggers: Triggers,
    ) -> Self {
        let GpuPlan { id, plugs, routes, sprayer, job, name } = plan;
        let (links, clock, with_data) = (plugs.len(), binder.clock(), job.memory.is_some());
        assert!(links <= MAX_LINKS && job.programs.len() <= MAX_WORKERS);
        let workers = job.workers();
        let senders = plugs.iter().enumerate().map(|(link, plug)| {
            Sender::new(
                Port::new(binder, plug, triggers.port + link, params.output_flits),
                params.vcs,
                triggers.sender + link,
            )
        });
        let senders = senders.collect();
        let generators = job.sources.into_iter().enumerate().filter_map(|(stream, source)| {
            let name = if stream == 0 { String::new() } else { stream.to_string() };
            let random = |part: &str| binder.random(&format!("gpu{id}.generator{name}{part}"));
            Generator::new(id, source?, params, (clock, links), with_data, random)
        });
        let pacer = job.pacing.map(|it| Pacer::new(it, params.format.clone(), clock.period()));
        Self {
            screens_arrivals: pacer.is_some() || !job.tampers.is_empty(),
            links: Links::new(senders, routes, sprayer).paced_by(pacer),
            is_flushing: false,
            generator_trigger: triggers.generator as u32,
            generator_alarm: Alarm::default(),
            saboteur: (!job.tampers.is_empty()).then(|| Box::new(Saboteur::new(job.tampers))),
            probe: Probe::new(job.probed.is_some()),
            generators: Generators::new(generators),
            requester: Box::new(Requester::new(params.requests_in_flight)),
            probed: job.probed.unwrap_or_default(),
            script: (!job.script.is_empty()).then(|| Box::new(Script::new(id, params, job.script))),
            // Arrivals take effect on a later edge than their own, whatever wakes the GPU.
            latency: params.latency.max(Time::INSTANT),
            pipeline: VecDeque::new(),
            pipeline_trigger: triggers.pipeline,
            pipeline_alarm: Alarm::default(),
            responder: Box::new(Responder::new(id, params, job.memory)),
            executor: Box::new(
                Executor::new(id, params, clock.period(), triggers.worker, job.programs)
                    .with_spares(workers),
            ),
            id,
            name: name.unwrap_or_else(|| format!("gpu{id}")).into(),
        }
    }

    /// Takes what has arrived on `link`. Says whether its sender has packets to resume with, and
    /// sets `has_news` if its capacity has changed.
    #[inline(always)]
    pub(crate) fn serve_link(
        &mut self,
        io: &mut Io<'_>,
        link: usize,
        meter: &mut Meter,
        has_news: &mut bool,
    ) -> bool {
        loop {
            let sender = &mut self.links.senders[link];
            let Some(packet) = sender.port.receive(io) else {
                *has_news |= sender.port.advance(io);
                return sender.awaits_status();
            };
            sender.port.release(io, packet.vc(), packet.flits());
            if self.screens_arrivals {
                self.arrive_screened(io, link, packet.clone(), meter);
            } else {
                self.arrive(io, link, packet, meter);
            }
        }
    }

    #[cold]
    fn arrive_screened(&mut self, io: &mut Io<'_>, link: usize, packet: Packet, meter: &mut Meter) {
        let Some(packet) = self.screen(io, link, packet) else { return };
        let Some(saboteur) = &mut self.saboteur else {
            return self.arrive(io, link, packet, meter);
        };
        for packet in saboteur.pass(io.now(), packet) {
            self.arrive(io, link, packet, meter);
        }
    }

    #[inline(always)]
    fn arrive(&mut self, io: &mut Io<'_>, link: usize, packet: Packet, meter: &mut Meter) {
        let now = io.now();
        if packet.command() != Command::Message {
            self.pipeline.push_back((now + self.latency, link, packet));
            return self.pipeline_alarm.set(io, self.pipeline_trigger, now + self.latency);
        }
        meter.deliver(now, &packet);
        self.probe.record(now, || MessageEvent::Delivered(packet));
    }

    /// Sends what waits for `link`.
    #[inline(always)]
    pub(crate) fn resume(&mut self, io: &mut Io<'_>, link: usize) {
        self.links.resume(io, link);
    }

    pub(crate) fn stir_worker(&mut self, worker: usize) {
        self.executor.stir(1 << worker);
    }

    /// Lets what has arrived take effect, then runs the workers and the script.
    #[inline(never)]
    pub(crate) fn load_and_store(&mut self, io: &mut Io<'_>, meter: &mut Meter) {
        if self.is_flushing {
            return self.pipeline.clear();
        }
        let now = io.now();
        while self.pipeline.front().is_some_and(|&(due, ..)| due <= now) {
            let Some((_, link, packet)) = self.pipeline.pop_front() else { break };
            let (links, responder) = (&mut self.links, &mut *self.responder);
            if !packet.command().is_response() {
                if self.probed.contains(&packet.address) {
                    self.probe.record(now, || MessageEvent::Served(packet.clone()));
                }
                if let Some(flag) = responder.serve(io, link, &packet, links) {
                    self.executor.flag_changed(flag);
                }
                self.executor.note_arrival(now, &packet);
            } else if OWN_TAGS.contains(&packet.tag()) {
                self.complete(io, &packet, meter);
            } else {
                self.executor.complete(packet, &mut Surroundings { io, links, responder });
            }
        }
        let mut due = self.responder.expire(io, &mut self.links).min(self.executor.run_proxy(now));
        let (links, responder) = (&mut self.links, &mut *self.responder);
        self.executor.run(&mut Surroundings { io, links, responder });
        if let (Some(script), Some(memory)) = (&mut self.script, &mut responder.memory) {
            let outlet = &mut Outlet { io, links, probe: &mut self.probe };
            script.run(&mut self.requester, memory, outlet);
            due = due.min(script.delayed_until.unwrap_or(Time::NEVER));
        }
        let due = self.pipeline.front().map_or(due, |&(next, ..)| next.min(due));
        self.pipeline_alarm.set(io, self.pipeline_trigger, due);
    }

    /// Takes the response to a request of a stream or of the script.
    #[inline(never)]
    fn complete(&mut self, io: &mut Io<'_>, response: &Packet, meter: &mut Meter) {
        let (now, outlet) =
            (io.now(), &mut Outlet { io, links: &mut self.links, probe: &mut self.probe });
        match (self.requester.complete(response, outlet), &mut self.script) {
            (Some((_, Owner::Stream { created, flits, is_background })), _) => {
                meter.complete(now, created, flits, is_background);
            }
            (Some((request, Owner::Step(step))), Some(script)) => {
                script.complete(now, step, &request, response);
            }
            (Some((_, Owner::Step(_))), None) | (None, _) => {}
        }
    }

    /// Sends or queues the synthetic packets that are due and have room.
    #[inline(always)]
    pub(crate) fn generate(&mut self, io: &mut Io<'_>) {
        if self.is_flushing {
            return;
        }
        if self.links.pacer.is_some() {
            return self.generate_paced(io);
        }
        let next = self.generate_due::<false>(io);
        self.generator_alarm.set(io, self.generator_trigger as usize, next);
    }

    /// Returns when the next is due.
    #[inline(always)]
    fn generate_due<const PACED: bool>(&mut self, io: &mut Io<'_>) -> Time {
        let now = io.now();
        loop {
            let queued = self.links.messages_queued;
            let generator = match self.generators.due(now, queued, &self.requester) {
                Ok(generator) => generator,
                Err(next) => return next,
            };
            if generator.operation == Operation::Message {
                let message = generator.message(queued);
                self.probe.record(now, || MessageEvent::Sent(message.clone()));
                self.links.message::<PACED>(io, message);
            } else {
                std::hint::cold_path();
                let (request, owner) = generator.request(self.requester.in_flight());
                let outlet = &mut Outlet { io, links: &mut self.links, probe: &mut self.probe };
                self.requester.issue(request, owner, outlet);
            }
        }
    }

    pub(crate) fn stop_background(&mut self, now: Time) {
        self.generators.stop_background(now);
    }

    /// Stops, discards what has arrived, and says whether it holds no packet.
    pub(crate) fn flush(&mut self, io: &mut Io<'_>) -> bool {
        self.is_flushing = true;
        self.pipeline.clear();
        self.responder.forget();
        self.links.pacer.iter_mut().for_each(|pacer| pacer.flush());
        self.links.senders.iter_mut().for_each(|sender| sender.port.read_status(io));
        self.links.senders.iter().all(|sender| sender.is_empty() && sender.port.link().is_empty())
    }

    /// Goes on after a flush, with new routes.
    pub(crate) fn restart(&mut self, io: &mut Io<'_>, routes: Arc<Routes>, meter: &mut Meter) {
        (self.is_flushing, self.links.routes) = (false, routes);
        self.pipeline.clear();
        self.executor.reissue(&mut Surroundings {
            io,
            links: &mut self.links,
            responder: &mut self.responder,
        });
        self.requester.reissue(&mut Outlet { io, links: &mut self.links, probe: &mut self.probe });
        self.load_and_store(io, meter);
        self.generate(io);
    }

    /// Each link whose capacity has changed, with the new capacity.
    pub(crate) fn capacity_news(&mut self) -> impl Iterator<Item = (u16, u64)> {
        (0..)
            .zip(&mut self.links.senders)
            .filter_map(|(link, sender)| Some((link, sender.port.capacity_news()?)))
    }

    /// Such as `gpu3`, or `cpu0` for a device.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The messages that it has made.
    pub fn messages_sent(&self) -> u64 {
        self.generators.messages().unwrap_or(0)
    }

    pub(crate) fn report(&self, now: Time, counters: &mut Counters<'_>) {
        let mut counters = counters.at(format_args!("{}", self.name));
        if let Some(messages) = self.generators.messages() {
            counters.add("messages_sent", messages);
        }
        if self.script.is_some() || self.generators.messages().is_some() {
            counters.add("requests_issued", self.requester.issued);
            counters.add("reissued_requests", self.requester.reissued);
        }
        counters.add("reissued_transfers", self.executor.reissued);
        self.links.pacer.iter().for_each(|pacer| pacer.report(&mut counters));
        for (number, link) in self.links().enumerate() {
            link.report(now, &mut counters.part(format_args!("link{number}")));
        }
    }
}
