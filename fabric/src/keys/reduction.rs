//! The keys of multicast and in-switch reduction.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::Accumulate;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_switch::{OperandOrder, ReductionParams};

section! {
    /// Replication in the switches; see [multicast and reduction](reduction.md).
    pub(crate) struct MulticastKeys in "switch.multicast" {
        /// The groups that a switch's table holds. With 0 it has neither multicast nor reduction.
        groups: usize = count(0..=MAX_NODES), default "128";
    }

    /// The reduction engine of each switch port.
    pub(crate) struct ReductionKeys in "switch.reduction" {
        /// How many multicast requests from the port can be open.
        entries: u32 = count(1..=ReductionParams::MAX_ENTRIES), default "256";
        /// The room for the operands of the open requests.
        sram_bytes: u64 = bytes(16..=1 << 30), default "128KiB";
        /// The bytes of one operand that the ALU combines in a cycle.
        alu_bytes: u32 = bytes(1..=4096), default "16";
        /// The cycles from the last operation to the result.
        alu_depth: u32 = count(0..=1000), default "8";
        /// Where a floating-point sum is rounded: to the `element` type after each operand, to `f32`
        /// after each, or once from the `exact` sum.
        accumulate: Accumulate = one_of(
            &[("f32", Accumulate::F32), ("element", Accumulate::Element), ("exact", Accumulate::Exact)],
            &[],
        ), default "f32";
        /// Whether operands combine in the order of their ports, or as they arrive.
        order: OperandOrder =
            one_of(&[("port", OperandOrder::Port), ("arrival", OperandOrder::Arrival)], &[]), default "port";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [MulticastKeys::parameters(), ReductionKeys::parameters()].concat()
}
