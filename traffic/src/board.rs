//! A board: the clocked module that holds a few GPUs.
//!
//! The GPUs share nothing but the clock. They are one module so that an edge handles all their
//! arrivals together, then all their sends, which is much faster than visiting each in turn.

use nvlsim_link_layer::{Agent, Notice, Order};
use nvlsim_rtl_model::{Binder, Channel, Context, Counters, Module, Time, set_bits};

use crate::deliveries::Meter;
use crate::gpu::Triggers;
use crate::{Deliveries, Gpu, GpuParams, GpuPlan};

/// The first words of a board's triggers have a bit for each GPU, and one is for orders. Words for the ports, the senders
/// and the workers follow.
const GENERATORS: usize = 0;
const PIPELINES: usize = 1;
const ORDERS: usize = 2;
const PORTS: usize = 3;

/// Up to [`MAX_GPUS`](Self::MAX_GPUS) GPUs on one clock. Their counters are under `gpu0`, `gpu1` and
/// so on, whatever the board's own path.
pub struct Board {
    gpus: Vec<Gpu>,
    /// The GPU and its own number for each link and each worker, in the order of their triggers.
    links: Vec<(u8, u8)>,
    workers: Vec<(u8, u8)>,
    /// A bit for each GPU.
    present: u64,
    meter: Meter,
    agent: Agent,
}

impl Board {
    /// The most GPUs on a board.
    pub const MAX_GPUS: usize = 64;

    /// A board with a GPU for each of `plans`.
    ///
    /// # Panics
    ///
    /// With too many GPUs, or a GPU with too many links or workers.
    pub fn new(
        binder: &mut Binder<'_>,
        params: &GpuParams,
        plans: Vec<GpuPlan>,
        side_band: (Channel<Order>, Channel<Notice>),
    ) -> Self {
        assert!(plans.len() <= Self::MAX_GPUS);
        let link_words = plans.iter().map(|plan| plan.plugs.len()).sum::<usize>().div_ceil(64);
        let streams = plans.first().map_or(&[][..], |plan| &plan.job.streams);
        let meter = Meter::new(binder.clock(), streams, params.awaits_next_header);
        let present = ((1u128 << plans.len()) - 1) as u64;
        let agent = Agent::new(binder, side_band, ORDERS * 64);
        let mut board = Self {
            agent,
            gpus: Vec::new(),
            links: Vec::new(),
            workers: Vec::new(),
            present,
            meter,
        };
        for (gpu, plan) in plans.into_iter().enumerate() {
            let triggers = Triggers {
                generator: GENERATORS * 64 + gpu,
                pipeline: PIPELINES * 64 + gpu,
                port: PORTS * 64 + board.links.len(),
                sender: (PORTS + link_words) * 64 + board.links.len(),
                worker: (PORTS + 2 * link_words) * 64 + board.workers.len(),
            };
            board.links.extend((0..plan.plugs.len()).map(|link| (gpu as u8, link as u8)));
            board.workers.extend((0..plan.job.workers()).map(|worker| (gpu as u8, worker as u8)));
            board.gpus.push(Gpu::new(binder, params, plan, triggers));
        }
        binder.triggers((PORTS + 2 * link_words) * 64 + board.workers.len());
        board
    }

    /// Its GPUs.
    pub fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }

    /// What its GPUs have completed of the main workload's synthetic traffic, or of the background.
    pub fn deliveries(&self, of_background: bool) -> Deliveries {
        self.meter.deliveries(of_background)
    }

    /// Ends the background traffic. What is in flight goes on.
    pub fn stop_background(&mut self, now: Time) {
        self.meter.stop_background(now);
        self.gpus.iter_mut().for_each(|gpu| gpu.stop_background(now));
    }

    /// When the background traffic was stopped, or [`Time::NEVER`].
    pub fn background_end(&self) -> Time {
        self.meter.background_end()
    }

    /// Its GPUs, for draining their probes.
    pub fn gpus_mut(&mut self) -> &mut [Gpu] {
        &mut self.gpus
    }

    /// The messages that its GPUs have received.
    pub fn messages_received(&self) -> u64 {
        self.meter.received
    }

    #[cold]
    fn attend_to_manager(&mut self, ctx: &mut Context<'_>) {
        for (member, gpu) in (0..).zip(&mut self.gpus) {
            for (port, capacity) in gpu.capacity_news() {
                self.agent.notify(ctx, Notice::Link { member, port, capacity });
            }
        }
        while let Some(order) = self.agent.next_order(ctx) {
            let io = &mut ctx.ports();
            match order {
                Order::Flush => {
                    let busy = self
                        .gpus
                        .iter_mut()
                        .filter_map(|gpu| (!gpu.flush(io)).then_some(()))
                        .count();
                    let arrivals = self
                        .gpus
                        .iter()
                        .flat_map(Gpu::links)
                        .map(|link| link.counters().rx_packets)
                        .sum();
                    self.agent.notify(ctx, Notice::Status { is_idle: busy == 0, arrivals });
                }
                Order::Resume(routes) => self
                    .gpus
                    .iter_mut()
                    .zip(routes)
                    .for_each(|(gpu, routes)| gpu.restart(io, routes, &mut self.meter)),
            }
        }
    }
}

/// The set bits of `word` that stand for something in `parts`, each with its GPU and number.
#[inline(always)]
fn named(word: u64, parts: &[(u8, u8)]) -> impl Iterator<Item = (usize, usize, usize)> {
    set_bits(word)
        .map_while(|bit| parts.get(bit).map(|&(gpu, number)| (bit, gpu.into(), number.into())))
}

impl Module for Board {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let io = &mut ctx.ports();
        let link_words = self.links.len().div_ceil(64);
        let (gpus, present) = (self.gpus.as_mut_slice(), self.present);

        let mut has_news = false;
        let mut generators = io.take_triggers(GENERATORS);
        for (word, links) in self.links.chunks(64).enumerate() {
            let mut senders = io.take_triggers(PORTS + link_words + word);
            for (bit, gpu, link) in named(io.take_triggers(PORTS + word), links) {
                senders |=
                    u64::from(gpus[gpu].serve_link(io, link, &mut self.meter, &mut has_news))
                        << bit;
            }
            for (_, gpu, link) in named(senders, links) {
                gpus[gpu].resume(io, link);
                generators |= 1 << gpu;
            }
        }

        let mut pipelines = io.take_triggers(PIPELINES);
        for (word, workers) in self.workers.chunks(64).enumerate() {
            for (_, gpu, worker) in named(io.take_triggers(PORTS + 2 * link_words + word), workers)
            {
                gpus[gpu].stir_worker(worker);
                pipelines |= 1 << gpu;
            }
        }
        for gpu in set_bits(pipelines & present) {
            gpus[gpu].load_and_store(io, &mut self.meter);
        }
        // A response makes room for another request.
        for gpu in set_bits((generators | pipelines) & present) {
            gpus[gpu].generate(io);
        }
        if has_news || io.take_triggers(ORDERS) != 0 {
            self.attend_to_manager(ctx);
        }
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        self.gpus.iter().for_each(|gpu| gpu.report(now, counters));
    }
}
