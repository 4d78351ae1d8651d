//! Floating-point formats as bit fields: unpacking, and rounding to nearest with ties to even.

/// An unpacked floating-point number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) negative: bool,
    pub(crate) size: Size,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Size {
    /// `significand` x 2^`exponent`.
    Finite {
        significand: u64,
        exponent: i32,
    },
    Infinite,
    Nan,
}

impl Number {
    /// `integer` x 2^`exponent`. Bits beyond 64 are kept as a sticky bit, which rounds the same way.
    pub(crate) fn scaled(negative: bool, integer: u128, exponent: i32) -> Self {
        let excess = 64u32.saturating_sub(integer.leading_zeros());
        let significand = (integer >> excess) as u64 | u64::from(integer.trailing_zeros() < excess);
        Self { negative, size: Size::Finite { significand, exponent: exponent + excess as i32 } }
    }
}

/// The layout of a floating-point format. A *code* is a number's bits without the sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Float {
    /// The bits below the sign.
    width: u32,
    fraction: u32,
    /// The code of the largest finite number.
    largest: u64,
    /// The code that infinity gets, which is `largest` in a format without one.
    infinity: u64,
    /// The code that a finite number gets if it is too large.
    overflow: u64,
}

impl Float {
    pub(crate) const F16: Self = Self::ieee(15, 10);
    pub(crate) const BF16: Self = Self::ieee(15, 7);
    pub(crate) const F32: Self = Self::ieee(31, 23);
    pub(crate) const F64: Self = Self::ieee(63, 52);
    pub(crate) const E4M3: Self =
        Self { width: 7, fraction: 3, largest: 0x7e, infinity: 0x7e, overflow: 0x7e };
    pub(crate) const E5M2: Self =
        Self { width: 7, fraction: 2, largest: 0x7b, infinity: 0x7c, overflow: 0x7b };

    const fn ieee(width: u32, fraction: u32) -> Self {
        let infinity = (1 << width) - (1 << fraction);
        Self { width, fraction, largest: infinity - 1, infinity, overflow: infinity }
    }

    /// The exponent of the smallest subnormal number.
    #[inline]
    pub(crate) fn least_exponent(self) -> i32 {
        2 - (1 << (self.width - self.fraction - 1)) - self.fraction as i32
    }

    /// How many bits the largest number has when it is counted in the smallest.
    pub(crate) fn span(self) -> u32 {
        (self.largest >> self.fraction) as u32 + self.fraction
    }

    /// The one NaN that arithmetic gives, since hosts disagree on NaN payloads.
    #[inline]
    pub(crate) fn nan(self) -> u64 {
        (1 << self.width) - 1
    }

    #[inline]
    pub(crate) fn is_nan(self, bits: u64) -> bool {
        bits & self.nan() > self.infinity
    }

    /// A key that rises with the number, and puts -0 below +0.
    #[inline]
    pub(crate) fn rank(self, bits: u64) -> i64 {
        let signed = (bits << (63 - self.width)) as i64;
        if signed < 0 { signed ^ i64::MAX } else { signed }
    }

    #[inline]
    pub(crate) fn unpack(self, bits: u64) -> Number {
        let code = bits & self.nan();
        let size = if code <= self.largest {
            let above_subnormal = (code >> self.fraction).saturating_sub(1);
            Size::Finite {
                significand: code - (above_subnormal << self.fraction),
                exponent: self.least_exponent() + above_subnormal as i32,
            }
        } else if code == self.infinity {
            Size::Infinite
        } else {
            Size::Nan
        };
        Number { negative: bits >> self.width & 1 == 1, size }
    }

    /// The bits nearest to `number`.
    #[inline]
    pub(crate) fn pack(self, number: Number) -> u64 {
        let code = match number.size {
            Size::Finite { significand, exponent } => {
                self.round(significand, exponent).min(self.overflow)
            }
            Size::Infinite => self.infinity,
            Size::Nan => return self.nan(),
        };
        u64::from(number.negative) << self.width | code
    }

    /// As [`pack`](Self::pack), unless that would overflow or saturate.
    pub(crate) fn nearest_in_range(self, number: Number) -> Option<u64> {
        let fits = match number.size {
            Size::Finite { significand, exponent } => {
                self.round(significand, exponent) <= self.largest
            }
            Size::Infinite => self.infinity > self.largest,
            Size::Nan => true,
        };
        fits.then(|| self.pack(number))
    }

    /// The nearest code if the exponent field had no upper limit.
    #[inline]
    fn round(self, significand: u64, exponent: i32) -> u64 {
        let Some(leading) = significand.checked_ilog2() else { return 0 };
        let last_place =
            (exponent + leading as i32 - self.fraction as i32).max(self.least_exponent());
        // The kept bits lie above bit 64, and the guard and sticky bits below.
        let aligned = match u32::try_from(64 + exponent - last_place) {
            Ok(shift) => u128::from(significand) << shift,
            Err(_) => 0,
        };
        let (kept, dropped) = ((aligned >> 64) as u64, aligned as u64);
        let rounds_up = dropped > (1 << 63) - (kept & 1);
        let above_subnormal = (last_place - self.least_exponent()) as u64;
        (above_subnormal << self.fraction) + kept + u64::from(rounds_up)
    }
}
