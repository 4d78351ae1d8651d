//! The throughput and latency of synthetic traffic, and whether the fabric kept up with it.

use nvlsim_rtl_model::{Clock, Time};
use nvlsim_traffic::{Deliveries, Synthetic};

use super::{Metrics, number, ratio};
use crate::{Bucket, Fabric, Metric, Traffic, Workload};

/// The most buckets in a histogram.
const BUCKETS: u64 = 40;

/// Streams that are measured together: the main one, or all of the background.
struct Measurement<'a> {
    fabric: &'a Fabric,
    streams: &'a [Traffic],
    is_background: bool,
    deliveries: Deliveries,
    /// The cycles since the warm-up, up to the streams' end.
    cycles: u64,
}

impl<'a> Measurement<'a> {
    fn new(fabric: &'a Fabric, streams: &'a [Traffic]) -> Self {
        let Synthetic { warmup_cycles, cycles, .. } = streams[0].stream;
        let clock = Clock::new(fabric.config.hardware.link.flit_time());
        let end = cycles.map_or(fabric.background_end(), |it| clock.edge(warmup_cycles + it));
        let (is_background, mut deliveries) = (cycles.is_none(), Deliveries::default());
        for &board in &fabric.boards {
            deliveries.merge(&fabric.simulation[board].deliveries(is_background));
        }
        let cycles = clock.cycles_in(end.min(fabric.now())).saturating_sub(warmup_cycles);
        Self { fabric, streams, is_background, deliveries, cycles }
    }

    /// The sum over all GPUs of their links times `share` of the GPU.
    fn links(&self, share: impl Fn(usize) -> f64) -> f64 {
        let gpus =
            self.fabric.gpus().take(self.fabric.config.hardware.topology.gpus.into()).enumerate();
        gpus.map(|(id, gpu)| gpu.links().count() as f64 * share(id)).sum()
    }

    /// The links that loads are stated for: those of the sources, in proportion to their rates.
    fn sending_links(&self) -> f64 {
        self.links(|gpu| self.streams.iter().map(|it| it.rates[gpu]).fold(0.0, f64::max))
    }

    /// The flits offered in a cycle.
    fn offered(&self) -> f64 {
        self.links(|gpu| self.streams.iter().map(|it| it.rates[gpu] * it.stream.load).sum())
    }

    fn accepted_load(&self) -> Metric {
        ratio(self.deliveries.flits as f64, self.cycles as f64 * self.sending_links())
    }

    fn mean_latency(&self) -> Metric {
        ratio(self.deliveries.total_latency as f64, self.deliveries.messages() as f64)
    }

    /// Whether the fabric fell behind the offered load: at some generator, or in all that was
    /// delivered.
    fn is_saturated(&self) -> bool {
        let (hardware, now) = (&self.fabric.config.hardware, self.fabric.now());
        let streams = || self.streams.iter().map(|traffic| &traffic.stream);
        let longest = streams().flat_map(|it| &it.shapes).map(|shape| shape.flits).max();
        let flits = u64::from(longest.unwrap_or(1));
        // Bursts of geometric length vary as much as single packets of twice their mean would.
        let burst = streams().filter_map(|it| it.burst_packets).fold(0.5, f64::max);
        let clump = (flits as f64 * 2.0 * burst) as u64;
        let (cycle, warmup) = (hardware.link.flit_time(), self.streams[0].stream.warmup_cycles);
        let allowed = cycle.saturating_mul(((warmup + self.cycles) / 50).max(32 * clump));
        let ways = 1 + u64::from(streams().any(Synthetic::has_accesses));
        let way = (hardware.path().latency + cycle * (8 * flits)) * ways;
        self.fabric.gpus().any(|gpu| gpu.generator_lag(now, self.is_background) > allowed)
            || self.delivered_too_little(Clock::new(cycle).cycle_from(way), clump)
    }

    /// Whether the measured cycles delivered less than was created `way` cycles before them, when
    /// flits come `clump` at a time.
    fn delivered_too_little(&self, way: u64, clump: u64) -> bool {
        let warmup = self.streams[0].stream.warmup_cycles;
        let [start, end] = [warmup, warmup + self.cycles].map(|cycle| cycle.saturating_sub(way));
        let falls_short = |created: f64, variance: f64| {
            (self.deliveries.flits as f64) < 0.98 * created - 4.0 * variance.sqrt()
        };
        let variance = |cycles: u64| self.offered() * cycles as f64 * clump as f64;
        let expected = self.offered() * (end - start) as f64;
        // In a long run, chance cannot change the answer, and the packets need no counting.
        if falls_short(expected, variance(end - start)) {
            return true;
        } else if !falls_short(expected + 4.0 * variance(end - start).sqrt(), 0.0) {
            return false;
        }
        let clock = Clock::new(self.fabric.config.hardware.link.flit_time());
        let period = clock.edge(start)..clock.edge(end);
        let each = self.fabric.gpus().map(|gpu| gpu.flits_created(&period, self.is_background));
        let (created, of_sizes) = each.fold((0.0, 0.0), |(a, b), (c, d)| (a + c, b + d));
        // What is on its way at either end of the measurement still varies.
        falls_short(created, of_sizes + variance(2 * (way + clump)))
    }
}

impl Fabric {
    /// Whether the fabric fell behind the main workload's offered load beyond doubt, and the share
    /// of that load that arrived.
    pub(crate) fn saturation(&self, traffic: &Traffic) -> (bool, f64) {
        let measured = Measurement::new(self, std::slice::from_ref(traffic));
        let offered = measured.offered() * measured.cycles as f64;
        let arrived = if offered > 0.0 { measured.deliveries.flits as f64 / offered } else { 1.0 };
        (measured.is_saturated(), arrived)
    }

    /// When the background stopped, or [`Time::NEVER`] while it runs.
    pub(crate) fn background_end(&self) -> Time {
        self.simulation[self.boards[0]].background_end()
    }

    pub(super) fn latency_histogram(&self) -> Vec<Bucket> {
        let streams = match (self.config.workload.main(), self.config.workload.background()) {
            (Workload::Synthetic(traffic), _) => std::slice::from_ref(&**traffic),
            (_, []) => return Vec::new(),
            (_, background) => background,
        };
        let latencies: Vec<_> = Measurement::new(self, streams).deliveries.latencies().collect();
        let Some((&(least, _), &(most, _))) = latencies.first().zip(latencies.last()) else {
            return Vec::new();
        };
        let width = (most - least) / BUCKETS + 1;
        let cycle = self.config.hardware.link.flit_time();
        let edge = |bucket: u64| (cycle * (least + bucket * width)).as_fs() as f64 / 1e6;
        let mut buckets: Vec<_> = (0..=(most - least) / width)
            .map(|bucket| Bucket { from_ns: edge(bucket), to_ns: edge(bucket + 1), count: 0 })
            .collect();
        for (cycles, count) in latencies {
            buckets[((cycles - least) / width) as usize].count += count;
        }
        buckets
    }

    pub(super) fn synthetic_metrics(&self, traffic: &Traffic) -> Metrics {
        let measured = Measurement::new(self, std::slice::from_ref(traffic));
        vec![
            ("cycles", measured.cycles.into()),
            ("offered_load", Metric::Number(traffic.stream.load)),
            ("accepted_load", measured.accepted_load()),
            ("saturated", Metric::Flag(measured.is_saturated())),
            ("latency_mean_cycles", measured.mean_latency()),
            ("latency_p99_cycles", measured.deliveries.latency_quantile(0.99).into()),
        ]
    }

    pub(super) fn background_metrics(&self) -> Metrics {
        let streams @ [_, ..] = self.config.workload.background() else { return Vec::new() };
        let measured = Measurement::new(self, streams);
        vec![
            ("background_offered_load", number(measured.offered() / measured.sending_links())),
            ("background_accepted_load", measured.accepted_load()),
            ("background_saturated", Metric::Flag(measured.is_saturated())),
            ("background_latency_mean_cycles", measured.mean_latency()),
            ("background_latency_p99_cycles", measured.deliveries.latency_quantile(0.99).into()),
        ]
    }
}
