//! The odds that independent errors defeat a codeword. `libm` makes them the same on every host.

use libm::{exp, expm1, log, log1p};

use crate::fec::{CODEWORD_SYMBOLS, CORRECTABLE_SYMBOLS, SYMBOL_BITS};

/// The probability that at least one of `trials` succeeds, each with `probability`.
pub(super) fn any_of(trials: u64, probability: f64) -> f64 {
    -expm1(trials as f64 * log1p(-probability))
}

/// The probability of more than 15 wrong symbols in 544. The tail itself is summed, since one minus
/// the rest would lose everything below 1e-16.
pub(super) fn codeword_failure(ber: f64) -> f64 {
    let wrong = any_of(SYMBOL_BITS as u64, ber);
    if wrong == 0.0 || wrong == 1.0 {
        return wrong;
    }
    let log_odds = log(wrong) - log1p(-wrong);
    let mut log_term = CODEWORD_SYMBOLS as f64 * log1p(-wrong);
    let mut tail = 0.0;
    for symbols in 1..=CODEWORD_SYMBOLS {
        log_term += log((CODEWORD_SYMBOLS + 1 - symbols) as f64 / symbols as f64) + log_odds;
        if symbols > CORRECTABLE_SYMBOLS {
            tail += exp(log_term);
        }
    }
    tail.min(1.0)
}
