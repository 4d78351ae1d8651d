//! Large collectives, extrapolated from runs of the cycle model. See `docs/extrapolation.md`.
//!
//! One record stands for a [burst](bursts) of packets. If that still leaves too many, the schedule
//! is run with few of its repeats and with twice as many, and the rest follow in a straight line. The
//! ends of an in-switch reduction vary too much for that, so it is run once, and its other loops
//! take the time of those in its middle.

mod bursts;
mod combine;
mod exchange;
mod figures;
mod grain;
mod outside;
mod sampling;
mod scatter;

use std::ops::ControlFlow;

use nvlsim_link_layer::{ErrorModel, Fidelity, LinkEventKind, LinkParams};
use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::{Algorithm, Schedule};

use self::bursts::Bursts;
pub(crate) use self::grain::Grain;
use self::sampling::Sampling;
use crate::keys::workload::WorkloadKeys;
use crate::reason::Usage;
use crate::{Collective, Config, Fabric, Report, Status, Transfer, Workload};

/// A collective of fewer packets than this is simulated exactly.
const EXACT_PACKETS: f64 = 500_000.0;

/// The runs from which a collective's result is extrapolated.
pub struct Extrapolation {
    whole: Config,
    bursts: Bursts,
    /// Each run with its weight in the result. The last is the longest.
    runs: Vec<(Config, f64)>,
    /// Whether the time comes from the middle of the one run.
    by_middle: bool,
}

impl Config {
    /// About how many packets an exact run of its collective or its graph sends.
    pub fn expected_packets(&self) -> f64 {
        match self.workload.main() {
            Workload::Collective(collective) => packets(&collective.schedule),
            Workload::Graph(graph) => graph.packets(),
            _ => 0.0,
        }
    }

    /// Why it must be simulated packet by packet, whatever its size.
    pub fn exact_because(&self) -> Option<&'static str> {
        let any_link =
            |is: fn(&LinkParams) -> bool| self.hardware.links.iter().any(|link| is(&link.params));
        let has_data =
            self.check || matches!(&self.workload, Workload::Collective(it) if it.inputs.is_some());
        let changes = |link: &LinkParams| {
            let mut events = link.events.iter();
            events.any(|event| event.at > Time::ZERO || event.kind != LinkEventKind::Down)
        };
        [
            (has_data, "its data is checked"),
            (!self.workload.background().is_empty(), "it has background traffic"),
            (any_link(|link| link.errors != ErrorModel::default()), "it has bit errors"),
            (any_link(changes), "it has faults during the run"),
            (any_link(|link| link.fidelity == Fidelity::Bit), "its links carry every bit"),
            (
                any_link(|link| !link.states.start_trained || link.states.sleep_after.is_some()),
                "its links train or sleep",
            ),
            (self.hardware.link.measures_occupancy, "it measures occupancy"),
            (self.hardware.has_own_headroom(), "its PFC headroom is set"),
            (self.checks_protocol(), "its links' protocol is checked"),
            (self.measures_coverage(), "it measures coverage"),
            (WorkloadKeys::read(&self.settings).is_ok_and(|keys| keys.exact), "that was asked for"),
        ]
        .into_iter()
        .find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// How to extrapolate it, if it is a collective that is large enough and need not be exact.
    pub fn extrapolation(&self) -> Option<Extrapolation> {
        let Workload::Collective(collective) = &self.workload else { return None };
        if self.expected_packets() < EXACT_PACKETS
            || self.exact_because().is_some()
            || self.plan.obstacle.is_some()
        {
            return None;
        }
        let sampling = Sampling::new(self, collective);
        if sampling.is_exact() {
            return None;
        }
        let Sampling { bursts, runs, by_middle, .. } = sampling;
        let transfer = Transfer::Collective(collective.clone());
        let coarse = bursts.apply(self, &[&transfer]);
        let library = bursts.fit(&self.hardware, &transfer).library().clone();
        let run = |(skipped, weight)| {
            let mut run = coarse.clone();
            if let Workload::Collective(Collective { schedule, .. }) = &mut run.workload {
                (schedule.skipped, schedule.library) = (skipped, library.clone());
            }
            (run, weight)
        };
        let runs = runs.into_iter().map(run).collect();
        Some(Extrapolation { whole: self.clone(), bursts, by_middle, runs })
    }
}

/// The packets that all GPUs send, counting a response for each request.
pub(crate) fn packets(schedule: &Schedule) -> f64 {
    let operation = &schedule.operation;
    let (ranks, (data, line)) = (f64::from(operation.ranks()), schedule.protocol.packing().line());
    let each = match schedule.algorithm {
        Algorithm::Direct if operation.kind.has_root() => 2.0,
        _ => 2.0 * operation.kind.bus_factor(operation.ranks()),
    };
    let each = if schedule.algorithm == Algorithm::Nvls { each / 2.0 } else { each };
    ranks * each * operation.bytes as f64 * line as f64
        / data as f64
        / schedule.gpu.access_bytes as f64
}

impl Extrapolation {
    /// Makes its runs, and reports on the whole collective. `monitor` is as for [`Fabric::run`].
    pub fn run(&self, monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>) -> Report {
        self.measure(monitor).0
    }

    /// As [`run`](Self::run), with what the whole collective did with each resource.
    pub(crate) fn measure(
        &self,
        mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
    ) -> (Report, Usage) {
        let (mut reports, mut usages, mut time) = (Vec::new(), Vec::new(), 0.0);
        for (config, weight) in &self.runs {
            let mut fabric = Fabric::new(config);
            fabric.history = self.by_middle.then(|| vec![(Time::ZERO, 0)]);
            fabric.packets_per_record =
                (self.bursts.packets > 1).then_some(self.bursts.packets_per_record);
            let report = fabric.run(&mut monitor);
            let usage = Usage::new(&fabric, report.status);
            let its_time = report.number("time_us").unwrap_or(0.0);
            if report.status != Status::Ok {
                return self.combine(vec![(report, 1.0)], &[(usage, 1.0)], its_time);
            }
            time += match &fabric.history {
                Some(history) => {
                    its_time
                        + (weight - 1.0) * 2.0 * (time_of(history, 0.75) - time_of(history, 0.25))
                }
                None => its_time * weight,
            };
            reports.push((report, *weight));
            usages.push((usage, *weight));
        }
        self.combine(reports, &usages, time)
    }
}

/// The microseconds after which `share` of all the work in `history` had been done.
fn time_of(history: &[(Time, u64)], share: f64) -> f64 {
    let goal = share * history[history.len() - 1].1 as f64;
    let next = history.partition_point(|&(_, work)| (work as f64) < goal).max(1);
    let [(start, before), (end, after)] = [history[next - 1], history[next]];
    start.as_us() + (end - start).as_us() * (goal - before as f64) / (after - before) as f64
}
