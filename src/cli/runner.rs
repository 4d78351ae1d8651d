//! Runs a list of configurations on several threads, with a progress bar and a time limit.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use nvlsim::{Error, Metric, Report, Status};
use nvlsim_fabric::{Config, SpareThreads, Workload};
use nvlsim_verification::Recordings;

use super::options::{Execution, RunFlags};
use super::{Failure, Outcome, note};

/// How often progress is looked at. A command that ends within the patience shows no bar.
const REFRESH: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_millis(700);
const BAR_STEPS: u64 = 10_000;
/// The version of the results' format.
const RESULT_FORMAT: u32 = 1;
/// About how many packets a host simulates in a second.
const PACKETS_PER_SECOND: f64 = 1e6;
/// Exact runs are announced if they take this many seconds together.
const SLOW_SECONDS: f64 = 30.0;
/// Building a fabric costs about as much as this many packets, and an extrapolation at most so many.
const BUILD_PACKETS: f64 = 2e4;
const EXTRAPOLATION_PACKETS: f64 = 2e6;
/// Each thread may be this many runs ahead of the one that is printed next, which bounds the memory.
const LEAD: usize = 8;

/// Runs whose configurations are made only when their turn comes.
pub(super) struct Runs<'a> {
    /// One for each run.
    pub(super) efforts: Vec<Effort>,
    pub(super) config: &'a (dyn Fn(usize) -> Result<Config, Error> + Sync),
}

/// How much work a run is expected to be.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    packets: f64,
    exact_because: Option<&'static str>,
    /// For a graph, the work of a run that is not exact.
    of_graph: Option<f64>,
}

impl Effort {
    pub(super) fn of(config: &Config) -> Self {
        let of_graph = match config.workload().main() {
            Workload::Graph(graph) => Some(
                graph
                    .packets_of_each()
                    .map(|it| BUILD_PACKETS + it.min(EXTRAPOLATION_PACKETS))
                    .sum(),
            ),
            _ => None,
        };
        Self { packets: config.expected_packets(), exact_because: config.exact_because(), of_graph }
    }

    /// That of a like run with `factor` times the size.
    pub(super) fn times(self, factor: f64) -> Self {
        Self { packets: self.packets * factor, ..self }
    }

    fn under(self, execution: &Execution) -> Self {
        let asked = execution.flags.exact.then_some("--exact asks for that");
        let records = execution.recordings.exact_because(self.of_graph.is_some());
        Self { exact_because: self.exact_because.or(asked).or(records), ..self }
    }

    pub(super) fn weight(self) -> f64 {
        BUILD_PACKETS
            + match self.exact_because {
                Some(_) => self.packets,
                None => self.of_graph.unwrap_or(self.packets.min(EXTRAPOLATION_PACKETS)),
            }
    }
}

type Ended = Result<(Config, Report), Error>;

enum News {
    Progress(f64),
    Done(Box<Ended>),
}

/// What the threads share.
#[derive(Default)]
struct Turns {
    /// The next run to start, and the next to print.
    next: AtomicUsize,
    taken: AtomicUsize,
    stop: AtomicBool,
    /// Those that have no run of their own, and so help within the others'.
    spare: SpareThreads,
}

/// Runs `configs` and prints them as JSON, or else gives each report to `print`, in order.
pub(super) fn run_all<W: Write>(
    configs: &[Config],
    execution: &Execution,
    out: &mut W,
    print: impl FnMut(&mut W, &Config, &Report) -> io::Result<()>,
) -> Outcome {
    let efforts = configs.iter().map(Effort::of).collect();
    let runs = Runs { efforts, config: &|run| Ok(configs[run].clone()) };
    run_each(&runs, execution, out, |_, _| (), print)
}

/// As [`run_all`], holding only a few configurations and reports at a time. `watch` sees each run,
/// however it is printed.
pub(super) fn run_each<W: Write>(
    runs: &Runs<'_>,
    execution: &Execution,
    out: &mut W,
    mut watch: impl FnMut(&Config, &Report),
    mut print: impl FnMut(&mut W, &Config, &Report) -> io::Result<()>,
) -> Outcome {
    let (started, mut done) = (Instant::now(), 0);
    let (mut passed, mut packets) = (true, 0.0);
    let opening = format!(
        "{{\n  \"format\": {RESULT_FORMAT},\n  \"version\": \"{}\",\n  \"runs\": [",
        env!("CARGO_PKG_VERSION")
    );
    let recordings = execution.recordings.create(runs.efforts.len(), || (runs.config)(0))?;
    let outcome = in_order(runs, execution, recordings, |config, report| {
        if execution.flags.json {
            let text = serde_json::to_string_pretty(&report)?.replace('\n', "\n    ");
            out.write_all(
                format!("{}\n    {text}", if done == 0 { &opening } else { "," }).as_bytes(),
            )?;
        } else {
            print(out, config, &report)?;
        }
        watch(config, &report);
        explain(config, &report);
        passed &= report.passed();
        done += 1;
        // A graph counts the packets of repeats that it did not simulate.
        let is_whole = config.graph_run().is_none() || config.exact_because().is_some();
        if is_whole && report.metric("extrapolated") != Some(Metric::Flag(true)) {
            packets += report.number("packets").unwrap_or(0.0);
        }
        Ok(())
    });
    if execution.flags.json && (done > 0 || outcome.is_ok()) {
        writeln!(out, "{}\n  ]\n}}", if done == 0 { &opening } else { "" })?;
    }
    outcome?;
    if let skipped @ 1.. = runs.efforts.len() - done {
        note(format_args!("error: the time ran out before {skipped} more sizes were run"));
        passed = false;
    }
    if started.elapsed() > PATIENCE {
        let seconds = started.elapsed().as_secs_f64();
        note(format_args!("took {seconds:.1} s; the exact runs had {packets} packets"));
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
    if report.status == Status::Ok {
        report.messages.iter().for_each(|message| note(format_args!("warning: {message}")));
    } else {
        report.notices.iter().for_each(|notice| note(format_args!("warning: {notice}")));
        let (status, lines) = (report.status.name(), report.messages.join("\n  "));
        note(format_args!("error: {subject} ended with status `{status}`:\n  {lines}"));
    }
    report
        .unmet
        .iter()
        .for_each(|unmet| note(format_args!("error: {subject} broke an expectation: {unmet}")));
}

/// Says so if runs that cannot be extrapolated will take long.
fn announce(efforts: &[Effort]) {
    let exact = || efforts.iter().filter_map(|it| Some((it.packets, it.exact_because?)));
    let packets: f64 = exact().map(|(packets, _)| packets).sum();
    let seconds = packets / PACKETS_PER_SECOND;
    if let Some((_, reason)) = exact().max_by(|a, b| a.0.total_cmp(&b.0))
        && seconds >= SLOW_SECONDS
    {
        note(format_args!(
            "note: every packet of a large workload is simulated, because {reason}; \
             {:.0} million packets take about {} on one core",
            packets / 1e6,
            HumanDuration(Duration::from_secs(seconds as u64)),
        ));
    }
}

/// Simulates `runs` as `execution` says, and gives their reports to `take` in order. With any
/// `recordings` there is only one.
fn in_order(
    runs: &Runs<'_>,
    execution: &Execution,
    recordings: Recordings,
    mut take: impl FnMut(&Config, Report) -> io::Result<()>,
) -> Result<(), Failure> {
    simulate(runs, execution, recordings, true, |_, ended| {
        let (config, report) = ended?;
        Ok(take(&config, report)?)
    })
}

/// Gives each run's number and result to `take` as soon as it ends. An error stops no other run.
pub(super) fn as_they_end(
    runs: &Runs<'_>,
    execution: &Execution,
    take: impl FnMut(usize, Ended) -> Result<(), Failure>,
) -> Result<(), Failure> {
    simulate(runs, execution, Recordings::default(), false, take)
}

fn simulate(
    runs: &Runs<'_>,
    execution: &Execution,
    mut recordings: Recordings,
    keeps_order: bool,
    mut take: impl FnMut(usize, Ended) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let efforts: Vec<_> = runs.efforts.iter().map(|effort| effort.under(execution)).collect();
    announce(&efforts);
    let threads = execution.flags.threads().min(efforts.len());
    let (turns, (sender, news)) = (&Turns::default(), mpsc::channel());
    turns.spare.add(execution.flags.threads() - threads);
    std::thread::scope(|scope| {
        for sender in vec![sender; threads] {
            let recordings = std::mem::take(&mut recordings);
            scope.spawn(move || {
                work(runs, execution.flags, recordings, turns, threads * LEAD, &sender);
                turns.spare.add(1);
            });
        }
        let (mut progress, mut finished) = (Progress::new(&efforts), BTreeMap::new());
        let mut listen = || loop {
            if execution.flags.timeout.is_some_and(|timeout| progress.started.elapsed() >= timeout)
            {
                turns.stop.store(true, Relaxed);
            }
            match news.recv_timeout(REFRESH) {
                Ok((run, News::Progress(done))) => progress.set(run, done),
                Ok((run, News::Done(result))) => {
                    progress.set(run, 1.0);
                    finished.insert(run, result);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            while let Some(first) = finished.first_entry()
                && (!keeps_order || *first.key() == turns.taken.load(Relaxed))
            {
                let (run, result) = first.remove_entry();
                progress.bar.suspend(|| take(run, *result))?;
                turns.taken.fetch_add(1, Relaxed);
            }
        };
        let result = listen();
        turns.stop.store(true, Relaxed);
        progress.bar.finish_and_clear();
        result
    })
}

/// Takes runs until none is left. After a stop, the one that it interrupts is the last.
fn work(
    runs: &Runs<'_>,
    flags: RunFlags,
    mut recordings: Recordings,
    turns: &Turns,
    lead: usize,
    sender: &mpsc::Sender<(usize, News)>,
) {
    let mut told = Instant::now();
    while let run = turns.next.fetch_add(1, Relaxed)
        && run < runs.efforts.len()
    {
        while run > turns.taken.load(Relaxed) + lead && !turns.stop.load(Relaxed) {
            std::thread::sleep(REFRESH / 10);
        }
        let result = (runs.config)(run).and_then(|config| {
            let config = flags.apply(config).with_threads(&turns.spare);
            let recordings = std::mem::take(&mut recordings);
            let report = nvlsim_verification::record(&config, recordings, |fabric| {
                if told.elapsed() >= REFRESH {
                    told = Instant::now();
                    _ = sender.send((run, News::Progress(fabric.completion())));
                }
                match turns.stop.load(Relaxed) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })?;
            Ok((config, report))
        });
        let is_last = match &result {
            Ok((_, report)) => report.status == Status::Timeout,
            Err(_) => turns.stop.load(Relaxed),
        };
        if sender.send((run, News::Done(Box::new(result)))).is_err() || is_last {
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
    fn new(efforts: &[Effort]) -> Self {
        let total: f64 = efforts.iter().map(|effort| effort.weight()).sum();
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left");
        let bar = ProgressBar::with_draw_target(Some(BAR_STEPS), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
        let runs = efforts.iter().map(|effort| (effort.weight() / total, 0.0)).collect();
        Self { bar, started: Instant::now(), runs, done: 0.0 }
    }

    fn set(&mut self, run: usize, done: f64) {
        let (share, before) = &mut self.runs[run];
        // An extrapolation makes several runs, each of which starts from nothing.
        let done = done.max(*before);
        self.done += *share * (done - std::mem::replace(before, done));
        if self.started.elapsed() > PATIENCE {
            self.bar.set_position((self.done * BAR_STEPS as f64) as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_weighs_its_different_transfers_unless_it_is_exact() {
        let weight = |ops: &str, exact: bool| {
            let text = format!(
                "system = 'dgx-h100'\nop = [{ops}]\nworkload = {{ kind = 'graph', size = '1GiB', exact = {exact} }}"
            );
            let config = nvlsim::Scenario::from_text("s", &text).unwrap().resolve().unwrap();
            Effort::of(&config).weight()
        };
        let (once, often) = ("{collective='reduce'}", "{collective='reduce',repeat=50}");
        assert_eq!(weight(often, false), weight(once, false));
        assert!(
            weight(&format!("{once},{{collective='all-gather'}}"), false)
                > 1.9 * weight(once, false)
        );
        assert!(weight(often, true) > 49.0 * weight(once, true));
    }
}
