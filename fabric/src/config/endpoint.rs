//! A GPU's parameters.

use nvlsim_link_layer::{Command, Coverage, LinkParams};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::GpuParams;

use super::workload::Requester;
use super::{Hardware, Reasons, require_power_of_two};
use crate::keys::endpoint::{EndpointKeys, OverheadKeys};
use crate::routing::Needs;

/// A dependent load fetches one sector of a cache line.
const SECTOR_BYTES: u32 = 32;

pub(super) fn params(
    settings: &Settings,
    keys: &EndpointKeys,
    link: &LinkParams,
) -> Result<GpuParams, Error> {
    require_power_of_two(settings, "endpoint.access_bytes", keys.access_bytes)?;
    require_power_of_two(settings, "endpoint.copy_bytes", keys.copy_bytes)?;
    let overhead = OverheadKeys::read(settings)?;
    let (access_bytes, write) = match Requester::of(settings)? {
        Requester::CopyEngine => (keys.copy_bytes, overhead.copy.unwrap_or(overhead.write)),
        Requester::LoadsAndStores => (keys.access_bytes, overhead.write),
        Requester::PointerChase => (SECTOR_BYTES, overhead.write),
    };
    let mut gpu = GpuParams::default();
    gpu.vcs = link.vcs;
    gpu.format = link
        .wire_format()
        .format()
        .with_overhead(Command::Read, overhead.read)
        .with_overhead(Command::ReadResponse, overhead.read_response)
        .with_overhead(Command::ReduceResponse, overhead.read_response)
        .with_overhead(Command::Write, write)
        .with_overhead(Command::StreamWrite, write)
        .with_overhead(Command::WriteAck, overhead.write_ack)
        .with_overhead(Command::MulticastAck, overhead.write_ack)
        .with_overhead(Command::LoadReduce, overhead.ld_reduce)
        .with_overhead(Command::MulticastStore, overhead.multicast_store)
        .with_overhead(Command::Reduce, overhead.red)
        .with_overhead(Command::MulticastReduce, overhead.red)
        .with_overhead(Command::Atomic, overhead.atomic);
    gpu.awaits_next_header = link.protocol.coverage() == Coverage::PreviousPayload;
    gpu.output_flits = keys.output_flits;
    gpu.access_bytes = access_bytes.into();
    gpu.latency = keys.latency.resolve(link.flit_time());
    gpu.requests_in_flight = keys.requests_in_flight;
    gpu.collapse = keys.collapse;
    gpu.collapse_wait = keys.collapse_wait.resolve(link.flit_time());
    Ok(gpu)
}

/// Adds the keys of the kinds of packet that the run never sends.
pub(super) fn irrelevant(reasons: &mut Reasons, hardware: &Hardware, needs: &Needs) {
    use Command::*;
    let mut unless = |commands: &[Command], keys: &[&str], reason| {
        if !commands.iter().any(|&command| needs.uses(command)) {
            reasons.add(keys, reason);
        }
    };
    unless(&[Read], &["endpoint.overhead.read"], "this run makes no plain reads");
    unless(
        &[Read, LoadReduce, Atomic],
        &["endpoint.overhead.read_response"],
        "this run loads nothing",
    );
    unless(&[Write, StreamWrite], &["endpoint.overhead.write"], "this run makes no plain writes");
    unless(
        &[Write, StreamWrite, MulticastStore, Reduce, MulticastReduce],
        &["endpoint.overhead.write_ack"],
        "this run stores nothing",
    );
    unless(&[Reduce, MulticastReduce], &["endpoint.overhead.red"], "this run has no `red`");
    unless(&[Atomic], &["endpoint.overhead.atomic"], "this run has no atomics");
    unless(&[LoadReduce], &["endpoint.overhead.ld_reduce"], "this run has no `ld_reduce`");
    unless(
        &[MulticastStore],
        &["endpoint.overhead.multicast_store"],
        "this run has no multicast stores",
    );
    unless(
        &[StreamWrite],
        &["endpoint.collapse", "endpoint.collapse_wait"],
        "this run has no stream of writes",
    );
    if !needs.has_responses() {
        let keys = ["endpoint.access_bytes", "endpoint.latency", "endpoint.requests_in_flight"];
        reasons.add(&keys, "messages are one-way, with no loads or stores");
    } else if hardware.gpu.collapse == 1 && needs.uses(StreamWrite) {
        let reason = "every write is acknowledged at once while `endpoint.collapse` is 1";
        reasons.add(&["endpoint.collapse_wait"], reason);
    }
}
