//! The keys of managed memory and of devices that a run does not read.

use nvlsim_settings::Settings;
use nvlsim_traffic::Drive;
use nvlsim_traffic::collective::{Flavour, Mover};

use crate::config::{Hardware, Reasons};
use crate::keys::devices::CxlKeys;
use crate::routing::Needs;
use crate::topology::Role;
use crate::{Transfer, Workload};

/// Each way in which `workload` uses a drive, and whether that bounces.
fn drives(workload: &Workload) -> Vec<(Drive, bool)> {
    let of_transfer = |(transfer, _): &(Transfer, _)| {
        let Transfer::Exchange(it) = transfer else { return None };
        let Flavour::Copy(Mover::Drive(drive), _) = it.schedule.flavour else { return None };
        Some((drive, it.gpus().len() > 2))
    };
    match workload {
        Workload::Copy(it) => it.drives.iter().map(|each| (each.drive, it.bounces())).collect(),
        Workload::Graph(graph) => graph.transfers.iter().filter_map(of_transfer).collect(),
        _ => Vec::new(),
    }
}

pub(in crate::config) fn add(
    reasons: &mut Reasons,
    (settings, hardware): (&Settings, &Hardware),
    (workload, needs): (&Workload, &Needs),
) {
    let mut unless = |applies: bool, keys: &[&str], reason| {
        if !applies {
            reasons.add(keys, reason);
        }
    };
    let is_managed = matches!(workload.main(), Workload::Copy(it) if it.managed.is_some());
    unless(is_managed, &["managed"], "only `workload.kind = \"managed\"` reads it");

    let is_cxl = |&id: &u16| hardware.outside.endpoint(id).role() == Some(Role::Cxl);
    let has_cxl = needs.flows.iter().flat_map(|flow| &flow.to).any(is_cxl);
    unless(has_cxl, &["cxl"], "this run uses no CXL memory");
    let is_pooled = CxlKeys::read(settings).is_ok_and(|keys| keys.pooled);
    unless(!has_cxl || is_pooled, &["cxl.switch_latency"], "only pooled memory has a switch");

    let drives = drives(workload.main());
    if drives.is_empty() {
        return unless(false, &["nvme"], "this run uses no drive");
    }
    let has = |is_written| drives.iter().any(|(drive, _)| drive.is_written == is_written);
    unless(has(false), &["nvme.read_rate", "nvme.read_latency"], "this run reads no drive");
    unless(has(true), &["nvme.write_rate", "nvme.write_latency"], "this run writes no drive");
    let bounces = drives.iter().any(|&(_, bounces)| bounces);
    unless(bounces, &["nvme.bounce_latency"], "nothing bounces in this run");
}
