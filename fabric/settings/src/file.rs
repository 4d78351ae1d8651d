//! Reads a text file of bounded size, in the encodings that editors and shells produce.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::Refusal;

const LIMIT_MIB: usize = 16;
const LIMIT: usize = LIMIT_MIB << 20;

/// `format` is what the file should be, for the remedies.
pub(crate) fn read(path: &Path, format: &str) -> Result<String, Refusal> {
    if path.is_dir() {
        return Err(Refusal::new("is a folder", format!("name a {format} file inside it")));
    }
    // The size on disk means nothing for a pipe or a device, so the read itself is bounded.
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|f| f.take(LIMIT as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Refusal::new("no such file", "check the path and its spelling"),
        _ => Refusal::new(format!("cannot be read: {error}"), "check the path and its permissions"),
    })?;
    check_size(bytes.len())?;
    decode(&bytes)
        .map_err(|problem| Refusal::new(problem, format!("name a {format} file, saved as UTF-8")))
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Refusal> {
    if bytes > LIMIT {
        let problem = format!("is larger than the limit of {LIMIT_MIB} MiB");
        return Err(Refusal::new(problem, "check that this is the right file, or shorten it"));
    }
    Ok(())
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        _ if bytes.contains(&0) => Err("is a binary file, not text".into()),
        _ => str::from_utf8(bytes).map(String::from).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            format!("line {line} is not UTF-8 text")
        }),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|text| rest.is_empty() && !text.contains('\0'))
        .ok_or_else(|| "starts as UTF-16 but is not valid text".into())
}
