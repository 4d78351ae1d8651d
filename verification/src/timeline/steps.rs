//! The slices of workers and of scripts.

use nvlsim_fabric::{Fabric, Report};
use nvlsim_traffic::{Instruction, Move, Peer, Place, Step, Turn};
use serde_json::{Value, json};

use super::layout::Layout;
use super::spans::Label;
use super::trace::{Lanes, Trace};

/// What a worker does after `turn`, if that can take time.
pub(super) fn label(turn: &Turn, layout: &Layout) -> Option<Label> {
    let (name, args) = match turn {
        Turn::Step(Step::Move(transfer)) => return Some(of_move(transfer, layout)),
        Turn::Step(Step::Delay(_)) => ("delay", Value::Null),
        Turn::Step(Step::Wait { flag, value, from }) => {
            ("wait", json!({ "from": layout.endpoint(*from), "flag": flag, "value": value }))
        }
        Turn::Step(Step::Receive { addresses, from, .. }) => {
            let bytes = addresses.end - addresses.start;
            ("receive", json!({ "from": layout.endpoint(*from), "bytes": bytes }))
        }
        Turn::Drain => ("drain", Value::Null),
        _ => return None,
    };
    Some((name.to_owned(), args))
}

fn of_move(transfer: &Move, layout: &Layout) -> Label {
    let first_peer = |places: &[Place]| places.iter().find_map(|place| place.peer);
    let verbs = [
        first_peer(&transfer.from).map(|it| if is_group(it) { "ld_reduce" } else { "load" }),
        (transfer.from.len() > 1).then_some("reduce"),
        first_peer(&transfer.to).map(|it| if is_group(it) { "multicast" } else { "send" }),
    ];
    let name = verbs.into_iter().flatten().collect::<Vec<_>>().join("+");
    let mut args = json!({ "bytes": transfer.bytes });
    for (key, places) in [("from", &transfer.from), ("to", &transfer.to)] {
        let peers: Vec<_> =
            places.iter().filter_map(|place| peer_name(place.peer?, layout)).collect();
        if !peers.is_empty() {
            args[key] = peers.join(", ").into();
        }
    }
    (if name.is_empty() { "copy".to_owned() } else { name }, args)
}

fn is_group(peer: Peer) -> bool {
    matches!(peer, Peer::Group(_))
}

fn peer_name(peer: Peer, layout: &Layout) -> Option<String> {
    match peer {
        Peer::Gpu(id) => Some(layout.endpoint(id).to_owned()),
        Peer::Group(group) => Some(format!("group{group}")),
        _ => None,
    }
}

/// Writes each step of the scripts that had its turn, on the first lane of its GPU that is free.
pub(super) fn write_scripts(trace: &mut Trace, fabric: &Fabric, report: &Report) {
    let mut gpus: Vec<_> = fabric
        .gpus()
        .map(|gpu| (gpu.instructions().iter().zip(gpu.outcomes()), Lanes::default()))
        .collect();
    for (number, step) in (1..).zip(&report.steps) {
        let (script, lanes) = &mut gpus[usize::from(step.gpu)];
        let Some((instruction, outcome)) = script.next() else { continue };
        let Some(start) = outcome.began_at else { continue };
        let span = start..outcome.done_at.unwrap_or(fabric.now());
        let lane = lanes.take(&span);

        let mut args = json!({ "step": number });
        if let Some(address) = &step.address {
            args["address"] = address.as_str().into();
        }
        if let Instruction::Access(access) = instruction {
            args["bytes"] = access.bytes.into();
        }
        if outcome.done_at.is_none() {
            args["unfinished"] = true.into();
        }
        let track = Layout::script(step.gpu, lane);
        match trace.shows(&span) {
            true => trace.slice(&track, step.op, span, args),
            false => trace.instant(&track, step.op, start, args),
        }
    }
}
