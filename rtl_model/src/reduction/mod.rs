//! Reductions: an operation on an element format, and the instructions that offer each pair.

#[cfg(test)]
mod tests;

use crate::{Element, alu, exact};

/// How two elements combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Addition. Integers wrap.
    Sum,
    /// Multiplication. Integers wrap.
    Prod,
    /// The lesser. A NaN loses to any number, and -0 is below +0.
    Min,
    /// The greater. A NaN loses to any number, and +0 is above -0.
    Max,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
}

impl Op {
    /// Every operation, in the order of their codes on the wire.
    pub const ALL: &[Self] =
        &[Self::Sum, Self::Prod, Self::Min, Self::Max, Self::And, Self::Or, Self::Xor];

    /// The operation's name, which is that of nccl-tests where it has one.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Min => "min",
            Self::Max => "max",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
        }
    }
}

/// The precision in which a floating-point sum or product of several operands is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accumulate {
    /// Rounded to the element's format after each operand.
    Element,
    /// Narrower formats are kept in f32 and rounded once more at the end.
    F32,
    /// A sum is kept in fixed point without loss, and rounded once. A product is kept as for `F32`.
    Exact,
}

/// An operation on elements of one format. `docs/numerics.md` gives the rules of its arithmetic.
///
/// ```
/// use nvlsim_rtl_model::{Accumulate, Element, Op, Reduction};
///
/// let [mut sum, one, minus] = [1e8, 1.0, -1e8].map(f32::to_le_bytes);
/// Reduction::new(Element::F32, Op::Sum).apply(Accumulate::Exact, &mut sum, &[&one, &minus, &one]);
/// assert_eq!(f32::from_le_bytes(sum), 2.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reduction {
    /// The format of the operands and the result.
    pub element: Element,
    /// How they combine.
    pub op: Op,
}

impl Reduction {
    /// `op` on `element`. Every pair has arithmetic, though not every pair has an instruction.
    pub const fn new(element: Element, op: Op) -> Self {
        Self { element, op }
    }

    /// Combines `result`, which holds the first operand, with `operands`: element by element and in
    /// order. Bytes after the last whole element are left alone.
    ///
    /// # Panics
    ///
    /// If an operand is shorter than `result`.
    pub fn apply(self, accumulate: Accumulate, result: &mut [u8], operands: &[&[u8]]) {
        assert!(operands.iter().all(|operand| operand.len() >= result.len()), "a short operand");
        alu::apply(self, self.precision(accumulate), result, operands);
    }

    /// The storage that one element's partial result takes.
    pub fn accumulator_bytes(self, accumulate: Accumulate) -> usize {
        match (self.precision(accumulate), self.element.float()) {
            (Accumulate::Exact, Some(float)) => exact::accumulator_bytes(float),
            (Accumulate::F32, _) => size_of::<f32>(),
            _ => self.element.bytes(),
        }
    }

    /// The narrowest accumulator that gives the results of `accumulate`.
    fn precision(self, accumulate: Accumulate) -> Accumulate {
        let rounds = self.element.is_float() && matches!(self.op, Op::Sum | Op::Prod);
        match accumulate {
            Accumulate::Exact if rounds && self.op == Op::Sum => Accumulate::Exact,
            Accumulate::Exact | Accumulate::F32 if rounds && self.element.bytes() < 4 => {
                Accumulate::F32
            }
            _ => Accumulate::Element,
        }
    }

    /// Whether PTX's `multimem.ld_reduce` offers it.
    pub fn in_ld_reduce(self) -> bool {
        use Element::{Bf16, E4M3, E5M2, F16};
        self.in_red()
            || matches!(self.element, F16 | Bf16 | E4M3 | E5M2)
                && matches!(self.op, Op::Sum | Op::Min | Op::Max)
    }

    /// Whether PTX's `multimem.red` and `red` offer it.
    pub fn in_red(self) -> bool {
        use Element::{Bf16, F16, F32, F64, I32, I64, U32, U64};
        match self.op {
            Op::Sum => matches!(self.element, I32 | U32 | U64 | F16 | Bf16 | F32 | F64),
            Op::Prod => false,
            Op::Min | Op::Max | Op::And | Op::Or | Op::Xor => {
                matches!(self.element, I32 | U32 | I64 | U64)
            }
        }
    }

    /// Whether the scalar forms of PTX's `atom` offer it. They have the pairs of `red`.
    pub fn in_atomic(self) -> bool {
        self.in_red()
    }
}
