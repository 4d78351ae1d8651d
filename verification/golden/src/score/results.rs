//! The results of a reduction unit, compared element by element.

use nvlsim_rtl_model::{Accumulate, Element, Op};

use super::{Compared, hex};
use crate::Finding;
use crate::blocks::{self, Refusal};

/// The most operands, and the most bytes of a result, that a finding shows.
const SHOWN: (usize, usize) = (16, 32);

/// A result. Only an expected one knows what it was made from.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    bytes: Vec<u8>,
    recipe: Option<(Element, Op, Accumulate, Vec<Vec<u8>>)>,
}

impl Outcome {
    pub(crate) fn actual(bytes: Vec<u8>) -> Self {
        Self { bytes, recipe: None }
    }

    pub(crate) fn expected(
        element: Element,
        op: Op,
        accumulate: Accumulate,
        operands: Vec<Vec<u8>>,
    ) -> Result<Self, Refusal> {
        let bytes = blocks::reduce(element, op, accumulate, &operands)?;
        Ok(Self { bytes, recipe: Some((element, op, accumulate, operands)) })
    }
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// The bits and the value of element `index`.
fn spell(element: Element, bytes: &[u8], index: usize) -> String {
    let size = element.bytes();
    let bits = bytes[index * size..][..size].iter().rfold(0, |bits, &it| bits << 8 | u64::from(it));
    let value = element.to_i128(bits).map(|it| it.to_string());
    let value = value.unwrap_or_else(|| format!("{:?}", element.to_f64(bits)));
    format!("{bits:#0width$x} ({value})", width = 2 + 2 * size)
}

impl Compared for Outcome {
    fn channel(&self) -> u32 {
        0
    }

    fn describe(&self) -> String {
        let more = if self.bytes.len() > SHOWN.1 { "..." } else { "" };
        let bytes = hex(&self.bytes[..self.bytes.len().min(SHOWN.1)]) + more;
        let Some((element, op, accumulate, operands)) = &self.recipe else { return bytes };
        let (op, element, count) = (op.name(), element.name(), operands.len());
        let accumulate = blocks::accumulate_name(*accumulate);
        format!("{op} of {count} {element} operands, accumulator {accumulate}: {bytes}")
    }

    /// Nothing names a result, so a wrong one is always taken for the next that is due.
    fn distance(&self, _: &Self) -> (usize, u32) {
        (1, 0)
    }

    fn blame(&self, actual: &Self, finding: Finding) -> Finding {
        let (expected, actual) = (&self.bytes, &actual.bytes);
        let Some((element, .., operands)) =
            self.recipe.as_ref().filter(|_| expected.len() == actual.len())
        else {
            return finding.field("length", expected.len(), actual.len());
        };
        let pairs = expected.chunks(element.bytes()).zip(actual.chunks(element.bytes()));
        let mut wrong = pairs.enumerate().filter(|(_, (a, b))| a != b).map(|(index, _)| index);
        let index = wrong.next().unwrap_or(0);
        let spell = |bytes: &[u8]| spell(*element, bytes, index);
        let inputs: Vec<_> = operands.iter().take(SHOWN.0).map(|it| spell(it)).collect();
        let more = if operands.len() > SHOWN.0 { ", ..." } else { "" };
        let finding = finding.field(format!("result[{index}]"), spell(expected), spell(actual));
        let finding = finding.note(format!("its operands are {}{more}", inputs.join(", ")));
        match wrong.count() {
            0 => finding,
            others => finding.note(format!("{others} more of its elements differ")),
        }
    }
}
