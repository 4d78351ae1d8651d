//! `nvlsim stress`: the property checks, with a user's policies and settings over every case.

use std::io::Write;
use std::time::Duration;

use nvlsim_verification::Coverage;
use nvlsim_verification::stress::{Family, Stressed, stress};

use super::deadline::give_up_after;
use super::options::Overrides;
use super::{Failure, Outcome, note};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim stress --set switch.allocator=pim --cases 20")]
#[command(mut_arg("system", |arg| arg.hide(true)))]
pub(super) struct Args {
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

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    if args.overrides.names_a_system() {
        let remedy = "each case makes up its own machine; fix single keys with --set";
        return Err(Failure::bad_input("--system", "does not apply to `stress`", remedy));
    }
    let seed = args.overrides.seed()?;
    let before = "all cases had run\nhelp: allow more time, or ask for fewer --cases";
    let _running = args.timeout.map(|timeout| give_up_after(timeout, before));
    let (mut refusal, mut has_run) = (None, false);
    let mut all = Coverage::default();
    for &family in Family::ALL {
        let name = family.name();
        match stress(family, args.cases, seed, |case| args.overrides.on(case)) {
            Ok(Stressed::Failed { problem, scenario }) => {
                note(format_args!(
                    "error: {name}: {problem}\nhelp: the scenario on standard output reproduces it"
                ));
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
