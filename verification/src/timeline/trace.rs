//! A writer of Chrome's trace format. It knows tracks, slices and counters, and nothing of fabrics.
//!
//! Each event is a line. Times are rounded to the nanosecond, as Perfetto keeps them, and a slice's
//! length is taken between its rounded ends, so slices that meet never come to overlap.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use nvlsim_rtl_model::Time;
use serde_json::{Value, json};

use super::TimelineFile;

/// A row of slices, in a group of rows. Viewers call those a thread and a process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Track {
    /// Its place among the groups that the trace was given.
    pub(super) group: usize,
    /// Its place in the group.
    pub(super) number: usize,
    pub(super) name: String,
}

/// Tracks for slices that may overlap, and when each is free again.
#[derive(Default)]
pub(super) struct Lanes(Vec<Time>);

impl Lanes {
    /// The first that is free for `span`. Spans come in order of their starts.
    pub(super) fn take(&mut self, span: &Range<Time>) -> usize {
        let lane = self.0.iter().position(|&time| time <= span.start).unwrap_or(self.0.len());
        self.0.resize(self.0.len().max(lane + 1), Time::ZERO);
        self.0[lane] = span.end;
        lane
    }
}

pub(super) struct Trace {
    /// After a write has failed, what went wrong.
    file: io::Result<BufWriter<Box<dyn TimelineFile>>>,
    /// What comes before the next event.
    separator: &'static str,
    /// What lies outside is left out.
    pub(super) window: Range<Time>,
    /// The name of each group, until its first event.
    groups: Vec<Option<String>>,
    named: BTreeSet<(usize, usize)>,
}

fn nanoseconds(time: Time) -> u64 {
    time.as_fs().saturating_add(500_000) / 1_000_000
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

impl Trace {
    pub(super) fn new(
        file: Box<dyn TimelineFile>,
        groups: impl Iterator<Item = String>,
        window: Range<Time>,
    ) -> Self {
        let mut file = BufWriter::new(file);
        let opened = file.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
        let (groups, named) = (groups.map(Some).collect(), BTreeSet::new());
        Self { file: opened.map(|()| file), separator: "\n", window, groups, named }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.file.is_ok()
    }

    /// The part of `span` that would be shown, in nanoseconds.
    fn shown(&self, span: &Range<Time>) -> Range<u64> {
        nanoseconds(span.start.max(self.window.start))..nanoseconds(span.end.min(self.window.end))
    }

    /// Whether `span` lasts for any time within the window.
    pub(super) fn shows(&self, span: &Range<Time>) -> bool {
        !self.shown(span).is_empty()
    }

    /// Of two slices on a track, one must end before the other starts, or hold all of it.
    pub(super) fn slice(&mut self, track: &Track, name: &str, span: Range<Time>, args: Value) {
        let shown = self.shown(&span);
        if !shown.is_empty() {
            let (ts, dur) = (microseconds(shown.start), microseconds(shown.end - shown.start));
            self.on(track, json!({ "ph": "X", "name": name, "ts": ts, "dur": dur }), args);
        }
    }

    pub(super) fn instant(&mut self, track: &Track, name: &str, time: Time, args: Value) {
        if (self.window.start..=self.window.end).contains(&time) {
            let ts = microseconds(nanoseconds(time));
            self.on(track, json!({ "ph": "i", "name": name, "ts": ts, "s": "t" }), args);
        }
    }

    /// Gives a counter the value that holds from `time` on. Viewers put the unit after the name.
    pub(super) fn count(
        &mut self,
        group: usize,
        (name, unit): (&str, &str),
        time: Time,
        value: f64,
    ) {
        let (pid, ts) = (self.pid(group), microseconds(nanoseconds(time)));
        self.write(
            &json!({ "ph": "C", "name": name, "ts": ts, "pid": pid, "args": { unit: value } }),
        );
    }

    fn on(&mut self, track: &Track, mut event: Value, args: Value) {
        let (pid, tid) = (self.pid(track.group), track.number + 1);
        if self.named.insert((track.group, track.number)) {
            self.describe("thread_name", (pid, tid), json!({ "name": track.name }));
            self.describe("thread_sort_index", (pid, tid), json!({ "sort_index": tid }));
        }
        (event["pid"], event["tid"]) = (pid.into(), tid.into());
        if !args.is_null() {
            event["args"] = args;
        }
        self.write(&event);
    }

    /// Process and thread 0 are the idle ones to Perfetto, so both count from 1.
    fn pid(&mut self, group: usize) -> usize {
        let pid = group + 1;
        if let Some(name) = self.groups[group].take() {
            self.describe("process_name", (pid, 0), json!({ "name": name }));
            self.describe("process_sort_index", (pid, 0), json!({ "sort_index": pid }));
        }
        pid
    }

    fn describe(&mut self, name: &str, (pid, tid): (usize, usize), args: Value) {
        let mut event = json!({ "ph": "M", "name": name, "pid": pid, "args": args });
        if tid > 0 {
            event["tid"] = tid.into();
        }
        self.write(&event);
    }

    fn write(&mut self, event: &Value) {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        if let Ok(file) = &mut self.file
            && let Err(error) = write!(file, "{separator}{event}")
        {
            self.file = Err(error);
        }
    }

    /// Ends the file with `about` as its `otherData`. The error is that of the first write that failed.
    pub(super) fn finish(self, about: &Value) -> io::Result<()> {
        let mut file = self.file?;
        writeln!(file, "\n],\"otherData\":{about}}}")?;
        file.into_inner()?.keep()
    }
}
