//! The links' use and the counters of a whole graph, added up from the runs of its transfers.

use std::collections::{HashMap, HashSet};

use nvlsim_rtl_model::Time;

use super::sites::Site;
use crate::reason::Usage;
use crate::{Config, Fabric, Report, Status};

/// The counters of a link end that add up, apart from those of its reduction engine.
const PACKETS: [&str; 2] = ["tx.packets", "rx.packets"];
const CYCLES: [&str; 3] = ["tx.flits", "tx.credit_stall_cycles", "tx.replay_stall_cycles"];
const ROCE: [&str; 3] = ["rx.pauses", "tx.paused_cycles", "tx.ecn_marks"];

pub(super) struct Totals {
    report: Report,
    usage: Usage,
    packets: u64,
    /// The place of each counter in the report.
    places: HashMap<String, usize>,
}

impl Totals {
    /// Those of a fabric that has carried nothing.
    pub(super) fn new(config: &Config) -> Self {
        let fabric = Fabric::new(config);
        let mut report = fabric.report(Status::Ok, Vec::new());
        let usage = Usage::new(&fabric, Status::Ok);
        report.links = super::idle_fabric(config).report(Status::Ok, Vec::new()).links;
        let places = report.counters.iter().map(|(path, _)| path.clone()).zip(0..).collect();
        Self { report, usage, packets: 0, places }
    }

    /// Adds a run that was made at `origin`, for each site of its class so many times.
    pub(super) fn add<'a>(
        &mut self,
        (run, usage): (&Report, &Usage),
        origin: &Site,
        copies: impl Iterator<Item = (&'a Site, u64)>,
    ) {
        let mut of_end: HashMap<&str, Vec<(&str, u64)>> = HashMap::new();
        for (path, count) in run.counters.iter().filter(|&&(_, count)| count > 0) {
            let end =
                path.match_indices('.').nth(1).map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
            match (end.filter(|(_, name)| adds_up(name)), self.places.get(path)) {
                (Some((end, name)), _) => of_end.entry(end).or_default().push((name, *count)),
                (None, Some(&place)) => {
                    let most = &mut self.report.counters[place].1;
                    *most = (*most).max(*count);
                }
                (None, None) => {}
            }
        }
        // A multicast tree may leave the routes between its members. Such traffic stays where it was.
        let own: HashSet<usize> = origin.ends.iter().copied().collect();
        let is_stray = |&end: &usize| usage.busy_us(end) > 0.0 && !own.contains(&end);
        let strays: Vec<usize> = (0..self.report.links.len()).filter(is_stray).collect();
        for (site, times) in copies {
            let packets = run.number("packets").unwrap_or(0.0) as u64;
            self.packets = self.packets.saturating_add(packets.saturating_mul(times));
            for (&from, &to) in origin.ends.iter().zip(&site.ends).chain(strays.iter().zip(&strays))
            {
                self.usage.add_link(to, (usage, from), times as f64);
                let counted = run.links.get(from).and_then(|link| of_end.get(link.path.as_str()));
                for (name, count) in counted.into_iter().flatten() {
                    let path = format!("{}.{name}", self.report.links[to].path);
                    if let Some(&place) = self.places.get(&path) {
                        let sum = &mut self.report.counters[place].1;
                        *sum = sum.saturating_add(count.saturating_mul(times));
                    }
                }
            }
        }
    }

    /// The report of a graph that took `time`.
    pub(super) fn report(self, config: &Config, time: Time) -> Report {
        let Self { mut report, mut usage, packets, places } = self;
        let cycles = usage.last_for(time);
        usage.explain(config, &mut report);
        report.set_metric("packets", packets.into());
        for (link, cycles) in report.links.iter().zip(cycles) {
            let place = |name| places.get(&format!("{}.{name}", link.path)).copied();
            let used = CYCLES.into_iter().filter_map(place).map(|it| report.counters[it].1);
            let rest = used.fold(cycles, u64::saturating_sub);
            let name = if link.lanes > 0 { "tx.idle_cycles" } else { "tx.state_stall_cycles" };
            place(name).into_iter().for_each(|it| report.counters[it].1 = rest);
        }
        report
    }
}

fn adds_up(name: &str) -> bool {
    PACKETS.contains(&name)
        || ROCE.contains(&name)
        || CYCLES.contains(&name)
        || name.starts_with("reduction.")
}
