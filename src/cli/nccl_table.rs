//! The table that nccl-tests prints, column for column, so that its readers can read ours.

use std::io::{self, Write};

use nvlsim::{Metric, Report, Status};
use nvlsim_fabric::{Config, Workload};
use nvlsim_traffic::collective::{Algorithm, Kind, Operation, Protocol, Schedule};

use super::summary::Largest;

const HEADINGS: &str = "\
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)";

/// Prints rows as they come, and remembers what the footer needs.
#[derive(Default)]
pub(super) struct Table {
    bounds: (u64, u64),
    step: String,
    /// The program of nccl-tests that it stands for, once the header is out.
    test_name: Option<&'static str>,
    bus_bandwidths: Vec<f64>,
    wrong: f64,
    checked: f64,
    has_mismatch: bool,
    is_incomplete: bool,
    /// Whether the latest row was extrapolated.
    is_extrapolating: bool,
    series: Vec<Series>,
    /// The highest bus bandwidth, with the wire's rate and the bottleneck there.
    peak: Option<(f64, f64, Metric)>,
    largest: Largest,
}

/// The rows of one type, operation and root.
struct Series {
    name: String,
    methods: Stretches<(Algorithm, Protocol)>,
    extrapolated: Stretches<bool>,
}

/// Each stretch of rows that have the same value, with its first and last size.
struct Stretches<T>(Vec<(T, u64, u64)>);

impl<T: PartialEq> Stretches<T> {
    fn add(&mut self, value: T, size: u64) {
        match self.0.last_mut() {
            Some((known, _, last)) if *known == value => *last = size,
            _ => self.0.push((value, size, size)),
        }
    }

    /// Those to which `name` gives a name, in words.
    fn in_words(&self, name: impl Fn(&T) -> Option<String>) -> String {
        let words = |(value, first, last): &(T, u64, u64)| match name(value)? {
            name if first == last => Some(format!("{name} at {first} B")),
            name => Some(format!("{name} from {first} to {last} B")),
        };
        let all: Vec<_> = self.0.iter().filter_map(words).collect();
        if all.is_empty() { "none".to_owned() } else { all.join(", ") }
    }
}

/// The columns `type`, `redop` and `root`.
fn identity(operation: &Operation) -> (&'static str, &'static str, i32) {
    let kind = operation.kind;
    let op = if kind.reduces() || kind == Kind::SendRecv { operation.op_name() } else { "none" };
    (
        operation.reduction.element.name(),
        op,
        if kind.has_root() { operation.root.into() } else { -1 },
    )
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
        Self { bounds, step, ..Self::default() }
    }

    fn header(
        &self,
        out: &mut impl Write,
        config: &Config,
        operation: &Operation,
    ) -> io::Result<()> {
        let (ranks, (smallest, largest)) = (operation.ranks(), self.bounds);
        let system = config.system().unwrap_or_else(|| "custom".to_owned());
        let system = system.escape_debug();
        writeln!(out, "# nvlsim {}: a simulation of {system}", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "# Collective test starting: {}", operation.kind.test_name())?;
        writeln!(
            out,
            "# nThread 1 nGpus {ranks} minBytes {smallest} maxBytes {largest} step: {} warmup iters: 0 iters: 1 agg iters: 1 validation: {} graph: 0",
            self.step,
            u8::from(config.is_checked()),
        )?;
        // Readers count these lines to learn the ranks, so none is left out however many there are.
        writeln!(out, "#\n# Using devices")?;
        for (rank, gpu) in operation.gpus.iter().enumerate() {
            writeln!(
                out,
                "#  Rank {rank:2} Group  0 Pid      0 on nvlsim device {gpu:2} [0x00] {system}"
            )?;
        }
        writeln!(out, "#\n{HEADINGS}")
    }

    /// Notes how a row was made, for the footer.
    fn record(&mut self, schedule: &Schedule, is_extrapolated: bool) {
        let name = match identity(&schedule.operation) {
            (dtype, op, -1) => format!("{dtype} {op}"),
            (dtype, op, root) => format!("{dtype} {op} root {root}"),
        };
        let mut series = self.series.pop_if(|series| series.name == name).unwrap_or(Series {
            name,
            methods: Stretches(Vec::new()),
            extrapolated: Stretches(Vec::new()),
        });
        series.methods.add((schedule.algorithm, schedule.protocol), schedule.operation.bytes);
        series.extrapolated.add(is_extrapolated, schedule.operation.bytes);
        self.series.push(series);
    }

    pub(super) fn row(
        &mut self,
        out: &mut impl Write,
        config: &Config,
        report: &Report,
    ) -> io::Result<()> {
        let Workload::Collective(collective) = config.workload().main() else { return Ok(()) };
        let (operation, bytes) = (collective.operation(), collective.operation().bytes);
        if self.test_name.replace(operation.kind.test_name()).is_none() {
            self.header(out, config, operation)?;
        }
        let is_extrapolated = report.metric("extrapolated") == Some(Metric::Flag(true));
        self.record(&collective.schedule, is_extrapolated);
        match (std::mem::replace(&mut self.is_extrapolating, is_extrapolated), is_extrapolated) {
            (false, true) => {
                writeln!(out, "# Extrapolated from here on; --exact simulates every packet")?
            }
            (true, false) => writeln!(out, "# Exact from here on")?,
            _ => {}
        }
        self.largest.consider(report)?;
        self.has_mismatch |= report.status == Status::Mismatch;
        if !matches!(report.status, Status::Ok | Status::Mismatch) {
            self.is_incomplete = true;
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
        let speed = format!("{}  {}  {}", fit(time, 7), fit(algbw, 6), fit(busbw, 6));
        // nccl-tests does not check these two in place.
        let in_place = match operation.kind {
            Kind::AllToAll | Kind::SendRecv => "N/A",
            _ => &wrong,
        };
        let count = operation.block_bytes() / operation.reduction.element.bytes() as u64;
        let (dtype, op, root) = identity(operation);
        writeln!(
            out,
            "{bytes:12}  {count:12}  {dtype:>8}  {op:>6}  {root:6}  {speed}  {wrong:>6}  {speed}  {in_place:>6}"
        )
    }

    /// A line of the footer, or one for each series if they differ.
    fn by_series(
        &self,
        out: &mut impl Write,
        label: &str,
        text: impl Fn(&Series) -> String,
    ) -> io::Result<()> {
        let texts: Vec<_> = self.series.iter().map(text).collect();
        if texts.iter().all(|text| *text == texts[0]) {
            return texts
                .iter()
                .take(1)
                .try_for_each(|text| writeln!(out, "# {label:20} : {text}"));
        }
        let mut lines = self.series.iter().zip(&texts);
        lines.try_for_each(|(series, text)| writeln!(out, "# {label:20} : {}: {text}", series.name))
    }

    pub(super) fn footer(&self, out: &mut impl Write) -> io::Result<()> {
        let Some(test_name) = self.test_name else { return Ok(()) };
        let verdict = match (self.has_mismatch, self.is_incomplete) {
            (true, _) => "FAILED",
            (false, true) => "INCOMPLETE (not every size finished)",
            (false, false) => "OK",
        };
        let mean = match self.bus_bandwidths.len() {
            0 => "N/A".to_owned(),
            rows => format!("{:.3}", self.bus_bandwidths.iter().sum::<f64>() / rows as f64),
        };
        writeln!(out, "# Out of bounds values : {} {verdict}", self.wrong)?;
        writeln!(out, "# Avg bus bandwidth    : {mean}")?;
        writeln!(out, "# Elements checked     : {}", self.checked)?;
        self.by_series(out, "Algorithm/protocol", |series| {
            series.methods.in_words(|(a, p)| Some(format!("{}/{}", a.name(), p.name())))
        })?;
        self.by_series(out, "Extrapolated", |series| {
            series.extrapolated.in_words(|&is| is.then(|| "times".to_owned()))
        })?;
        if let Some((busbw, wire, bottleneck)) = self.peak {
            writeln!(
                out,
                "# Peak bus bandwidth   : {busbw:.2}, with {wire:.2} GB/s on the wire; limited by {bottleneck}"
            )?;
        }
        writeln!(out, "#")?;
        self.largest.print(out)?;
        writeln!(out, "#\n# Collective test concluded: {test_name}")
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
