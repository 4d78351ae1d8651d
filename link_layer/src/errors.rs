//! Where the random errors of one lane fall. Gaps are drawn whole, so clean bits cost nothing.

use nvlsim_rtl_model::{Geometric, Random};

use crate::ErrorModel;

/// One state of a Gilbert-Elliott chain.
#[derive(Clone, Copy, Debug)]
struct State {
    errors: Geometric,
    /// A stay lasts one bit more than a gap of this.
    stay: Geometric,
}

/// The flipped bits of one lane, independent or in bursts.
#[derive(Clone, Debug)]
pub(crate) struct BitErrors {
    random: Random,
    good: State,
    bad: State,
    /// The share of all bits that lie in bursts.
    bad_share: f64,
    /// Neither state flips a bit.
    silent: bool,
    in_burst: bool,
    /// The bits left in the present stay, or `u64::MAX` if it has no end.
    left: u64,
}

impl BitErrors {
    /// A lane in the steady state of `model`.
    pub(crate) fn new(model: &ErrorModel, random: Random) -> Self {
        let state = |ber, end| State { errors: Geometric::new(ber), stay: Geometric::new(end) };
        let (rate, mean_bits, burst_ber) = match model.bursts {
            Some(bursts) if bursts.rate > 0.0 => (bursts.rate, bursts.mean_bits, bursts.ber),
            _ => (0.0, 1.0, 0.0),
        };
        let mut errors = Self {
            random,
            good: state(model.ber, rate),
            bad: state(burst_ber, 1.0 / mean_bits),
            bad_share: rate / (rate + 1.0 / mean_bits),
            silent: model.ber == 0.0 && burst_ber == 0.0,
            in_burst: false,
            left: 0,
        };
        errors.forget();
        errors
    }

    /// The clean bits before the next flipped one, or `u64::MAX` if there is none.
    pub(crate) fn next_gap(&mut self) -> u64 {
        let mut gap = 0u64;
        loop {
            let (clean, flipped) = self.next_run();
            gap = gap.saturating_add(clean);
            if flipped || gap == u64::MAX {
                return gap;
            }
        }
    }

    /// One step of [`Self::next_gap`]: some clean bits, and whether a flipped bit follows them.
    pub(crate) fn next_run(&mut self) -> (u64, bool) {
        if self.silent {
            return (u64::MAX, false);
        }
        let gap = self.state().errors.gap(&mut self.random);
        let left = self.left;
        if left == u64::MAX {
            (gap, gap != u64::MAX)
        } else if gap < left {
            self.left -= gap + 1;
            (gap, true)
        } else {
            self.enter(!self.in_burst);
            (left, false)
        }
    }

    /// Draws the state afresh, as after a long time unobserved.
    pub(crate) fn forget(&mut self) {
        let in_burst = self.random.unit() <= self.bad_share;
        self.enter(in_burst);
    }

    fn state(&self) -> State {
        if self.in_burst { self.bad } else { self.good }
    }

    fn enter(&mut self, in_burst: bool) {
        self.in_burst = in_burst;
        self.left = self.state().stay.gap(&mut self.random).saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bursts;

    fn lane(ber: f64, bursts: Option<Bursts>) -> BitErrors {
        BitErrors::new(&ErrorModel { ber, bursts }, Random::new(1, "lane"))
    }

    fn gaps(mut errors: BitErrors) -> Vec<u64> {
        (0..200_000).map(|_| errors.next_gap()).collect()
    }

    #[test]
    fn the_mean_error_rate_weighs_both_states() {
        for (ber, bursts, expected) in [
            (1e-6, None, 1e-6),
            (1.0, None, 1.0),
            (0.0, Some(Bursts::new(1e-6, 20.0, 0.5)), 1e-5),
            (1e-5, Some(Bursts::new(1e-6, 20.0, 0.5)), 2e-5),
            (0.0, Some(Bursts::new(0.1, 10.0, 0.02)), 0.01),
        ] {
            let gaps = gaps(lane(ber, bursts));
            let rate = gaps.len() as f64 / gaps.iter().map(|gap| gap + 1).sum::<u64>() as f64;
            assert!((rate / expected - 1.0).abs() < 0.03, "{rate} against {expected}");
        }
    }

    #[test]
    fn bursts_have_their_mean_length() {
        let gaps = gaps(lane(0.0, Some(Bursts::new(1e-6, 12.0, 1.0))));
        let length = gaps.len() as f64 / gaps.iter().filter(|&&gap| gap > 0).count() as f64;
        assert!((length / 12.0 - 1.0).abs() < 0.03, "{length}");
    }

    #[test]
    fn a_lane_that_cannot_flip_never_does() {
        for bursts in [None, Some(Bursts::new(0.5, 2.0, 0.0)), Some(Bursts::new(0.0, 2.0, 1.0))] {
            assert_eq!(lane(0.0, bursts).next_gap(), u64::MAX);
        }
    }
}
