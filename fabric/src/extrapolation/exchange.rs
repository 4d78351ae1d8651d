//! An exchange on an otherwise empty fabric.
//!
//! A large one runs in bursts. A dispatch or a combine of many rounds is also shrunk to some rounds
//! and to twice as many, and the rest follow in a straight line.

use std::ops::ControlFlow;

use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::Sizes;

use super::Grain;
use super::sampling::SINGLE_PACKETS;
use crate::live::Live;
use crate::outside::roce::Tally;
use crate::reason::Usage;
use crate::{Config, Exchange, Fabric, Metric, Report, Status, Transfer};

/// The full rounds of the longest message in the two runs. The first ten or so are slower than the
/// rest, until the channels have drifted apart.
const ROUNDS: [u64; 2] = [12, 24];

impl Exchange {
    /// Runs it on the machine of `config`, whose workload it is part of.
    pub(crate) fn run_alone(
        &self,
        config: &Config,
        mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
    ) -> (Report, Usage) {
        let whole = Transfer::Exchange(self.clone());
        let grain = Grain::choose(config, &[&whole]);
        let (mut reports, mut usages) = (Vec::new(), Vec::new());
        let samples = self.samples(config).unwrap_or_else(|| vec![(whole.clone(), 1.0)]);
        for (transfer, weight) in &samples {
            let (report, usage) = run(config, transfer, grain, &mut monitor);
            if report.status != Status::Ok || (samples.len() == 1 && !grain.has_bursts()) {
                return (report, usage);
            }
            reports.push((report, *weight));
            usages.push((usage, *weight));
        }
        let total = |of: &dyn Fn(&Report) -> f64| -> f64 {
            reports.iter().map(|(report, weight)| weight * of(report)).sum::<f64>().max(0.0)
        };
        let metric = |name| total(&|report| report.number(name).unwrap_or(0.0));
        let mut report = reports[reports.len() - 1].0.clone();
        for (place, (path, count)) in report.counters.iter_mut().enumerate() {
            if let Some(scale) = grain.scale_of(path) {
                *count = (scale * total(&|it| it.counters[place].1 as f64)).round() as u64;
            }
        }
        let (time, packets) = (metric("time_us"), metric("packets") * grain.scales().1);
        report.set_metric("time_us", Metric::Number(time));
        report.set_metric("packets", (packets.round() as u64).into());
        report.set_metric("extrapolated", Metric::Flag(true));
        let tally = Tally::read(|name| Some(metric(name)));
        tally.replace_in(&mut report);
        report.messages.extend(tally.caveat());
        report.messages.extend(grain.warnings(config, &[&whole]));
        let usage = Usage::extrapolated(&usages, &config.hardware, time, grain.scales());
        usage.explain(config, &mut report);
        (report, usage)
    }

    /// The smaller exchanges that stand for it, if that saves work, each with its weight.
    fn samples(&self, config: &Config) -> Option<Vec<(Transfer, f64)>> {
        let ((round, token), sizes) = (self.schedule.round_bytes()?, &self.schedule.sizes);
        let (longest, [fewer, more]) = (sizes.longest(), ROUNDS);
        let all = longest / round;
        if all <= fewer + more + 1
            || self.packets() <= SINGLE_PACKETS
            || config.exact_because().is_some()
        {
            return None;
        }
        // Whole rounds are left out, so that the last one stays as short as it is.
        let shrunk = |rounds: u64| {
            let kept = u128::from(longest - (all - rounds) * round);
            let shrink = |&bytes: &u64| {
                let bytes = (u128::from(bytes) * kept / u128::from(longest)) as u64;
                (bytes + token / 2) / token * token
            };
            let mut sample = self.clone();
            sample.schedule.sizes = Sizes::new(sizes.bytes().iter().map(shrink).collect());
            Transfer::Exchange(sample)
        };
        let beyond = (all - more) as f64 / (more - fewer) as f64;
        Some(vec![(shrunk(fewer), -beyond), (shrunk(more), 1.0 + beyond)])
    }
}

fn run(
    config: &Config,
    transfer: &Transfer,
    grain: Grain,
    mut monitor: impl FnMut(&mut Fabric) -> ControlFlow<()>,
) -> (Report, Usage) {
    let mut live = Live::new(config, &[transfer], grain);
    live.launch(0, transfer, Time::ZERO);
    let (mut report, time) = match live.run_until(Time::NEVER, &mut monitor) {
        Ok(ended) => (live.finish(ended[0].1, monitor), ended[0].1),
        Err(ending) => (live.fabric().report(ending.status, ending.messages), Time::ZERO),
    };
    report.set_metric("time_us", Metric::Number(time.as_us()));
    let usage = Usage::new(live.fabric(), report.status);
    (report, usage)
}
