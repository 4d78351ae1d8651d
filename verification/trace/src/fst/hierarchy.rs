//! The blocks of an FST that describe its signals.

use super::bytes::{self, Bytes};
use crate::waveform::Catalog;

pub(super) const GZIP: u8 = 4;
pub(super) const LZ4: u8 = 6;
pub(super) const LZ4_TWICE: u8 = 7;

/// The geometry block: how many bytes each signal has in a block's first values.
pub(super) fn widths(block: &[u8]) -> Option<Vec<usize>> {
    let mut block = Bytes(block);
    let (length, signals) = (block.word()?, block.word()?);
    let table = bytes::table(block.0.to_vec(), length)?;
    let mut table = Bytes(&table);
    let widths = (0..signals).map(|_| match u32::try_from(table.varint()?).ok()? {
        0 => Some(size_of::<f64>()),
        u32::MAX => Some(0),
        width => Some(width as usize),
    });
    widths.collect::<Option<_>>().filter(|_| table.0.is_empty())
}

/// The blackout block: when dumping was turned off.
pub(super) fn pauses(block: &[u8]) -> Option<Vec<u64>> {
    let (mut block, mut time, mut pauses) = (Bytes(block), 0_u64, Vec::new());
    for _ in 0..block.varint()? {
        let is_on = block.byte()? != 0;
        time = time.checked_add(block.varint()?)?;
        pauses.extend((!is_on).then_some(time));
    }
    Some(pauses)
}

/// The hierarchy block of type `kind`: the names.
pub(super) fn catalog(kind: u8, block: &[u8], widths: &[usize]) -> Option<Catalog> {
    let mut block = Bytes(block);
    let length = block.word()?;
    let entries = match kind {
        GZIP => bytes::gzip(block.0, length)?,
        LZ4 => bytes::lz4(block.0, length)?,
        _ => {
            let between = block.varint()?;
            bytes::lz4(&bytes::lz4(block.0, between)?, length)?
        }
    };
    let (mut entries, mut catalog, mut signals) = (Bytes(&entries), Catalog::default(), 0);
    while let Some(entry) = entries.byte() {
        match entry {
            // A variable of some type: direction, name, width, and the signal that it is an alias of.
            0..=29 => {
                let (_, name, width) = (entries.byte()?, entries.string()?, entries.varint()?);
                let alias = usize::try_from(entries.varint()?).ok()?;
                signals += usize::from(alias == 0);
                let signal = if alias == 0 { signals } else { alias } - 1;
                // Reals, ports of an extended VCD, and strings.
                let has_bits = !matches!(entry, 3 | 4 | 18 | 20 | 21 | 29);
                let stored = *widths.get(signal)?;
                if has_bits && stored as u64 != width {
                    return None;
                }
                let name = String::from_utf8_lossy(name);
                catalog.declare(&name, signal, if has_bits { stored } else { 0 });
            }
            // An attribute: type, subtype, name and argument; and its end.
            252 => _ = (entries.take(2)?, entries.string()?, entries.varint()?),
            253 => {}
            // A scope: type, name and module; and its end.
            254 => {
                let (_, name, _) = (entries.byte()?, entries.string()?, entries.string()?);
                catalog.enter(&String::from_utf8_lossy(name));
            }
            255 => catalog.leave()?,
            _ => return None,
        }
    }
    (signals == widths.len()).then_some(catalog)
}
