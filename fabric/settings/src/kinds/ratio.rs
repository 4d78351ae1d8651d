//! Exact fractions, such as a line code's rate.

use std::fmt;
use std::ops::RangeBounds;

use serde_json::{Value as Json, json};

use super::decimal::{Decimal, Fault};
use super::limits::{Limits, spell_float};
use crate::{Kind, Refusal, Value};

/// A fraction in its lowest terms, which is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ratio {
    numerator: u64,
    denominator: u64,
}

impl Ratio {
    /// The fraction, reduced, or `None` if `denominator` is zero.
    pub fn new(numerator: u64, denominator: u64) -> Option<Self> {
        let (mut divisor, mut rest) = (numerator, denominator);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (denominator != 0)
            .then(|| Self { numerator: numerator / divisor, denominator: denominator / divisor })
    }

    /// The number above the line.
    pub fn numerator(self) -> u64 {
        self.numerator
    }

    /// The number below the line, which is not zero.
    pub fn denominator(self) -> u64 {
        self.denominator
    }

    /// The quotient, as a float.
    pub fn as_f64(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.numerator, self.denominator)
    }
}

/// A fraction such as `"8/9"`, or a decimal, which is taken exactly.
pub fn ratio(range: impl RangeBounds<f64>) -> impl Kind<Output = Ratio> {
    Fraction(Limits::new(range))
}

struct Fraction(Limits<f64>);

impl Kind for Fraction {
    type Output = Ratio;

    fn accepts(&self) -> String {
        format!("a ratio{}, as a decimal or a fraction such as \"8/9\"", self.0.words(spell_float))
    }

    fn schema(&self) -> Json {
        self.0.schema(json!({ "type": ["number", "string"], "pattern": "^[0-9.]+( */ *[0-9]+)?$" }))
    }

    fn read(&self, value: &Value) -> Result<Ratio, Refusal> {
        let refuse = |fault: &str| Refusal::because(self, value, fault);
        let (numerator, denominator) = terms(value).map_err(|fault| match fault {
            Fault::Fractional => refuse("needs whole numbers above and below the line"),
            fault => refuse(&fault.words("")),
        })?;
        let ratio = Ratio::new(numerator, denominator).ok_or_else(|| refuse("divides by zero"))?;
        self.0.check(self, value, ratio.as_f64()).map(|_| ratio)
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        let ratio = self.read(value)?;
        Ok(match (value, terms(value)) {
            _ if ratio.denominator == 1 => Value::portable(ratio.numerator.into()),
            // A code is known by its own terms: 64/66, not 32/33.
            (Value::Text(text), Ok((above, below))) if text.contains('/') => {
                Value::Text(format!("{above}/{below}"))
            }
            (Value::Float(_), _) => value.clone(),
            _ => Value::Text(ratio.to_string()),
        })
    }
}

fn terms(value: &Value) -> Result<(u64, u64), Fault> {
    let whole = |text| Decimal::parse(text)?.times(1);
    match value {
        Value::Integer(integer) => Decimal::parse(&integer.to_string())?.fraction(),
        Value::Float(float) => Decimal::from_float(*float)?.fraction(),
        Value::Text(text) => match text.split_once('/') {
            Some((above, below)) => Ok((whole(above)?, whole(below)?)),
            None => Decimal::parse(text)?.fraction(),
        },
        _ => Err(Fault::NotANumber),
    }
}
