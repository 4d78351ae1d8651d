//! The published measurements in `measured/`, each with the scenario that stands for it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The size of each copy, which is also that of `nvlsim p2p`.
const COPY_SIZE: &str = "64MiB";
const CHASE_SIZE: &str = "8KiB";

/// One run of nccl-tests.
#[derive(Clone, Deserialize)]
pub(crate) struct Series {
    #[serde(rename = "series")]
    pub(crate) name: String,
    pub(crate) system: String,
    /// Those of all nodes.
    pub(crate) gpus: u16,
    nodes: u16,
    network: Option<String>,
    pub(crate) collective: String,
    algorithm: String,
    dtype: String,
    set: String,
}

impl Series {
    /// Whether it ran over PCIe or across nodes.
    pub(crate) fn is_outside(&self) -> bool {
        self.set == "outside"
    }

    /// Its system, with the nodes if there are several.
    pub(crate) fn machine(&self) -> String {
        match self.nodes {
            1 => self.system.clone(),
            nodes => format!("{nodes} x {}", self.system),
        }
    }
}

/// One size of a series.
pub(crate) struct Timing {
    pub(crate) series: Series,
    pub(crate) size_bytes: u64,
    pub(crate) time_us: f64,
}

impl Timing {
    pub(crate) fn all() -> Vec<Self> {
        let series: Vec<Series> = table(include_str!("../measured/series.csv"));
        let rows = table::<(String, u64, f64)>(include_str!("../measured/collectives.csv"));
        let timing = |(name, size_bytes, time_us)| {
            let series =
                series.iter().find(|it| it.name == name).expect("every series is described");
            Self { series: series.clone(), size_bytes, time_us }
        };
        rows.into_iter().map(timing).collect()
    }

    /// What a filter is matched against.
    pub(crate) fn label(&self) -> String {
        let Series { name, system, collective, .. } = &self.series;
        let set = if self.series.is_outside() { "outside" } else { "nvlink" };
        format!("{name} {system} {collective} {set}")
    }

    pub(crate) fn scenario(&self) -> String {
        let Series { system, gpus, nodes, network, collective, algorithm, dtype, .. } =
            &self.series;
        // Some sources give the size asked for, which nccl-tests rounds to 16 bytes for each rank.
        let has_blocks =
            ["all-gather", "reduce-scatter", "all-to-all"].contains(&collective.as_str());
        let is_whole = self.size_bytes.is_multiple_of(4 * u64::from(*gpus));
        let unit = if has_blocks && !is_whole { 16 * u64::from(*gpus) } else { 1 };
        let cluster = network.as_ref().map_or(String::new(), |network| {
            format!("cluster = {{ nodes = {nodes}, network = '{network}' }}\n")
        });
        format!(
            "system = '{system}'\n{cluster}[workload]\nkind = 'collective'\ncollective = '{collective}'\n\
             gpus = {gpus}\nalgorithm = '{algorithm}'\ndtype = '{dtype}'\nsize = {}\ncheck = false",
            self.size_bytes / unit * unit
        )
    }
}

/// A bandwidth between GPUs or with a CPU's memory, or the latency of a remote load.
#[derive(Deserialize)]
pub(crate) struct Transfer {
    pub(crate) system: String,
    engine: String,
    direction: String,
    /// GPUs and devices, with spaces between them.
    pub(crate) sources: String,
    pub(crate) destinations: String,
    pub(crate) value: f64,
    pub(crate) unit: String,
    pub(crate) hardware: String,
    pub(crate) test: String,
}

impl Transfer {
    pub(crate) fn all() -> Vec<Self> {
        table(include_str!("../measured/p2p.csv"))
    }

    pub(crate) fn is_latency(&self) -> bool {
        self.direction == "chase"
    }

    pub(crate) fn is_with_host(&self) -> bool {
        self.sources.contains("cpu") || self.destinations.contains("cpu")
    }

    /// What a filter is matched against.
    pub(crate) fn label(&self) -> String {
        format!("p2p {} {} {}", self.system, self.hardware, self.test)
    }

    pub(crate) fn scenario(&self) -> String {
        let Self { system, engine, direction, .. } = self;
        let [sources, destinations] =
            [&self.sources, &self.destinations].map(|it| format!("'{}'", it.replace(' ', "', '")));
        let size = if self.is_latency() { CHASE_SIZE } else { COPY_SIZE };
        format!(
            "system = '{system}'\n[workload]\nkind = 'copy'\nengine = '{engine}'\ndirection = '{direction}'\n\
             sources = [{sources}]\ndestinations = [{destinations}]\nsize = '{size}'\ncheck = false"
        )
    }
}

fn table<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    rows.collect::<Result<_, _>>().expect("the built-in tables are well formed")
}

#[cfg(test)]
mod tests {
    use nvlsim_fabric::Scenario;

    use super::*;

    #[test]
    fn every_series_and_transfer_has_a_valid_scenario() {
        let mut timings = Timing::all();
        timings.dedup_by(|a, b| a.series.name == b.series.name);
        let transfers = Transfer::all();
        for text in
            timings.iter().map(Timing::scenario).chain(transfers.iter().map(Transfer::scenario))
        {
            let config = Scenario::from_text("measured", &text).and_then(|it| it.resolve());
            assert!(config.is_ok(), "{text}\n{}", config.err().unwrap());
        }
    }
}
