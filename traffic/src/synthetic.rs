//! Synthetic traffic: one-way messages to uniformly random destinations.

use nvlsim_link_layer::{Command, Packet, Spray, TAGS};
use nvlsim_rtl_model::{Clock, Geometric, Random, Time};

use crate::GpuParams;

/// What a GPU's generator offers. Cycles are those of the GPU's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Synthetic {
    /// The number of endpoints to send to.
    pub endpoints: u16,
    /// Whether an endpoint also sends to itself.
    pub to_self: bool,
    /// The flits offered for each link and cycle.
    pub load: f64,
    /// The length of a message, with its header.
    pub packet_flits: u16,
    /// Messages go to successive addresses this far apart...
    pub line_bytes: u64,
    /// ...and start over after this many.
    pub lines: u64,
    /// The most messages that wait for their links. Later ones are made when there is room, and
    /// keep their own time of creation, so the source queue is unbounded and takes no memory.
    pub backlog: u32,
    /// The cycles before measuring starts.
    pub warmup_cycles: u64,
    /// The cycles measured. The generator then stops.
    pub cycles: u64,
}

impl Default for Synthetic {
    fn default() -> Self {
        Self {
            endpoints: 2,
            to_self: false,
            load: 0.5,
            packet_flits: 17,
            line_bytes: 256,
            lines: 1 << 20,
            backlog: 1,
            warmup_cycles: 0,
            cycles: 10_000,
        }
    }
}

/// Bernoulli arrivals, with one trial for each link and cycle.
pub(crate) struct Generator {
    id: u16,
    traffic: Synthetic,
    /// What every message has in common.
    template: Packet,
    clock: Clock,
    links: u64,
    vcs: usize,
    vc_spray: Spray,
    with_data: bool,
    gaps: Geometric,
    random: Random,
    /// The trial that creates the next message, and when it does.
    trial: u64,
    next: Time,
    line: u64,
    end: Time,
    pub(crate) sent: u64,
}

impl Generator {
    pub(crate) fn new(
        id: u16,
        traffic: Synthetic,
        params: &GpuParams,
        (clock, links): (Clock, usize),
        with_data: bool,
        random: Random,
    ) -> Self {
        let length = usize::from(traffic.packet_flits - 1) * params.format.flit_bytes();
        let mut generator = Self {
            id,
            template: params.format.packet(Command::Message, 0, length as u16).from(id),
            clock,
            links: links as u64,
            vcs: params.vcs,
            vc_spray: Spray::new(5, traffic.line_bytes),
            with_data,
            gaps: Geometric::new(traffic.load / f64::from(traffic.packet_flits)),
            random,
            trial: 0,
            next: Time::ZERO,
            line: 0,
            end: clock.edge(traffic.warmup_cycles + traffic.cycles),
            sent: 0,
            traffic,
        };
        generator.draw_from(0);
        generator
    }

    #[inline(always)]
    fn draw_from(&mut self, trial: u64) {
        self.trial = trial.saturating_add(self.gaps.gap(&mut self.random));
        let cycle = if self.links == 1 { self.trial } else { self.trial / self.links };
        self.next = self.clock.period().saturating_mul(cycle);
    }

    /// When it stops.
    pub(crate) fn end(&self) -> Time {
        self.end
    }

    /// How far behind its arrivals it was when it stopped.
    pub(crate) fn lag(&self) -> Time {
        self.end().saturating_sub(self.next)
    }

    /// When the next message can be made, given how many wait. [`Time::NEVER`] if none can.
    #[inline(always)]
    pub(crate) fn next_at(&self, now: Time, queued: u32) -> Time {
        let is_open = queued < self.traffic.backlog && self.next.max(now) < self.end();
        if is_open { self.next } else { Time::NEVER }
    }

    #[inline(always)]
    pub(crate) fn generate(&mut self) -> Packet {
        let Synthetic { endpoints, to_self, line_bytes, lines, .. } = self.traffic;
        let choice = self.random.below(u64::from(endpoints - u16::from(!to_self))) as u16;
        let mut message =
            self.template.clone().to(choice + u16::from(!to_self & (choice >= self.id)));
        message.address = self.line * line_bytes;
        let vc = if self.vcs == 1 { 0 } else { self.vc_spray.choose(&message, self.vcs) as u8 };
        let mut message =
            message.on_vc(vc).tagged((self.sent % TAGS as u64) as u16).created_at(self.next);
        if self.with_data && message.length() > 0 {
            message.payload = Some(self.data(message.length().into()).into());
        }
        self.sent += 1;
        self.line = if self.line + 1 == lines { 0 } else { self.line + 1 };
        self.draw_from(self.trial + 1);
        message
    }

    /// Bytes that differ from message to message. They take nothing from the generator's stream,
    /// so that timing is the same with and without them.
    #[cold]
    fn data(&self, length: usize) -> Vec<u8> {
        let mut random = Random::new(self.sent << 16 | u64::from(self.id), "data");
        std::iter::repeat_with(|| random.bits().to_le_bytes()).take(length / 8).flatten().collect()
    }
}
