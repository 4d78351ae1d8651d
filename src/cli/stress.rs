//! `nvlsim stress`: the property checks, with a user's policies and settings over every case.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nvlsim::Scenario;
use nvlsim_verification::Coverage;
use nvlsim_verification::stress::{Family, Stressed, check, reproducer, stress};

use super::deadline::give_up_after;
use super::options::Overrides;
use super::{Failure, Outcome, note};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  nvlsim stress --set switch.allocator=pim --cases 20 > failed.toml
  nvlsim stress failed.toml")]
#[command(mut_arg("system", |arg| arg.hide(true)))]
pub(super) struct Args {
    /// Check only this scenario, such as one that a failed case printed
    #[arg(value_name = "SCENARIO.toml", conflicts_with_all = ["cases", "coverage"])]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// How many random cases of each kind to run
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// Also print the holes in the functional coverage of all the cases
    #[arg(long)]
    coverage: bool,
    /// Give up after this much wall-clock time, such as 30s or 10min
    #[arg(long, value_name = "TIME", value_parser = nvlsim_settings::parse_duration)]
    timeout: Option<Duration>,
}

const REPRODUCE: &str =
    "help: the scenario on standard output reproduces it; save it, and run `nvlsim stress FILE`";

thread_local! {
    /// The case that is running.
    static CASE: RefCell<Option<Scenario>> = const { RefCell::new(None) };
}

/// Where a panic cannot be caught, its case cannot be shrunk, and is printed as it is.
fn print_case_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if let Some(Ok(scenario)) = CASE.take().as_ref().map(reproducer) {
            note(REPRODUCE);
            _ = io::stdout().write_all(scenario.as_bytes()).and_then(|()| io::stdout().flush());
            std::process::exit(1);
        }
    }));
}

fn run_one(args: &Args, file: &Path, out: &mut impl Write) -> Outcome {
    let scenario = args.overrides.on_file(Some(file))?;
    let before = "the scenario was checked\nhelp: allow more time, or make it shorter";
    let _running = args.timeout.map(|timeout| give_up_after(timeout, before));
    let outcome = check(&scenario)?;
    match &outcome {
        Ok(_) => writeln!(out, "# {}: every property holds", file.display())?,
        Err(problem) => note(format_args!("error: {}: {problem}", file.display())),
    }
    Ok(outcome.is_ok())
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    if let Some(file) = &args.scenario {
        return run_one(args, file, out);
    }
    if args.overrides.names_a_system() {
        let remedy = "each case makes up its own machine; fix single keys with --set";
        return Err(Failure::bad_input("--system", "does not apply to `stress`", remedy));
    }
    let seed = args.overrides.seed()?;
    let before = "all cases had run\nhelp: allow more time, or ask for fewer --cases";
    let _running = args.timeout.map(|timeout| give_up_after(timeout, before));
    let (mut refusal, mut has_run) = (None, false);
    let mut all = Coverage::default();
    if cfg!(panic = "abort") {
        print_case_on_panic();
    }
    let adjust = |case| args.overrides.on(case).inspect(|case| CASE.set(Some(case.clone())));
    for &family in Family::ALL {
        let name = family.name();
        match stress(family, args.cases, seed, adjust) {
            Ok(Stressed::Failed { problem, scenario }) => {
                note(format_args!("error: {name}: {problem}\n{REPRODUCE}"));
                write!(out, "{scenario}")?;
                return Ok(false);
            }
            Ok(Stressed::Passed { checked, coverage, .. }) => {
                all.merge(&coverage);
                has_run = true;
                writeln!(
                    out,
                    "# {name}: {} cases passed; {checked} packets and elements checked",
                    args.cases
                )?;
                out.flush()?;
            }
            Ok(_) => {}
            Err(error) => _ = refusal.get_or_insert((name, error)),
        }
        if let Some((name, error)) = refusal.take_if(|_| has_run) {
            note(format_args!("warning: the settings do not fit the cases of {name}: {error}"));
        }
    }
    if args.coverage && has_run {
        all.to_string().lines().try_for_each(|line| writeln!(out, "# {line}"))?;
    }
    refusal.map_or(Ok(true), |(_, error)| Err(error.into()))
}
