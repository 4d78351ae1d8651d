//! Two link ends back to back, each with a user that sends a script and checks what it receives.

use std::collections::VecDeque;

use nvlsim_link_layer::*;
use nvlsim_rtl_model::*;

/// Sends its script at once, and holds each packet that it receives for a random time.
pub struct User {
    script: Vec<Packet>,
    send: Out<Packet>,
    deliver: In<Packet>,
    release: Out<Packet>,
    max_hold: u64,
    blocked_vc: Option<u8>,
    random: Random,
    held: VecDeque<(Time, Packet)>,
    pub received: Vec<(Time, Packet)>,
}

impl Module for User {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        self.script.drain(..).for_each(|packet| ctx.write(&self.send, packet));
        while let Some(packet) = ctx.read(&self.deliver) {
            let until = ctx.now() + Time::from_ns(self.random.below(self.max_hold + 1));
            self.received.push((ctx.now(), packet.clone()));
            if self.blocked_vc != Some(packet.vc()) {
                self.held.push_back((until, packet));
            }
        }
        while let Some((_, packet)) = self.held.pop_front_if(|(until, _)| *until <= ctx.now()) {
            ctx.write(&self.release, packet);
        }
        ctx.wake_at(0, self.held.front().map_or(Time::NEVER, |&(until, _)| until));
    }
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub params: LinkParams,
    pub buffer_flits: u32,
    pub shared_flits: u32,
    /// A channel whose packets the users never release.
    pub blocked_vc: Option<u8>,
    pub max_hold_ns: u64,
    pub seed: u64,
    pub schedule: Schedule,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            params: LinkParams::default(),
            buffer_flits: 4096,
            shared_flits: 0,
            blocked_vc: None,
            max_hold_ns: 0,
            seed: 1,
            schedule: Schedule::OnDemand,
        }
    }
}

pub struct Bench {
    pub simulation: Simulation,
    links: [Handle<LinkModule>; 2],
    users: [Handle<User>; 2],
    scripts: [Vec<Packet>; 2],
}

/// A message of this many flits, which its address and data tell apart from the others.
pub fn message(number: u64, vc: u8, flits: u16) -> Packet {
    let data: Vec<u8> =
        (0..16 * u64::from(flits - 1)).map(|byte| (byte * 7 + number) as u8).collect();
    let message = Format::new(16).packet(Command::Message, number * 256, data.len() as u16);
    message.on_vc(vc).carrying((flits > 1).then(|| data.into()))
}

pub fn stream(count: u64, flits: u16) -> Vec<Packet> {
    (0..count).map(|number| message(number, 0, flits)).collect()
}

impl Bench {
    pub fn new(setup: &Setup, scripts: [Vec<Packet>; 2]) -> Self {
        let mut design = Design::new(setup.seed);
        let clock = Clock::new(Time::from_ns(1));
        let buffers = Buffers::new(setup.buffer_flits, setup.shared_flits);
        let plugs = Plug::pair(&mut design, &setup.params, ["a", "b"].map(|end| (end, buffers)));
        let ends = [0, 1].map(|end| {
            let [send, deliver, release] =
                ["send", "deliver", "release"].map(|name| design.channel(name, Time::ZERO));
            let link = design.module(["a", "b"][end], clock, |binder| {
                LinkModule::new(binder, &plugs[end], send, deliver, release)
            });
            let user = design.module(&format!("user{end}"), clock, |binder| User {
                script: scripts[end].clone(),
                send: binder.output(send),
                deliver: binder.input(deliver, 0),
                release: binder.output(release),
                max_hold: setup.max_hold_ns,
                blocked_vc: setup.blocked_vc,
                random: binder.random(binder.path()),
                held: VecDeque::new(),
                received: Vec::new(),
            });
            (link, user)
        });
        let simulation = design.start(setup.schedule).unwrap();
        Self {
            simulation,
            links: ends.map(|(link, _)| link),
            users: ends.map(|(_, user)| user),
            scripts,
        }
    }

    pub fn link(&self, end: usize) -> &LinkLayer {
        self.simulation[self.links[end]].link()
    }

    pub fn received(&self, end: usize) -> &[(Time, Packet)] {
        &self.simulation[self.users[end]].received
    }

    /// Runs until every packet has arrived and every credit is back. Each packet must have arrived
    /// exactly once, unchanged, and in its channel's order.
    pub fn finish(&mut self) -> &mut Self {
        let is_done = |bench: &Self, end: usize| {
            bench.received(1 - end).len() >= bench.scripts[end].len()
                && bench.link(end).is_at_rest()
        };
        while !(is_done(self, 0) && is_done(self, 1)) {
            assert!(self.simulation.now() < Time::from_us(100_000), "the link is stuck");
            self.simulation.run_until(self.simulation.now() + Time::from_ns(500));
        }
        for (end, vc) in (0..2).flat_map(|end| (0..8).map(move |vc| (end, vc))) {
            let received = self.received(1 - end).iter().map(|(_, packet)| packet);
            assert!(
                received
                    .filter(|it| it.vc() == vc)
                    .eq(self.scripts[end].iter().filter(|it| it.vc() == vc))
            );
        }
        self
    }

    /// The flits that end 1 received in a nanosecond, from its first packet to its last.
    pub fn throughput(&self) -> f64 {
        let received = self.received(1);
        let flits: u64 = received[1..].iter().map(|(_, packet)| u64::from(packet.flits())).sum();
        flits as f64 / ((received[received.len() - 1].0 - received[0].0).as_us() * 1e3)
    }
}
