//! Checks a recorded trace of RTL against the model: JSON Lines, VCD or FST. See `docs/compare.md`.
//!
//! A trace is read as a stream into `nvlsim-golden`'s scoreboard. This is a crate of its own so that
//! the C library carries no readers.
//!
//! ```
//! use nvlsim_trace::{Setup, compare};
//!
//! let trace = r#"{"format": 1}
//!     {"cycle": 1, "port": "in", "tag": 7, "data": "beef"}
//!     {"cycle": 5, "port": "out", "tag": 7, "data": "beef"}
//!     {"end": true}"#;
//! let setup = Setup::Implied { protocol: None };
//! let summary = compare("trace", std::io::Cursor::new(trace), setup, |found| println!("{found}"))?;
//! assert!(summary.verdict.passed());
//! # Ok::<(), nvlsim_trace::Error>(())
//! ```

mod error;
mod fst;
mod jsonl;
mod judge;
mod lines;
mod logic;
mod transfer;
mod vcd;
mod waveform;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use nvlsim_golden::{Bench, Verdict};

pub use self::error::Error;
use self::error::{Spot, UNFINISHED, quoted};
use self::fst::Fst;
use self::judge::Judge;
pub use self::judge::Located;
use self::lines::Lines;
use self::vcd::Vcd;
use self::waveform::Sampler;

/// What says which device a trace is of.
#[derive(Clone, Copy, Debug)]
pub enum Setup<'a> {
    /// A bench file.
    Bench(&'a Bench),
    /// The names of the ports in a JSON Lines trace, and what they carry.
    Implied {
        /// A protocol file for its flits.
        protocol: Option<&'a Path>,
    },
}

/// How a whole trace went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The scoreboard's verdict.
    pub verdict: Verdict,
    /// One more than the number of the last cycle.
    pub cycles: u64,
}

/// Checks the trace at `path`, which may be a pipe unless it is an FST. See [`compare`].
pub fn compare_file(
    path: &Path,
    setup: Setup,
    report: impl FnMut(Located),
) -> Result<Summary, Error> {
    let name = path.to_string_lossy();
    let file =
        File::open(path).map_err(|error| Error::unreadable(Spot::Whole, &error).in_file(&name))?;
    compare(&name, file, setup, report)
}

/// Checks `trace`, which messages call `name`, and calls `report` with each finding that the
/// scoreboard lists. The kind of trace is told by its first bytes. Only an FST is sought in.
///
/// # Errors
///
/// If the trace is damaged or unfinished, or does not fit the bench. Findings before that place
/// have been reported.
pub fn compare(
    name: &str,
    trace: impl Read + Seek,
    setup: Setup,
    mut report: impl FnMut(Located),
) -> Result<Summary, Error> {
    let (verdict, cycles) = read(trace, setup, &mut report).map_err(|error| error.in_file(name))?;
    Ok(Summary { verdict, cycles })
}

fn read(
    mut trace: impl Read + Seek,
    setup: Setup,
    report: &mut dyn FnMut(Located),
) -> Result<(Verdict, u64), Error> {
    let mut start = Vec::new();
    let sniffed = trace.by_ref().take(9).read_to_end(&mut start);
    sniffed.map_err(|error| Error::unreadable(Spot::Whole, &error))?;
    let bench = || match setup {
        Setup::Bench(bench) => Ok(bench),
        Setup::Implied { .. } => {
            let remedy = "give one with --bench; it names the clock and the signals of each port";
            Err(Error::at(Spot::Whole, "a waveform needs a bench file", remedy))
        }
    };
    if fst::is_fst(&start) {
        let bench = bench()?;
        let (fst, catalog) = Fst::open(Box::new(trace))?;
        let mut sampler = Sampler::new(bench, &catalog, Judge::new(bench, report))?;
        let reading = fst.play(&mut sampler);
        return sampler.finish(reading);
    }
    let is_packed = start.starts_with(&[0x1f, 0x8b]);
    let mut bytes: Box<dyn Read> = Box::new(io::Cursor::new(start).chain(trace));
    if is_packed {
        bytes = Box::new(flate2::read::MultiGzDecoder::new(bytes));
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut lines = Lines::new(BufReader::with_capacity(1 << 16, text));
    if !lines.advance()? {
        return Err(Error::at(Spot::Whole, "the file is empty", UNFINISHED));
    }
    match lines.line().trim_ascii() {
        [b'{', ..] => jsonl::compare(lines, setup, report),
        [b'$', ..] => {
            let bench = bench()?;
            let (vcd, catalog) = Vcd::open(lines)?;
            let mut sampler = Sampler::new(bench, &catalog, Judge::new(bench, report))?;
            let reading = vcd.play(&mut sampler);
            sampler.finish(reading)
        }
        line => Err(lines.error(
            format!("{} starts no JSON Lines, VCD or FST", quoted(line)),
            "JSON Lines starts with {\"format\": 1}, and a VCD with a `$` keyword",
        )),
    }
}
