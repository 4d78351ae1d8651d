//! Elaboration: making channels and modules, and checking the wiring before time starts.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use crate::channel::{Cargo, Seat};
use crate::partition::{Instance, Partition};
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

/// A channel as it is being wired.
struct Net {
    name: String,
    cargo: Cargo,
    latency: Time,
    ends: [Vec<Binding>; 2],
    /// The trigger that its reader has for it.
    seat: Seat,
}

/// A module at one end of a channel, and the channel's queue in that module's partition.
#[derive(Clone, Copy)]
struct Binding {
    module: usize,
    partition: usize,
    queue: u32,
}

/// Names a [partition](Design::partition) of a design.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PartitionId(usize);

/// A model under construction. [`start`](Self::start) turns it into a [`Simulation`].
pub struct Design {
    seed: u64,
    nets: Vec<Net>,
    partitions: Vec<Partition>,
    /// The partition that takes new modules.
    current: usize,
    /// Each module's partition, and its number there.
    places: Vec<(usize, usize)>,
}

impl Design {
    /// The most partitions in a design.
    pub const MAX_PARTITIONS: usize = 1 << 16;

    /// An empty design. Every random stream in it derives from `seed`.
    pub fn new(seed: u64) -> Self {
        let partitions = vec![Partition::default()];
        Self { seed, nets: Vec::new(), partitions, current: 0, places: Vec::new() }
    }

    /// Adds a partition, to [enter](Self::enter). A design starts in the default one.
    ///
    /// Partitions change no result. They make a large design faster, and let it use
    /// [threads](Simulation::use_threads), if every channel between them takes many cycles.
    ///
    /// # Panics
    ///
    /// With more than [`MAX_PARTITIONS`](Self::MAX_PARTITIONS).
    pub fn partition(&mut self) -> PartitionId {
        assert!(self.partitions.len() < Self::MAX_PARTITIONS);
        self.partitions.push(Partition::default());
        PartitionId(self.partitions.len() - 1)
    }

    /// Puts the modules that are added from now on in `partition`.
    pub fn enter(&mut self, partition: PartitionId) {
        self.current = partition.0;
    }

    /// A channel on which a value takes at least `latency`.
    ///
    /// Even with no latency, a value is visible only from the reader's first edge strictly after
    /// the write.
    pub fn channel<T: Send + 'static>(&mut self, name: &str, latency: Time) -> Channel<T> {
        self.nets.push(Net {
            name: name.to_owned(),
            cargo: Cargo::of::<T>(),
            latency: latency.max(Time::INSTANT),
            ends: Default::default(),
            seat: Seat::default(),
        });
        Channel { id: self.nets.len() - 1, carries: PhantomData }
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
        let clocks = &mut self.partitions[self.current].clocks;
        let known = clocks.iter().position(|known| known.period() == clock.period());
        let domain = known.unwrap_or_else(|| {
            clocks.push(clock);
            clocks.len() - 1
        });
        let first_word = self.partitions[self.current].words(domain);
        let mut binder = Binder { design: self, path, clock, domain, first_word, triggers: 1 };
        let module = Box::new(build(&mut binder));
        let triggers = binder.triggers;
        let instances = &mut self.partitions[self.current].instances;
        self.places.push((self.current, instances.len()));
        instances.push(Instance {
            module,
            path: path.to_owned(),
            domain,
            first_word,
            fired: vec![0; triggers.div_ceil(64).next_multiple_of(BLOCK)].into(),
            triggers,
        });
        Handle(self.places.len() - 1, PhantomData)
    }

    /// Checks the wiring and starts time. Every module ticks at time zero.
    pub fn start(mut self, schedule: Schedule) -> Result<Simulation, WiringError> {
        let (mut paths, modules) = (BTreeSet::new(), 0..self.places.len());
        if let Some(twin) = modules.map(|it| self.path(it)).find(|&path| !paths.insert(path)) {
            return Err(WiringError::SamePath(twin.to_owned()));
        }
        let mut look_ahead = Time::NEVER;
        for net in &self.nets {
            let (driver, reader) = (self.only(net, End::Driver)?, self.only(net, End::Reader)?);
            let bank = self.partitions[reader.partition].banks.for_cargo(net.cargo);
            bank.read_at(reader.queue, net.latency, net.seat);
            if driver.partition != reader.partition {
                let bank = self.partitions[driver.partition].banks.for_cargo(net.cargo);
                bank.forward(driver.queue, net.latency, reader.partition, reader.queue);
                look_ahead = look_ahead.min(net.latency);
            }
        }
        Ok(Simulation::new(self.partitions, self.places, look_ahead, schedule))
    }

    fn path(&self, module: usize) -> &str {
        let (partition, number) = self.places[module];
        &self.partitions[partition].instances[number].path
    }

    /// The one module at `end` of `net`.
    fn only(&self, net: &Net, end: End) -> Result<Binding, WiringError> {
        let (channel, verb) = (|| net.name.clone(), end.verb());
        match net.ends[end as usize][..] {
            [only] => Ok(only),
            [] => Err(WiringError::Open { channel: channel(), verb }),
            [first, second, ..] => {
                let [first, second] = [first, second].map(|it| self.path(it.module).to_owned());
                Err(WiringError::Shared { channel: channel(), verb, first, second })
            }
        }
    }
}

/// What a module's constructor uses to bind its ports.
pub struct Binder<'a> {
    design: &'a mut Design,
    path: &'a str,
    clock: Clock,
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
        self.clock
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
        Out(self.claim(channel.id, End::Driver), PhantomData)
    }

    /// Like [`output`](Self::output), and makes the channel's latency at least `latency`.
    pub fn delayed_output<T>(&mut self, channel: Channel<T>, latency: Time) -> Out<T> {
        let net = &mut self.design.nets[channel.id];
        net.latency = net.latency.max(latency);
        self.output(channel)
    }

    /// Makes the module the reader of `channel`. An arrival fires `trigger`.
    pub fn input<T: 'static>(&mut self, channel: Channel<T>, trigger: usize) -> In<T> {
        self.triggers(trigger + 1);
        let number = self.design.partitions[self.design.current].instances.len();
        self.design.nets[channel.id].seat = Seat {
            domain: self.domain as u16,
            group: (number % GROUPS) as u8,
            trigger: (self.first_word * 64 + trigger) as u32,
        };
        In(self.claim(channel.id, End::Reader), PhantomData)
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

    /// Returns the number of the channel's queue in this partition.
    fn claim(&mut self, net: usize, end: End) -> u32 {
        let Design { nets, partitions, current, places, .. } = self.design;
        let (net, partition) = (&mut nets[net], *current);
        let queue = match net.ends.iter().flatten().find(|it| it.partition == partition) {
            Some(other_end) => other_end.queue,
            None => partitions[partition].banks.for_cargo(net.cargo).add(),
        };
        net.ends[end as usize].push(Binding { module: places.len(), partition, queue });
        queue
    }
}
