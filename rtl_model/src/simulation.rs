//! The running model: modules, and the loop that ticks them.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use crate::channel::Queues;
use crate::context::Seat;
use crate::wheel::{GROUPS, Wheel};
use crate::{Agenda, Clock, Context, Counters, Random, Time, set_bits};

/// A clocked block: fixed parameters, plain-data state and counters.
pub trait Module: Any + Send {
    /// Does one clock edge's work. A tick with nothing due must change nothing.
    fn tick(&mut self, ctx: &mut Context<'_>);

    /// Reports the module's counters as they stand at `now`.
    fn counters(&self, now: Time, counters: &mut Counters<'_>) {
        let _ = (now, counters);
    }
}

/// Which modules tick on an edge. Correct modules give the same results under both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Those with an arrival or a timer due.
    #[default]
    OnDemand,
    /// All of them, with every trigger fired: a check that no wake-up is missing or has effects.
    EveryCycle,
}

/// Names a module of type `M`. Index the [`Simulation`] with it to reach the module.
pub struct Handle<M>(pub(crate) usize, pub(crate) PhantomData<fn() -> M>);

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Handle<M> {}

pub(crate) struct Instance {
    pub(crate) module: Box<dyn Module>,
    pub(crate) path: String,
    pub(crate) domain: usize,
    /// Where the module's words start among the triggers of its domain.
    pub(crate) first_word: usize,
    pub(crate) triggers: usize,
    /// A bit for each trigger that has fired and has not been taken.
    pub(crate) fired: Box<[u64]>,
}

impl Instance {
    pub(crate) fn words(&self) -> Range<usize> {
        self.first_word..self.first_word + self.fired.len()
    }
}

/// A design whose wiring has been checked and whose time runs.
pub struct Simulation {
    instances: Vec<Instance>,
    /// One for each clock domain.
    wheels: Vec<Wheel>,
    queues: Queues,
    schedule: Schedule,
    shuffle: Option<Random>,
    /// Every edge before this time has run.
    reached: Time,
}

impl Simulation {
    pub(crate) fn new(
        instances: Vec<Instance>,
        clocks: &[Clock],
        queues: Queues,
        schedule: Schedule,
    ) -> Self {
        let wheel = |(domain, &clock)| {
            let last = instances.iter().rfind(|instance| instance.domain == domain);
            Wheel::new(clock, last.map_or(0, |last| last.words().end))
        };
        let wheels = clocks.iter().enumerate().map(wheel).collect();
        let mut simulation =
            Self { instances, wheels, queues, schedule, shuffle: None, reached: Time::ZERO };
        for domain in 0..clocks.len() {
            simulation.wake_all(domain, Time::ZERO);
        }
        simulation
    }

    /// Ticks the modules of each edge in a random order: a check that the order cannot matter.
    pub fn shuffle_ticks(&mut self, seed: u64) {
        self.shuffle = Some(Random::new(seed, "kernel.shuffle"));
    }

    /// How far the simulation has run.
    pub fn now(&self) -> Time {
        self.reached
    }

    /// The next edge on which a module ticks, or [`Time::NEVER`] if all sleep for good.
    pub fn next_edge(&self) -> Time {
        self.next_domain().0
    }

    /// Runs every edge before `end`.
    pub fn run_until(&mut self, end: Time) {
        loop {
            let (edge, domain) = self.next_domain();
            if edge >= end {
                break;
            }
            self.run_edge(edge, domain);
        }
        self.reached = self.reached.max(end);
    }

    /// A module's path.
    pub fn path<M>(&self, handle: Handle<M>) -> &str {
        &self.instances[handle.0].path
    }

    /// Every module's counters by full path, in the order in which the modules were added.
    pub fn counters(&self) -> Vec<(String, u64)> {
        let mut all = Vec::new();
        for Instance { module, path, .. } in &self.instances {
            module.counters(self.reached, &mut Counters::new(path, &mut all));
        }
        all
    }

    #[inline]
    fn next_domain(&self) -> (Time, usize) {
        let mut next = (Time::NEVER, 0);
        for (domain, wheel) in self.wheels.iter().enumerate() {
            let edge = wheel.next_edge();
            if edge < next.0 {
                next = (edge, domain);
            }
        }
        next
    }

    #[inline]
    fn run_edge(&mut self, edge: Time, domain: usize) {
        let groups = self.wheels[domain].turn();
        if self.shuffle.is_some() {
            self.tick_shuffled(edge, domain);
        } else {
            for mut module in set_bits(groups) {
                while module < self.instances.len() {
                    self.tick_if_due(edge, domain, module);
                    module += GROUPS;
                }
            }
        }
        if self.schedule == Schedule::EveryCycle {
            self.wake_all(domain, edge + Time::INSTANT);
        }
    }

    #[inline(always)]
    fn tick_if_due(&mut self, now: Time, domain: usize, number: usize) {
        let Self { instances, wheels, queues, .. } = self;
        let Instance { module, domain: own, first_word, fired, .. } = &mut instances[number];
        if *own == domain && wheels[domain].take(*first_word, fired) {
            let (group, first_trigger) = ((number % GROUPS) as u8, *first_word as u32 * 64);
            let seat = Seat { domain: domain as u16, group, first_trigger };
            module.tick(&mut Context { agenda: Agenda { now, wheels, fired, seat }, queues });
        }
    }

    #[cold]
    fn tick_shuffled(&mut self, edge: Time, domain: usize) {
        let mut modules = Vec::from_iter(0..self.instances.len());
        if let Some(random) = &mut self.shuffle {
            random.shuffle(&mut modules);
        }
        modules.into_iter().for_each(|module| self.tick_if_due(edge, domain, module));
    }

    #[cold]
    fn wake_all(&mut self, domain: usize, time: Time) {
        let wheel = &mut self.wheels[domain];
        let instances = self.instances.iter().enumerate();
        for (number, instance) in instances.filter(|(_, instance)| instance.domain == domain) {
            let first = instance.first_word * 64;
            for trigger in first..first + instance.triggers {
                wheel.push(time, (number % GROUPS) as u8, trigger as u32);
            }
        }
    }
}

impl<M: Module> Index<Handle<M>> for Simulation {
    type Output = M;

    fn index(&self, handle: Handle<M>) -> &M {
        let module: &dyn Any = &*self.instances[handle.0].module;
        module.downcast_ref().expect("the handle is from another design")
    }
}

/// For draining probes between edges. A change made this way wakes nothing.
impl<M: Module> IndexMut<Handle<M>> for Simulation {
    fn index_mut(&mut self, handle: Handle<M>) -> &mut M {
        let module: &mut dyn Any = &mut *self.instances[handle.0].module;
        module.downcast_mut().expect("the handle is from another design")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Design, In, Out};

    /// Passes a token on, and counts its own ticks.
    struct Relay {
        from: In<()>,
        to: Out<()>,
        starts: bool,
        ticks: u32,
    }

    impl Module for Relay {
        fn tick(&mut self, ctx: &mut Context<'_>) {
            self.ticks += 1;
            if ctx.read(&self.from).is_some() != std::mem::take(&mut self.starts) {
                ctx.write(&self.to, ());
            }
        }
    }

    #[test]
    fn modules_that_share_a_group_wake_apart() {
        let (mut design, count) = (Design::new(1), 3 * GROUPS + 5);
        let hop = Time::from_ns(6);
        let channels = Vec::from_iter((0..count).map(|n| design.channel(&format!("c{n}"), hop)));
        let relays = Vec::from_iter((0..count).map(|n| {
            let clock = Clock::new(Time::from_ns(if n < 2 * GROUPS { 2 } else { 3 }));
            design.module(&format!("relay{n}"), clock, |binder| Relay {
                from: binder.input(channels[n], 70),
                to: binder.output(channels[(n + 1) % count]),
                starts: n == 0,
                ticks: 0,
            })
        }));
        let mut simulation = design.start(Schedule::OnDemand).expect("the ring is closed");
        simulation.run_until(hop * (2 * count as u64) + Time::INSTANT);
        assert!(relays.iter().all(|&relay| simulation[relay].ticks == 3));
    }
}
