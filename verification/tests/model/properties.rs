//! Random machines and random work. A failure prints a scenario that reproduces it.

use nvlsim_fabric::Scenario;
use nvlsim_verification::stress::{Family, Stressed, check, stress};

fn with(scenario: Scenario, settings: &str) -> Result<Scenario, nvlsim_fabric::Error> {
    settings.split_whitespace().try_fold(scenario, Scenario::set)
}

/// `PROPTEST_CASES` asks for more cases.
fn holds(family: Family, cases: u32, settings: &str) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    match stress(family, cases, 1, |scenario| with(scenario, settings)).unwrap() {
        Stressed::Passed { checked } => assert!(checked > 100 * u64::from(cases), "{checked}"),
        Stressed::Failed { problem, scenario } => panic!("{problem}\n{scenario}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn mixed_traffic_arrives_once_and_in_order() {
    holds(Family::Traffic, 120, "");
}

#[test]
fn collectives_are_right_and_never_deadlock() {
    holds(Family::Collective, 80, "");
}

#[test]
fn collectives_survive_faults() {
    holds(Family::Faults, 80, "");
}

#[test]
fn collectives_survive_faults_at_bit_fidelity() {
    let fast = "endpoint.requests_in_flight=4096 switch.reduction.entries=8 workload.size=480";
    holds(Family::Faults, 8, &format!("{fast} link.fidelity=bit link.latency=30ns"));
}

#[test]
fn no_packet_starves() {
    holds(Family::Contest, 60, "");
}

#[test]
fn wide_switches_and_the_h100_keep_the_same_promises() {
    let holds = |settings: String| {
        let scenario = with(Scenario::new(), &format!("system=dgx-h100 {settings}")).unwrap();
        check(&scenario).unwrap().unwrap();
    };
    for ports in [65, 130, 512] {
        holds(format!(
            "switch.ports={ports} topology={{gpus={ports},links=[1]}} link.latency=1ns switch.latency=0ns \
             workload={{kind='synthetic',warmup_cycles=0,cycles=300}}"
        ));
    }
    for algorithm in ["ring", "nvls"] {
        holds(format!(
            "workload={{kind='collective',size='128KiB',algorithm='{algorithm}'}} link.ber=1e-6"
        ));
    }
}
