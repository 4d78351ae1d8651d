//! The whole model, run from scenarios and held to theory, to the reference and to itself.

mod buffers;
mod checker;
mod collectives;
mod crossbar;
mod data;
mod extrapolation;
mod faults;
mod harness;
mod limits;
mod numerics;
mod oracles;
mod properties;
mod reduction;
mod rings;
mod routing;
mod snapshots;
mod traffic;

use nvlsim_fabric::{Report, Scenario};

/// Round figures in place of the calibrated ones, so that a new calibration moves no test of a
/// mechanism. Every packet is simulated.
const FIXED: &str = "workload.exact=true link.latency=100ns switch.latency=100ns \
    endpoint={latency='100ns',collapse=6,requests_in_flight=4096,overhead.ld_reduce=2} \
    collective={launch='1us',protocols=['ll','ll128','simple'],pulls=false,tree_chain=8,slots=8} \
    collective={channels=24,direct_channels=32,nvls_channels=16} \
    collective={channel_min_bytes='32KiB',burst_bytes='2KiB',load_bytes='32KiB'} \
    collective.ll={setup='0us',sync='100ns',rate='50GB/s',slot_bytes='64KiB'} \
    collective.ll128={setup='1us',sync='100ns',rate='50GB/s',slot_bytes='600KiB'} \
    collective.simple={setup='1us',sync='100ns',rate='50GB/s',slot_bytes='512KiB'} \
    collective.simple.forward_rate=50GB/s \
    collective.direct={setup='1us',sync='100ns',rate='50GB/s',slot_bytes='512KiB'} \
    collective.nvls={setup='1us',sync='100ns',rate='100GB/s',slot_bytes='128KiB'}";

/// `system` with these `KEY=VALUE` settings, which are separated by spaces.
fn scenario(system: &str, settings: &str) -> Scenario {
    let scenario = Scenario::new().set(&format!("system={system}")).unwrap();
    settings.split_whitespace().try_fold(scenario, Scenario::set).unwrap()
}

fn run(system: &str, settings: &str) -> Report {
    harness::run(&format!("system={system} {settings}"))
}

fn refusal(system: &str, settings: &str) -> String {
    harness::refusal(&format!("system={system} {settings}"))
}

#[track_caller]
fn passing(system: &str, settings: &str) -> Report {
    harness::passing(&format!("system={system} {settings}"))
}

fn synthetic(settings: &str) -> Report {
    passing("crossbar", &format!("workload.kind=synthetic {settings}"))
}

fn all_reduce(settings: &str) -> Report {
    passing("dgx-h100", &format!("workload.kind=collective {settings}"))
}

/// A collective on a DGX H100 with the [`FIXED`] figures, which must pass.
fn collective(settings: &str) -> Report {
    passing("dgx-h100", &format!("{FIXED} workload.kind=collective {settings}"))
}

/// `numbers` as a setting's value.
fn list(numbers: &[u16]) -> String {
    format!("{numbers:?}").replace(' ', "")
}

#[track_caller]
fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!(
        (measured / expected - 1.0).abs() <= tolerance,
        "{measured} is not within {tolerance} of {expected}"
    );
}

fn number(report: &Report, metric: &str) -> f64 {
    report.number(metric).unwrap()
}

/// The sum of the counters whose paths start and end like this.
fn total(report: &Report, start: &str, end: &str) -> u64 {
    let counters =
        report.counters.iter().filter(|(path, _)| path.starts_with(start) && path.ends_with(end));
    counters.map(|&(_, count)| count).sum()
}
