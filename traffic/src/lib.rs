//! The GPU end of the fabric, and what drives it: synthetic traffic and collectives.
//!
//! A [`Gpu`] serves loads and stores from its [`Memory`] and runs a [`Job`]: a generator of
//! [`Synthetic`] messages, or a [`Program`] for each of its workers. An [`AllReduce`] makes those
//! programs. Their steps wait on real packets, so a collective's time comes from the fabric.

mod arrivals;
mod board;
mod collective;
mod deliveries;
mod executor;
mod gpu;
mod links;
mod memory;
mod params;
mod program;
mod responder;
mod synthetic;
mod tamper;
mod worker;

pub use board::Board;
pub use collective::{ALL_RANKS, Algorithm, AllReduce, Library, Path};
pub use deliveries::Deliveries;
pub use gpu::{Gpu, GpuPlan, Job, MessageEvent};
pub use memory::{Contents, FLAGS, INPUT, Memory, OUTPUT, STAGING};
pub use params::{GpuParams, MAX_LINKS, REQUEST_VC, RESPONSE_VC};
pub use program::{Move, Peer, Program, Step};
pub use synthetic::Synthetic;
pub use tamper::{Damage, Tamper};
