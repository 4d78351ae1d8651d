//! Throughput and latency of synthetic traffic: messages that arrive, and accesses that are answered.

use std::ops::Range;

use hdrhistogram::Histogram;
use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::{Clock, Time};

use crate::Synthetic;

/// What has been measured of the messages and accesses that ended after the warm-up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deliveries {
    /// The flits delivered during the measured cycles.
    pub flits: u64,
    /// The sum of the latencies, in cycles from creation to a message's last flit or to a response's effect.
    pub total_latency: u128,
    latencies: Histogram<u64>,
}

impl Default for Deliveries {
    fn default() -> Self {
        let latencies = Histogram::new(3).expect("three significant digits are within range");
        Self { flits: 0, total_latency: 0, latencies }
    }
}

impl Deliveries {
    /// The number of messages and accesses.
    pub fn messages(&self) -> u64 {
        self.latencies.len()
    }

    /// The latency that this fraction of them did not exceed, to three digits.
    pub fn latency_quantile(&self, fraction: f64) -> u64 {
        self.latencies.value_at_quantile(fraction)
    }

    /// Each latency that occurred, to three digits, with how often. The shortest is first.
    pub fn latencies(&self) -> impl Iterator<Item = (u64, u64)> {
        self.latencies.iter_recorded().map(|it| (it.value_iterated_to(), it.count_at_value()))
    }

    /// Adds other measurements.
    pub fn merge(&mut self, other: &Self) {
        self.flits += other.flits;
        self.total_latency += other.total_latency;
        self.latencies.add(&other.latencies).expect("the histogram grows to fit");
    }

    #[inline(never)]
    fn record(&mut self, latency: u64, count: u64) {
        self.total_latency += u128::from(latency) * u128::from(count);
        self.latencies.record_n(latency, count).expect("the histogram grows to fit");
    }
}

/// Measures the synthetic traffic that a board's GPUs complete.
pub(crate) struct Meter {
    /// Every message, warm-up included.
    pub(crate) received: u64,
    clock: Clock,
    /// Messages to addresses from here up belong to the background.
    background_from: u64,
    /// A packet of more flits than this is released a cycle after its last.
    longest_prompt: u16,
    /// The main workload's, and the background's.
    tallies: [Tally; 2],
}

struct Tally {
    measured: Range<Time>,
    deliveries: Deliveries,
    /// How often each of the usual latencies occurred. Counting here is quicker than the histogram.
    short_latencies: Box<[u64; 2048]>,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, now: Time, latency: u64, flits: u16) {
        if now < self.measured.start {
            return;
        }
        if now < self.measured.end {
            self.deliveries.flits += u64::from(flits);
        }
        match self.short_latencies.get_mut(latency as usize) {
            Some(count) => *count += 1,
            None => self.deliveries.record(latency, 1),
        }
    }
}

impl Meter {
    pub(crate) fn new(clock: Clock, streams: &[Synthetic], awaits_next_header: bool) -> Self {
        let of =
            |is_background| streams.iter().filter(move |it| it.cycles.is_none() == is_background);
        let tally = |is_background| {
            let (start, cycles) =
                of(is_background).next().map_or((0, None), |it| (it.warmup_cycles, it.cycles));
            let end = cycles.map_or(Time::NEVER, |cycles| clock.edge(start + cycles));
            Tally {
                measured: clock.edge(start)..end,
                deliveries: Deliveries::default(),
                short_latencies: Box::new([0; 2048]),
            }
        };
        let background_from = of(true).map(|stream| stream.base).min().unwrap_or(u64::MAX);
        let longest_prompt = if awaits_next_header { 1 } else { u16::MAX };
        Self {
            received: 0,
            clock,
            background_from,
            longest_prompt,
            tallies: [false, true].map(tally),
        }
    }

    #[inline(always)]
    pub(crate) fn deliver(&mut self, now: Time, message: &Packet) {
        self.received += 1;
        let latency = self.clock.cycles_in(now - message.created())
            - u64::from(message.flits() > self.longest_prompt);
        if message.address < self.background_from {
            self.tallies[0].add(now, latency, message.flits());
        } else {
            std::hint::cold_path();
            self.tallies[1].add(now, latency, message.flits());
        }
    }

    /// Counts an access whose response has taken effect.
    pub(crate) fn complete(&mut self, now: Time, created: Time, flits: u16, is_background: bool) {
        let latency = self.clock.cycles_in(now - created);
        self.tallies[usize::from(is_background)].add(now, latency, flits);
    }

    pub(crate) fn stop_background(&mut self, now: Time) {
        self.tallies[1].measured.end = self.tallies[1].measured.end.min(now);
    }

    pub(crate) fn background_end(&self) -> Time {
        self.tallies[1].measured.end
    }

    pub(crate) fn deliveries(&self, of_background: bool) -> Deliveries {
        let tally = &self.tallies[usize::from(of_background)];
        let mut all = tally.deliveries.clone();
        let counts = (0..).zip(tally.short_latencies.iter()).filter(|&(_, &count)| count > 0);
        counts.for_each(|(latency, &count)| all.record(latency, count));
        all
    }
}
