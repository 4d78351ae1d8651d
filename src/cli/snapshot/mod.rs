//! `nvlsim snapshot`: records what scenarios give, and later says what has moved.

mod case;
mod diff;
mod file;
mod job;
mod junit;
mod markdown;
mod record;
mod scan;
mod suite;
mod text;
mod tolerance;
mod transfers;

use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use serde_json::json;

use self::case::{Case, Verdict};
use self::job::{Mode, unwritable};
use super::{Failure, Outcome, atomic};

/// The version of what `--json` prints.
const JSON_FORMAT: u32 = 1;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  nvlsim snapshot update examples/hot-spot.toml
  nvlsim snapshot check examples/hot-spot.toml")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run scenarios, and record NAME.snapshot beside each NAME.toml
    #[command(after_help = "\
Examples:
  nvlsim snapshot update examples/hot-spot.toml
  nvlsim snapshot update examples

A run that is not `ok` is refused, unless its [expect] names that status.")]
    Update(suite::Args),
    /// Run scenarios, and say which results moved from their snapshots and which settings differ
    #[command(after_help = "\
Examples:
  nvlsim snapshot check examples/hot-spot.toml --set link.latency=2cycles
  nvlsim snapshot check examples/hot-spot.toml --tolerance 1% --tolerance latency_p99_cycles=10%
  nvlsim snapshot check examples --junit snapshots.xml --markdown summary.md

Exit status: 0 all passed; 1 a result moved, or a snapshot or its scenario is missing; 2 bad input.")]
    Check(CheckArgs),
}

#[derive(clap::Args)]
struct CheckArgs {
    #[command(flatten)]
    suite: suite::Args,
    /// How far results may move: 1% for all, or METRIC=1%, METRIC=AMOUNT or METRIC=any; may be
    /// repeated [default: the scenario's `snapshot` table, or else not at all]
    #[arg(long, value_name = "[METRIC=]TOLERANCE", allow_negative_numbers = true)]
    tolerance: Vec<String>,
    /// Write a report in JUnit XML, also if checks fail
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a report in Markdown, such as to "$GITHUB_STEP_SUMMARY"
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    match &args.action {
        Action::Update(args) => {
            let cases = suite::run(args, Mode::Update)?;
            // An orphan is for its owner to delete or rename, and no fault of the update.
            let mut judged = cases.iter().filter(|case| case.verdict != Verdict::Orphan);
            conclude(args, &cases, !judged.any(|case| case.verdict.is_failure()), out)
        }
        Action::Check(args) => check(args, out),
    }
}

fn check(args: &CheckArgs, out: &mut impl Write) -> Outcome {
    let tolerances = tolerance::Flags::parse(&args.tolerance)?;
    check_reports(args)?;
    let cases = suite::run(&args.suite, Mode::Check(&tolerances))?;
    let save = |path: &Path, bytes: &[u8]| {
        let named = |error| io::Error::other(format!("{}: {error}", path.display()));
        atomic::write(path, bytes).map_err(named)
    };
    // Each of the three forms is tried, whatever becomes of the others.
    let junit = args.junit.iter().try_for_each(|path| save(path, &junit::render(&cases)?));
    let markdown =
        args.markdown.iter().try_for_each(|path| save(path, markdown::render(&cases).as_bytes()));
    let outcome =
        conclude(&args.suite, &cases, !cases.iter().any(|it| it.verdict.is_failure()), out);
    junit.and(markdown)?;
    outcome
}

/// Refuses, before anything runs, a report that could not or should not be written.
fn check_reports(args: &CheckArgs) -> Result<(), Failure> {
    for (flag, path) in [("--junit", &args.junit), ("--markdown", &args.markdown)] {
        let Some(path) = path else { continue };
        if scan::is_input(path) {
            let problem =
                format!("would replace {}, which is named as an input is", path.display());
            return Err(Failure::bad_input(
                flag,
                &problem,
                "name the report, such as report.xml or report.md",
            ));
        }
        atomic::check_writable(path)
            .map_err(|error| Failure::BadInput(format!("{flag}: {}", unwritable(path, &error))))?;
    }
    match [&args.junit, &args.markdown].map(|path| path::absolute(path.as_ref()?).ok()) {
        [Some(junit), Some(markdown)] if junit == markdown => Err(Failure::bad_input(
            "--markdown",
            "names the same file as --junit",
            "give each its own",
        )),
        _ => Ok(()),
    }
}

fn conclude(args: &suite::Args, cases: &[Case], passed: bool, out: &mut impl Write) -> Outcome {
    if args.flags.json {
        let version = env!("CARGO_PKG_VERSION");
        let all = json!({ "format": JSON_FORMAT, "version": version, "passed": passed, "scenarios": cases });
        writeln!(out, "{all:#}")?;
    } else {
        out.write_all(text::render(cases).as_bytes())?;
    }
    let mut errors = cases.iter().filter(|case| case.verdict == Verdict::Error);
    let Some(first) = errors.next() else { return Ok(passed) };
    out.flush()?;
    let more = match errors.count() {
        0 => String::new(),
        more => format!("; and bad input in {more} more"),
    };
    Err(Failure::BadInput(text::visible(&first.headline()) + &more))
}
