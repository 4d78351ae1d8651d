//! The model's blocks for callers outside it: C, Python, traces and vector files.
//!
//! Inside the model an argument out of range is a bug, and panics. Here it is the caller's input,
//! and gives a [`Refusal`].

mod allocator;
mod fec;
mod names;
mod reduction;

pub use self::allocator::Allocator;
pub use self::fec::{rs_decode, rs_encode};
pub use self::names::{ACCUMULATORS, accumulate, accumulate_name, element, op};
pub use self::reduction::{MAX_OPERANDS, reduce};

/// Why a block does not take its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub(crate) String);

pub(crate) fn in_range(what: &str, value: usize, most: usize) -> Result<(), Refusal> {
    if (1..=most).contains(&value) {
        return Ok(());
    }
    Err(Refusal(format!("the number of {what} is {value}; give 1 to {most}")))
}
