//! Kernel.
mod units;
pub use units::{Frequency, Rate, Time};
