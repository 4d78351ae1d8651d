//! Names what limited a run, from how busy each resource was and why links went empty.

use nvlsim_link_layer::{LinkLayer, Stall};
use nvlsim_rtl_model::Time;

use crate::{Fabric, Workload};

/// A resource in use, or a cause holding senders back, for less than this share is not the limit.
const SIGNIFICANT: f64 = 0.3;

/// The resource with the largest share of the time after the launch.
pub(crate) fn bottleneck(fabric: &Fabric, duration: Time) -> &'static str {
    let (now, hardware) = (fabric.now(), &fabric.config.hardware);
    let (is_synthetic, duration) = match fabric.config.workload.main() {
        Workload::Synthetic(traffic) if !fabric.is_saturated(traffic) => return "offered load",
        Workload::Synthetic(_) => (true, now),
        Workload::Collective(_) => (false, duration.saturating_sub(hardware.library.launch)),
        _ => (false, duration),
    };
    let most = |times: &mut dyn Iterator<Item = Time>| {
        times.max().unwrap_or_default().as_us() / duration.as_us()
    };
    let of_links = |time: &dyn Fn(&LinkLayer) -> Time| {
        most(&mut fabric.link_ends().map(|(_, link)| time(link)))
    };
    let stalled = |stall| of_links(&|link| link.flit_time() * link.empty_slots(now, stall));
    let engines = || fabric.switches().flat_map(|switch| switch.engines(now));

    let wire = of_links(&|link| link.flit_time() * link.counters().tx_flits);
    let crossing =
        |link: &LinkLayer| (link.counters().tx_flits as f64 / hardware.switch.speedup) as u64;
    let crossbar = of_links(&|link| {
        hardware.switch_clock.edge(crossing(link).max(link.counters().tx_packets))
    });
    let round_trip = hardware.links.iter().map(|link| link.round_trip).max().unwrap_or_default();
    let replays = of_links(&|link| {
        (hardware.link.latency * 2).max(link.flit_time() * 32) * link.counters().crc_errors
    });
    // A queue that is full only because something after it is slow is no cause. It is one if it
    // cannot cover its own loop, or if nothing else is nearly busy.
    let credit_loop = round_trip
        + hardware.switch.latency
        + hardware.switch_clock.edge(hardware.switch_keys.allocation_cycles.into())
        + hardware.link.credit_delay;
    let buffer = hardware.switch_keys.buffer_flits.min(hardware.gpu_keys.buffer_flits);
    let buffer_is_short = hardware.link.flit_time() * buffer.into() < credit_loop;
    let alu = most(&mut engines().map(|engine| engine.alu_busy));
    let if_nothing_is_busy =
        |share: f64| if wire.max(crossbar).max(alu) < 0.5 { share } else { 0.0 };
    let unless_saturated =
        |share: f64| if wire.max(crossbar).max(alu) < 0.85 { share } else { 0.0 };

    let causes = [
        ("latency", SIGNIFICANT),
        (
            "requests in flight",
            if_nothing_is_busy(most(&mut fabric.gpus().map(|gpu| gpu.request_limited(now)))) / 2.0,
        ),
        ("GPU issue rate", most(&mut fabric.gpus().map(|gpu| gpu.worker_busy()))),
        ("link training", stalled(Stall::LinkState)),
        ("allocator", if is_synthetic { 0.85 } else { 0.0 }),
        ("credits", if buffer_is_short { stalled(Stall::Credits) * 2.0 } else { 0.0 }),
        ("replay buffer", stalled(Stall::ReplayBuffer) * 2.0 * f64::from(replays < SIGNIFICANT)),
        ("replays", replays * 2.0),
        ("reduction table", unless_saturated(most(&mut engines().map(|engine| engine.table_full)))),
        ("reduction SRAM", unless_saturated(most(&mut engines().map(|engine| engine.sram_full)))),
        ("reduction ALU", alu),
        // At no speed-up the two are equal, and the wire is the one to name.
        ("crossbar", if crossbar > wire * 1.01 { crossbar } else { 0.0 }),
        ("wire", wire),
    ];
    let known = causes.into_iter().filter(|(_, share)| share.is_finite());
    known.max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or("latency", |(name, _)| name)
}
