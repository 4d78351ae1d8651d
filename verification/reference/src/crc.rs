//! A cyclic redundancy check, computed as a shift register would.

/// The CRC of `bits`, first bit first, with no reflection and no final xor.
///
/// `polynomial` leaves out its leading term. Bits of `polynomial` and `init` above `width` are
/// ignored.
///
/// # Panics
///
/// If `width` is not between 1 and 64.
pub fn crc(width: u32, polynomial: u64, init: u64, bits: impl IntoIterator<Item = bool>) -> u64 {
    assert!((1..=64).contains(&width), "a CRC is 1 to 64 bits wide, not {width}");
    let mut register = init;
    for bit in bits {
        let carry = (register >> (width - 1)) & 1 == 1;
        register <<= 1;
        if carry != bit {
            register ^= polynomial;
        }
    }
    register & (u64::MAX >> (64 - width))
}
