//! Gives a collective its operands, and compares its results with the golden reference.

use std::sync::Arc;

use nvlsim_fabric::{Collective, Data, Fabric, Metric, Report, Status};
use nvlsim_reference::{self as reference, Inputs, Op, Type, Verdict};
use nvlsim_traffic::{Contents, Gpu, OUTPUT};

/// Results are compared this many bytes at a time.
const BLOCK_BYTES: u64 = 1 << 16;

pub(crate) struct CollectiveChecker<'a> {
    collective: &'a Collective,
    format: Type,
    inputs: Arc<Inputs>,
}

impl<'a> CollectiveChecker<'a> {
    pub(crate) fn new(collective: &'a Collective, seed: u64) -> Self {
        let operation = collective.operation();
        let format = Type::from_name(operation.reduction.element.name())
            .expect("the reference has every format");
        let op = Op::from_name(operation.reduction.op.name())
            .expect("the reference has every operation");
        let data = if collective.data == Data::Exact {
            reference::Data::Exact
        } else {
            reference::Data::Random
        };
        let inputs = match &collective.inputs {
            Some(values) => Inputs::literal(format, op, values.clone()),
            None => Inputs::new(format, op, operation.ranks().into(), data, seed),
        };
        Self { collective, format, inputs: Arc::new(inputs) }
    }

    /// The operand of `gpu`, if it is a rank.
    pub(crate) fn operand(&self, gpu: u16) -> Option<Contents> {
        let inputs = Arc::clone(&self.inputs);
        let fill = move |offset, bytes: &mut [u8]| inputs.fill(gpu.into(), offset, bytes);
        (gpu < self.collective.operation().ranks()).then(|| Arc::new(fill) as Contents)
    }

    /// Every rank's result from `start`, for `length` bytes.
    fn results(&self, fabric: &Fabric, start: u64, length: u64) -> Vec<Vec<u8>> {
        let memories =
            fabric.gpus().take(self.collective.operation().ranks().into()).filter_map(Gpu::memory);
        memories.map(|memory| memory.load(OUTPUT.start + start, length as usize)).collect()
    }

    pub(crate) fn check(&self, fabric: &Fabric, report: &mut Report) {
        let bytes = self.collective.operation().bytes;
        let mut verdict = Verdict::default();
        for start in (0..bytes).step_by(BLOCK_BYTES as usize) {
            let results = self.results(fabric, start, BLOCK_BYTES.min(bytes - start));
            let results: Vec<&[u8]> = results.iter().map(Vec::as_slice).collect();
            verdict.merge(self.inputs.check(start / self.format.bytes() as u64, &results));
        }
        report.set_metric("checked", verdict.checked.into());
        report.set_metric("wrong", verdict.wrong.into());
        if self.format.is_float() {
            report.set_metric("max_error", Metric::Number(verdict.max_error));
            report.set_metric("max_error_ulps", Metric::Number(verdict.max_error_ulps));
        }
        if let Some(first) = verdict.first {
            let [actual, expected] = [first.actual, first.expected]
                .map(|bits| format!("{} ({bits:#x})", self.value(bits)));
            report.status = Status::Mismatch;
            report.messages.push(format!(
                "{} of {} elements are wrong; the first is element {} on gpu{}, which is {actual} and should be {expected}",
                verdict.wrong, verdict.checked, first.index, first.rank,
            ));
        }
    }

    /// Every rank's result as numbers.
    pub(crate) fn outputs(&self, fabric: &Fabric) -> Vec<Vec<Metric>> {
        let value = |bytes: &[u8]| {
            self.value(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        };
        let results = self.results(fabric, 0, self.collective.operation().bytes);
        results
            .iter()
            .map(|result| result.chunks(self.format.bytes()).map(value).collect())
            .collect()
    }

    fn value(&self, bits: u64) -> Metric {
        let integer = self.collective.operation().reduction.element.to_i128(bits);
        integer
            .filter(|_| !self.format.is_float())
            .map_or_else(|| Metric::Number(self.format.to_f64(bits)), Metric::Integer)
    }
}
