//! What one matrix measures, and the copy that stands for one of its cells.

use std::fmt;

use clap::ValueEnum;
use nvlsim::{Error, Scenario};
use nvlsim_workload::Endpoint;
use serde::Serialize;

/// A chase of this much has 256 loads, on enough lines to meet every link.
const CHASE_SIZE: u64 = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Write,
    Read,
    Latency,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Engine {
    /// The copy engine
    Ce,
    /// Loads and stores
    Sm,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Ways {
    #[value(alias = "uni")]
    One,
    #[value(alias = "bidir")]
    Both,
}

/// The GPU of a cell, and its GPU or device.
#[derive(Clone)]
pub(super) struct Pair {
    pub(super) row: u16,
    pub(super) column: Endpoint,
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = self.column.gpu().map_or(self.column.to_string(), |gpu| gpu.to_string());
        write!(f, "row {}, column {column}", self.row)
    }
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Test {
    #[serde(rename = "test")]
    pub(super) kind: Kind,
    pub(super) engine: Engine,
    pub(super) ways: Ways,
}

impl Test {
    /// Every test, in the order of the output.
    pub(super) fn all() -> Vec<Self> {
        let mut tests = Vec::new();
        for engine in [Engine::Ce, Engine::Sm] {
            for kind in [Kind::Write, Kind::Read] {
                tests.extend([Ways::One, Ways::Both].map(|ways| Self { kind, engine, ways }));
            }
        }
        tests.push(Self { kind: Kind::Latency, engine: Engine::Sm, ways: Ways::One });
        tests
    }

    pub(super) fn metric(self) -> &'static str {
        if self.kind == Kind::Latency { "latency_ns" } else { "bandwidth_gbs" }
    }

    pub(super) fn title(self) -> String {
        format!("{} ({})", self.name(), if self.kind == Kind::Latency { "ns" } else { "GB/s" })
    }

    pub(super) fn name(self) -> String {
        let what = match (self.kind, self.engine) {
            (Kind::Latency, _) => {
                return "Latency of a dependent load, row reads from column".to_owned();
            }
            (Kind::Write, Engine::Ce) => "Copy-engine writes",
            (Kind::Read, Engine::Ce) => "Copy-engine reads",
            (Kind::Write, Engine::Sm) => "Stores",
            (Kind::Read, Engine::Sm) => "Loads",
        };
        let ways = match (self.ways, self.kind) {
            (Ways::Both, _) => "both ways together",
            (Ways::One, Kind::Write) => "row writes to column",
            (Ways::One, _) => "row reads from column",
        };
        format!("{what}, {ways}")
    }

    /// `base` with the workload of the cell in this row and column.
    pub(super) fn scenario(
        self,
        base: &Scenario,
        pair: &Pair,
        size: u64,
    ) -> Result<Scenario, Error> {
        let row = pair.row;
        let column = pair.column.gpu().map_or(format!("\"{}\"", pair.column), |it| it.to_string());
        let (sources, destinations) = match (self.ways, self.kind) {
            (Ways::Both, _) => (format!("[{row}, {column}]"), format!("[{row}, {column}]")),
            (Ways::One, Kind::Write) => (format!("[{row}]"), format!("[{column}]")),
            (Ways::One, _) => (format!("[{column}]"), format!("[{row}]")),
        };
        let (direction, size) = match self.kind {
            Kind::Write => ("write", size),
            Kind::Read => ("read", size),
            Kind::Latency => ("chase", CHASE_SIZE),
        };
        let is_sm = self.engine == Engine::Sm && self.kind != Kind::Latency;
        let mut scenario = base.clone().set_by_flag("p2p", "workload.kind", "copy")?;
        // With a device, the ends say which way the requests go.
        if pair.column.gpu().is_some() || self.kind == Kind::Latency {
            scenario = scenario.set_by_flag("--test", "workload.direction", direction)?;
        }
        scenario
            .set_by_flag("--engine", "workload.engine", if is_sm { "sm" } else { "ce" })?
            .set_by_flag("--size", "workload.size", &size.to_string())?
            .set_by_flag("--gpus", "workload.sources", &sources)?
            .set_by_flag("--gpus", "workload.destinations", &destinations)
    }
}
