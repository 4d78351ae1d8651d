//! Elaboration: making channels and modules, and checking the wiring before time starts.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use crate::channel::Queues;
use crate::simulation::Instance;
use crate::wheel::{BLOCK, GROUPS};
use crate::{
    Channel, Clock, Handle, In, Module, Out, Random, Schedule, Signal, SignalIn, SignalOut,
    Simulation, Time,
};

/// A mistake in the wiring.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WiringError {
    /// No module drives or reads a channel.
    #[error("nothing {verb} `{channel}`; bind a module to it or remove it")]
    Open {
        /// The channel's name.
        channel: String,
        /// "drives" or "reads".
        verb: &'static str,
    },
    /// Two modules took the same end of a channel.
    #[error("`{first}` {verb} `{channel}` and so does `{second}`; give each its own channel")]
    Shared {
        /// The channel's name.
        channel: String,
        /// "drives" or "reads".
        verb: &'static str,
        /// The path of the module that came first.
        first: String,
        /// The path of the other.
        second: String,
    },
    /// Two modules have one path, and would share counters and a random stream.
    #[error("two modules are named `{0}`; rename one")]
    SamePath(String),
}

#[derive(Clone, Copy)]
enum End {
    Driver,
    Reader,
}

impl End {
    fn verb(self) -> &'static str {
        match self {
            Self::Driver => "drives",
            Self::Reader => "reads",
        }
    }
}

/// A channel's name, and the modules at its ends.
struct Net {
    name: String,
    ends: [Vec<usize>; 2],
}

/// A model under construction. [`start`](Self::start) turns it into a [`Simulation`].
pub struct Design {
    seed: u64,
    clocks: Vec<Clock>,
    queues: Queues,
    nets: Vec<Net>,
    instances: Vec<Instance>,
}

impl Design {
    /// An empty design. Every random stream in it derives from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            clocks: Vec::new(),
            queues: Queues::default(),
            nets: Vec::new(),
            instances: Vec::new(),
        }
    }

    /// A channel on which a value takes at least `latency`.
    ///
    /// Even with no latency, a value is visible only from the reader's first edge strictly after
    /// the write.
    pub fn channel<T: Send + 'static>(&mut self, name: &str, latency: Time) -> Channel<T> {
        self.nets.push(Net { name: name.to_owned(), ends: Default::default() });
        let index = self.queues.add::<T>(latency);
        Channel { id: self.nets.len() - 1, index, carries: PhantomData }
    }

    /// A signal with one driver and this many readers, which holds `initial` until it is driven.
    pub fn signal<T: Send + 'static>(
        &mut self,
        name: &str,
        initial: T,
        readers: usize,
    ) -> Signal<T> {
        Signal { branches: (0..readers).map(|_| self.channel(name, Time::ZERO)).collect(), initial }
    }

    /// Adds the module that `build` returns, under `path` and on `clock`.
    pub fn module<M: Module>(
        &mut self,
        path: &str,
        clock: Clock,
        build: impl FnOnce(&mut Binder<'_>) -> M,
    ) -> Handle<M> {
        let known = self.clocks.iter().position(|known| known.period() == clock.period());
        let domain = known.unwrap_or_else(|| {
            self.clocks.push(clock);
            self.clocks.len() - 1
        });
        let last = self.instances.iter().rfind(|instance| instance.domain == domain);
        let first_word = last.map_or(0, |last| last.words().end);
        let mut binder = Binder { design: self, path, domain, first_word, triggers: 1 };
        let module = Box::new(build(&mut binder));
        let triggers = binder.triggers;
        self.instances.push(Instance {
            module,
            path: path.to_owned(),
            domain,
            first_word,
            fired: vec![0; triggers.div_ceil(64).next_multiple_of(BLOCK)].into(),
            triggers,
        });
        Handle(self.instances.len() - 1, PhantomData)
    }

    /// Checks the wiring and starts time. Every module ticks at time zero.
    pub fn start(self, schedule: Schedule) -> Result<Simulation, WiringError> {
        let mut paths = BTreeSet::new();
        if let Some(twin) = self.instances.iter().find(|instance| !paths.insert(&instance.path)) {
            return Err(WiringError::SamePath(twin.path.clone()));
        }
        for net in &self.nets {
            for end in [End::Driver, End::Reader] {
                let (channel, verb) = (|| net.name.clone(), end.verb());
                let path = |module: usize| self.instances[module].path.clone();
                match net.ends[end as usize][..] {
                    [_] => {}
                    [] => return Err(WiringError::Open { channel: channel(), verb }),
                    [first, second, ..] => {
                        let (first, second) = (path(first), path(second));
                        return Err(WiringError::Shared {
                            channel: channel(),
                            verb,
                            first,
                            second,
                        });
                    }
                }
            }
        }
        Ok(Simulation::new(self.instances, &self.clocks, self.queues, schedule))
    }
}

/// What a module's constructor uses to bind its ports.
pub struct Binder<'a> {
    design: &'a mut Design,
    path: &'a str,
    domain: usize,
    first_word: usize,
    triggers: usize,
}

impl Binder<'_> {
    /// The module's path.
    pub fn path(&self) -> &str {
        self.path
    }

    /// The module's clock.
    pub fn clock(&self) -> Clock {
        self.design.clocks[self.domain]
    }

    /// The random stream of the part with this full path.
    pub fn random(&self, path: &str) -> Random {
        Random::new(self.design.seed, path)
    }

    /// Declares the triggers `0..count`. Trigger 0 and those of input ports need no declaration.
    pub fn triggers(&mut self, count: usize) {
        self.triggers = self.triggers.max(count);
    }

    /// Makes the module the driver of `channel`.
    pub fn output<T>(&mut self, channel: Channel<T>) -> Out<T> {
        self.claim(channel.id, End::Driver);
        Out(channel.index, PhantomData)
    }

    /// Makes the module the reader of `channel`. An arrival fires `trigger`.
    pub fn input<T: 'static>(&mut self, channel: Channel<T>, trigger: usize) -> In<T> {
        self.claim(channel.id, End::Reader);
        self.triggers(trigger + 1);
        let group = (self.design.instances.len() % GROUPS) as u8;
        let queue = &mut self.design.queues.of::<T>()[channel.index as usize];
        queue.reader_domain = self.domain as u16;
        queue.reader_group = group;
        queue.reader_trigger = (self.first_word * 64 + trigger) as u32;
        In(channel.index, PhantomData)
    }

    /// Makes the module the driver of `signal`.
    pub fn signal_output<T: Clone>(&mut self, signal: &Signal<T>) -> SignalOut<T> {
        let branches = signal.branches.iter().map(|&branch| self.output(branch)).collect();
        SignalOut { branches, level: signal.initial.clone() }
    }

    /// Makes the module one of the readers of `signal`. A change fires `trigger`.
    ///
    /// # Panics
    ///
    /// If the signal was made for no readers.
    pub fn signal_input<T: Clone + 'static>(
        &mut self,
        signal: &Signal<T>,
        trigger: usize,
    ) -> SignalIn<T> {
        let readers =
            |branch: &Channel<T>| self.design.nets[branch.id].ends[End::Reader as usize].len();
        let branch = signal.branches.iter().copied().min_by_key(readers);
        let changes = self.input(branch.expect("the signal was made for no readers"), trigger);
        SignalIn { changes, level: signal.initial.clone() }
    }

    fn claim(&mut self, net: usize, end: End) {
        let module = self.design.instances.len();
        self.design.nets[net].ends[end as usize].push(module);
    }
}
