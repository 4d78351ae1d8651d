//! What a move does with real data: it gathers the operands, combines them and keeps the result.

use nvlsim_rtl_model::{Accumulate, Op, Reduction};

use crate::{INPUT, Memory, Move, Place};

/// The `length` bytes of result from `offset` on, which it also stores to the local places.
/// `loaded` is the first operand, if that is a peer's.
pub(super) fn compute(
    transfer: &Move,
    (offset, length): (u64, u64),
    loaded: Option<Vec<u8>>,
    memory: &mut Memory,
) -> Vec<u8> {
    let element = transfer.reduction.element;
    let load = |place: &Place| {
        let packed = memory.load(place.after(offset), place.packing.room_for(length) as usize);
        let mut operand = place.packing.unpack(packed, length as usize);
        if let Some(factor) = transfer.factor.filter(|_| INPUT.contains(&place.address)) {
            let factors =
                factor.to_le_bytes()[..element.bytes()].repeat(operand.len() / element.bytes());
            Reduction::new(element, Op::Prod).apply(Accumulate::Element, &mut operand, &[&factors]);
        }
        operand
    };
    let mut result = loaded.unwrap_or_else(|| load(&transfer.from[0]));
    for place in &transfer.from[1..] {
        transfer.reduction.apply(Accumulate::Element, &mut result, &[&load(place)]);
    }
    if let Some(divisor) = transfer.divisor {
        for bytes in result.chunks_mut(element.bytes()) {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let quotient = element.to_i128(bits).unwrap_or(0) / i128::from(divisor);
            bytes.copy_from_slice(&quotient.to_le_bytes()[..element.bytes()]);
        }
    }
    for place in transfer.to.iter().filter(|place| place.peer.is_none()) {
        memory.write(place.after(offset), &result);
    }
    result
}
