//! What a run has left unchecked, which a pass would otherwise hide.

use crate::verdict::Log;
use crate::{Bench, Event, Finding};

#[derive(Debug)]
pub(super) struct Gaps {
    /// For each port, whether it has had an event out of reset.
    is_heard: Vec<bool>,
    /// Whether any transaction of a command that carries data has had some, once there is one.
    has_data: Option<bool>,
    /// The packets and results that resets have forgotten.
    forgotten: u64,
    /// What was outstanding at the last reset that forgot any, and how much had been compared then.
    last_forgotten: (Vec<(u64, Finding)>, u64),
}

impl Gaps {
    pub(super) fn new(bench: &Bench) -> Self {
        let is_heard = vec![false; bench.ports.len()];
        Self { is_heard, has_data: None, forgotten: 0, last_forgotten: Default::default() }
    }

    pub(super) fn hear(&mut self, port: usize, event: &Event) {
        self.is_heard[port] = true;
        if let Event::Transaction(it) = event
            && it.command.carries_data()
        {
            *self.has_data.get_or_insert(false) |= !it.data.is_empty();
        }
    }

    /// A reset forgets what is `waiting` at each port: a count, and a finding about the oldest.
    pub(super) fn forget(&mut self, waiting: Vec<(u64, Finding)>, log: &Log) {
        if !waiting.is_empty() {
            self.forgotten += waiting.iter().map(|(count, _)| count).sum::<u64>();
            self.last_forgotten = (waiting, log.verdict.compared);
        }
    }

    /// Ends the run. A reset that nothing follows excuses no packet, or it would hide a stall.
    pub(super) fn finish(&mut self, bench: &Bench, log: &mut Log) {
        let (waiting, compared) = std::mem::take(&mut self.last_forgotten);
        if compared == log.verdict.compared {
            for (count, finding) in waiting {
                self.forgotten -= count;
                log.verdict.outstanding += count;
                log.report(finding.note("a reset came, and nothing was compared after it"));
            }
        }
        let unchecked = &mut log.verdict.unchecked;
        let silent = bench.ports.iter().zip(&self.is_heard).filter(|(_, is_heard)| !**is_heard);
        let silent: Vec<_> = silent.map(|(port, _)| &*port.name).collect();
        if !silent.is_empty() {
            unchecked.push(format!("{}, where nothing passed", silent.join(", ")));
        }
        if self.has_data == Some(false) {
            unchecked.push("data, as no transaction had both `data` and a `length`".into());
        }
        if self.forgotten > 0 {
            unchecked.push(format!("{} in flight at a reset", self.forgotten));
        }
    }
}
