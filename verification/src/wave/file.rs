//! The two file formats, behind one face. Time is in femtoseconds, and nothing names the host or the day.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fst_writer::{
    FstBodyWriter, FstFileType, FstHeaderWriter, FstInfo, FstScopeType, FstSignalId, FstSignalType,
    FstVarDirection, FstVarType, FstWriteError,
};
use nvlsim_rtl_model::Time;

use super::timeline::Value;

/// The last number is the version of the signals' names and meanings.
const VERSION: &str = concat!("nvlsim ", env!("CARGO_PKG_VERSION"), ", waveform format 1");
const FEMTOSECONDS: i8 = -15;
/// An FST block is written once its changes take this much memory, and this much for each signal:
/// every block starts with all their values.
const BLOCK_BYTES: usize = 8 << 20;
const BLOCK_BYTES_PER_SIGNAL: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Fst,
    Vcd,
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "fst" => Some(Self::Fst),
            "vcd" => Some(Self::Vcd),
            _ => None,
        }
    }
}

enum Body {
    Fst(Box<FstBodyWriter<BufWriter<File>>>, Vec<FstSignalId>),
    Vcd(vcd::Writer<BufWriter<File>>, Vec<vcd::IdCode>),
}

pub(super) struct WaveFile {
    body: Body,
    /// Another handle of the same file, for its size.
    file: File,
    widths: Vec<u32>,
    /// The time of the last change.
    time: Option<Time>,
    /// A value's bits, as the digits `0`, `1` and `x`.
    digits: Vec<u8>,
}

/// A step of a walk through the hierarchy.
enum Step<'a> {
    Enter(&'a str),
    Signal(&'a str, u32),
    Leave,
}

/// Walks through `signals`, each a path with its width. Those of one scope must be together.
fn walk<'a, E>(
    signals: &'a [(String, u32)],
    mut visit: impl FnMut(Step<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let mut open: Vec<&str> = Vec::new();
    for (path, width) in signals {
        let mut scopes: Vec<&str> = path.split('.').collect();
        let name = scopes.pop().unwrap_or_default();
        let shared = open.iter().zip(&scopes).take_while(|(a, b)| a == b).count();
        open[shared..].iter().try_for_each(|_| visit(Step::Leave))?;
        scopes[shared..].iter().try_for_each(|scope| visit(Step::Enter(scope)))?;
        visit(Step::Signal(name, *width))?;
        open = scopes;
    }
    open.iter().try_for_each(|_| visit(Step::Leave))
}

fn fst_body(out: BufWriter<File>, signals: &[(String, u32)]) -> Result<Body, FstWriteError> {
    let info = FstInfo {
        start_time: 0,
        timescale_exponent: FEMTOSECONDS,
        version: VERSION.to_owned(),
        date: "none".to_owned(),
        file_type: FstFileType::Verilog,
    };
    let (mut header, mut ids) = (FstHeaderWriter::new(out, &info)?, Vec::new());
    walk(signals, |step| match step {
        Step::Enter(name) => header.scope(name, "", FstScopeType::Module),
        Step::Leave => header.up_scope(),
        Step::Signal(name, width) => {
            let bits = FstSignalType::bit_vec(width);
            let id = header.var(name, bits, FstVarType::Wire, FstVarDirection::Implicit, None);
            id.map(|id| ids.push(id))
        }
    })?;
    Ok(Body::Fst(Box::new(header.finish()?), ids))
}

fn vcd_body(out: BufWriter<File>, signals: &[(String, u32)]) -> io::Result<Body> {
    let (mut writer, mut ids) = (vcd::Writer::new(out), Vec::new());
    writer.version(VERSION)?;
    writer.timescale(1, vcd::TimescaleUnit::FS)?;
    walk(signals, |step| match step {
        Step::Enter(name) => writer.add_module(name),
        Step::Leave => writer.upscope(),
        Step::Signal(name, width) => writer.add_wire(width, name).map(|id| ids.push(id)),
    })?;
    writer.enddefinitions()?;
    writer.flush()?;
    Ok(Body::Vcd(writer, ids))
}

fn cause(error: FstWriteError) -> io::Error {
    match error {
        FstWriteError::Io(error) => error,
        other => io::Error::other(other),
    }
}

impl WaveFile {
    /// Creates the file and writes its hierarchy. Signals are numbered by their places in `signals`.
    pub(super) fn create(
        path: &Path,
        format: Format,
        signals: &[(String, u32)],
    ) -> io::Result<Self> {
        let file = File::create(path)?;
        let out = BufWriter::with_capacity(1 << 16, file.try_clone()?);
        let body = match format {
            Format::Fst => fst_body(out, signals).map_err(cause)?,
            Format::Vcd => vcd_body(out, signals)?,
        };
        let widths = signals.iter().map(|&(_, width)| width).collect();
        Ok(Self { body, file, widths, time: None, digits: Vec::new() })
    }

    /// How much has been written.
    pub(super) fn bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    fn go_to(&mut self, time: Time) -> io::Result<()> {
        if self.time.replace(time) == Some(time) {
            return Ok(());
        }
        match &mut self.body {
            Body::Fst(writer, ids) => {
                // The writer allows a flush only just before a new time.
                if writer.size() >= BLOCK_BYTES + ids.len() * BLOCK_BYTES_PER_SIGNAL {
                    writer.flush().map_err(cause)?;
                }
                writer.time_change(time.as_fs()).map_err(cause)
            }
            Body::Vcd(writer, _) => writer.timestamp(time.as_fs()),
        }
    }

    /// Writes a change. Times must not fall.
    pub(super) fn change(&mut self, time: Time, signal: usize, value: &Value) -> io::Result<()> {
        self.go_to(time)?;
        let (digits, width) = (&mut self.digits, self.widths[signal]);
        digits.clear();
        let mut spell = |number: u64, bits: u32| {
            digits.extend((0..bits).rev().map(|bit| b'0' + (number.unbounded_shr(bit) & 1) as u8));
        };
        match value {
            Value::Unknown => digits.resize(width as usize, b'x'),
            Value::Number(number) => spell(*number, width),
            Value::Bytes(bytes) => bytes.iter().for_each(|&byte| spell(byte.into(), u8::BITS)),
        }
        match &mut self.body {
            Body::Fst(writer, ids) => writer.signal_change(ids[signal], digits).map_err(cause),
            Body::Vcd(writer, ids) if width == 1 => {
                writer.change_scalar(ids[signal], digits[0] == b'1')
            }
            Body::Vcd(writer, ids) => {
                // The writer's own vectors are formatted bit by bit, which is many times slower.
                let first = digits.iter().position(|&it| it != b'0').unwrap_or(digits.len() - 1);
                let out = writer.writer();
                out.write_all(b"b")?;
                out.write_all(&digits[first..])?;
                writeln!(out, " {}", ids[signal])
            }
        }
    }

    /// Ends the file at `end`, which is after time zero and after every change.
    pub(super) fn finish(self, end: Time) -> io::Result<()> {
        match self.body {
            Body::Fst(mut writer, _) => {
                writer.time_change(end.as_fs()).map_err(cause)?;
                writer.finish().map_err(cause)?.flush()
            }
            Body::Vcd(mut writer, _) => {
                writer.timestamp(end.as_fs())?;
                writer.flush()
            }
        }
    }
}
