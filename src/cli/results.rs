//! The JSON object of a command that has more to say than its runs.

use std::io::{self, BufWriter, Write};

use nvlsim::Report;
use serde::Serialize;

/// Prints the usual object, with the fields of `summary` before the runs.
pub(super) fn print(
    out: &mut impl Write,
    summary: impl Serialize,
    runs: &[Report],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Results<'a, S> {
        format: u32,
        version: &'a str,
        #[serde(flatten)]
        summary: S,
        runs: &'a [Report],
    }
    let mut out = BufWriter::new(out);
    let results = Results { format: 1, version: env!("CARGO_PKG_VERSION"), summary, runs };
    serde_json::to_writer_pretty(&mut out, &results)?;
    writeln!(out)?;
    out.flush()
}
