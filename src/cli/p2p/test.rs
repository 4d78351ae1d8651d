//! What one matrix measures, and the copy that stands for one of its cells.

use clap::ValueEnum;
use nvlsim::{Error, Scenario};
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
        [row, column]: [u16; 2],
        size: u64,
    ) -> Result<Scenario, Error> {
        let (sources, destinations) = match (self.ways, self.kind) {
            (Ways::Both, _) => (vec![row, column], vec![row, column]),
            (Ways::One, Kind::Write) => (vec![row], vec![column]),
            (Ways::One, _) => (vec![column], vec![row]),
        };
        let (direction, size) = match self.kind {
            Kind::Write => ("write", size),
            Kind::Read => ("read", size),
            Kind::Latency => ("chase", CHASE_SIZE),
        };
        let is_sm = self.engine == Engine::Sm && self.kind != Kind::Latency;
        base.clone()
            .set_by_flag("p2p", "workload.kind", "copy")?
            .set_by_flag("--test", "workload.direction", direction)?
            .set_by_flag("--engine", "workload.engine", if is_sm { "sm" } else { "ce" })?
            .set_by_flag("--size", "workload.size", &size.to_string())?
            .set_by_flag("--gpus", "workload.sources", &format!("{sources:?}"))?
            .set_by_flag("--gpus", "workload.destinations", &format!("{destinations:?}"))
    }
}
