//! The GPU end of the fabric, and what drives it: synthetic traffic, scripts and collectives.
//!
//! A [`Gpu`] serves loads and stores from its [`Memory`] and runs a [`Job`]: [`Source`]s of
//! [`Synthetic`] traffic, a script of [`Instruction`]s, or a [`Program`] for each of its workers. An
//! [`AllReduce`] makes those programs. Their steps wait on real packets, so a collective's time comes
//! from the fabric.

mod access;
mod address_map;
mod arrivals;
mod board;
pub mod collective;
mod deliveries;
mod executor;
mod generator;
mod gpu;
mod links;
mod memory;
mod operation;
mod pacing;
mod packing;
mod params;
pub mod pattern;
mod program;
mod requester;
mod responder;
mod room;
mod script;
mod storage;
mod synthetic;
mod tamper;

pub use access::Access;
pub use address_map::{AddressMap, Location, Unmapped, WINDOW_BYTES};
pub use board::Board;
pub use deliveries::Deliveries;
pub use executor::Workers;
pub use gpu::{Gpu, GpuPlan, Job, MessageEvent};
pub use memory::{Contents, FLAGS, INPUT, MAILBOXES, Memory, OUTPUT, STAGING};
pub use operation::Operation;
pub use pacing::{Dcqcn, Pacing};
pub use packing::Packing;
pub use params::{GpuParams, MAX_LINKS, MAX_WORKERS, Network, REQUEST_VC, RESPONSE_VC};
pub use program::{Move, Peer, Place, Program, Step, Turn};
pub use requester::describe;
pub use room::{Crew, Footprint, Room};
pub use script::{Instruction, Outcome};
pub use storage::{Drive, File, Storage};
pub use synthetic::{Shape, Source, Synthetic};
pub use tamper::{Damage, Tamper};
