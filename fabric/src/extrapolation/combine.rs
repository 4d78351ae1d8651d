//! The report of a whole collective, from those of the runs that stand for it.

use nvlsim_rtl_model::Time;

use super::Extrapolation;
use crate::metrics::number;
use crate::occupancy::sram;
use crate::outside::roce::Tally;
use crate::reason::Usage;
use crate::{Metric, Report, Status, Transfer, Workload};

impl Extrapolation {
    /// Adds up `reports` and `usages` by their weights, for a collective of `time_us`.
    /// What cannot be added comes from the last.
    pub(super) fn combine(
        &self,
        reports: Vec<(Report, f64)>,
        usages: &[(Usage, f64)],
        time_us: f64,
    ) -> (Report, Usage) {
        let total = |of: &dyn Fn(&Report) -> f64| -> f64 {
            reports.iter().map(|(report, weight)| weight * of(report)).sum::<f64>().max(0.0)
        };
        let metric = |report: &Report, name| report.number(name).unwrap_or(0.0);
        let mut whole = reports[reports.len() - 1].0.clone();
        for (place, (path, count)) in whole.counters.iter_mut().enumerate() {
            if let Some(scale) = self.bursts.scale_of(path) {
                *count = (scale * total(&|report| report.counters[place].1 as f64)).round() as u64;
            }
        }
        let hardware = &self.whole.hardware;
        whole.links.iter_mut().for_each(|link| link.flit_bytes = hardware.link.flit_bytes);
        let parts = sram(hardware);
        whole.set_metric(
            "switch_sram_bytes",
            parts.iter().map(|(_, bytes)| bytes).sum::<u64>().into(),
        );
        parts.into_iter().for_each(|(name, bytes)| whole.set_metric(name, bytes.into()));

        let time = Time::from_fs((time_us * 1e9) as u64).as_us();
        let packets = total(&|report| metric(report, "packets")) * self.bursts.packets_per_record;
        whole.set_metric("extrapolated", Metric::Flag(true));
        whole.set_metric("time_us", Metric::Number(time));
        whole.set_metric("packets", (packets.round() as u64).into());
        let tally = Tally::read(|name| Some(total(&|report| metric(report, name))));
        tally.replace_in(&mut whole);
        whole.messages.extend(tally.caveat());
        let scales = self.bursts.scales();
        let usage = Usage::extrapolated(usages, hardware, time, scales);
        usage.explain(&self.whole, &mut whole);
        if let (Workload::Collective(collective), Status::Ok) = (&self.whole.workload, whole.status)
        {
            let operation = collective.operation();
            let warn = |what| {
                format!(
                    "the collective of {} bytes is extrapolated from bursts of packets, which \
                     {what}; --exact simulates every packet",
                    operation.bytes
                )
            };
            let transfer = Transfer::Collective(collective.clone());
            whole.messages.extend(self.bursts.caveats(&self.whole, &[&transfer]).iter().map(warn));
            let algbw = operation.bytes as f64 / time / 1e3;
            let wire = total(&|report| metric(report, "wire_gbs") * metric(report, "time_us"));
            whole.set_metric("algbw_gbs", number(algbw));
            whole.set_metric(
                "busbw_gbs",
                number(algbw * operation.kind.bus_factor(operation.ranks())),
            );
            whole.set_metric("wire_gbs", number(wire / time));
        }
        (whole, usage)
    }
}
