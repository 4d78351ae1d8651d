//! Means, with confidence intervals from Student's t distribution.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

use crate::cli::page::Estimate;

const CONFIDENCE: f64 = 0.95;

/// Samples so far, by Welford's method: equal samples give exactly their value and no spread.
#[derive(Clone, Copy, Default)]
pub(super) struct Samples {
    count: u32,
    mean: f64,
    squares: f64,
}

impl Samples {
    pub(super) fn add(&mut self, sample: f64) {
        self.count += 1;
        let off = sample - self.mean;
        self.mean += off / f64::from(self.count);
        self.squares += off * (sample - self.mean);
    }
}

/// Makes estimates, and keeps each quantile that it has worked out.
#[derive(Default)]
pub(super) struct Estimator(BTreeMap<u32, f64>);

impl Estimator {
    pub(super) fn estimate(&mut self, samples: Samples) -> Option<Estimate> {
        let freedom = samples.count.checked_sub(1)?;
        let half_width = (freedom > 0).then(|| {
            let variance = samples.squares / f64::from(freedom);
            let t = *self.0.entry(freedom).or_insert_with(|| quantile(freedom));
            t * (variance / f64::from(samples.count)).sqrt()
        });
        Some(Estimate { mean: samples.mean, half_width })
    }
}

/// The t that is exceeded in magnitude with probability `1 - CONFIDENCE`.
fn quantile(freedom: u32) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = (low + high) / 2.0;
        *(if within(middle, freedom) < CONFIDENCE { &mut low } else { &mut high }) = middle;
    }
    f64::from(freedom).sqrt() * libm::tan(low)
}

/// The probability that |t| is below `sqrt(freedom) * tan(angle)`, which is a finite series.
fn within(angle: f64, freedom: u32) -> f64 {
    let (sine, cosine) = libm::sincos(angle);
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cosine } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2).map(f64::from) {
        sum += term;
        term *= cosine * cosine * (power + 1.0) / (power + 2.0);
    }
    if is_odd { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_those_of_the_tables() {
        let table = [
            (1, 12.706),
            (2, 4.303),
            (3, 3.182),
            (4, 2.776),
            (9, 2.262),
            (30, 2.042),
            (9999, 1.960),
        ];
        for (freedom, t) in table {
            assert!((quantile(freedom) - t).abs() < 5e-4, "{freedom}: {}", quantile(freedom));
        }
    }

    #[test]
    fn equal_samples_have_no_spread_and_one_has_no_interval() {
        let (mut samples, mut estimator) = (Samples::default(), Estimator::default());
        assert!(estimator.estimate(samples).is_none());
        for half_width in [None, Some(0.0), Some(0.0)] {
            samples.add(0.1);
            let estimate = estimator.estimate(samples).unwrap();
            assert_eq!((estimate.mean, estimate.half_width), (0.1, half_width));
        }
    }
}
