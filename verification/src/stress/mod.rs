//! The property checks, for the model's own tests and for users' own policies.
//!
//! Each random case must finish with nothing lost, doubled, wrong or out of its promised order, and
//! with no rule of the link protocol broken. Its result must not depend on the probes, the schedule,
//! the partitions or the order of ticks, nor its timing on the data.

mod cases;
mod faults;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Error, Fabric, Report, Scenario, Status};
use nvlsim_rtl_model::Time;
use proptest::test_runner::{RngSeed, TestCaseError, TestError, TestRunner};

pub use self::cases::Family;
use crate::Coverage;
use crate::coverage::Sampler;
use crate::link_rules::LinkRules;
use crate::listeners::Listeners;

/// A case is shrunk for at most this many further runs.
const SHRINK_RUNS: u32 = 200;

/// No case needs a tenth of this. One that goes on moving packets without ending has starved.
const TIME_LIMIT: Time = Time::from_us(10_000);

fn in_time(fabric: &Fabric) -> ControlFlow<()> {
    if fabric.now() < TIME_LIMIT { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

/// How a family of cases went.
#[derive(Debug)]
#[non_exhaustive]
pub enum Stressed {
    /// Every case held.
    #[non_exhaustive]
    Passed {
        /// The packets and elements that were compared.
        checked: u64,
        /// What the cases did, all together.
        coverage: Coverage,
    },
    /// One did not.
    Failed {
        /// What went wrong.
        problem: String,
        /// The simplest such case that was found, as a scenario file that [`check`] fails too.
        scenario: String,
    },
}

/// Runs `cases` random cases of `family`. `adjust` lays a user's policies and settings over each.
///
/// # Errors
///
/// If nearly every case is refused with those settings.
pub fn stress(
    family: Family,
    cases: u32,
    seed: u64,
    adjust: impl Fn(Scenario) -> Result<Scenario, Error>,
) -> Result<Stressed, Error> {
    let scenario = |settings: &str| {
        let case = adjust(settings.split_whitespace().try_fold(Scenario::new(), Scenario::set)?)?;
        if family == Family::Contest { with_bound_on_waits(case) } else { Ok(case) }
    };
    let (checked, refusal) = (Cell::new(0), Cell::new(None));
    let coverage = RefCell::new(Coverage::default());
    let mut runner = TestRunner::new(proptest::test_runner::Config {
        cases,
        max_shrink_iters: SHRINK_RUNS,
        max_global_rejects: cases.saturating_mul(20),
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Default::default()
    });
    let outcome = runner.run(&family.cases(), |settings| {
        let found =
            scenario(&settings).and_then(|it| check_covering(&it, &mut coverage.borrow_mut()));
        let found = found.map_err(|error| {
            refusal.set(Some(error));
            TestCaseError::reject("the settings do not fit this case")
        })?;
        let report = found.map_err(TestCaseError::fail)?;
        checked.set(checked.get() + report.number("checked").unwrap_or(0.0) as u64);
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(Stressed::Passed { checked: checked.get(), coverage: coverage.take() }),
        Err(TestError::Abort(_)) => Err(refusal.take().expect("only refusals abort")),
        Err(TestError::Fail(problem, settings)) => {
            let scenario = reproducer(&scenario(&settings)?)?;
            Ok(Stressed::Failed { problem: problem.to_string(), scenario })
        }
    }
}

/// `scenario` as a file that needs no other, with the checks of its data and its links turned on.
///
/// # Errors
///
/// If the scenario is not valid.
pub fn reproducer(scenario: &Scenario) -> Result<String, Error> {
    Ok(variant(scenario, "workload.check=true measure.protocol=true")?.show())
}

fn variant(scenario: &Scenario, settings: &str) -> Result<Config, Error> {
    settings.split_whitespace().try_fold(scenario.clone(), Scenario::set)?.resolve()
}

/// Holds one scenario to the properties. Gives its checked run, or what went wrong.
///
/// # Errors
///
/// If the scenario is not valid.
pub fn check(scenario: &Scenario) -> Result<Result<Report, String>, Error> {
    check_covering(scenario, &mut Coverage::default())
}

/// Only the first run has its probes on, so the others also show that they change nothing.
fn check_covering(
    scenario: &Scenario,
    coverage: &mut Coverage,
) -> Result<Result<Report, String>, Error> {
    // A reproducer turns this probe on for `nvlsim run`.
    let scenario = &scenario.clone().set("measure.protocol=false")?;
    let run = |settings: &str| crate::run(&variant(scenario, settings)?, in_time);
    let config = variant(scenario, "workload.check=true")?;
    let (rules, sampler) = (Some(LinkRules::new(&config)), Some(Sampler::new(&config)));
    let mut listeners = Listeners { rules, sampler, ..Listeners::default() };
    let checked = crate::run_with(&config, &mut listeners, in_time)?;
    listeners.sampler.iter().for_each(|sampler| coverage.merge(&sampler.coverage));
    if checked.status == Status::Ok && !checked.passed() {
        return Ok(Err(checked.unmet.join("\n  ")));
    }
    if !checked.passed() {
        let (status, findings) = (checked.status.name(), checked.messages.join("\n  "));
        return Ok(Err(format!("the run ended with status `{status}`:\n  {findings}")));
    }
    let timing = |report: &Report| (report.metric("time_us"), report.counters.clone());
    for (other, is_checked) in [
        ("workload.check=true kernel.schedule=every-cycle kernel.partitions=one", true),
        ("workload.check=true kernel.shuffle=true kernel.partitions=many", true),
        ("workload.check=false workload.exact=true", false),
    ] {
        let again = run(other)?;
        if timing(&again) != timing(&checked) || (is_checked && again != checked) {
            let moved = checked.counters.iter().zip(&again.counters).find(|(a, b)| a != b);
            let moved = moved.map(|((name, before), (_, after))| {
                format!(": {name} went from {before} to {after}")
            });
            return Ok(Err(format!(
                "the result differs with {other} and no probes{}",
                moved.unwrap_or_default()
            )));
        }
    }
    Ok(Ok(checked))
}

/// A packet is at the head of its queue for at most twice the starvation limit and the claims of all
/// other queues, each of which waits for one packet and then crosses. As an expectation, that bound
/// is part of the scenario that is printed.
fn with_bound_on_waits(case: Scenario) -> Result<Scenario, Error> {
    let switch = &case.resolve()?.to_json()["switch"];
    if switch["priority"] == "strict" {
        return Ok(case);
    }
    let [ports, vcs, buffer, limit] = ["ports", "vcs", "buffer_flits", "starvation_limit"]
        .map(|key| switch[key].as_u64().unwrap_or(0));
    let bound = (buffer / 9) * (2 * limit + ports * vcs * 2 * 17);
    case.set_by_flag("no starvation", "expect.sw0.max_wait_cycles", &format!("{{max={bound}}}"))
}
