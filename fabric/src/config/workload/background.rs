//! `[[background]]`: streams that run beside the main workload, at addresses of their own.

use nvlsim_link_layer::NEAR_ADDRESSES;
use nvlsim_rtl_model::Random;
use nvlsim_settings::{Error, Settings, Warning};
use nvlsim_traffic::{OUTPUT, WINDOW_BYTES};

use super::{Traffic, Workload};
use crate::Policies;
use crate::config::{Hardware, Reasons};
use crate::keys::Top;
use crate::keys::collective::CollectiveKeys;
use crate::keys::workload::copy::CopyKeys;
use crate::keys::workload::{DurationKeys, WorkloadKeys};
use crate::policy::Source;

/// No main workload reaches this address.
const FAR: u64 = 2 * WINDOW_BYTES;

pub(super) fn streams(
    settings: &Settings,
    hardware: &Hardware,
    policies: &Policies,
    main: &Workload,
) -> Result<Vec<Traffic>, Error> {
    let entries = settings.entries("background");
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let (seed, mut groups) = (Top::read(settings)?.seed, main.needs(hardware).groups.len());
    let mut streams = Vec::new();
    for (number, entry) in entries.iter().enumerate() {
        let random = Random::new(seed, &format!("background{number}.pattern"));
        let mut traffic = Traffic::new(Source::Entry(entry), hardware, policies, random, groups)?;
        if let Workload::Synthetic(main) = main {
            traffic.stream.warmup_cycles = main.stream.warmup_cycles;
        }
        groups += traffic.groups.len();
        streams.push(traffic);
    }
    let mut base = first_address(main, streams.iter().map(|it| it.stream.region().end).sum());
    for traffic in &mut streams {
        traffic.stream.base = base;
        base = traffic.stream.region().end;
    }
    Ok(streams)
}

/// Where `bytes` of background go: at the top of the addresses that need no extension flit, unless
/// the main workload uses those.
fn first_address(main: &Workload, bytes: u64) -> u64 {
    let Some(start) = NEAR_ADDRESSES.checked_sub(bytes) else { return FAR };
    let is_taken = match main {
        Workload::Collective(it) => OUTPUT.start + it.operation().bytes > start,
        Workload::Synthetic(traffic) => traffic.stream.region().end > start,
        Workload::Script(script) => script.touches(start..NEAR_ADDRESSES),
        Workload::Copy(copies) => copies.end() > start,
        // A graph's transfers are given room beside the background.
        Workload::Idle | Workload::Graph(_) => false,
        Workload::WithBackground(..) => true,
    };
    if is_taken { FAR } else { start }
}

/// One for each key of an entry that has no effect.
pub(super) fn warnings(settings: &Settings, streams: &[Traffic]) -> Vec<Warning> {
    let mut always = Reasons::default();
    always.add_all(&CollectiveKeys::parameters(), "background traffic is synthetic");
    always.add_all(&CopyKeys::parameters(), "background traffic is synthetic");
    always.add_all(&WorkloadKeys::parameters(), "it belongs to the main workload");
    always.add_all(&DurationKeys::parameters(), "background traffic lasts as long as the workload");
    let mut warnings = Vec::new();
    for (entry, traffic) in settings.entries("background").iter().zip(streams) {
        let reasons = always.0.iter().chain(&traffic.unused.0);
        warnings.extend(reasons.filter_map(|(key, reason)| entry.unused(key, reason)));
    }
    warnings
}
