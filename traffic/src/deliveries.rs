//! Throughput and latency of the synthetic messages that arrive.

use std::ops::Range;

use hdrhistogram::Histogram;
use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::{Clock, Time};

use crate::Synthetic;

/// What has been measured of the messages that arrived after the warm-up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deliveries {
    /// The flits delivered during the measured cycles.
    pub flits: u64,
    /// The sum of the latencies, in cycles from creation to the last flit's arrival.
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
    /// The number of messages.
    pub fn messages(&self) -> u64 {
        self.latencies.len()
    }

    /// The latency that this fraction of the messages did not exceed, to three digits.
    pub fn latency_quantile(&self, fraction: f64) -> u64 {
        self.latencies.value_at_quantile(fraction)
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

/// Measures the messages that reach a board's GPUs.
pub(crate) struct Meter {
    /// Every message, warm-up included.
    pub(crate) received: u64,
    clock: Clock,
    measured: Range<Time>,
    deliveries: Deliveries,
    /// How often each of the usual latencies occurred. Counting here is quicker than the histogram.
    short_latencies: Box<[u64; 2048]>,
}

impl Meter {
    pub(crate) fn new(clock: Clock, traffic: Option<&Synthetic>) -> Self {
        let (start, cycles) =
            traffic.map_or((0, 0), |traffic| (traffic.warmup_cycles, traffic.cycles));
        let measured = clock.edge(start)..clock.edge(start + cycles);
        Self {
            received: 0,
            clock,
            measured,
            deliveries: Deliveries::default(),
            short_latencies: Box::new([0; 2048]),
        }
    }

    #[inline(always)]
    pub(crate) fn deliver(&mut self, now: Time, message: &Packet) {
        self.received += 1;
        if now < self.measured.start {
            return;
        }
        // A payload is released by the header after it, a cycle after its own last flit.
        let latency =
            self.clock.cycles_in(now - message.created()) - u64::from(message.flits() > 1);
        if now < self.measured.end {
            self.deliveries.flits += u64::from(message.flits());
        }
        match self.short_latencies.get_mut(latency as usize) {
            Some(count) => *count += 1,
            None => self.deliveries.record(latency, 1),
        }
    }

    pub(crate) fn deliveries(&self) -> Deliveries {
        let mut all = self.deliveries.clone();
        let counts = (0..).zip(self.short_latencies.iter()).filter(|&(_, &count)| count > 0);
        counts.for_each(|(latency, &count)| all.record(latency, count));
        all
    }
}
