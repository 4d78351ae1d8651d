//! Why a run was no faster. See `docs/reason.md`.
//!
//! Each resource is a [`Cause`], with the share of the run that it accounts for. The largest is the
//! fabric's limit, except that a queue which is full only because something after it is slow is not.
//! A workload with an end may instead be limited by its GPUs' own pace, or by latency.

mod gpus;
mod links;
mod memory;
mod outside;
mod pace;
mod switches;
mod usage;
mod way;

pub(crate) use self::outside::CONGESTION_KEYS;
pub(crate) use self::usage::Usage;
use crate::metrics::number;
use crate::{Config, Metric, Reason, Report, Workload};

/// All that [`Reason::limit`] can be.
pub(crate) const LIMITS: &[&str] = &[
    "wire",
    "hot output",
    "replays",
    "link training",
    "credits",
    "replay buffer",
    "crossbar",
    "allocator",
    "reduction ALU",
    "reduction table",
    "reduction SRAM",
    "congestion control",
    "requests in flight",
    "GPU issue rate",
    "page faults",
    "drive media",
    "drive queue",
    "bounce buffer",
    "latency",
    "offered load",
    "compute",
    "dependencies",
    "communication",
    "unknown",
];
/// Shares that are nearer than this are a tie, which the one nearer the wire wins.
const TIE: f64 = 0.98;
/// A wait is explained by something after it whose share is at least this much of its own.
const EXPLAINED: f64 = 0.85;
/// A share of more than this is most of the run.
const MOST: f64 = 0.5;

/// A resource that may be the limit.
struct Cause {
    limit: &'static str,
    /// The part of the run for which it was in use, or held work back.
    share: f64,
    sentence: String,
    keys: Vec<String>,
}

impl Cause {
    fn new(limit: &'static str, share: f64, sentence: String, keys: &[&str]) -> Self {
        debug_assert!(LIMITS.contains(&limit), "{limit}");
        Self { limit, share, sentence, keys: keys.iter().map(|&key| key.to_owned()).collect() }
    }

    /// Whether its share is a time of work, and not of waiting.
    fn is_rate(&self) -> bool {
        matches!(self.limit, "wire" | "hot output" | "crossbar" | "reduction ALU")
    }

    /// A sentence for when the limit lies outside the fabric.
    fn as_second(&self) -> String {
        let (limit, share) = (self.limit, percent(self.share));
        match self.share >= EXPLAINED {
            true => {
                format!("The fabric is close behind, at {share} ({limit}), so expect little gain.")
            }
            false => {
                let most = share.trim_start_matches("under ");
                format!("Nothing in the fabric accounts for more than {most} ({limit}).")
            }
        }
    }

    /// `other`, if this one's share is less than `margin` of the other's.
    fn or(self, other: Option<Self>, margin: f64) -> Self {
        other.filter(|other| self.share < margin * other.share).unwrap_or(self)
    }
}

/// A run and its machine.
struct Evidence<'a> {
    config: &'a Config,
    usage: &'a Usage,
    longest_packet: u16,
}

/// The first of `items` with the highest `measure`, and that measure, if it is above zero.
fn highest<T>(items: impl IntoIterator<Item = T>, measure: impl Fn(&T) -> f64) -> Option<(T, f64)> {
    let mut best = None;
    for item in items {
        let value = measure(&item);
        if value > best.as_ref().map_or(0.0, |&(_, most)| most) {
            best = Some((item, value));
        }
    }
    best
}

/// A share in words. One that is small but not zero keeps a digit.
pub(crate) fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 0.1 => "under 0.1%".to_owned(),
        percent if percent > 0.0 && percent < 1.0 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

impl Evidence<'_> {
    fn limit(&self) -> Cause {
        if !self.usage.is_complete {
            let sentence = "The run did not complete its work, so no limit is named.";
            return Cause::new("unknown", 0.0, sentence.to_owned(), &[]);
        }
        match self.config.workload.main() {
            Workload::Synthetic(_) if self.usage.is_saturated => {
                let busiest = self.busiest_resource();
                let is_plain = busiest.share >= EXPLAINED || !busiest.is_rate();
                self.contention(&busiest).filter(|_| !is_plain).unwrap_or(busiest)
            }
            // No more can be offered than the links carry.
            Workload::Synthetic(traffic) if traffic.stream.load >= 1.0 => {
                let wire = self.wire();
                if wire.share >= EXPLAINED { wire } else { self.offered_load() }
            }
            Workload::Synthetic(_) | Workload::Idle => self.offered_load(),
            Workload::Copy(copies) => self.of_copies(copies),
            _ => self.against_the_gpus(self.busiest_resource()),
        }
    }

    /// From the wire back towards the sources: first what has a rate, then what fills up.
    fn busiest_resource(&self) -> Cause {
        let rates = [
            self.replays(),
            self.training(),
            self.crossbar(),
            self.alu(),
            self.replay_buffer(),
            self.credits(),
        ];
        let waits = [
            self.table(),
            self.sram(),
            self.blocked_inputs(),
            self.congestion_control(),
            self.requests(),
        ];
        let waits = waits.map(|wait| wait.filter(|wait| wait.share > MOST));
        let busiest = rates.into_iter().fold(self.wire(), |best, next| best.or(next, TIE));
        let mut busiest = waits.into_iter().fold(busiest, |best, next| best.or(next, EXPLAINED));
        let others = [self.crossbar(), self.alu(), Some(self.wire())].into_iter().flatten();
        if busiest.is_rate()
            && let Some((next, share)) =
                highest(others.filter(|it| it.limit != busiest.limit), |it| it.share)
            && share >= EXPLAINED * busiest.share
        {
            busiest.sentence +=
                &format!(" The {} is close behind, at {}.", next.limit, percent(share));
        }
        busiest
    }
}

impl Usage {
    /// Why this run of `config` was no faster.
    pub(crate) fn reason(&self, config: &Config) -> Reason {
        let longest_packet = config.workload.longest_packet(&config.hardware).max(1);
        let evidence = Evidence { config, usage: self, longest_packet };
        let Cause { limit, sentence, keys, .. } = evidence.limit();
        let busiest = highest(&self.links, |link| link.share(link.sent()));
        Reason { limit, sentence, keys, busiest_link: busiest.map(|(link, _)| link.cycles()) }
    }

    /// The metrics that go with `reason`.
    pub(crate) fn metrics(&self, reason: &Reason) -> [(&'static str, Metric); 3] {
        // Unfinished work has no rate to hold against the wire's.
        let most = |of: fn(&usage::LinkUse) -> f64| {
            let most = highest(&self.links, |link| link.share(of(link)));
            number(most.filter(|_| self.is_complete).map_or(0.0, |(_, share)| 100.0 * share))
        };
        [
            ("bottleneck", Metric::Text(reason.limit)),
            ("wire_limit_pct", most(|link| link.flits)),
            ("payload_pct", most(|link| link.payload)),
        ]
    }

    /// The utilization of each link end, in the order of a report's.
    pub(crate) fn utilizations(&self) -> impl Iterator<Item = f64> {
        self.links.iter().map(|link| (link.share(link.sent()) * 1e6).round() / 1e6)
    }

    /// Replaces all that `report` has from another usage.
    pub(crate) fn explain(&self, config: &Config, report: &mut Report) {
        report.reason = self.reason(config);
        for (name, metric) in self.metrics(&report.reason) {
            report.set_metric(name, metric);
        }
        for (link, utilization) in report.links.iter_mut().zip(self.utilizations()) {
            link.utilization = utilization;
        }
    }
}
