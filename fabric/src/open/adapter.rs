//! The module that stands in the open GPU's place, and ticks in every flit cycle.
//!
//! Each link has two link ends back to back: one with flits for pins, which faces outward, and the
//! GPU's end of the model's cable. A packet holds its credits on one until it has left by the other.

use std::collections::VecDeque;

use nvlsim_link_layer::{
    Command, Encoder, FlitLink, Frame, Item, LinkLayer, Packet, Plug, Port, Sender, Status,
    Transaction, Unsent,
};
use nvlsim_rtl_model::{Binder, Context, Counters, Module, Ports, Time};

use super::gate::Gate;

pub(super) struct Pins {
    outward: FlitLink,
    inward: Sender,
    /// The flit to take in the next cycle, if any, and the one given in the last.
    pub(super) driven: Vec<u8>,
    pub(super) flit: Vec<u8>,
    /// For each channel, what the fabric has brought. They take turns, from `turn` on.
    arrived: Vec<VecDeque<Packet>>,
    turn: usize,
}

pub(crate) struct Adapter {
    pub(super) pins: Vec<Pins>,
    pub(super) gate: Gate,
    /// The first thing that went wrong, with its link.
    pub(super) failure: Option<(usize, String)>,
}

impl Adapter {
    pub(super) fn new(binder: &mut Binder<'_>, links: Vec<(Plug, FlitLink)>, gate: Gate) -> Self {
        let pins = links.into_iter().map(|(plug, outward)| {
            let (vcs, mut flit) = (outward.params().vcs, Vec::new());
            Encoder::new(outward.protocol()).encode(&Item::Idle, Status::default(), &mut flit);
            Pins {
                outward,
                inward: Sender::new(Port::new(binder, &plug, 0, 0), vcs, 0),
                driven: Vec::new(),
                flit,
                arrived: vec![VecDeque::new(); vcs],
                turn: 0,
            }
        });
        Self { pins: pins.collect(), gate, failure: None }
    }

    /// The open GPU's end of each of the model's cables.
    pub(crate) fn links(&self) -> impl Iterator<Item = &LinkLayer> {
        self.pins.iter().map(|pins| pins.inward.port.link())
    }

    /// Whether it holds no packet, and the open GPU has taken and answered all that it was given.
    pub(super) fn is_empty(&self) -> bool {
        let is_empty = |pins: &Pins| {
            pins.inward.is_empty()
                && pins.outward.is_at_rest()
                && pins.arrived.iter().all(VecDeque::is_empty)
        };
        self.gate.owes_nothing() && self.pins.iter().all(is_empty)
    }
}

impl Pins {
    fn pass_out(
        &mut self,
        io: &mut Ports<'_, Frame>,
        link: usize,
        gate: &mut Gate,
    ) -> Result<(), String> {
        while let Some(packet) = self.inward.port.receive(io) {
            self.arrived[usize::from(packet.vc())].push_back(packet);
        }
        self.inward.port.advance(io);
        let vcs = self.arrived.len();
        for vc in (self.turn..vcs).chain(0..self.turn) {
            let Some(packet) = self.arrived[vc].front() else { continue };
            match self.outward.send(packet.clone()) {
                Ok(()) => {
                    gate.note_given(link, packet);
                    self.inward.port.release(io, packet.vc(), packet.flits());
                    self.arrived[vc].pop_front();
                    self.turn = (vc + 1) % vcs;
                    break;
                }
                // Short packets must not starve a long one of replay room.
                Err(Unsent::Busy) if self.outward.has_credits(packet) => break,
                Err(Unsent::Busy) => {}
                Err(why) => {
                    return Err(format!("cannot be given {}: {why}", Transaction::from(packet)));
                }
            }
        }
        Ok(())
    }

    fn pass_in(
        &mut self,
        io: &mut Ports<'_, Frame>,
        link: usize,
        gate: &mut Gate,
    ) -> Result<(), String> {
        let Self { outward, inward, driven, flit, .. } = self;
        outward.step((!driven.is_empty()).then_some(driven)).clone_into(flit);
        driven.clear();
        if let Some(violation) = outward.violation() {
            return Err(violation.to_string());
        }
        while let Some(packet) = outward.receive() {
            let refuse = |problem| format!("sent {}, but {problem}", Transaction::from(&packet));
            gate.admit(link, &packet).map_err(refuse)?;
            let is_message = packet.command() == Command::Message;
            let packet = if is_message { packet.created_at(io.now()) } else { packet };
            inward.push(io, packet, releasing(outward));
        }
        inward.resume(io, releasing(outward));
        Ok(())
    }
}

fn releasing(outward: &mut FlitLink) -> impl FnMut(&Packet) {
    |packet| outward.release(packet.vc(), packet.flits()).expect("it holds the packet")
}

impl Module for Adapter {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let io = &mut ctx.ports();
        for (link, pins) in self.pins.iter_mut().enumerate() {
            let gate = &mut self.gate;
            if let Err(problem) =
                pins.pass_out(io, link, gate).and_then(|()| pins.pass_in(io, link, gate))
            {
                self.failure.get_or_insert((link, problem));
            }
        }
        let next = io.now() + Time::INSTANT;
        io.wake_at(0, next);
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        for (number, pins) in self.pins.iter().enumerate() {
            let mut counters = counters.part(format_args!("link{number}"));
            pins.inward.port.link().report(now, &mut counters);
            let outward = pins.outward.counters();
            counters.add("pins.tx.packets", outward.tx_packets);
            counters.add("pins.tx.replays", outward.replays);
            counters.add("pins.rx.packets", outward.rx_packets);
            counters.add("pins.rx.crc_errors", outward.crc_errors);
        }
    }
}
