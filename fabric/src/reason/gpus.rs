//! The causes that lie in what the GPUs ask for: how much, and how much at once.

use super::{Cause, Evidence, MOST, highest, percent};
use crate::Workload;

/// A stream of which this share arrives counts as carried.
const NEARLY_ALL: f64 = 0.9;

impl Evidence<'_> {
    pub(super) fn offered_load(&self) -> Cause {
        if self.usage.arrived < NEARLY_ALL {
            let sentence = format!(
                "Only {} of the offered load arrived, but the run is too short to tell an overload \
                 from chance and latency.",
                percent(self.usage.arrived)
            );
            let keys = ["workload.cycles", "workload.warmup_cycles"];
            return Cause::new("offered load", 0.0, sentence, &keys);
        }
        let (sentence, keys): (_, &[_]) = match self.config.workload.main() {
            Workload::Synthetic(it) if it.stream.load >= 1.0 => {
                ("The fabric carried all that its sources offered.", &["workload.sources"])
            }
            Workload::Synthetic(_) => {
                ("The fabric carried all that its sources offered.", &["workload.load"])
            }
            _ => ("There was no workload.", &["workload.kind"]),
        };
        Cause::new("offered load", 0.0, sentence.to_owned(), keys)
    }

    /// Any overload uses up a GPU's requests. By Little's law, they are the limit only if their
    /// round trips would take much of that time even in an empty fabric.
    pub(super) fn requests(&self) -> Option<Cause> {
        let hardware = &self.config.hardware;
        let limit = hardware.gpu.requests_in_flight;
        let packet = hardware.link.flit_time().as_us() * self.packet_flits();
        let round_trip =
            2.0 * hardware.path().latency.as_us() + packet * (hardware.switch_hops + 1) as f64;
        let gpus = self.usage.gpus.iter().enumerate();
        let gpus = gpus
            .filter(|(_, gpu)| gpu.requests / f64::from(limit) * round_trip > MOST * gpu.limited);
        let ((gpu, _), share) = highest(gpus, |(_, gpu)| self.usage.share(gpu.limited))?;
        let sentence = format!(
            "gpu{gpu} was at its limit of {limit} requests in flight for {} of the run, and a \
             response takes at least {:.0} ns.",
            percent(share),
            round_trip * 1e3
        );
        let keys = ["endpoint.requests_in_flight", "link.latency"];
        Some(Cause::new("requests in flight", share, sentence, &keys))
    }
}
