//! The parameters of multicast and in-switch reduction.

use nvlsim_rtl_model::Accumulate;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::{OperandOrder, ReductionParams};

use super::{Config, Reasons};
use crate::Operands;
use crate::keys::link::MeasureKeys;
use crate::keys::reduction::ReductionKeys;
use crate::routing::{Needs, operand_trees};

pub(super) fn params(settings: &Settings) -> Result<ReductionParams, Error> {
    let keys = ReductionKeys::read(settings)?;
    let mut params = ReductionParams::default();
    params.entries = keys.entries;
    params.sram_bytes = keys.sram_bytes;
    params.order = keys.order;
    params.measures_occupancy = MeasureKeys::read(settings)?.occupancy;
    params.alu_bytes = keys.alu_bytes;
    params.alu_depth = keys.alu_depth;
    params.accumulate = keys.accumulate;
    Ok(params)
}

pub(super) fn irrelevant(reasons: &mut Reasons, needs: &Needs) {
    if needs.groups.is_empty() {
        reasons.add(
            &["switch.multicast", "switch.reduction"],
            "this run has no multicast or in-switch reduction",
        );
    } else if needs.loads.is_empty() {
        let keys = ["sram_bytes", "alu_bytes", "alu_depth", "accumulate", "order"];
        reasons
            .add(&keys.map(|key| format!("switch.reduction.{key}")), "this run has no `ld_reduce`");
    } else if needs.loads.iter().all(|(element, _)| !element.is_float()) {
        reasons.add(&["switch.reduction.accumulate"], "integers are not rounded");
    }
}

impl Config {
    /// The precision in which the switches sum.
    pub fn accumulate(&self) -> Accumulate {
        self.hardware.switch.reduction.accumulate
    }

    /// Whether the switches combine operands in the order of [`reduction_trees`](Self::reduction_trees).
    pub fn reduces_in_port_order(&self) -> bool {
        self.hardware.switch.reduction.order == OperandOrder::Port
    }

    /// How the operands of an `ld_reduce` from `requester` to `group` are grouped, on the routes that
    /// the run starts with. There is more than one way only if the planes are wired differently.
    pub fn reduction_trees(&self, group: u16, requester: u16) -> Vec<Operands> {
        operand_trees(&self.hardware.topology, &self.plan.routes, group, requester)
    }
}
