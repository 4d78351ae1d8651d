//! Unbounded numbers of the form integer x 2^exponent.
//!
//! Every finite float is one, and so is every sum or product of them, so nothing here loses a bit.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};

/// `integer` x 2^`exponent`. One number has many such forms, and they compare equal.
#[derive(Clone, Debug)]
pub(crate) struct Dyadic {
    integer: BigInt,
    exponent: i64,
}

impl Dyadic {
    pub const ZERO: Dyadic = Dyadic { integer: BigInt::ZERO, exponent: 0 };

    pub fn new(integer: impl Into<BigInt>, exponent: i64) -> Dyadic {
        Dyadic { integer: integer.into(), exponent }
    }

    pub fn is_zero(&self) -> bool {
        self.integer.sign() == Sign::NoSign
    }

    pub fn is_negative(&self) -> bool {
        self.integer.sign() == Sign::Minus
    }

    pub fn is_power_of_two(&self) -> bool {
        self.integer.magnitude().count_ones() == 1
    }

    pub fn abs(&self) -> Dyadic {
        Dyadic::new(self.integer.magnitude().clone(), self.exponent)
    }

    pub fn pow(&self, power: u32) -> Dyadic {
        Dyadic::new(self.integer.pow(power), self.exponent * i64::from(power))
    }

    /// This number times 2^`shift`.
    pub fn scaled(&self, shift: i64) -> Dyadic {
        Dyadic::new(self.integer.clone(), self.exponent + shift)
    }

    /// The exponent of the leading one, which zero lacks.
    pub fn floor_log2(&self) -> Option<i64> {
        (!self.is_zero()).then(|| self.integer.bits() as i64 - 1 + self.exponent)
    }

    /// The whole number of units of 2^`unit` nearest to the magnitude, with ties to even.
    pub fn nearest_units(&self, unit: i64) -> u64 {
        let magnitude = self.integer.magnitude();
        let shift = self.exponent.abs_diff(unit);
        let units = if self.exponent >= unit {
            magnitude << shift
        } else {
            let whole = magnitude >> shift;
            let half = magnitude.bit(shift - 1);
            let sticky = magnitude.trailing_zeros().is_some_and(|zeros| zeros < shift - 1);
            let up = half && (sticky || whole.bit(0));
            whole + u32::from(up)
        };
        u64::try_from(units).expect("a significand fits 64 bits")
    }
}

impl Add for &Dyadic {
    type Output = Dyadic;
    fn add(self, other: &Dyadic) -> Dyadic {
        let (fine, coarse) =
            if self.exponent <= other.exponent { (self, other) } else { (other, self) };
        let aligned = &coarse.integer << coarse.exponent.abs_diff(fine.exponent);
        Dyadic::new(aligned + &fine.integer, fine.exponent)
    }
}

impl Neg for &Dyadic {
    type Output = Dyadic;
    fn neg(self) -> Dyadic {
        Dyadic::new(-&self.integer, self.exponent)
    }
}

impl Sub for &Dyadic {
    type Output = Dyadic;
    fn sub(self, other: &Dyadic) -> Dyadic {
        self.add(&-other)
    }
}

impl Mul for &Dyadic {
    type Output = Dyadic;
    fn mul(self, other: &Dyadic) -> Dyadic {
        Dyadic::new(&self.integer * &other.integer, self.exponent + other.exponent)
    }
}

impl Ord for Dyadic {
    fn cmp(&self, other: &Dyadic) -> Ordering {
        (self - other).integer.cmp(&BigInt::ZERO)
    }
}

impl PartialOrd for Dyadic {
    fn partial_cmp(&self, other: &Dyadic) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Dyadic {
    fn eq(&self, other: &Dyadic) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Dyadic {}
