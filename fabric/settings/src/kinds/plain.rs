//! Kinds without units: counts, numbers, literals, flags and text.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use serde_json::{Value as Json, json};

use super::decimal::{Decimal, Fault};
use super::limits::{Limits, out_of_range, spell_float};
use crate::{Kind, Refusal, Value, Whole};

/// An unsigned integer type of at most 64 bits.
pub trait Unsigned: Copy + PartialOrd + TryFrom<u64> + Send + Sync + 'static {
    /// The largest value.
    const LARGEST: u64;

    /// The same value, in 64 bits.
    fn widen(self) -> u64;
}

macro_rules! unsigned {
    ($($type:ty),*) => {$(
        impl Unsigned for $type {
            const LARGEST: u64 = <$type>::MAX as u64;

            fn widen(self) -> u64 {
                self as u64
            }
        }
    )*};
}
unsigned!(u8, u16, u32, u64, usize);

/// A whole number. `1e6` is one.
pub fn count<T: Unsigned>(range: impl RangeBounds<T>) -> impl Kind<Output = T> {
    Count(Limits::new(range).map(T::widen).within(T::LARGEST), PhantomData)
}

struct Count<T>(Limits<u64>, PhantomData<T>);

impl<T: Unsigned> Kind for Count<T> {
    type Output = T;

    fn accepts(&self) -> String {
        format!("a whole number{}", self.0.words(|count| count.to_string()))
    }

    fn schema(&self) -> Json {
        let integer = self.0.schema(json!({ "type": "integer", "minimum": 0 }));
        if self.0.contains(u64::MAX) {
            json!({ "anyOf": [integer, { "type": "string", "pattern": "^[0-9]+$" }] })
        } else {
            integer
        }
    }

    fn read(&self, value: &Value) -> Result<T, Refusal> {
        let count = self.0.check(self, value, whole(self, value)?)?;
        T::try_from(count).map_err(|_| out_of_range(self, value))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Ok(Value::portable(self.read(value)?.widen().into()))
    }

    fn whole(&self) -> Option<Whole> {
        Some(self.0.whole(false))
    }
}

/// A whole number, which may be in quotes because TOML's integers end at 2^63.
pub(super) fn whole(kind: &impl Kind, value: &Value) -> Result<u64, Refusal> {
    let whole = match value {
        Value::Integer(integer) if *integer < 0 => Err(Fault::Negative),
        Value::Integer(integer) => u64::try_from(*integer).map_err(|_| Fault::TooLarge),
        Value::Float(float) => Decimal::whole_float(*float),
        Value::Text(text) => Decimal::parse(text).and_then(|number| number.times(1)),
        _ => return Err(Refusal::wrong_type(kind, value)),
    };
    whole.map_err(|fault| Refusal::because(kind, value, &fault.words("")))
}

/// A finite number.
pub fn number(range: impl RangeBounds<f64>) -> impl Kind<Output = f64> {
    Number(Limits::new(range))
}

struct Number(Limits<f64>);

impl Kind for Number {
    type Output = f64;

    fn accepts(&self) -> String {
        format!("a number{}", self.0.words(spell_float))
    }

    fn schema(&self) -> Json {
        self.0.schema(json!({ "type": "number" }))
    }

    fn read(&self, value: &Value) -> Result<f64, Refusal> {
        let number = match value {
            // Flags such as `--set load=.5` arrive as text, since TOML wants a leading zero.
            Value::Text(text) => text.trim().parse().ok(),
            other => other.as_number(),
        };
        match number {
            // Adding zero turns -0.0 into 0.0.
            Some(number) if number.is_finite() => self.0.check(self, value, number + 0.0),
            Some(_) => Err(Refusal::because(self, value, "is not a finite number")),
            None => Err(Refusal::because(self, value, "is not a number")),
        }
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        self.read(value).map(Value::Float)
    }
}

/// A number as it was written, for data whose element type is chosen elsewhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// An integer, exactly.
    Integer(i128),
    /// A float, which may be infinite or NaN.
    Float(f64),
}

/// Any integer or float, including `inf` and `nan`.
pub fn literal() -> impl Kind<Output = Literal> {
    AnyNumber
}

struct AnyNumber;

impl Kind for AnyNumber {
    type Output = Literal;

    fn accepts(&self) -> String {
        "an integer, a float, inf or nan".into()
    }

    fn schema(&self) -> Json {
        json!({ "type": ["number", "string"], "pattern": "^-?([0-9]+|inf|nan)$" })
    }

    fn read(&self, value: &Value) -> Result<Literal, Refusal> {
        let literal = match value {
            Value::Integer(integer) => Some(Literal::Integer(*integer)),
            Value::Float(float) => Some(Literal::Float(*float)),
            Value::Text(text) => match text.to_ascii_lowercase().as_str() {
                "inf" | "-inf" | "nan" => text.parse().ok().map(Literal::Float),
                _ => text.parse().ok().map(Literal::Integer),
            },
            _ => None,
        };
        literal.ok_or_else(|| Refusal::because(self, value, "is not a number"))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Ok(match self.read(value)? {
            Literal::Integer(integer) => Value::portable(integer),
            // Every NaN is shown as `nan`, so its sign must not matter.
            Literal::Float(float) if float.is_nan() => Value::Float(f64::NAN),
            Literal::Float(float) => Value::Float(float),
        })
    }
}

/// `true` or `false`.
pub fn flag() -> impl Kind<Output = bool> {
    Flag
}

struct Flag;

impl Kind for Flag {
    type Output = bool;

    fn accepts(&self) -> String {
        "true or false".into()
    }

    fn schema(&self) -> Json {
        json!({ "type": "boolean" })
    }

    fn read(&self, value: &Value) -> Result<bool, Refusal> {
        let flag = match value {
            Value::Flag(flag) => Some(*flag),
            Value::Text(text) => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        };
        flag.ok_or_else(|| Refusal::because(self, value, "is neither true nor false"))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        self.read(value).map(Value::Flag)
    }
}

/// Any string.
pub fn text() -> impl Kind<Output = String> {
    Text
}

struct Text;

impl Kind for Text {
    type Output = String;

    fn accepts(&self) -> String {
        "text in quotes".into()
    }

    fn schema(&self) -> Json {
        json!({ "type": "string" })
    }

    fn read(&self, value: &Value) -> Result<String, Refusal> {
        match value {
            Value::Text(text) => Ok(text.clone()),
            other => Err(Refusal::because(self, other, "is not text")),
        }
    }
}
