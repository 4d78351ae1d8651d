//! A packet's data: one allocation, behind a pointer of one word.

use std::fmt;

use triomphe::ThinArc;

/// The bytes that a packet carries. Copies in replay buffers and multicast branches share them.
// The header is the byte enables, or zero. As bytes, they ask for no padding.
#[derive(Clone, PartialEq, Eq)]
pub struct Payload(ThinArc<[u8; 16], u8>);

impl Payload {
    /// `enables` are given for a store with holes, and bit `n` enables byte `n`.
    #[inline]
    pub(super) fn new(bytes: &[u8], enables: Option<u128>) -> Self {
        Self(ThinArc::from_header_and_slice(enables.unwrap_or(0).to_le_bytes(), bytes))
    }

    /// The bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0.slice
    }

    #[inline]
    pub(super) fn enables(&self) -> Option<u128> {
        Some(u128::from_le_bytes(self.0.header.header)).filter(|&enables| enables != 0)
    }
}

impl From<&[u8]> for Payload {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self::new(bytes, None)
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(&bytes, None)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Payload").field(&self.bytes()).field(&self.enables()).finish()
    }
}
