//! Names what limited a run, from how busy each resource was and why links went empty.

use nvlsim_link_layer::{LinkLayer, Stall};
use nvlsim_rtl_model::Time;
use nvlsim_switch::Queues;
use nvlsim_traffic::Gpu;

use crate::{Fabric, Workload};

/// A resource in use, or a cause holding senders back, for less than this share is not the limit.
const SIGNIFICANT: f64 = 0.3;

/// When the last packet left any link.
fn last_sent(fabric: &Fabric) -> Time {
    fabric.link_ends().map(|(_, link)| link.ready_at()).max().unwrap_or_default()
}

/// The time to hold the counters against, for a workload that took `duration` under background
/// traffic. They include the background of the launch and of the drain, so it lies between
/// `duration` and the whole run, by the workload's share of the busiest link.
fn time_under_load(fabric: &Fabric, duration: Time) -> Time {
    let busiest = fabric.link_ends().map(|(_, link)| link.counters().tx_flits).max().unwrap_or(0);
    let per_link = |gpu: &Gpu| gpu.worker_flits() / gpu.links().count().max(1) as u64;
    let own = fabric.gpus().map(per_link).max().unwrap_or(0).min(busiest);
    let share = own as f64 / busiest.max(1) as f64;
    let whole = last_sent(fabric).max(duration).as_fs() as f64;
    Time::from_fs((1.0 / (share / duration.as_fs().max(1) as f64 + (1.0 - share) / whole)) as u64)
}

/// The resource with the largest share of the time after the launch.
pub(crate) fn bottleneck(fabric: &Fabric, duration: Time) -> &'static str {
    let (now, hardware) = (fabric.now(), &fabric.config.hardware);
    let way = hardware.path().latency;
    let (is_synthetic, own_time) = match fabric.config.workload.main() {
        Workload::Synthetic(traffic) if !fabric.is_saturated(traffic) => return "offered load",
        // Each link is idle while the first packet comes to it, and while the last goes on.
        Workload::Synthetic(traffic) => {
            let ways = 1 + u64::from(traffic.stream.has_accesses());
            (true, last_sent(fabric).saturating_sub(way * ways).max(duration))
        }
        Workload::Collective(_) => (false, duration.saturating_sub(hardware.library.launch)),
        _ => (false, duration),
    };
    let is_alone = is_synthetic || fabric.config.workload.background().is_empty();
    let duration = if is_alone { own_time } else { time_under_load(fabric, own_time) };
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
    let has_switches = hardware.topology.switches > 0;
    let at_switch = if has_switches { hardware.switch_keys.buffer_flits } else { u32::MAX };
    let buffer = at_switch.min(hardware.gpu_keys.buffer_flits);
    let buffer_is_short = hardware.link.flit_time() * buffer.into() < credit_loop;
    let alu = most(&mut engines().map(|engine| engine.alu_busy));
    let if_nothing_is_busy =
        |share: f64| if wire.max(crossbar).max(alu) < 0.5 { share } else { 0.0 };
    let unless_saturated =
        |share: f64| if wire.max(crossbar).max(alu) < 0.85 { share } else { 0.0 };

    let limited = most(&mut fabric.gpus().map(|gpu| gpu.request_limited(now)));
    // Any overload uses up a stream's requests. By Little's law, they are the limit as far as their
    // round trips would take the time even in an empty fabric.
    let round_trips = |gpu: &Gpu| {
        let rounds = gpu.requests_issued() as f64 / f64::from(hardware.gpu.requests_in_flight);
        Time::from_fs((rounds * (way * 2).as_fs() as f64) as u64)
    };
    let requests = match is_synthetic {
        true => unless_saturated(most(&mut fabric.gpus().map(round_trips)).min(limited)),
        false => if_nothing_is_busy(limited) / 2.0,
    };
    // An allocator has no counter. It is what is left when a stream saturates and nothing is busy.
    let allocates = has_switches && hardware.switch.queues != Queues::Output;
    let allocator = if is_synthetic && allocates && requests < 0.5 { 0.85 } else { 0.0 };
    let issuing = fabric.gpus().map(Gpu::worker_busy).max().unwrap_or_default();

    let causes = [
        ("latency", SIGNIFICANT),
        ("requests in flight", requests),
        ("GPU issue rate", issuing.as_us() / own_time.as_us()),
        ("link training", stalled(Stall::LinkState)),
        ("allocator", allocator),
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
