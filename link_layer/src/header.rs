//! Where each field lies in a header and in an address-extension flit. See `docs/link-protocol.md`.
//!
//! A header is a `u128` that goes on the wire most significant bit first.

/// A run of bits in a flit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the protocol document.
    pub name: &'static str,
    /// The number of its lowest bit.
    pub low: u32,
    /// Its number of bits.
    pub width: u32,
}

impl Field {
    /// The largest value that it holds.
    pub const fn max(self) -> u64 {
        (1 << self.width) - 1
    }

    /// Its value in `flit`.
    #[inline]
    pub fn get(self, flit: u128) -> u64 {
        (flit >> self.low) as u64 & self.max()
    }

    /// A flit that holds the low bits of `value` here and zeros elsewhere.
    #[inline]
    pub fn put(self, value: impl Into<u64>) -> u128 {
        u128::from(value.into() & self.max()) << self.low
    }
}

macro_rules! fields {
    ($(#[doc = $about:literal] $list:ident { $($(#[doc = $doc:literal])+ $field:ident $name:literal $high:literal : $low:literal;)+ })+) => {$(
        $($(#[doc = $doc])+
        pub const $field: Field = Field { name: $name, low: $low, width: $high - $low + 1 };)+
        #[doc = $about]
        pub const $list: &[Field] = &[$($field),+];
    )+};
}

fields! {
    /// The fields of a packet's header, in wire order.
    HEADER {
        /// What the header starts.
        OPCODE "opcode" 127:123;
        /// The sending endpoint.
        SOURCE "source" 122:111;
        /// The receiving endpoint or multicast group.
        DESTINATION "destination" 110:99;
        /// The requester's name for the transfer.
        TAG "tag" 98:89;
        /// Bits 35 to 4 of the address.
        ADDRESS "address" 88:57;
        /// A byte-enable flit follows the extensions.
        MASKED "masked" 56:56;
        /// The reverse direction's channel that `credits` is about.
        CREDIT_VC "credit_vc" 55:53;
        /// The low bits of the number of credits ever returned on that channel.
        CREDITS "credits" 52:45;
        /// The sequence number of the next packet expected in the reverse direction.
        ACK "ack" 44:35;
        /// The 16-byte units carried or asked for, or the stores acknowledged.
        LENGTH "length" 34:30;
        /// The number of extension flits that follow.
        EXTENSIONS "extensions" 29:28;
        /// The packet's virtual channel.
        VC "vc" 27:25;
        /// Covers the previous packet's payload and the bits above.
        CRC "crc" 24:0;
    }
    /// The fields that replace `source` to `address` in an idle or control header.
    CONTROL {
        /// A fixed pattern that a receiver without framing hunts for.
        SIGNATURE "signature" 122:89;
        /// In an idle header the whole credit count, and in a replay start the sequence number.
        VALUE "value" 88:57;
    }
    /// The fields of the first extension flit. Its other bits, and any later extensions, are zero.
    EXTENSION {
        /// Bits 63 to 36 of the address.
        ADDRESS_HIGH "address_high" 127:100;
        /// The element format of a reduction or an atomic.
        ELEMENT "element" 99:96;
        /// Its operation.
        OPERATION "operation" 95:92;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CRC_BITS, MAX_NODES, MAX_VCS, NEAR_ADDRESSES, TAGS, UNIT_BYTES};

    #[test]
    fn the_header_has_83_transaction_20_link_and_25_crc_bits() {
        let mut next = 128;
        for field in HEADER {
            assert_eq!(field.low + field.width, next, "{}", field.name);
            next = field.low;
        }
        assert_eq!(
            (next, 128 - CREDITS.low, CREDITS.low - VC.low, CRC.width),
            (0, 83, 20, CRC_BITS)
        );
    }

    #[test]
    fn the_limits_match_the_fields() {
        let values = |field: Field| field.max() as usize + 1;
        assert_eq!(
            [SOURCE, DESTINATION, TAG, VC].map(values),
            [MAX_NODES, MAX_NODES, TAGS, MAX_VCS]
        );
        assert_eq!((ADDRESS.max() + 1) * UNIT_BYTES, NEAR_ADDRESSES);
    }
}
