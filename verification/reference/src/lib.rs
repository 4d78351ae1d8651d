//! The golden reference that nvlsim is checked against: untimed, naive and independent of the model.
//!
//! Expected values come from exact integer arithmetic and this crate's own rounding, never from the
//! host's floating-point unit. An element is its raw bits in the low end of a `u64`, and a buffer
//! is little-endian bytes.
//!
//! - [`reduce`] gives the result of one reduction whose operand order is known.
//! - [`Inputs`] generates a collective's inputs, and checks their reduction whatever the order was.
//! - [`Collective`] says which rank must hold which of them, or of their reduction.
//! - [`Exchange`] does the same for messages of any sizes.
//! - [`crc`] is a bit-at-a-time CRC.
//!
//! ```
//! use nvlsim_reference::{Accumulate, Data, Inputs, Op, Type, reduce};
//!
//! let inputs = Inputs::new(Type::BF16, Op::Sum, 8, Data::Exact, 1);
//! let mut output = Vec::new();
//! for index in 0..100 {
//!     let operands: Vec<u64> = (0..8).rev().map(|rank| inputs.element(rank, index)).collect();
//!     let sum = reduce(Type::BF16, Op::Sum, Accumulate::Element, &operands);
//!     output.extend_from_slice(&sum.to_le_bytes()[..2]);
//! }
//! let verdict = inputs.check(0, &[&output, &output]);
//! assert_eq!((verdict.checked, verdict.wrong), (200, 0));
//! ```

mod check;
mod collective;
mod crc;
mod dyadic;
mod element;
mod exchange;
mod format;
mod generator;
mod inputs;
mod reduce;
mod scaling;
mod tolerance;
mod value;

pub use check::{Mismatch, Verdict};
pub use collective::{Collective, Kind};
pub use crc::crc;
pub use element::{Op, Type};
pub use exchange::Exchange;
pub use generator::Data;
pub use inputs::Inputs;
pub use reduce::{Accumulate, reduce};
pub use scaling::Scaling;
