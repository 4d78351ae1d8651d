//! The findings of a run, what waivers make of them, and whether it passed.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::RangeInclusive;

use crate::{Finding, Rule};

/// The findings of one rule on one port that are kept. Later ones are only counted.
const LISTED: u64 = 10;

/// Leave to break a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiver {
    /// The rule.
    pub rule: Rule,
    /// Why it may be broken.
    pub reason: String,
    /// The only port on which it may, if there is one.
    pub port: Option<String>,
    /// When it may.
    pub cycles: RangeInclusive<u64>,
    /// The findings that it has covered.
    pub used: u64,
}

impl Waiver {
    /// A waiver for every port and cycle.
    pub fn new(rule: Rule, reason: &str) -> Self {
        Self { rule, reason: reason.into(), port: None, cycles: 0..=u64::MAX, used: 0 }
    }

    fn covers(&self, finding: &Finding) -> bool {
        self.rule == finding.rule
            && self.rule.is_waivable()
            && self.cycles.contains(&finding.time)
            && self.port.as_ref().is_none_or(|port| *port == finding.port)
    }
}

/// How a run went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The packets, grant matrices or results that were compared. A packet counts at its last port.
    pub compared: u64,
    /// The packets that went in and had not come out by the end.
    pub outstanding: u64,
    /// The findings that a waiver covered.
    pub waived: u64,
    /// The findings that none covered.
    pub failures: u64,
    /// The first ten of those for each rule and port, earliest first.
    pub findings: Vec<Finding>,
    /// Every waiver, with its count.
    pub waivers: Vec<Waiver>,
    /// In words, what the run could not check: idle ports, data, and packets that a reset forgot.
    pub unchecked: Vec<String>,
}

impl Verdict {
    /// Whether there is no failure. To compare nothing is one, and so is a packet outstanding.
    pub fn passed(&self) -> bool {
        self.failures == 0
    }
}

/// The totals, what is unchecked and the waivers, without the findings.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compared, outstanding, waived, failures, .. } = self;
        let word = if self.passed() { "PASS" } else { "FAIL" };
        let plural = if *failures == 1 { "" } else { "s" };
        write!(f, "{word}: {compared} compared, {outstanding} outstanding, ")?;
        write!(f, "{failures} finding{plural}, {waived} waived")?;
        if let unlisted @ 1.. = failures.saturating_sub(self.findings.len() as u64) {
            write!(f, "\n  {unlisted} not listed: only {LISTED} are, for each rule and port")?;
        }
        self.unchecked.iter().try_for_each(|what| write!(f, "\n  unchecked: {what}"))?;
        self.waivers.iter().try_for_each(|Waiver { rule, reason, used, .. }| match used {
            0 => write!(f, "\n  unused waiver of {rule}: {reason}"),
            _ => write!(f, "\n  waived {used} of {rule}: {reason}"),
        })
    }
}

/// A verdict in the making.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) verdict: Verdict,
    counts: BTreeMap<(Rule, String), u64>,
    untaken: VecDeque<Finding>,
}

impl Log {
    pub(crate) fn report(&mut self, finding: Finding) {
        if let Some(waiver) = self.verdict.waivers.iter_mut().find(|it| it.covers(&finding)) {
            waiver.used += 1;
            self.verdict.waived += 1;
            return;
        }
        self.verdict.failures += 1;
        let count = self.counts.entry((finding.rule, finding.port.clone())).or_default();
        *count += 1;
        if *count <= LISTED {
            let place = self.untaken.partition_point(|it| it.time <= finding.time);
            self.untaken.insert(place, finding.clone());
            let place = self.verdict.findings.partition_point(|it| it.time <= finding.time);
            self.verdict.findings.insert(place, finding);
        }
    }

    pub(crate) fn take(&mut self) -> Option<Finding> {
        self.untaken.pop_front()
    }
}
