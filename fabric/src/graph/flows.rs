//! Transfers as steady flows, for graphs whose episodes would take too long to play.
//!
//! A transfer's run alone shows how much of each bundle of parallel links it fills. It keeps that pace
//! until the transfers on some bundle would overfill it. Those are then all slowed by one factor, the
//! fullest bundle first, and what they leave free elsewhere goes to the others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

use super::alone::Alone;
use super::scheduler::Network;
use super::{Ending, Watch};
use crate::{Config, Fabric, Status};

/// The load that fills a bundle. Loads are whole numbers, so that their sums do not drift.
const FULL: u64 = 1 << 24;
/// Bundles whose paces are within this factor are settled together, at the slowest's.
const ALIKE: f64 = 1.005;
/// The monitor is called after so many changes of pace.
const CHANGES_PER_CALL: u64 = 256;

/// A bundle, and a transfer's load on it.
type Load = (usize, u64);

struct Flow {
    op: OpId,
    transfer: usize,
    /// Its speed, as a share of that alone.
    pace: f64,
    /// At that pace.
    end: Time,
}

pub(super) struct Flows<'a> {
    alone: &'a [Alone],
    /// For each of the workload's transfers.
    loads: Vec<Vec<Load>>,
    /// For each bundle, the loads of all that is in flight.
    asked: Vec<u64>,
    /// Transfers that are in their lead, each with the end of that.
    leading: BinaryHeap<Reverse<(Time, OpId, usize)>>,
    in_flight: Vec<Flow>,
    /// When a flow started or ended, if the paces have not been set since.
    changed: Option<Time>,
    changes: u64,
    /// What the monitor is shown.
    idle: Fabric,
}

impl<'a> Flows<'a> {
    pub(super) fn new(config: &Config, alone: &'a [Alone]) -> Self {
        let (bundles, widths) = bundles(config);
        let loads = |it: &Alone| {
            let mut sums = vec![0.0; widths.len()];
            it.site.ends.iter().zip(&*it.busy).for_each(|(&end, busy)| sums[bundles[end]] += busy);
            let used = sums.into_iter().enumerate().filter(|&(it, sum)| sum * widths[it] > 0.0);
            let load = |share: f64| ((share * FULL as f64) as u64).clamp(1, FULL);
            used.map(|(bundle, sum)| (bundle, load(sum / widths[bundle]))).collect()
        };
        Self {
            alone,
            loads: alone.iter().map(loads).collect(),
            asked: vec![0; widths.len()],
            leading: BinaryHeap::new(),
            in_flight: Vec::new(),
            changed: None,
            changes: 0,
            idle: Fabric::new(config),
        }
    }

    fn set_paces(&mut self, now: Time) {
        let loads: Vec<&[Load]> =
            self.in_flight.iter().map(|it| &self.loads[it.transfer][..]).collect();
        for (flow, pace) in self.in_flight.iter_mut().zip(paces(&loads, &self.asked)) {
            if pace != flow.pace {
                let left = (flow.end - now).as_fs() as f64 * flow.pace / pace;
                (flow.pace, flow.end) = (pace, now.saturating_add(Time::from_fs(left as u64)));
            }
        }
    }

    fn first_end(&self) -> Option<(Time, OpId, usize)> {
        self.in_flight.iter().zip(0..).map(|(flow, place)| (flow.end, flow.op, place)).min()
    }
}

/// The bundle of each link end, and the working links of each bundle. A bundle leads from one node to another.
fn bundles(config: &Config) -> (Vec<usize>, Vec<f64>) {
    let (hardware, mut bundles, mut widths) = (&config.hardware, Vec::new(), Vec::new());
    for node in hardware.topology.nodes() {
        let mut of_peer = HashMap::new();
        for socket in hardware.topology.sockets(node) {
            // A flow that is hashed to one of the network's links cannot use its neighbours.
            let own = (socket.link >= hardware.topology.nvlinks).then_some(socket.link);
            let bundle = *of_peer.entry((socket.peer, own)).or_insert_with(|| {
                widths.push(0.0);
                widths.len() - 1
            });
            widths[bundle] += f64::from(hardware.links[socket.link].params.capacity_at_start() > 0);
            bundles.push(bundle);
        }
    }
    (bundles, widths)
}

/// The max-min fair paces of flows with these `loads`, which add up to `asked`.
fn paces(loads: &[&[Load]], asked: &[u64]) -> Vec<f64> {
    let mut paces = vec![1.0; loads.len()];
    if asked.iter().all(|&load| load <= FULL) {
        return paces;
    }
    let overfull =
        |loads: &&[Load]| loads.iter().copied().filter(|it| asked[it.0] > FULL).collect();
    let mut open: Vec<(usize, Vec<Load>)> = loads.iter().map(overfull).enumerate().collect();
    // For each bundle, the room that settled flows leave, and the load of the others.
    let mut state: Vec<(f64, u64)> = asked.iter().map(|&load| (FULL as f64, load)).collect();
    loop {
        let allowed = |&(bundle, _): &Load| state[bundle].0 / state[bundle].1 as f64;
        let limits: Vec<f64> =
            open.iter().map(|(_, loads)| loads.iter().map(allowed).fold(1.0, f64::min)).collect();
        let pace = limits.iter().copied().fold(1.0, f64::min);
        if pace >= 1.0 {
            return paces;
        }
        let mut limits = limits.into_iter();
        for (flow, loads) in open.extract_if(.., |_| limits.next() <= Some(ALIKE * pace)) {
            paces[flow] = pace;
            for (bundle, load) in loads {
                let (room, rest) = state[bundle];
                // Rounding must not leave the rest a slower pace than this.
                let room = (room - pace * load as f64).max(pace * (rest - load) as f64);
                state[bundle] = (room, rest - load);
            }
        }
    }
}

impl Network for Flows<'_> {
    fn start(&mut self, op: OpId, transfer: usize, at: Time) {
        self.leading.push(Reverse((at.saturating_add(self.alone[transfer].lead), op, transfer)));
    }

    fn next_end(
        &mut self,
        limit: Time,
        watch: &mut Watch<'_>,
    ) -> Result<Option<(Time, OpId)>, Ending> {
        loop {
            let bound = self.first_end().map_or(limit, |(end, ..)| end.min(limit));
            let due = self.leading.peek().map(|it| it.0).filter(|&(at, ..)| at <= bound);
            // The paces are set once for all that happens at one time.
            if let Some(now) = self.changed.take_if(|now| *now < due.map_or(bound, |it| it.0)) {
                self.set_paces(now);
                self.changes += 1;
                if self.changes.is_multiple_of(CHANGES_PER_CALL)
                    && watch.call(&mut self.idle).is_break()
                {
                    let messages = vec![format!("stopped at {now} of simulated time")];
                    return Err(Ending { status: Status::Timeout, messages });
                }
                continue;
            }
            let Some((at, op, transfer)) = due else { break };
            self.leading.pop();
            self.loads[transfer].iter().for_each(|&(bundle, load)| self.asked[bundle] += load);
            let end = at.saturating_add(self.alone[transfer].time - self.alone[transfer].lead);
            self.in_flight.push(Flow { op, transfer, pace: 1.0, end });
            self.changed = Some(at);
        }
        let Some((end, op, place)) = self.first_end().filter(|&(end, ..)| end <= limit) else {
            return Ok(None);
        };
        let flow = self.in_flight.swap_remove(place);
        self.loads[flow.transfer].iter().for_each(|&(bundle, load)| self.asked[bundle] -= load);
        self.changed = Some(end);
        Ok(Some((end, op)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_slowed_flow_leaves_goes_to_the_others() {
        let (half, both) = (FULL / 2, [(0, FULL), (1, FULL)]);
        let loads: [&[Load]; 6] =
            [&[(0, FULL)], &[(0, 2 * FULL)], &both, &[(1, FULL)], &[(2, half)], &[(2, half)]];
        assert_eq!(paces(&loads, &[4 * FULL, 2 * FULL, FULL]), [0.25, 0.25, 0.25, 0.75, 1.0, 1.0]);
    }
}
