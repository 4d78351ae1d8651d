//! Exact decimal numbers, so that `106.25Gb/s` never passes through a float.

/// The number `digits * 10^exponent`, which is not negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal {
    digits: u128,
    exponent: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    NotANumber,
    Negative,
    TooManyDigits,
    TooLarge,
    Fractional,
}

impl Fault {
    /// Continues a sentence that starts with the value. `step` is the smallest unit, in the plural.
    pub fn words(self, step: &str) -> String {
        match self {
            Self::NotANumber => "is not a number".into(),
            Self::Negative => "is negative".into(),
            Self::TooManyDigits => "has too many digits".into(),
            Self::TooLarge => "is too large".into(),
            Self::Fractional if step.is_empty() => "is not a whole number".into(),
            Self::Fractional => format!("is not a whole number of {step}"),
        }
    }
}

impl Decimal {
    /// Reads the number that starts `text`, and returns it with the rest, trimmed.
    pub fn split(text: &str) -> Result<(Self, &str), Fault> {
        let (negative, text) = sign(text.trim());
        let (whole, rest) = digit_run(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or((String::new(), rest), digit_run);
        let (power, rest) = exponent(rest).unwrap_or((0, rest));
        let all = whole + &fraction;
        let significant = all.trim_end_matches('0');
        let digits = match significant {
            _ if all.is_empty() => return Err(Fault::NotANumber),
            "" => return Ok((Self { digits: 0, exponent: 0 }, rest.trim())),
            _ if negative => return Err(Fault::Negative),
            _ => significant.parse().map_err(|_| Fault::TooManyDigits)?,
        };
        let exponent = power + (all.len() - significant.len()) as i64 - fraction.len() as i64;
        Ok((Self { digits, exponent }, rest.trim()))
    }

    /// Reads a text that holds only a number.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        match Self::split(text)? {
            (number, "") => Ok(number),
            _ => Err(Fault::NotANumber),
        }
    }

    /// The shortest decimal that reads as `float`: what was written, if that had up to 15 digits.
    pub fn from_float(float: f64) -> Result<Self, Fault> {
        Self::parse(&format!("{float:e}"))
    }

    /// A float as an integer, unless it may have been rounded on the way in.
    pub fn whole_float(float: f64) -> Result<u64, Fault> {
        let number = Self::from_float(float)?;
        let whole = number.times(1)?;
        if number.digits < 10u128.pow(f64::DIGITS) { Ok(whole) } else { Err(Fault::TooManyDigits) }
    }

    /// The exact product, if it is a whole number that fits.
    pub fn times(self, factor: u64) -> Result<u64, Fault> {
        let (mut digits, mut factor) = (self.digits, u128::from(factor));
        // Dividing first keeps the product in range. A number runs out of twos within 192 steps.
        for _ in self.exponent..0 {
            for prime in [2, 5] {
                let term = [&mut factor, &mut digits].into_iter().find(|n| n.is_multiple_of(prime));
                *term.ok_or(Fault::Fractional)? /= prime;
            }
        }
        let product = power_of_ten(self.exponent.max(0))
            .and_then(|scale| scale.checked_mul(digits)?.checked_mul(factor));
        product.and_then(|product| product.try_into().ok()).ok_or(Fault::TooLarge)
    }

    /// The number as a numerator over a power of ten.
    pub fn fraction(self) -> Result<(u64, u64), Fault> {
        let denominator = power_of_ten((-self.exponent).max(0)).and_then(|d| d.try_into().ok());
        let denominator = denominator.ok_or(Fault::TooManyDigits)?;
        Ok((self.times(denominator)?, denominator))
    }
}

fn power_of_ten(exponent: i64) -> Option<u128> {
    10u128.checked_pow(exponent.try_into().ok()?)
}

fn sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits that start `text`, without their underscores, and the rest.
fn digit_run(text: &str) -> (String, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
    (text[..text.len() - rest.len()].replace('_', ""), rest)
}

fn exponent(text: &str) -> Option<(i64, &str)> {
    let (negative, text) = sign(text.strip_prefix(['e', 'E'])?);
    let (digits, rest) = digit_run(text);
    let size = i64::from(digits.parse().unwrap_or(u32::MAX));
    (!digits.is_empty()).then_some((if negative { -size } else { size }, rest))
}
