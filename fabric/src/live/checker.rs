//! The hook by which a live fabric's operations get their data, and have their results judged.

use std::sync::Arc;

use nvlsim_traffic::{Contents, Memory};

use super::Transfer;
use crate::Config;

/// Knows what a transfer must compute. `seed` differs from one operation to the next.
pub trait Checker: Send + Sync {
    /// The operand of each rank.
    fn operands(&self, transfer: &Transfer, seed: u64) -> Vec<Contents>;

    /// Judges the `results`, a memory for each rank with its result at the start of
    /// [`OUTPUT`](nvlsim_traffic::OUTPUT).
    fn judge(&self, transfer: &Transfer, seed: u64, results: &[Memory]) -> Judgement;
}

/// How results compare with what was expected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// The elements that were compared.
    pub checked: u64,
    /// Those that differed.
    pub wrong: u64,
    /// The first of each kind of difference, in words.
    pub findings: Vec<String>,
}

impl Config {
    /// The same run, in which `checker` judges each operation of a graph, if its data is to be checked.
    #[must_use]
    pub fn with_checker(mut self, checker: Arc<dyn Checker>) -> Self {
        self.checker = Some(checker);
        self
    }
}
