//! The crossbar's parameters.

use nvlsim_rtl_model::Clock;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::{Priority, Queues, SwitchParams};

use super::{Hardware, Reasons};
use crate::keys::switch::SwitchKeys;

/// All of a switch's parameters but those of multicast and reduction.
pub(super) fn params(
    settings: &Settings,
    keys: &SwitchKeys,
    core: Clock,
) -> Result<SwitchParams, Error> {
    let mut switch = SwitchParams::default();
    switch.vcs = keys.vcs;
    switch.queues = keys.queues;
    switch.latency = keys.latency.resolve(core.period());
    switch.allocation_cycles = keys.allocation_cycles;
    switch.traversal_cycles = keys.traversal_cycles;
    switch.speedup = keys.speedup;
    switch.output_flits = keys.output_flits;
    switch.starvation_limit = keys.starvation_limit;
    switch.priority = keys.priority;
    if has_weights(keys.priority) {
        switch.weights[..keys.vcs].copy_from_slice(weights(settings, keys)?);
    }
    Ok(switch)
}

fn has_weights(priority: Priority) -> bool {
    matches!(priority, Priority::Strict | Priority::Weighted)
}

/// One for each channel.
fn weights<'a>(settings: &Settings, keys: &'a SwitchKeys) -> Result<&'a [u32], Error> {
    let example: Vec<usize> = (1..=keys.vcs).collect();
    let remedy = format!("give a value for each channel, such as `switch.weights = {example:?}`");
    match &keys.weights {
        Some(weights) if weights.len() == keys.vcs => Ok(weights),
        Some(weights) => {
            let problem = format!(
                "`switch.weights` is a list of {}, but `switch.vcs` is {}",
                weights.len(),
                keys.vcs
            );
            Err(settings.error(&["switch.weights", "switch.vcs"], problem, remedy))
        }
        None => Err(settings.error(&["switch.priority"], "needs `switch.weights`", remedy)),
    }
}

/// Sets what depends on the traffic. One-way messages use every channel alike, so they have no
/// responses to put first.
pub(super) fn fit_to_traffic(hardware: &mut Hardware, has_responses: bool) {
    if hardware.switch.priority == Priority::Responses && !has_responses {
        hardware.switch.priority = Priority::None;
    }
}

pub(super) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware, has_responses: bool) {
    let (keys, allocator) = (&hardware.switch_keys, &hardware.allocator);
    reasons.add(&allocator.foreign_keys, "it belongs to another allocator");
    let iterates = allocator.foreign_keys.iter().all(|key| key != "switch.iterations");
    if keys.queues == Queues::Output {
        let reason = "output queues need no allocator";
        reasons.add(&["switch.allocator"], reason);
        if iterates {
            reasons.add(&["switch.iterations"], reason);
        }
    } else if iterates && keys.queues == Queues::Fifo && keys.vcs == 1 {
        let reason = "with one FIFO for each input, one iteration finds every match";
        reasons.add(&["switch.iterations"], reason);
    }

    if keys.vcs == 1 {
        reasons.add(&["switch.priority", "switch.weights"], "there is only one virtual channel");
    } else if !has_weights(keys.priority) {
        reasons.add(&["switch.weights"], "only `strict` and `weighted` priority have weights");
        if keys.priority == Priority::Responses && !has_responses {
            reasons.add(&["switch.priority"], "one-way messages have no responses");
        }
    }
}
