//! The reduction ALU, on operands of any length.

use nvlsim_rtl_model::{Accumulate, Element, Op, Reduction};

use super::{Refusal, in_range};

/// The most operands of one reduction. An exact accumulator has room for the carries of this many.
pub const MAX_OPERANDS: usize = 4096;

/// Combines `operands` element by element, from the first to the last. They are little-endian and
/// equally long, and so is the result.
pub fn reduce(
    element: Element,
    op: Op,
    accumulate: Accumulate,
    operands: &[impl AsRef<[u8]>],
) -> Result<Vec<u8>, Refusal> {
    in_range("operands", operands.len(), MAX_OPERANDS)?;
    let operands: Vec<_> = operands.iter().map(AsRef::as_ref).collect();
    let bytes = operands[0].len();
    if bytes == 0 || !bytes.is_multiple_of(element.bytes()) {
        let (name, size) = (element.name(), element.bytes());
        return Err(Refusal(format!(
            "an operand has {bytes} bytes; give one or more {name} elements of {size} bytes each"
        )));
    }
    if let Some(place) = operands.iter().position(|operand| operand.len() != bytes) {
        let other = operands[place].len();
        return Err(Refusal(format!(
            "operand {place} has {other} bytes and operand 0 has {bytes}; make them equally long"
        )));
    }
    let mut result = operands[0].to_vec();
    Reduction::new(element, op).apply(accumulate, &mut result, &operands[1..]);
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(accumulate: Accumulate, operands: &[&[u8]]) -> Result<Vec<u8>, Refusal> {
        reduce(Element::F32, Op::Sum, accumulate, operands)
    }

    #[test]
    fn operands_combine_in_order_in_the_accumulator_asked_for() {
        let [big, one, minus] = [1e8, 1.0, -1e8].map(f32::to_le_bytes);
        for (accumulate, expected) in [(Accumulate::Element, 1f32), (Accumulate::Exact, 2.0)] {
            assert_eq!(
                sum(accumulate, &[&big, &one, &minus, &one]).unwrap(),
                expected.to_le_bytes()
            );
        }
    }

    #[test]
    fn missing_ragged_and_unequal_operands_are_refused() {
        let refusal = |operands: &[&[u8]]| sum(Accumulate::F32, operands).unwrap_err().to_string();
        assert!(refusal(&[]).contains("operands is 0"));
        assert!(refusal(&[&[0; 4][..]; MAX_OPERANDS + 1]).contains("give 1 to 4096"));
        assert!(refusal(&[&[]]).contains("has 0 bytes"));
        assert!(refusal(&[&[0; 6]]).contains("has 6 bytes"));
        assert!(refusal(&[&[0; 4], &[0; 8]]).contains("operand 1 has 8 bytes"));
    }
}
