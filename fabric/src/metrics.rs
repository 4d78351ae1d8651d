//! A run's metrics, worked out from the modules' counters.

mod copy;
mod steps;
mod streams;

use nvlsim_link_layer::{LinkCounters, LinkLayer};
use nvlsim_rtl_model::Time;
use nvlsim_traffic::Gpu;

use crate::outside::roce::Tally;
use crate::reason::Usage;
use crate::topology::Node;
use crate::{Collective, Fabric, Judgement, LinkReport, Metric, Report, Status, Workload};

type Metrics = Vec<(&'static str, Metric)>;

/// A measurement to nine digits, so that results are short to read.
pub(crate) fn number(value: f64) -> Metric {
    Metric::Number(rounded(value))
}

pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.8e}").parse().unwrap_or(value)
}

fn ratio(amount: f64, per: f64) -> Metric {
    number(if per > 0.0 { amount / per } else { 0.0 })
}

impl Fabric {
    /// The report as things stand. Only a copy's data or a script's own `expect` has been checked.
    pub fn report(&self, status: Status, messages: Vec<String>) -> Report {
        let time = self.duration();
        let total = |counter: fn(&LinkCounters) -> u64| {
            Metric::from(self.link_ends().map(|(_, link)| counter(link.counters())).sum::<u64>())
        };
        let packets: u64 =
            self.gpus().flat_map(Gpu::links).map(|link| self.records_sent(link)).sum();
        let mut metrics = vec![("time_us", Metric::Number(time.as_us()))];
        metrics.extend(match self.config.workload.main() {
            Workload::Synthetic(traffic) => self.synthetic_metrics(traffic),
            Workload::Collective(collective) => self.collective_metrics(collective, status, time),
            Workload::Copy(copies) => self.copy_metrics(copies, status, time),
            _ => Vec::new(),
        });
        metrics.extend(self.background_metrics());
        let comparison = self.compare();
        let usage = Usage::new(self, status);
        let reason = usage.reason(&self.config);
        metrics.extend([
            ("packets", packets.into()),
            ("crc_errors", total(|counters| counters.crc_errors)),
            ("crc_escapes", total(|counters| counters.crc_escapes)),
            ("replays", total(|counters| counters.replays)),
            ("recoveries", total(|counters| counters.recoveries)),
        ]);
        metrics.extend(Tally::of(self).into_iter().flat_map(Tally::metrics));
        metrics.extend(usage.metrics(&reason));
        metrics.extend([
            ("extrapolated", Metric::Flag(false)),
            ("checked", comparison.checked.into()),
            ("wrong", comparison.wrong.into()),
        ]);
        if self.config.check
            && !matches!(
                self.config.workload,
                Workload::Collective(_) | Workload::Copy(_) | Workload::Graph(_)
            )
        {
            metrics.push(("reordered", 0.into()));
        }
        let (links, counters) = match self.config.lists_parts {
            true => (self.link_reports(&usage), self.recounted(self.simulation.counters())),
            false => (Vec::new(), Vec::new()),
        };
        metrics.extend(self.occupancy_metrics(&counters));
        Report {
            status,
            messages,
            unmet: Vec::new(),
            config: self.config.to_json(),
            metrics,
            reason,
            latency_histogram: self.latency_histogram(),
            links,
            counters,
            outputs: None,
            steps: self.step_reports(),
            operations: Vec::new(),
            groups: Vec::new(),
            spans: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// The time that the workload took, or has taken so far.
    pub(crate) fn duration(&self) -> Time {
        self.finished_at().map_or(self.now(), |time| time.min(self.now()))
    }

    /// What the workload says of its own results.
    pub(crate) fn compare(&self) -> Judgement {
        match self.config.workload.main() {
            Workload::Copy(copies) => self.compare_copies(copies),
            Workload::Script(_) => self.compare_steps(),
            _ => self.judgement.clone(),
        }
    }

    fn link_reports(&self, usage: &Usage) -> Vec<LinkReport> {
        let hardware = &self.config.hardware;
        let report = |((end, link), utilization): ((crate::topology::End, &LinkLayer), f64)| {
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
                utilization,
            }
        };
        self.link_ends().zip(usage.utilizations()).map(report).collect()
    }

    /// The GB/s of the busiest GPU and direction, overheads included, in a workload that took `time`.
    fn wire_rate(&self, time: Time) -> Metric {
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
        // Background traffic goes on after the workload, and the counts include it.
        let carrying = if self.config.workload.background().is_empty() { time } else { self.now() };
        let bytes = busiest as f64 * f64::from(self.config.hardware.link.flit_bytes);
        ratio(bytes, carrying.as_us() * 1e3)
    }

    fn collective_metrics(&self, collective: &Collective, status: Status, time: Time) -> Metrics {
        let operation = collective.operation();
        // An unfinished collective has no bandwidth.
        let bytes = if status == Status::Ok { operation.bytes as f64 } else { 0.0 };
        let (ranks, nanoseconds) = (operation.ranks(), time.as_us() * 1e3);
        vec![
            ("size_bytes", operation.bytes.into()),
            ("algorithm", Metric::Text(collective.schedule.algorithm.name())),
            ("protocol", Metric::Text(collective.schedule.protocol.name())),
            ("channels", collective.schedule.outline().channels.into()),
            ("algbw_gbs", ratio(bytes, nanoseconds)),
            ("busbw_gbs", ratio(bytes * operation.kind.bus_factor(ranks), nanoseconds)),
            ("wire_gbs", self.wire_rate(time)),
        ]
    }
}
