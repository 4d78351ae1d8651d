//! Forward error correction: the Reed-Solomon code RS(544,514), and interleaving.
//!
//! A symbol is 10 bits, held in a `u16`. A codeword is its data and then its parity, and its first
//! symbol is the coefficient of the highest power. The generator's roots are α^0 to α^29 in the
//! field of x^10 + x^3 + 1.
//!
//! ```
//! use nvlsim_link_layer::fec;
//!
//! let sent = fec::encode(&[7; fec::DATA_SYMBOLS]);
//! let mut received = sent;
//! received[100..115].fill(0);
//! assert_eq!(fec::decode(&mut received), Some(15));
//! assert_eq!(received, sent);
//! ```

mod decoder;
mod encoder;
mod field;
mod interleaver;
#[cfg(test)]
mod tests;

pub use decoder::decode;
pub use encoder::encode;
pub(crate) use encoder::{GROUP_SYMBOLS, Parity, pack, parity_groups, unpack};
pub use interleaver::{Decoded, Interleaver};

/// The bits of a symbol.
pub const SYMBOL_BITS: usize = 10;
/// The symbols of a codeword.
pub const CODEWORD_SYMBOLS: usize = 544;
/// Those that carry data.
pub const DATA_SYMBOLS: usize = 514;
/// Those that carry parity.
pub const PARITY_SYMBOLS: usize = CODEWORD_SYMBOLS - DATA_SYMBOLS;
/// The most wrong symbols that can be corrected in a codeword.
pub const CORRECTABLE_SYMBOLS: usize = PARITY_SYMBOLS / 2;
