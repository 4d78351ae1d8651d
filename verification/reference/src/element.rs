//! Element types, and the operators that combine them.

use crate::format::Format;

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// Signed 8-bit integer.
    I8,
    /// Unsigned 8-bit integer.
    U8,
    /// Signed 32-bit integer.
    I32,
    /// Unsigned 32-bit integer.
    U32,
    /// Signed 64-bit integer.
    I64,
    /// Unsigned 64-bit integer.
    U64,
    /// IEEE 754 binary16.
    F16,
    /// bfloat16: the upper half of a binary32.
    BF16,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// OCP 8-bit float with no infinities. Saturates at 448.
    E4M3,
    /// OCP 8-bit float with infinities. Finite results saturate at 57344.
    E5M2,
}

impl Type {
    /// Every type.
    pub const ALL: [Type; 12] = [
        Type::I8,
        Type::U8,
        Type::I32,
        Type::U32,
        Type::I64,
        Type::U64,
        Type::F16,
        Type::BF16,
        Type::F32,
        Type::F64,
        Type::E4M3,
        Type::E5M2,
    ];

    /// The type that nccl-tests calls `name`, such as `int32`, `bfloat16` or `f8e4m3`.
    pub fn from_name(name: &str) -> Option<Type> {
        Some(match name {
            "int8" => Type::I8,
            "uint8" => Type::U8,
            "int32" => Type::I32,
            "uint32" => Type::U32,
            "int64" => Type::I64,
            "uint64" => Type::U64,
            "half" => Type::F16,
            "bfloat16" => Type::BF16,
            "float" => Type::F32,
            "double" => Type::F64,
            "f8e4m3" => Type::E4M3,
            "f8e5m2" => Type::E5M2,
            _ => return None,
        })
    }

    /// The size of one element.
    pub const fn bytes(self) -> usize {
        match self {
            Type::I8 | Type::U8 | Type::E4M3 | Type::E5M2 => 1,
            Type::F16 | Type::BF16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        self.format().is_some()
    }

    /// The value of an element, for messages. Exact except for integers beyond 2^53.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self.format() {
            Some(format) => f64::from_bits(Format::F64.round(&format.decode(bits))),
            None => self.integer(bits) as f64,
        }
    }

    pub(crate) const fn format(self) -> Option<Format> {
        match self {
            Type::I8 | Type::U8 | Type::I32 | Type::U32 | Type::I64 | Type::U64 => None,
            Type::F16 => Some(Format::F16),
            Type::BF16 => Some(Format::BF16),
            Type::F32 => Some(Format::F32),
            Type::F64 => Some(Format::F64),
            Type::E4M3 => Some(Format::E4M3),
            Type::E5M2 => Some(Format::E5M2),
        }
    }

    /// Ones in all the bits of an element.
    pub(crate) const fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes())
    }

    /// The bits as an integer, sign-extended if this is a signed integer type.
    pub(crate) fn integer(self, bits: u64) -> i128 {
        match self {
            Type::I8 => (bits as i8).into(),
            Type::I32 => (bits as i32).into(),
            Type::I64 => (bits as i64).into(),
            _ => (bits & self.mask()).into(),
        }
    }

    /// The bits of the lowest and the highest finite value.
    pub(crate) fn extremes(self) -> (u64, u64) {
        match (self.format(), self) {
            (Some(format), _) => (format.sign(true) | format.largest(), format.largest()),
            (None, Type::I8 | Type::I32 | Type::I64) => (self.mask() / 2 + 1, self.mask() / 2),
            (None, _) => (0, self.mask()),
        }
    }
}

/// A reduction operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Addition. Integers wrap.
    Sum,
    /// Multiplication. Integers wrap.
    Prod,
    /// The least operand that is not a NaN, with -0 below +0.
    Min,
    /// The greatest operand that is not a NaN, with +0 above -0.
    Max,
    /// Bitwise and of the raw bits.
    And,
    /// Bitwise or of the raw bits.
    Or,
    /// Bitwise exclusive or of the raw bits.
    Xor,
}

impl Op {
    /// The operator with this lower-case name, such as `sum`.
    pub fn from_name(name: &str) -> Option<Op> {
        Some(match name {
            "sum" => Op::Sum,
            "prod" => Op::Prod,
            "min" => Op::Min,
            "max" => Op::Max,
            "and" => Op::And,
            "or" => Op::Or,
            "xor" => Op::Xor,
            _ => return None,
        })
    }
}
