//! One reduction, bit for bit, with the operands in a known order.

use crate::element::{Op, Type};
use crate::format::Format;
use crate::value::Value;

/// Where a floating-point sum or product is rounded. Other reductions do not round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accumulate {
    /// To the element type after each step.
    Element,
    /// To f32 after each step, and to the element type at the end. For f32 and f64 elements this
    /// is the same as [`Accumulate::Element`].
    F32,
    /// Once, from the exact sum. Products behave as with [`Accumulate::F32`].
    Exact,
}

/// Combines `operands` from left to right. Bits above the type's width are ignored.
///
/// - Rounding is to nearest, with ties to even. Subnormals are kept.
/// - A sum is -0 only if every operand is.
/// - Every NaN result, even of a single operand, has the sign clear and all other bits set. The
///   bitwise operators alone pay no attention to what the bits mean.
/// - The 8-bit floats saturate: only an infinite operand gives an infinite result, even if an f32
///   accumulator overflows. The other floats overflow to infinity, and integers wrap.
///
/// # Panics
///
/// If there are no operands.
pub fn reduce(ty: Type, op: Op, accumulate: Accumulate, operands: &[u64]) -> u64 {
    assert!(!operands.is_empty(), "a reduction needs at least one operand");
    let each = operands.iter().copied();
    let bits = match (op, ty.format()) {
        (Op::And, _) => each.fold(u64::MAX, |a, b| a & b),
        (Op::Or, _) => each.fold(0, |a, b| a | b),
        (Op::Xor, _) => each.fold(0, |a, b| a ^ b),
        (Op::Sum, None) => each.fold(0, u64::wrapping_add),
        (Op::Prod, None) => each.fold(1, u64::wrapping_mul),
        (Op::Min, None) => each.map(|bits| ty.integer(bits)).fold(i128::MAX, i128::min) as u64,
        (Op::Max, None) => each.map(|bits| ty.integer(bits)).fold(i128::MIN, i128::max) as u64,
        (Op::Min | Op::Max, Some(format)) => {
            let numbers = each.filter(|&bits| !format.is_nan(bits));
            let order = |&bits: &u64| format.order(bits);
            let best =
                if op == Op::Min { numbers.min_by_key(order) } else { numbers.max_by_key(order) };
            best.unwrap_or(format.nan())
        }
        (Op::Sum | Op::Prod, Some(format)) => {
            let accumulator = match accumulate {
                Accumulate::Exact if op == Op::Sum => None,
                Accumulate::Exact | Accumulate::F32 if ty.bytes() < 4 => Some(Format::F32),
                Accumulate::Exact | Accumulate::F32 | Accumulate::Element => Some(format),
            };
            let step = if op == Op::Sum { Value::plus } else { Value::times };
            arithmetic(format, accumulator, step, operands)
        }
    };
    bits & ty.mask()
}

/// Applies `step` along the operands, rounding each result to `accumulator` if there is one.
fn arithmetic(
    format: Format,
    accumulator: Option<Format>,
    step: fn(&Value, &Value) -> Value,
    operands: &[u64],
) -> u64 {
    let values: Vec<Value> = operands.iter().map(|&bits| format.decode(bits)).collect();
    let mut result = values[0].clone();
    for value in &values[1..] {
        result = step(&result, value);
        if let Some(accumulator) = accumulator {
            result = accumulator.decode(accumulator.round(&result));
        }
    }
    if format.saturates && result.is_infinite() && !values.iter().any(Value::is_infinite) {
        return format.sign(result.is_negative()) | format.largest();
    }
    format.round(&result)
}
