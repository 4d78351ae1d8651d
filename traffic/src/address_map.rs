//! The fabric's address space: a window onto each GPU, and one onto each multicast group.
//!
//! This is the remapping that an NVSwitch does at ingress. Address bits 51 to 39 choose an entry,
//! which checks the bounds and gives the target and its physical address.

use std::fmt;

use nvlsim_link_layer::MAX_NODES;

use crate::{FLAGS, Peer};

/// The size of a window.
pub const WINDOW_BYTES: u64 = 512 << 30;
/// A window starts at this physical address, past the synchronisation flags.
const PHYSICAL_BASE: u64 = FLAGS.end;

/// Window `n` belongs to GPU `n`, and window `4096 + n` to group `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressMap {
    gpus: u16,
    groups: u16,
}

/// A place in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Whose window.
    pub peer: Peer,
    /// How far into it.
    pub offset: u64,
}

/// Why an access has no place in the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unmapped {
    /// The window belongs to no GPU or group of this fabric.
    NoWindow,
    /// The access reaches past the end of its window.
    OutOfBounds,
}

impl AddressMap {
    /// The map of a fabric with this many GPUs and groups.
    pub fn new(gpus: u16, groups: u16) -> Self {
        Self { gpus, groups }
    }

    /// Where `bytes` at the fabric address `address` lie.
    pub fn translate(&self, address: u64, bytes: u64) -> Result<Location, Unmapped> {
        let (window, offset) = (address / WINDOW_BYTES, address % WINDOW_BYTES);
        let peer = match window.checked_sub(MAX_NODES as u64) {
            None if window < self.gpus.into() => Peer::Gpu(window as u16),
            Some(group) if group < self.groups.into() => Peer::Group(group as u16),
            _ => return Err(Unmapped::NoWindow),
        };
        let is_inside = bytes <= WINDOW_BYTES - offset;
        is_inside.then_some(Location { peer, offset }).ok_or(Unmapped::OutOfBounds)
    }

    /// The fabric address that `text` spells: a number, `gpu1+0x100` or `group0+64`.
    pub fn parse(text: &str) -> Option<u64> {
        let text = text.to_ascii_lowercase().replace(|c: char| c == '_' || c.is_whitespace(), "");
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        let (window, offset) = text.split_once('+').unwrap_or((&text, "0"));
        let (first, index) = match (window.strip_prefix("gpu"), window.strip_prefix("group")) {
            (Some(gpu), _) => (0, gpu),
            (_, Some(group)) => (MAX_NODES as u64, group),
            _ => return number(&text),
        };
        let index = index.parse().ok().filter(|&index: &u64| index < MAX_NODES as u64)?;
        let offset = number(offset).filter(|&offset| offset < WINDOW_BYTES)?;
        Some((first + index) * WINDOW_BYTES + offset)
    }
}

impl Location {
    /// The address in its GPU's memory, which is the one that packets carry.
    pub fn physical(&self) -> u64 {
        PHYSICAL_BASE + self.offset
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.peer {
            Peer::Gpu(gpu) => write!(f, "gpu{gpu}+{:#x}", self.offset),
            Peer::Group(group) => write!(f, "group{group}+{:#x}", self.offset),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_lead_to_the_same_windows_and_no_further() {
        let find = |text, bytes| {
            let location = AddressMap::new(2, 1).translate(AddressMap::parse(text)?, bytes);
            Some(location.map(|location| location.to_string()))
        };
        assert_eq!(find("0x80_0000_0100", 4), Some(Ok("gpu1+0x100".into())));
        assert_eq!(find("GPU1 + 256", 4), Some(Ok("gpu1+0x100".into())));
        assert_eq!(find("0x8000000000040", 4), Some(Ok("group0+0x40".into())));
        assert_eq!(find("gpu0+0x7ffffffffc", 4), Some(Ok("gpu0+0x7ffffffffc".into())));
        assert_eq!(find("gpu0+0x7ffffffffc", 5), Some(Err(Unmapped::OutOfBounds)));
        assert_eq!(
            [find("gpu2", 1), find("group1", 1)],
            [const { Some(Err(Unmapped::NoWindow)) }; 2]
        );
        assert_eq!([find("gpu0+0x8000000000", 1), find("gpu4096", 1)], [None, None]);
    }
}
