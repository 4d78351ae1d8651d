//! The CRC against a catalogue and the reference, and the errors that ours must detect.

use nvlsim_rtl_model::Random;

use super::*;
use crate::{BitOrder, Coverage, Definition, Protocol};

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
fn skipped_bits_do_not_enter() {
    let mut random = Random::new(1, "skipped");
    for reflect_in in [false, true] {
        let crc = Crc::new(CrcParams { reflect_in, ..CrcParams::default() }).unwrap();
        let (mut register, mut bits) = (crc.start(5), Vec::new());
        let fields = (0..64).flat_map(|low| [1, 25, 64].map(|width| !0 >> (64 - width) << low));
        for skipped in fields.chain([0, 0x5a5a_0ff0_8001_7ffe]).map(u64::to_be_bytes) {
            let bytes = random.bits().to_be_bytes();
            register.take_except(bytes, skipped);
            for (byte, skipped) in bytes.into_iter().zip(skipped) {
                let places = (0..8).map(|step| if reflect_in { 1 << step } else { 0x80 >> step });
                bits.extend(places.filter(|it| skipped & it == 0).map(|it| byte & it != 0));
            }
        }
        assert_eq!(register.value(), nvlsim_reference::crc(25, 0x172_313b, 5, bits));
    }
}

#[test]
fn a_field_of_whole_bytes_holds_the_checksum_of_the_others_as_they_are_sent() {
    let mut random = Random::new(1, "flits");
    let [header, payload] =
        [16, 32].map(|count| (0..count).map(|_| random.bits() as u8).collect::<Vec<_>>());
    let mut it = Definition::default();
    it.crc =
        CrcParams { width: 24, polynomial: 0x32_8b63, initial: 7, final_xor: 0xff_ffff, ..it.crc };
    it.layout.crc.width = 24;
    for bit_order in [BitOrder::MsbFirst, BitOrder::LsbFirst] {
        let mut flits = [&payload[..16], &payload[16..], &header[..13]].map(<[u8]>::to_vec);
        if bit_order == BitOrder::LsbFirst {
            flits.iter_mut().for_each(|flit| flit.reverse());
        }
        for coverage in [Coverage::PreviousPayload, Coverage::OwnPacket] {
            let protocol = Protocol::new(Definition { bit_order, coverage, ..it.clone() }).unwrap();
            assert_eq!(
                protocol.crc(&payload, &header),
                protocol.plain_crc().checksum(&flits.concat())
            );
            flits.rotate_right(1);
        }
    }
}

#[test]
fn in_a_widened_flit_it_covers_the_padding_too() {
    let wide = Protocol::default().resized(32, 4);
    assert_eq!((wide.flit_bytes(), wide.sequence_bits()), (32, 4));
    let header: Vec<u8> = (1..=32).collect();
    let covered = (0..103).chain(128..256).map(|bit| header[bit / 8] << (bit % 8) >= 0x80);
    assert_eq!(wide.crc(&[], &header), nvlsim_reference::crc(25, 0x172_313b, 0x1ff_ffff, covered));
}

#[test]
fn it_is_known_by_its_parameters() {
    let [plain, inverted] = [0, 1].map(|final_xor| CrcParams { final_xor, ..Default::default() });
    assert_eq!([plain, inverted].map(|it| Crc::new(it) == Crc::new(plain)), [true, false]);
    assert_eq!(format!("{:?}", Crc::new(plain).unwrap()), format!("{plain:?}"));
}

#[test]
fn detects_the_first_and_the_last_bit() {
    assert!(is_detected([0]) && is_detected([BITS - 1]));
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
