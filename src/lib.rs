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
//! The parts are crates of their own, for benches and models of your own: start with
//! `nvlsim-rtl-model`.

use std::ops::ControlFlow;

pub use nvlsim_fabric::{Error, Metric, Report, Scenario, Status};

/// Runs a scenario to its end.
///
/// # Errors
///
/// If the scenario is not valid. A run that goes wrong is no error: its [`Report`] says how.
pub fn run(scenario: &Scenario) -> Result<Report, Error> {
    nvlsim_verification::run(&scenario.resolve()?, |_| ControlFlow::Continue(()))
}
