//! The switch as a clocked module: link ports, an ingress pipeline, routing, the crossbar and a
//! reduction engine for each port.
//!
//! A packet that has passed its CRC spends the switch's latency in the ingress pipeline, is routed,
//! and waits in its input's buffer. Once matched it holds its input and output for one core cycle
//! per `speedup` flits, and starts on the output's wire at the next free slot after the allocation
//! and traversal stages. Its credits go back when its last flit has crossed. Forwarding is
//! store-and-forward.

use std::sync::Arc;

use nvlsim_link_layer::{LinkLayer, Notice, Order, Plug, Port, Routes, Sprayer};
use nvlsim_rtl_model::{Binder, Channel, Context, Counters, Module, Probe, Random, Time};

use crate::crossbar::{Crossbar, Marker};
use crate::datapath::Datapath;
use crate::{Allocator, Ecn, EngineUsage, PortRecord, SwitchParams};

/// The most ports that a switch can have.
pub const MAX_PORTS: usize = 512;

/// A crossbar whose sets of ports are just wide enough.
enum AnyCrossbar {
    Narrow(Box<Crossbar<1>>),
    Medium(Box<Crossbar<2>>),
    Wide(Box<Crossbar<{ MAX_PORTS / 64 }>>),
}

macro_rules! with_crossbar {
    ($any:expr, $crossbar:ident => $work:expr) => {
        match $any {
            AnyCrossbar::Narrow($crossbar) => $work,
            AnyCrossbar::Medium($crossbar) => $work,
            AnyCrossbar::Wide($crossbar) => $work,
        }
    };
}

/// An input-queued switch.
pub struct Switch {
    crossbar: AnyCrossbar,
    datapath: Datapath,
    /// The ports whose links have PFC.
    pausing: Vec<usize>,
}

impl Switch {
    /// A switch with a port for each of `plugs`. The spray picks among the ports that the routes offer.
    ///
    /// # Panics
    ///
    /// With more than [`MAX_PORTS`] plugs.
    pub fn new(
        binder: &mut Binder<'_>,
        params: &SwitchParams,
        plugs: &[Plug],
        routing: (Arc<Routes>, Sprayer),
        side_band: (Channel<Order>, Channel<Notice>),
        allocator: Box<dyn Allocator>,
    ) -> Self {
        let (radix, clock) = (plugs.len(), binder.clock());
        assert!(radix <= MAX_PORTS);
        let crossbar = match radix {
            ..=64 => AnyCrossbar::Narrow(Box::new(Crossbar::new(radix, params, clock, allocator))),
            65..=128 => {
                AnyCrossbar::Medium(Box::new(Crossbar::new(radix, params, clock, allocator)))
            }
            _ => AnyCrossbar::Wide(Box::new(Crossbar::new(radix, params, clock, allocator))),
        };
        let datapath = with_crossbar!(&crossbar, it => Datapath::new(binder, params, plugs, routing, side_band, it));
        let pauses = |&port: &usize| datapath.ports[port].link.link().pauses_sent().is_some();
        Self { crossbar, pausing: (0..radix).filter(pauses).collect(), datapath }
    }

    /// Has its outputs mark the packets that leave a long queue, by draws from `random`.
    pub fn start_marking(&mut self, ecn: Ecn, random: Random) {
        let marker = Box::new(Marker::new(ecn, self.datapath.ports.len(), random));
        with_crossbar!(&mut self.crossbar, it => it.marker = Some(marker));
    }

    /// The packets that each output has marked. It is empty if the switch does not mark.
    pub fn marks(&self) -> &[u64] {
        with_crossbar!(&self.crossbar, it => it.marker.as_ref().map_or(&[], |it| &it.marks))
    }

    /// The link layer of each port.
    pub fn links(&self) -> impl Iterator<Item = &LinkLayer> {
        self.datapath.ports.iter().map(|port| port.link.link())
    }

    /// The ports, for starting and draining their links' probes.
    pub fn ports_mut(&mut self) -> impl Iterator<Item = &mut Port> {
        self.datapath.ports.iter_mut().map(|port| &mut port.link)
    }

    /// Starts to keep [`PortRecord`]s, which changes nothing else.
    pub fn start_probe(&mut self) {
        self.datapath.grants = Probe::new(true);
        self.datapath.multicast.engines.iter_mut().for_each(|engine| engine.start_probe());
    }

    /// Takes the records made so far, each with its time and its port.
    pub fn drain_probe(&mut self, mut take: impl FnMut(Time, usize, PortRecord)) {
        self.datapath.grants.drain().for_each(|(time, (port, grant))| take(time, port, grant));
        for (port, engine) in self.datapath.multicast.engines.iter_mut().enumerate() {
            engine.drain_probe().for_each(|(time, it)| take(time, port, PortRecord::Engine(it)));
        }
    }

    /// How hard each port's reduction engine has been worked, up to `now`.
    pub fn engines(&self, now: Time) -> impl Iterator<Item = EngineUsage> {
        self.datapath
            .multicast
            .engines
            .iter()
            .map(move |engine| engine.usage(now, &self.datapath.clock))
    }

    /// Whether it holds no packet and no open request.
    pub fn is_empty(&self) -> bool {
        self.datapath.is_empty() && with_crossbar!(&self.crossbar, it => it.queued()) == 0
    }

    /// The packets that it had no route for, and the responses that matched no open request.
    pub fn discarded(&self) -> u64 {
        self.datapath.discarded
    }

    /// Why the run must fail, in words that follow the switch's name: its allocator made a match
    /// that it was not offered, or a pause came too late.
    pub fn failure(&self) -> Option<String> {
        with_crossbar!(&self.crossbar, it => it.failure()).or_else(|| {
            let overflow =
                |&port: &usize| Some((self.datapath.ports[port].link.link().overflow()?.0, port));
            let (at, port) = self.pausing.iter().filter_map(overflow).min()?;
            Some(format!(
                "lost a packet at {at}: port{port} had used up its PFC headroom; raise \
                 `cluster.roce.headroom`, or leave it out"
            ))
        })
    }

    /// What each port waits for, in words, for the watchdog.
    pub fn waits(&self) -> Vec<(String, String)> {
        let mut waits = Vec::new();
        for (number, (port, engine)) in
            self.datapath.ports.iter().zip(&self.datapath.multicast.engines).enumerate()
        {
            waits.extend(port.link.waits_for().map(|what| (format!("port{number}"), what)));
            if with_crossbar!(&self.crossbar, it => it.is_passed_over(number)) {
                waits.push((format!("port{number}"), "a match from the allocator".to_owned()));
            }
            if engine.open_entries() > 0 {
                let (open, queued) = (engine.open_entries(), engine.waiting());
                let what =
                    format!("responses to {open} multicast requests, with {queued} queued behind");
                waits.push((format!("port{number}.reduction"), what));
            }
        }
        waits
    }
}

impl Module for Switch {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        with_crossbar!(&mut self.crossbar, it => self.datapath.tick(it, ctx));
    }

    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        counters.add("discarded", self.discarded());
        counters.add("flushed", self.datapath.flushed);
        with_crossbar!(&self.crossbar, it => {
            counters.add("escapes", it.escapes());
            counters.add("max_wait_cycles", it.max_wait_cycles(now));
        });
        for (number, (link, engine)) in
            self.links().zip(&self.datapath.multicast.engines).enumerate()
        {
            let mut counters = counters.part(format_args!("port{number}"));
            link.report(now, &mut counters);
            if let Some(&marks) = self.marks().get(number) {
                counters.add("tx.ecn_marks", marks);
            }
            engine.report(now, &self.datapath.clock, &mut counters.part("reduction"));
        }
    }
}
