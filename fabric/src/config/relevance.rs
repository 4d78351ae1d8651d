//! Which settings cannot affect a run, so that a user who changes one is told.

use nvlsim_link_layer::{ErrorModel, Fidelity, LinkEventKind, LinkParams};
use nvlsim_rtl_model::Element;
use nvlsim_settings::Parameter;
use nvlsim_switch::Queues;
use nvlsim_traffic::Algorithm;

use super::{Collective, Hardware, Workload};
use crate::keys::{CollectiveKeys, SyntheticKeys};

type Reasons = Vec<(String, &'static str)>;

/// Keys and tables, each with the reason why it has no effect.
pub(super) fn irrelevant(hardware: &Hardware, workload: &Workload, check: bool) -> Reasons {
    let mut reasons = Reasons::new();
    reasons.extend(for_links(&hardware.links.iter().map(|link| &link.params).collect::<Vec<_>>()));
    if hardware.switch.queues == Queues::Fifo && hardware.switch.vcs == 1 {
        add(
            &mut reasons,
            &["switch.iterations"],
            "with one FIFO for each input, one iteration finds every match",
        );
    }
    match workload {
        Workload::Collective(collective) => {
            for_collective(&mut reasons, hardware, collective, check)
        }
        Workload::Synthetic(_) => {
            add_all(
                &mut reasons,
                &CollectiveKeys::parameters(),
                "this workload is synthetic traffic",
            );
            let keys = [
                "collective",
                "switch.responses_first",
                "switch.reduction",
                "endpoint.overhead",
                "endpoint.access_bytes",
                "endpoint.latency",
                "endpoint.requests_in_flight",
                "endpoint.collapse",
                "endpoint.collapse_wait",
            ];
            add(
                &mut reasons,
                &keys,
                "synthetic messages are one-way, with no loads, stores or reductions",
            );
        }
    }
    reasons
}

/// The keys that affect none of `links`.
pub(super) fn for_links(links: &[&LinkParams]) -> Reasons {
    let mut reasons = Reasons::new();
    let mut unless = |applies: fn(&LinkParams) -> bool, keys: &[&str], reason| {
        if !links.iter().copied().any(applies) {
            add(&mut reasons, keys, reason);
        }
    };
    unless(
        |link| link.ack_packets > 1,
        &["link.ack_delay"],
        "every packet is acknowledged at once while `link.ack_packets` is 1",
    );
    unless(
        |link| link.errors.bursts.is_some(),
        &["link.burst_bits", "link.burst_ber"],
        "`link.burst_rate` is 0",
    );
    unless(
        |link| link.phy.fec_interleave.is_some(),
        &["link.fec_interleave", "link.fec_latency"],
        "`link.fec` is `none`",
    );
    unless(
        |link| link.states.sleep_after.is_some(),
        &["link.wake_time"],
        "links never sleep without `link.sleep_after`",
    );
    let keys = ["link.modulation", "link.reversed", "link.inverted_lanes"];
    unless(|link| link.fidelity == Fidelity::Bit, &keys, "it applies only at `bit` fidelity");
    let trains = |link: &LinkParams| {
        !link.states.start_trained
            || link.events.iter().any(|event| event.kind == LinkEventKind::Up)
    };
    unless(
        trains,
        &["link.detect_time", "link.safe_time", "link.training_time"],
        "links start trained, and none comes up",
    );
    let keys = ["link.recovery_time", "link.retrain_after", "link.fault_after", "manager"];
    unless(has_trouble, &keys, "no link has errors or faults");
    reasons
}

fn has_trouble(link: &LinkParams) -> bool {
    link.errors != ErrorModel::default() || !link.events.is_empty()
}

fn for_collective(
    reasons: &mut Reasons,
    hardware: &Hardware,
    collective: &Collective,
    check: bool,
) {
    add_all(reasons, &SyntheticKeys::parameters(), "this workload is a collective");
    add(
        reasons,
        &["endpoint.loopback", "endpoint.backlog_packets"],
        "it applies only to synthetic traffic",
    );
    add(reasons, &["endpoint.overhead.read"], "this collective makes no plain reads");
    if !hardware.links.iter().any(|link| has_trouble(&link.params)) {
        add(reasons, &["switch.vcs"], "a collective uses only virtual channels 0 and 1");
    }
    if !check || collective.inputs.is_some() {
        add(reasons, &["workload.data"], "this run makes up no values");
    }
    if collective.algorithm == Algorithm::Nvls {
        if collective.operation.element != Element::Bf16 {
            add(
                reasons,
                &["switch.reduction.accumulate"],
                "it applies only to elements narrower than f32",
            );
        }
        let keys = [
            "collective.ring_channels",
            "collective.slice_bytes",
            "collective.slots",
            "endpoint.collapse",
            "endpoint.collapse_wait",
            "endpoint.overhead.write",
        ];
        add(
            reasons,
            &keys,
            "this collective reduces in the switches, and the setting is for a ring",
        );
    } else {
        let keys = [
            "collective.nvls_channels",
            "collective.load_bytes",
            "switch.reduction",
            "endpoint.overhead.read_response",
            "endpoint.overhead.ld_reduce",
            "endpoint.overhead.multicast_store",
        ];
        add(
            reasons,
            &keys,
            "this collective runs on a ring, and the setting is for in-switch reduction",
        );
        if hardware.gpu.collapse == 1 {
            add(
                reasons,
                &["endpoint.collapse_wait"],
                "every write is acknowledged at once while `endpoint.collapse` is 1",
            );
        }
    }
}

fn add(reasons: &mut Reasons, keys: &[&str], reason: &'static str) {
    reasons.extend(keys.iter().map(|&key| (key.to_owned(), reason)));
}

fn add_all(reasons: &mut Reasons, parameters: &[Parameter], reason: &'static str) {
    add(reasons, &parameters.iter().map(Parameter::key).collect::<Vec<_>>(), reason);
}
