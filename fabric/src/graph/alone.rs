//! Each transfer on an otherwise empty fabric. Those of one form on GPUs that are wired alike share a run.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use nvlsim_rtl_model::Time;
use nvlsim_workload::{Endpoint, OpId, Work};

use super::sites::{Site, Sites};
use super::totals::Totals;
use super::{Ending, Transfer, Watch, describe};
use crate::config::workload::quoted;
use crate::outside::roce::Tally;
use crate::reason::Usage;
use crate::routing::Plan;
use crate::{Collective, Config, Fabric, GraphWorkload, Metric, Reason, Report, Status, Workload};

/// What is known of one transfer.
pub(super) struct Alone {
    /// Transfers that differ only in their GPUs have one form.
    pub(super) form: usize,
    pub(super) site: Rc<Site>,
    pub(super) time: Time,
    /// The part of that in which it loads no link.
    pub(super) lead: Time,
    /// For each of the site's link ends, the share of the rest for which it sends.
    pub(super) busy: Rc<[f64]>,
    pub(super) reason: Rc<Reason>,
    pub(super) tally: Tally,
}

/// The runs of a graph's transfers, one by one.
pub(super) struct Survey {
    /// For each of the workload's transfers.
    pub(super) transfers: Vec<Alone>,
    pub(super) runs: u64,
    pub(super) is_extrapolated: bool,
    pub(super) warnings: Vec<String>,
}

impl Survey {
    /// Makes the runs, and adds each to `totals` as often as the graph does it.
    pub(super) fn new(
        (config, workload): (&Config, &GraphWorkload),
        sites: &mut Sites<'_>,
        totals: &mut Totals,
        watch: &mut Watch<'_>,
    ) -> Result<Self, Ending> {
        let graph = workload.graph();
        let mut counts = vec![0; workload.transfers.len()];
        (0..graph.ops.len() as OpId)
            .filter_map(|op| workload.transfer_of(op))
            .for_each(|it| counts[it] += 1);

        let (mut forms, mut runs, mut placed) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut sharers: Vec<Vec<usize>> = Vec::new();
        for (place, (transfer, op)) in workload.transfers.iter().enumerate() {
            let (work, next) = (without_gpus(&graph.ops[*op as usize].work), forms.len());
            let method = describe(transfer).method;
            let form = *forms.entry((work, method)).or_insert(next);
            let site = sites.of(transfer.gpus());
            let run = *runs.entry((form, site.class)).or_insert(sharers.len());
            sharers.resize(runs.len(), Vec::new());
            sharers[run].push(place);
            placed.push((form, site, run));
        }

        let (mut results, mut is_extrapolated, mut warnings) = (Vec::new(), false, Vec::new());
        for sharing in &sharers {
            let (transfer, op) = &workload.transfers[sharing[0]];
            watch.reach(0.5 * results.len() as f64 / sharers.len() as f64);
            let monitor = |fabric: &mut Fabric| watch.call(fabric);
            let (report, usage) = match transfer {
                Transfer::Collective(it) => run_collective(config, it, monitor),
                Transfer::Exchange(it) => it.run_alone(config, monitor),
            };
            let name = quoted(&graph.ops[*op as usize].name);
            if report.status != Status::Ok {
                let messages = report.messages.iter().map(|it| format!("{name}: {it}")).collect();
                return Err(Ending { status: report.status, messages });
            }
            let copies = sharing.iter().map(|&it| (&*placed[it].1, counts[it]));
            totals.add((&report, &usage), &placed[sharing[0]].1, copies);
            is_extrapolated |= report.metric("extrapolated") == Some(Metric::Flag(true));
            let femtoseconds = report.number("time_us").unwrap_or(0.0) * 1e9;
            let time = Time::from_fs(femtoseconds.round() as u64);
            let ends = &placed[sharing[0]].1.ends;
            let busiest = ends.iter().map(|&end| usage.busy_us(end)).fold(0.0, f64::max);
            let spare = Time::from_fs(((time.as_us() - busiest) * 1e9) as u64).min(time);
            let lead = transfer.lead().min(spare);
            let rest = (time - lead).as_us().max(f64::MIN_POSITIVE);
            let busy: Rc<[f64]> = ends.iter().map(|&end| usage.busy_us(end) / rest).collect();
            let tally = Tally::read(|name| report.number(name));
            results.push((time, lead, busy, Rc::new(report.reason), tally));
            for message in report.messages {
                if !warnings.contains(&message) {
                    warnings.push(message);
                }
            }
        }
        let transfers = placed.into_iter().map(|(form, site, run)| {
            let (time, lead, busy, reason, tally) = results[run].clone();
            Alone { form, site, time, lead, busy, reason, tally }
        });
        Ok(Self {
            transfers: transfers.collect(),
            runs: sharers.len() as u64,
            is_extrapolated,
            warnings,
        })
    }
}

fn without_gpus(work: &Work) -> Work {
    let mut work = work.clone();
    match &mut work {
        Work::Collective { group, .. } | Work::Exchange { group, .. } => *group = 0,
        Work::Send { from, to, .. } => (*from, *to) = (0, 1),
        Work::Copy { ends, .. } => {
            let any = |end: &Endpoint| end.gpu().map_or(end.clone(), |_| Endpoint::Gpu(0));
            *ends = ends.each_ref().map(any).into();
        }
        _ => {}
    }
    work
}

/// The run that a scenario of only `collective` would make.
fn run_collective(
    config: &Config,
    collective: &Collective,
    monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
) -> (Report, Usage) {
    let mut config = config.clone();
    config.workload = Workload::Collective(collective.clone());
    let hardware = &config.hardware;
    config.needs = config.workload.needs(hardware);
    config.plan =
        Plan::new(&hardware.topology, &config.needs, &config.rules, &hardware.capacity_at_start());
    if let Some(extrapolation) = config.extrapolation() {
        return extrapolation.measure(monitor);
    }
    let mut fabric = Fabric::new(&config);
    let report = fabric.run(monitor);
    let usage = Usage::new(&fabric, report.status);
    (report, usage)
}
