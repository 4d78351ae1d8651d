//! Traces of real programs, as graphs.
//!
//! A reader for each [`Format`] streams its files into one recording of what each rank did, in bounded
//! memory. [`Trace::graph`] then matches the ranks' records, or lets one rank's stand for all.

mod chakra;
mod error;
mod files;
mod input;
mod kineto;
mod nccl_log;
mod recording;
mod replay;

use std::io::Read;
use std::path::PathBuf;

pub use self::error::{Cause, Error};
use self::input::Meter;
use self::recording::Recording;
pub use self::replay::Replay;
use crate::Graph;

/// What wrote a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// MLCommons' execution traces, a file for each rank.
    Chakra,
    /// The JSON of PyTorch's profiler, Kineto, a file for each rank.
    PyTorch,
    /// What NCCL prints with `NCCL_DEBUG_SUBSYS=INIT,COLL`, in any number of files.
    NcclLog,
}

impl Format {
    /// Its name as a kind of workload.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chakra => "chakra",
            Self::PyTorch => "pytorch",
            Self::NcclLog => "nccl-log",
        }
    }
}

/// What each rank of a program did.
#[derive(Debug)]
pub struct Trace {
    recording: Recording,
    digest: u128,
}

impl Trace {
    /// Reads `files`, as [`Format::files`] finds them. `groups` is ASTRA-sim's file of process groups,
    /// which only a Chakra trace uses.
    pub fn read(
        format: Format,
        files: &[PathBuf],
        groups: Option<&PathBuf>,
    ) -> Result<Self, Error> {
        files::check_size(files)?;
        let groups = groups.map(|path| files::open(path).map_err(Error::of_groups)).transpose()?;
        Self::parse(format, files.iter().map(|path| files::open(path)), groups)
    }

    /// Reads files that are in memory, each with its name.
    pub fn from_bytes(
        format: Format,
        files: &[(&str, &[u8])],
        groups: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let files = files.iter().map(|&(name, bytes)| Ok((name.to_owned(), bytes)));
        Self::parse(format, files, groups.map(|bytes| ("groups".to_owned(), bytes)))
    }

    fn parse<R: Read>(
        format: Format,
        files: impl Iterator<Item = Result<(String, R), Error>>,
        groups: Option<(String, R)>,
    ) -> Result<Self, Error> {
        let (meter, mut recording) = (Meter::default(), Recording::new(format));
        let groups = groups.map(|(name, file)| {
            chakra::Groups::read(file, &meter).map_err(|error| error.within(&name).of_groups())
        });
        let (groups, mut log) = (groups.transpose()?, nccl_log::Log::default());
        for file in files {
            let (name, file) = file?;
            recording.files.push(name.clone());
            let read = meter.open(file, format).and_then(|input| match format {
                Format::Chakra => chakra::read(input, &meter, groups.as_ref(), &mut recording),
                Format::PyTorch => kineto::read(input, &meter, &mut recording),
                Format::NcclLog => log.read(input, &meter, &mut recording),
            });
            read.map_err(|error| error.within(&name))?;
        }
        if format == Format::NcclLog {
            log.finish(&mut recording)?;
        }
        recording.order_ranks()?;
        recording.ranks.iter().for_each(|rank| meter.hash(&rank.number().to_le_bytes()));
        Ok(Self { recording, digest: meter.digest() })
    }

    /// A hash of all that was read, after unpacking.
    pub fn digest(&self) -> u128 {
        self.digest
    }

    /// The graph of all ranks. It has no cycle.
    pub fn graph(&self, replay: &Replay) -> Result<Graph, Error> {
        replay::graph(&self.recording, replay)
    }
}
