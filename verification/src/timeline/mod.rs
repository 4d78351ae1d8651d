//! Timelines: a listener that writes a run's steps, link use and faults as a trace for Perfetto.
//!
//! It streams. What it holds is one open slice for each track, and a bounded number of samples of the
//! links' counters. `docs/timeline.md` lists the tracks.

mod faults;
mod layout;
mod link_use;
mod ops;
mod spans;
mod steps;
mod trace;

use std::fs::File;
use std::io::{self, Write};

use nvlsim_fabric::{Activity, Config, Fabric, Report, Workload};
use nvlsim_link_layer::LinkState;
use nvlsim_rtl_model::Time;
use serde_json::{Value, json};

use self::layout::{Layout, Row};
use self::link_use::LinkUse;
use self::spans::{Label, Spans};
use self::trace::Trace;

/// The version of the tracks' names and of the slices' arguments.
const FORMAT: u32 = 1;

/// Where a timeline goes.
pub trait TimelineFile: Write + Send {
    /// Is called once the whole trace has been written, and not if a write has failed.
    ///
    /// # Errors
    ///
    /// If the file cannot be kept, which fails the run.
    fn keep(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

impl TimelineFile for File {}

/// What to record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimelineOptions {
    /// The start of the window of simulated time.
    pub from: Time,
    /// Its end, or [`Time::NEVER`].
    pub to: Time,
    /// After this many of the workers' steps the rest are left out, and likewise of the links' states
    /// and of the slices of a graph's ops.
    pub limit: u64,
}

impl Default for TimelineOptions {
    /// The whole run, in a file that Perfetto opens in seconds.
    fn default() -> Self {
        Self { from: Time::ZERO, to: Time::NEVER, limit: 250_000 }
    }
}

/// A timeline that is open. Give it to [`record`](crate::record), which ends it.
pub struct Timeline {
    trace: Trace,
    layout: Layout,
    workload: Workload,
    steps: Spans,
    states: Spans,
    flushes: Spans,
    link_use: LinkUse,
    faults: Vec<(Time, Label)>,
    limit: u64,
    warn: Box<dyn FnMut(String) + Send>,
}

impl Timeline {
    /// A timeline of a run of `config`. `warn` is told if slices are left out, or if the run ends
    /// before the window.
    pub fn new(
        config: &Config,
        options: &TimelineOptions,
        file: impl TimelineFile + 'static,
        warn: impl FnMut(String) + Send + 'static,
    ) -> Self {
        let (layout, window) = (Layout::new(config), options.from..options.to.max(options.from));
        Self {
            trace: Trace::new(Box::new(file), layout.groups.iter().cloned(), window.clone()),
            steps: Spans::new(options.limit),
            states: Spans::new(options.limit),
            flushes: Spans::new(u64::MAX),
            link_use: LinkUse::new(config, &layout, window),
            layout,
            workload: config.workload().clone(),
            faults: faults::on_links(config),
            limit: options.limit,
            warn: Box::new(warn),
        }
    }

    pub(crate) fn start(&mut self, fabric: &mut Fabric) {
        fabric.start_activity();
        self.catch_up(fabric);
    }

    /// Hears what `fabric` has done since the last call, and says whether the file is sound.
    pub(crate) fn catch_up(&mut self, fabric: &mut Fabric) -> bool {
        fabric.drain_activity().into_iter().for_each(|(time, it)| self.hear(time, it));
        self.link_use.catch_up(fabric);
        fabric.call_monitor_at(self.link_use.due());
        self.trace.is_sound()
    }

    fn hear(&mut self, now: Time, activity: Activity) {
        let trace = &mut self.trace;
        let (outcome, args) = match activity {
            Activity::Worker { gpu, worker, turn } if self.steps.full_at.is_none() => {
                let track = self.layout.worker(gpu, worker);
                return self.steps.turn(trace, track, now, steps::label(&turn, &self.layout));
            }
            Activity::Link { site, state } => {
                let track = &self.layout.sites[site];
                let name = (state != LinkState::Active).then(|| state.name());
                if self.states.open_on(track) != name {
                    let label = name.map(|name| (name.to_owned(), Value::Null));
                    self.states.turn(trace, track.clone(), now, label);
                }
                return;
            }
            Activity::Flush => {
                let label = ("flush".to_owned(), Value::Null);
                return self.flushes.turn(trace, Row::Manager.track(), now, Some(label));
            }
            Activity::Reroute => ("reroute", Value::Null),
            Activity::NoRoute(reason) => ("no route", json!({ "reason": reason })),
            _ => return,
        };
        self.flushes.turn(trace, Row::Manager.track(), now, None);
        trace.instant(&Row::Manager.track(), outcome, now, args);
    }

    /// Ends the file at the time that the run reached. A graph may have run in no one `fabric`. The error
    /// is that of the first write that failed.
    pub(crate) fn finish(mut self, fabric: Option<&Fabric>, report: &Report) -> io::Result<()> {
        let ends = report.spans.iter().map(|span| span.end).chain(fabric.map(Fabric::now));
        let (trace, end) = (&mut self.trace, ends.max().unwrap_or_default());
        for spans in [&mut self.steps, &mut self.states, &mut self.flushes] {
            spans.finish(trace, end);
        }
        let ops_full_at = match self.workload.main() {
            Workload::Graph(graph) => ops::write(trace, graph, &report.spans, self.limit),
            _ => None,
        };
        fabric.inspect(|fabric| steps::write_scripts(trace, fabric, report));
        let tampers = fabric.into_iter().flat_map(faults::tampers);
        for (time, (name, args)) in self.faults.drain(..).chain(tampers) {
            if time < end.max(Time::INSTANT) {
                trace.instant(&Row::Faults.track(), &name, time, args);
            }
        }
        fabric.inspect(|fabric| self.link_use.finish(trace, fabric));

        let (status, workload) = (report.status.name(), &report.config["workload"]);
        let name = workload["collective"].as_str().or(workload["kind"].as_str()).unwrap_or("run");
        trace.slice(&Row::Run.track(), name, Time::ZERO..end, Value::Null);
        let args = json!({ "messages": report.messages.join("\n") });
        trace.instant(&Row::Run.track(), status, end, args);
        let left_out = self.note_gaps(ops_full_at, end);
        self.trace.finish(&json!({
            "format": FORMAT,
            "version": env!("CARGO_PKG_VERSION"),
            "status": status,
            "left_out": left_out,
            "sample_us": fabric.map(|_| self.link_use.period.as_us()),
            "has_each_link": fabric.is_some() && self.link_use.has_each_link,
            "config": report.config,
        }))
    }

    /// Marks what the file lacks, warns of it, and returns the warnings.
    fn note_gaps(&mut self, ops_full_at: Option<Time>, end: Time) -> Vec<String> {
        let mut gaps = Vec::new();
        for (full_at, row) in [
            (self.steps.full_at, Row::StepsLeftOut),
            (self.states.full_at, Row::StatesLeftOut),
            (ops_full_at, Row::OpsLeftOut),
        ] {
            if let Some(time) = full_at {
                let (track, limit) = (row.track(), self.limit);
                self.trace.slice(&track, "left out", time..end, json!({ "limit": limit }));
                gaps.push(format!(
                    "the {} from {:.3}us on are left out, after the first {limit}; the run ended at {:.3}us",
                    track.name,
                    time.as_us(),
                    end.as_us()
                ));
            }
        }
        let from = self.trace.window.start;
        if end <= from && from > Time::ZERO {
            gaps.push(format!("it is empty: the run ended at {:.3}us, before {from}", end.as_us()));
        }
        gaps.iter().cloned().for_each(&mut self.warn);
        gaps
    }
}
