//! A run's measured times beside the model's, as text and as JSON.

use std::io::{self, Write};

use nvlsim::{Metric, Report, Status};
use nvlsim_fabric::Collective;
use nvlsim_import::nccl_tests::Row;
use serde::Serialize;

/// What one of the log's runs was taken to be.
#[derive(Serialize)]
pub(super) struct Reading {
    /// Its place in the log, from 1.
    pub(super) run: usize,
    pub(super) line: usize,
    pub(super) collective: &'static str,
    pub(super) gpus: u16,
    pub(super) system: String,
    /// Where those three come from.
    pub(super) inferred: String,
}

/// One size.
#[derive(Serialize)]
pub(super) struct Compared {
    pub(super) run: usize,
    pub(super) size_bytes: u64,
    pub(super) dtype: &'static str,
    pub(super) measured_us: f64,
    /// Missing if the model's run did not end well.
    pub(super) model_us: Option<f64>,
    pub(super) error_pct: Option<f64>,
    pub(super) measured_busbw_gbs: f64,
    pub(super) model_busbw_gbs: Option<f64>,
    pub(super) algorithm: String,
    pub(super) protocol: String,
    extrapolated: bool,
    #[serde(skip)]
    pub(super) status: Status,
    #[serde(skip)]
    pub(super) limit: &'static str,
    #[serde(skip)]
    pub(super) why: String,
}

impl Compared {
    /// `bus_factor` is the collective's ratio of bus bandwidth to size over time.
    pub(super) fn new(run: usize, row: &Row, bus_factor: f64, report: &Report) -> Self {
        let number = |name| report.number(name).filter(|_| report.status == Status::Ok);
        let text = |name| report.metric(name).map(|it| it.to_string()).unwrap_or_default();
        Self {
            run,
            size_bytes: row.head.size,
            dtype: row.head.element.name(),
            measured_us: row.time_us,
            model_us: number("time_us"),
            error_pct: number("time_us").map(|model| (model / row.time_us - 1.0) * 100.0),
            measured_busbw_gbs: row.busbw.unwrap_or(row.algbw * bus_factor),
            model_busbw_gbs: number("busbw_gbs"),
            algorithm: text("algorithm"),
            protocol: text("protocol"),
            extrapolated: report.metric("extrapolated") == Some(Metric::Flag(true)),
            status: report.status,
            why: report.messages.first().cloned().unwrap_or_default(),
            limit: report.reason.limit,
        }
    }

    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self {
            size_bytes, dtype, measured_us, measured_busbw_gbs, algorithm, protocol, ..
        } = self;
        let cell = |value: Option<f64>| value.map_or("failed".to_owned(), |it| format!("{it:.2}"));
        let (time, busbw) = (cell(self.model_us), cell(self.model_busbw_gbs));
        let error = self.error_pct.map_or("-".to_owned(), |it| format!("{it:+.1}%"));
        let mark = if self.extrapolated { "  extrapolated" } else { "" };
        writeln!(
            out,
            "{size_bytes:12}  {dtype:>8}  {measured_us:10.2}  {time:>10}  {error:>8}  \
             {measured_busbw_gbs:8.2}  {busbw:>8}  {algorithm}/{protocol}{mark}"
        )
    }
}

impl Reading {
    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { run, line, collective, gpus, system, inferred } = self;
        writeln!(
            out,
            "# Run {run}, from line {line}: {collective} on {gpus} GPUs of {}",
            system.escape_debug()
        )?;
        writeln!(out, "# {inferred}\n#")?;
        writeln!(out, "#                              time (us)                   busbw (GB/s)")?;
        writeln!(
            out,
            "#   size (B)      type    measured       model     error  measured     model  algorithm"
        )
    }
}

/// The mean magnitudes of some rows' errors.
#[derive(Serialize)]
pub(super) struct Score {
    mean_error_pct: Option<f64>,
    /// Of the rows from 256 MiB up.
    mean_error_large_pct: Option<f64>,
}

impl Score {
    pub(super) fn of(rows: &[Compared]) -> Self {
        let mean = |least| {
            let rows = rows.iter().filter(|row| row.size_bytes >= least);
            let errors: Vec<f64> = rows.filter_map(|row| Some(row.error_pct?.abs())).collect();
            (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64)
        };
        Self { mean_error_pct: mean(0), mean_error_large_pct: mean(Collective::LARGE_BYTES) }
    }

    pub(super) fn words(&self) -> Option<String> {
        let all = self.mean_error_pct?;
        let large = self.mean_error_large_pct.map(|it| format!("; {it:.1}% from 256 MiB up"));
        Some(format!("{all:.1}%{}", large.unwrap_or_default()))
    }

    pub(super) fn print(&self, out: &mut impl Write, label: &str) -> io::Result<()> {
        self.words().map_or(Ok(()), |words| writeln!(out, "# {label}: {words}"))
    }
}
