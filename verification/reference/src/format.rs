//! Binary floating-point formats: from bits to an exact value, and back by rounding.

use crate::dyadic::Dyadic;
use crate::value::Value;

/// A sign, a biased exponent and a fraction, from the top bit down.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    exponent_bits: u32,
    pub fraction_bits: u32,
    /// Without infinities, the top exponent holds numbers, and only its last code is a NaN.
    has_infinity: bool,
    /// Whether a finite value that is too large rounds to the largest finite code.
    pub saturates: bool,
}

impl Format {
    pub const F16: Format = Format::ieee(5, 10);
    pub const BF16: Format = Format::ieee(8, 7);
    pub const F32: Format = Format::ieee(8, 23);
    pub const F64: Format = Format::ieee(11, 52);
    pub const E4M3: Format = Format { has_infinity: false, saturates: true, ..Format::ieee(4, 3) };
    pub const E5M2: Format = Format { saturates: true, ..Format::ieee(5, 2) };

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Format {
        Format { exponent_bits, fraction_bits, has_infinity: true, saturates: false }
    }

    /// Significant bits, counting the hidden one.
    pub fn precision(self) -> u32 {
        self.fraction_bits + 1
    }

    pub fn bias(self) -> i64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the smallest normal number.
    pub fn min_exponent(self) -> i64 {
        1 - self.bias()
    }

    /// The exponent of the smallest subnormal number.
    pub fn min_unit(self) -> i64 {
        self.min_exponent() - i64::from(self.fraction_bits)
    }

    /// The exponent of one unit in the last place of `number`, however large it is.
    pub fn unit_of(self, number: &Dyadic) -> i64 {
        let leading = number.floor_log2().unwrap_or(i64::MIN).max(self.min_exponent());
        leading - i64::from(self.fraction_bits)
    }

    /// The sign bit, in place.
    pub fn sign(self, negative: bool) -> u64 {
        u64::from(negative) << (self.exponent_bits + self.fraction_bits)
    }

    /// The canonical NaN: every bit but the sign.
    pub fn nan(self) -> u64 {
        self.sign(true) - 1
    }

    /// The code of the largest finite value. Infinity, where there is one, is the next.
    pub fn largest(self) -> u64 {
        self.nan() - if self.has_infinity { 1 << self.fraction_bits } else { 1 }
    }

    /// The largest finite value.
    pub fn limit(self) -> Dyadic {
        self.magnitude(self.largest())
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & self.nan() > self.largest() + u64::from(self.has_infinity)
    }

    /// An integer that sorts as the value does, with -0 below +0. Meaningless for a NaN.
    pub fn order(self, bits: u64) -> i64 {
        let code = (bits & self.nan()) as i64;
        if bits & self.sign(true) == 0 { code } else { -1 - code }
    }

    /// The code of the normal number 1.`fraction` x 2^`exponent`. Excess high bits of `fraction`
    /// are dropped.
    pub fn normal(self, negative: bool, exponent: i64, fraction: u64) -> u64 {
        let biased = (exponent + self.bias()) as u64;
        self.sign(negative) | (biased << self.fraction_bits) | self.fraction(fraction)
    }

    pub fn decode(self, bits: u64) -> Value {
        let negative = bits & self.sign(true) != 0;
        let code = bits & self.nan();
        if self.is_nan(bits) {
            Value::Nan
        } else if code > self.largest() {
            Value::Infinite { negative }
        } else {
            Value::Finite { negative, magnitude: self.magnitude(code) }
        }
    }

    /// The nearest code, with ties to even.
    pub fn round(self, value: &Value) -> u64 {
        let infinity = self.largest() + u64::from(self.has_infinity);
        let overflow = if self.saturates { self.largest() } else { infinity };
        let code = match value {
            Value::Nan => self.nan(),
            Value::Infinite { .. } => infinity,
            Value::Finite { magnitude, .. } => {
                // Codes count upwards through the values, so a significand's hidden one, and a
                // carry out of rounding, each add one to the exponent field.
                let unit = self.unit_of(magnitude);
                let binades = (unit - self.min_unit()) as u128;
                let code =
                    (binades << self.fraction_bits) + u128::from(magnitude.nearest_units(unit));
                code.min(overflow.into()) as u64
            }
        };
        self.sign(value.is_negative()) | code
    }

    fn fraction(self, bits: u64) -> u64 {
        bits & ((1 << self.fraction_bits) - 1)
    }

    /// The value of a finite code without its sign.
    fn magnitude(self, code: u64) -> Dyadic {
        match (code >> self.fraction_bits) as i64 {
            0 => Dyadic::new(code, self.min_unit()),
            biased => {
                let significand = (1 << self.fraction_bits) | self.fraction(code);
                Dyadic::new(significand, self.min_unit() + biased - 1)
            }
        }
    }
}
