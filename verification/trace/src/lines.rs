//! The numbered lines of a text trace, one in memory at a time.

use std::io::{BufRead, Read};

use crate::error::{Error, Spot};

const LONGEST_LINE: u64 = 16 << 20;

pub(crate) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    line: Vec<u8>,
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl BufRead + 'a) -> Self {
        Self { input: Box::new(input), line: Vec::new(), number: 0 }
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool, Error> {
        loop {
            self.line.clear();
            let read = self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line);
            if read.map_err(|error| Error::unreadable(Spot::Line(self.number + 1), &error))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if self.line.len() as u64 == LONGEST_LINE {
                return Err(self.error("the line is over 16 MiB long", "write one record a line"));
            }
            if !self.line.trim_ascii_start().is_empty() {
                return Ok(true);
            }
        }
    }

    /// The current line, with its line feed if it has one.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn error(&self, problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::at(Spot::Line(self.number), problem, remedy)
    }
}
