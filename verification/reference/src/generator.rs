//! Test inputs as pure functions of seed, rank and index.
//!
//! Plain random operands make poor tests: over many ranks a product or an `and` is zero, a maximum
//! is the type's largest value, and a narrow sum rounds. So each type and operator has a pattern
//! that keeps the result varied. Where only so many operands fit, a window of consecutive ranks
//! contributes. It starts at a hashed rank for each index, so every rank matters somewhere.

mod addends;

// A branch on hashed bits is mispredicted too often.
use std::hint::select_unpredictable as select;

use crate::element::{Op, Type};
use crate::format::Format;

/// The kind of floating-point values to generate. It matters only to sums and products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Data {
    /// Values whose result is exact in any order and grouping, and never zero. The best test of
    /// whether every contribution arrived once.
    Exact,
    /// Values with full significands, mixed signs and moderate exponents, which exercise rounding.
    /// The error allowed grows with the ranks, and hides much in 8-bit floats.
    Random,
}

#[derive(Clone, Copy, Debug)]
enum Pattern {
    /// Uniform bits, with those of `set` forced to one. Ranks outside the window hold `neutral`.
    Bits { set: u64, neutral: u64 },
    /// The window's first rank holds a hashed word, and the others hold parts of one subset of its
    /// ones. All are then xored with `invert`, which turns a test of `or` into a test of `and`.
    Subsets { invert: u64 },
    /// Floats with exponents from `top - 3` to `top`. Ranks outside the window hold `neutral`.
    Floats { format: Format, top: i64, neutral: u64 },
    /// From 1 to `most` units, where the sign and the unit belong to the index. No partial sum
    /// exceeds 2^precision units, so each is exact. Ranks outside the window hold zero.
    Addends { format: Format, most: u64 },
    /// Magnitudes from 1/2 to 2, few enough that every partial product is normal. The window's
    /// first `full` ranks have a fraction, the rest are 1/2 or 2, and ranks outside it hold +-1.
    Factors { format: Format, full: u64 },
}

/// The operands of one reduction, at every index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generator {
    pattern: Pattern,
    ranks: u64,
    window: u64,
    key: u64,
    mask: u64,
}

/// What all ranks share at one index.
#[derive(Clone, Copy)]
struct Column {
    hash: u64,
    window_start: u64,
}

impl Generator {
    pub fn new(ty: Type, op: Op, ranks: usize, data: Data, seed: u64) -> Generator {
        let ranks = ranks as u64;
        let (pattern, window) = match (op, ty.format(), data) {
            (Op::And, ..) => (Pattern::Subsets { invert: u64::MAX }, ranks),
            (Op::Or, ..) => (Pattern::Subsets { invert: 0 }, ranks),
            (Op::Xor, ..) | (Op::Sum, None, _) => (Pattern::Bits { set: 0, neutral: 0 }, ranks),
            // Odd factors never multiply to zero.
            (Op::Prod, None, _) => (Pattern::Bits { set: 1, neutral: 1 }, ranks),
            (Op::Min | Op::Max, format, _) => {
                let (lowest, highest) = ty.extremes();
                let neutral = if op == Op::Min { highest } else { lowest };
                let pattern = match format {
                    Some(format) => Pattern::Floats { format, top: 1, neutral },
                    None => Pattern::Bits { set: 0, neutral },
                };
                (pattern, 1 << (2 * ty.bytes()))
            }
            (Op::Sum, Some(format), Data::Exact) => {
                let window = ranks.min(1 << format.fraction_bits);
                (Pattern::Addends { format, most: (1 << format.precision()) / window }, window)
            }
            (Op::Sum, Some(format), Data::Random) => {
                // The magnitudes add up to less than 2^bias, about half the largest value.
                let top = format.bias() - 1 - i64::from(ranks.next_power_of_two().ilog2());
                (Pattern::Floats { format, top: top.min(1), neutral: 0 }, ranks)
            }
            (Op::Prod, Some(format), _) => {
                let window = format.min_exponent().unsigned_abs();
                let full = if data == Data::Exact { 1 } else { window };
                (Pattern::Factors { format, full }, window)
            }
        };
        Generator {
            pattern,
            ranks,
            window,
            key: mix(seed.wrapping_add(1).wrapping_mul(GOLDEN)),
            mask: ty.mask(),
        }
    }

    /// Halves the range of exact addends, so that their sum stays exact with any of them doubled.
    pub fn leave_room_to_double(&mut self) {
        if let Pattern::Addends { most, .. } = &mut self.pattern {
            *most /= 2;
        }
    }

    #[inline(always)]
    pub fn element(&self, rank: usize, index: u64) -> u64 {
        self.operand(self.column(index), rank as u64)
    }

    /// Writes every rank's operand at `index`.
    pub fn operands(&self, index: u64, out: &mut [u64]) {
        let column = self.column(index);
        for (rank, operand) in (0..).zip(out) {
            *operand = self.operand(column, rank);
        }
    }

    /// The result at `index` of a sum or product of [`Data::Exact`] floats, in small integers.
    /// `None` for any other pattern.
    pub fn exact_result(&self, index: u64) -> Option<u64> {
        let column = self.column(index);
        match self.pattern {
            Pattern::Addends { format, most } => {
                let units = (0..self.ranks).map(|rank| self.units(column, rank, most)).sum();
                Some(column.encode_units(format, units))
            }
            Pattern::Factors { format, full: 1 } => {
                let (mut negative, mut exponent, mut fraction) = (false, 0, 0);
                for rank in 0..self.ranks {
                    let factor = self.factor(column, rank, 1);
                    negative ^= factor.0;
                    exponent += factor.1;
                    fraction |= factor.2;
                }
                Some(format.normal(negative, exponent, fraction))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn column(&self, index: u64) -> Column {
        let hash = mix(index.wrapping_mul(GOLDEN).wrapping_add(self.key));
        Column { hash, window_start: below(self.ranks, hash) }
    }

    /// How far `rank` is from the start of the window, counting round the end.
    #[inline(always)]
    fn place(&self, column: Column, rank: u64) -> u64 {
        let wrap = select(rank < column.window_start, self.ranks, 0);
        rank + wrap - column.window_start
    }

    #[inline(always)]
    fn operand(&self, column: Column, rank: u64) -> u64 {
        let draw = column.draw(rank);
        let place = self.place(column, rank);
        let bits = match self.pattern {
            Pattern::Bits { set, neutral } => select(place < self.window, draw | set, neutral),
            Pattern::Subsets { invert } => {
                let word = column.draw(self.ranks);
                let shared = column.hash.rotate_left(16);
                select(place == 0, word, word & shared & draw) ^ invert
            }
            Pattern::Floats { format, top, neutral } => {
                let exponent = (top - (draw >> 62) as i64).max(format.min_exponent());
                let bits = format.normal((draw >> 61) & 1 == 1, exponent, draw);
                select(place < self.window, bits, neutral)
            }
            Pattern::Addends { format, most } => {
                column.encode_units(format, self.units(column, rank, most))
            }
            Pattern::Factors { format, full } => {
                let (negative, exponent, fraction) = self.factor(column, rank, full);
                format.normal(negative, exponent, fraction)
            }
        };
        bits & self.mask
    }

    /// The size of one of the [`Pattern::Addends`].
    #[inline(always)]
    fn units(&self, column: Column, rank: u64, most: u64) -> u64 {
        select(self.place(column, rank) < self.window, 1 + below(most, column.draw(rank)), 0)
    }

    /// The sign, exponent and fraction of one of the [`Pattern::Factors`].
    #[inline(always)]
    fn factor(&self, column: Column, rank: u64, full: u64) -> (bool, i64, u64) {
        let draw = column.draw(rank);
        let place = self.place(column, rank);
        let large = ((draw >> 62) & 1) as i64;
        let exponent = select(place < full, large - 1, 2 * large - 1);
        (draw >> 63 == 1, select(place < self.window, exponent, 0), select(place < full, draw, 0))
    }
}

impl Column {
    /// Hashed bits that belong to one rank.
    #[inline(always)]
    fn draw(self, rank: u64) -> u64 {
        mix(self.hash.wrapping_add(rank.wrapping_mul(GOLDEN)))
    }

    /// The exponent of this column's unit, from -4 to 3.
    #[inline(always)]
    fn unit(self) -> i64 {
        (self.hash & 7) as i64 - 4
    }

    /// The sign of its unit.
    #[inline(always)]
    fn is_negative(self) -> bool {
        self.hash & 8 != 0
    }

    /// The code of up to 2^precision of its units.
    #[inline(always)]
    fn encode_units(self, format: Format, units: u64) -> u64 {
        let leading = (units | 1).ilog2();
        let fraction = (units << (63 - leading)) >> (63 - format.fraction_bits);
        select(
            units == 0,
            0,
            format.normal(self.is_negative(), self.unit() + i64::from(leading), fraction),
        )
    }
}

/// 2^64 divided by the golden ratio.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A hash that costs one multiplication: the two halves of a quadratic in `word`, xored.
#[inline(always)]
fn mix(word: u64) -> u64 {
    let product = u128::from(word) * u128::from(word ^ 0xe703_7ed1_a0b4_28db);
    (product >> 64) as u64 ^ product as u64
}

/// A number less than `limit`, from the high bits of `hash`.
#[inline(always)]
fn below(limit: u64, hash: u64) -> u64 {
    ((u128::from(limit) * u128::from(hash)) >> 64) as u64
}
