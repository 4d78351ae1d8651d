//! A cycle-approximate model of an NVLink/NVSwitch fabric that carries real data.
//!
//! This is the library behind the `nvlsim` command. It takes the same scenarios:
//!
//! ```
//! let scenario = nvlsim::Scenario::from_text("example", r#"
//!     system = "dgx-h100"
//!     workload = { kind = "collective", size = "256KiB", algorithm = "nvls" }
//! "#)?;
//! let report = nvlsim::run(&scenario.set("link.ber=1e-6")?)?;
//!
//! assert!(report.passed());
//! assert_eq!(report.number("checked"), Some(8.0 * 65_536.0));
//! assert!(report.number("replays") > Some(0.0));
//! # Ok::<(), nvlsim::Error>(())
//! ```
//!
//! [`main`] is the whole command line, with any [`Policies`] of your own; [`policy`] has what those
//! are written with. The parts are crates of their own, for benches and models of your own: start with
//! `nvlsim-rtl-model`.

extern crate self as nvlsim;

mod cli;

use std::ops::ControlFlow;
use std::process::ExitCode;

pub use nvlsim_fabric::{
    Bucket, Error, GroupReport, LinkCycles, Metric, OpKind, OpSpan, OperationReport, Policies,
    Reason, Report, Scenario, Status,
};

/// What an allocator, a spray or a traffic pattern of your own is written with.
/// `examples/own_policies.rs` has one of each.
pub mod policy {
    pub use nvlsim_link_layer::{Command, Ordering, Outlook, Packet, SprayPolicy, SpraySite};
    pub use nvlsim_rtl_model::{Random, Time};
    pub use nvlsim_settings::{kinds, section};
    pub use nvlsim_switch::{
        Allocator, AllocatorSite, Backlog, BacklogTable, Head, Match, PortSet, Requests,
    };
    pub use nvlsim_traffic::Operation;
    pub use nvlsim_traffic::pattern::{Misfit, Offer, Pattern, PatternSite};
}

/// Runs the `nvlsim` command on this process's arguments. Its scenarios can name any of `policies`.
pub fn main(policies: Policies) -> ExitCode {
    cli::main(policies)
}

/// The grammar of the command line, for the tests of the manual.
#[doc(hidden)]
pub fn command() -> clap::Command {
    cli::command()
}

/// Runs a scenario to its end, on the caller's thread.
///
/// # Errors
///
/// If the scenario is not valid. A run that goes wrong is no error: its [`Report`] says how.
pub fn run(scenario: &Scenario) -> Result<Report, Error> {
    run_on_threads(scenario, 1)
}

/// Like [`run`], on up to `threads` threads, the caller's included. The report is the same for any number.
///
/// # Errors
///
/// As [`run`].
pub fn run_on_threads(scenario: &Scenario, threads: usize) -> Result<Report, Error> {
    let spare = nvlsim_fabric::SpareThreads::new(threads.saturating_sub(1));
    nvlsim_verification::run(&scenario.resolve()?.with_threads(&spare), |_| {
        ControlFlow::Continue(())
    })
}
