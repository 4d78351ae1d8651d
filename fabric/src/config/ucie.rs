//! Third-party accelerators, each with a UCIe link to a bridge that holds its NVLinks. See
//! `docs/fusion.md`.

use nvlsim_rtl_model::Clock;
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::ReductionParams;

use super::{Hardware, Link, Reasons};
use crate::keys::ucie::UcieKeys;
use crate::outside::Machine;
use crate::outside::technology::{Forwarder, RECORD_BYTES, Technology};
use crate::topology::{Node, Role};

/// A bridge's core cycle, in flits of its fastest link. A port passes one packet in a cycle, and a
/// request with its response has more flits than that.
const CYCLE_FLITS: u64 = 2;

/// Gives each accelerator its bridge. This is the last change to the topology.
pub(super) fn build(settings: &Settings, hardware: &mut Hardware) -> Result<(), Error> {
    let keys = UcieKeys::read(settings)?;
    let gpus = accelerators(settings, hardware, keys.accelerators.as_deref().unwrap_or_default())?;
    if gpus.is_empty() {
        return Ok(());
    }
    let mut technology = Technology::ucie(keys.lanes, keys.lane_rate);
    technology.transit = keys.bridge_latency;
    let link = Link::outside(&technology, &hardware.link);

    let mut bridge = Forwarder::new(keys.bridge_latency, [&link.params]);
    let flit_time = link.params.flit_time().min(hardware.link.flit_time());
    bridge.clock = Clock::new(flit_time * CYCLE_FLITS);
    // It is a wide datapath, which never holds a link back, and its tables only note the way back.
    let (params, longest) = (&mut bridge.params, hardware.max_payload.max(RECORD_BYTES));
    (params.speedup, params.output_flits) = (longest.into(), hardware.gpu.output_flits);
    params.reduction.entries = ReductionParams::MAX_ENTRIES;
    (params.reduction.sram_bytes, params.reduction.alu_depth) = (u64::MAX / 2, 0);

    let (bridge, topology) = (Machine::from(bridge), &mut hardware.topology);
    for _ in &gpus {
        hardware.outside.add_part(Role::Bridge, &bridge);
        hardware.links.push(link.clone());
    }
    topology.bridge(&gpus);
    Ok(())
}

/// The accelerators of all nodes, in order.
fn accelerators(
    settings: &Settings,
    hardware: &Hardware,
    listed: &[u32],
) -> Result<Vec<u16>, Error> {
    let (topology, each) = (&hardware.topology, hardware.outside.gpus_per_node());
    for (place, &gpu) in listed.iter().enumerate() {
        let (problem, remedy) = if gpu >= each.into() {
            let whole = if hardware.cluster.is_some() { "a node" } else { "the system" };
            (format!("{whole} has no gpu{gpu}"), format!("name GPUs from 0 to {}", each - 1))
        } else if listed[..place].contains(&gpu) {
            (format!("names gpu{gpu} twice"), "name each GPU once".to_owned())
        } else if topology.nvlinks_at(Node::Gpu(gpu as u16)).is_empty() {
            (format!("gpu{gpu} has no NVLink for a bridge to hold"), "leave it out".to_owned())
        } else {
            continue;
        };
        return Err(settings.error(&["ucie.accelerators"], problem, remedy));
    }
    Ok((0..topology.gpus).filter(|gpu| listed.contains(&u32::from(gpu % each))).collect())
}

pub(super) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware) {
    if hardware.topology.parts.count(Role::Bridge) == 0 {
        reasons.add(&["ucie"], "no GPU is behind a bridge");
    }
}
