//! Errors and warnings, each with a place, a key, a problem and a remedy.

use std::fmt;

use crate::excerpt::{escape, shorten};
use crate::{Kind, Place, Value, hint};

/// Bad input. It displays in the style of rustc, without colour or a leading `error:`.
///
/// ```text
/// scenario.toml:12:1: link.latency: 5 has no unit
///    |
/// 12 | latency = 5
///    | ^^^^^^^^^^^
/// help: write a time or cycles, such as "100ns" or "4cycles"
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    place: Place,
    key: String,
    problem: String,
    remedy: String,
}

impl Error {
    pub(crate) fn new(
        place: Place,
        key: &str,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let (problem, remedy) = (escape(&problem.into()), escape(&remedy.into()));
        Self(Box::new(Report { place, key: escape(&shorten(key, 100)), problem, remedy }))
    }

    /// Where the fault is.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// The key at fault. It is empty if the fault has none, as for a missing file.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { place, key, problem, remedy } = &*self.0;
        match key.as_str() {
            "" => writeln!(f, "{place}: {problem}")?,
            key => writeln!(f, "{place}: {key}: {problem}")?,
        }
        if let Some(excerpt) = place.excerpt() {
            writeln!(f, "{excerpt}")?;
        }
        write!(f, "help: {remedy}")
    }
}

impl std::error::Error for Error {}

/// A setting that is valid but cannot affect the run. It displays on one line, without a leading
/// `warning:`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Warning {
    /// Where it was set.
    pub place: Place,
    /// The full dotted key.
    pub key: String,
    /// Why it has no effect.
    pub reason: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, reason) = (escape(&self.key), escape(&self.reason));
        write!(f, "{}: {key}: has no effect: {reason}", self.place)
    }
}

/// Why a [`Kind`] does not accept a value. It becomes an [`Error`] once it has a place and a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) problem: String,
    pub(crate) remedy: String,
    /// The indices that lead to the item at fault in nested lists, innermost first.
    pub(crate) indices: Vec<usize>,
}

impl Refusal {
    /// A refusal in the kind's own words.
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { problem: problem.into(), remedy: remedy.into(), indices: Vec::new() }
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }

    /// The refusal of a value of the wrong type, which says what `kind` accepts.
    pub fn wrong_type(kind: &impl Kind, value: &Value) -> Self {
        Self::because(kind, value, "is of the wrong type")
    }

    /// `fault` continues a sentence that starts with the value.
    pub(crate) fn because(kind: &impl Kind, value: &Value, fault: &str) -> Self {
        Self::of(value, fault, &kind.accepts())
    }

    /// The same, unless the value's characters show a likelier cause.
    pub(crate) fn of(value: &Value, fault: &str, accepted: &str) -> Self {
        let text = if let Value::Text(text) = value { text.as_str() } else { "" };
        let brief = value.brief();
        if hint::has_comma_in_number(text) {
            return Self::new(format!("{brief} is {}", hint::COMMA), hint::FOR_COMMA);
        }
        let odd = hint::odd_character(text).map(|odd| format!("; {odd}")).unwrap_or_default();
        Self::new(format!("{brief} {fault}{odd}"), format!("write {accepted}"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.remedy)
    }
}

impl std::error::Error for Refusal {}
