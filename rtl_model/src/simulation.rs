//! The running model: modules, and the loop that ticks them.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use crate::channel::Queues;
use crate::wheel::Wheel;
use crate::{Agenda, Clock, Context, Counters, Random, Time};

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
    /// The module's words among the triggers of its domain.
    pub(crate) words: Range<usize>,
    pub(crate) triggers: usize,
    /// It is on the list of modules to tick on this edge.
    pub(crate) due: bool,
}

/// The modules of one clock domain. Its wheel is kept apart, since other domains write to it.
struct Domain {
    /// The instance that owns each word of triggers, and the triggers that have fired.
    owners: Vec<u32>,
    fired: Vec<u64>,
}

/// A design whose wiring has been checked and whose time runs.
pub struct Simulation {
    instances: Vec<Instance>,
    domains: Vec<Domain>,
    wheels: Vec<Wheel>,
    queues: Queues,
    schedule: Schedule,
    shuffle: Option<Random>,
    due: Vec<u32>,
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
        let (mut domains, mut wheels) = (Vec::new(), Vec::new());
        for (domain, &clock) in clocks.iter().enumerate() {
            let mut owners = Vec::new();
            for (owner, instance) in (0..).zip(&instances).filter(|(_, it)| it.domain == domain) {
                owners.resize(instance.words.end, owner);
            }
            wheels.push(Wheel::new(clock, owners.len()));
            domains.push(Domain { fired: vec![0; owners.len()], owners });
        }
        let (shuffle, due, reached) = (None, Vec::new(), Time::ZERO);
        let mut simulation =
            Self { instances, domains, wheels, queues, schedule, shuffle, due, reached };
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
        let Self { instances, wheels, queues, due, .. } = self;
        let Domain { owners, fired } = &mut self.domains[domain];
        let (instances, owners, fired) = (&mut instances[..], &owners[..], &mut fired[..]);
        wheels[domain].take(|word, bits| {
            fired[word] |= bits;
            if !std::mem::replace(&mut instances[owners[word] as usize].due, true) {
                due.push(owners[word]);
            }
        });
        if let Some(random) = &mut self.shuffle {
            random.shuffle(due);
        }
        while let Some(owner) = due.pop() {
            let Instance { module, words, due, .. } = &mut instances[owner as usize];
            *due = false;
            let (fired, first_trigger) = (&mut fired[words.clone()], words.start * 64);
            let agenda = Agenda { now: edge, wheels, fired, domain, first_trigger };
            module.tick(&mut Context { agenda, queues });
        }
        if self.schedule == Schedule::EveryCycle {
            self.wake_all(domain, edge + Time::INSTANT);
        }
    }

    #[cold]
    fn wake_all(&mut self, domain: usize, time: Time) {
        let wheel = &mut self.wheels[domain];
        for instance in self.instances.iter().filter(|instance| instance.domain == domain) {
            let first = instance.words.start * 64;
            for trigger in first..first + instance.triggers {
                wheel.push(time, trigger as u32);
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
