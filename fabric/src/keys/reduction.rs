//! The keys of multicast and in-switch reduction.

use nvlsim_rtl_model::Accumulate;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_switch::ReductionParams;

section! {
    /// The reduction engine of each switch port.
    pub(crate) struct ReductionKeys in "switch.reduction" {
        /// How many multicast requests from the port can be open.
        entries: u32 = count(1..=ReductionParams::MAX_ENTRIES), default "256";
        /// The bytes of one operand that the ALU adds in a cycle.
        alu_bytes: u32 = bytes(1..=4096), default "16";
        /// The cycles from the last addition to the result.
        alu_depth: u32 = count(0..=1000), default "8";
        /// The precision in which a sum is kept until its last operand.
        accumulate: Accumulate =
            one_of(&[("f32", Accumulate::F32), ("element", Accumulate::Element)], &[]), default "f32";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    ReductionKeys::parameters()
}
