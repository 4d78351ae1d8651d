//! Makes a source's packets as they come due, and lets a GPU's sources take turns.

use std::ops::Range;

use nvlsim_link_layer::{AtomicOp, Command, Format, Packet, Payload, Spray, TAGS, UNIT_BYTES};
use nvlsim_rtl_model::{Clock, Element, Random, Time};

use crate::arrivals::{Arrivals, BATCH};
use crate::pattern::{Offer, Pattern};
use crate::requester::{Owner, Requester};
use crate::synthetic::operands;
use crate::{GpuParams, Operation, Shape, Source, Synthetic};

/// One source of one stream. Its packets leave in order of creation.
// In the order in which a message uses them, to share cache lines.
#[repr(C, align(64))]
pub(crate) struct Generator {
    /// When the next packet is created, and what it does.
    next: Time,
    pub(crate) operation: Operation,
    is_mixed: bool,
    with_data: bool,
    is_even: bool,
    vcs: u8,
    /// The next packet may go while fewer messages than this wait. It is 0 for a request.
    backlog: u32,
    end: Time,
    made: u64,
    /// The next packet's address, the step to the one after, and where they start over.
    address: u64,
    line_bytes: u64,
    last_address: u64,
    /// The next packet as a message without a destination.
    template: Packet,
    /// The batch of arrivals that the next packet is in. Only an even pattern's destinations are
    /// known ahead.
    destinations: [u16; BATCH],
    times: [Time; BATCH],
    dice: [u64; BATCH],
    /// The destinations of an even pattern. Empty for any other.
    even: Box<[u16]>,
    vc_spray: Spray,
    arrivals: Arrivals,
    pattern: Box<dyn Pattern>,
    /// The next packet's shape, and those to choose from.
    shape: Shape,
    shapes: Vec<Shape>,
    total_weight: f64,
    groups: Vec<u16>,
    accesses: u64,
    /// Shapes, alignments and byte enables, which decide timing.
    details: Random,
    /// Data, which must not.
    data: Random,
    format: Format,
    traffic: Synthetic,
    /// What `arrivals` was before its first draw.
    rewound: Arrivals,
}

/// The mean over the packets of `shapes` of a function of their flits.
fn mean(shapes: &[Shape], total_weight: f64, of: impl Fn(f64) -> f64) -> f64 {
    shapes.iter().map(|it| of(it.flits.into()) * (it.weight / total_weight)).sum()
}

impl Generator {
    /// `None` if the source has nowhere to send. `random` gives the stream of a part.
    pub(crate) fn new(
        id: u16,
        source: Source,
        params: &GpuParams,
        (clock, links): (Clock, usize),
        with_data: bool,
        random: impl Fn(&str) -> Random,
    ) -> Option<Self> {
        let (shapes, rate) = source.offers();
        let (Source { traffic, pattern, groups }, shape) = (source, *shapes.first()?);
        let total_weight = shapes.iter().map(|shape| shape.weight).sum();
        let offered = (traffic.load * rate, mean(&shapes, total_weight, |flits| flits));
        let arrivals = Arrivals::new(offered, traffic.burst_packets, (clock, links), random(""));
        let even = if pattern.is_even() { pattern.destinations() } else { Vec::new() };
        let mut generator = Self {
            next: Time::ZERO,
            operation: shape.operation,
            is_mixed: shapes.len() > 1,
            with_data,
            is_even: !even.is_empty(),
            vcs: traffic.vcs.len() as u8,
            backlog: traffic.backlog,
            end: traffic.cycles.map_or(Time::NEVER, |it| clock.edge(traffic.warmup_cycles + it)),
            made: 0,
            address: traffic.base,
            line_bytes: traffic.line_bytes,
            last_address: traffic.base + traffic.line_bytes * (traffic.lines - 1),
            even: even.into(),
            pattern,
            template: params.format.packet(Command::Message, 0, 0).from(id),
            destinations: [0; BATCH],
            times: [Time::ZERO; BATCH],
            dice: [0; BATCH],
            vc_spray: Spray::new(5, traffic.line_bytes),
            arrivals: arrivals.clone(),
            shape,
            shapes,
            total_weight,
            groups,
            accesses: 0,
            details: random(".details"),
            data: random(".data"),
            format: params.format.clone(),
            traffic,
            rewound: arrivals,
        };
        generator.draw();
        generator.next = generator.times[0];
        generator.choose_shape();
        Some(generator)
    }

    fn is_background(&self) -> bool {
        self.traffic.cycles.is_none()
    }

    /// The packets created before `time`. They are drawn again, so that a run need not count them.
    fn created_before(&self, time: Time) -> u64 {
        let (mut arrivals, mut times, mut earlier) =
            (self.arrivals.clone(), self.times, self.made - self.made % BATCH as u64);
        if time <= times[0] {
            (arrivals, earlier) = (self.rewound.clone(), 0);
            arrivals.draw(&mut times, &mut [0; BATCH]);
        }
        while times[BATCH - 1] < time {
            arrivals.draw(&mut times, &mut [0; BATCH]);
            earlier += BATCH as u64;
        }
        earlier + times.partition_point(|&it| it < time) as u64
    }

    /// The flits created in `period` at the mean size, and their variance.
    fn created(&self, period: &Range<Time>) -> (f64, f64) {
        let [start, end] = [period.start, period.end].map(|time| self.created_before(time));
        let packets = end.saturating_sub(start) as f64;
        let flits = mean(&self.shapes, self.total_weight, |flits| flits);
        let variance = mean(&self.shapes, self.total_weight, |its| (its - flits) * (its - flits));
        (packets * flits, packets * variance)
    }

    /// When the next packet can be made, given how many messages wait. [`Time::NEVER`] if none can.
    #[inline(always)]
    fn next_at(&self, now: Time, queued: u32, requester: &Requester) -> Time {
        let has_room =
            queued < self.backlog || self.operation != Operation::Message && requester.has_room();
        if has_room && self.next.max(now) < self.end { self.next } else { Time::NEVER }
    }

    #[inline(always)]
    fn offer(&self, queued: u32) -> Offer {
        let dice = self.dice[self.made as usize % BATCH];
        Offer { created: self.next, operation: self.operation, queued, dice }
    }

    #[inline(always)]
    fn destination(&mut self, queued: u32) -> u16 {
        if self.is_even {
            self.destinations[self.made as usize % BATCH]
        } else {
            self.ask_pattern(queued)
        }
    }

    #[cold]
    #[inline(never)]
    fn ask_pattern(&mut self, queued: u32) -> u16 {
        self.pattern.choose(&self.offer(queued))
    }

    /// Makes the next packet, which is a message.
    #[inline(always)]
    pub(crate) fn message(&mut self, queued: u32) -> Packet {
        let destination = self.destination(queued);
        let message = self.template.clone().to(destination);
        let mut message = message.tagged((self.made % TAGS as u64) as u16).created_at(self.next);
        message.address = self.address;
        if self.vcs > 1 {
            let vc = self.vc_spray.choose(&message, self.vcs.into());
            message = message.on_vc(self.traffic.vcs.start + vc as u8);
        }
        if self.with_data && message.length() > 0 {
            message.payload = Some(self.message_data());
        }
        self.advance();
        message
    }

    #[cold]
    #[inline(never)]
    fn message_data(&mut self) -> Payload {
        operands(Element::U64, self.template.length().into(), &mut self.data).into()
    }

    /// Makes the next packet, which is a request.
    #[inline(never)]
    pub(crate) fn request(&mut self, in_flight: u32) -> (Packet, Owner) {
        let (offer, command) = (self.offer(in_flight), self.operation.command());
        let destination = match command.is_multicast() {
            true => self.groups[offer.pick(self.groups.len())],
            false => self.destination(in_flight),
        };
        let request = match self.operation {
            Operation::Atomic => self.atomic(),
            _ if command.stores() => self.store(command),
            Operation::LoadReduce => self.load(command, self.traffic.lines * self.line_bytes),
            _ => self.load(command, 0),
        };
        let request = request.operating(self.traffic.element, self.traffic.op);
        let request = request.from(self.template.source()).to(destination);
        let (flits, is_background) = (self.shape.flits, self.is_background());
        let owner = Owner::Stream { created: self.next, flits, is_background };
        self.accesses += 1;
        self.advance();
        (request.on_vc(self.traffic.vcs.start), owner)
    }

    fn load(&self, command: Command, offset: u64) -> Packet {
        self.format.packet(command, self.address + offset, self.shape.bytes(&self.format))
    }

    fn atomic(&mut self) -> Packet {
        let width = self.traffic.element.bytes() as u64;
        let values = 1 + u64::from(self.traffic.op == AtomicOp::CompareAndSwap);
        let address = self.address + self.ragged_edge(UNIT_BYTES, width);
        let data = self.operands(values * width).map(Into::into);
        self.format.packet(Command::Atomic, address, (values * width) as u16).carrying(data)
    }

    fn store(&mut self, command: Command) -> Packet {
        let width = if command.computes() { self.traffic.element.bytes() as u64 } else { 1 };
        let bytes = u64::from(self.shape.bytes(&self.format));
        let start = self.ragged_edge(UNIT_BYTES, width);
        let length = bytes - start - self.ragged_edge(UNIT_BYTES.min(bytes - start), width);
        let (address, data) = (self.address + start, self.operands(length));
        if self.traffic.is_sparse && self.operation.overwrites() {
            let bits = u128::from(self.details.bits()) << 64 | u128::from(self.details.bits());
            let enables = bits >> (128 - length) | 1 << self.details.below(length);
            let store = self.format.masked_store(command, address, enables, data.as_deref());
            return store.expect("a sparse store fits one byte-enable flit");
        }
        self.format.packet(command, address, length as u16).carrying(data.map(Into::into))
    }

    /// The bytes to leave out at one end of an access: whole elements, and fewer than `limit`.
    fn ragged_edge(&mut self, limit: u64, width: u64) -> u64 {
        if self.traffic.is_unaligned { self.details.below(limit / width) * width } else { 0 }
    }

    fn operands(&mut self, bytes: u64) -> Option<Vec<u8>> {
        self.with_data.then(|| operands(self.traffic.element, bytes as usize, &mut self.data))
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.made += 1;
        if self.address == self.last_address {
            std::hint::cold_path();
            self.address = self.traffic.base;
        } else {
            self.address += self.line_bytes;
        }
        if self.made.is_multiple_of(BATCH as u64) {
            self.draw();
        }
        self.next = self.times[self.made as usize % BATCH];
        if self.is_mixed {
            self.choose_shape();
        }
    }

    #[inline(never)]
    fn draw(&mut self) {
        self.arrivals.draw(&mut self.times, &mut self.dice);
        if self.is_even {
            let (all, offer) = (&self.even, self.offer(0));
            self.destinations = self.dice.map(|dice| all[Offer { dice, ..offer }.pick(all.len())]);
        }
    }

    #[cold]
    #[inline(never)]
    fn choose_shape(&mut self) {
        let mut point = self.details.unit() * self.total_weight;
        for shape in &self.shapes {
            (self.shape, point) = (*shape, point - shape.weight);
            if point <= 0.0 {
                break;
            }
        }
        self.operation = self.shape.operation;
        self.backlog = if self.operation == Operation::Message { self.traffic.backlog } else { 0 };
        let bytes = self.shape.bytes(&self.format);
        let message = self.format.packet(Command::Message, self.traffic.base, bytes);
        self.template = message.from(self.template.source()).on_vc(self.traffic.vcs.start);
    }
}

/// A GPU's generators. Those that are due take turns, so that a stream which has fallen behind does
/// not hold the others back by its whole queue.
#[repr(C)]
pub(crate) struct Generators {
    all: Box<[Generator]>,
    turn: usize,
}

impl Generators {
    pub(crate) fn new(all: impl Iterator<Item = Generator>) -> Self {
        Self { all: all.collect(), turn: 0 }
    }

    /// The generator that makes a packet now, or else the time at which one can.
    #[inline(always)]
    pub(crate) fn due(
        &mut self,
        now: Time,
        queued: u32,
        requester: &Requester,
    ) -> Result<&mut Generator, Time> {
        if self.all.len() != 1 {
            std::hint::cold_path();
            return self.in_turn(now, queued, requester);
        }
        let next = self.all[0].next_at(now, queued, requester);
        if next <= now { Ok(&mut self.all[0]) } else { Err(next) }
    }

    #[inline(never)]
    fn in_turn(
        &mut self,
        now: Time,
        queued: u32,
        requester: &Requester,
    ) -> Result<&mut Generator, Time> {
        let mut earliest = Time::NEVER;
        for place in (self.turn..self.all.len()).chain(0..self.turn) {
            earliest = earliest.min(self.all[place].next_at(now, queued, requester));
            if earliest <= now {
                self.turn = place + 1;
                return Ok(&mut self.all[place]);
            }
        }
        Err(earliest)
    }

    /// When the main workload's stream stops.
    pub(crate) fn end(&self) -> Time {
        let main = self.all.iter().filter(|it| !it.is_background());
        main.map(|it| it.end).max().unwrap_or_default()
    }

    pub(crate) fn stop_background(&mut self, now: Time) {
        let background = self.all.iter_mut().filter(|it| it.is_background());
        background.for_each(|it| it.end = it.end.min(now));
    }

    /// How far behind their arrivals the streams of one kind are at `now`, or were when they stopped.
    pub(crate) fn lag(&self, now: Time, of_background: bool) -> Time {
        let streams = self.all.iter().filter(|it| it.is_background() == of_background);
        streams.map(|it| it.end.min(now).saturating_sub(it.next)).max().unwrap_or_default()
    }

    /// The flits that the streams of one kind created in `period`, and their variance.
    pub(crate) fn created(&self, period: &Range<Time>, of_background: bool) -> (f64, f64) {
        let streams = self.all.iter().filter(|it| it.is_background() == of_background);
        streams.map(|it| it.created(period)).fold((0.0, 0.0), |(a, b), (c, d)| (a + c, b + d))
    }

    /// The messages made, if there is any generator.
    pub(crate) fn messages(&self) -> Option<u64> {
        self.all.iter().map(|it| it.made - it.accesses).reduce(|a, b| a + b)
    }
}
