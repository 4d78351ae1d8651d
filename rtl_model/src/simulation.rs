//! The running model: modules, and the windows in which their partitions advance.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use crate::partition::{Instance, Partition};
use crate::{Context, Counters, Random, SpareThreads, Time};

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

/// A window is worth one more thread for each so many letters that it starts with. They take about
/// three times as long as starting one.
const LETTERS_PER_THREAD: usize = 1024;
/// A run takes no thread before it has had so many, about a tenth of a second's worth. A shorter one
/// can lose more to a new thread's cold cache and heap than it gains.
const FIRST_LETTERS: usize = 1 << 20;

/// A design whose wiring has been checked and whose time runs.
///
/// Time passes in *windows* as long as the shortest channel between two partitions. Nothing written
/// in a window arrives within it, so each partition runs through it alone. That keeps the partition's
/// state in the cache, and lets threads share the work.
pub struct Simulation {
    partitions: Vec<Partition>,
    /// Each module's partition, and its number there.
    places: Vec<(usize, usize)>,
    look_ahead: Time,
    /// The letters that wait in the inboxes.
    letters: usize,
    threads: SpareThreads,
    /// What each window counts as having besides.
    standing_letters: usize,
    letters_per_thread: usize,
    /// How many more letters it must have before it takes a thread.
    letters_alone: usize,
    /// Every edge before this time has run.
    reached: Time,
}

impl Simulation {
    pub(crate) fn new(
        mut partitions: Vec<Partition>,
        places: Vec<(usize, usize)>,
        look_ahead: Time,
        schedule: Schedule,
    ) -> Self {
        partitions.iter_mut().for_each(|partition| partition.start(schedule));
        Self {
            partitions,
            places,
            look_ahead,
            letters: 0,
            threads: SpareThreads::default(),
            standing_letters: 0,
            letters_per_thread: LETTERS_PER_THREAD,
            letters_alone: FIRST_LETTERS,
            reached: Time::ZERO,
        }
    }

    /// Ticks the modules of each edge in a random order: a check that the order cannot matter.
    pub fn shuffle_ticks(&mut self, seed: u64) {
        for partition in &mut self.partitions {
            partition.shuffle = Some(Random::new(seed, "kernel.shuffle"));
        }
    }

    /// Lets it run its [partitions](crate::Design::partition) on `threads`, whenever a window has
    /// enough work for them. That changes no result.
    pub fn use_threads(&mut self, threads: &SpareThreads) {
        self.threads = threads.clone();
    }

    /// Makes it use its threads even where they cost more than they save: a check that they cannot matter.
    pub fn insist_on_threads(&mut self) {
        (self.letters_per_thread, self.letters_alone) = (1, 0);
    }

    /// Says that every window has work that no mail shows, as much as `letters` values would bring.
    /// That only sways how many [threads](Self::use_threads) it takes.
    pub fn weigh_windows(&mut self, letters: usize) {
        self.standing_letters = letters;
    }

    /// How far the simulation has run.
    pub fn now(&self) -> Time {
        self.reached
    }

    /// The next edge on which a module ticks, or [`Time::NEVER`] if all sleep for good. While
    /// anything is on its way between partitions, it is the present time.
    pub fn next_edge(&self) -> Time {
        match self.letters {
            0 => self.partitions.iter().map(Partition::next_edge).min().unwrap_or(Time::NEVER),
            _ => self.reached,
        }
    }

    /// Runs every edge before `end`.
    pub fn run_until(&mut self, end: Time) {
        while let start = self.next_edge()
            && start < end
        {
            self.run_window(end.min(start.saturating_add(self.look_ahead)));
        }
        self.reached = self.reached.max(end);
    }

    fn run_window(&mut self, end: Time) {
        let work = self.letters + self.standing_letters;
        self.letters_alone = self.letters_alone.saturating_sub(work);
        let most = if self.letters_alone == 0 { self.partitions.len() - 1 } else { 0 };
        let wanted = (work / self.letters_per_thread).min(most);
        let is_busy = |it: &&mut Partition| !it.inbox.is_empty() || it.next_edge() < end;
        let busy = self.partitions.iter_mut().filter(is_busy);
        self.threads.share(wanted, busy, |partition| partition.run_until(end));

        (self.reached, self.letters) = (end, 0);
        for writer in 0..self.partitions.len() {
            while let Some((reader, parcel)) = self.partitions[writer].sent.pop() {
                self.letters += parcel.len();
                self.partitions[reader].inbox.push((writer, parcel));
            }
        }
    }

    /// Fires a module's `trigger` on its first edge at or after `time` that has yet to run. A time past
    /// the [horizon](Time::HORIZON) does nothing.
    pub fn wake<M>(&mut self, handle: Handle<M>, trigger: usize, time: Time) {
        let (partition, number) = self.places[handle.0];
        if time <= Time::HORIZON {
            self.partitions[partition].wake(number, trigger, time.max(self.reached));
        }
    }

    fn instance(&self, module: usize) -> &Instance {
        let (partition, number) = self.places[module];
        &self.partitions[partition].instances[number]
    }

    /// A module's path.
    pub fn path<M>(&self, handle: Handle<M>) -> &str {
        &self.instance(handle.0).path
    }

    /// Every module's counters by full path, in the order in which the modules were added.
    pub fn counters(&self) -> Vec<(String, u64)> {
        let mut all = Vec::new();
        for Instance { module, path, .. } in (0..self.places.len()).map(|it| self.instance(it)) {
            module.counters(self.reached, &mut Counters::new(path, &mut all));
        }
        all
    }
}

impl<M: Module> Index<Handle<M>> for Simulation {
    type Output = M;

    fn index(&self, handle: Handle<M>) -> &M {
        let module: &dyn Any = &*self.instance(handle.0).module;
        module.downcast_ref().expect("the handle is from another design")
    }
}

/// For draining probes between edges. A change made this way [wakes](Simulation::wake) nothing.
impl<M: Module> IndexMut<Handle<M>> for Simulation {
    fn index_mut(&mut self, handle: Handle<M>) -> &mut M {
        let (partition, number) = self.places[handle.0];
        let module: &mut dyn Any = &mut *self.partitions[partition].instances[number].module;
        module.downcast_mut().expect("the handle is from another design")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wheel::GROUPS;
    use crate::{Clock, Design, In, Out};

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
