//! The GPU end: its links, its memory, and whatever drives it.
//!
//! A packet that arrives frees its buffer space at once. A message is then delivered; a request or
//! a response takes effect after the GPU's latency. Caches, SMs and memory bandwidth are left out:
//! a worker's rate stands for them.

use std::collections::VecDeque;
use std::sync::Arc;

use nvlsim_link_layer::{Command, LinkLayer, Packet, Plug, Port, Routes, Sender, Sprayer};
use nvlsim_rtl_model::{Alarm, Binder, Counters, Probe, Time};

use crate::deliveries::Meter;
use crate::executor::{Executor, Surroundings};
use crate::links::{Io, Links};
use crate::responder::Responder;
use crate::synthetic::Generator;
use crate::tamper::Saboteur;
use crate::{GpuParams, MAX_LINKS, Memory, Program, Synthetic, Tamper};

/// What a GPU does in a run.
#[derive(Default)]
#[non_exhaustive]
pub struct Job {
    /// A program for each worker.
    pub programs: Vec<Program>,
    /// Synthetic traffic.
    pub synthetic: Option<Synthetic>,
    /// With a memory, packets carry real data and the GPU's messages are probed. Without, they
    /// carry only lengths. Timing is the same.
    pub memory: Option<Memory>,
    /// Deliberate damage.
    pub tampers: Vec<Tamper>,
}

/// What a GPU's probe records.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageEvent {
    /// The GPU queued this message.
    Sent(Packet),
    /// This message reached the GPU.
    Delivered(Packet),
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
    /// What it does, with at most [`MAX_LINKS`] workers.
    pub job: Job,
}

impl GpuPlan {
    /// A plan with these parts.
    pub fn new(
        id: u16,
        plugs: Vec<Plug>,
        (routes, sprayer): (Arc<Routes>, Sprayer),
        job: Job,
    ) -> Self {
        Self { id, plugs, routes, sprayer, job }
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
    links: Links,
    /// The fabric manager has ordered a flush.
    is_flushing: bool,
    generator_trigger: usize,
    generator_alarm: Alarm,
    saboteur: Option<Box<Saboteur>>,
    probe: Probe<MessageEvent>,
    generator: Option<Generator>,
    latency: Time,
    /// Requests and responses that have arrived, with when they take effect and their link.
    pipeline: VecDeque<(Time, usize, Packet)>,
    pipeline_trigger: usize,
    pipeline_alarm: Alarm,
    responder: Box<Responder>,
    executor: Box<Executor>,
    id: u16,
}

impl Gpu {
    pub(crate) fn new(
        binder: &mut Binder<'_>,
        params: &GpuParams,
        plan: GpuPlan,
        triggers: Triggers,
    ) -> Self {
        let GpuPlan { id, plugs, routes, sprayer, job } = plan;
        let (links, clock, with_data) = (plugs.len(), binder.clock(), job.memory.is_some());
        assert!(links <= MAX_LINKS && job.programs.len() <= MAX_LINKS);
        let senders = plugs.iter().enumerate().map(|(link, plug)| {
            Sender::new(
                Port::new(binder, plug, triggers.port + link, params.output_flits),
                params.vcs,
                triggers.sender + link,
            )
        });
        Self {
            links: Links::new(senders.collect(), routes, sprayer),
            is_flushing: false,
            generator_trigger: triggers.generator,
            generator_alarm: Alarm::default(),
            saboteur: (!job.tampers.is_empty()).then(|| Box::new(Saboteur::new(job.tampers))),
            probe: Probe::new(with_data),
            generator: job.synthetic.map(|traffic| {
                let random = binder.random(&format!("gpu{id}.generator"));
                Generator::new(id, traffic, params, (clock, links), with_data, random)
            }),
            // Arrivals take effect on a later edge than their own, whatever wakes the GPU.
            latency: params.latency.max(Time::INSTANT),
            pipeline: VecDeque::new(),
            pipeline_trigger: triggers.pipeline,
            pipeline_alarm: Alarm::default(),
            responder: Box::new(Responder::new(id, params, job.memory)),
            executor: Box::new(Executor::new(
                id,
                params,
                clock.period(),
                triggers.worker,
                job.programs,
            )),
            id,
        }
    }

    /// The link layer of each link.
    pub fn links(&self) -> impl Iterator<Item = &LinkLayer> {
        self.links.senders.iter().map(|sender| sender.port.link())
    }

    /// Its memory, in a run that carries data.
    pub fn memory(&self) -> Option<&Memory> {
        self.responder.memory.as_ref()
    }

    /// The record of its messages, in a run that carries data.
    pub fn probe(&mut self) -> &mut Probe<MessageEvent> {
        &mut self.probe
    }

    /// How far its generator had fallen behind the offered load when it stopped.
    pub fn generator_lag(&self) -> Time {
        self.generator.as_ref().map_or(Time::ZERO, Generator::lag)
    }

    /// When its job ends, once that is known: its workers have finished and its generator stops.
    pub fn finished_at(&self) -> Option<Time> {
        let generator = self.generator.as_ref().map_or(Time::ZERO, Generator::end);
        self.executor.finished_at().map(|workers| workers.max(generator))
    }

    /// Whether it holds no packet and awaits no response.
    pub fn is_empty(&self) -> bool {
        self.pipeline.is_empty()
            && !self.executor.awaits_responses()
            && self.links.senders.iter().all(Sender::is_empty)
    }

    /// A number that grows for as long as the GPU gets anything done.
    pub fn progress(&self) -> u64 {
        self.executor.progress + self.links().map(|link| link.counters().rx_packets).sum::<u64>()
    }

    /// Until when it has something to do that needs no other module.
    pub fn busy_until(&self) -> Time {
        self.executor.busy_until().max(self.pipeline.back().map_or(Time::ZERO, |&(due, ..)| due))
    }

    /// The bytes that its workers have moved.
    pub fn bytes_moved(&self) -> u64 {
        self.executor.bytes_moved
    }

    /// The time that one of its workers has spent moving data, on average.
    pub fn worker_busy(&self) -> Time {
        self.executor.mean_work()
    }

    /// The time up to `now` for which the limit on requests in flight held a worker back.
    pub fn request_limited(&self, now: Time) -> Time {
        self.executor.limited.total(now)
    }

    /// The tampers that have not struck, because too few packets came.
    pub fn pending_tampers(&self) -> &[Tamper] {
        self.saboteur.as_ref().map_or(&[], |saboteur| &saboteur.pending)
    }

    /// What has gone wrong for good, in words.
    pub fn failure(&self) -> Option<String> {
        let stray = self.executor.stray.as_ref().map(|response| {
            format!(
                "got a response that answers no request: {:?} with tag {}",
                response.command(),
                response.tag()
            )
        });
        stray.or(self.links.unreachable.map(|gpu| format!("has no route to gpu{gpu}")))
    }

    /// What each of its parts waits for, in words, for the watchdog.
    pub fn waits(&self) -> Vec<(String, String)> {
        let links = self.links.senders.iter().enumerate();
        let links = links
            .filter_map(|(link, sender)| Some((format!("link{link}"), sender.port.waits_for()?)));
        self.executor.waits().chain(links).collect()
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
            if self.saboteur.is_some() {
                self.arrive_damaged(io, link, packet, meter);
            } else {
                self.arrive(io, link, packet, meter);
            }
        }
    }

    #[cold]
    fn arrive_damaged(&mut self, io: &mut Io<'_>, link: usize, packet: Packet, meter: &mut Meter) {
        let packets = self.saboteur.as_mut().map(|saboteur| saboteur.pass(packet));
        packets.into_iter().flatten().for_each(|packet| self.arrive(io, link, packet, meter));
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

    /// Lets what has arrived take effect, then runs the workers.
    #[inline(never)]
    pub(crate) fn load_and_store(&mut self, io: &mut Io<'_>) {
        if self.is_flushing {
            return self.pipeline.clear();
        }
        let now = io.now();
        let around =
            &mut Surroundings { io, links: &mut self.links, responder: &mut self.responder };
        while self.pipeline.front().is_some_and(|&(due, ..)| due <= now) {
            let Some((_, link, packet)) = self.pipeline.pop_front() else { break };
            if packet.command().is_response() {
                self.executor.complete(packet, around);
            } else if let Some(flag) =
                around.responder.serve(around.io, link, &packet, around.links)
            {
                self.executor.flag_changed(flag);
            }
        }
        let next_ack = around.responder.expire(around.io, around.links);
        self.executor.run(around);
        let due = self.pipeline.front().map_or(next_ack, |&(due, ..)| due.min(next_ack));
        self.pipeline_alarm.set(io, self.pipeline_trigger, due);
    }

    /// Sends or queues the messages that are due and have room.
    #[inline(always)]
    pub(crate) fn generate(&mut self, io: &mut Io<'_>) {
        let (Some(generator), false) = (&mut self.generator, self.is_flushing) else { return };
        let now = io.now();
        loop {
            let next = generator.next_at(now, self.links.messages_queued);
            if next > now {
                return self.generator_alarm.set(io, self.generator_trigger, next);
            }
            let message = generator.generate();
            self.probe.record(now, || MessageEvent::Sent(message.clone()));
            self.links.message(io, message);
        }
    }

    /// Stops, discards what has arrived, and says whether it holds no packet.
    pub(crate) fn flush(&mut self, io: &mut Io<'_>) -> bool {
        self.is_flushing = true;
        self.pipeline.clear();
        self.responder.forget();
        self.links.senders.iter_mut().for_each(|sender| sender.port.read_status(io));
        self.links.senders.iter().all(|sender| sender.is_empty() && sender.port.link().is_empty())
    }

    /// Goes on after a flush, with new routes.
    pub(crate) fn restart(&mut self, io: &mut Io<'_>, routes: Arc<Routes>) {
        (self.is_flushing, self.links.routes) = (false, routes);
        self.pipeline.clear();
        self.executor.reissue(&mut Surroundings {
            io,
            links: &mut self.links,
            responder: &mut self.responder,
        });
        self.load_and_store(io);
        self.generate(io);
    }

    /// Each link whose capacity has changed, with the new capacity.
    pub(crate) fn capacity_news(&mut self) -> impl Iterator<Item = (u16, u64)> {
        (0..)
            .zip(&mut self.links.senders)
            .filter_map(|(link, sender)| Some((link, sender.port.capacity_news()?)))
    }

    /// The messages that it has made.
    pub fn messages_sent(&self) -> u64 {
        self.generator.as_ref().map_or(0, |generator| generator.sent)
    }

    pub(crate) fn report(&self, now: Time, counters: &mut Counters<'_>) {
        let mut counters = counters.at(format_args!("gpu{}", self.id));
        if let Some(generator) = &self.generator {
            counters.add("messages_sent", generator.sent);
        }
        counters.add("reissued_transfers", self.executor.reissued);
        for (number, link) in self.links().enumerate() {
            link.report(now, &mut counters.part(format_args!("link{number}")));
        }
    }
}
