//! A reduction engine's fixed parameters.

use nvlsim_rtl_model::{Accumulate, Element, Op, Reduction};

/// The order in which the operands of an `ld_reduce` are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperandOrder {
    /// By the ports that they came in by, once all are there. The result does not depend on timing.
    Port,
    /// As they arrive, which needs room for an accumulator only.
    Arrival,
}

/// The parameters of one port's reduction engine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReductionParams {
    /// How many multicast requests can be open, at most [`MAX_ENTRIES`](Self::MAX_ENTRIES).
    pub entries: u32,
    /// The room for operands. It must hold those of the largest [request](Self::room_for).
    pub sram_bytes: u64,
    /// The bytes of one operand that the ALU combines in a core cycle.
    pub alu_bytes: u32,
    /// The core cycles from the last operation to the result.
    pub alu_depth: u32,
    /// The precision of sums.
    pub accumulate: Accumulate,
    /// The order of the operands.
    pub order: OperandOrder,
    /// Whether it records how full its table and SRAM are.
    pub measures_occupancy: bool,
}

impl ReductionParams {
    /// The most entries that a header can tell apart.
    pub const MAX_ENTRIES: u32 = 1 << 13;

    /// The SRAM that an `ld_reduce` of `bytes` with this many branches reserves.
    pub fn room_for(&self, element: Element, bytes: u64, branches: usize) -> u64 {
        let operands = bytes * branches as u64;
        if self.order == OperandOrder::Port {
            return operands;
        }
        let width = Reduction::new(element, Op::Sum).accumulator_bytes(self.accumulate);
        // An exact accumulator may be wider than all its operands, which are then kept instead.
        operands.min(bytes / element.bytes() as u64 * width as u64)
    }
}

impl Default for ReductionParams {
    fn default() -> Self {
        Self {
            entries: 256,
            sram_bytes: 128 << 10,
            alu_bytes: 16,
            alu_depth: 8,
            accumulate: Accumulate::F32,
            order: OperandOrder::Port,
            measures_occupancy: false,
        }
    }
}
