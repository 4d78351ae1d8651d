//! The CRC against known check values.

use nvlsim_reference::crc;

fn digits() -> impl Iterator<Item = bool> {
    b"123456789".iter().flat_map(|byte| (0..8).rev().map(move |bit| (byte >> bit) & 1 == 1))
}

#[test]
fn check_values() {
    assert_eq!(crc(25, 0x172_313b, 0x1ff_ffff, digits()), 0x17c_7bc0);
    assert_eq!(crc(16, 0x1021, 0, digits()), 0x31c3, "XMODEM");
    assert_eq!(crc(32, 0x04c1_1db7, 0xffff_ffff, digits()), 0x0376_e6e7, "MPEG-2");
    assert_eq!(crc(64, 0x42f0_e1eb_a9ea_3693, 0, digits()), 0x6c40_df5f_0b49_7347, "ECMA-182");
}

#[test]
fn one_bit_is_parity_and_no_input_leaves_init() {
    assert_eq!(crc(1, 1, 0, [true, false, true, true]), 1);
    assert_eq!(crc(8, 7, 0x1ab, []), 0xab);
}
