//! Element formats and their addition, shared by the GPUs and the switches' reduction engines.
//!
//! Floating-point sums round to nearest even and keep subnormals. Any NaN result is the canonical
//! one, with every bit but the sign set, since hosts disagree on NaN payloads. Integers wrap.

use half::bf16;

/// The format of the elements in a buffer. Buffers are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// Two's complement, 32 bits.
    I32,
    /// bfloat16.
    Bf16,
    /// IEEE 754 binary32.
    F32,
}

/// The precision in which a sum of several operands is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accumulate {
    /// Rounded to the element's format after each operand.
    Element,
    /// Narrower floating-point formats are summed in f32 and rounded once more at the end.
    F32,
}

impl Element {
    /// Every format.
    pub const ALL: &[Self] = &[Self::I32, Self::Bf16, Self::F32];

    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bf16 => 2,
            Self::I32 | Self::F32 => 4,
        }
    }

    /// The format's name in nccl-tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::I32 => "int32",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float",
        }
    }

    /// The bits of the element nearest to `value`. `None` if an integer format cannot hold it
    /// exactly, or a floating-point one would overflow.
    pub fn from_f64(self, value: f64) -> Option<u64> {
        let bits = match self {
            Self::I32 => u64::from(value as i32 as u32),
            Self::Bf16 if value.is_nan() => 0x7fff,
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => u32::from_le_bytes(store_f32(value as f32)).into(),
        };
        let held = self.to_f64(bits);
        let fits =
            if self.is_float() { held.is_finite() == value.is_finite() } else { held == value };
        fits.then_some(bits)
    }

    /// The value of the element with these bits.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::I32 => (bits as i32).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
        }
    }

    /// Whether it is a floating-point format.
    pub fn is_float(self) -> bool {
        self != Self::I32
    }

    /// Adds `operands` to `sum`, element by element and in order. All have the same length.
    pub fn add(self, accumulate: Accumulate, sum: &mut [u8], operands: &[&[u8]]) {
        match (self, accumulate) {
            (Self::I32, _) => {
                fold(sum, operands, i32::from_le_bytes, i32::wrapping_add, i32::to_le_bytes)
            }
            (Self::F32, _) => fold(sum, operands, f32::from_le_bytes, |a, b| a + b, store_f32),
            (Self::Bf16, Accumulate::F32) => {
                fold(sum, operands, load_bf16, |a, b| a + b, store_bf16)
            }
            // Rounding to f32 and then to bf16 equals rounding once, as 24 >= 2 * 8 + 2.
            (Self::Bf16, Accumulate::Element) => {
                fold(sum, operands, load_bf16, |a, b| load_bf16(store_bf16(a + b)), store_bf16);
            }
        }
    }
}

fn store_f32(value: f32) -> [u8; 4] {
    (if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }).to_le_bytes()
}

fn load_bf16(bytes: [u8; 2]) -> f32 {
    f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)
}

fn store_bf16(value: f32) -> [u8; 2] {
    (if value.is_nan() { 0x7fff } else { bf16::from_f32(value).to_bits() }).to_le_bytes()
}

/// Works through a block of accumulators at a time, so that the inner loops vectorise.
fn fold<const N: usize, A: Copy + Default>(
    sum: &mut [u8],
    operands: &[&[u8]],
    load: impl Fn([u8; N]) -> A,
    combine: impl Fn(A, A) -> A,
    store: impl Fn(A) -> [u8; N],
) {
    const BLOCK: usize = 32;
    for (block, sums) in sum.as_chunks_mut::<N>().0.chunks_mut(BLOCK).enumerate() {
        let mut totals = [A::default(); BLOCK];
        for (total, &first) in totals.iter_mut().zip(&*sums) {
            *total = load(first);
        }
        for operand in operands {
            for (total, &next) in
                totals.iter_mut().zip(&operand.as_chunks::<N>().0[block * BLOCK..])
            {
                *total = combine(*total, load(next));
            }
        }
        for (sum, total) in sums.iter_mut().zip(totals) {
            *sum = store(total);
        }
    }
}
