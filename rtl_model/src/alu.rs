//! The arithmetic of reductions, shared by the GPUs and the switches' reduction engines.
//!
//! Narrow floats are computed in the host's f32 and then rounded again. That equals rounding once,
//! because f32 has at least 2p + 2 significant bits for each of them (Figueroa, 1995).

use std::ops::{Add, Mul};

use half::{bf16, f16};

use crate::exact::ExactSum;
use crate::float::Float;
use crate::{Accumulate, Element, Op, Reduction};

/// `precision` is wider than the element only where that can change the result.
pub(crate) fn apply(
    Reduction { element, op }: Reduction,
    precision: Accumulate,
    result: &mut [u8],
    operands: &[&[u8]],
) {
    let buffers = Buffers { result, operands };
    macro_rules! integer {
        ($type:ty) => {{
            let (load, store) = (<$type>::from_le_bytes, <$type>::to_le_bytes);
            match op {
                Op::Sum => buffers.fold(load, <$type>::wrapping_add, store),
                Op::Prod => buffers.fold(load, <$type>::wrapping_mul, store),
                Op::Min => buffers.fold(load, <$type>::min, store),
                Op::Max => buffers.fold(load, <$type>::max, store),
                Op::And | Op::Or | Op::Xor => buffers.bitwise(op, element),
            }
        }};
    }
    macro_rules! float {
        ($format:ident, $bytes:literal, $method:ident($($argument:expr),*)) => {
            match op {
                Op::Sum if precision == Accumulate::Exact => buffers.exact::<$bytes>(Float::$format),
                Op::Sum => buffers.$method($($argument,)* Add::add),
                Op::Prod => buffers.$method($($argument,)* Mul::mul),
                Op::Min => buffers.select::<$bytes>(Float::$format, |held, next| next < held),
                Op::Max => buffers.select::<$bytes>(Float::$format, |held, next| next > held),
                Op::And | Op::Or | Op::Xor => buffers.bitwise(op, element),
            }
        };
    }
    match element {
        Element::I8 => integer!(i8),
        Element::U8 => integer!(u8),
        Element::I32 => integer!(i32),
        Element::U32 => integer!(u32),
        Element::I64 => integer!(i64),
        Element::U64 => integer!(u64),
        Element::F16 => float!(F16, 2, narrow(precision, load_f16, store_f16)),
        Element::Bf16 => float!(BF16, 2, narrow(precision, load_bf16, store_bf16)),
        Element::F32 => float!(F32, 4, single()),
        Element::F64 => float!(F64, 8, double()),
        Element::E4M3 => float!(E4M3, 1, saturating(precision, Float::E4M3)),
        Element::E5M2 => float!(E5M2, 1, saturating(precision, Float::E5M2)),
    }
}

struct Buffers<'a> {
    result: &'a mut [u8],
    operands: &'a [&'a [u8]],
}

impl Buffers<'_> {
    /// Works through a block of accumulators at a time, so that the inner loops vectorise.
    fn fold<const N: usize, A: Copy + Default>(
        self,
        load: impl Fn([u8; N]) -> A,
        combine: impl Fn(A, A) -> A,
        store: impl Fn(A) -> [u8; N],
    ) {
        const BLOCK: usize = 32;
        for (block, results) in self.result.as_chunks_mut::<N>().0.chunks_mut(BLOCK).enumerate() {
            let mut totals = [A::default(); BLOCK];
            let totals = &mut totals[..results.len()];
            for (total, &first) in totals.iter_mut().zip(&*results) {
                *total = load(first);
            }
            for operand in self.operands {
                let operand = &operand.as_chunks::<N>().0[block * BLOCK..];
                for (total, &next) in totals.iter_mut().zip(operand) {
                    *total = combine(*total, load(next));
                }
            }
            for (result, &total) in results.iter_mut().zip(&*totals) {
                *result = store(total);
            }
        }
    }

    fn bitwise(self, op: Op, element: Element) {
        let whole = self.result.len() / element.bytes() * element.bytes();
        let bytes = Buffers { result: &mut self.result[..whole], operands: self.operands };
        let combine = |a: u8, b: u8| match op {
            Op::And => a & b,
            Op::Or => a | b,
            _ => a ^ b,
        };
        bytes.fold(u8::from_le_bytes, combine, u8::to_le_bytes);
    }

    /// Keeps the operand whose rank `wins` against all the others.
    fn select<const N: usize>(self, float: Float, wins: impl Fn(i64, i64) -> bool) {
        let combine = |held, next| {
            let is_better = !float.is_nan(next) && wins(float.rank(held), float.rank(next));
            if is_better || float.is_nan(held) { next } else { held }
        };
        let store = |bits| to_bytes(if float.is_nan(bits) { float.nan() } else { bits });
        self.fold(to_bits::<N>, combine, store);
    }

    fn single(self, step: impl Fn(f32, f32) -> f32) {
        let store = |value: f32| if value.is_nan() { u32::MAX >> 1 } else { value.to_bits() };
        self.fold(f32::from_le_bytes, step, |value| store(value).to_le_bytes());
    }

    fn double(self, step: impl Fn(f64, f64) -> f64) {
        let store = |value: f64| if value.is_nan() { u64::MAX >> 1 } else { value.to_bits() };
        self.fold(f64::from_le_bytes, step, |value| store(value).to_le_bytes());
    }

    fn narrow<const N: usize>(
        self,
        precision: Accumulate,
        load: impl Fn([u8; N]) -> f32,
        store: impl Fn(f32) -> [u8; N],
        step: impl Fn(f32, f32) -> f32,
    ) {
        // After a single step, the final rounding is the only one.
        if precision == Accumulate::Element && self.operands.len() > 1 {
            self.fold(&load, |a, b| load(store(step(a, b))), &store);
        } else {
            self.fold(load, step, store);
        }
    }

    /// The 8-bit floats. Only an infinite operand may give an infinite result, so an f32
    /// accumulator carries a flag that tells one from an overflow of its own.
    fn saturating(self, precision: Accumulate, float: Float, step: impl Fn(f32, f32) -> f32) {
        let load =
            |[bits]: [u8; 1]| f32::from_bits(Float::F32.pack(float.unpack(bits.into())) as u32);
        let store = |value: f32| [float.pack(Float::F32.unpack(value.to_bits().into())) as u8];
        if precision == Accumulate::Element {
            return self.narrow(precision, load, store, step);
        }
        self.fold(
            |bits| (load(bits), load(bits).is_infinite()),
            |(a, a_is_infinite), (b, b_is_infinite)| (step(a, b), a_is_infinite | b_is_infinite),
            |(value, stays)| store(if stays { value } else { value.clamp(f32::MIN, f32::MAX) }),
        );
    }

    fn exact<const N: usize>(self, float: Float) {
        let mut sum = ExactSum::new(float);
        for (index, result) in self.result.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            sum.add(to_bits(*result));
            for operand in self.operands {
                sum.add(to_bits(operand.as_chunks::<N>().0[index]));
            }
            *result = to_bytes(sum.take());
        }
    }
}

fn to_bits<const N: usize>(bytes: [u8; N]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes);
    u64::from_le_bytes(word)
}

fn to_bytes<const N: usize>(bits: u64) -> [u8; N] {
    std::array::from_fn(|byte| bits.to_le_bytes()[byte])
}

fn load_f16(bytes: [u8; 2]) -> f32 {
    f16::from_le_bytes(bytes).to_f32_const()
}

fn store_f16(value: f32) -> [u8; 2] {
    (if value.is_nan() { 0x7fff } else { f16::from_f32_const(value).to_bits() }).to_le_bytes()
}

fn load_bf16(bytes: [u8; 2]) -> f32 {
    f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)
}

fn store_bf16(value: f32) -> [u8; 2] {
    (if value.is_nan() { 0x7fff } else { bf16::from_f32(value).to_bits() }).to_le_bytes()
}
