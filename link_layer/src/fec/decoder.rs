//! Decoding: syndromes, Berlekamp-Massey, Chien's search and Forney's formula.
//!
//! Polynomials here have their constant term first.

use super::encoder::parity;
use super::field::{ORDER, divide, evaluate, multiply};
use super::{CODEWORD_SYMBOLS, CORRECTABLE_SYMBOLS, DATA_SYMBOLS, PARITY_SYMBOLS};

/// Corrects `codeword`, and returns how many symbols were wrong. If no codeword lies within 15
/// symbols, it changes nothing and returns `None`.
///
/// # Panics
///
/// If a symbol has more than 10 bits.
pub fn decode(codeword: &mut [u16; CODEWORD_SYMBOLS]) -> Option<u32> {
    // The remainder by the generator has the same syndromes as the word, and is far shorter.
    let mut remainder = parity(&codeword[..DATA_SYMBOLS]);
    for (expected, received) in remainder.iter_mut().zip(&codeword[DATA_SYMBOLS..]) {
        *expected ^= received;
    }
    if remainder == [0; PARITY_SYMBOLS] {
        return Some(0);
    }
    remainder.reverse();
    let syndromes = std::array::from_fn(|root| evaluate(&remainder, root));

    let locator = locator(&syndromes);
    let errors = locator.len() - 1;
    if errors > CORRECTABLE_SYMBOLS {
        return None;
    }
    let is_wrong = |&degree: &usize| evaluate(&locator, ORDER - degree) == 0;
    let degrees: Vec<_> = (0..CODEWORD_SYMBOLS).filter(is_wrong).take(errors).collect();
    if degrees.len() < errors {
        return None;
    }

    let evaluator: Vec<_> = (0..errors).map(|n| product_term(&locator, &syndromes, n)).collect();
    // In characteristic 2, x times the derivative is the polynomial's odd terms.
    let odd_terms: Vec<_> = locator.iter().zip(0..).map(|(&term, n)| term * (n % 2)).collect();
    for degree in degrees {
        let root = ORDER - degree;
        codeword[CODEWORD_SYMBOLS - 1 - degree] ^=
            divide(evaluate(&evaluator, root), evaluate(&odd_terms, root));
    }
    Some(errors as u32)
}

/// The coefficient of x^n in the product of `locator` and `syndromes`.
fn product_term(locator: &[u16], syndromes: &[u16], n: usize) -> u16 {
    locator.iter().zip(syndromes[..=n].iter().rev()).fold(0, |sum, (&a, &b)| sum ^ multiply(a, b))
}

/// The shortest recurrence that yields the syndromes. Its roots locate the errors.
fn locator(syndromes: &[u16; PARITY_SYMBOLS]) -> Vec<u16> {
    let mut locator = [0; PARITY_SYMBOLS + 1];
    locator[0] = 1;
    let mut length = 0;
    // The locator before its last growth, its discrepancy then, and the steps since.
    let (mut old, mut old_discrepancy, mut shift) = (locator, 1, 0);
    for n in 0..PARITY_SYMBOLS {
        shift += 1;
        let discrepancy = product_term(&locator[..=length], syndromes, n);
        if discrepancy == 0 {
            continue;
        }
        let (before, scale) = (locator, divide(discrepancy, old_discrepancy));
        for (term, &old_term) in locator[shift..].iter_mut().zip(&old) {
            *term ^= multiply(scale, old_term);
        }
        if 2 * length <= n {
            length = n + 1 - length;
            (old, old_discrepancy, shift) = (before, discrepancy, 0);
        }
    }
    locator[..=length].to_vec()
}
