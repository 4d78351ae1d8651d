//! DCQCN's rate machine for one flow. It is passive: its timers are caught up with when it is asked.

use nvlsim_rtl_model::{Rate, Time};

/// The parameters of DCQCN, the congestion control of RoCEv2.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dcqcn {
    /// The rate at which a flow starts, and its highest.
    pub line_rate: Rate,
    /// Its lowest.
    pub min_rate: Rate,
    /// The least time between a receiver's notifications to one sender.
    pub cnp_interval: Time,
    /// The weight of the latest news in alpha, the estimate of congestion.
    pub gain: f64,
    /// Alpha decays whenever this passes with no notification.
    pub alpha_timer: Time,
    /// The rate rises whenever this passes with no notification...
    pub rate_timer: Time,
    /// ...and whenever this many bytes are sent.
    pub byte_counter: u64,
    /// The rises of either kind that only go back towards the target.
    pub fast_recovery: u32,
    /// What a later rise adds to the target.
    pub additive_increase: Rate,
    /// What it adds once both kinds are past fast recovery.
    pub hyper_increase: Rate,
    /// Whether every cut lowers the target, or only the first after the timer has raised the rate.
    pub clamps_target: bool,
}

impl Dcqcn {
    /// Flows that never leave `line_rate`, until the other fields are set.
    pub fn new(line_rate: Rate) -> Self {
        let second = Time::from_us(1_000_000);
        Self {
            line_rate,
            min_rate: line_rate,
            cnp_interval: Time::ZERO,
            gain: 0.0,
            alpha_timer: second,
            rate_timer: second,
            byte_counter: u64::MAX,
            fast_recovery: 0,
            additive_increase: line_rate,
            hyper_increase: line_rate,
            clamps_target: false,
        }
    }
}

/// A flow that has been notified. Rates are in bits per second.
#[derive(Debug)]
pub(super) struct Limiter {
    rate: u64,
    target: u64,
    alpha: f64,
    alpha_due: Time,
    pub(super) rise_due: Time,
    bytes: u64,
    /// The rises since the last cut, by the timer and by the byte counter.
    timed: u32,
    counted: u32,
}

impl Limiter {
    pub(super) fn new(params: &Dcqcn) -> Self {
        let line = params.line_rate.as_bits_per_second();
        Self {
            rate: line,
            target: line,
            alpha: 1.0,
            alpha_due: Time::NEVER,
            rise_due: Time::NEVER,
            bytes: 0,
            timed: 0,
            counted: 0,
        }
    }

    pub(super) fn rate(&mut self, now: Time, params: &Dcqcn) -> Rate {
        while self.rise_due <= now {
            self.timed += 1;
            self.rise(params);
            let has_recovered = self.rate == params.line_rate.as_bits_per_second();
            self.rise_due =
                if has_recovered { Time::NEVER } else { self.rise_due + params.rate_timer };
        }
        Rate::from_bits_per_second(self.rate)
    }

    /// Takes a congestion notification.
    pub(super) fn cut(&mut self, now: Time, params: &Dcqcn) {
        self.rate(now, params);
        if self.alpha_due <= now {
            let periods = (now - self.alpha_due).as_fs() / params.alpha_timer.as_fs() + 1;
            self.alpha *= power(1.0 - params.gain, periods);
        }
        if params.clamps_target || self.timed > 0 {
            self.target = self.rate;
        }
        let rate = (self.rate as f64 * (1.0 - self.alpha / 2.0)) as u64;
        self.rate = rate.max(params.min_rate.as_bits_per_second());
        self.alpha += params.gain * (1.0 - self.alpha);
        (self.alpha_due, self.rise_due) = (now + params.alpha_timer, now + params.rate_timer);
        (self.bytes, self.timed, self.counted) = (0, 0, 0);
    }

    /// Counts `bytes` as sent, and returns how long they take at its rate.
    pub(super) fn send(&mut self, now: Time, bytes: u64, params: &Dcqcn) -> Time {
        let time = self.rate(now, params).time_for(bytes);
        self.bytes += bytes;
        while self.bytes >= params.byte_counter {
            self.bytes -= params.byte_counter;
            self.counted = self.counted.saturating_add(1);
            self.rise(params);
        }
        time
    }

    fn rise(&mut self, params: &Dcqcn) {
        let step = match [self.timed, self.counted].map(|rises| rises > params.fast_recovery) {
            [false, false] => 0,
            [true, true] => params.hyper_increase.as_bits_per_second(),
            _ => params.additive_increase.as_bits_per_second(),
        };
        self.target = (self.target + step).min(params.line_rate.as_bits_per_second());
        self.rate = (self.rate + self.target).div_ceil(2);
    }
}

/// By squaring, since the system's `powi` may differ between hosts.
fn power(base: f64, exponent: u64) -> f64 {
    let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
    bits.fold(1.0, |all, bit| all * all * if exponent >> bit & 1 == 1 { base } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARAMS: Dcqcn = Dcqcn {
        line_rate: Rate::from_bits_per_second(6400),
        min_rate: Rate::from_bits_per_second(500),
        cnp_interval: Time::ZERO,
        gain: 0.5,
        alpha_timer: Time::from_us(4),
        rate_timer: Time::from_us(10),
        byte_counter: 1000,
        fast_recovery: 2,
        additive_increase: Rate::from_bits_per_second(40),
        hyper_increase: Rate::from_bits_per_second(400),
        clamps_target: true,
    };

    fn after_cuts(params: &Dcqcn, times: &[u64]) -> Limiter {
        let mut limiter = Limiter::new(params);
        times.iter().for_each(|&time| limiter.cut(Time::from_us(time), params));
        limiter
    }

    fn rates<const N: usize>(limiter: &mut Limiter, params: &Dcqcn, times: [u64; N]) -> [u64; N] {
        times.map(|time| limiter.rate(Time::from_us(time), params).as_bits_per_second())
    }

    #[test]
    fn cuts_halve_the_rate_down_to_its_floor_and_are_milder_after_a_quiet_time() {
        let rate = |times: &[u64]| after_cuts(&PARAMS, times).rate;
        assert_eq!([rate(&[]), rate(&[0]), rate(&[0, 1]), rate(&[0; 4])], [6400, 3200, 1600, 500]);
        // Alpha halves at 4 and 8, and the cut then takes it to 5/8.
        assert_eq!([rate(&[0, 4]), rate(&[0, 9]), rate(&[0, 9, 9])], [2400, 2800, 1925]);
    }

    #[test]
    fn the_rate_recovers_fast_then_additively_then_hyperactively() {
        let mut limiter = after_cuts(&PARAMS, &[0, 0]);
        assert_eq!(rates(&mut limiter, &PARAMS, [9, 10, 20, 30]), [1600, 2400, 2800, 3020]);
        let targets = [0; 3].map(|_| {
            limiter.send(Time::from_us(30), 1000, &PARAMS);
            limiter.target
        });
        assert_eq!(targets, [3280, 3320, 3720]);
        assert_eq!(rates(&mut limiter, &PARAMS, [3_000_000_000]), [6400]);
    }

    #[test]
    fn an_unclamped_target_outlasts_a_run_of_cuts() {
        let params = Dcqcn { clamps_target: false, ..PARAMS };
        assert_eq!(rates(&mut after_cuts(&params, &[0, 0]), &params, [10]), [4000]);
        assert_eq!(after_cuts(&params, &[0, 0, 10]).target, 4000);
    }
}
