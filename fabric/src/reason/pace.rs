//! Whether a workload with an end is held back by the fabric, by its channels' rate or by delays.
//!
//! They overlap: a channel synchronises and moves data while the links carry what it moved before.
//! So each is judged by the time that a factor of two would save before another takes over.

use nvlsim_link_layer::Command;
use nvlsim_traffic::collective::{Algorithm, Protocol, Schedule};

use super::{Cause, EXPLAINED, Evidence, highest, percent};
use crate::Workload;

/// How the busiest channel of a collective spent the run, in shares of it. Other workloads have none.
#[derive(Default)]
struct Channel {
    gpu: usize,
    /// The launch and the setup, during which the fabric has nothing to do.
    starting: f64,
    synchronising: f64,
    moving: f64,
}

impl Channel {
    /// The share in which it waited for responses or for other GPUs.
    fn waiting(&self) -> f64 {
        (1.0 - self.starting - self.synchronising - self.moving).max(0.0)
    }
}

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

    fn channel(&self) -> Channel {
        let Some(schedule) = self.schedule() else { return Channel::default() };
        let (usage, gpus) = (self.usage, self.usage.gpus.iter().enumerate());
        let starting = usage.share(schedule.start().as_us());
        match highest(gpus, |(_, gpu)| gpu.moving + gpu.synchronising) {
            Some(((gpu, it), _)) => {
                let [synchronising, moving] =
                    [it.synchronising, it.moving].map(|it| usage.share(it));
                Channel { gpu, starting, synchronising, moving }
            }
            None => Channel { starting, ..Channel::default() },
        }
    }

    /// `busiest`, with only the share that delays the workload. Background traffic that leaves
    /// room merely stretches the workload's own flits.
    fn beside_background(&self, mut busiest: Cause) -> Cause {
        let is_shared = matches!(busiest.limit, "wire" | "hot output" | "crossbar");
        if !is_shared || self.config.workload.background().is_empty() {
            return busiest;
        }
        let own = highest(&self.usage.gpus, |gpu| gpu.worker_flits).map_or(0.0, |(_, it)| it);
        let all = highest(&self.usage.links, |link| link.flits).map_or(1.0, |(_, it)| it);
        let own = (own / all).min(1.0);
        busiest.sentence += &format!(" Of its flits, {} were background.", percent(1.0 - own));
        busiest
            .keys
            .insert(if own < 0.5 { 0 } else { busiest.keys.len() }, "background".to_owned());
        if busiest.share < EXPLAINED {
            busiest.share = own * busiest.share / (1.0 - (1.0 - own) * busiest.share);
        }
        busiest
    }

    /// The limit of a workload whose `busiest` resource in the fabric is this.
    pub(super) fn against_the_gpus(&self, busiest: Cause) -> Cause {
        let (channel, mut busiest) = (self.channel(), self.beside_background(busiest));
        // The waits in which the busiest resource was free, and the time that it had to spare.
        let in_flight = channel.waiting() * (1.0 - busiest.share);
        let spare = (1.0 - channel.starting - busiest.share).max(0.0);
        let by_fabric = (busiest.share / 2.0).min(channel.waiting());
        let by_rate = (channel.moving / 2.0).min(spare);
        let by_delays =
            channel.starting / 2.0 + ((channel.synchronising + in_flight) / 2.0).min(spare);
        // The resource is idle while the channels do any of these, so none can win all of that time.
        let delays = channel.synchronising + in_flight;
        let saved = (spare / (channel.moving + delays)).min(0.5);
        let is_rate = saved * channel.moving > channel.starting / 2.0 + saved * delays;
        match self.schedule() {
            _ if by_fabric > by_rate.max(by_delays) => {
                if 1.0 - channel.waiting() >= EXPLAINED * busiest.share {
                    let busy = percent(1.0 - channel.waiting());
                    busiest.sentence += &format!(" The GPUs' channels were busy for {busy} too.");
                }
                busiest
            }
            Some(schedule) if is_rate => self.issue_rate(schedule, &channel, &busiest),
            Some(schedule) => self.delays(schedule, &channel, in_flight, &busiest),
            None => self.latency(&busiest),
        }
    }

    fn issue_rate(&self, schedule: &Schedule, channel: &Channel, busiest: &Cause) -> Cause {
        let sentence = format!(
            "A channel of gpu{}, one of {}, moved data at its full rate for {} of the run. {}",
            channel.gpu,
            schedule.outline().channels,
            percent(channel.moving),
            busiest.as_second()
        );
        let (table, channels) = channel_keys(schedule);
        let (rate, forward) = (format!("{table}.rate"), format!("{table}.forward_rate"));
        let forwards = schedule.library.forward_rate.is_some()
            && (schedule.algorithm, schedule.protocol) == (Algorithm::Ring, Protocol::Simple);
        let keys: &[&str] =
            if forwards { &[&rate, &forward, channels] } else { &[&rate, channels] };
        Cause::new("GPU issue rate", channel.moving, sentence, keys)
    }

    fn latency(&self, busiest: &Cause) -> Cause {
        let way = self.longest_way();
        let sentence = format!(
            "Most of the time went to waiting: the way between {} takes {:.0} ns. {}",
            way.ends,
            way.time.as_us() * 1e3,
            busiest.as_second()
        );
        Cause { limit: "latency", share: 1.0 - busiest.share, sentence, keys: way.keys() }
    }

    /// The latency of a collective, whose packets were under way for the share `in_flight`.
    fn delays(
        &self,
        schedule: &Schedule,
        channel: &Channel,
        in_flight: f64,
        busiest: &Cause,
    ) -> Cause {
        let ((table, _), outline) = (channel_keys(schedule), schedule.outline());
        let is_direct = schedule.algorithm == Algorithm::Direct;
        let setup = if is_direct { "collective.direct" } else { &table };
        let mut sync_keys = vec![format!("{table}.sync")];
        if is_direct && outline.repeats.loops > 1 {
            sync_keys.push("collective.direct.fence".to_owned());
        }
        let mut wait_keys = self.longest_way().keys();
        if outline.commands.iter().any(|it| matches!(it, Command::Read | Command::LoadReduce)) {
            wait_keys.push("collective.load_bytes".to_owned());
        }
        let launch = self.usage.share(schedule.library.launch.as_us());
        let mut parts = [
            (launch, "the launch", vec!["collective.launch".to_owned()]),
            (channel.starting - launch, "setup", vec![format!("{setup}.setup")]),
            (channel.synchronising, "synchronisation between steps", sync_keys),
            (in_flight, "waiting for other GPUs", wait_keys),
        ];
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (share, least) = (parts.iter().map(|part| part.0).sum(), parts[0].0 / 20.0);
        let (words, keys): (Vec<_>, Vec<_>) = (parts.into_iter())
            .filter(|&(share, ..)| share >= least)
            .map(|(share, what, keys)| (format!("{} for {what}", percent(share)), keys))
            .unzip();
        let sentence = format!(
            "Delays that move no data took {} of the run: {}. {}",
            percent(share),
            words.join(", "),
            busiest.as_second()
        );
        Cause { limit: "latency", share, sentence, keys: keys.concat() }
    }
}
