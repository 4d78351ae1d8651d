//! The scaled sums of nccl-tests.

use crate::dyadic::Dyadic;
use crate::element::{Op, Type};
use crate::reduce::{Accumulate, reduce};
use crate::value::Value;

/// What is done to a sum besides adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scaling {
    /// `avg`. A floating-point operand is first multiplied by 1/n, with both that factor and the
    /// product rounded to its type. An integer sum wraps, and is then divided by n toward zero.
    Average,
    /// `mulsum`. The operands of odd ranks are first doubled.
    PerRank,
}

impl Scaling {
    /// The scaling that nccl-tests calls `name`.
    pub fn from_name(name: &str) -> Option<Scaling> {
        match name {
            "avg" => Some(Scaling::Average),
            "mulsum" => Some(Scaling::PerRank),
            _ => None,
        }
    }

    /// Turns each rank's element into its operand.
    pub(crate) fn before(self, ty: Type, elements: &mut [u64]) {
        let apply = |op, a, b| reduce(ty, op, Accumulate::Element, &[a, b]);
        match (self, ty.format()) {
            (Scaling::Average, Some(format)) => {
                let factor = format.round(&reciprocal(elements.len()));
                elements.iter_mut().for_each(|bits| *bits = apply(Op::Prod, *bits, factor));
            }
            (Scaling::Average, None) => {}
            (Scaling::PerRank, _) => {
                let odd = elements.iter_mut().skip(1).step_by(2);
                odd.for_each(|bits| *bits = apply(Op::Sum, *bits, *bits));
            }
        }
    }

    /// Turns the sum over `ranks` into the result.
    pub(crate) fn after(self, ty: Type, ranks: usize, sum: u64) -> u64 {
        match (self, ty.format()) {
            (Scaling::Average, None) => (ty.integer(sum) / ranks as i128) as u64 & ty.mask(),
            _ => sum,
        }
    }

    /// Whether every factor is a power of two, so that exact data still sums exactly.
    pub(crate) fn only_shifts(self, ranks: usize) -> bool {
        self == Scaling::PerRank || ranks.is_power_of_two()
    }
}

/// 1/`n` to more bits than any type has. The last bit stands for all that follow it.
fn reciprocal(n: usize) -> Value {
    let (one, n) = (1_u128 << 127, n as u128);
    let quotient = (one / n) | u128::from(one % n != 0);
    Value::Finite { negative: false, magnitude: Dyadic::new(quotient, -127) }
}
