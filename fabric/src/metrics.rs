//! A run's metrics, worked out from the modules' counters.

use nvlsim_link_layer::{LinkCounters, LinkLayer};
use nvlsim_rtl_model::{Clock, Time};
use nvlsim_traffic::{Deliveries, Gpu, Synthetic};

use crate::bottleneck::bottleneck;
use crate::topology::Node;
use crate::{Collective, Fabric, LinkReport, Metric, Report, Status, Workload};

type Metrics = Vec<(&'static str, Metric)>;

/// A measurement to nine digits, so that results are short to read.
fn number(value: f64) -> Metric {
    Metric::Number(format!("{value:.8e}").parse().unwrap_or(value))
}

fn ratio(amount: f64, per: f64) -> Metric {
    number(if per > 0.0 { amount / per } else { 0.0 })
}

impl Fabric {
    /// The report as things stand. Nothing in it has been checked.
    pub fn report(&self, status: Status, messages: Vec<String>) -> Report {
        let time = self.finished_at().map_or(self.now(), |time| time.min(self.now()));
        let total = |counter: fn(&LinkCounters) -> u64| {
            Metric::from(self.link_ends().map(|(_, link)| counter(link.counters())).sum::<u64>())
        };
        let packets: u64 =
            self.gpus().flat_map(Gpu::links).map(|link| link.counters().tx_packets).sum();
        let mut metrics = vec![("time_us", Metric::Number(time.as_us()))];
        metrics.extend(match &self.config.workload {
            Workload::Synthetic(traffic) => self.synthetic_metrics(traffic, time),
            Workload::Collective(collective) => self.collective_metrics(collective, status, time),
        });
        metrics.extend([
            ("packets", packets.into()),
            ("crc_errors", total(|counters| counters.crc_errors)),
            ("crc_escapes", total(|counters| counters.crc_escapes)),
            ("replays", total(|counters| counters.replays)),
            ("recoveries", total(|counters| counters.recoveries)),
            ("bottleneck", Metric::Text(bottleneck(self, time))),
            ("extrapolated", Metric::Flag(false)),
            ("checked", 0.into()),
            ("wrong", 0.into()),
        ]);
        let (config, counters) = (self.config.to_json(), self.simulation.counters());
        metrics.extend(self.occupancy_metrics(&counters));
        Report {
            status,
            messages,
            unmet: Vec::new(),
            config,
            metrics,
            links: self.link_reports(),
            counters,
            outputs: None,
        }
    }

    fn link_reports(&self) -> Vec<LinkReport> {
        let hardware = &self.config.hardware;
        let report = |(end, link): (crate::topology::End, &LinkLayer)| {
            let socket = hardware.topology.sockets(end.node)[usize::from(end.port)];
            let params = &hardware.links[socket.link].params;
            let lanes = if link.capacity() > 0 { link.lanes().count_ones() } else { 0 };
            LinkReport {
                path: end.to_string(),
                remote: hardware.topology.links[socket.link][1 - socket.side].to_string(),
                state: link.state().name(),
                lanes,
                raw_gbs: params.phy.lane_rate.as_bits_per_second() as f64 * f64::from(lanes) / 8e9,
                flit_bytes: params.flit_bytes,
            }
        };
        self.link_ends().map(report).collect()
    }

    fn deliveries(&self) -> Deliveries {
        let mut all = Deliveries::default();
        self.boards.iter().for_each(|&board| all.merge(&self.simulation[board].deliveries()));
        all
    }

    /// Whether the fabric fell behind the offered load by more than chance explains: at some
    /// generator, or in all that was delivered.
    pub(crate) fn is_saturated(&self, traffic: &Synthetic) -> bool {
        let (hardware, flits) = (&self.config.hardware, u64::from(traffic.packet_flits));
        let cycle = hardware.link.flit_time();
        let allowed = cycle * ((traffic.warmup_cycles + traffic.cycles) / 50).max(32 * flits);
        // The first messages of a run are still on their way when a short warm-up ends.
        let way = hardware.path().latency + cycle * (8 * flits);
        let filling = way.saturating_sub(cycle * traffic.warmup_cycles) + self.time_left();
        let cycles = traffic.cycles.saturating_sub(Clock::new(cycle).cycles_in(filling));
        let offered =
            traffic.load * cycles as f64 * self.gpus().flat_map(Gpu::links).count() as f64;
        let chance = 4.0 * (offered * flits as f64).sqrt();
        (self.deliveries().flits as f64) < 0.98 * offered - chance
            || self.gpus().any(|gpu| gpu.generator_lag().saturating_sub(self.time_left()) > allowed)
    }

    fn time_left(&self) -> Time {
        self.finished_at().unwrap_or_default().saturating_sub(self.now())
    }

    fn synthetic_metrics(&self, traffic: &Synthetic, time: Time) -> Metrics {
        let all = self.deliveries();
        let clock = Clock::new(self.config.hardware.link.flit_time());
        let cycles = clock.cycles_in(time).saturating_sub(traffic.warmup_cycles);
        let links = self.gpus().flat_map(Gpu::links).count();
        vec![
            ("cycles", cycles.into()),
            ("offered_load", Metric::Number(traffic.load)),
            ("accepted_load", ratio(all.flits as f64, cycles as f64 * links as f64)),
            ("saturated", Metric::Flag(self.is_saturated(traffic))),
            ("latency_mean_cycles", ratio(all.total_latency as f64, all.messages() as f64)),
            ("latency_p99_cycles", all.latency_quantile(0.99).into()),
        ]
    }

    fn collective_metrics(&self, collective: &Collective, status: Status, time: Time) -> Metrics {
        let topology = &self.config.hardware.topology;
        // For each GPU, the flits out and the flits in.
        let mut flits = vec![[0; 2]; topology.gpus.into()];
        for (end, link) in self.link_ends() {
            let peer = topology.sockets(end.node)[usize::from(end.port)].peer;
            for (direction, node) in [end.node, peer].into_iter().enumerate() {
                if let Node::Gpu(gpu) = node {
                    flits[usize::from(gpu)][direction] += link.counters().wire_flits();
                }
            }
        }
        let busiest = flits.into_iter().flatten().max().unwrap_or(0);
        let operation = &collective.operation;
        // An unfinished collective has no bandwidth.
        let bytes = if status == Status::Ok { operation.bytes as f64 } else { 0.0 };
        let (ranks, nanoseconds) = (f64::from(operation.ranks), time.as_us() * 1e3);
        vec![
            ("size_bytes", operation.bytes.into()),
            ("algorithm", Metric::Text(collective.algorithm.name())),
            ("algbw_gbs", ratio(bytes, nanoseconds)),
            ("busbw_gbs", ratio(bytes * 2.0 * (ranks - 1.0) / ranks, nanoseconds)),
            (
                "wire_gbs",
                ratio(
                    busiest as f64 * f64::from(self.config.hardware.link.flit_bytes),
                    nanoseconds,
                ),
            ),
        ]
    }
}
