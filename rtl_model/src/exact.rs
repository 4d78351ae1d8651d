//! A fixed-point accumulator as wide as a format's whole range, so that a sum rounds only once.

use crate::float::{Float, Number, Size};

/// Room for the carries of 4,096 operands.
const CARRY_BITS: u32 = 12;
/// The sign, and the three flags.
const STATE_BITS: u32 = 4;

/// The size of one accumulator in hardware.
pub(crate) fn accumulator_bytes(float: Float) -> usize {
    (float.span() + CARRY_BITS + STATE_BITS).div_ceil(8) as usize
}

pub(crate) struct ExactSum {
    float: Float,
    /// The sum in units of the smallest subnormal, 64 bits a digit and the lowest first. Carries
    /// stay in a digit's upper half until the end.
    digits: Vec<i128>,
    /// Whether +infinity and -infinity were seen. A NaN counts as both.
    infinities: [bool; 2],
    /// A sum of zeros is -0 only while this holds.
    all_negative: bool,
}

impl ExactSum {
    pub(crate) fn new(float: Float) -> Self {
        let digits = vec![0; float.span() as usize / 64 + 2];
        Self { float, digits, infinities: [false; 2], all_negative: true }
    }

    #[inline]
    pub(crate) fn add(&mut self, bits: u64) {
        let Number { negative, size } = self.float.unpack(bits);
        self.all_negative &= negative;
        match size {
            Size::Finite { significand, exponent } => {
                let place = (exponent - self.float.least_exponent()) as usize;
                let size = i128::from(significand) << (place % 64);
                let term = if negative { -size } else { size };
                self.digits[place / 64] += i128::from(term as u64);
                self.digits[place / 64 + 1] += term >> 64;
            }
            Size::Infinite => self.infinities[usize::from(negative)] = true,
            Size::Nan => self.infinities = [true; 2],
        }
    }

    /// The rounded sum. The accumulator is then empty again.
    pub(crate) fn take(&mut self) -> u64 {
        let sum = match self.infinities {
            [true, true] => Number { negative: false, size: Size::Nan },
            [false, false] => self.finite_sum(),
            [_, negative] => Number { negative, size: Size::Infinite },
        };
        self.digits.fill(0);
        (self.infinities, self.all_negative) = ([false; 2], true);
        self.float.pack(sum)
    }

    fn finite_sum(&mut self) -> Number {
        let negative = self.digits.iter().fold(0, |carry, digit| (digit + carry) >> 64) < 0;
        let mut carry = 0;
        for digit in &mut self.digits {
            let total = carry + if negative { -*digit } else { *digit };
            (*digit, carry) = ((total as u64).into(), total >> 64);
        }
        // The leading two digits hold every bit that is kept, and the rest only break a tie.
        let low = self.digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(1);
        let sticky = self.digits[..low].iter().any(|&digit| digit != 0);
        let leading = (self.digits[low + 1] as u128) << 64 | self.digits[low] as u128;
        let exponent = self.float.least_exponent() + 64 * low as i32;
        Number::scaled(negative || self.all_negative, leading | u128::from(sticky), exponent)
    }
}
