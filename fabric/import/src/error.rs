//! Why a paste is refused.

use std::fmt;

use crate::Reading;

/// A problem, its place and its remedy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The line at fault, counting from 1, if it is one line.
    pub line: Option<usize>,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
    /// What the dump shows, if it is of a machine that the model cannot run.
    pub reading: Option<Box<Reading>>,
}

impl Error {
    pub(crate) fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { line: None, problem: problem.into(), remedy: remedy.into(), reading: None }
    }

    pub(crate) fn at(line: usize, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(problem, remedy) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        write!(f, "{}\nhelp: {}", self.problem, self.remedy)
    }
}

impl std::error::Error for Error {}
