//! What a run did with each resource, in amounts that add up over the runs of an extrapolation.

use nvlsim_link_layer::{LinkLayer, Stall, UNIT_BYTES};
use nvlsim_rtl_model::Time;
use nvlsim_traffic::Gpu;

use crate::config::Hardware;
use crate::topology::{End, Node};
use crate::{Fabric, LinkCycles, Status, Workload};

/// One direction of a link. Amounts are flit cycles, apart from the counts at the end.
#[derive(Clone)]
pub(super) struct LinkUse {
    /// The end that sends, the node that receives, and the link's place in the topology.
    pub(super) end: End,
    pub(super) peer: Node,
    pub(super) link: usize,
    /// Its cycle as the run ended.
    pub(super) cycle_us: f64,
    /// Whether it has lost lanes, or is down.
    pub(super) is_degraded: bool,
    /// The whole run.
    pub(super) slots: f64,
    /// First transmissions, and the data in them.
    pub(super) flits: f64,
    pub(super) payload: f64,
    pub(super) control: f64,
    pub(super) replayed: f64,
    pub(super) without_credits: f64,
    pub(super) without_replay_room: f64,
    pub(super) inactive: f64,
    pub(super) packets: f64,
    pub(super) replays: u64,
    pub(super) timeouts: u64,
    pub(super) recoveries: u64,
    pub(super) sleeps: u64,
}

impl LinkUse {
    fn new(fabric: &Fabric, span: Time, end: End, layer: &LinkLayer) -> Self {
        let (hardware, now, counted) = (&fabric.config.hardware, fabric.now(), layer.counters());
        let socket = hardware.topology.sockets(end.node)[usize::from(end.port)];
        let params = &hardware.links[socket.link].params;
        let empty = [Stall::Credits, Stall::ReplayBuffer, Stall::LinkState, Stall::Idle]
            .map(|stall| layer.empty_slots(now, stall) as f64);
        let (sent, cycle_us) = (counted.wire_flits() as f64, layer.flit_time().as_us());
        // The counters run on to the inspection that found the run done.
        let late = (now.as_us() - span.as_us()) / cycle_us;
        let flit_bytes =
            if fabric.packets_per_record.is_some() { UNIT_BYTES } else { params.flit_bytes.into() };
        Self {
            end,
            peer: socket.peer,
            link: socket.link,
            cycle_us,
            is_degraded: layer.capacity() == 0 || layer.lanes() != params.phy.all_lanes(),
            slots: (sent + empty.iter().sum::<f64>() - late).max(sent),
            flits: counted.tx_flits as f64,
            payload: counted.tx_data_bytes as f64 / flit_bytes as f64,
            control: counted.control_flits as f64,
            replayed: counted.replay_flits as f64,
            without_credits: empty[0],
            without_replay_room: empty[1],
            inactive: empty[2],
            packets: fabric.records_sent(layer) as f64,
            replays: counted.replays,
            timeouts: counted.timeouts,
            recoveries: counted.recoveries,
            sleeps: counted.sleeps,
        }
    }

    /// Every flit other than idles.
    pub(super) fn sent(&self) -> f64 {
        self.flits + self.control + self.replayed
    }

    /// `cycles` as a share of the run.
    pub(super) fn share(&self, cycles: f64) -> f64 {
        if self.slots > 0.0 { (cycles / self.slots).min(1.0) } else { 0.0 }
    }

    pub(super) fn cycles(&self) -> LinkCycles {
        let whole = |cycles: f64| cycles.round() as u64;
        let [flits, control, replay] = [self.flits, self.control, self.replayed].map(whole);
        let payload = whole(self.payload).min(flits);
        let empty = whole(self.slots).saturating_sub(flits + control + replay);
        let blocked =
            whole(self.without_credits + self.without_replay_room + self.inactive).min(empty);
        let (path, headers, idle) = (self.end.to_string(), flits - payload, empty - blocked);
        LinkCycles { path, payload, headers, control, replay, blocked, idle }
    }
}

/// One GPU. Times are in microseconds.
#[derive(Clone)]
pub(super) struct GpuUse {
    /// What its busiest worker spent moving data, and between moves on costs of the library.
    pub(super) moving: f64,
    pub(super) synchronising: f64,
    /// The time at its limit of requests in flight, and the requests that it made.
    pub(super) limited: f64,
    pub(super) requests: f64,
    /// The longest that congestion control slowed one of its flows.
    pub(super) throttled: f64,
    /// What it sent for collectives and copies, for each of its links.
    pub(super) worker_flits: f64,
}

impl GpuUse {
    fn new(gpu: &Gpu, now: Time, start: Time) -> Self {
        let (moving, delayed) = gpu.worker_occupied();
        Self {
            moving: moving.as_us(),
            synchronising: delayed.saturating_sub(start).as_us(),
            limited: gpu.request_limited(now).as_us(),
            throttled: gpu.throttled().as_us(),
            requests: (gpu.requests_issued() + gpu.worker_requests()) as f64,
            worker_flits: gpu.worker_flits() as f64 / gpu.links().count().max(1) as f64,
        }
    }
}

/// The reduction engine of one port. Times are in microseconds.
#[derive(Clone)]
pub(super) struct EngineUse {
    pub(super) port: End,
    pub(super) alu_busy: f64,
    pub(super) table_full: f64,
    pub(super) sram_full: f64,
}

#[derive(Clone)]
pub(crate) struct Usage {
    /// Whether the work was done.
    pub(super) is_complete: bool,
    /// Whether the fabric fell behind the main stream, if there is one.
    pub(super) is_saturated: bool,
    /// The share of its offered load that arrived in the measured cycles.
    pub(super) arrived: f64,
    /// The time that the amounts are held against.
    pub(super) span_us: f64,
    /// In the order of a report's links.
    pub(super) links: Vec<LinkUse>,
    pub(super) gpus: Vec<GpuUse>,
    pub(super) engines: Vec<EngineUse>,
}

/// The time in which the links carried a workload that took `time`.
fn span(fabric: &Fabric, time: Time) -> Time {
    let workload = &fabric.config.workload;
    let ways = match workload.main() {
        Workload::Synthetic(traffic) => 1 + u64::from(traffic.stream.has_accesses()),
        _ if workload.background().is_empty() => return time,
        _ => 1,
    };
    // Streams drain after they stop. Each link is idle while the first packet comes to it, and
    // while the last goes on.
    let last_sent = fabric.link_ends().map(|(_, link)| link.ready_at()).max().unwrap_or_default();
    last_sent.saturating_sub(fabric.config.hardware.path().latency * ways).max(time)
}

impl Usage {
    /// That of a run that ended with `status`.
    pub(crate) fn new(fabric: &Fabric, status: Status) -> Self {
        let (now, is_complete) = (fabric.now(), matches!(status, Status::Ok | Status::Mismatch));
        let span = if is_complete { span(fabric, fabric.duration()) } else { now };
        let ((is_saturated, arrived), start) = match fabric.config.workload.main() {
            Workload::Synthetic(traffic) => (fabric.saturation(traffic), Time::ZERO),
            Workload::Collective(collective) => ((false, 1.0), collective.schedule.start()),
            _ => ((false, 1.0), Time::ZERO),
        };
        let switches = 0..fabric.config.hardware.topology.switches;
        let engines = switches.zip(fabric.switches()).flat_map(|(id, switch)| {
            (0..).zip(switch.engines(now)).map(move |(port, engine)| EngineUse {
                port: End { node: Node::Switch(id), port },
                alu_busy: engine.alu_busy.as_us(),
                table_full: engine.table_full.as_us(),
                sram_full: engine.sram_full.as_us(),
            })
        });
        let links = fabric.link_ends().map(|(end, layer)| LinkUse::new(fabric, span, end, layer));
        Self {
            is_complete,
            is_saturated,
            arrived,
            span_us: span.as_us(),
            links: links.collect(),
            gpus: fabric.gpus().map(|gpu| GpuUse::new(gpu, now, start)).collect(),
            engines: engines.collect(),
        }
    }

    /// That of a whole collective of `time_us` on `hardware`, from weighted runs in which a flit
    /// stands for `flit_scale` and a record for `packets`.
    pub(crate) fn extrapolated(
        runs: &[(Self, f64)],
        hardware: &Hardware,
        time_us: f64,
        (flit_scale, packets): (f64, f64),
    ) -> Self {
        let total = |of: &dyn Fn(&Self) -> f64| {
            runs.iter().map(|(run, weight)| weight * of(run)).sum::<f64>().max(0.0)
        };
        let mut whole = Self { span_us: time_us, ..runs[runs.len() - 1].0.clone() };
        for (place, link) in whole.links.iter_mut().enumerate() {
            let cycles = |of: fn(&LinkUse) -> f64| flit_scale * total(&|run| of(&run.links[place]));
            link.flits = cycles(|it| it.flits);
            link.payload = cycles(|it| it.payload);
            link.without_credits = cycles(|it| it.without_credits);
            link.without_replay_room = cycles(|it| it.without_replay_room);
            link.packets = packets * total(&|run| run.links[place].packets);
            link.cycle_us = hardware.links[link.link].params.flit_time().as_us();
            link.slots = (time_us / link.cycle_us).max(link.sent());
        }
        for (place, gpu) in whole.gpus.iter_mut().enumerate() {
            let sum = |of: fn(&GpuUse) -> f64| total(&|run| of(&run.gpus[place]));
            gpu.moving = sum(|it| it.moving);
            gpu.synchronising = sum(|it| it.synchronising);
            gpu.limited = sum(|it| it.limited);
            gpu.throttled = sum(|it| it.throttled);
            gpu.requests = packets * sum(|it| it.requests);
        }
        for (place, engine) in whole.engines.iter_mut().enumerate() {
            let sum = |of: fn(&EngineUse) -> f64| total(&|run| of(&run.engines[place]));
            engine.alu_busy = sum(|it| it.alu_busy);
            engine.table_full = sum(|it| it.table_full);
            engine.sram_full = sum(|it| it.sram_full);
        }
        whole
    }

    /// Adds to link end `to` what end `from` did in `run`, so many times.
    pub(crate) fn add_link(&mut self, to: usize, (run, from): (&Self, usize), times: f64) {
        let (sum, link) = (&mut self.links[to], &run.links[from]);
        sum.flits += times * link.flits;
        sum.payload += times * link.payload;
        sum.without_credits += times * link.without_credits;
        sum.without_replay_room += times * link.without_replay_room;
        sum.packets += times * link.packets;
    }

    /// The time for which a link end sent flits for the first time.
    pub(crate) fn busy_us(&self, end: usize) -> f64 {
        self.links[end].flits * self.links[end].cycle_us
    }

    /// Holds its amounts against `time`. Returns the cycles that each link end has in that.
    pub(crate) fn last_for(&mut self, time: Time) -> Vec<u64> {
        self.span_us = time.as_us();
        let cycles = |link: &mut LinkUse| {
            link.slots = (time.as_us() / link.cycle_us).max(link.sent());
            link.slots.round() as u64
        };
        self.links.iter_mut().map(cycles).collect()
    }

    /// `time_us` as a share of the run.
    pub(super) fn share(&self, time_us: f64) -> f64 {
        if self.span_us > 0.0 { (time_us / self.span_us).min(1.0) } else { 0.0 }
    }
}
