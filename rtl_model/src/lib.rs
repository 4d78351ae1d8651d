//! A SystemC-style simulation kernel. It knows time, clocks, modules and channels, and no networking.
//!
//! | SystemC | Here |
//! |---|---|
//! | `sc_time`, `sc_clock` | [`Time`] in whole femtoseconds, [`Clock`] |
//! | `SC_MODULE` with one clocked `SC_METHOD` | a struct that implements [`Module`] |
//! | `sc_fifo`, `sc_fifo_in`, `sc_fifo_out` | [`Channel`], [`In`], [`Out`]; with a latency and no bound |
//! | `sc_signal`, `sc_in`, `sc_out` | [`Signal`], [`SignalIn`], [`SignalOut`] |
//! | `sensitive << port` | binding an input with [`Binder::input`] |
//! | `next_trigger(time)` | [`Agenda::wake_at`] |
//! | elaboration, `sc_start` | [`Design`], [`Simulation::run_until`] |
//!
//! There are no delta cycles. **A write becomes visible at the reader's first edge strictly after
//! it**, and no sooner than the channel's latency, so the order in which modules tick cannot matter.
//!
//! A module sleeps until a value arrives or a timer that it set is due. It may also be ticked for
//! no reason, so it acts on its state and the time. [`Schedule::EveryCycle`] checks just that.
//!
//! # A module of your own
//!
//! A source sends a number every 10 ns to an accumulator in another clock domain, which raises a
//! signal when it has had enough.
//!
//! ```
//! use nvlsim_rtl_model::*;
//!
//! struct Source {
//!     data: Out<u64>,
//!     stop: SignalIn<bool>,
//!     next_send: Time,
//!     sent: u64,
//! }
//!
//! impl Module for Source {
//!     fn tick(&mut self, ctx: &mut Context<'_>) {
//!         if !self.stop.get(ctx) && ctx.now() >= self.next_send {
//!             self.sent += 1;
//!             ctx.write(&self.data, self.sent);
//!             self.next_send = ctx.now() + Time::from_ns(10);
//!             ctx.wake_at(0, self.next_send);
//!         }
//!     }
//!
//!     fn counters(&self, _now: Time, counters: &mut Counters<'_>) {
//!         counters.add("sent", self.sent);
//!     }
//! }
//!
//! struct Accumulator {
//!     data: In<u64>,
//!     full: SignalOut<bool>,
//!     sum: u64,
//!     last_arrival: Time,
//! }
//!
//! impl Module for Accumulator {
//!     fn tick(&mut self, ctx: &mut Context<'_>) {
//!         while let Some(value) = ctx.read(&self.data) {
//!             self.sum += value;
//!             self.last_arrival = ctx.now();
//!         }
//!         self.full.set(ctx, self.sum >= 10);
//!     }
//! }
//!
//! for schedule in [Schedule::OnDemand, Schedule::EveryCycle] {
//!     let mut design = Design::new(1);
//!     let data = design.channel("data", Time::from_ns(4));
//!     let full = design.signal("full", false, 1);
//!
//!     design.module("source", Clock::new(Time::from_ns(1)), |ports| Source {
//!         data: ports.output(data),
//!         stop: ports.signal_input(&full, 0),
//!         next_send: Time::ZERO,
//!         sent: 0,
//!     });
//!     let accumulator = design.module("sum", Clock::new(Time::from_ns(3)), |ports| Accumulator {
//!         data: ports.input(data, 0),
//!         full: ports.signal_output(&full),
//!         sum: 0,
//!         last_arrival: Time::ZERO,
//!     });
//!
//!     let mut simulation = design.start(schedule)?; // Refuses open and doubly driven channels.
//!     simulation.run_until(Time::from_us(1));
//!
//!     assert_eq!(simulation[accumulator].sum, 1 + 2 + 3 + 4);
//!     // Written at 30 ns, there at 34 ns, and seen on the 3 ns clock's next edge.
//!     assert_eq!(simulation[accumulator].last_arrival, Time::from_ns(36));
//!     assert_eq!(simulation.counters(), [("source.sent".to_owned(), 4)]);
//! }
//! # Ok::<(), WiringError>(())
//! ```
//!
//! The `0` above is a *trigger*: a number for a reason to wake. A module with many ports gives each
//! its own and asks [`Agenda::take_triggers`] which fired, instead of polling them all.

mod alu;
mod channel;
mod clock;
mod context;
mod counters;
mod design;
mod element;
mod exact;
mod float;
mod gauge;
mod mail;
mod partition;
mod probe;
mod random;
mod reduction;
mod ring;
mod signal;
mod simulation;
mod stopwatch;
mod threads;
mod timeline;
mod units;
mod wheel;

pub use channel::{Channel, In, Out};
pub use clock::Clock;
pub use context::{Agenda, Alarm, Context, Ports, set_bits};
pub use counters::Counters;
pub use design::{Binder, Design, PartitionId, WiringError};
pub use element::Element;
pub use gauge::Gauge;
pub use probe::Probe;
pub use random::{Geometric, Random};
pub use reduction::{Accumulate, Op, Reduction};
pub use ring::Ring;
pub use signal::{Signal, SignalIn, SignalOut};
pub use simulation::{Handle, Module, Schedule, Simulation};
pub use stopwatch::Stopwatch;
pub use threads::SpareThreads;
pub use units::{Frequency, Rate, Time};
