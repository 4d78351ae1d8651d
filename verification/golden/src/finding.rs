//! One broken rule, with what an engineer needs to find its cause.

use std::fmt::{self, Display};

use crate::Rule;

/// A broken rule. Text that does not apply is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// The cycle on which it showed.
    pub time: u64,
    /// The port's name.
    pub port: String,
    /// The packet concerned.
    pub packet: String,
    /// The field at fault.
    pub field: String,
    /// What the field should have held.
    pub expected: String,
    /// What it held.
    pub actual: String,
    /// What else is known.
    pub note: String,
    /// The port's last few packets, oldest first, each with its cycle.
    pub before: Vec<String>,
}

impl Finding {
    pub(crate) fn new(rule: Rule, time: u64, port: &str) -> Self {
        let [packet, field, expected, actual, note] = Default::default();
        let (port, before) = (port.into(), Vec::new());
        Self { rule, time, port, packet, field, expected, actual, note, before }
    }

    pub(crate) fn packet(self, packet: impl Display) -> Self {
        Self { packet: packet.to_string(), ..self }
    }

    pub(crate) fn field(
        self,
        field: impl Display,
        expected: impl Display,
        actual: impl Display,
    ) -> Self {
        let (field, expected) = (field.to_string(), expected.to_string());
        Self { field, expected, actual: actual.to_string(), ..self }
    }

    /// Adds to the note.
    pub(crate) fn note(mut self, note: impl Display) -> Self {
        let note = note.to_string();
        if !self.note.is_empty() && !note.is_empty() {
            self.note += "; ";
        }
        self.note += &note;
        self
    }

    pub(crate) fn after(self, before: Vec<String>) -> Self {
        Self { before, ..self }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at cycle {}", self.rule, self.time)?;
        if !self.port.is_empty() {
            write!(f, " on {}", self.port)?;
        }
        write!(f, ": {}", self.rule.about())?;
        let lines = [
            ("packet:", &self.packet),
            ("field:", &self.field),
            ("expected:", &self.expected),
            ("actual:", &self.actual),
            ("note:", &self.note),
        ];
        let labels = std::iter::once("before:").chain(std::iter::repeat(""));
        let lines = lines.into_iter().chain(labels.zip(&self.before));
        lines
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(label, text)| write!(f, "\n  {label:9} {text}"))
    }
}
