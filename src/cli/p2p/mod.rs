//! `nvlsim p2p`: bandwidth and latency matrices between GPUs, or between GPUs and devices.

mod devices;
mod matrix;
mod test;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use nvlsim::{Report, Status};
use serde_json::json;

use self::matrix::Pairs;
use self::test::{Engine, Kind, Pair, Test, Ways};
use super::gpus::parse_gpus;
use super::options::{Execution, Overrides};
use super::page::{Html, Witness};
use super::runner::{self, Effort, Runs};
use super::sizes::parse_size;
use super::warnings::SharedWarnings;
use super::{Failure, Outcome, results, summary};

/// At this size the first round trip costs the fastest preset 2% of its rate.
const DEFAULT_SIZE: u64 = 64 << 20;
const MAX_RUNS: usize = 100_000;
const OWN_KEYS: [&str; 6] = [
    "workload.kind",
    "workload.direction",
    "workload.engine",
    "workload.size",
    "workload.sources",
    "workload.destinations",
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim p2p --system dgx-h100 --test write,latency --gpus 0-3")]
pub(super) struct Args {
    /// A scenario or a system file; the copies take the place of its workload
    #[arg(value_name = "SCENARIO.toml")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    test: Vec<Kind>,
    /// What moves the data [default: both]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    engine: Vec<Engine>,
    /// One way, or both ways at once [default: each]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    ways: Vec<Ways>,
    /// How much each copy moves; K, M and G are powers of 1024 [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    size: Option<u64>,
    /// A number of GPUs from the first, or a list such as 0,2,4-7 [default: all]
    #[arg(short = 'g', long, value_name = "N|LIST")]
    gpus: Option<String>,
    /// Copy to and from these devices instead of between GPUs: cpu, cxl, nvme, or names such as cpu0
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    devices: Vec<String>,
    /// Simulate every pair, and not one of each class that is wired alike
    #[arg(long)]
    every_pair: bool,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    html: Html,
}

pub(super) fn run(mut args: Args, out: &mut impl Write) -> Outcome {
    args.overrides.refuse_keys(&OWN_KEYS, "use this command's flags, or `nvlsim run`")?;
    let base = args.overrides.on_file(args.scenario.as_deref())?;
    let (wiring, mut tests) = (base.wiring()?, tests(&args)?);
    let devices = devices::named(&args.devices, &wiring.devices())?;
    devices::fit(&mut tests, &devices, &args)?;
    let gpus = gpus(args.gpus.as_deref(), if devices.is_empty() { 2 } else { 1 }, wiring.gpus())?;
    let pairs = Pairs::new(&wiring, gpus, devices, args.every_pair);
    let each = pairs.simulated.len();
    if each * tests.len() > MAX_RUNS {
        let problem =
            format!("{each} pairs in {} tests are more than {MAX_RUNS} runs", tests.len());
        return Err(Failure::bad_input("--gpus", &problem, "name fewer GPUs or fewer tests"));
    }
    if each == 0 && !pairs.devices.is_empty() {
        let problem = "none of them is in the host of any of the GPUs";
        return Err(Failure::bad_input("--devices", problem, "name a kind, such as `cpu`"));
    }
    if each == 0 {
        let remedy = "name GPUs that are joined; `nvlsim topo` shows which are";
        return Err(Failure::bad_input("--gpus", "no two of the GPUs have a path", remedy));
    }
    let size = args.size.unwrap_or(DEFAULT_SIZE);
    let json = std::mem::take(&mut args.execution.flags.json);
    let config = |run: usize| {
        let scenario = tests[run / each].scenario(&base, &pairs.simulated[run % each], size)?;
        let is_shown = run < each && args.html.is_asked();
        scenario.resolve().map(|config| if json || is_shown { config } else { config.brief() })
    };
    // One pair shows what is wrong with a test's settings before anything runs.
    let firsts =
        (0..each * tests.len()).step_by(each).map(config).collect::<Result<Vec<_>, _>>()?;
    let mut shared = SharedWarnings::default();
    firsts.iter().for_each(|first| shared.add(first));
    // Other pairs may take other links.
    for run in 1..each {
        if !shared.is_empty() {
            shared.add(&config(run)?);
        }
    }
    shared.print(|_| true);
    let efforts = firsts.into_iter().flat_map(|first| vec![Effort::of(&first); each]).collect();

    let (mut values, mut reports) = (Vec::new(), Vec::new());
    let mut worst: Vec<Option<Worst>> = tests.iter().map(|_| None).collect();
    let runs = Runs { efforts, config: &config };
    args.html.check()?;
    let (mut witness, mut places) = (Witness::default(), 0..);
    let watch = |config: &_, report: &Report| {
        let run = places.next().unwrap_or_default();
        let is_slowest =
            witness.report().is_none_or(|it| report.number("time_us") > it.number("time_us"));
        if args.html.is_asked() && (run < each && is_slowest || !report.passed()) {
            let (pair, test) = (&pairs.simulated[run % each], tests[run / each].title());
            witness.offer(format!("{pair} of “{test}”"), config, report);
        }
    };
    let passed = runner::run_each(&runs, &args.execution, out, watch, |_, _, report| {
        let (test, pair) = (tests[values.len() / each], &pairs.simulated[values.len() % each]);
        Worst::keep(&mut worst[values.len() / each], pair, report);
        values.push(report.number(test.metric()).filter(|_| report.status == Status::Ok));
        reports.extend(json.then(|| of_pair(report, pair)));
        Ok(())
    })?;

    let mut results = values.chunks(each);
    let mut matrices =
        tests.iter().map(|&test| pairs.matrix(test, results.next().unwrap_or_default()));
    if json {
        let mut summary = json!({ "gpus": pairs.gpus, "matrices": matrices.collect::<Vec<_>>() });
        if !pairs.devices.is_empty() {
            summary["devices"] = json!(pairs.devices);
        }
        results::print(out, summary, &reports)?;
    } else {
        matrices.try_for_each(|matrix| pairs.print(out, &matrix))?;
        pairs.legend(out)?;
        explain(out, &tests, &worst)?;
    }
    let ends = if pairs.devices.is_empty() { "GPUs" } else { "GPUs and devices" };
    args.html.write(&format!("Copies between {ends}{}", witness.on_system()), |page| {
        let mut results = values.chunks(each);
        if !pairs.devices.is_empty() {
            let mut matrices = tests.iter().zip(results).map(|(&test, it)| pairs.matrix(test, it));
            let print = |text: &mut Vec<u8>| matrices.try_for_each(|it| pairs.print(text, &it));
            return witness.add_to(page.listing("The matrices", print));
        }
        let figure = |&test| pairs.figure(test, results.next().unwrap_or_default());
        witness.add_to(page.matrices(&pairs.gpus, &tests.iter().map(figure).collect::<Vec<_>>()))
    })?;
    Ok(passed)
}

/// The pair of a test that took the longest, or the first that did not finish.
struct Worst {
    pair: Pair,
    report: Report,
}

impl Worst {
    fn keep(worst: &mut Option<Self>, pair: &Pair, report: &Report) {
        let time = |it: &Report| match it.status {
            Status::Ok => it.number("time_us").unwrap_or(0.0),
            _ => f64::INFINITY,
        };
        if worst.as_ref().is_none_or(|worst| time(report) > time(&worst.report)) {
            *worst = Some(Self { pair: pair.clone(), report: of_pair(report, pair) });
        }
    }
}

/// What limits the slowest pair: of several tests in a line each, and of the first in full.
fn explain(out: &mut impl Write, tests: &[Test], worst: &[Option<Worst>]) -> io::Result<()> {
    let all: Vec<_> =
        tests.iter().zip(worst).filter_map(|(test, it)| Some((test, it.as_ref()?))).collect();
    if all.len() > 1 {
        writeln!(out, "\n{:<56} {:>12}  Limited by", "Slowest pair", "Wire's limit")?;
        for (test, Worst { report, .. }) in &all {
            let percent = report.number("wire_limit_pct").unwrap_or(0.0);
            writeln!(out, "{:<56} {percent:>11.1}%  {}", test.name(), report.reason.limit)?;
        }
    }
    let Some((test, Worst { pair, report })) = all.first() else { return Ok(()) };
    writeln!(out, "\n{}: the slowest pair is {pair}", test.name())?;
    summary::print(out, "", "", report)
}

/// `report` without the counters of what is not an end of `pair`. A large system has a million.
fn of_pair(report: &Report, pair: &Pair) -> Report {
    let prefixes = [format!("gpu{}.", pair.row), format!("{}.", pair.column)];
    let is_own = |path: &str| prefixes.iter().any(|prefix| path.starts_with(prefix));
    let mut report = report.clone();
    report.counters.retain(|(path, _)| is_own(path));
    report.links.retain(|link| is_own(&link.path));
    report.counters.shrink_to_fit();
    report.links.shrink_to_fit();
    report
}

fn tests(args: &Args) -> Result<Vec<Test>, Failure> {
    fn allows<T: PartialEq>(chosen: &[T], value: T) -> bool {
        chosen.is_empty() || chosen.contains(&value)
    }
    let mut tests = Test::all();
    // Latency that is asked for by name is measured whatever the other flags say.
    tests.retain(|it| {
        let fits = allows(&args.engine, it.engine) && allows(&args.ways, it.ways);
        allows(&args.test, it.kind) && (fits || it.kind == Kind::Latency && !args.test.is_empty())
    });
    let given = [
        ("--engine", !args.engine.is_empty()),
        ("--ways", !args.ways.is_empty()),
        ("--size", args.size.is_some()),
    ];
    match given.into_iter().find(|&(_, is_given)| is_given) {
        Some((flag, _)) if tests.iter().all(|it| it.kind == Kind::Latency) => {
            Err(Failure::bad_input(
                flag,
                "has no effect on latency, which is that of one small load",
                "leave it out, or add `write` or `read` to --test",
            ))
        }
        _ => Ok(tests),
    }
}

/// The GPUs that `--gpus` names, of those `present`, in order. There are `least` or more.
fn gpus(text: Option<&str>, least: usize, present: u16) -> Result<Vec<u16>, Failure> {
    let Some(text) = text.filter(|text| !text.eq_ignore_ascii_case("all")) else {
        return Ok((0..present).collect());
    };
    let refuse = |problem: String| {
        let remedy = format!(
            "give a number from {least} to {present}, or a list such as 0,1 or 0-{}",
            present - 1
        );
        Failure::bad_input("--gpus", &problem, &remedy)
    };
    let gpus = BTreeSet::from_iter(parse_gpus(text).map_err(refuse)?);
    match gpus.last() {
        Some(&last) if last >= present => Err(refuse(format!("the system has no gpu{last}"))),
        _ if gpus.len() < least => Err(refuse("a matrix needs two GPUs or more".to_owned())),
        _ => Ok(gpus.into_iter().collect()),
    }
}
