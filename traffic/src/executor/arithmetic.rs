//! What a move does with real data: it gathers the operands, combines them and keeps the result.

use nvlsim_rtl_model::{Accumulate, Op, Reduction};

use crate::{INPUT, MAILBOXES, Memory, Move, Place};

/// The buffers of a computation. They are kept, so that a packet needs no new ones.
#[derive(Default)]
pub(super) struct Registers {
    pub(super) result: Vec<u8>,
    operand: Vec<u8>,
}

impl Registers {
    /// Computes the `length` bytes of result from `offset` on, and stores them to the local places.
    /// `loaded` is the first operand, if that is a peer's.
    pub(super) fn compute(
        &mut self,
        transfer: &Move,
        (offset, length): (u64, u64),
        loaded: Option<&[u8]>,
        memory: &mut Memory,
    ) {
        let Self { result, operand } = self;
        let element = transfer.reduction.element;
        let load = |place: &Place, operand: &mut Vec<u8>| {
            operand.resize(place.packing.room_for(length) as usize, 0);
            memory.read(place.after(offset), operand);
            place.packing.unpack(operand, length as usize);
            if let Some(factor) = transfer.factor.filter(|_| INPUT.contains(&place.address)) {
                let factors =
                    factor.to_le_bytes()[..element.bytes()].repeat(operand.len() / element.bytes());
                Reduction::new(element, Op::Prod).apply(Accumulate::Element, operand, &[&factors]);
            }
        };
        match loaded {
            Some(loaded) => loaded.clone_into(result),
            None => load(&transfer.from[0], result),
        }
        for place in &transfer.from[1..] {
            load(place, operand);
            transfer.reduction.apply(Accumulate::Element, result, &[operand]);
        }
        if let Some(divisor) = transfer.divisor {
            for bytes in result.chunks_mut(element.bytes()) {
                let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let quotient = element.to_i128(bits).unwrap_or(0) / i128::from(divisor);
                bytes.copy_from_slice(&quotient.to_le_bytes()[..element.bytes()]);
            }
        }
        for place in transfer.to.iter().filter(|place| place.peer.is_none()) {
            memory.write(place.after(offset), result);
        }
    }
}

/// Frees the mailboxes that a closed move has read. Kept, they would take up to four times the room
/// of an all-reduce's results.
pub(super) fn empty_mailboxes(transfer: &Move, memory: &mut Memory) {
    for place in &transfer.from {
        if place.peer.is_none() && MAILBOXES.contains(&place.address) {
            memory.clear(place.address, place.packing.room_for(transfer.bytes) as usize);
        }
    }
}
