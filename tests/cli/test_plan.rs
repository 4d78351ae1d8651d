//! `docs/test-plan.md` against the rules, the tests and the bins that exist; and coverage and the
//! protocol checkers as a user meets them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use nvlsim_golden::Rule;
use nvlsim_verification::Bin;
use serde_json::Value;

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};
use crate::named_tests::{all_tests, names_in_column};

fn page() -> String {
    fs::read_to_string(Path::new(ROOT).join("docs/test-plan.md")).unwrap()
}

/// What is wrong with the tables of requirements in `page`.
fn faults(page: &str, tests: &BTreeSet<String>) -> Vec<String> {
    let [rules, named_tests, bins] = [2, 3, 4].map(|it| names_in_column(page, "Rules", it));
    let covers = |name: &str, bin: &Bin| {
        name.strip_suffix('*').map_or(name == bin.name, |start| bin.name.starts_with(start))
    };
    let unknown = (rules.iter().filter(|name| Rule::from_name(name).is_none()))
        .chain(named_tests.iter().filter(|name| !tests.contains(**name)))
        .chain(bins.iter().filter(|name| !Bin::all().iter().any(|bin| covers(name, bin))));
    let lost_rules = Rule::ALL.iter().map(|rule| rule.name()).filter(|name| !rules.contains(name));
    let lost_bins = Bin::all().iter().filter(|bin| !bins.iter().any(|name| covers(name, bin)));
    let lost = lost_rules.chain(lost_bins.map(|bin| bin.name.as_str()));
    let unknown = unknown.map(|name| format!("{name} does not exist"));
    unknown.chain(lost.map(|name| format!("{name} is left out"))).collect()
}

#[test]
fn the_plan_names_every_rule_and_bin_and_nothing_that_does_not_exist() {
    let (page, tests) = (page(), all_tests());
    assert_eq!(faults(&page, &tests), [""; 0]);
    for name in ["misroute", "ack.several"] {
        let expected = ["gone does not exist".to_owned(), format!("{name} is left out")];
        assert_eq!(faults(&page.replace(name, "gone"), &tests), expected);
    }
    assert_eq!(faults(&page.replace("no_packet_starves", "page"), &tests), ["page does not exist"]);
}

#[test]
fn the_plan_explains_and_counts_the_bins_that_cannot_be_hit() {
    let page = page().to_lowercase();
    let reasons: Vec<_> = Bin::all().iter().filter_map(|bin| bin.impossible).collect();
    reasons.iter().for_each(|reason| assert!(page.contains(reason), "{reason}"));
    let (possible, others) = (Bin::all().len() - reasons.len(), reasons.len());
    let counts = format!("the {possible} bins that can be hit. the other {others} cannot");
    assert!(page.contains(&counts), "{counts}");
}

const QUIET: &str = "system = 'crossbar'\nswitch.ports = 2\n\
    workload = { kind = 'synthetic', warmup_cycles = 0, cycles = 500 }\n";

#[test]
fn the_holes_of_several_runs_are_those_that_all_of_them_leave() {
    let hit = format!("{QUIET}fault = [{{ target = 'gpu0.link0', kind = 'flip' }}]\n");
    let short = QUIET.replace("cycles = 500", "cycles = 500, packet_flits = 2");
    let folder = folder(&[("hit.toml", &hit), ("short.toml", &short)]);
    let holes = |files: &str| -> BTreeSet<String> {
        let report = success(&folder, &format!("coverage {files}"));
        report.lines().filter_map(|line| Some(line.strip_prefix("hole: ")?.to_owned())).collect()
    };
    let (of_hit, of_short) = (holes("hit.toml"), holes("short.toml"));
    assert!(
        of_hit.contains("packet.message.short.vc0") && !of_hit.contains("replay.request.packets")
    );
    assert!(!of_short.contains("packet.message.short.vc0") && of_short.contains("error.header"));
    assert_eq!(holes("hit.toml short.toml"), &of_hit & &of_short);
    let json: Value = serde_json::from_str(&success(&folder, "coverage hit.toml --json")).unwrap();
    assert_eq!(json["holes"].as_array().unwrap().len(), of_hit.len());
    assert_eq!(json["runs"][0]["metrics"]["coverage_holes"], of_hit.len());
    assert_eq!(json["runs"][0]["counters"]["coverage.error.header"], 1);
}

#[test]
fn the_keys_add_their_figures_which_can_be_expected_and_change_no_other() {
    let expect = "[expect]\nheaders_checked = { min = 50 }\nheaders_wrong = 0\n\
        'coverage.replay.request.packets' = { min = 1 }\n";
    let measured = format!("{QUIET}measure = {{ protocol = true, coverage = true }}\n{expect}");
    let folder = folder(&[("plain.toml", QUIET), ("measured.toml", &measured)]);
    let [plain, measured] = ["plain", "measured"].map(|name| {
        let results = success(&folder, &format!("run {name}.toml --json --set link.ber=1e-4"));
        serde_json::from_str::<Value>(&results).unwrap()["runs"][0].take()
    });
    for part in ["metrics", "counters"] {
        for (name, value) in plain[part].as_object().unwrap() {
            assert_eq!(measured[part][name], *value, "{name}");
        }
    }
}

#[test]
fn the_checkers_and_the_probes_follow_a_protocol_file() {
    let protocol = fs::read_to_string(Path::new(ROOT).join("examples/protocols/crc32.toml"));
    let scenario =
        format!("{QUIET}link = {{ protocol = 'crc32.toml', ber = 1e-4, latency = '30ns' }}\n");
    let folder = folder(&[("own.toml", &scenario), ("crc32.toml", &protocol.unwrap())]);
    for fidelity in ["packet", "bit"] {
        let [plain, checked] = ["", "--set measure.protocol=true --wave a.fst"].map(|flags| {
            let command = format!("run own.toml --json --set link.fidelity={fidelity} {flags}");
            serde_json::from_str::<Value>(&success(&folder, &command)).unwrap()["runs"][0].take()
        });
        assert!(plain["metrics"]["replays"].as_u64() > Some(0));
        assert!(checked["metrics"]["headers_checked"].as_u64() > Some(50));
        assert_eq!(plain["counters"], checked["counters"]);
    }
}

#[test]
fn coverage_names_the_scenario_that_did_not_pass() {
    let good = "system = 'crossbar'\nswitch.ports = 2\n\
                workload = { kind = 'synthetic', warmup_cycles = 0, cycles = 100 }\n";
    let bad = format!("{good}expect.packets = 0");
    let folder = folder(&[("good.toml", good), ("bad.toml", &bad)]);
    let output = nvlsim(&folder, "coverage good.toml bad.toml good.toml");
    assert_eq!(output.status.code(), Some(1));
    let errors = text(output.stderr);
    assert!(errors.contains("bad.toml did not pass") && !errors.contains("good.toml"), "{errors}");
}

#[test]
fn coverage_cannot_be_switched_off_under_its_own_command() {
    let output = nvlsim(folder(&[]), "coverage --system crossbar --set measure.coverage=false");
    assert_ends(output, 2, &["measure.coverage", "leave it out"]);
}
