//! Random machines and random work. A failure prints a scenario that reproduces it.

use std::sync::OnceLock;

use nvlsim_fabric::Scenario;
use nvlsim_verification::Coverage;
use nvlsim_verification::stress::{Family, Stressed, check, reproducer, stress};

fn with(scenario: Scenario, settings: &str) -> Result<Scenario, nvlsim_fabric::Error> {
    settings.split_whitespace().try_fold(scenario, Scenario::set)
}

/// Bit fidelity is slow, so its cases are small.
const SMALL_AT_BIT_FIDELITY: &str = "endpoint.requests_in_flight=4096 switch.reduction.entries=8 \
    workload.size=480 link.fidelity=bit link.latency=30ns";

/// Each property's family, its number of cases, and the settings over them.
const PROPERTIES: [(Family, u32, &str); 8] = [
    (Family::Traffic, 120, ""),
    (Family::Collective, 80, ""),
    (Family::Faults, 80, ""),
    (Family::Faults, 8, SMALL_AT_BIT_FIDELITY),
    (Family::LinkStates, 60, ""),
    (Family::SecondSet, 12, ""),
    (Family::Script, 30, ""),
    (Family::Contest, 60, ""),
];

/// Runs a property, once for all the tests that ask. `PROPTEST_CASES` asks for more cases, and
/// `PROPTEST_RNG_SEED` for others.
fn holds(family: Family, settings: &str) -> &'static Coverage {
    static OUTCOMES: [OnceLock<Stressed>; PROPERTIES.len()] = [const { OnceLock::new() }; _];
    let place = PROPERTIES.iter().position(|it| (it.0, it.2) == (family, settings)).unwrap();
    let cases =
        std::env::var("PROPTEST_CASES").map_or(PROPERTIES[place].1, |it| it.parse().unwrap());
    let seed = std::env::var("PROPTEST_RNG_SEED").map_or(1, |it| it.parse().unwrap());
    let run = || stress(family, cases, seed, |scenario| with(scenario, settings)).unwrap();
    match OUTCOMES[place].get_or_init(run) {
        Stressed::Passed { checked, coverage, .. } => {
            assert!(*checked > 100 * u64::from(cases), "{checked}");
            coverage
        }
        Stressed::Failed { problem, scenario } => panic!("{problem}\n{scenario}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn mixed_traffic_arrives_once_and_in_order() {
    holds(Family::Traffic, "");
}

#[test]
fn collectives_are_right_and_never_deadlock() {
    holds(Family::Collective, "");
}

#[test]
fn collectives_survive_faults() {
    holds(Family::Faults, "");
}

#[test]
fn collectives_survive_faults_at_bit_fidelity() {
    holds(Family::Faults, SMALL_AT_BIT_FIDELITY);
}

#[test]
fn collectives_survive_every_change_of_a_link_s_state() {
    holds(Family::LinkStates, "");
}

#[test]
fn collectives_are_right_on_the_second_set_of_channels() {
    holds(Family::SecondSet, "");
}

#[test]
fn scripted_accesses_of_every_kind_and_length_are_right() {
    holds(Family::Script, "");
}

#[test]
fn no_packet_starves() {
    holds(Family::Contest, "");
}

#[test]
fn the_properties_hit_every_bin_that_can_be_hit_and_no_other() {
    let mut all = Coverage::default();
    PROPERTIES.iter().for_each(|&(family, _, settings)| all.merge(holds(family, settings)));
    assert!(all.holes().chain(all.surprises()).next().is_none(), "{all}");
}

#[test]
fn wide_switches_and_the_h100_keep_the_same_promises() {
    let holds = |settings: String| {
        let scenario = with(Scenario::new(), &format!("system=dgx-h100 {settings}")).unwrap();
        if let Err(problem) = check(&scenario).unwrap() {
            panic!("{problem}\n{}", reproducer(&scenario).unwrap());
        }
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
