//! The formats of the elements in a buffer, and conversions to and from them.

use crate::float::{Float, Number};

/// The format of the elements in a buffer. Buffers are little-endian.
///
/// An element on its own is its bits, in the low end of a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// Two's complement, 8 bits.
    I8,
    /// Unsigned, 8 bits.
    U8,
    /// Two's complement, 32 bits.
    I32,
    /// Unsigned, 32 bits.
    U32,
    /// Two's complement, 64 bits.
    I64,
    /// Unsigned, 64 bits.
    U64,
    /// IEEE 754 binary16.
    F16,
    /// bfloat16.
    Bf16,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// The OCP 8-bit float with 4 exponent bits. It has no infinity, and saturates at 448.
    E4M3,
    /// The OCP 8-bit float with 5 exponent bits. Finite results saturate at 57344.
    E5M2,
}

impl Element {
    /// Every format, in the order of their codes on the wire.
    pub const ALL: &[Self] = &[
        Self::I8,
        Self::U8,
        Self::I32,
        Self::U32,
        Self::I64,
        Self::U64,
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
        Self::E4M3,
        Self::E5M2,
    ];

    /// The spellings that are accepted besides each format's [`name`](Self::name).
    #[rustfmt::skip]
    pub const ALIASES: &[(&str, Self)] = {
        use Element::*;
        &[
            ("i8", I8), ("s8", I8), ("char", I8), ("u8", U8), ("i32", I32), ("s32", I32), ("int", I32), ("u32", U32),
            ("i64", I64), ("s64", I64), ("u64", U64), ("f16", F16), ("fp16", F16), ("float16", F16), ("bf16", Bf16),
            ("f32", F32), ("fp32", F32), ("float32", F32), ("f64", F64), ("fp64", F64), ("float64", F64),
            ("e4m3", E4M3), ("fp8e4m3", E4M3), ("e5m2", E5M2), ("fp8e5m2", E5M2),
        ]
    };

    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::E4M3 | Self::E5M2 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The format's name in nccl-tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::I32 => "int32",
            Self::U32 => "uint32",
            Self::I64 => "int64",
            Self::U64 => "uint64",
            Self::F16 => "half",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::E4M3 => "f8e4m3",
            Self::E5M2 => "f8e5m2",
        }
    }

    /// Whether it is a floating-point format.
    pub fn is_float(self) -> bool {
        self.float().is_some()
    }

    pub(crate) fn float(self) -> Option<Float> {
        match self {
            Self::I8 | Self::U8 | Self::I32 | Self::U32 | Self::I64 | Self::U64 => None,
            Self::F16 => Some(Float::F16),
            Self::Bf16 => Some(Float::BF16),
            Self::F32 => Some(Float::F32),
            Self::F64 => Some(Float::F64),
            Self::E4M3 => Some(Float::E4M3),
            Self::E5M2 => Some(Float::E5M2),
        }
    }

    /// The bits of the element nearest to `value`. `None` if an integer format cannot hold it
    /// exactly, or if it is beyond a floating-point one's range.
    pub fn from_f64(self, value: f64) -> Option<u64> {
        match self.float() {
            Some(float) => float.nearest_in_range(Float::F64.unpack(value.to_bits())),
            None => self.from_i128(value as i128).filter(|_| (value as i128) as f64 == value),
        }
    }

    /// As [`from_f64`](Self::from_f64), for integers that an `f64` may not hold.
    pub fn from_i128(self, value: i128) -> Option<u64> {
        if let Some(float) = self.float() {
            return float.nearest_in_range(Number::scaled(value < 0, value.unsigned_abs(), 0));
        }
        let bits = value as u64 & u64::MAX >> (64 - 8 * self.bytes());
        (self.integer(bits) == value).then_some(bits)
    }

    /// The value of the element with these bits. Only integers beyond 2^53 are rounded.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self.float() {
            Some(float) => f64::from_bits(Float::F64.pack(float.unpack(bits))),
            None => self.integer(bits) as f64,
        }
    }

    /// The exact value of the element with these bits, in an integer format.
    pub fn to_i128(self, bits: u64) -> Option<i128> {
        (!self.is_float()).then(|| self.integer(bits))
    }

    fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.bytes();
        if matches!(self, Self::I8 | Self::I32 | Self::I64) {
            ((bits << unused) as i64 >> unused).into()
        } else {
            (bits << unused >> unused).into()
        }
    }
}
