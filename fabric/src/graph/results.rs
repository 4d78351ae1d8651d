//! A graph's part of a report: its spans, its tables, its metrics and its reason.

use std::collections::HashMap;
use std::sync::Arc;

use nvlsim_rtl_model::Time;
use nvlsim_workload::{Endpoint, OpId, Work};

use super::alone::Alone;
use super::describe;
use super::exposure::Exposure;
use super::scheduler::Scheduler;
use crate::config::workload::quoted;
use crate::metrics::{number, rounded};
use crate::reason::{CONGESTION_KEYS, percent};
use crate::{
    Config, GraphWorkload, GroupReport, Metric, OpKind, OpSpan, OperationReport, Report, Status,
};

/// Transfers that take this many times their time alone are said to compete.
const SLOWED: f64 = 1.1;

/// What running a graph found.
pub(super) struct Results<'a> {
    pub(super) config: &'a Config,
    pub(super) workload: &'a GraphWorkload,
    pub(super) scheduler: &'a Scheduler<'a>,
    /// Empty if no transfer was run alone.
    pub(super) alone: &'a [Alone],
    pub(super) simulated: u64,
}

/// The ops of one name that make one transfer.
struct Row {
    first: OpId,
    transfer: usize,
    count: u64,
    total: u128,
    longest: Time,
}

fn microseconds(femtoseconds: u128) -> f64 {
    femtoseconds as f64 / 1e9
}

impl Results<'_> {
    /// Completes `report`, which has the status and all that the fabric counted.
    pub(super) fn add_to(&self, report: &mut Report) {
        let (time, spans, rows) = (self.scheduler.now, self.spans(), self.rows());
        let spent = Exposure::new(&spans, self.config.hardware.topology.gpus, time);
        let metrics = [
            ("time_us", Metric::Number(time.as_us())),
            ("compute_us", Metric::Number(spent.compute)),
            ("communication_us", Metric::Number(spent.communication)),
            ("exposed_communication_us", Metric::Number(spent.exposed)),
            ("idle_us", Metric::Number(spent.idle)),
            ("exposed_pct", number(100.0 * spent.exposed / time.as_us().max(f64::MIN_POSITIVE))),
            ("ops", (spans.len() as u64).into()),
            ("transfers", rows.iter().map(|row| row.count).sum::<u64>().into()),
            ("simulated_transfers", self.simulated.into()),
        ];
        report.metrics.retain(|(name, _)| metrics.iter().all(|(own, _)| own != name));
        let has_ended = matches!(report.status, Status::Ok | Status::Mismatch);
        let seconds = has_ended.then(|| time.as_us() * 1e-6);
        let of_model = self.workload.llm.iter().flat_map(|llm| llm.metrics(seconds));
        report.metrics.splice(0..0, metrics.into_iter().chain(of_model));
        report.operations = rows.iter().map(|row| self.operation(row)).collect();
        report.groups = self.groups(&rows, &report.operations);
        report.spans = spans;
        self.explain(&spent, &rows, report);
        blame_congestion(report);
        report.set_metric("bottleneck", Metric::Text(report.reason.limit));
        report.notices.clone_from(&self.workload.graph().notices);
        if report.status == Status::Ok {
            report.messages.splice(0..0, report.notices.iter().cloned());
        }
    }

    fn ended(&self) -> impl Iterator<Item = (OpId, [Time; 2])> {
        (0..).zip(self.scheduler.times.iter().copied()).filter(|(_, [_, end])| *end != Time::NEVER)
    }

    fn spans(&self) -> Vec<OpSpan> {
        let graph = self.workload.graph();
        let groups: Vec<Arc<[u16]>> = graph.groups.iter().map(|it| it.gpus[..].into()).collect();
        let (none, mut pairs, mut copies) = (Arc::from([]), HashMap::new(), HashMap::new());
        let span = |(op, [start, end]): (OpId, [Time; 2])| {
            let (kind, gpus) = match graph.ops[op as usize].work {
                Work::Compute { group, .. } => (OpKind::Compute, &groups[group as usize]),
                Work::Collective { group, .. } | Work::Exchange { group, .. } => {
                    (OpKind::Transfer, &groups[group as usize])
                }
                Work::Send { from, to, .. } => (
                    OpKind::Transfer,
                    &*pairs.entry([from, to]).or_insert_with(|| Arc::from([from, to])),
                ),
                Work::Copy { ref ends, .. } => {
                    let gpus = || ends.iter().filter_map(Endpoint::gpu).collect();
                    (OpKind::Transfer, &*copies.entry(ends).or_insert_with(gpus))
                }
                _ => (OpKind::Delay, &none),
            };
            OpSpan { op, kind, start, end, gpus: Arc::clone(gpus) }
        };
        self.ended().map(span).collect()
    }

    /// The longest in total come first.
    fn rows(&self) -> Vec<Row> {
        let mut rows: HashMap<(&str, usize), Row> = HashMap::new();
        for (op, [start, end]) in self.ended() {
            let Some(transfer) = self.workload.transfer_of(op) else { continue };
            let new = Row { first: op, transfer, count: 0, total: 0, longest: Time::ZERO };
            let name = &*self.workload.graph().ops[op as usize].name;
            let row = rows.entry((name, transfer)).or_insert(new);
            row.count += 1;
            row.total += u128::from((end - start).as_fs());
            row.longest = row.longest.max(end - start);
        }
        let mut rows: Vec<Row> = rows.into_values().collect();
        rows.sort_by_key(|row| (std::cmp::Reverse(row.total), row.first));
        rows
    }

    fn operation(&self, row: &Row) -> OperationReport {
        let graph = self.workload.graph();
        let op = &graph.ops[row.first as usize];
        let what = describe(&self.workload.transfers[row.transfer].0);
        let (group, kind) = match op.work {
            Work::Send { from, to, .. } => (format!("gpu{from}->gpu{to}"), "send"),
            Work::Copy { ref ends, .. } => (format!("{}->{}", ends[0], ends[1]), what.kind),
            Work::Collective { group, .. } | Work::Exchange { group, .. } => {
                (graph.groups[group as usize].name.clone(), what.kind)
            }
            _ => unreachable!("no other work is a transfer"),
        };
        let mean_us = microseconds(row.total / u128::from(row.count));
        let rate = |bytes: f64| if mean_us > 0.0 { rounded(bytes / mean_us / 1e3) } else { 0.0 };
        OperationReport {
            name: op.name.to_string(),
            group,
            kind,
            algorithm: what.method[0],
            protocol: what.method[1],
            size_bytes: what.bytes,
            count: row.count,
            total_us: microseconds(row.total),
            mean_us,
            max_us: row.longest.as_us(),
            alone_us: self.alone.get(row.transfer).map(|alone| alone.time.as_us()),
            algbw_gbs: rate(what.bytes as f64),
            busbw_gbs: rate(what.bus_bytes),
        }
    }

    /// The longest in total come first.
    fn groups(&self, rows: &[Row], operations: &[OperationReport]) -> Vec<GroupReport> {
        let (mut groups, mut places) = (Vec::<(GroupReport, u128)>::new(), HashMap::new());
        for (row, operation) in rows.iter().zip(operations) {
            let gpus = self.workload.transfers[row.transfer].0.gpus();
            let place = *places.entry((&operation.group, gpus)).or_insert(groups.len());
            if place == groups.len() {
                let (name, gpus) = (operation.group.clone(), gpus.iter().copied());
                let gpus = gpus.filter(|&id| id < self.config.hardware.topology.gpus).collect();
                groups
                    .push((GroupReport { name, gpus, count: 0, size_bytes: 0, total_us: 0.0 }, 0));
            }
            let (group, total) = &mut groups[place];
            *total += row.total;
            group.count += row.count;
            group.size_bytes += row.count * operation.size_bytes;
            group.total_us = microseconds(*total);
        }
        groups.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
        groups.into_iter().map(|(group, _)| group).collect()
    }

    fn explain(&self, spent: &Exposure, rows: &[Row], report: &mut Report) {
        let reason = &mut report.reason;
        reason.keys.clear();
        if !matches!(report.status, Status::Ok | Status::Mismatch) {
            reason.limit = "unknown";
            reason.sentence = "The run did not complete its work, so no limit is named.".into();
            return;
        }
        let step = self.scheduler.now.as_us().max(f64::MIN_POSITIVE);
        let [compute, exposed, idle] =
            [spent.compute, spent.exposed, spent.idle].map(|time| percent(time / step));
        reason.sentence = format!(
            "The GPUs compute for {compute} of the time, wait for their own transfers for {exposed}, \
             and are idle for {idle}."
        );
        let heaviest = rows.first().zip(report.operations.first());
        match heaviest.filter(|_| spent.exposed > spent.compute.max(spent.idle)) {
            None if spent.compute >= spent.idle && spent.compute > 0.0 => reason.limit = "compute",
            None => reason.limit = "dependencies",
            Some((row, operation)) => {
                let (name, group) = (quoted(&operation.name), quoted(&operation.group));
                reason.limit = "communication";
                reason.sentence +=
                    &format!(" The transfer that takes longest in total is {name} on {group}.");
                let Some(alone) = self.alone.get(row.transfer) else { return };
                let slowing = operation.mean_us / alone.time.as_us();
                if slowing >= SLOWED {
                    reason.sentence +=
                        &format!(" Others slow it to {slowing:.1} times its time alone.");
                }
                reason.sentence += &format!(" Alone: {}", alone.reason.sentence);
                (reason.limit, reason.keys) = (alone.reason.limit, alone.reason.keys.clone());
            }
        }
    }
}

/// Adds DCQCN to the reason of a graph in which it cut rates. A transfer's run alone cannot show that.
fn blame_congestion(report: &mut Report) {
    let cuts = report.number("cnps").unwrap_or(0.0);
    let reason = &mut report.reason;
    if cuts > 0.0 && !matches!(reason.limit, "unknown" | "compute" | "congestion control") {
        let times = if cuts == 1.0 { "once".to_owned() } else { format!("{cuts} times") };
        reason.sentence += &format!(" DCQCN cut a flow's rate {times}.");
        reason.keys.extend(CONGESTION_KEYS.map(str::to_owned));
    }
}
