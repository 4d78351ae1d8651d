//! A partition: some modules, their wheels and queues, and the loop that ticks them.

use std::ops::Range;

use crate::channel::{Banks, Seat};
use crate::mail::Parcel;
use crate::wheel::{GROUPS, Wheel};
use crate::{Agenda, Clock, Context, Module, Random, Schedule, Time, set_bits};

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

/// It shares nothing with the others, and hears from them only by mail.
#[derive(Default)]
pub(crate) struct Partition {
    pub(crate) instances: Vec<Instance>,
    /// One of each for each clock domain.
    pub(crate) clocks: Vec<Clock>,
    wheels: Vec<Wheel>,
    pub(crate) banks: Banks,
    schedule: Schedule,
    pub(crate) shuffle: Option<Random>,
    /// Parcels in and out, each with the number of the other partition.
    pub(crate) inbox: Vec<(usize, Box<dyn Parcel>)>,
    pub(crate) sent: Vec<(usize, Box<dyn Parcel>)>,
}

impl Partition {
    /// The words of triggers that the modules of `domain` have.
    pub(crate) fn words(&self, domain: usize) -> usize {
        let last = self.instances.iter().rfind(|instance| instance.domain == domain);
        last.map_or(0, |last| last.words().end)
    }

    /// Makes the wheels, and wakes every module at time zero.
    pub(crate) fn start(&mut self, schedule: Schedule) {
        self.schedule = schedule;
        for domain in 0..self.clocks.len() {
            self.wheels.push(Wheel::new(self.clocks[domain], self.words(domain)));
            self.wake_all(domain, Time::ZERO);
        }
    }

    pub(crate) fn wake(&mut self, module: usize, trigger: usize, time: Time) {
        let Instance { domain, first_word, triggers, .. } = self.instances[module];
        assert!(trigger < triggers, "the module did not declare this trigger");
        self.wheels[domain].push(time, (module % GROUPS) as u8, (first_word * 64 + trigger) as u32);
    }

    /// The next edge on which a module ticks, if no mail comes.
    pub(crate) fn next_edge(&self) -> Time {
        self.next_domain().0
    }

    /// Opens its mail, and runs every edge before `end`.
    pub(crate) fn run_until(&mut self, end: Time) {
        for (from, parcel) in self.inbox.drain(..) {
            parcel.deliver(from, &mut self.banks, &mut self.wheels);
        }
        while let (edge, domain) = self.next_domain()
            && edge < end
        {
            self.run_edge(edge, domain);
        }
        self.banks.collect(&mut self.sent);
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
        let Self { instances, wheels, banks, .. } = self;
        let Instance { module, domain: own, first_word, fired, .. } = &mut instances[number];
        if *own == domain && wheels[domain].take(*first_word, fired) {
            let (group, trigger) = ((number % GROUPS) as u8, *first_word as u32 * 64);
            let seat = Seat { domain: domain as u16, group, trigger };
            module.tick(&mut Context { agenda: Agenda { now, wheels, fired, seat }, banks });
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
