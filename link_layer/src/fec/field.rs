//! Arithmetic in GF(2^10), by tables of logarithms. Addition is exclusive or.

use super::SYMBOL_BITS;

/// The number of elements.
pub(super) const SIZE: usize = 1 << SYMBOL_BITS;
/// The order of α.
pub(super) const ORDER: usize = SIZE - 1;
/// x^10 + x^3 + 1.
const POLYNOMIAL: u16 = 0x409;

/// The powers of α twice over, so that a sum of two logarithms needs no reduction.
static POWERS: [u16; 2 * ORDER] = {
    let mut powers = [1; 2 * ORDER];
    let mut exponent = 1;
    while exponent < powers.len() {
        let doubled = powers[exponent - 1] << 1;
        powers[exponent] = doubled ^ ((doubled >> SYMBOL_BITS) * POLYNOMIAL);
        exponent += 1;
    }
    powers
};

static LOGARITHMS: [u16; SIZE] = {
    let mut logarithms = [0; SIZE];
    let mut exponent = 0;
    while exponent < ORDER {
        logarithms[POWERS[exponent] as usize] = exponent as u16;
        exponent += 1;
    }
    logarithms
};

fn logarithm(x: u16) -> usize {
    LOGARITHMS[usize::from(x)].into()
}

/// α to the power of `exponent`, which is below twice the order.
pub(super) fn power(exponent: usize) -> u16 {
    POWERS[exponent]
}

pub(super) fn multiply(a: u16, b: u16) -> u16 {
    if a == 0 || b == 0 { 0 } else { power(logarithm(a) + logarithm(b)) }
}

pub(super) fn divide(a: u16, b: u16) -> u16 {
    debug_assert_ne!(b, 0);
    multiply(a, power(ORDER - logarithm(b)))
}

/// The value at α to the power of `exponent` of a polynomial whose constant term comes first.
///
/// Unlike in Horner's rule, no term waits for the look-ups of the one before.
pub(super) fn evaluate(polynomial: &[u16], exponent: usize) -> u16 {
    let terms = polynomial.iter().enumerate().filter(|&(_, &coefficient)| coefficient != 0);
    terms.fold(0, |sum, (n, &coefficient)| {
        sum ^ power(logarithm(coefficient) + (n * exponent) % ORDER)
    })
}
