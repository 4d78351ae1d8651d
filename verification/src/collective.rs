//! Gives a collective its operands, and compares its results with the golden reference.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use nvlsim_fabric::{Collective, Data, Fabric, Judgement, Metric, Report, Status};
use nvlsim_reference::{self as reference, Inputs, Kind, Op, Scaling, Type, Verdict};
use nvlsim_traffic::collective::Operation;
use nvlsim_traffic::{Contents, Gpu, Memory, OUTPUT};

/// Stray stores are looked for this far past the collective's size.
const GUARD_BYTES: u64 = 4096;
/// Memory is searched for them this many bytes at a time.
const BLOCK_BYTES: u64 = 1 << 16;

pub(crate) struct CollectiveChecker<'a> {
    operation: &'a Operation,
    format: Type,
    rounds: bool,
    has_literal_inputs: bool,
    reference: reference::Collective,
}

impl<'a> CollectiveChecker<'a> {
    pub(crate) fn new(collective: &'a Collective, seed: u64) -> Self {
        let operation = collective.operation();
        let (ranks, reduction) = (operation.ranks().into(), operation.reduction);
        let kind = Kind::from_name(operation.kind.name(), operation.root.into())
            .expect("the reference has every collective");
        let format =
            Type::from_name(reduction.element.name()).expect("the reference has every format");
        let op = Op::from_name(reduction.op.name()).expect("the reference has every operation");
        let data = match collective.data {
            Data::Exact => reference::Data::Exact,
            _ => reference::Data::Random,
        };
        let inputs = match &collective.inputs {
            Some(values) => Inputs::literal(format, op, values.clone()),
            None if kind.reduces() => Inputs::new(format, op, ranks, data, seed),
            None => Inputs::bits(format, ranks, seed),
        };
        let inputs = match Scaling::from_name(operation.op_name()) {
            Some(scaling) if kind.reduces() => inputs.scaled(scaling),
            _ => inputs,
        };
        let count = operation.bytes / format.bytes() as u64;
        Self {
            operation,
            format,
            rounds: kind.reduces() && format.is_float(),
            has_literal_inputs: collective.inputs.is_some(),
            reference: reference::Collective::new(kind, inputs, count),
        }
    }

    /// The operand of `gpu`, if it is a rank.
    pub(crate) fn operand(&self, gpu: u16) -> Option<Contents> {
        let (rank, inputs) = (self.operation.rank_of(gpu)?, self.reference.inputs().clone());
        Some(Arc::new(move |offset, bytes: &mut [u8]| inputs.fill(rank.into(), offset, bytes)))
    }

    /// Adds the metrics that only a checked collective has.
    pub(crate) fn add_errors(&self, verdict: &Verdict, report: &mut Report) {
        if self.rounds {
            report.set_metric("max_error", Metric::Number(verdict.max_error));
            report.set_metric("max_error_ulps", Metric::Number(verdict.max_error_ulps));
        }
    }

    pub(crate) fn check(&self, fabric: &Fabric, report: &mut Report) {
        let (verdict, judgement) = self.compare(&memories(fabric));
        report.set_metric("checked", judgement.checked.into());
        report.set_metric("wrong", judgement.wrong.into());
        self.add_errors(&verdict, report);
        if !judgement.findings.is_empty() {
            report.status = Status::Mismatch;
            report.messages.extend(judgement.findings);
        }
    }

    /// Judges the memory of each rank.
    pub(crate) fn judge(&self, results: &[Memory]) -> Judgement {
        self.compare(&self.operation.gpus.iter().copied().zip(results).collect()).1
    }

    fn compare(&self, memories: &Memories<'_>) -> (Verdict, Judgement) {
        let verdict = self.reference.check(|rank, bytes| self.read(memories, rank, bytes));
        let strays: Vec<_> =
            memories.iter().filter_map(|(&gpu, memory)| self.stray(gpu, memory)).collect();
        let mut judgement = Judgement::default();
        (judgement.checked, judgement.wrong) =
            (verdict.checked, verdict.wrong + strays.len() as u64);
        let mismatch = verdict.first.map(|first| {
            let [actual, expected] = [first.actual, first.expected]
                .map(|bits| format!("{} ({bits:#x})", self.value(bits)));
            format!(
                "{} of {} elements are wrong; the first is element {} on gpu{}, which is {actual} and should be {expected}",
                verdict.wrong, verdict.checked, first.index, self.operation.gpus[first.rank],
            )
        });
        judgement.findings = mismatch.into_iter().chain(strays.into_iter().take(1)).collect();
        (verdict, judgement)
    }

    /// Every rank's result as numbers, if the scenario gave the inputs.
    pub(crate) fn outputs(&self, fabric: &Fabric) -> Option<Vec<Vec<Metric>>> {
        let memories = memories(fabric);
        let value = |bytes: &[u8]| {
            self.value(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        };
        let output = |rank| {
            let bytes = self.read(&memories, rank, 0..self.output_bytes(rank));
            bytes.chunks(self.format.bytes()).map(value).collect()
        };
        self.has_literal_inputs.then(|| (0..self.operation.gpus.len()).map(output).collect())
    }

    fn output_bytes(&self, rank: usize) -> u64 {
        self.reference.output_count(rank) * self.format.bytes() as u64
    }

    fn read(&self, memories: &Memories<'_>, rank: usize, bytes: Range<u64>) -> Vec<u8> {
        let memory = memories[&self.operation.gpus[rank]];
        memory.load(OUTPUT.start + bytes.start, (bytes.end - bytes.start) as usize)
    }

    /// The first byte past the result of `gpu` that no longer reads as zero, in words.
    fn stray(&self, gpu: u16, memory: &Memory) -> Option<String> {
        let (own, end) = match self.operation.rank_of(gpu) {
            Some(rank) => (self.output_bytes(rank.into()), self.operation.bytes + GUARD_BYTES),
            None => (0, GUARD_BYTES),
        };
        let offset = (own..end).step_by(BLOCK_BYTES as usize).find_map(|start| {
            let bytes = memory.load(OUTPUT.start + start, BLOCK_BYTES.min(end - start) as usize);
            Some(start + bytes.iter().position(|&byte| byte != 0)? as u64)
        })?;
        Some(format!("byte {offset} of gpu{gpu}'s output was written, and its result has {own}"))
    }

    fn value(&self, bits: u64) -> Metric {
        let integer = self.operation.reduction.element.to_i128(bits);
        integer
            .filter(|_| !self.format.is_float())
            .map_or_else(|| Metric::Number(self.format.to_f64(bits)), Metric::Integer)
    }
}

/// Memories by their GPUs.
type Memories<'a> = BTreeMap<u16, &'a Memory>;

fn memories(fabric: &Fabric) -> Memories<'_> {
    (0..).zip(fabric.gpus().filter_map(Gpu::memory)).collect()
}

#[cfg(test)]
mod tests {
    use nvlsim_fabric::{Scenario, Workload};

    use super::*;

    #[test]
    fn a_store_past_a_result_or_outside_the_ranks_is_found() {
        let text = "system = 'dgx-h100'\n\
            workload = { kind = 'collective', collective = 'reduce-scatter', size = 64, gpus = [5, 2] }";
        let config = Scenario::from_text("test", text).unwrap().resolve().unwrap();
        let Workload::Collective(collective) = config.workload() else { unreachable!() };
        let checker = CollectiveChecker::new(collective, 1);
        let is_stray = |(gpu, offset)| {
            let mut memory = Memory::default();
            memory.write(OUTPUT.start + offset, &[1]);
            checker.stray(gpu, &memory).is_some()
        };
        assert_eq!([(2, 31), (2, 32), (5, 64), (0, 0)].map(is_stray), [false, true, true, true]);
    }
}
