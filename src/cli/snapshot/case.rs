//! What became of one file, and the words for it that every form of report shares.

use std::path::Path;

use nvlsim_settings::Value;
use serde::Serialize;

use super::diff::{Changed, Diff, Moved, number};

/// A list of points or of names is cut short after this many.
const MOST_NAMES: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Passed,
    Created,
    Updated,
    Unchanged,
    Failed,
    Refused,
    Missing,
    Orphan,
    /// Bad input.
    Error,
    Skipped,
}

impl Verdict {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Failed => "FAILED",
            Self::Refused => "REFUSED",
            Self::Missing => "MISSING",
            Self::Orphan => "ORPHAN",
            Self::Error => "ERROR",
            Self::Skipped => "skipped",
        }
    }

    fn adjective(self) -> String {
        match self {
            Self::Orphan => "orphaned".to_owned(),
            Self::Error => "in error".to_owned(),
            other => other.word().to_lowercase(),
        }
    }

    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Refused | Self::Missing | Self::Orphan | Self::Error)
    }
}

#[derive(Serialize)]
pub(super) struct Case {
    pub(super) path: String,
    pub(super) verdict: Verdict,
    /// Why it could not be run, compared or recorded.
    pub(super) messages: Vec<String>,
    #[serde(flatten)]
    pub(super) diff: Diff,
    /// Only if the model that recorded the snapshot is not this one.
    pub(super) model: Option<Models>,
}

#[derive(Serialize)]
pub(super) struct Models {
    pub(super) snapshot: String,
    pub(super) now: String,
}

impl Models {
    pub(super) fn are_two_releases(&self) -> bool {
        self.snapshot.split('+').next() != self.now.split('+').next()
    }
}

/// A part of what is said about a case.
pub(super) enum Block {
    Sentence(String),
    /// Lines whose layout matters.
    Verbatim(String),
    /// The first row is the heading.
    Table(Vec<Vec<String>>),
}

impl Case {
    pub(super) fn new(path: &Path, verdict: Verdict, messages: Vec<String>) -> Self {
        let path = path.display().to_string();
        Self { path, verdict, messages, diff: Diff::default(), model: None }
    }

    /// Why it failed, in one line.
    pub(super) fn headline(&self) -> String {
        let mut beyond = self.diff.moved.iter().filter(|moved| !moved.tolerated);
        match (self.messages.first(), beyond.next()) {
            (Some(message), _) => message.lines().next().unwrap_or_default().to_owned(),
            (None, Some(first)) => {
                let [point, name, before, now, change, _] = moved_row(first);
                let at = if point.is_empty() { point } else { format!(" at {point}") };
                let change = if change.is_empty() { change } else { format!(" ({change})") };
                let more = match beyond.count() {
                    0 => String::new(),
                    count => format!(", and {count} more"),
                };
                format!("{name} moved from {before} to {now}{change}{at}{more}")
            }
            (None, None) => "the points of the sweep differ".to_owned(),
        }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let Diff { moved, settings, unrecorded, new_points, lost_points } = &self.diff;
        let mut blocks: Vec<_> = self.messages.iter().cloned().map(Block::Verbatim).collect();
        let (within, beyond): (Vec<_>, Vec<_>) = moved.iter().partition(|moved| moved.tolerated);
        for (rows, how) in [(beyond, "moved"), (within, "moved within tolerance")] {
            if !rows.is_empty() {
                blocks.push(Block::Sentence(format!("{} {how}:", count(rows.len(), "result"))));
                let heading = ["point", "result", "snapshot", "now", "change", "tolerance"];
                blocks.push(table(heading, rows.into_iter().map(moved_row)));
            }
        }
        for (points, opening) in [
            (new_points, "The snapshot has no result for"),
            (lost_points, "The scenario no longer runs"),
        ] {
            let place =
                |at: &String| if at.is_empty() { "a single point".to_owned() } else { at.clone() };
            if !points.is_empty() {
                blocks.push(Block::Sentence(format!(
                    "{opening} {}.",
                    names(points.iter().map(place))
                )));
            }
        }
        if !settings.is_empty() {
            let but = if moved.is_empty() { ", but no result moved" } else { "" };
            blocks.push(Block::Sentence(format!(
                "{} changed{but}:",
                count(settings.len(), "setting")
            )));
            blocks.push(table(
                ["setting", "snapshot", "now", "set by"],
                settings.iter().map(changed_row),
            ));
        } else if !moved.is_empty() {
            blocks.push(Block::Sentence("No setting changed.".to_owned()));
        }
        if !unrecorded.is_empty() {
            let opening = match self.verdict {
                Verdict::Updated => "Added",
                _ => "Not in the snapshot, and so not checked",
            };
            blocks.push(Block::Sentence(format!(
                "{opening}: {}.",
                names(unrecorded.iter().cloned())
            )));
        }
        if let Some(Models { snapshot, now }) = &self.model
            && (!moved.is_empty() || matches!(self.verdict, Verdict::Failed | Verdict::Updated))
        {
            blocks.push(Block::Sentence(format!(
                "The model's version differs: the snapshot is from {snapshot}, and this is {now}."
            )));
        }
        blocks
    }
}

/// The last words of a report: how many cases ended in each way, and what to do.
pub(super) fn summary(cases: &[Case]) -> Vec<String> {
    let mut verdicts: Vec<_> = cases.iter().map(|case| case.verdict).collect();
    verdicts.sort();
    let counts = verdicts.chunk_by(|a, b| a == b);
    let counts = counts.map(|same| format!("{} {}", same.len(), same[0].adjective()));
    let mut lines = vec![format!("{}.", counts.collect::<Vec<_>>().join(", "))];
    let passed = cases.iter().filter(|case| case.verdict == Verdict::Passed);
    let older = passed.filter(|case| case.model.as_ref().is_some_and(Models::are_two_releases));
    if let older @ 1.. = older.count() {
        lines.push(format!(
            "The model's version differs: another release recorded {older} of those that passed."
        ));
    }
    if cases.iter().any(|case| case.verdict == Verdict::Failed && case.messages.is_empty()) {
        lines.push(
            "If the changes are meant, accept them with `nvlsim snapshot update`.".to_owned(),
        );
    }
    lines
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn names(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().checked_sub(MOST_NAMES).filter(|&more| more > 0);
    let more = more.map(|more| format!("and {more} more"));
    all.take(MOST_NAMES).chain(more).collect::<Vec<_>>().join(", ")
}

/// Columns with nothing in them are left out.
fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    let rows: Vec<_> = rows.collect();
    let used: Vec<_> =
        (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let all = std::iter::once(heading.map(str::to_owned)).chain(rows);
    Block::Table(all.map(|row| used.iter().map(|&column| row[column].clone()).collect()).collect())
}

fn cell(value: &Option<Value>, absent: &str) -> String {
    match value {
        Some(Value::Text(text)) if !text.is_empty() => text.clone(),
        Some(value) => value.to_string(),
        None => absent.to_owned(),
    }
}

fn moved_row(moved: &Moved) -> [String; 6] {
    let [before, now] = [&moved.snapshot, &moved.now].map(|it| it.as_ref().and_then(number));
    let change = match moved.change_pct {
        Some(percent) if percent.abs() >= 0.01 => format!("{percent:+.2}%"),
        Some(percent) if percent.abs() >= 1e-4 => format!("{percent:+.4}%"),
        Some(percent) => format!("{percent:+.1e}%"),
        None if before == Some(0.0) && now.is_some() => "from zero".to_owned(),
        None => String::new(),
    };
    [
        moved.point.clone(),
        moved.name.clone(),
        cell(&moved.snapshot, ""),
        cell(&moved.now, "(no longer reported)"),
        change,
        moved.tolerance.clone().unwrap_or_default(),
    ]
}

fn changed_row(changed: &Changed) -> [String; 4] {
    [
        changed.key.clone(),
        cell(&changed.snapshot, "(not recorded)"),
        cell(&changed.now, "(not set)"),
        changed.origin.clone().unwrap_or_default(),
    ]
}
