//! What another program printed, from a file or from standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::Failure;

pub(super) struct Pasted {
    /// What messages call it.
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
}

impl Pasted {
    /// Reads `path`, or standard input for `-`, to one byte beyond the limit, which its parser then
    /// refuses. `what` is what it should hold.
    pub(super) fn read(path: &Path, limit_mib: usize, what: &str) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let mut fill = |source: &mut dyn Read| {
            source.take(((limit_mib as u64) << 20) + 1).read_to_end(&mut bytes)
        };
        let (name, read) = match path.to_string_lossy() {
            name if name == "-" => ("standard input".to_owned(), fill(&mut io::stdin())),
            name => (
                name.chars().map(|c| if c.is_control() { '?' } else { c }).collect(),
                File::open(path).and_then(|mut file| fill(&mut file)),
            ),
        };
        if let Err(error) = read {
            let remedy = format!("name {what}, or `-` for standard input");
            return Err(Failure::bad_input(&name, &format!("cannot be read: {error}"), &remedy));
        }
        Ok(Self { name, bytes })
    }

    /// A parser's error, with its place in this text.
    pub(super) fn blame(&self, error: &nvlsim_import::Error) -> Failure {
        let place = error.line.map_or(self.name.clone(), |line| format!("{}:{line}", self.name));
        Failure::bad_input(&place, &error.problem, &error.remedy)
    }
}
