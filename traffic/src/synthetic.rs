//! Synthetic traffic: one-way messages to uniformly random destinations.

use nvlsim_link_layer::{Command, Packet, Spray, TAGS};
use nvlsim_rtl_model::{Clock, Random, Time};

use crate::GpuParams;
use crate::arrivals::{Arrivals, BATCH};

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

/// Makes a GPU's messages as they come due.
// In the order in which a message uses them, to share cache lines.
#[repr(C)]
pub(crate) struct Generator {
    /// When the next message is created.
    next: Time,
    end: Time,
    backlog: u32,
    vcs: u8,
    with_data: bool,
    pub(crate) sent: u64,
    /// The next message's address, the step to the one after, and where they start over.
    address: u64,
    line_bytes: u64,
    addresses: u64,
    /// What every message has in common.
    template: Packet,
    /// The batch of arrivals that the next message is in.
    destinations: [u16; BATCH],
    times: [Time; BATCH],
    vc_spray: Spray,
    arrivals: Arrivals,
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
        let mut arrivals = Arrivals::new(id, &traffic, clock, links, random);
        let (mut times, mut destinations) = ([Time::ZERO; BATCH], [0; BATCH]);
        arrivals.draw(&mut times, &mut destinations);
        Self {
            next: times[0],
            end: clock.edge(traffic.warmup_cycles + traffic.cycles),
            backlog: traffic.backlog,
            vcs: params.vcs as u8,
            with_data: with_data && length > 0,
            sent: 0,
            address: 0,
            line_bytes: traffic.line_bytes,
            addresses: traffic.line_bytes * traffic.lines,
            template: params.format.packet(Command::Message, 0, length as u16).from(id),
            destinations,
            times,
            vc_spray: Spray::new(5, traffic.line_bytes),
            arrivals,
        }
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
        let is_open = queued < self.backlog && self.next.max(now) < self.end();
        if is_open { self.next } else { Time::NEVER }
    }

    #[inline(always)]
    pub(crate) fn generate(&mut self) -> Packet {
        let message = self.template.clone().to(self.destinations[self.sent as usize % BATCH]);
        let mut message = message.tagged((self.sent % TAGS as u64) as u16).created_at(self.next);
        message.address = self.address;
        if self.vcs > 1 {
            let vc = self.vc_spray.choose(&message, self.vcs.into());
            message = message.on_vc(vc as u8);
        }
        if self.with_data {
            message.payload = Some(self.data(message.length().into()).into());
        }
        self.sent += 1;
        self.address += self.line_bytes;
        if self.address == self.addresses {
            self.address = 0;
        }
        if self.sent.is_multiple_of(BATCH as u64) {
            self.arrivals.draw(&mut self.times, &mut self.destinations);
        }
        self.next = self.times[self.sent as usize % BATCH];
        message
    }

    /// Bytes that differ from message to message. They take nothing from the generator's stream,
    /// so that timing is the same with and without them.
    #[cold]
    fn data(&self, length: usize) -> Vec<u8> {
        let mut random = Random::new(self.sent << 16 | u64::from(self.template.source()), "data");
        std::iter::repeat_with(|| random.bits().to_le_bytes()).take(length / 8).flatten().collect()
    }
}
