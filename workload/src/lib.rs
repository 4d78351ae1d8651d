//! Workloads as graphs of compute and communication, with no machine in mind. `nvlsim-fabric` runs them.

mod graph;
pub mod llm;
pub mod trace;

pub use graph::{Call, Endpoint, Graph, Group, GroupId, Op, OpId, Work};
