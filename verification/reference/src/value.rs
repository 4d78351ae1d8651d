//! Exact floating-point values: IEEE 754's rules for NaNs, infinities and signs, without rounding.

use crate::dyadic::Dyadic;

/// A float of unlimited range and precision.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Nan,
    Infinite {
        negative: bool,
    },
    /// The sign is kept apart from the magnitude so that zero has one.
    Finite {
        negative: bool,
        magnitude: Dyadic,
    },
}

use Value::{Finite, Infinite, Nan};

impl Value {
    pub fn is_negative(&self) -> bool {
        matches!(self, Infinite { negative: true } | Finite { negative: true, .. })
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Finite { magnitude, .. } if magnitude.is_zero())
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self, Infinite { .. })
    }

    /// The absolute value, if finite.
    pub fn magnitude(&self) -> Option<&Dyadic> {
        match self {
            Finite { magnitude, .. } => Some(magnitude),
            Nan | Infinite { .. } => None,
        }
    }

    /// The signed value, if finite.
    pub fn number(&self) -> Option<Dyadic> {
        self.magnitude().map(|size| if self.is_negative() { -size } else { size.clone() })
    }

    pub fn plus(&self, other: &Value) -> Value {
        if let (Some(a), Some(b)) = (self.number(), other.number()) {
            let sum = &a + &b;
            let negative = sum.is_negative() || (self.is_negative() && other.is_negative());
            return Finite { negative, magnitude: sum.abs() };
        }
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { negative: a }, Infinite { negative: b }) if a != b => Nan,
            (Infinite { .. }, _) => self.clone(),
            (Finite { .. }, _) => other.clone(),
        }
    }

    pub fn times(&self, other: &Value) -> Value {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Finite { magnitude: a, .. }, Finite { magnitude: b, .. }) => {
                Finite { negative, magnitude: a * b }
            }
            _ if self.is_zero() || other.is_zero() => Nan,
            _ => Infinite { negative },
        }
    }
}
