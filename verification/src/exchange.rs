//! Gives an exchange its messages, and compares what arrived with the golden reference.

use std::sync::Arc;

use nvlsim_fabric::{Exchange, Judgement};
use nvlsim_reference as reference;
use nvlsim_traffic::{Contents, Memory, OUTPUT};

/// Stray stores are looked for this far past a rank's result.
const GUARD_BYTES: usize = 4096;

pub(crate) struct ExchangeChecker<'a> {
    gpus: &'a [u16],
    reference: reference::Exchange,
}

impl<'a> ExchangeChecker<'a> {
    pub(crate) fn new(exchange: &'a Exchange, seed: u64) -> Self {
        let gpus = exchange.gpus();
        let rows = exchange.schedule.sizes.bytes().chunks(gpus.len()).map(<[u64]>::to_vec);
        Self { gpus, reference: reference::Exchange::new(rows.collect(), seed) }
    }

    /// The input of each rank.
    pub(crate) fn operands(&self) -> Vec<Contents> {
        let operand = |rank| -> Contents {
            let inputs = self.reference.inputs().clone();
            Arc::new(move |offset, bytes: &mut [u8]| inputs.fill(rank, offset, bytes))
        };
        (0..self.gpus.len()).map(operand).collect()
    }

    /// Judges the memory of each rank.
    pub(crate) fn judge(&self, results: &[Memory]) -> Judgement {
        let verdict = self.reference.check(|rank, bytes| {
            results[rank].load(OUTPUT.start + bytes.start, (bytes.end - bytes.start) as usize)
        });
        let mismatch = verdict.first.map(|first| {
            format!(
                "{} of {} bytes are wrong; the first is byte {} on gpu{}, which is {:#04x} and should be {:#04x}",
                verdict.wrong, verdict.checked, first.index, self.gpus[first.rank], first.actual, first.expected,
            )
        });
        let stray = |(rank, memory): (usize, &Memory)| {
            let (own, gpu) = (self.reference.output_count(rank), self.gpus[rank]);
            let beyond = memory.load(OUTPUT.start + own, GUARD_BYTES);
            let offset = own + beyond.iter().position(|&byte| byte != 0)? as u64;
            Some(format!(
                "byte {offset} of gpu{gpu}'s output was written, and its result has {own}"
            ))
        };
        let strays: Vec<_> = results.iter().enumerate().filter_map(stray).collect();
        let mut judgement = Judgement::default();
        (judgement.checked, judgement.wrong) =
            (verdict.checked, verdict.wrong + strays.len() as u64);
        judgement.findings = mismatch.into_iter().chain(strays.into_iter().take(1)).collect();
        judgement
    }
}
