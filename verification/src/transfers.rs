//! Checks each transfer of a graph, as a collective or an exchange is checked alone.

use nvlsim_fabric::{Checker, Judgement, Transfer};
use nvlsim_traffic::{Contents, Memory};

use crate::collective::CollectiveChecker;
use crate::exchange::ExchangeChecker;

pub(crate) struct TransferChecker;

impl Checker for TransferChecker {
    fn operands(&self, transfer: &Transfer, seed: u64) -> Vec<Contents> {
        match transfer {
            Transfer::Collective(collective) => {
                let checker = CollectiveChecker::new(collective, seed);
                transfer.gpus().iter().filter_map(|&gpu| checker.operand(gpu)).collect()
            }
            Transfer::Exchange(exchange) => ExchangeChecker::new(exchange, seed).operands(),
            _ => unreachable!("every kind of transfer has a checker"),
        }
    }

    fn judge(&self, transfer: &Transfer, seed: u64, results: &[Memory]) -> Judgement {
        match transfer {
            Transfer::Collective(it) => CollectiveChecker::new(it, seed).judge(results),
            Transfer::Exchange(it) => ExchangeChecker::new(it, seed).judge(results),
            _ => unreachable!("every kind of transfer has a checker"),
        }
    }
}
