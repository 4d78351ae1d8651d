//! Scenarios, presets and topologies. This crate wires links, switches and GPUs, and runs them.
//!
//! Data flows one way: a [`Scenario`] resolves to a checked [`Config`], which builds a [`Fabric`],
//! whose run gives a [`Report`]. Nothing here checks data; `nvlsim-verification` does.

mod bottleneck;
mod config;
mod expect;
mod fabric;
mod keys;
mod manager;
mod metrics;
mod presets;
mod report;
mod routing;
mod run;
mod scenario;
mod topology;
mod watchdog;

pub use config::{Collective, Config, Workload};
pub use fabric::Fabric;
pub use keys::{Data, parameters};
pub use nvlsim_settings::{Error, Warning};
pub use presets::Preset;
pub use report::{LinkReport, Metric, Report, Status};
pub use scenario::Scenario;
