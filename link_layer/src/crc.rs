//! A cyclic redundancy check of any width up to 64 bits, by tables that take eight bytes a step.
//!
//! The `crc` crate needs its parameters at compile time and takes only whole bytes. A protocol
//! file comes at run time, and a header without its CRC field may end inside a byte.

use std::fmt;
use std::sync::Arc;

/// What defines a CRC, as catalogues of them give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CrcParams {
    /// Its number of bits, from 1 to 64.
    pub width: u32,
    /// The polynomial without its leading term, and not reflected.
    pub polynomial: u64,
    /// What the register holds at the start.
    pub initial: u64,
    /// Each byte enters lowest bit first.
    pub reflect_in: bool,
    /// The register's bits are reversed at the end.
    pub reflect_out: bool,
    /// What the result is xored with, last of all.
    pub final_xor: u64,
}

impl Default for CrcParams {
    /// Koopman's CRC-25K/6. NVIDIA's polynomial is not public, and this one has the published
    /// strength: it detects any 5 bit errors in up to 4,072 bits, and any burst of up to 25.
    fn default() -> Self {
        Self {
            width: 25,
            polynomial: 0x172_313b,
            initial: 0x1ff_ffff,
            reflect_in: false,
            reflect_out: false,
            final_xor: 0,
        }
    }
}

/// A CRC with its tables. Cheap to clone.
#[derive(Clone)]
pub struct Crc {
    params: CrcParams,
    /// Entry `byte` of table `n` is what `byte` and `n` bytes of zeros leave in an empty register.
    tables: Arc<[[u64; 256]; 8]>,
}

impl Crc {
    /// `None` unless the width is from 1 to 64 and the values fit it.
    pub fn new(params: CrcParams) -> Option<Self> {
        let values = params.polynomial | params.initial | params.final_xor;
        if !(1..=64).contains(&params.width) || values.unbounded_shr(params.width) != 0 {
            return None;
        }
        let polynomial = params.polynomial << (64 - params.width);
        let mut tables = [[0; 256]; 8];
        for byte in 0..256 {
            let mut register = (byte as u64) << 56;
            for table in &mut tables {
                register = (0..8).fold(register, |register, _| shift(register, 0, polynomial));
                table[byte] = register;
            }
        }
        Some(Self { params, tables: Arc::new(tables) })
    }

    /// What defines it.
    pub fn params(&self) -> &CrcParams {
        &self.params
    }

    /// The CRC of `bytes`.
    pub fn checksum(&self, bytes: &[u8]) -> u64 {
        let mut register = self.start(self.params.initial);
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| register.take_word(word));
        rest.iter().for_each(|&byte| register.take_byte(byte, 0));
        register.value() ^ self.params.final_xor
    }

    pub(crate) fn start(&self, initial: u64) -> Register<'_> {
        Register { crc: self, bits: initial << (64 - self.params.width) }
    }
}

impl PartialEq for Crc {
    fn eq(&self, other: &Self) -> bool {
        self.params == other.params
    }
}

impl Eq for Crc {}

impl fmt::Debug for Crc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.params.fmt(f)
    }
}

/// Takes the lowest bit of `bit` into a register that is kept in the top bits of a word.
fn shift(register: u64, bit: u8, polynomial: u64) -> u64 {
    let feedback = (register >> 63 ^ u64::from(bit)) & 1;
    register << 1 ^ (feedback * polynomial)
}

/// A CRC that is under way.
pub(crate) struct Register<'a> {
    crc: &'a Crc,
    bits: u64,
}

impl Register<'_> {
    #[inline]
    pub(crate) fn take_word(&mut self, bytes: [u8; 8]) {
        let word = if self.crc.params.reflect_in {
            u64::from_le_bytes(bytes).reverse_bits()
        } else {
            u64::from_be_bytes(bytes)
        };
        let entries = self.crc.tables.iter().zip((self.bits ^ word).to_le_bytes());
        self.bits = entries.fold(0, |bits, (table, byte)| bits ^ table[usize::from(byte)]);
    }

    /// Takes the bits of `byte` that are not set in `skipped`.
    #[inline]
    pub(crate) fn take_byte(&mut self, byte: u8, skipped: u8) {
        let CrcParams { width, polynomial, reflect_in, .. } = self.crc.params;
        let [byte, skipped] =
            [byte, skipped].map(|bits| if reflect_in { bits.reverse_bits() } else { bits });
        if skipped == 0 {
            let top = (self.bits >> 56) as u8;
            self.bits = self.bits << 8 ^ self.crc.tables[0][usize::from(top ^ byte)];
        } else if skipped != u8::MAX {
            for bit in (0..8).rev().filter(|bit| skipped >> bit & 1 == 0) {
                self.bits = shift(self.bits, byte >> bit, polynomial << (64 - width));
            }
        }
    }

    /// The result, before the final xor.
    pub(crate) fn value(&self) -> u64 {
        let CrcParams { width, reflect_out, .. } = self.crc.params;
        if reflect_out { self.bits.reverse_bits() } else { self.bits >> (64 - width) }
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::Protocol;

    const PAYLOAD_BYTES: usize = 17 * 16;
    const BITS: u64 = 18 * 128;

    fn is_detected(flips: impl IntoIterator<Item = u64>) -> bool {
        let mut bytes = [0; PAYLOAD_BYTES + 16];
        for bit in flips {
            bytes[bit as usize / 8] |= 0x80 >> (bit % 8);
        }
        let (payload, header) = bytes.split_at(PAYLOAD_BYTES);
        Protocol::default().detects(payload, header)
    }

    macro_rules! catalogue {
        ($($type:ty: $($name:ident)+;)+) => {[$($({
            let crc::Algorithm { width, poly, init, refin, refout, xorout, check, .. } = crc::$name;
            let params = CrcParams {
                width: width.into(),
                polynomial: poly.into(),
                initial: init.into(),
                reflect_in: refin,
                reflect_out: refout,
                final_xor: xorout.into(),
            };
            let sum: fn(&[u8]) -> u64 =
                |bytes| crc::Crc::<$type>::new(&crc::$name).checksum(bytes).into();
            (params, u64::from(check), sum)
        }),+),+]};
    }

    #[test]
    #[allow(clippy::useless_conversion, reason = "the macro serves every width")]
    fn agrees_with_the_catalogue() {
        let catalogue = catalogue! {
            u8: CRC_3_GSM CRC_5_USB CRC_8_AUTOSAR CRC_8_MAXIM_DOW;
            u16: CRC_10_ATM CRC_12_UMTS CRC_16_IBM_3740 CRC_16_RIELLO;
            u32: CRC_24_BLE CRC_24_INTERLAKEN CRC_31_PHILIPS CRC_32_ISO_HDLC CRC_32_ISCSI;
            u64: CRC_40_GSM CRC_64_ECMA_182 CRC_64_XZ;
        };
        let mut random = Random::new(1, "crc");
        for (params, check, sum) in catalogue {
            let crc = Crc::new(params).unwrap();
            assert_eq!(crc.checksum(b"123456789"), check, "{params:?}");
            for length in 0..40 {
                let bytes: Vec<u8> = (0..length).map(|_| random.bits() as u8).collect();
                assert_eq!(crc.checksum(&bytes), sum(&bytes), "{params:?}");
            }
        }
        assert_eq!(Crc::new(CrcParams::default()).unwrap().checksum(b"123456789"), 0x17c_7bc0);
    }

    #[test]
    fn refuses_values_that_are_wider_than_it() {
        let base = CrcParams::default();
        for params in [
            CrcParams { width: 0, polynomial: 0, initial: 0, ..base },
            CrcParams { width: 65, ..base },
            CrcParams { polynomial: 1 << 25, ..base },
            CrcParams { initial: 1 << 25, ..base },
            CrcParams { final_xor: 1 << 25, ..base },
        ] {
            assert_eq!(Crc::new(params), None);
        }
    }

    #[test]
    fn detects_sampled_errors_of_up_to_five_bits() {
        let mut random = Random::new(1, "errors");
        for trial in 0..500_000 {
            let flips: Vec<u64> = (0..=trial % 5).map(|_| random.below(BITS)).collect();
            assert!(is_detected(flips.iter().copied()), "{flips:?}");
        }
    }

    #[test]
    fn detects_sampled_bursts_of_up_to_25_bits_at_every_offset() {
        let mut random = Random::new(1, "bursts");
        for start in 0..BITS {
            for _ in 0..50 {
                let burst = random.bits() | 1;
                let flips = (0..25).filter(|bit| burst >> bit & 1 == 1).map(|bit| start + bit);
                assert!(is_detected(flips.filter(|&bit| bit < BITS)), "{burst:#x} at {start}");
            }
        }
    }

    #[test]
    fn misses_its_own_polynomial() {
        let generator = 1 << 25 | CrcParams::default().polynomial;
        for start in [0, 1_000, BITS - 26] {
            let flips = (0..26).filter(|bit| generator >> (25 - bit) & 1 == 1);
            assert!(!is_detected(flips.map(|bit| start + bit)));
        }
    }
}
