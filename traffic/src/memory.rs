//! A GPU's sparse memory, and the map of what lives where in it.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

/// Synchronisation flags, 16 bytes apart. They hold real values even in a run without data.
pub const FLAGS: Range<u64> = 0..1 << 24;
/// The buffers through which GPUs pass data that a flag announces.
pub const STAGING: Range<u64> = FLAGS.end..3 << 30;
/// The buffers for data that carries its own flags. A worker can wait for their bytes to arrive.
/// A move that loads from one leaves it empty, once the move can no longer be made again.
pub const MAILBOXES: Range<u64> = STAGING.end..4 << 30;
/// A collective's result. It starts low so that stores to it need no address extension.
pub const OUTPUT: Range<u64> = MAILBOXES.end..1 << 37;
/// A collective's operand.
pub const INPUT: Range<u64> = OUTPUT.end..1 << 38;

const PAGE_BYTES: usize = 4096;

/// Fills a buffer with the bytes from an offset on. It stands for data that is never stored.
pub type Contents = Arc<dyn Fn(u64, &mut [u8]) + Send + Sync>;

/// A 64-bit address space in which only written pages take room.
///
/// Unwritten bytes read as zero, except in regions that were given [`Contents`].
#[derive(Default)]
pub struct Memory {
    pages: HashMap<u64, Box<[u8; PAGE_BYTES]>>,
    backing: Vec<(Range<u64>, Contents)>,
}

impl Memory {
    /// A memory whose [`INPUT`] region holds `contents`.
    pub fn with_input(contents: Contents) -> Self {
        Self { pages: HashMap::new(), backing: vec![(INPUT, contents)] }
    }

    /// Lets `region`, which is whole pages of 4 KiB, hold `contents` until it is written.
    pub fn back(&mut self, region: Range<u64>, contents: Contents) {
        self.backing.push((region, contents));
    }

    /// Copies the bytes at `address` into `bytes`.
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        for (page, offset, part) in pieces(address, bytes.len()) {
            let part = &mut bytes[part];
            match self.pages.get(&page) {
                Some(stored) => part.copy_from_slice(&stored[offset..][..part.len()]),
                None => unwritten(&self.backing, page, offset, part),
            }
        }
    }

    /// The `length` bytes at `address`.
    pub fn load(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes);
        bytes
    }

    /// Stores `bytes` at `address`.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        for (page, offset, part) in pieces(address, bytes.len()) {
            let stored = self.pages.entry(page).or_insert_with(|| {
                let mut fresh = Box::new([0; PAGE_BYTES]);
                unwritten(&self.backing, page, 0, &mut fresh[..]);
                fresh
            });
            stored[offset..][..part.len()].copy_from_slice(&bytes[part]);
        }
    }

    /// Takes out `region`, which is whole pages. Returns a memory with what was written there, at `to`.
    pub(crate) fn cut(&mut self, region: &Range<u64>, to: u64) -> Self {
        let [first, end, to] = [region.start, region.end, to].map(|it| it / PAGE_BYTES as u64);
        self.backing.retain(|(backed, _)| backed != region);
        let pages = self.pages.extract_if(|page, _| (first..end).contains(page));
        let pages = pages.map(|(page, bytes)| (page - first + to, bytes));
        Self { pages: pages.collect(), backing: Vec::new() }
    }

    /// Zeroes `length` bytes, and frees the pages that then hold nothing. The bytes must not have
    /// been given [`Contents`].
    pub(crate) fn clear(&mut self, address: u64, length: usize) {
        for (page, offset, part) in pieces(address, length) {
            let Some(stored) = self.pages.get_mut(&page) else { continue };
            stored[offset..][..part.len()].fill(0);
            if **stored == [0; PAGE_BYTES] {
                self.pages.remove(&page);
            }
        }
    }
}

fn unwritten(backing: &[(Range<u64>, Contents)], page: u64, offset: usize, bytes: &mut [u8]) {
    let address = page * PAGE_BYTES as u64 + offset as u64;
    match backing.iter().find(|(region, _)| region.contains(&address)) {
        Some((region, contents)) => contents(address - region.start, bytes),
        None => bytes.fill(0),
    }
}

/// Splits an access at page boundaries: the page, the offset in it, and the part of the access.
fn pieces(address: u64, length: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done as u64);
        let offset = (at % PAGE_BYTES as u64) as usize;
        let part = done..length.min(done + PAGE_BYTES - offset);
        done = part.end;
        (!part.is_empty()).then_some((at / PAGE_BYTES as u64, offset, part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_across_4_gib_aliases_nothing() {
        let mut memory = Memory::default();
        memory.write((1 << 32) - 3, &[1, 2, 3, 4, 5, 6]);
        assert_eq!(memory.load((1 << 32) - 4, 8), [0, 1, 2, 3, 4, 5, 6, 0]);
        assert_eq!(memory.load(0, 4), [0; 4]);
        assert_eq!(memory.pages.len(), 2);
    }

    #[test]
    fn a_page_is_freed_when_the_last_of_it_is_cleared() {
        let mut memory = Memory::default();
        memory.write(4094, &[1, 2, 3, 4]);
        memory.clear(4095, 2);
        assert_eq!((memory.load(4094, 4), memory.pages.len()), (vec![1, 0, 0, 4], 2));
        memory.clear(4097, 9000);
        assert_eq!((memory.load(4094, 4), memory.pages.len()), (vec![1, 0, 0, 0], 1));
    }

    #[test]
    fn the_input_shows_through_until_it_is_overwritten() {
        let mut memory = Memory::with_input(Arc::new(|offset, bytes| {
            (offset..).zip(bytes).for_each(|(offset, byte)| *byte = offset as u8);
        }));
        assert_eq!(memory.load(INPUT.start - 1, 4), [0, 0, 1, 2]);
        memory.write(INPUT.start + 4097, &[99]);
        assert_eq!(memory.load(INPUT.start + 4095, 4), [255, 0, 99, 2]);
    }
}
