//! Why a trace cannot be replayed.

use std::{fmt, io};

/// Which of the user's choices is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The trace's own files.
    Trace,
    /// The file of process groups.
    Groups,
    /// The GPUs that it is to run on.
    Gpus,
}

/// A fault, with its place and a remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What is at fault.
    pub cause: Cause,
    /// What is wrong, after the file and the node, event or line if it has one.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
}

impl Error {
    pub(super) fn new(problem: impl AsRef<str>, remedy: impl Into<String>) -> Self {
        Self { cause: Cause::Trace, problem: printable(problem.as_ref()), remedy: remedy.into() }
    }

    /// The same, at a place or in a file.
    pub(super) fn within(self, place: &str) -> Self {
        Self { problem: format!("{}: {}", printable(place), self.problem), ..self }
    }

    pub(super) fn of_groups(self) -> Self {
        Self { cause: Cause::Groups, ..self }
    }

    pub(super) fn of_gpus(self) -> Self {
        Self { cause: Cause::Gpus, ..self }
    }
}

/// `text` without the characters that a terminal would obey.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};
        error.downcast().unwrap_or_else(|error| match error.kind() {
            NotFound => Self::new("no such file", "check the path and its spelling"),
            InvalidData | InvalidInput | UnexpectedEof => {
                Self::new(format!("is damaged or cut short: {error}"), "copy the file again")
            }
            _ => {
                Self::new(format!("cannot be read: {error}"), "check the path and its permissions")
            }
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.remedy)
    }
}

impl std::error::Error for Error {}
