//! Why a trace cannot be checked.

use std::fmt;

/// A trace that cannot be read, or that does not fit its bench file. It displays with its place
/// and a remedy, without a leading `error:`.
#[derive(Debug)]
pub struct Error(Box<Cause>);

#[derive(Debug)]
enum Cause {
    Trace { file: String, spot: Spot, problem: String, remedy: String },
    Bench(nvlsim_settings::Error),
}

/// A place in a trace.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spot {
    Whole,
    Line(u64),
    Byte(u64),
}

/// The remedy for a file that no simulator would have written.
pub(crate) const DAMAGED: &str = "the file is damaged; copy it or write it again";
/// The remedy for a file that stops early.
pub(crate) const UNFINISHED: &str =
    "let the simulation finish and close the file, and check that all of it was copied";

impl Error {
    pub(crate) fn at(spot: Spot, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        let (problem, remedy) = (problem.into(), remedy.into());
        Self(Box::new(Cause::Trace { file: String::new(), spot, problem, remedy }))
    }

    pub(crate) fn unreadable(spot: Spot, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::{InvalidData, InvalidInput, NotSeekable, UnexpectedEof};
        let remedy = match error.kind() {
            UnexpectedEof => UNFINISHED,
            InvalidData | InvalidInput => DAMAGED,
            NotSeekable => "an FST cannot come through a pipe; name its file",
            _ => "name a JSON Lines, VCD or FST file that you may read",
        };
        Self::at(spot, format!("cannot be read: {error}"), remedy)
    }

    pub(crate) fn in_file(mut self, name: &str) -> Self {
        if let Cause::Trace { file, .. } = &mut *self.0 {
            *file = name.into();
        }
        self
    }
}

/// Text from a trace, made short and safe to print.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    const MOST: usize = 60;
    let text = text.as_ref();
    let start = String::from_utf8_lossy(&text[..text.len().min(MOST)]);
    let start: String =
        start.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{start}{}`", if text.len() > MOST { "..." } else { "" })
}

impl From<nvlsim_settings::Error> for Error {
    fn from(error: nvlsim_settings::Error) -> Self {
        Self(Box::new(Cause::Bench(error)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Bench(error) => error.fmt(f),
            Cause::Trace { file, spot, problem, remedy } => {
                match spot {
                    Spot::Whole => write!(f, "{file}")?,
                    Spot::Line(line) => write!(f, "{file}:{line}")?,
                    Spot::Byte(byte) => write!(f, "{file}: byte {byte}")?,
                }
                write!(f, ": {problem}\nhelp: {remedy}")
            }
        }
    }
}

impl std::error::Error for Error {}
