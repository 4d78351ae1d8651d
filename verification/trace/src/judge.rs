//! The scoreboard, with a memory of where in the trace its latest cycles are.

use std::collections::VecDeque;
use std::fmt;

use nvlsim_golden::{Bench, Event, Finding, Scoreboard, Verdict};

use crate::transfer::Fault;
use crate::waveform::Timescale;

/// How many cycles back a finding can be placed.
const REMEMBERED: usize = 1 << 16;

/// A finding, and its place in the trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Located {
    /// What the scoreboard found.
    pub finding: Finding,
    /// The time of its clock edge, such as `125ns`, if the trace has times.
    pub time: Option<String>,
    /// In JSON Lines, the first line of its cycle.
    pub line: Option<u64>,
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        self.time.iter().try_for_each(|time| write!(f, "time {time}: "))?;
        self.finding.fmt(f)
    }
}

pub(crate) enum Stamp {
    Edge(u64, Timescale),
    Line(u64, Option<String>),
}

pub(crate) struct Judge<'a> {
    scoreboard: Scoreboard,
    stamps: VecDeque<(u64, Stamp)>,
    report: &'a mut dyn FnMut(Located),
}

impl<'a> Judge<'a> {
    pub fn new(bench: &Bench, report: &'a mut dyn FnMut(Located)) -> Self {
        Self { scoreboard: Scoreboard::new(bench), stamps: VecDeque::new(), report }
    }

    /// The current cycle, once there is one.
    pub fn cycle(&self) -> Option<u64> {
        self.stamps.back().map(|stamp| stamp.0)
    }

    fn now(&self) -> u64 {
        self.cycle().unwrap_or(0)
    }

    /// Moves on to a later cycle.
    pub fn enter(&mut self, cycle: u64, stamp: Stamp) {
        self.scoreboard.advance(cycle);
        self.pass_on();
        if self.stamps.len() == REMEMBERED {
            self.stamps.pop_front();
        }
        self.stamps.push_back((cycle, stamp));
    }

    pub fn observe(&mut self, port: usize, event: Event) {
        self.scoreboard.observe(self.now(), port, event);
    }

    /// Observes what a transfer came to. `describe` names an unknown field as the trace does.
    pub fn take(
        &mut self,
        port: usize,
        events: Result<Vec<Event>, Fault>,
        describe: impl FnOnce(&'static str) -> String,
    ) {
        match events {
            Ok(events) => events.into_iter().for_each(|event| self.observe(port, event)),
            Err(Fault::Unknown(field)) => {
                self.observe(port, Event::Unknown { signal: describe(field) })
            }
            Err(Fault::Malformed { field, expected, actual }) => {
                self.observe(port, Event::Malformed { field: field.into(), expected, actual });
            }
        }
    }

    pub fn reset(&mut self) {
        self.scoreboard.reset(self.now());
    }

    /// Says that the current cycle has no more events, though the trace is not whole. As at a
    /// reset, faults that wait for their name are reported, and packets in flight are not.
    pub fn break_off(&mut self) {
        self.scoreboard.reset(self.now() + 1);
    }

    pub fn finish(&mut self) -> Verdict {
        self.scoreboard.finish(self.now())
    }

    fn pass_on(&mut self) {
        while let Some(finding) = self.scoreboard.take_finding() {
            let found = self.stamps.binary_search_by_key(&finding.time, |stamp| stamp.0);
            let (time, line) = match found.map(|place| &self.stamps[place].1) {
                Ok(Stamp::Edge(time, timescale)) => (Some(timescale.spell(*time)), None),
                Ok(Stamp::Line(line, time)) => (time.clone(), Some(*line)),
                Err(_) => (None, None),
            };
            (self.report)(Located { finding, time, line });
        }
    }
}

/// What was found before a trace broke off is reported too, as it may be why the run died.
impl Drop for Judge<'_> {
    fn drop(&mut self) {
        self.pass_on();
    }
}
