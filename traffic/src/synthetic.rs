//! Synthetic traffic: what a stream offers, and one GPU's part in it.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{AtomicOp, Format, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Op, Random};

use crate::pattern::Pattern;
use crate::{Contents, Operation};

/// One kind of packet in a stream's mix.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// What it does.
    pub operation: Operation,
    /// One header and the data, whichever way that travels. This is what counts as load.
    pub flits: u16,
    /// How often it occurs, relative to the other shapes.
    pub weight: f64,
}

impl Shape {
    /// A shape with these parts. An atomic has one element, and so always 2 flits.
    pub fn new(operation: Operation, flits: u16, weight: f64) -> Self {
        Self { operation, flits: if operation == Operation::Atomic { 2 } else { flits }, weight }
    }

    /// The size of its data.
    pub fn bytes(&self, format: &Format) -> u16 {
        match self.operation {
            Operation::Atomic => UNIT_BYTES as u16,
            _ => (self.flits - 1) * format.flit_bytes() as u16,
        }
    }
}

/// What the sources of a stream have in common. Cycles are those of the GPU's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Synthetic {
    /// The flits offered for each link and cycle.
    pub load: f64,
    /// The mean number of packets in a burst. Without it, arrivals are Bernoulli trials.
    pub burst_packets: Option<f64>,
    /// The mix of packets.
    pub shapes: Vec<Shape>,
    /// The format of the data in memory.
    pub element: Element,
    /// What atomics and reductions do.
    pub op: AtomicOp,
    /// Whether stores, reductions and atomics start and end anywhere in their first and last units.
    pub is_unaligned: bool,
    /// Whether stores enable a random half of their bytes.
    pub is_sparse: bool,
    /// The channels that messages spread over. Requests take the first.
    pub vcs: Range<u8>,
    /// Packets go to successive addresses from here...
    pub base: u64,
    /// ...this far apart...
    pub line_bytes: u64,
    /// ...and start over after this many.
    pub lines: u64,
    /// The most messages that wait for their links. Later ones are made when there is room, and
    /// keep their own time of creation, so the source queue is unbounded and takes no memory.
    pub backlog: u32,
    /// The cycles before measuring starts.
    pub warmup_cycles: u64,
    /// The cycles measured, after which it stops. Without them it is background traffic, which goes
    /// on until its [board is told](crate::Board::stop_background).
    pub cycles: Option<u64>,
}

impl Default for Synthetic {
    fn default() -> Self {
        Self {
            load: 0.5,
            burst_packets: None,
            shapes: vec![Shape::new(Operation::Message, 17, 1.0)],
            element: Element::U32,
            op: AtomicOp::Reduce(Op::Sum),
            is_unaligned: false,
            is_sparse: false,
            vcs: 0..1,
            base: 0,
            line_bytes: 256,
            lines: 1 << 20,
            backlog: 1,
            warmup_cycles: 0,
            cycles: Some(10_000),
        }
    }
}

impl Synthetic {
    /// Whether any operation of its mix passes `test`.
    pub fn has(&self, test: impl Fn(Operation) -> bool) -> bool {
        self.shapes.iter().any(|shape| test(shape.operation))
    }

    /// Whether it touches memory.
    pub fn has_accesses(&self) -> bool {
        self.has(|operation| operation != Operation::Message)
    }

    /// The addresses that it uses in every GPU, in whole pages. `ld_reduce` has lines of its own
    /// after the others, which nothing changes: racing with a store, it would have no one answer.
    pub fn region(&self) -> Range<u64> {
        let halves = 1 + u64::from(self.has(|operation| operation == Operation::LoadReduce));
        self.base..self.base + (halves * self.lines * self.line_bytes).next_multiple_of(4096)
    }

    /// What that region of `gpu` holds at first: values that differ by seed, GPU and address.
    pub fn contents(&self, seed: u64, gpu: u16) -> Contents {
        let (element, key) = (self.element, Random::new(seed, &format!("gpu{gpu}.memory")).bits());
        Arc::new(move |offset, bytes| {
            let units = offset / UNIT_BYTES..(offset + bytes.len() as u64).div_ceil(UNIT_BYTES);
            let unit =
                |unit| operands(element, UNIT_BYTES as usize, &mut Random::new(key ^ unit, ""));
            let values = units.flat_map(unit).skip((offset % UNIT_BYTES) as usize);
            bytes.iter_mut().zip(values).for_each(|(byte, value)| *byte = value);
        })
    }

    /// The most flits in any of its packets, responses included.
    pub fn longest_packet(&self, format: &Format) -> u16 {
        let last = self.region().end - 1;
        let flits = |shape: &Shape| {
            let is_ragged = self.is_unaligned
                || self.is_sparse && shape.operation.overwrites()
                || shape.operation == Operation::Atomic;
            let address = if shape.operation == Operation::Message { self.base } else { last };
            shape.operation.longest_packet(format, address, shape.bytes(format), is_ragged)
        };
        self.shapes.iter().map(flits).max().unwrap_or(1)
    }
}

/// One GPU's part in a stream. It offers the stream's load in the operations that it can make.
#[non_exhaustive]
pub struct Source {
    /// The stream.
    pub traffic: Synthetic,
    /// Where its unicast packets go.
    pub pattern: Box<dyn Pattern>,
    /// The multicast groups that it is in.
    pub groups: Vec<u16>,
}

impl Source {
    /// A source with these parts.
    pub fn new(traffic: Synthetic, pattern: Box<dyn Pattern>, groups: Vec<u16>) -> Self {
        Self { traffic, pattern, groups }
    }

    /// The shapes that it has somewhere to send, and its share of the stream's load.
    pub fn offers(&self) -> (Vec<Shape>, f64) {
        let has_peers = !self.pattern.destinations().is_empty();
        let is_unicast = |shape: &Shape| !shape.operation.command().is_multicast();
        let mut shapes = self.traffic.shapes.clone();
        shapes.retain(|shape| if is_unicast(shape) { has_peers } else { !self.groups.is_empty() });
        let rate = match shapes.iter().any(is_unicast) {
            true => self.pattern.rate().clamp(0.0, 1.0),
            false => f64::from(!shapes.is_empty()),
        };
        (shapes, rate)
    }
}

/// Random elements. Floats are of like size, so that every operand of a sum shows in its result.
pub(crate) fn operands(element: Element, bytes: usize, random: &mut Random) -> Vec<u8> {
    let width = if element.is_float() { element.bytes() } else { 8 };
    let bits = || match element.is_float() {
        true => element.from_f64(random.unit() * 8.0 - 4.0).unwrap_or_default(),
        false => random.bits(),
    };
    let elements = std::iter::repeat_with(bits);
    elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).take(bytes).collect()
}
