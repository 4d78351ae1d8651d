//! Compares the ranks' results with what their inputs demand.

use crate::dyadic::Dyadic;
use crate::element::Op;
use crate::format::Format;
use crate::inputs::{Inputs, Source};
use crate::reduce::{Accumulate, reduce};
use crate::tolerance::Tolerance;
use crate::value::Value;

/// One wrong element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The buffer's position among the outputs that were checked.
    pub rank: usize,
    /// The element's index in the whole result.
    pub index: u64,
    /// The bits that belong there. Where several results are allowed, this is the first allowed
    /// one that any rank holds, or failing that the exact result rounded once.
    pub expected: u64,
    /// The bits that were found.
    pub actual: u64,
}

/// The outcome of a check. The default is that of checking nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Elements compared, over all ranks.
    pub checked: u64,
    /// Elements found wrong, over all ranks.
    pub wrong: u64,
    /// The mismatch with the lowest index, and then the lowest rank.
    pub first: Option<Mismatch>,
    /// The largest |actual - exact|, over the elements where both are finite.
    pub max_error: f64,
    /// The largest error in units in the last place: of the sum of the operands' magnitudes for a
    /// sum, and of the exact result for other operators. An integer's unit is 1.
    pub max_error_ulps: f64,
}

impl Verdict {
    /// Adds the outcome of another check. The order of merging does not matter.
    pub fn merge(&mut self, other: Verdict) {
        self.checked += other.checked;
        self.wrong += other.wrong;
        let both = self.first.into_iter().chain(other.first);
        self.first = both.min_by_key(|m| (m.index, m.rank, m.actual, m.expected));
        self.max_error = self.max_error.max(other.max_error);
        self.max_error_ulps = self.max_error_ulps.max(other.max_error_ulps);
    }

    /// Counts the ranks that do not hold `expected`.
    fn compare(&mut self, index: u64, expected: u64, actuals: &[u64]) {
        for (rank, &actual) in actuals.iter().enumerate() {
            if actual != expected {
                self.wrong += 1;
                self.first.get_or_insert(Mismatch { rank, index, expected, actual });
            }
        }
    }

    /// Records the error of `actual`, whose last place is worth 2^`unit`.
    fn measure(&mut self, actual: Option<Dyadic>, exact: Option<Dyadic>, unit: i64) {
        let (Some(actual), Some(exact)) = (actual, exact) else { return };
        let to_f64 = |magnitude| {
            f64::from_bits(Format::F64.round(&Value::Finite { negative: false, magnitude }))
        };
        let error = (&actual - &exact).abs();
        self.max_error_ulps = self.max_error_ulps.max(to_f64(error.scaled(-unit)));
        self.max_error = self.max_error.max(to_f64(error));
    }
}

impl Inputs {
    /// Checks a reduction. Each of `outputs` is one rank's copy of the same range of the result,
    /// starting at element `first_index`.
    ///
    /// Everything is compared bit for bit, except floating-point sums and products of random or
    /// literal inputs, and floating-point averages unless the ranks are a power of two. For those,
    /// all ranks must hold identical bits that lie within a bound which holds for any order and
    /// grouping of the operands, after any scaling. With `u` = 2^-(significant bits):
    ///
    /// | Operator | Allowed result |
    /// |---|---|
    /// | Sum of `n` non-zero operands | Within `(n - 1) u` times the sum of their magnitudes of the exact sum |
    /// | Product of `n` operands that are not powers of two | `(1 - u)^(n - 1)` to `(1 + u)^(n - 1)` times the exact product |
    ///
    /// Where some order may overflow, saturate or underflow, what it would give is allowed too.
    /// A NaN must be the canonical one, and a zero must have the right sign.
    ///
    /// # Panics
    ///
    /// If the outputs differ in length, or end in part of an element.
    pub fn check(&self, first_index: u64, outputs: &[&[u8]]) -> Verdict {
        let bytes = self.ty.bytes();
        let length = outputs.first().map_or(0, |output| output.len());
        assert!(
            outputs.iter().all(|output| output.len() == length),
            "the outputs differ in length"
        );
        assert!(length.is_multiple_of(bytes), "{length} bytes end in part of an element");

        // Nearly always the ranks agree, and then the first stands for them all.
        let identical = outputs.iter().all(|output| *output == outputs[0]);
        let mut verdict =
            Verdict { checked: (length / bytes * outputs.len()) as u64, ..Verdict::default() };
        if identical
            && self
                .exact_sums(first_index, length)
                .is_some_and(|sums| outputs.starts_with(&[&sums]))
        {
            return verdict;
        }
        let mut operands = vec![0; self.ranks];
        for position in 0..length / bytes {
            let index = first_index.wrapping_add(position as u64);
            let read = |output: &&[u8]| little_endian(&output[position * bytes..][..bytes]);
            let only = self.only_result(index, &mut operands);
            if !(identical && only == Some(read(&outputs[0]))) {
                let actuals: Vec<u64> = outputs.iter().map(read).collect();
                self.operands(index, &mut operands);
                let expected = self.judge(only, &operands, &actuals, &mut verdict);
                verdict.compare(index, expected, &actuals);
            }
        }
        verdict
    }

    /// Checks that each of `outputs` copies the input of `sender`, from element `first_index` on.
    pub(crate) fn check_copies(
        &self,
        sender: usize,
        first_index: u64,
        outputs: &[&[u8]],
    ) -> Verdict {
        let (bytes, mut sent) = (self.ty.bytes(), vec![0; outputs[0].len()]);
        self.fill(sender, first_index * bytes as u64, &mut sent);
        let mut verdict =
            Verdict { checked: (sent.len() / bytes * outputs.len()) as u64, ..Verdict::default() };
        if outputs.iter().any(|output| *output != sent) {
            for position in 0..sent.len() / bytes {
                let read = |buffer: &[u8]| little_endian(&buffer[position * bytes..][..bytes]);
                let actuals: Vec<u64> = outputs.iter().map(|output| read(output)).collect();
                verdict.compare(first_index + position as u64, read(&sent), &actuals);
            }
        }
        verdict
    }

    /// `length` bytes of the result from element `first` on, if it is a plain sum of exact addends.
    fn exact_sums(&self, first: u64, length: usize) -> Option<Vec<u8>> {
        let (Source::Generated(generator), None) = (&self.source, self.scaling) else {
            return None;
        };
        let (addends, mut sums) = (generator.addends()?, vec![0; length]);
        match self.ty.bytes() {
            1 => addends.sums::<1>(first, sums.as_chunks_mut().0),
            2 => addends.sums::<2>(first, sums.as_chunks_mut().0),
            4 => addends.sums::<4>(first, sums.as_chunks_mut().0),
            8 => addends.sums::<8>(first, sums.as_chunks_mut().0),
            bytes => unreachable!("no type has {bytes} bytes"),
        }
        Some(sums)
    }

    /// The result at `index`, if it is known not to depend on the order. `scratch` holds one
    /// element for each rank.
    fn only_result(&self, index: u64, scratch: &mut [u64]) -> Option<u64> {
        if self.ty.is_float() && matches!(self.op, Op::Sum | Op::Prod) {
            let Source::Generated(generator) = &self.source else { return None };
            let unscaled = generator.exact_result(index)?;
            match self.scaling {
                None => return Some(unscaled),
                Some(scaling) if scaling.only_shifts(self.ranks) => {}
                Some(_) => return None,
            }
        }
        self.operands(index, scratch);
        let result = reduce(self.ty, self.op, Accumulate::Element, scratch);
        Some(self.scaling.map_or(result, |scaling| scaling.after(self.ty, self.ranks, result)))
    }

    /// Measures the errors of one element, and returns the bits that every rank should hold.
    fn judge(
        &self,
        only: Option<u64>,
        operands: &[u64],
        actuals: &[u64],
        verdict: &mut Verdict,
    ) -> u64 {
        let format = self.ty.format();
        let number = |bits| match format {
            Some(format) => format.decode(bits).number(),
            None => Some(Dyadic::new(self.ty.integer(bits), 0)),
        };
        let mut distinct = actuals.to_vec();
        distinct.dedup();

        let (expected, exact, unit) = match format {
            Some(format) if matches!(self.op, Op::Sum | Op::Prod) => {
                let values: Vec<Value> = operands.iter().map(|&bits| format.decode(bits)).collect();
                let of = if self.op == Op::Sum { Tolerance::of_sum } else { Tolerance::of_product };
                let tolerance = of(format, &values);
                let expected = only
                    .or_else(|| distinct.iter().copied().find(|&bits| tolerance.allows(bits)))
                    .unwrap_or_else(|| format.round(&tolerance.exact));
                (expected, tolerance.exact.number(), tolerance.unit)
            }
            _ => {
                let expected = only.expect("a reduction that does not round has one result");
                let exact = number(expected);
                let unit =
                    format.zip(exact.as_ref()).map_or(0, |(format, exact)| format.unit_of(exact));
                (expected, exact, unit)
            }
        };
        for actual in distinct {
            verdict.measure(number(actual), exact.clone(), unit);
        }
        expected
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| (bits << 8) | u64::from(byte))
}
