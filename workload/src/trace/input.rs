//! A file's bytes, unpacked, hashed and held to the limits as they stream by.

use std::cell::{Cell, RefCell};
use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use twox_hash::XxHash3_128;

use super::{Error, Format};

const MAX_BYTES: u64 = 4 << 30;
/// The longest stretch without a record.
pub(super) const MAX_GAP: u64 = 32 << 20;
/// Deflate packs a text that only repeats itself tighter than this, and real traces far less.
const MAX_RATIO: u64 = 150;
/// A file may unpack to this much at any ratio.
const ANY_RATIO_BYTES: u64 = 64 << 20;
const GZIP: &[u8] = b"\x1f\x8b";

pub(super) type Input<'a> = BufReader<Box<dyn Read + 'a>>;

/// Counts the bytes of all of a trace's files.
#[derive(Default)]
pub(super) struct Meter {
    total: Cell<u64>,
    /// Of the present file.
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    /// Since the last record.
    gap: Cell<u64>,
    hasher: RefCell<XxHash3_128>,
}

impl Meter {
    /// The contents of `file`, in UTF-8 if `format` is text.
    pub fn open<'a>(&'a self, file: impl Read + 'a, format: Format) -> Result<Input<'a>, Error> {
        self.hash(&self.total.get().to_le_bytes());
        [&self.packed, &self.unpacked, &self.gap].iter().for_each(|count| count.set(0));
        let (head, file) = peek(Watched(file, |bytes: &[u8]| self.count_packed(bytes)))?;
        let file: Box<dyn Read> = if head.starts_with(GZIP) {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let (head, file) = peek(Watched(file, |bytes: &[u8]| self.count_unpacked(bytes)))?;
        check_head(&head, format)?;
        let mut text = DecodeReaderBytesBuilder::new();
        text.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
        let file: Box<dyn Read> =
            if format == Format::Chakra { Box::new(file) } else { Box::new(text.build(file)) };
        Ok(BufReader::with_capacity(1 << 16, file))
    }

    /// Tells it that the reader has found a record.
    pub fn record(&self) {
        self.gap.set(0);
    }

    pub fn hash(&self, bytes: &[u8]) {
        self.hasher.borrow_mut().write(bytes);
    }

    pub fn digest(&self) -> u128 {
        self.hasher.borrow().finish_128()
    }

    fn count_packed(&self, bytes: &[u8]) -> Result<(), Error> {
        self.packed.update(|count| count + bytes.len() as u64);
        // Empty blocks unpack to nothing for ever.
        if self.packed.get() > 2 * self.unpacked.get() + MAX_GAP {
            return Err(Error::new("unpacks to nothing", "check that this is the right file"));
        }
        Ok(())
    }

    fn count_unpacked(&self, bytes: &[u8]) -> Result<(), Error> {
        self.hash(bytes);
        for count in [&self.total, &self.unpacked, &self.gap] {
            count.update(|count| count + bytes.len() as u64);
        }
        if self.gap.get() > MAX_GAP {
            let problem = format!("has over {} MiB without a record of a trace", MAX_GAP >> 20);
            let remedy = "check that this is the right file; shorten a log with `grep 'NCCL INFO'`";
            return Err(Error::new(problem, remedy));
        }
        if self.unpacked.get() > ANY_RATIO_BYTES.max(MAX_RATIO * self.packed.get()) {
            let problem = format!("unpacks to over {MAX_RATIO} times its size");
            return Err(Error::new(problem, "if it really is a trace, unpack it with `gunzip`"));
        }
        check_size(self.total.get())
    }
}

pub(super) fn check_size(bytes: u64) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        let problem = "the trace is larger than the limit of 4 GiB after unpacking";
        return Err(Error::new(problem, "record fewer steps, or name one rank's file"));
    }
    Ok(())
}

/// A reader that shows its bytes to a function, which may refuse them.
struct Watched<R, F>(R, F);

impl<R: Read, F: Fn(&[u8]) -> Result<(), Error>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(&buffer[..count]).map_err(io::Error::other)?;
        Ok(count)
    }
}

/// The first bytes of `file`, and the whole of it.
fn peek(mut file: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    file.by_ref().take(512).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(file)))
}

/// Refuses a file whose first bytes show that it is something else.
fn check_head(head: &[u8], format: Format) -> Result<(), Error> {
    let packed: [(usize, &[u8], &str, &str); 7] = [
        (257, b"ustar", "is a tar archive", "tar -xf"),
        (0, b"PK\x03\x04", "is a zip archive", "unzip"),
        (0, b"7z\xbc\xaf", "is a 7z archive", "7z x"),
        (0, b"\xfd7zXZ", "is packed with xz", "unxz"),
        (0, b"\x28\xb5\x2f\xfd", "is packed with zstd", "unzstd"),
        (0, b"BZh", "is packed with bzip2", "bunzip2"),
        (0, GZIP, "is gzipped twice", "gunzip"),
    ];
    let has = |at: usize, magic: &[u8]| head.get(at..).is_some_and(|it| it.starts_with(magic));
    if let Some((.., problem, tool)) = packed.iter().find(|&&(at, magic, ..)| has(at, magic)) {
        let remedy = format!("unpack it with `{tool}`, and name the files that come out");
        return Err(Error::new(problem, remedy));
    }
    let is_utf16 = has(0, b"\xff\xfe") || has(0, b"\xfe\xff");
    // Tabs, line ends, backspaces, bells and colours are found in logs.
    let is_binary = |bytes: &[u8]| !is_utf16 && bytes.iter().any(|it| matches!(it, 0..7 | 14..27));
    let text = String::from_utf8_lossy(head);
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let found = if head.is_empty() {
        return Err(Error::new("is empty", "record the trace again"));
    } else if head.iter().all(|&byte| byte == 0) && head.len() > 1 {
        return Err(Error::new("starts with nothing but zeros", "name a trace"));
    } else if has(0, b"version https://git-lfs") {
        return Err(Error::new("is a Git LFS pointer", "fetch the trace with `git lfs pull`"));
    } else if is_binary(if format == Format::Chakra { head } else { &head[..head.len().min(64)] }) {
        Format::Chakra
    } else if says(&["NCCL INFO", "NCCL version"]) && !says(&["\"traceEvents\""]) {
        Format::NcclLog
    } else if says(&["\"schemaVersion\"", "\"traceEvents\""]) {
        Format::PyTorch
    } else if format == Format::Chakra {
        let remedy = "name `.et` files, which `chakra_converter` makes from JSON and text; for a \
                      profile or a log, use the kind \"pytorch\" or \"nccl-log\"";
        return Err(Error::new("is text, and a Chakra trace is binary", remedy));
    } else {
        format
    };
    let problem = match found {
        _ if found == format => return Ok(()),
        Format::Chakra => "is binary, and not text",
        Format::PyTorch => "looks like the JSON of PyTorch's profiler",
        Format::NcclLog => "looks like a log of NCCL",
    };
    let condition = if found == Format::Chakra { "if it is a Chakra trace, " } else { "" };
    Err(Error::new(problem, format!("{condition}set `workload.kind = \"{}\"`", found.name())))
}
