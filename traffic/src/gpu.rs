//! The GPU end as a clocked module: its links, its memory, and whatever drives it.
//!
//! A packet that arrives frees its buffer space at once. A message is then delivered; a request or
//! a response takes effect after the GPU's latency. Caches, SMs and memory bandwidth are left out:
//! a worker's rate stands for them.

use std::collections::VecDeque;

use nvlsim_link_layer::{Command, LinkLayer, Packet, Plug, Port, Routes, Sender, Spray};
use nvlsim_rtl_model::{Alarm, Binder, Context, Counters, Module, Probe, Time, set_bits};

use crate::executor::{Executor, Surroundings};
use crate::links::{Io, Links};
use crate::responder::Responder;
use crate::synthetic::Generator;
use crate::tamper::Saboteur;
use crate::{Deliveries, GpuParams, MAX_LINKS, Memory, Program, Synthetic, Tamper};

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

/// Triggers come in words: one for the links, one for the workers, and one for the timers.
const LINKS: usize = 0;
const WORKERS: usize = 1;
const TIMER: usize = 2 * 64;

/// A GPU.
pub struct Gpu {
    links: Links,
    generator: Option<Generator>,
    generator_alarm: Alarm,
    probe: Probe<MessageEvent>,
    saboteur: Saboteur,
    latency: Time,
    /// Requests and responses that have arrived, with when they take effect and their link.
    pipeline: VecDeque<(Time, usize, Packet)>,
    /// When the pipeline or a waiting acknowledgement next needs attention.
    due: Time,
    pipeline_alarm: Alarm,
    /// A bit for each link and each worker.
    present: [u64; 2],
    responder: Responder,
    executor: Executor,
}

impl Gpu {
    /// Endpoint number `id`, with a link for each of `plugs`. `spray` picks among the links that
    /// `routes` offers.
    ///
    /// # Panics
    ///
    /// With more than [`MAX_LINKS`] links or workers.
    pub fn new(
        binder: &mut Binder<'_>,
        id: u16,
        params: &GpuParams,
        plugs: &[Plug],
        (routes, spray): (Routes, Spray),
        job: Job,
    ) -> Self {
        let (links, clock, with_data) = (plugs.len(), binder.clock(), job.memory.is_some());
        assert!(links <= MAX_LINKS && job.programs.len() <= MAX_LINKS);
        binder.triggers(TIMER + 1);
        let senders = plugs.iter().enumerate().map(|(link, plug)| {
            let port = Port::new(binder, &format!("link{link}"), plug, link, 0);
            Sender::new(port, params.vcs)
        });
        Self {
            links: Links::new(senders.collect(), routes, spray),
            generator: job.synthetic.map(|traffic| {
                Generator::new(
                    id,
                    traffic,
                    params,
                    (clock, links),
                    with_data,
                    binder.random("generator"),
                )
            }),
            generator_alarm: Alarm::default(),
            probe: Probe::new(with_data),
            saboteur: Saboteur::new(job.tampers),
            latency: params.latency,
            pipeline: VecDeque::new(),
            due: Time::NEVER,
            pipeline_alarm: Alarm::default(),
            present: [links, job.programs.len()].map(|count| ((1u128 << count) - 1) as u64),
            responder: Responder::new(id, params, job.memory),
            executor: Executor::new(id, params, clock.period(), WORKERS * 64, job.programs),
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

    /// What it has measured of synthetic traffic.
    pub fn deliveries(&self) -> Option<Deliveries> {
        self.generator.as_ref().map(Generator::deliveries)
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
        &self.saboteur.pending
    }

    /// What has gone wrong for good, in words.
    pub fn failure(&self) -> Option<String> {
        let stray = self.executor.stray.as_ref().map(|response| {
            format!(
                "got a response that answers no request: {:?} with tag {}",
                response.command(), response.tag()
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

    #[inline(always)]
    fn serve_link(&mut self, io: &mut Io<'_>, link: usize) {
        loop {
            let port = &mut self.links.senders[link].port;
            let Some(packet) = port.receive(io) else { break port.advance(io) };
            port.release(io, packet.vc(), packet.flits());
            if self.saboteur.pending.is_empty() {
                self.arrive(io.now(), link, packet);
            } else {
                self.arrive_damaged(io.now(), link, packet);
            }
        }
        self.links.resume(io, link);
    }

    #[cold]
    fn arrive_damaged(&mut self, now: Time, link: usize, packet: Packet) {
        self.saboteur.pass(packet).into_iter().for_each(|packet| self.arrive(now, link, packet));
    }

    #[inline(always)]
    fn arrive(&mut self, now: Time, link: usize, packet: Packet) {
        if packet.command() != Command::Message {
            self.due = self.due.min(now + self.latency);
            return self.pipeline.push_back((now + self.latency, link, packet));
        }
        if let Some(generator) = &mut self.generator {
            generator.deliver(now, &packet);
        }
        self.probe.record(now, || MessageEvent::Delivered(packet));
    }

    /// Lets what has arrived take effect, then runs the workers.
    #[inline(never)]
    fn load_and_store(&mut self, io: &mut Io<'_>, workers: u64) {
        let now = io.now();
        let around = &mut Surroundings { io, links: &mut self.links, responder: &mut self.responder };
        while self.pipeline.front().is_some_and(|&(due, ..)| due <= now) {
            let Some((_, link, packet)) = self.pipeline.pop_front() else { break };
            if packet.command().is_response() {
                self.executor.complete(packet, around);
            } else if let Some(flag) = around.responder.serve(around.io, link, &packet, around.links) {
                self.executor.flag_changed(flag);
            }
        }
        let next_ack = around.responder.expire(around.io, around.links);
        self.executor.stir(workers);
        self.executor.run(around);
        self.due = self.pipeline.front().map_or(next_ack, |&(due, ..)| due.min(next_ack));
    }

    /// Sends or queues the messages that are due and have room.
    #[inline(always)]
    fn generate(&mut self, io: &mut Io<'_>) {
        let Some(generator) = &mut self.generator else { return };
        let now = io.now();
        loop {
            let next = generator.next_at(now, self.links.messages_queued);
            if next > now {
                return self.generator_alarm.set(io, TIMER, next);
            }
            let message = generator.generate();
            self.probe.record(now, || MessageEvent::Sent(message.clone()));
            self.links.messages_queued += 1;
            self.links.request(io, message);
        }
    }
}

impl Module for Gpu {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let io = &mut ctx.ports();
        for link in set_bits(io.take_triggers(LINKS) & self.present[LINKS]) {
            self.serve_link(io, link);
        }
        let workers = io.take_triggers(WORKERS) & self.present[WORKERS];
        if workers != 0 || self.due != Time::NEVER {
            if workers != 0 || self.due <= io.now() {
                self.load_and_store(io, workers);
            }
            self.pipeline_alarm.set(io, TIMER, self.due);
        }
        self.generate(io);
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        if let Some(generator) = &self.generator {
            counters.add("messages_sent", generator.sent);
            counters.add("messages_received", generator.received);
        }
        for (number, link) in self.links().enumerate() {
            link.report(now, &mut counters.part(format_args!("link{number}")));
        }
    }
}
