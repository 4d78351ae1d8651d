//! What the steps of a script returned, and whether that was what they expected.

use nvlsim_rtl_model::Element;
use nvlsim_traffic::{Instruction, Outcome};

use crate::{Fabric, Judgement, Metric, StepReport, Workload};

/// A report lists this many of a step's elements. `expect` is held against all of them.
const MAX_VALUES: usize = 4096;

fn value(element: Element, bytes: &[u8]) -> Metric {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    element.to_i128(bits).map_or_else(|| Metric::Number(element.to_f64(bits)), Metric::Integer)
}

impl Fabric {
    /// What has become of each step, in the order written.
    fn outcomes(&self, gpus: impl Iterator<Item = u16>) -> Vec<&Outcome> {
        let mut outcomes: Vec<_> = self.gpus().map(|gpu| gpu.outcomes().iter()).collect();
        gpus.filter_map(|gpu| outcomes[usize::from(gpu)].next()).collect()
    }

    pub(super) fn step_reports(&self) -> Vec<StepReport> {
        let Workload::Script(script) = self.config.workload.main() else { return Vec::new() };
        let outcomes = self.outcomes(script.steps.iter().map(|step| step.gpu));
        let reports = script.steps.iter().zip(outcomes).map(|(step, outcome)| {
            let (location, values) = match &step.instruction {
                Instruction::Access(access) => {
                    let loaded = outcome.done_at.map_or(&[][..], |_| &outcome.loaded);
                    let elements = loaded.chunks(access.element.bytes()).take(MAX_VALUES);
                    (Some(access.location), elements.map(|it| value(access.element, it)).collect())
                }
                Instruction::Wait(location, _) => (Some(*location), Vec::new()),
                _ => (None, Vec::new()),
            };
            StepReport {
                gpu: step.gpu,
                op: step.name,
                address: location.map(|location| location.to_string()),
                done_us: outcome.done_at.map(|time| time.as_us()),
                values,
            }
        });
        reports.collect()
    }

    /// Holds the steps that are complete against their `expect`, bit for bit.
    pub(crate) fn compare_steps(&self) -> Judgement {
        let mut comparison = Judgement::default();
        let Workload::Script(script) = self.config.workload.main() else { return comparison };
        let outcomes = self.outcomes(script.steps.iter().map(|step| step.gpu));
        for (number, (step, outcome)) in (1..).zip(script.steps.iter().zip(outcomes)) {
            let (Instruction::Access(access), Some(_)) = (&step.instruction, outcome.done_at)
            else {
                continue;
            };
            let (element, wrong_before) = (access.element, comparison.wrong);
            let expected = step.expected.chunks(element.bytes()).cycle();
            for (index, pair) in outcome.loaded.chunks(element.bytes()).zip(expected).enumerate() {
                comparison.checked += 1;
                if pair.0 != pair.1 && comparison.wrong == wrong_before {
                    let [actual, expected] = [pair.0, pair.1].map(|bytes| value(element, bytes));
                    comparison.findings.push(format!(
                        "step {number}, gpu{}'s {} at {}: element {index} is {actual} and should be {expected}",
                        step.gpu, step.name, access.location
                    ));
                }
                comparison.wrong += u64::from(pair.0 != pair.1);
            }
        }
        comparison
    }
}
