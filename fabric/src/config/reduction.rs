//! The parameters of multicast and in-switch reduction.

use nvlsim_rtl_model::Accumulate;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::{OperandOrder, ReductionParams};

use super::{Config, Hardware, Reasons};
use crate::keys::collective::CollectiveKeys;
use crate::keys::link::MeasureKeys;
use crate::keys::reduction::ReductionKeys;
use crate::routing::{Needs, operand_trees};
use crate::{Operands, Workload};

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

/// The numbers of groups and of SRAM bytes are part of `switch_sram_bytes` in any run.
pub(super) fn irrelevant(
    reasons: &mut Reasons,
    settings: &Settings,
    hardware: &Hardware,
    (workload, needs): (&Workload, &Needs),
) {
    let mut add = |keys: &[&str], reason| {
        keys.iter().for_each(|key| reasons.add(&[format!("switch.reduction.{key}")], reason));
    };
    if hardware.multicast_groups == 0 {
        let keys = ["entries", "sram_bytes", "alu_bytes", "alu_depth", "accumulate", "order"];
        add(&keys, "with `switch.multicast.groups` at 0, the switches have no reduction engines");
    } else if needs.loads.is_empty() {
        let reason = "this run has no `ld_reduce`";
        add(&["alu_depth", "accumulate", "order"], reason);
        // The cost model may have passed the in-switch algorithm over for its ALU's rate.
        let is_chosen_by_cost =
            matches!(workload.main(), Workload::Collective(_) | Workload::Graph(_))
                && CollectiveKeys::read(settings).is_ok_and(|keys| keys.algorithm.is_none());
        if !is_chosen_by_cost {
            add(&["alu_bytes"], reason);
        }
        if needs.groups.is_empty() {
            add(&["entries"], "this run has no multicast or in-switch reduction");
        }
    } else if needs.loads.iter().all(|(element, _)| !element.is_float()) {
        add(&["accumulate"], "integers are not rounded");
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
