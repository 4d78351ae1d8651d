//! How often a RoCE network paused, marked and notified.

use std::array::from_fn;
use std::ops::{Add, Sub};

use nvlsim_traffic::Gpu;

use crate::{Fabric, Metric, Report};

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally([u64; 3]);

impl Tally {
    const METRICS: [&str; 3] = ["pfc_pauses", "ecn_marks", "cnps"];

    /// That of `fabric` so far, if it has such a network.
    pub(crate) fn of(fabric: &Fabric) -> Option<Self> {
        fabric.config.hardware.roce()?;
        Some(Self([
            fabric.link_ends().filter_map(|(_, link)| link.pauses_sent()).sum(),
            fabric.switches().flat_map(|switch| switch.marks()).sum(),
            fabric.gpus().filter_map(Gpu::cnps_sent).sum(),
        ]))
    }

    /// From a figure for each of its metrics.
    pub(crate) fn read(figure: impl Fn(&'static str) -> Option<f64>) -> Self {
        Self(Self::METRICS.map(|name| figure(name).unwrap_or(0.0).round() as u64))
    }

    pub(crate) fn metrics(self) -> impl Iterator<Item = (&'static str, Metric)> {
        Self::METRICS.into_iter().zip(self.0.map(Metric::from))
    }

    /// The warning for an extrapolated run that it is the tally of.
    pub(crate) fn caveat(self) -> Option<String> {
        let Self([_, _, cnps]) = self;
        let warning = "DCQCN cut some flows' rates, and an extrapolated run can then be far from \
                       an exact one; --exact simulates every packet";
        (cnps > 0).then(|| warning.to_owned())
    }

    /// Replaces the one in `report`, if that has one.
    pub(crate) fn replace_in(self, report: &mut Report) {
        if report.metric(Self::METRICS[0]).is_some() {
            self.metrics().for_each(|(name, count)| report.set_metric(name, count));
        }
    }
}

impl Fabric {
    /// The ports whose headroom was too small, and which would have dropped packets.
    pub(crate) fn overflows(&self) -> Vec<String> {
        let ends = self.link_ends().take_while(|_| self.config.hardware.has_own_headroom());
        let overflows = ends.filter_map(|(end, link)| {
            let (time, vc) = link.overflow()?;
            Some(format!(
                "{end} would have dropped a packet of channel {vc} at {time}; raise `cluster.roce.headroom`, or leave it out"
            ))
        });
        overflows.collect()
    }
}

impl Add for Tally {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(from_fn(|it| self.0[it].saturating_add(other.0[it])))
    }
}

impl Sub for Tally {
    type Output = Self;
    fn sub(self, earlier: Self) -> Self {
        Self(from_fn(|it| self.0[it] - earlier.0[it]))
    }
}
