//! Names what limited a run, from how busy each resource was and why links went empty.

use nvlsim_link_layer::{LinkLayer, Stall};
use nvlsim_rtl_model::Time;

use crate::{Fabric, Workload};

/// A resource in use for this share of the run is the limit.
const BUSY: f64 = 0.85;
/// A cause that holds senders back for this share of the run matters.
const BLOCKED: f64 = 0.2;

pub(crate) fn bottleneck(fabric: &Fabric, duration: Time) -> &'static str {
    let (now, hardware) = (fabric.now(), &fabric.config.hardware);
    let share = |time: Time| time.as_us() / duration.as_us();
    let most = |times: &mut dyn Iterator<Item = Time>| share(times.max().unwrap_or_default());
    let of_links = |slots: &dyn Fn(&LinkLayer) -> u64| {
        most(&mut fabric.link_ends().map(|(_, link)| hardware.link.flit_time * slots(link)))
    };
    let stalled = |stall| of_links(&|link| link.empty_slots(now, stall));
    let wire_use = of_links(&|link| link.counters().wire_flits());
    let engines = || fabric.switches().flat_map(|switch| switch.engines(now));
    // A full buffer also stops credits. They are the cause only if they cannot cover their loop.
    let credit_loop = hardware.round_trip + hardware.switch.latency + hardware.link.credit_delay;
    let smallest_buffer = hardware.switch_keys.buffer_flits.min(hardware.gpu_keys.buffer_flits);
    let buffer_is_short = hardware.link.flit_time * smallest_buffer.into() < credit_loop;

    let is_synthetic = match &fabric.config.workload {
        Workload::Synthetic(traffic) if !fabric.is_saturated(traffic) => return "offered load",
        Workload::Synthetic(_) => true,
        Workload::Collective(_) => false,
    };
    let causes = [
        (
            "replays",
            of_links(&|link| link.counters().replay_flits + link.counters().control_flits)
                > BLOCKED,
        ),
        ("wire", wire_use > BUSY),
        ("reduction ALU", most(&mut engines().map(|engine| engine.alu_busy)) > BUSY),
        ("reduction table", most(&mut engines().map(|engine| engine.table_full)) > 2.0 * BLOCKED),
        ("replay buffer", stalled(Stall::ReplayBuffer) > BLOCKED),
        ("credits", buffer_is_short && stalled(Stall::Credits) > BLOCKED),
        ("allocator", is_synthetic),
        ("GPU issue rate", most(&mut fabric.gpus().map(|gpu| gpu.worker_busy())) > 0.5),
        (
            "requests in flight",
            most(&mut fabric.gpus().map(|gpu| gpu.request_limited(now))) > 0.5 && wire_use < 0.5,
        ),
        ("wire", wire_use > 0.5),
    ];
    causes.into_iter().find(|&(_, applies)| applies).map_or("latency", |(name, _)| name)
}
