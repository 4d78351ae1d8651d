//! Policies written outside the model: the example's, and some that break the rules.

#[allow(dead_code)]
#[path = "../../examples/own_policies.rs"]
mod example;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nvlsim::policy::*;
use nvlsim::{Error, Policies, Report, Scenario, Status};
use nvlsim_verification::stress::{Family, Stressed, check, stress};

fn with(scenario: Scenario, policies: &Policies, settings: &str) -> Result<Scenario, Error> {
    settings.split_whitespace().try_fold(scenario.with_policies(policies), Scenario::set)
}

fn run(policies: &Policies, settings: &str) -> Result<Report, Error> {
    let base =
        "system=crossbar switch.ports=8 workload={kind='synthetic',warmup_cycles=0,cycles=20000}";
    nvlsim::run(&with(Scenario::new(), policies, &format!("{base} {settings}"))?)
}

fn failure(family: Family, policies: &Policies, settings: &str) -> Option<(String, String)> {
    match stress(family, 12, 1, |case| with(case, policies, settings)).unwrap() {
        Stressed::Failed { problem, scenario } => Some((problem, scenario)),
        _ => None,
    }
}

#[test]
fn the_examples_arbiter_reads_its_own_key() {
    let p99 = |weight| {
        let settings = format!(
            "switch.queues=voq workload.load=0.85 switch.allocator=longest-queue switch.age_weight={weight}"
        );
        run(&example::policies(), &settings).unwrap().number("latency_p99_cycles").unwrap()
    };
    assert!(p99(10.0) < p99(0.1) && p99(0.1) < p99(0.0));
    let refusal = |policies, settings| run(&policies, settings).unwrap_err().to_string();
    assert!(refusal(example::policies(), "switch.age_weight=-1").contains("age_weight"));
    assert!(
        refusal(example::policies(), "switch.allocator=longest-queu").contains("`longest-queue`")
    );
    assert!(refusal(Policies::new(), "switch.allocator=longest-queue").contains("islip"));
}

#[test]
fn the_examples_policies_pass_the_property_checks() {
    let settings =
        "switch.allocator=longest-queue routing.spray=two-choices workload.pattern=neighbours";
    for &family in Family::ALL {
        assert_eq!(failure(family, &example::policies(), settings), None);
    }
}

/// Matches by a function of the first request, if that gives a match.
struct ByFirst(fn(Match) -> Option<Match>);

impl Allocator for ByFirst {
    fn allocate(&mut self, requests: &mut Requests, _: &dyn Backlog, matches: &mut Vec<Match>) {
        let first = requests
            .iter()
            .find_map(|(output, inputs)| Some(Match { input: inputs.iter().next()?, output }));
        matches.extend(first.and_then(self.0));
    }
}

/// Takes turns, and claims to keep order.
struct Boastful(usize);

impl SprayPolicy for Boastful {
    fn choose(&mut self, _: &Packet, _: &[u16], _: &Outlook<'_>) -> usize {
        self.0 += 1;
        self.0
    }

    fn keeps(&self) -> Ordering {
        Ordering::Address
    }
}

/// Keeps to one link, which depends on what ran before, so no two runs are alike.
struct Fickle(usize);

impl SprayPolicy for Fickle {
    fn choose(&mut self, _: &Packet, _: &[u16], _: &Outlook<'_>) -> usize {
        self.0
    }

    fn keeps(&self) -> Ordering {
        Ordering::Address
    }
}

fn rogues() -> Policies {
    let made = AtomicUsize::new(0);
    Policies::new()
        .allocator("idle", |(), _| ByFirst(|_| None))
        .allocator("wild", |(), _| ByFirst(|it| Some(Match { output: it.output + 1000, ..it })))
        .allocator("fixed-priority", |(), _| ByFirst(Some))
        .allocator("crashing", |(), _| ByFirst(|_| panic!("a bug of the policy")))
        .spray("fickle", move |(), _| Fickle(made.fetch_add(1, Relaxed).pow(2) % 1009))
        .spray("boastful", |(), _| Boastful(0))
}

#[test]
fn an_allocator_that_breaks_the_rules_ends_the_run_by_name() {
    for (name, status) in [("idle", Status::Stalled), ("wild", Status::Failed)] {
        let report = run(&rogues(), &format!("switch.allocator={name}")).unwrap();
        assert_eq!(report.status, status);
        assert!(report.messages.concat().contains("allocator"), "{:?}", report.messages);
    }
}

#[test]
fn only_the_escape_keeps_fixed_priority_from_starving_an_input() {
    let settings = "switch.allocator=fixed-priority";
    assert_eq!(failure(Family::Contest, &rogues(), settings), None);
    let unguarded = format!(
        "{settings} workload.pattern=incast workload.load=1 switch.starvation_limit=1000000"
    );
    assert!(run(&rogues(), &unguarded).unwrap().counter("sw0.max_wait_cycles") > Some(19_000));
}

#[test]
fn a_broken_promise_of_order_is_found_and_can_be_run_again() {
    let settings = "routing.spray=boastful workload.addresses=1";
    let (problem, scenario) = failure(Family::Traffic, &rogues(), settings).unwrap();
    assert!(problem.contains("overtook"), "{problem}");
    let scenario = Scenario::from_text("case", &scenario).unwrap().with_policies(&rogues());
    assert_eq!(nvlsim::run(&scenario).unwrap().status, Status::Mismatch);
}

#[test]
fn what_one_run_cannot_show_is_reproduced_by_the_checks() {
    let settings = "routing.spray=fickle workload.cycles=60 topology.gpus=2 topology.links=[3]";
    let (problem, scenario) = failure(Family::Traffic, &rogues(), settings).unwrap();
    assert!(problem.contains("the result differs"), "{problem}");
    let scenario = Scenario::from_text("case", &scenario).unwrap().with_policies(&rogues());
    assert!(nvlsim::run(&scenario).unwrap().passed());
    assert!(check(&scenario).unwrap().unwrap_err().contains("the result differs"));
    check(&scenario.set("routing.spray=hash").unwrap()).unwrap().unwrap();
}

#[test]
fn a_case_that_panics_is_printed_with_its_bound_on_waits() {
    let (problem, text) = failure(Family::Contest, &rogues(), "switch.allocator=crashing").unwrap();
    assert!(problem.contains("a bug of the policy") && text.contains("max_wait_cycles"), "{text}");
    let scenario = Scenario::from_text("case", &text).unwrap().with_policies(&rogues());
    let again = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&scenario)));
    assert_eq!(again.unwrap_err().downcast_ref(), Some(&"a bug of the policy"));
}

#[test]
fn the_schema_has_a_program_s_own_policies_and_their_keys() {
    let switch = |policies: Policies| policies.json_schema()["properties"]["switch"].take();
    let (own, built_in) = (switch(example::policies()), switch(Policies::new()));
    let has_arbiter = |it: &serde_json::Value| {
        it["properties"]["allocator"]["enum"].as_array().unwrap().contains(&"longest-queue".into())
    };
    assert!(has_arbiter(&own) && !has_arbiter(&built_in));
    assert_eq!(own["properties"]["age_weight"]["minimum"], 0.0);
    assert!(built_in["properties"]["age_weight"].is_null());
    assert_eq!(own["additionalProperties"], false);
}
