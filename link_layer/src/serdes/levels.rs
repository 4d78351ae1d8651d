//! Bits to line levels and back. A byte holds eight NRZ levels, or four PAM4 levels of two bits.

use crate::Modulation;

const HIGH_BITS: u8 = 0b1010_1010;

/// The levels that carry `bits`. In PAM4, 00, 01, 11 and 10 are the levels 0 to 3.
#[inline]
pub(super) fn drive(modulation: Modulation, bits: u8) -> u8 {
    match modulation {
        Modulation::Nrz => bits,
        Modulation::Pam4 => bits ^ (bits & HIGH_BITS) >> 1,
    }
}

/// The bits that `levels` carry. A Gray code of two bits is its own inverse.
#[inline]
pub(super) fn slice(modulation: Modulation, levels: u8) -> u8 {
    drive(modulation, levels)
}

/// The bits of a byte that swapped wires flip, by mirroring every level.
pub(super) fn inversion(modulation: Modulation) -> u8 {
    slice(modulation, !drive(modulation, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_pam4_levels_differ_in_one_bit() {
        assert_eq!(drive(Modulation::Pam4, 0b00_01_11_10), 0b00_01_10_11);
        assert_eq!(slice(Modulation::Pam4, 0b00_01_10_11), 0b00_01_11_10);
        assert_eq!([Modulation::Nrz, Modulation::Pam4].map(inversion), [0xff, 0xaa]);
    }
}
