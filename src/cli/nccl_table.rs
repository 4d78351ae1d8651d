//! The table that nccl-tests prints, column for column, so that its readers can read ours.

use std::io::{self, Write};

use nvlsim::{Metric, Report, Status};
use nvlsim_fabric::{Collective, Config, Workload};

const HEADINGS: &str = "\
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)";

/// Prints rows as they come, and remembers what the footer needs.
pub(super) struct Table {
    bounds: (u64, u64),
    step: String,
    bus_bandwidths: Vec<f64>,
    wrong: f64,
    checked: f64,
    failed: bool,
    /// Each stretch of rows with one algorithm: its name, and its first and last size.
    algorithms: Vec<(&'static str, u64, u64)>,
    /// The highest bus bandwidth, with the wire's rate and the bottleneck there.
    peak: Option<(f64, f64, Metric)>,
}

/// As many of two decimals as fit the width, or else exponent form.
fn fit(value: f64, width: usize) -> String {
    let mut forms = [2, 1, 0].into_iter().map(|decimals| format!("{value:width$.decimals$}"));
    forms
        .find(|form| form.len() <= width)
        .unwrap_or_else(|| format!("{value:width$.precision$e}", precision = width - 5))
}

impl Table {
    pub(super) fn new(bounds: (u64, u64), step: String) -> Self {
        let (bus_bandwidths, algorithms) = (Vec::new(), Vec::new());
        Self {
            bounds,
            step,
            bus_bandwidths,
            wrong: 0.0,
            checked: 0.0,
            failed: false,
            algorithms,
            peak: None,
        }
    }

    fn header(
        &self,
        out: &mut impl Write,
        config: &Config,
        collective: &Collective,
    ) -> io::Result<()> {
        let (ranks, (smallest, largest)) = (collective.operation().ranks(), self.bounds);
        let system = config.system().unwrap_or_default();
        let system = system.escape_debug();
        writeln!(out, "# nvlsim {}: a simulation of {system}", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "# Collective test starting: all_reduce_perf")?;
        writeln!(
            out,
            "# nThread 1 nGpus {ranks} minBytes {smallest} maxBytes {largest} step: {} warmup iters: 0 iters: 1 agg iters: 1 validation: {} graph: 0",
            self.step,
            u8::from(config.is_checked()),
        )?;
        writeln!(out, "#\n# Using devices")?;
        for rank in 0..ranks {
            writeln!(out, "#  Rank {rank:2} Group  0 on {system} device {rank:2} gpu{rank}")?;
        }
        writeln!(out, "#\n{HEADINGS}")
    }

    pub(super) fn row(
        &mut self,
        out: &mut impl Write,
        config: &Config,
        report: &Report,
    ) -> io::Result<()> {
        let Workload::Collective(collective) = config.workload().main() else { return Ok(()) };
        if self.algorithms.is_empty() {
            self.header(out, config, collective)?;
        }
        let (bytes, element) =
            (collective.operation().bytes, collective.operation().reduction.element);
        match self.algorithms.last_mut() {
            Some((name, _, last))
                if *name == collective.schedule.algorithm.name() && *last <= bytes =>
            {
                *last = bytes
            }
            _ => self.algorithms.push((collective.schedule.algorithm.name(), bytes, bytes)),
        }
        self.failed |= report.status != Status::Ok;
        if !matches!(report.status, Status::Ok | Status::Mismatch) {
            return writeln!(out, "# {bytes:10}  did not finish: {}", report.status.name());
        }

        let [time, algbw, busbw, wire, wrong, checked] =
            ["time_us", "algbw_gbs", "busbw_gbs", "wire_gbs", "wrong", "checked"]
                .map(|name| report.number(name).unwrap_or(0.0));
        self.bus_bandwidths.push(busbw);
        self.wrong += wrong;
        self.checked += checked;
        if self.peak.is_none_or(|(highest, ..)| busbw > highest) {
            self.peak = report.metric("bottleneck").map(|bottleneck| (busbw, wire, bottleneck));
        }
        let wrong = if config.is_checked() { wrong.to_string() } else { "N/A".to_owned() };
        let result = format!("{}  {}  {}  {wrong:>6}", fit(time, 7), fit(algbw, 6), fit(busbw, 6));
        let count = bytes / element.bytes() as u64;
        writeln!(
            out,
            "{bytes:12}  {count:12}  {:>8}  {:>6}  {:6}  {result}  {result}",
            element.name(),
            collective.operation().reduction.op.name(),
            -1
        )
    }

    pub(super) fn footer(&self, out: &mut impl Write) -> io::Result<()> {
        let mean =
            self.bus_bandwidths.iter().sum::<f64>() / self.bus_bandwidths.len().max(1) as f64;
        writeln!(
            out,
            "# Out of bounds values : {} {}",
            self.wrong,
            if self.failed { "FAILED" } else { "OK" }
        )?;
        writeln!(out, "# Avg bus bandwidth    : {:.3}", mean + 0.0)?;
        writeln!(out, "# Elements checked     : {}", self.checked)?;
        let stretches = self
            .algorithms
            .iter()
            .map(|(name, first, last)| format!("{name} from {first} to {last} B"));
        writeln!(out, "# Algorithm            : {}", stretches.collect::<Vec<_>>().join(", "))?;
        if let Some((busbw, wire, bottleneck)) = self.peak {
            writeln!(
                out,
                "# Peak bus bandwidth   : {busbw:.2}, with {wire:.2} GB/s on the wire; limited by {bottleneck}"
            )?;
        }
        writeln!(out, "#\n# Collective test concluded: all_reduce_perf")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_shed_decimals_to_fit() {
        let shown = [13.666, 12_345.67, 123_456.7, 123_456_789.0].map(|value| fit(value, 7));
        assert_eq!(shown, ["  13.67", "12345.7", " 123457", " 1.23e8"]);
    }
}
