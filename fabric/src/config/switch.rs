//! The crossbar's parameters.

use nvlsim_rtl_model::Clock;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::{Queues, SwitchParams};
use nvlsim_traffic::RESPONSE_VC;

use super::{Hardware, Reasons};
use crate::keys::switch::SwitchKeys;

/// All of a switch's parameters but those of multicast and reduction.
pub(super) fn params(_: &Settings, keys: &SwitchKeys, core: Clock) -> Result<SwitchParams, Error> {
    let mut switch = SwitchParams::default();
    switch.vcs = keys.vcs;
    switch.queues = keys.queues;
    switch.latency = keys.latency.resolve(core.period());
    switch.speedup = keys.speedup;
    switch.output_flits = keys.output_flits;
    Ok(switch)
}

/// Sets what depends on the traffic. One-way messages use every channel alike, so they have no
/// responses to put first.
pub(super) fn fit_to_traffic(hardware: &mut Hardware, has_responses: bool) {
    if hardware.switch_keys.responses_first && has_responses {
        hardware.switch.priority_vcs = 1 << RESPONSE_VC;
    }
}

pub(super) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware, has_responses: bool) {
    reasons.add(&hardware.allocator.foreign_keys, "it belongs to another allocator");
    if hardware.switch.queues == Queues::Fifo && hardware.switch.vcs == 1 {
        let reason = "with one FIFO for each input, one iteration finds every match";
        reasons.add(&["switch.iterations"], reason);
    }
    if !has_responses {
        reasons.add(&["switch.responses_first"], "one-way messages have no responses");
    }
}
