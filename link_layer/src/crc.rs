//! The 25-bit CRC that covers a header and the payload before it.
//!
//! NVIDIA's polynomial is not public. This one is Koopman's CRC-25K/6, which has the published
//! strength: it detects any 5 bit errors in up to 4,072 bits, and any burst of up to 25.

use crc::{Algorithm, Crc, Table};

/// The width of the CRC, which is the last field of a header.
pub const CRC_BITS: u32 = 25;
const POLYNOMIAL: u32 = 0x172_313b;
const MASK: u32 = (1 << CRC_BITS) - 1;

const CRC_25K: Algorithm<u32> = Algorithm {
    width: CRC_BITS as u8,
    poly: POLYNOMIAL,
    init: MASK,
    refin: false,
    refout: false,
    xorout: 0,
    check: 0x17c_7bc0,
    residue: 0,
};

static TABLES: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_25K);

/// The CRC of `payload` followed by the 103 bits of `header` above its CRC field.
pub fn header_crc(payload: &[u8], header: u128) -> u32 {
    remainder(MASK, payload, header)
}

/// Whether the CRC fails when these bits of a payload and the next header are flipped.
///
/// The CRC is linear, so the answer does not depend on the data.
pub fn detects(payload_flips: &[u8], header_flips: u128) -> bool {
    remainder(0, payload_flips, header_flips) != header_flips as u32 & MASK
}

fn remainder(initial: u32, payload: &[u8], header: u128) -> u32 {
    let mut digest = TABLES.digest_with_initial(initial);
    digest.update(payload);
    digest.update(&header.to_be_bytes()[..12]);
    // The tables take whole bytes, which leaves seven bits.
    (CRC_BITS..32).rev().fold(digest.finalize(), |crc, bit| {
        let feedback = (crc >> (CRC_BITS - 1) ^ (header >> bit) as u32) & 1;
        (crc << 1 ^ (feedback * POLYNOMIAL)) & MASK
    })
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;

    const PAYLOAD_BYTES: usize = 17 * 16;
    const BITS: u64 = 18 * 128;

    fn is_detected(flips: impl IntoIterator<Item = u64>) -> bool {
        let mut bytes = [0; PAYLOAD_BYTES + 16];
        for bit in flips {
            bytes[bit as usize / 8] |= 0x80 >> (bit % 8);
        }
        let (payload, header) = bytes.split_last_chunk().unwrap();
        detects(payload, u128::from_be_bytes(*header))
    }

    #[test]
    fn agrees_with_the_bit_serial_reference() {
        assert_eq!(TABLES.checksum(b"123456789"), CRC_25K.check);
        let mut random = Random::new(1, "crc");
        for flits in 0..18 {
            let payload: Vec<u8> = (0..flits * 16).map(|_| random.bits() as u8).collect();
            let header = u128::from(random.bits()) << 64 | u128::from(random.bits());
            let bits =
                payload.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
            let bits = bits.chain((25..128).rev().map(|bit| header >> bit & 1 == 1));
            let expected = nvlsim_reference::crc(25, 0x172_313b, 0x1ff_ffff, bits);
            assert_eq!(u64::from(header_crc(&payload, header)), expected);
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
        let generator = 1 << 25 | POLYNOMIAL;
        for start in [0, 1_000, BITS - 26] {
            let flips = (0..26).filter(|bit| generator >> (25 - bit) & 1 == 1);
            assert!(!is_detected(flips.map(|bit| start + bit)));
        }
    }
}
