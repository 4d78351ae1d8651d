//! A port's reduction engine: it tracks the port's multicast requests and merges their responses.
//!
//! A request takes a table entry, and SRAM for its operands, *before* it is replicated. A response
//! therefore never waits for the table, responses always drain, and a full table is only
//! back-pressure on new requests. Each port has its own table, so across several switches the
//! upward and the downward stage of a tree never share one.
//!
//! The engine lies at its port's egress. Operands reach it by a path of their own, and results go
//! straight to the wire; neither uses the crossbar.

mod engine;
mod params;
#[cfg(test)]
mod tests;
mod ticket;

pub(crate) use self::engine::Engine;
pub use self::engine::EngineUsage;
pub use self::params::{OperandOrder, ReductionParams};
pub(crate) use self::ticket::Ticket;
