//! Standard output, whose reader may leave early, as `head` does.

use std::io::{self, Write};

/// A writer that can outlast its reader, so that a command goes on to write its files.
pub(super) struct Output<W> {
    writer: W,
    outlasts: bool,
    is_closed: bool,
}

impl<W: Write> Output<W> {
    /// Unless it `outlasts` its reader, a closed pipe is an error at once.
    pub(super) fn new(writer: W, outlasts: bool) -> Self {
        Self { writer, outlasts, is_closed: false }
    }

    /// The error that was put off, if any was.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.is_closed { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }

    fn excuse<T>(&mut self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlasts && error.kind() == io::ErrorKind::BrokenPipe => {
                self.is_closed = true;
                Ok(instead)
            }
            result => result,
        }
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.writer.write(bytes);
        self.excuse(result, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.writer.flush();
        self.excuse(result, ())
    }
}
