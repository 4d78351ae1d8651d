//! Runs scenarios that are written as `KEY=VALUE` settings with spaces between, and reads their
//! reports.

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Error, Report, Scenario};

/// Round figures in place of the calibrated ones, so that a new calibration moves no test of a
/// mechanism. Every packet is simulated.
pub const FIXED: &str = "workload.exact=true link.latency=100ns switch.latency=100ns \
    endpoint={latency='100ns',collapse=6,requests_in_flight=4096,overhead.ld_reduce=2} \
    collective={launch='1us',protocols=['ll','ll128','simple'],pulls=false,tree_chain=8,slots=8} \
    collective={channels=24,direct_channels=32,nvls_channels=16} \
    collective={channel_min_bytes='32KiB',burst_bytes='2KiB',load_bytes='32KiB'} \
    collective.ll={setup='0us',sync='100ns',rate='50GB/s',slot_bytes='64KiB'} \
    collective.ll128={setup='1us',sync='100ns',rate='50GB/s',slot_bytes='600KiB'} \
    collective.simple={setup='1us',sync='100ns',rate='50GB/s',slot_bytes='512KiB'} \
    collective.simple.forward_rate=50GB/s \
    collective.direct={setup='1us',sync='100ns',fence='0ns',rate='50GB/s',slot_bytes='512KiB'} \
    collective.nvls={setup='1us',sync='100ns',rate='100GB/s',slot_bytes='128KiB'}";

pub fn resolve_over(scenario: Scenario, settings: &str) -> Result<Config, Error> {
    settings.split_whitespace().try_fold(scenario, Scenario::set)?.resolve()
}

pub fn resolve(settings: &str) -> Result<Config, Error> {
    resolve_over(Scenario::new(), settings)
}

/// Why the settings are refused.
pub fn refusal_of(settings: &str) -> String {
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

pub fn run_settings(settings: &str) -> Report {
    run_config(&resolve(settings).unwrap_or_else(|error| panic!("{settings}: {error}")))
}

#[track_caller]
pub fn passing_settings(settings: &str) -> Report {
    let report = run_settings(settings);
    assert!(report.passed(), "{settings}: {:#?}", report.messages);
    report
}

/// `system` with these `KEY=VALUE` settings, which are separated by spaces.
pub fn scenario(system: &str, settings: &str) -> Scenario {
    let scenario = Scenario::new().set(&format!("system={system}")).unwrap();
    settings.split_whitespace().try_fold(scenario, Scenario::set).unwrap()
}

pub fn run(system: &str, settings: &str) -> Report {
    run_settings(&format!("system={system} {settings}"))
}

pub fn refusal(system: &str, settings: &str) -> String {
    refusal_of(&format!("system={system} {settings}"))
}

#[track_caller]
pub fn passing(system: &str, settings: &str) -> Report {
    passing_settings(&format!("system={system} {settings}"))
}

pub fn synthetic(settings: &str) -> Report {
    passing("crossbar", &format!("workload.kind=synthetic {settings}"))
}

/// A collective on a DGX H100 with the [`FIXED`] figures, which must pass.
pub fn collective(settings: &str) -> Report {
    passing("dgx-h100", &format!("{FIXED} workload.kind=collective {settings}"))
}

/// `numbers` as a setting's value.
pub fn list(numbers: &[u16]) -> String {
    format!("{numbers:?}").replace(' ', "")
}

#[track_caller]
pub fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!(
        (measured / expected - 1.0).abs() <= tolerance,
        "{measured} is not within {tolerance} of {expected}"
    );
}

pub fn number(report: &Report, metric: &str) -> f64 {
    report.number(metric).unwrap()
}

/// The sum of the counters whose paths start and end like this.
pub fn total(report: &Report, start: &str, end: &str) -> u64 {
    let counters =
        report.counters.iter().filter(|(path, _)| path.starts_with(start) && path.ends_with(end));
    counters.map(|&(_, count)| count).sum()
}

/// The parts that sent at least so many `flits`, once for each port that did, in order of their names.
pub fn senders(report: &Report, flits: u64) -> Vec<&str> {
    let sent =
        report.counters.iter().filter(|(path, sent)| path.ends_with(".tx.flits") && *sent >= flits);
    let mut parts: Vec<_> = sent.filter_map(|(path, _)| path.split('.').next()).collect();
    parts.sort_unstable();
    parts
}
