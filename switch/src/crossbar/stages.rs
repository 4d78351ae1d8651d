//! The pipeline stages between a match and the wire.
//!
//! A match made on one cycle takes effect `allocation_cycles` later, and its packet reaches the
//! wire `traversal_cycles` after that. New matches are made meanwhile, so the stages take no
//! bandwidth. A match books its packet's credits and replay room, so they lengthen those loops.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use nvlsim_link_layer::{MAX_VCS, Packet};
use nvlsim_rtl_model::{Clock, Time, set_bits};

use crate::SwitchParams;

pub(crate) struct Stages {
    /// From a match to the start of its crossing.
    pub(crate) allocation: Time,
    /// From a match to the wire.
    pub(crate) depth: Time,
    pub(crate) outputs: Vec<Egress>,
    /// The outputs that have packets on their way.
    pub(crate) busy: Vec<usize>,
    /// Buffer space yet to be freed: when, and its input, channel and flits.
    releases: BinaryHeap<Reverse<(Time, usize, u8, u16)>>,
}

/// The packets on their way to one wire.
#[derive(Default)]
pub(crate) struct Egress {
    /// Each with the time at which it gets there.
    packets: VecDeque<(Time, Packet)>,
    flits: [u32; MAX_VCS],
    /// A bit for each channel whose first packet has got there and found its credits gone, as to a
    /// reduction's result. The other channels go past it.
    stuck: u8,
}

impl Stages {
    /// `None` if they take no time.
    pub(super) fn new(ports: usize, params: &SwitchParams, clock: Clock) -> Option<Self> {
        let allocation = clock.edge(params.allocation_cycles.into());
        let depth = allocation + clock.edge(params.traversal_cycles.into());
        (depth > Time::ZERO).then(|| Self {
            allocation,
            depth,
            outputs: (0..ports).map(|_| Egress::default()).collect(),
            busy: Vec::new(),
            releases: BinaryHeap::new(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.outputs.iter().map(|egress| egress.packets.len()).sum()
    }

    pub(super) fn longest(&self, output: usize) -> u16 {
        self.outputs[output].packets.iter().map(|(_, packet)| packet.flits()).max().unwrap_or(0)
    }

    /// Starts a packet on its way, and returns when it will reach the wire.
    pub(crate) fn push(&mut self, now: Time, output: usize, packet: Packet) -> Time {
        let egress = &mut self.outputs[output];
        if egress.packets.is_empty() {
            self.busy.push(output);
        }
        egress.flits[usize::from(packet.vc())] += u32::from(packet.flits());
        egress.packets.push_back((now + self.depth, packet));
        now + self.depth
    }

    pub(crate) fn release_at(&mut self, time: Time, input: usize, vc: u8, flits: u16) {
        self.releases.push(Reverse((time, input, vc, flits)));
    }

    /// The input, channel and flits of some buffer space that is due to be freed.
    pub(crate) fn take_release(&mut self, now: Time) -> Option<(usize, u8, u16)> {
        self.releases.peek().filter(|first| first.0.0 <= now)?;
        self.releases.pop().map(|Reverse((_, input, vc, flits))| (input, vc, flits))
    }
}

impl Egress {
    pub(crate) fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    /// The flits that have booked credits on `vc`.
    pub(crate) fn flits_on(&self, vc: usize) -> u32 {
        self.flits[vc]
    }

    /// The flits that will go on the wire before a packet that is matched now.
    pub(crate) fn flits_ahead(&self) -> u32 {
        set_bits((!self.stuck).into()).map(|vc| self.flits[vc]).sum()
    }

    /// The place and the length of the first packet that has reached the wire and `has_credits`.
    pub(crate) fn next(
        &mut self,
        now: Time,
        mut has_credits: impl FnMut(u8, u16) -> bool,
    ) -> Option<(usize, u16)> {
        self.stuck = 0;
        let arrived = self.packets.iter().take_while(|&&(due, _)| due <= now);
        for (place, (_, packet)) in arrived.enumerate() {
            if self.stuck >> packet.vc() & 1 == 0 && has_credits(packet.vc(), packet.flits()) {
                return Some((place, packet.flits()));
            }
            self.stuck |= 1 << packet.vc();
        }
        None
    }

    /// Whether a packet has reached the wire and not yet left.
    pub(crate) fn has_arrival(&self, now: Time) -> bool {
        self.packets.front().is_some_and(|&(due, _)| due <= now)
    }

    /// Whether [`next`](Self::next) had to pass a packet over.
    pub(crate) fn is_stuck(&self) -> bool {
        self.stuck != 0
    }

    /// Takes the packet that [`next`](Self::next) found.
    pub(crate) fn take(&mut self, place: usize) -> Packet {
        let (_, packet) = self.packets.remove(place).expect("it was found there");
        self.flits[usize::from(packet.vc())] -= u32::from(packet.flits());
        packet
    }
}
