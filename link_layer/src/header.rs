//! Where each field lies in a header and in an extension flit. See `docs/link-protocol.md`.
//!
//! A flit is a slice whose byte 0 is the top byte of the vector `[W-1:0]`.

/// The kinds of flit that have fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The header of a packet. Its `opcode`, `credit_vc`, `credits`, `ack` and `crc` are in every header.
    Header,
    /// An idle header, a replay request or a replay start.
    Control,
    /// The first extension flit.
    Extension,
}

impl Part {
    /// The name of its table in a protocol file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::Control => "control",
            Self::Extension => "extension",
        }
    }
}

/// A run of bits in a flit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the protocol document.
    pub name: &'static str,
    /// The kind of flit that has it.
    pub part: Part,
    /// The number of its lowest bit.
    pub low: u32,
    /// Its number of bits. A field of none is absent, and holds 0.
    pub width: u32,
}

impl Field {
    /// The largest value that it holds.
    pub const fn max(self) -> u64 {
        !u64::MAX.unbounded_shl(self.width)
    }

    /// Its key in a protocol file, such as `header.tag`.
    pub fn key(self) -> String {
        format!("{}.{}", self.part.name(), self.name)
    }

    /// Its value in `flit`, which must be whole.
    #[inline]
    pub fn get(self, flit: &[u8]) -> u64 {
        let words = flit.as_rchunks().1;
        let Some((at, shift)) = self.place(words.len()) else { return 0 };
        let mut value = u64::from_be_bytes(words[at]) >> shift;
        if shift + self.width > 64 {
            value |= u64::from_be_bytes(words[at - 1]) << (64 - shift);
        }
        value & self.mask()
    }

    /// Sets it to the low bits of `value` in `flit`, which must be whole.
    #[inline]
    pub fn put(self, flit: &mut [u8], value: impl Into<u64>) {
        let (words, value) = (flit.as_rchunks_mut().1, value.into());
        let Some((at, shift)) = self.place(words.len()) else { return };
        let mut merge = |at: usize, mask: u64, bits: u64| {
            words[at] = (u64::from_be_bytes(words[at]) & !mask | bits & mask).to_be_bytes();
        };
        merge(at, self.mask() << shift, value << shift);
        if shift + self.width > 64 {
            merge(at - 1, self.mask() >> (64 - shift), value >> (64 - shift));
        }
    }

    /// Unless it is absent, which of a flit's `words` of eight bytes has its lowest bit, and where.
    #[inline]
    fn place(self, words: usize) -> Option<(usize, u32)> {
        (self.width > 0).then(|| (words - 1 - self.low as usize / 64, self.low % 64))
    }

    /// Its [`max`](Self::max), if it is not absent.
    #[inline]
    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

#[inline]
pub(crate) fn word_at(flit: &[u8], at: usize) -> u128 {
    u128::from_be_bytes(*flit[at..].first_chunk().expect("a flit has at least 16 bytes"))
}

macro_rules! fields {
    ($($part:ident { $($(#[doc = $doc:literal])+ $field:ident $high:literal : $low:literal;)+ })+) => {
        /// Every field of a wire format. The default is that of `docs/link-protocol.md`.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Layout {
            $($($(#[doc = $doc])+ pub $field: Field,)+)+
        }

        impl Default for Layout {
            fn default() -> Self {
                Self {$($($field: Field {
                    name: stringify!($field),
                    part: Part::$part,
                    low: $low,
                    width: $high - $low + 1,
                },)+)+}
            }
        }

        impl Layout {
            /// Every field, the absent ones too.
            pub fn all(&self) -> impl Iterator<Item = Field> + Clone + use<> {
                [$($(self.$field,)+)+].into_iter()
            }

            /// Every field, to move or resize.
            pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Field> {
                [$($(&mut self.$field,)+)+].into_iter()
            }
        }
    };
}

fields! {
    Header {
        /// What the header starts.
        opcode 127:123;
        /// The sending endpoint.
        source 122:111;
        /// The receiving endpoint or multicast group.
        destination 110:99;
        /// The requester's name for the transfer.
        tag 98:89;
        /// The address from its bit 4 up.
        address 88:57;
        /// A byte-enable flit follows the extensions.
        masked 56:56;
        /// The reverse direction's channel that `credits` is about.
        credit_vc 55:53;
        /// The low bits of the number of credits ever returned on that channel.
        credits 52:45;
        /// The sequence number of the next packet expected in the reverse direction.
        ack 44:35;
        /// The 16-byte units carried or asked for, or the stores acknowledged.
        length 34:30;
        /// The number of extension flits that follow.
        extensions 29:28;
        /// The packet's virtual channel.
        vc 27:25;
        /// Covers the header's other bits and a payload.
        crc 24:0;
    }
    Control {
        /// A fixed pattern that a receiver without framing hunts for.
        signature 122:89;
        /// In an idle header the whole credit count, and in a replay start the sequence number.
        value 88:57;
    }
    Extension {
        /// The bits of the address above those of `address`.
        address_high 127:100;
        /// The element format of a reduction or an atomic.
        element 99:96;
        /// Its operation.
        operation 95:92;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MAX_NODES, MAX_VCS, NEAR_ADDRESSES, TAGS, UNIT_BYTES};

    #[test]
    fn the_header_has_83_transaction_20_link_and_25_crc_bits() {
        let (layout, mut next) = (Layout::default(), 128);
        for field in layout.all().filter(|field| field.part == Part::Header) {
            assert_eq!(field.low + field.width, next, "{}", field.name);
            next = field.low;
        }
        let Layout { credits, vc, crc, .. } = layout;
        assert_eq!((next, 128 - credits.low, credits.low - vc.low, crc.width), (0, 83, 20, 25));
    }

    #[test]
    fn the_limits_match_the_fields() {
        let Layout { source, destination, tag, vc, address, .. } = Layout::default();
        assert_eq!(
            [source, destination, tag, vc].map(|field| field.max() as usize + 1),
            [MAX_NODES, MAX_NODES, TAGS, MAX_VCS]
        );
        assert_eq!((address.max() + 1) * UNIT_BYTES, NEAR_ADDRESSES);
    }

    #[test]
    fn a_field_may_lie_anywhere_in_a_wide_flit() {
        for (low, width) in (0..=192).flat_map(|low| [(low, 1), (low, 13), (low, 64)]) {
            let (field, mut flit) = (Field { low, width, ..Layout::default().tag }, [0xff; 32]);
            field.put(&mut flit, 0x8000_0000_0000_1002u64);
            assert_eq!(field.get(&flit), 0x8000_0000_0000_1002 & field.max());
            for bit in 0..256 {
                let is_cleared =
                    (low..low + width).contains(&bit) && ![1, 12, 63].contains(&(bit - low));
                assert_eq!(flit[31 - bit as usize / 8] >> (bit % 8) & 1 == 0, is_cleared);
            }
        }
    }
}
