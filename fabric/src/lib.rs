//! Scenarios, presets and topologies. This crate wires links, switches and GPUs, and runs them.
//!
//! Data flows one way: a [`Scenario`] resolves to a checked [`Config`], which builds a [`Fabric`],
//! whose run gives a [`Report`]. Apart from comparing a copy with its source and a script with its
//! `expect`, nothing here checks data; `nvlsim-verification` does.

mod activity;
mod config;
mod expect;
mod extrapolation;
mod fabric;
mod graph;
mod jobs;
mod keys;
mod live;
mod manager;
mod metrics;
mod occupancy;
mod open;
mod outside;
mod partitioning;
mod policy;
mod presets;
mod probes;
mod protocol_file;
mod reason;
mod report;
mod routing;
mod run;
mod scenario;
mod topology;
mod watchdog;
mod wiring;

pub use activity::Activity;
pub use config::Config;
pub use config::collective::{Collective, Exchange};
pub use config::workload::*;
pub use extrapolation::Extrapolation;
pub use fabric::Fabric;
pub use graph::{GraphRun, WholeGraphRun};
pub use keys::collective::Data;
pub use keys::snapshot::{Tolerance, Tolerances};
pub use live::{Checker, Judgement, Transfer};
pub use nvlsim_rtl_model::SpareThreads;
pub use nvlsim_settings::{Error, Warning};
pub use open::{OpenError, OpenFabric};
pub use policy::Policies;
pub use presets::Preset;
pub use probes::{Record, Site};
pub use protocol_file::{parse_protocol, read_protocol};
pub use report::graph::{GroupReport, OpKind, OpSpan, OperationReport};
pub use report::{Bucket, LinkCycles, LinkReport, Metric, Reason, Report, Status, StepReport};
pub use routing::Operands;
pub use scenario::Scenario;
pub use wiring::{Bundle, Connection, Wiring};
