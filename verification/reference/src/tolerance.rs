//! The results that a floating-point sum or product may have when its order is unknown.
//!
//! Each bound holds for any order and grouping with rounding to the type at each step, and is
//! evaluated exactly. `u` is the unit roundoff, 2^-precision.

use crate::dyadic::Dyadic;
use crate::format::Format;
use crate::value::Value;

/// A set that holds every result that some order can give.
pub(crate) struct Tolerance {
    format: Format,
    /// The result without any rounding.
    pub exact: Value,
    /// The exponent of the unit in which errors are reported.
    pub unit: i64,
    /// The least and greatest finite result.
    range: (Dyadic, Dyadic),
    /// Whether some order may overflow to +infinity, and to -infinity.
    overflows: [bool; 2],
    /// Whether some order may give a NaN although the exact result is not one.
    invalid: bool,
    /// The sign that a zero result must have.
    negative_zero: bool,
}

impl Tolerance {
    /// The error of a sum of `n` non-zero operands is at most `(n - 1) u` times the sum of their
    /// magnitudes, for any `n`. This follows by induction, because a step's error is at most `u`
    /// times its exact result and at most its smaller operand.
    pub fn of_sum(format: Format, operands: &[Value]) -> Tolerance {
        let total = |negative: bool| {
            let side = operands.iter().filter(|value| value.is_negative() == negative);
            side.filter_map(Value::magnitude).fold(Dyadic::ZERO, |sum, size| &sum + size)
        };
        let (gains, losses) = (total(false), total(true));
        let size = &gains + &losses;
        let non_zero = operands.iter().filter_map(Value::magnitude).filter(|size| !size.is_zero());
        let steps = non_zero.count().saturating_sub(1);
        let bound = &size * &Dyadic::new(steps, -i64::from(format.precision()));

        // Saturation loses most when all the operands of one sign meet first.
        let low = &(&saturated(format, &gains) - &losses) - &bound;
        let high = &(&gains - &saturated(format, &losses)) + &bound;
        let overflows = [&gains, &losses]
            .map(|side| !format.saturates && !side.is_zero() && side + &bound > format.limit());
        let reaches_infinity = |negative: bool| {
            overflows[usize::from(negative)]
                || operands
                    .iter()
                    .any(|value| value.is_infinite() && value.is_negative() == negative)
        };
        Tolerance {
            format,
            exact: combine(operands, Value::plus),
            unit: format.unit_of(&size),
            range: (low, high),
            overflows,
            invalid: reaches_infinity(false) && reaches_infinity(true),
            negative_zero: operands.iter().all(Value::is_negative),
        }
    }

    /// A product of `n` operands that are not powers of two lies between `(1 - u)^(n - 1)` and
    /// `(1 + u)^(n - 1)` times the exact one. Where underflow is possible, each step may also be
    /// off by half the smallest subnormal, which later steps multiply by the operands above 1.
    pub fn of_product(format: Format, operands: &[Value]) -> Tolerance {
        let one = Dyadic::new(1, 0);
        let (mut large, mut small) = (one.clone(), one.clone());
        // Rounding is monotonic, so no partial product of non-zero operands is below 2^floor.
        let mut floor = 0;
        let mut inexact = 0_u32;
        for size in operands.iter().filter_map(Value::magnitude) {
            let side = if *size > one { &mut large } else { &mut small };
            *side = &*side * size;
            floor += size.floor_log2().map_or(0, |exponent| exponent.min(0));
            inexact += u32::from(!size.is_zero() && !size.is_power_of_two());
        }
        let u = one.scaled(-i64::from(format.precision()));
        let steps = inexact.saturating_sub(1);
        let peak = &large * &(&one + &u).pow(steps);
        let has_zero = small.is_zero();
        let underflow = if floor < format.min_exponent() && !has_zero {
            &peak * &Dyadic::new(operands.len() - 1, format.min_unit() - 1)
        } else {
            Dyadic::ZERO
        };

        // Saturation loses most when all the operands above 1 meet first.
        let least = &(&saturated(format, &large) * &small) * &(&one - &u).pow(steps);
        let least = (&least - &underflow).max(Dyadic::ZERO);
        let greatest = &(&peak * &small) + &underflow;
        let negative = operands.iter().filter(|value| value.is_negative()).count() % 2 == 1;
        let overflow = !format.saturates && peak > format.limit();
        let reaches_infinity = overflow || operands.iter().any(Value::is_infinite);
        Tolerance {
            format,
            exact: combine(operands, Value::times),
            unit: format.unit_of(&(&large * &small)),
            range: if negative { (-&greatest, -&least) } else { (least, greatest) },
            overflows: [false, true].map(|sign| sign == negative && overflow && !has_zero),
            invalid: reaches_infinity && (has_zero || floor < format.min_unit()),
            negative_zero: negative,
        }
    }

    pub fn allows(&self, bits: u64) -> bool {
        let actual = self.format.decode(bits);
        match (&actual, &self.exact) {
            (Value::Nan, exact) => {
                bits == self.format.nan() && (self.invalid || matches!(exact, Value::Nan))
            }
            (Value::Infinite { negative }, Value::Infinite { negative: exact }) => {
                negative == exact
            }
            (Value::Infinite { negative }, Value::Finite { .. }) => {
                self.overflows[usize::from(*negative)]
            }
            (Value::Finite { negative, .. }, Value::Finite { .. }) => {
                let (low, high) = &self.range;
                let in_range =
                    actual.number().is_some_and(|number| (low..=high).contains(&&number));
                in_range && (!actual.is_zero() || *negative == self.negative_zero)
            }
            (Value::Infinite { .. }, Value::Nan)
            | (Value::Finite { .. }, Value::Nan | Value::Infinite { .. }) => false,
        }
    }
}

fn combine(operands: &[Value], step: fn(&Value, &Value) -> Value) -> Value {
    operands[1..].iter().fold(operands[0].clone(), |result, value| step(&result, value))
}

/// `size`, cut down to the largest finite value if the format saturates.
fn saturated(format: Format, size: &Dyadic) -> Dyadic {
    if format.saturates { size.clone().min(format.limit()) } else { size.clone() }
}
