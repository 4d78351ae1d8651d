//! The causes that lie in the GPUs and their workload: how fast they ask, how much at once, and
//! the time that passes with nothing busy.

use nvlsim_link_layer::Command;
use nvlsim_traffic::collective::{Algorithm, Protocol, Schedule};

use super::{Cause, Evidence, MOST, highest, percent};
use crate::Workload;

/// The table of keys that has the rate and the costs of a channel, and the key of their number.
fn channel_keys(schedule: &Schedule) -> (String, &'static str) {
    let table = match (schedule.algorithm, schedule.protocol) {
        (Algorithm::Nvls, _) => "nvls",
        (Algorithm::Direct, Protocol::Simple) => "direct",
        (_, protocol) => protocol.name(),
    };
    let channels = match schedule.algorithm {
        Algorithm::Nvls => "collective.nvls_channels",
        Algorithm::Direct => "collective.direct_channels",
        _ => "collective.channels",
    };
    (format!("collective.{table}"), channels)
}

impl Evidence<'_> {
    fn schedule(&self) -> Option<&Schedule> {
        match self.config.workload.main() {
            Workload::Collective(collective) => Some(&collective.schedule),
            _ => None,
        }
    }

    pub(super) fn offered_load(&self) -> Cause {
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

    /// A copy has no such limit: it asks at the rate of its links.
    pub(super) fn issue_rate(&self) -> Option<Cause> {
        let schedule = self.schedule()?;
        let gpus = self.usage.gpus.iter().enumerate();
        let ((gpu, _), share) = highest(gpus, |(_, gpu)| self.usage.share(gpu.moving))?;
        let sentence = format!(
            "A channel of gpu{gpu}, one of {}, was moving data at its full rate for {} of the run.",
            schedule.outline().channels,
            percent(share)
        );
        let (table, channels) = channel_keys(schedule);
        let (rate, forward) = (format!("{table}.rate"), format!("{table}.forward_rate"));
        let forwards = schedule.library.forward_rate.is_some()
            && (schedule.algorithm, schedule.protocol) == (Algorithm::Ring, Protocol::Simple);
        let keys: &[&str] =
            if forwards { &[&rate, &forward, channels] } else { &[&rate, channels] };
        Some(Cause::new("GPU issue rate", share, sentence, keys))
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

    /// The settings that make up the way between two GPUs, the longest first.
    fn latency_keys(&self) -> Vec<String> {
        let (hardware, hops) = (&self.config.hardware, self.config.hardware.switch_hops);
        let mut parts = [
            ("link.latency", hardware.link.latency * (hops + 1)),
            ("switch.latency", hardware.switch.latency * hops),
            ("endpoint.latency", hardware.gpu.latency),
        ];
        parts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        parts.iter().filter(|(_, time)| time.as_fs() > 0).map(|(key, _)| (*key).into()).collect()
    }

    /// What is left when even the `busiest` resource was free for most of the run.
    pub(super) fn latency(&self, busiest: &Cause) -> Cause {
        let way = self.config.hardware.path().latency.as_us() * 1e3;
        let mut sentence = format!(
            "Nothing was busy for long: at most {} of the run ({}). The way between two GPUs takes \
             {way:.0} ns.",
            percent(busiest.share),
            busiest.limit
        );
        let Some(schedule) = self.schedule() else {
            let keys = self.latency_keys();
            return Cause { limit: "latency", share: 1.0 - busiest.share, sentence, keys };
        };
        let (table, _) = channel_keys(schedule);
        let setup =
            if schedule.algorithm == Algorithm::Direct { "collective.direct" } else { &table };
        let (launch, start) = (schedule.library.launch.as_us(), schedule.start().as_us());
        let syncs = highest(&self.usage.gpus, |gpu| gpu.synchronising).map_or(0.0, |(_, it)| it);
        let mut sync_keys = vec![format!("{table}.sync")];
        if schedule.algorithm == Algorithm::Direct && schedule.outline().repeats.loops > 1 {
            sync_keys.push("collective.direct.fence".to_owned());
        }
        let mut wait_keys = self.latency_keys();
        let loads = |it: &Command| matches!(it, Command::Read | Command::LoadReduce);
        if schedule.outline().commands.iter().any(loads) {
            wait_keys.push("collective.load_bytes".to_owned());
        }
        let waits = self.usage.span_us * (1.0 - busiest.share) - start - syncs;
        let mut parts = [
            (launch, "the launch", vec!["collective.launch".to_owned()]),
            (start - launch, "setting up", vec![format!("{setup}.setup")]),
            (syncs, "a channel's synchronisation", sync_keys),
            (waits, "waiting for other GPUs", wait_keys),
        ];
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let parts = parts.into_iter().filter(|&(time, ..)| self.usage.share(time) >= 0.01);
        let (words, keys): (Vec<_>, Vec<_>) =
            parts.map(|(time, what, keys)| (format!("{what} {time:.2} us"), keys)).unzip();
        if !words.is_empty() {
            sentence = format!(
                "Nothing was busy for long: at most {} of the run ({}). Time went to: {}.",
                percent(busiest.share),
                busiest.limit,
                words.join(", ")
            );
        }
        Cause { limit: "latency", share: 1.0 - busiest.share, sentence, keys: keys.concat() }
    }
}
