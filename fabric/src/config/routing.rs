//! The routes that a run starts on. What no fault explains is refused as bad input.

use nvlsim_link_layer::Command;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::Queues;

use super::{Hardware, Reasons, topology};
use crate::Workload;
use crate::keys::topology::RoutingKeys;
use crate::routing::{Needs, Obstacle, Plan, Rules};

pub(super) fn rules(settings: &Settings, hardware: &Hardware) -> Result<Rules, Error> {
    Ok(Rules {
        vcs: hardware.switch.vcs,
        has_fifos: hardware.switch.queues == Queues::Fifo,
        groups: hardware.multicast_groups,
        reduction: hardware.switch.reduction.clone(),
        allows_deadlock: RoutingKeys::read(settings)?.allow_deadlock,
    })
}

pub(super) fn plan(
    settings: &Settings,
    hardware: &Hardware,
    (workload, needs): (&Workload, &Needs),
    rules: &Rules,
) -> Result<Plan, Error> {
    let plan = Plan::new(&hardware.topology, needs, rules, &hardware.capacity_at_start());
    let obstacle = match &plan.obstacle {
        Some(Obstacle::CutOff(_) | Obstacle::NoPath(..) | Obstacle::NoTree(_)) => {
            let all_up = vec![1; hardware.links.len()];
            Plan::new(&hardware.topology, needs, rules, &all_up).obstacle
        }
        other => other.clone(),
    };
    let Some(obstacle) = obstacle else { return Ok(plan) };
    let (keys, remedy): (&[&str], _) = match &obstacle {
        Obstacle::CutOff(_) | Obstacle::NoPath(..) => (
            match workload {
                Workload::Collective(_) => &["workload.gpus"],
                Workload::Copy(_) => &["workload.destinations", "workload.sources"],
                _ => &["workload.gpus", "workload.algorithm", "workload.pattern", "topology.cables", "workload.kind"],
            },
            "GPUs do not forward packets: join the two by a link, a switch or one [host] (see `host.gpus`), or use GPUs that are joined".to_owned(),
        ),
        Obstacle::NoTree(_) => (
            &["workload.algorithm", "topology.kind", "workload.kind"],
            "use a system with switches, or a workload without multicast".to_owned(),
        ),
        Obstacle::GroupTableFull(_, groups) => (
            &["switch.multicast.groups", "workload.groups", "workload.algorithm", "workload.kind"],
            format!("set `switch.multicast.groups` to {groups} or more, or use fewer groups"),
        ),
        Obstacle::SramTooSmall(_, bytes) => (
            &["switch.reduction.sram_bytes", "endpoint.access_bytes"],
            format!("set `switch.reduction.sram_bytes` to {bytes} or more"),
        ),
        Obstacle::Cycle(cycle) if cycle.iter().any(|name| name.ends_with(".reduction")) => (
            &["workload.groups", "topology.cables", "topology.kind"],
            "the cycle passes through multicast trees: use groups that share fewer switches, or change the wiring; `routing.allow_deadlock = true` runs it all the same".to_owned(),
        ),
        Obstacle::Cycle(_) => {
            let first = if rules.vcs < 4 { "set `switch.vcs = 4` for a second set of channels" } else { "change the wiring, or keep traffic out of the second set of channels" };
            (&["switch.vcs", "topology.cables", "topology.kind"], format!("{first}; `routing.allow_deadlock = true` runs it all the same"))
        }
    };
    Err(settings.error(keys, obstacle.to_string(), remedy))
}

pub(super) fn irrelevant(
    reasons: &mut Reasons,
    settings: &Settings,
    hardware: &Hardware,
    needs: &Needs,
) {
    reasons.add(&topology::foreign_keys(settings), "it describes another shape of wiring");
    reasons.add(&hardware.spray.foreign_keys, "it belongs to another spray");
    let topology = &hardware.topology;
    if topology.switches == 0 {
        let keys = settings.parameters().iter().map(|it| it.key());
        let keys: Vec<_> =
            keys.filter(|key| key.starts_with("switch.") && *key != "switch.vcs").collect();
        reasons.add(&keys, "this system has no switch");
    }
    if topology.switch_hops() < 2 {
        reasons.add(&["routing.allow_deadlock"], "routes through one switch cannot deadlock");
        if topology.gpu_links() == 1 {
            reasons.add(&["routing.spray"], "there is only one way between two GPUs");
        }
        let has_trouble = hardware.links.iter().any(|link| super::link::has_trouble(&link.params));
        if !needs.uses(Command::Message) && !needs.starts_in_second_set() && !has_trouble {
            reasons.add(&["switch.vcs"], "this run uses only virtual channels 0 and 1; others only add to `switch_sram_bytes`");
        }
    }
}
