//! The model beside each measurement, and the targets that the errors must meet.

use nvlsim_fabric::Collective;

use crate::measured::{Timing, Transfer};
use crate::simulate::Metrics;

/// A measurement, and the run that stands for it.
pub(crate) struct Point<'a, T> {
    pub(crate) measured: &'a T,
    pub(crate) model: &'a Metrics,
}

impl Point<'_, Timing> {
    pub(crate) fn model_us(&self) -> f64 {
        self.model.number("time_us")
    }

    pub(crate) fn error_pct(&self) -> f64 {
        error_pct(self.model_us(), self.measured.time_us)
    }

    pub(crate) fn is_large(&self) -> bool {
        self.measured.size_bytes >= Collective::LARGE_BYTES
    }

    /// The measured bus bandwidth and the model's, in GB/s.
    pub(crate) fn bus_bandwidths(&self) -> [f64; 2] {
        let model = self.model.number("busbw_gbs");
        [model * self.model_us() / self.measured.time_us, model]
    }
}

impl Point<'_, Transfer> {
    pub(crate) fn model_value(&self) -> f64 {
        self.model.number(if self.measured.is_latency() { "latency_ns" } else { "bandwidth_gbs" })
    }

    pub(crate) fn error_pct(&self) -> f64 {
        error_pct(self.model_value(), self.measured.value)
    }
}

fn error_pct(model: f64, measured: f64) -> f64 {
    (model - measured) / measured * 100.0
}

/// The mean magnitude of some errors, if there are any.
pub(crate) fn mean(errors: &[f64]) -> Option<f64> {
    (!errors.is_empty())
        .then(|| errors.iter().map(|it| it.abs()).sum::<f64>() / errors.len() as f64)
}

/// The largest magnitude among some errors, if there are any.
fn worst(errors: &[f64]) -> Option<f64> {
    errors.iter().map(|it| it.abs()).max_by(f64::total_cmp)
}

/// A figure of merit, and the most that it may be.
pub(crate) struct Score {
    pub(crate) name: &'static str,
    pub(crate) points: usize,
    pub(crate) error_pct: f64,
    pub(crate) target_pct: f64,
}

impl Score {
    pub(crate) fn is_met(&self) -> bool {
        self.error_pct <= self.target_pct
    }
}

/// All that was compared.
pub(crate) struct Results<'a> {
    pub(crate) timings: Vec<Point<'a, Timing>>,
    pub(crate) transfers: Vec<Point<'a, Transfer>>,
}

impl Results<'_> {
    /// The scores that have any points.
    pub(crate) fn scores(&self) -> Vec<Score> {
        let timings = |outside: bool, only_large: bool| -> Vec<f64> {
            let points =
                self.timings.iter().filter(|it| it.measured.series.is_outside() == outside);
            let points = points.filter(|it| it.is_large() || !only_large);
            points.map(|it| it.error_pct()).collect()
        };
        let transfers = |latency: bool, host: bool| -> Vec<f64> {
            let points = self.transfers.iter().filter(|it| it.measured.is_latency() == latency);
            let points = points.filter(|it| it.measured.is_with_host() == host);
            points.map(|it| it.error_pct()).collect()
        };
        let score = |name, errors: Vec<f64>, of: fn(&[f64]) -> Option<f64>, target_pct| {
            Some(Score { name, points: errors.len(), error_pct: of(&errors)?, target_pct })
        };
        [
            score("Collectives, mean over all sizes", timings(false, false), mean, 7.0),
            score("Collectives, mean from 256 MiB up", timings(false, true), mean, 3.0),
            score("Beyond NVLink, mean over all sizes", timings(true, false), mean, 15.0),
            score("Beyond NVLink, mean from 256 MiB up", timings(true, true), mean, 8.0),
            score("Point-to-point bandwidth, mean", transfers(false, false), mean, 5.0),
            score("Host-to-GPU bandwidth, worst", transfers(false, true), worst, 5.0),
            score("Latency of loads over NVLink, worst", transfers(true, false), worst, 5.0),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_shares_of_the_measurement_and_do_not_cancel() {
        let errors = [error_pct(150.0, 100.0), error_pct(150.0, 200.0)];
        assert_eq!(
            (errors, mean(&errors), worst(&errors)),
            ([50.0, -25.0], Some(37.5), Some(50.0))
        );
        assert_eq!(mean(&[]), None);
    }
}
