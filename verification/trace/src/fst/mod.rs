//! Reads GTKWave's FST, one block of changes at a time and only the signals that are watched.
//!
//! The `fst-reader` crate, which wellen uses too, trusts a file's lengths and indices. On a damaged
//! file it panics or asks for any amount of memory, and neither can be caught in a program that
//! aborts on a panic. Here each is checked before it is used.

mod bytes;
mod changes;
mod hierarchy;

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::{Bytes, LARGEST_PART};
use changes::Changes;

use crate::error::{DAMAGED, Error, Spot, UNFINISHED};
use crate::waveform::{Catalog, Timescale, Watcher};

const HEADER: u8 = 0;
const BLACKOUT: u8 = 2;
const GEOMETRY: u8 = 3;
const WRAPPER: u8 = 254;
const SKIP: u8 = 255;

/// Whether a file starts with an FST's header, which is 329 bytes long, or is an FST packed whole.
pub(crate) fn is_fst(start: &[u8]) -> bool {
    matches!(start, [HEADER, 0, 0, 0, 0, 0, 0, 1, 0x49, ..] | [WRAPPER, 0, ..])
}

pub(crate) trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

struct Source<'a> {
    file: Box<dyn Seekable + 'a>,
    length: u64,
}

/// A type, a length of 8 bytes that counts itself, and a body.
struct Block {
    kind: u8,
    body: Range<u64>,
}

impl Block {
    fn damaged(&self, what: &str) -> Error {
        Error::at(Spot::Byte(self.body.start - 9), format!("the {what} cannot be decoded"), DAMAGED)
    }
}

impl<'a> Source<'a> {
    fn new(mut file: Box<dyn Seekable + 'a>) -> Result<Self, Error> {
        let length = file.seek(SeekFrom::End(0));
        Ok(Self { length: length.map_err(|error| Error::unreadable(Spot::Whole, &error))?, file })
    }

    fn read(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        let length = range.end.checked_sub(range.start)?;
        if range.end > self.length || length > LARGEST_PART {
            return None;
        }
        let mut bytes = vec![0; length as usize];
        self.file.seek(SeekFrom::Start(range.start)).ok()?;
        self.file.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    fn block(&mut self, at: u64) -> Result<Block, Error> {
        let unfinished = |problem: &str| Error::at(Spot::Byte(at), problem, UNFINISHED);
        let head = self.read(at..at + 9).unwrap_or_default();
        let mut head = Bytes(&head);
        let (kind, length) = (head.byte().zip(head.word()))
            .ok_or_else(|| unfinished("the file ends at the start of a block"))?;
        let left = self.length - at - 1;
        match length {
            0 => Err(unfinished("the file was not closed: this block has no length yet")),
            1..8 => Err(Error::at(Spot::Byte(at), "the block is too short", DAMAGED)),
            _ if length > left => {
                Err(unfinished(&format!("the file ends {left} bytes into a block of {length}")))
            }
            _ => Ok(Block { kind, body: at + 9..at + 1 + length }),
        }
    }

    /// The FST inside a wrapper block. It goes to a temporary file, since it may be of any size.
    fn unwrapped(mut self, block: &Block) -> Result<Self, Error> {
        let length = self.read(block.body.start..block.body.start + 8);
        let length = length.and_then(|length| Bytes(&length).word());
        let length = length.ok_or_else(|| block.damaged("packed file"))?;
        let unpacked = tempfile::tempfile().and_then(|mut file| {
            let packed = flate2::bufread::GzDecoder::new(BufReader::new(self.file));
            io::copy(&mut packed.take(length.saturating_add(1)), &mut file).map(|_| file)
        });
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        let source = Self::new(Box::new(unpacked.map_err(|error| match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof => block.damaged("packed file"),
            _ => Error::at(
                Spot::Whole,
                format!("cannot be unpacked to a temporary file: {error}"),
                format!("set TMPDIR to a folder with room for {length} bytes"),
            ),
        })?))?;
        (source.length == length).then_some(source).ok_or_else(|| block.damaged("packed file"))
    }
}

pub(crate) struct Fst<'a> {
    source: Source<'a>,
    blocks: Vec<Block>,
    widths: Vec<usize>,
    pauses: Vec<u64>,
}

/// The number of blocks of changes, and the timescale.
fn header(body: &[u8]) -> Option<(u64, Timescale)> {
    let mut body = Bytes(body);
    body.take(7 * 8)?;
    Some((body.word()?, Timescale::from_exponent(body.byte()?.cast_signed())?))
}

impl<'a> Fst<'a> {
    /// Checks that the file is whole, and reads the names of its signals.
    pub fn open(file: Box<dyn Seekable + 'a>) -> Result<(Self, Catalog), Error> {
        let mut source = Source::new(file)?;
        let mut first = source.block(0)?;
        if first.kind == WRAPPER {
            source = source.unwrapped(&first)?;
            first = source.block(0)?;
        }
        let body = source.read(first.body.clone()).filter(|_| first.kind == HEADER);
        let (promised, timescale) =
            body.and_then(|body| header(&body)).ok_or_else(|| first.damaged("header"))?;

        let (mut blocks, mut widths, mut names, mut pauses) = (Vec::new(), None, None, Vec::new());
        let mut at = first.body.end;
        while at < source.length {
            let block = source.block(at)?;
            at = block.body.end;
            let mut body = || source.read(block.body.clone());
            match block.kind {
                changes::PLAIN | changes::ALIASED | changes::ALIASED_SIGNED => blocks.push(block),
                hierarchy::GZIP | hierarchy::LZ4 | hierarchy::LZ4_TWICE => names = Some(block),
                GEOMETRY => {
                    let read = body().and_then(|body| hierarchy::widths(&body));
                    widths = Some(read.ok_or_else(|| block.damaged("table of widths"))?);
                }
                BLACKOUT => {
                    let read = body().and_then(|body| hierarchy::pauses(&body));
                    pauses = read.ok_or_else(|| block.damaged("table of `$dumpoff`s"))?;
                }
                SKIP => {}
                kind => return Err(block.damaged(&format!("block of unknown type {kind}"))),
            }
        }
        let unfinished = |problem: &str| Error::at(Spot::Byte(at), problem, UNFINISHED);
        let (widths, names) = (widths.zip(names))
            .ok_or_else(|| unfinished("the file ends before the names of its signals"))?;
        if blocks.len() as u64 != promised || promised == 0 {
            let found = blocks.len();
            return Err(unfinished(&format!(
                "the file has {found} blocks of changes, and its header counts {promised}"
            )));
        }
        let body = source.read(names.body.clone());
        let catalog = body.and_then(|body| hierarchy::catalog(names.kind, &body, &widths));
        let mut catalog = catalog.ok_or_else(|| names.damaged("table of names"))?;
        catalog.timescale = timescale;
        Ok((Self { source, blocks, widths, pauses }, catalog))
    }

    /// Tells `watcher` of every change of the signals that it watches.
    pub fn play<W: Watcher>(mut self, watcher: &mut W) -> Result<(), Error> {
        let (watched, mut now) = (watcher.watched(), 0);
        let mut pauses = self.pauses.iter().peekable();
        for (number, block) in self.blocks.iter().enumerate() {
            let damaged = || block.damaged("block of changes");
            let signals = self.widths.len();
            let changes = Changes::read(&mut self.source, block, signals, &watched, number == 0);
            let advance = |watcher: &mut W, time: u64| {
                if time < now {
                    return Err(damaged());
                }
                now = time;
                watcher.advance(time)?;
                while pauses.next_if(|&&pause| pause <= time).is_some() {
                    watcher.pause();
                }
                Ok(())
            };
            changes.ok_or_else(damaged)?.play(&self.widths, watcher, advance, damaged)?;
        }
        Ok(())
    }
}
