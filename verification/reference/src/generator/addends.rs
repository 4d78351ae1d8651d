//! Exact addends a buffer at a time. They are a collective's default inputs, and a checked run spends
//! much of its time on them. The tests hold both loops to the generator's element-by-element code.

use std::ops::Range;

use super::{Column, Generator, Pattern, below, select};
use crate::format::Format;
use crate::inputs::store;

/// A generator of [`Pattern::Addends`].
#[derive(Clone, Copy)]
pub(crate) struct Addends {
    generator: Generator,
    format: Format,
    most: u64,
}

impl Generator {
    /// `None` for any other pattern.
    pub fn addends(self) -> Option<Addends> {
        let Pattern::Addends { format, most } = self.pattern else { return None };
        Some(Addends { generator: self, format, most })
    }
}

impl Addends {
    /// Writes the elements of `rank` from index `first` on.
    pub fn fill<const BYTES: usize>(self, rank: u64, first: u64, slots: &mut [[u8; BYTES]]) {
        let generator = self.generator;
        let element = |column| self.encode::<BYTES>(column, self.units(column, rank));
        if generator.window == generator.ranks {
            store(slots, first, |index| element(generator.column(index)));
        } else {
            store(slots, first, |index| {
                let column = generator.column(index);
                select(generator.place(column, rank) < generator.window, element(column), 0)
            });
        }
    }

    /// Writes the sums over all ranks from index `first` on.
    pub fn sums<const BYTES: usize>(self, first: u64, slots: &mut [[u8; BYTES]]) {
        let Generator { ranks, window, .. } = self.generator;
        store(slots, first, |index| {
            let column = self.generator.column(index);
            let sum = |ranks: Range<u64>| ranks.map(|rank| self.units(column, rank)).sum::<u64>();
            let (start, end) = (column.window_start, column.window_start + window);
            let units = if window == ranks {
                sum(0..ranks)
            } else {
                sum(start..end.min(ranks)) + sum(0..end.saturating_sub(ranks))
            };
            column.encode_units(self.format, units)
        });
    }

    /// The size of the addend of a rank that is in the window.
    #[inline(always)]
    fn units(self, column: Column, rank: u64) -> u64 {
        1 + below(self.most, column.draw(rank))
    }

    /// As [`Column::encode_units`], for one unit or more. The host normalises them, which is exact.
    /// Only inputs are made this way, and never an expected value.
    #[inline(always)]
    fn encode<const BYTES: usize>(self, column: Column, units: u64) -> u64 {
        let (from, to) = (Format::F64, self.format);
        let rebias = (column.unit() + to.bias() - from.bias()) << from.fraction_bits;
        let double = (units as i64 as f64).to_bits().wrapping_add_signed(rebias);
        let sign = u64::from(column.is_negative()) << (8 * BYTES - 1);
        sign | double >> (from.fraction_bits - to.fraction_bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Data, Op, Type};

    fn agrees_with_the_generator<const BYTES: usize>(ty: Type) {
        for (ranks, seed) in [1, 2, 3, 4, 5, 8, 9, 72, 128, 129, 576, 1025].into_iter().zip(1..) {
            let whole = Generator::new(ty, Op::Sum, ranks, Data::Exact, seed);
            let mut halved = whole;
            halved.leave_room_to_double();
            for (generator, first) in [(whole, 0), (whole, u64::MAX - 99), (halved, 1 << 40)] {
                let addends = generator.addends().unwrap();
                let (mut fast, mut naive) = ([[0; BYTES]; 300], [[0; BYTES]; 300]);
                addends.sums(first, &mut fast);
                store(&mut naive, first, |index| generator.exact_result(index).unwrap());
                assert_eq!(fast, naive, "{ty:?}, the sum of {ranks}");
                for rank in [0, ranks / 2, ranks - 1] {
                    addends.fill(rank as u64, first, &mut fast);
                    store(&mut naive, first, |index| generator.element(rank, index));
                    assert_eq!(fast, naive, "{ty:?}, rank {rank} of {ranks}");
                }
            }
        }
    }

    #[test]
    fn buffers_agree_with_single_elements_in_every_format() {
        for ty in Type::ALL.into_iter().filter(|ty| ty.is_float()) {
            match ty.bytes() {
                1 => agrees_with_the_generator::<1>(ty),
                2 => agrees_with_the_generator::<2>(ty),
                4 => agrees_with_the_generator::<4>(ty),
                _ => agrees_with_the_generator::<8>(ty),
            }
        }
    }
}
