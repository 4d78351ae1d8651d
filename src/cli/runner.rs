//! Runs a list of configurations on several threads, with a progress bar and a time limit.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use nvlsim::{Error, Report};
use nvlsim_fabric::{Config, Workload};
use serde::Serialize;

use super::options::Execution;
use super::{Failure, Outcome, note};

/// How often progress is looked at. A command that ends within the patience shows no bar.
const REFRESH: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_millis(700);
const BAR_STEPS: u64 = 10_000;
/// The version of the results' format.
const RESULT_FORMAT: u32 = 1;

enum News {
    Progress(f64),
    Done(Box<Result<Report, Error>>),
}

/// Warns of the settings that affect none of `configs`.
pub(super) fn warn(configs: &[Config]) {
    let mut warnings = configs.iter().map(Config::warnings);
    let mut shared = warnings.next().unwrap_or_default();
    for others in warnings {
        let keys: BTreeSet<_> = others.iter().map(|warning| &warning.key).collect();
        shared.retain(|warning| keys.contains(&warning.key));
    }
    shared.iter().for_each(|warning| note(format_args!("warning: {warning}")));
}

/// Runs `configs` and prints them as JSON, or else gives each report to `print`, in order.
pub(super) fn run_all<W: Write>(
    configs: &[Config],
    execution: &Execution,
    out: &mut W,
    mut print: impl FnMut(&mut W, &Config, &Report) -> io::Result<()>,
) -> Outcome {
    let (started, mut done) = (Instant::now(), 0);
    let (mut passed, mut packets, mut kept) = (true, 0.0, Vec::new());
    in_order(configs, execution, |config, report| {
        passed &= report.passed();
        done += 1;
        packets += report.number("packets").unwrap_or(0.0);
        if !execution.json {
            print(out, config, &report)?;
        }
        explain(config, &report);
        kept.extend(execution.json.then_some(report));
        Ok(())
    })?;
    if let skipped @ 1.. = configs.len() - done {
        note(format_args!("error: the time ran out before {skipped} more sizes were run"));
    }
    if execution.json {
        #[derive(Serialize)]
        struct Results<'a> {
            format: u32,
            version: &'a str,
            runs: &'a [Report],
        }
        let results =
            Results { format: RESULT_FORMAT, version: env!("CARGO_PKG_VERSION"), runs: &kept };
        let text = serde_json::to_string_pretty(&results).map_err(io::Error::from)?;
        writeln!(out, "{text}")?;
    }
    if started.elapsed() > PATIENCE {
        note(format_args!(
            "simulated {packets} packets in {:.1} s",
            started.elapsed().as_secs_f64()
        ));
    }
    Ok(passed)
}

/// Says on standard error why a run did not pass.
fn explain(config: &Config, report: &Report) {
    let subject = match config.workload().main() {
        Workload::Collective(collective) => {
            format!("the collective of {} bytes", collective.operation().bytes)
        }
        _ => "the run".to_owned(),
    };
    if report.status == nvlsim::Status::Ok {
        report.messages.iter().for_each(|message| note(format_args!("warning: {message}")));
    } else {
        let (status, lines) = (report.status.name(), report.messages.join("\n  "));
        note(format_args!("error: {subject} ended with status `{status}`:\n  {lines}"));
    }
    report
        .unmet
        .iter()
        .for_each(|unmet| note(format_args!("error: {subject} broke an expectation: {unmet}")));
}

fn in_order(
    configs: &[Config],
    execution: &Execution,
    mut take: impl FnMut(&Config, Report) -> io::Result<()>,
) -> Result<(), Failure> {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = execution.threads.map_or_else(cores, usize::from).min(configs.len());
    let (next, stop) = (&AtomicUsize::new(0), &AtomicBool::new(false));
    let (sender, news) = mpsc::channel();
    std::thread::scope(|scope| {
        for sender in vec![sender; threads] {
            scope.spawn(move || work(configs, next, stop, &sender));
        }
        let mut progress = Progress::new(configs);
        let (mut finished, mut taken) = (BTreeMap::new(), 0);
        let mut listen = || loop {
            if execution.timeout.is_some_and(|timeout| progress.started.elapsed() >= timeout) {
                stop.store(true, Relaxed);
            }
            match news.recv_timeout(REFRESH) {
                Ok((run, News::Progress(done))) => progress.set(run, done),
                Ok((run, News::Done(report))) => {
                    progress.set(run, 1.0);
                    finished.insert(run, (*report)?);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            while let Some(report) = finished.remove(&taken) {
                progress.bar.suspend(|| take(&configs[taken], report))?;
                taken += 1;
            }
        };
        let result = listen();
        stop.store(true, Relaxed);
        progress.bar.finish_and_clear();
        result
    })
}

/// Takes runs until none is left. After a stop, the one that it interrupts is the last.
fn work(
    configs: &[Config],
    next: &AtomicUsize,
    stop: &AtomicBool,
    sender: &mpsc::Sender<(usize, News)>,
) {
    let mut told = Instant::now();
    while let run = next.fetch_add(1, Relaxed)
        && let Some(config) = configs.get(run)
    {
        let report = nvlsim_verification::run(config, |fabric| {
            if told.elapsed() >= REFRESH {
                told = Instant::now();
                _ = sender.send((run, News::Progress(fabric.completion())));
            }
            if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let was_stopped =
            report.as_ref().is_ok_and(|report| report.status == nvlsim::Status::Timeout);
        if sender.send((run, News::Done(Box::new(report)))).is_err() || was_stopped {
            break;
        }
    }
}

struct Progress {
    bar: ProgressBar,
    started: Instant,
    /// Each run's share of the work, and how much of it is done.
    runs: Vec<(f64, f64)>,
    done: f64,
}

impl Progress {
    fn new(configs: &[Config]) -> Self {
        let weight = |config: &Config| match config.workload().main() {
            Workload::Collective(collective) => collective.operation().bytes as f64 + 1e4,
            _ => 1.0,
        };
        let total: f64 = configs.iter().map(weight).sum();
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left");
        let bar = ProgressBar::with_draw_target(Some(BAR_STEPS), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
        let runs = configs.iter().map(|config| (weight(config) / total, 0.0)).collect();
        Self { bar, started: Instant::now(), runs, done: 0.0 }
    }

    fn set(&mut self, run: usize, done: f64) {
        let (share, before) = &mut self.runs[run];
        self.done += *share * (done - std::mem::replace(before, done));
        if self.started.elapsed() > PATIENCE {
            self.bar.set_position((self.done * BAR_STEPS as f64) as u64);
        }
    }
}
