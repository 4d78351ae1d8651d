//! Runs scenarios that are written as `KEY=VALUE` settings with spaces between.

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Error, Report, Scenario};

pub fn resolve_over(scenario: Scenario, settings: &str) -> Result<Config, Error> {
    settings.split_whitespace().try_fold(scenario, Scenario::set)?.resolve()
}

pub fn resolve(settings: &str) -> Result<Config, Error> {
    resolve_over(Scenario::new(), settings)
}

/// Why the settings are refused.
pub fn refusal(settings: &str) -> String {
    resolve(settings).err().expect("it was accepted").to_string()
}

pub fn run_config(config: &Config) -> Report {
    nvlsim_verification::run(config, |_| ControlFlow::Continue(())).unwrap()
}

#[track_caller]
pub fn passing_config(config: &Config) -> Report {
    let report = run_config(config);
    assert!(report.passed(), "{:?}: {:#?}", report.status, report.messages);
    report
}

pub fn run(settings: &str) -> Report {
    run_config(&resolve(settings).unwrap_or_else(|error| panic!("{settings}: {error}")))
}

#[track_caller]
pub fn passing(settings: &str) -> Report {
    let report = run(settings);
    assert!(report.passed(), "{settings}: {:#?}", report.messages);
    report
}
