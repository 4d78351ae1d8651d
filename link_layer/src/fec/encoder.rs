//! Systematic encoding: long division by the generator, one table row for each symbol.

use std::sync::LazyLock;

use super::field::{SIZE, multiply, power};
use super::{CODEWORD_SYMBOLS, DATA_SYMBOLS, PARITY_SYMBOLS};

/// The parity symbols, padded to whole vector registers.
const ROW: usize = PARITY_SYMBOLS.next_power_of_two();

/// Each symbol times the generator, highest power first, without the leading term.
static MULTIPLES: LazyLock<Vec<[u16; ROW]>> = LazyLock::new(|| {
    let generator = generator();
    let row = |symbol| {
        let mut row = [0; ROW];
        for (product, &coefficient) in row.iter_mut().zip(generator.iter().rev().skip(1)) {
            *product = multiply(symbol, coefficient);
        }
        row
    };
    (0..SIZE as u16).map(row).collect()
});

/// The product of x - α^i over the roots, constant term first.
pub(super) fn generator() -> [u16; PARITY_SYMBOLS + 1] {
    let mut product = [0; PARITY_SYMBOLS + 1];
    product[0] = 1;
    for root in (0..PARITY_SYMBOLS).map(power) {
        let mut lower = 0;
        for coefficient in &mut product {
            (*coefficient, lower) = (multiply(*coefficient, root) ^ lower, *coefficient);
        }
    }
    product
}

/// The parity of `data`, in the order in which it is sent.
pub(super) fn parity(data: &[u16]) -> [u16; PARITY_SYMBOLS] {
    let multiples = MULTIPLES.as_slice();
    let mut remainder = [0; ROW + 1];
    for &symbol in data {
        let row = &multiples[usize::from(symbol ^ remainder[0])];
        for place in 0..ROW {
            remainder[place] = remainder[place + 1] ^ row[place];
        }
    }
    std::array::from_fn(|place| remainder[place])
}

/// The codeword of `data`.
///
/// # Panics
///
/// If a symbol has more than 10 bits.
pub fn encode(data: &[u16; DATA_SYMBOLS]) -> [u16; CODEWORD_SYMBOLS] {
    let mut codeword = [0; CODEWORD_SYMBOLS];
    codeword[..DATA_SYMBOLS].copy_from_slice(data);
    codeword[DATA_SYMBOLS..].copy_from_slice(&parity(data));
    codeword
}
