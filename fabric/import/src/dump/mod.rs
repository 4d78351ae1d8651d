//! Finds the dumps in a paste. Each format's reader passes over the lines that are not its own.

mod columns;
pub(crate) mod matrix;
pub(crate) mod status;
pub(crate) mod xml;

use crate::{Error, MAX_GPUS, text};

/// A row of the widest matrix, after a launcher's prefix.
const MAX_WORDS: usize = MAX_GPUS + 64;
/// Of each format.
const MAX_DUMPS: usize = 1024;

/// A dump, and the line on which it starts.
pub(crate) struct Found<T> {
    pub(crate) line: usize,
    pub(crate) dump: T,
}

/// Everything in a paste. There is at least one matrix, status or XML.
pub(crate) struct Dumps {
    pub(crate) matrices: Vec<Found<matrix::Matrix>>,
    pub(crate) statuses: Vec<Found<status::Status>>,
    pub(crate) xmls: Vec<Found<xml::System>>,
    /// Lists of GPUs without their links, as `nvidia-smi -L` prints them.
    pub(crate) lists: Vec<Found<status::Status>>,
    pub(crate) has_mig: bool,
}

const WANTED: &str = "give what `nvidia-smi topo -m` or `nvidia-smi nvlink -s` prints, \
                      or the file that NCCL_TOPO_DUMP_FILE names";

pub(crate) fn find(bytes: &[u8]) -> Result<Dumps, Error> {
    let (mut matrices, mut statuses) = (matrix::Reader::default(), status::Reader::default());
    let (mut plain, mut has_mig) = (String::new(), false);
    for (number, line) in text::lines(&text::decode(bytes)) {
        let words: Vec<&str> = text::words(&line).take(MAX_WORDS).collect();
        matrices.take(number, &words)?;
        statuses.take(number, &words)?;
        has_mig |= words.contains(&"MIG") && words.contains(&"Device");
        plain.extend([&line, "\n"]);
    }
    let (matrices, near_miss) = matrices.finish()?;
    let [statuses, lists] = statuses.finish()?;
    let dumps = Dumps { matrices, statuses, xmls: xml::find(&plain)?, lists, has_mig };
    if !(dumps.matrices.is_empty() && dumps.statuses.is_empty() && dumps.xmls.is_empty()) {
        return Ok(dumps);
    }
    Err(near_miss.unwrap_or_else(|| match dumps.lists.first() {
        Some(list) => Error::at(list.line, "lists GPUs, but not the state of any NVLink", WANTED),
        None if plain.contains("<graphs") => {
            Error::new("is NCCL's graph of rings and trees, and not its topology", WANTED)
        }
        None if plain.trim().is_empty() => Error::new("is empty", WANTED),
        None => Error::new("holds no topology dump", WANTED),
    }))
}

fn add<T>(dumps: &mut Vec<Found<T>>, found: Found<T>) -> Result<(), Error> {
    if dumps.len() == MAX_DUMPS {
        let problem = format!("has more than the limit of {MAX_DUMPS} dumps");
        return Err(Error::at(found.line, problem, "keep those of one machine"));
    }
    dumps.push(found);
    Ok(())
}

fn too_many_gpus(line: usize) -> Error {
    let problem = format!("goes beyond the limit of {MAX_GPUS} GPUs");
    Error::at(line, problem, "check that this is the right file")
}

/// A number of digits alone. One that is too large for its type gives that type's largest.
fn digits(word: &str) -> Option<u16> {
    let is_number = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| word.parse().unwrap_or(u16::MAX))
}
