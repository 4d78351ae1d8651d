//! Link use and CRC errors, from the links' counters at even times.
//!
//! A run's length is not known ahead. So the samples are running totals, and whenever there are too
//! many, every other one is dropped and the period doubles.

use std::ops::Range;

use nvlsim_fabric::{Config, Fabric};
use nvlsim_link_layer::LinkLayer;
use nvlsim_rtl_model::Time;

use super::layout::{FABRIC, Layout};
use super::trace::Trace;

const FIRST_PERIOD: Time = Time::from_ns(25);
/// All the counters share this many samples, within these bounds for each.
const SAMPLES: usize = 1 << 17;
const FEWEST_EACH: usize = 64;
const MOST_EACH: usize = 1024;
/// In a system of up to this many links, each end has a counter of its own.
const FEW_LINKS: usize = 160;

struct Counter {
    group: usize,
    name: String,
    sites: Vec<usize>,
    /// The flits that those can send in a microsecond at full width. Without it, errors are counted.
    capacity: Option<f64>,
}

pub(super) struct LinkUse {
    counters: Vec<Counter>,
    /// Each counter's total at the window's start, and after each period.
    samples: Vec<Vec<u64>>,
    most_samples: usize,
    window: Range<Time>,
    pub(super) period: Time,
    pub(super) has_each_link: bool,
}

impl LinkUse {
    pub(super) fn new(config: &Config, layout: &Layout, window: Range<Time>) -> Self {
        let sites = config.sites();
        let links = sites.len() / 2;
        let (mut ends, mut members) = (vec![[0; 2]; links], vec![Vec::new(); layout.groups.len()]);
        for (number, site) in sites.iter().enumerate() {
            ends[site.link][site.side] = number;
            members[layout.sites[number].group].push(number);
        }
        let far = |&site: &usize| ends[sites[site].link][1 - sites[site].side];
        let of_flits = |group, name: &str, senders: Vec<usize>| {
            let rates = senders.iter().map(|&site| 1.0 / sites[site].params.flit_time().as_us());
            Counter { group, name: name.to_owned(), capacity: Some(rates.sum()), sites: senders }
        };
        let (name, all) = ("CRC errors".to_owned(), (0..sites.len()).collect());
        let mut counters = vec![Counter { group: FABRIC, name, sites: all, capacity: None }];
        let has_each_link = links <= FEW_LINKS;
        for (group, own) in members.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
            counters.push(of_flits(group, "all out", own.clone()));
            counters.push(of_flits(group, "all in", own.iter().map(far).collect()));
            for &site in own.iter().filter(|_| has_each_link) {
                counters.push(of_flits(
                    group,
                    &format!("{} out", layout.sites[site].name),
                    vec![site],
                ));
            }
        }
        let most_samples = (SAMPLES / counters.len()).clamp(FEWEST_EACH, MOST_EACH);
        let (samples, period) = (Vec::new(), FIRST_PERIOD);
        Self { counters, samples, most_samples, window, period, has_each_link }
    }

    fn time_of(&self, sample: usize) -> Time {
        self.window.start + self.period * sample as u64
    }

    /// When the next sample is due. The last is at the window's end.
    pub(super) fn due(&self) -> Time {
        match self.samples.len().checked_sub(1) {
            None => self.window.start,
            Some(last) if self.time_of(last) >= self.window.end => Time::NEVER,
            Some(last) => self.time_of(last + 1).min(self.window.end),
        }
    }

    /// Takes a sample if one is due.
    pub(super) fn catch_up(&mut self, fabric: &Fabric) {
        if fabric.now() < self.due() {
            return;
        }
        self.sample(fabric);
        // The latest must be among those that stay.
        if self.samples.len() > self.most_samples && self.samples.len() % 2 == 1 {
            self.samples = std::mem::take(&mut self.samples).into_iter().step_by(2).collect();
            self.period = self.period * 2;
        }
    }

    fn sample(&mut self, fabric: &Fabric) {
        let on_gpus = fabric.gpus().flat_map(|gpu| gpu.links());
        let ends: Vec<&LinkLayer> =
            on_gpus.chain(fabric.switches().flat_map(|switch| switch.links())).collect();
        let totals = self.counters.iter().enumerate().map(|(number, counter)| {
            let count = |&site: &usize| match counter.capacity {
                Some(_) => ends[site].flits_started(fabric.now()),
                None => ends[site].counters().crc_errors,
            };
            // An idle slot among those that are taken ahead is subtracted like a flit, for a while.
            let before = self.samples.last().map_or(0, |last| last[number]);
            counter.sites.iter().map(count).sum::<u64>().max(before)
        });
        self.samples.push(totals.collect());
    }

    /// Writes each counter's mean in each period, where that changes.
    pub(super) fn finish(&mut self, trace: &mut Trace, fabric: &Fabric) {
        let end = fabric.now().min(self.window.end);
        let Some(last) = self.samples.len().checked_sub(1) else { return };
        let mut times: Vec<_> = (0..=last).map(|sample| self.time_of(sample).min(end)).collect();
        if times[last] < end {
            // A sliver would hold too few flits for a mean, so it joins the period before.
            if last > 0 && (end - times[last]) * 2 < self.period {
                self.samples.pop();
                times.pop();
            }
            self.sample(fabric);
            times.push(end);
        }
        for (number, counter) in self.counters.iter().enumerate() {
            let name = (counter.name.as_str(), counter.capacity.map_or("per us", |_| "%"));
            // A counter of errors is left out until there is one.
            let mut shown = counter.capacity.is_none().then_some(0.0);
            for (span, totals) in times.windows(2).zip(self.samples.windows(2)) {
                let rate =
                    (totals[1][number] - totals[0][number]) as f64 / (span[1] - span[0]).as_us();
                let value = match counter.capacity {
                    // A period that is no whole number of slots may see one more start.
                    Some(capacity) => (rate / capacity * 1e3).round().min(1e3) / 10.0,
                    None => (rate * 1e6).round() / 1e6,
                };
                if shown.replace(value) != Some(value) {
                    trace.count(counter.group, name, span[0], value);
                }
            }
            if shown.is_some_and(|value| value > 0.0) {
                trace.count(counter.group, name, end, 0.0);
            }
        }
    }
}
