//! The result of a run.

pub(crate) mod graph;

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use self::graph::{GroupReport, OpSpan, OperationReport};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It finished, and whatever was checked was right.
    Ok,
    /// A checker found wrong data, or a packet lost, doubled or out of order.
    Mismatch,
    /// Nothing moved, and the watchdog ended it.
    Stalled,
    /// Something made finishing impossible.
    Failed,
    /// It was stopped from outside.
    Timeout,
}

impl Status {
    pub(crate) const ALL: [Self; 5] =
        [Self::Ok, Self::Mismatch, Self::Stalled, Self::Failed, Self::Timeout];

    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Mismatch => "mismatch",
            Self::Stalled => "stalled",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
        }
    }
}

/// The value of a metric or of an output element.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// A whole number.
    Integer(i128),
    /// A measurement.
    Number(f64),
    /// A name.
    Text(&'static str),
    /// Yes or no.
    Flag(bool),
}

impl Metric {
    /// Its value, if it is a number of either kind.
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Number(number) => Some(number),
            Self::Text(_) | Self::Flag(_) => None,
        }
    }
}

impl From<u64> for Metric {
    fn from(count: u64) -> Self {
        Self::Integer(count.into())
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Text(text) => f.write_str(text),
            Self::Flag(flag) => write!(f, "{flag}"),
        }
    }
}

/// JSON has no infinities or NaN, so those are written as text.
impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(integer) => serializer.serialize_i128(integer),
            Self::Number(number) if number.is_finite() => serializer.serialize_f64(number),
            Self::Flag(flag) => serializer.serialize_bool(flag),
            Self::Number(_) | Self::Text(_) => serializer.collect_str(self),
        }
    }
}

/// One end of a link as a run left it. Its counters are under its path.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct LinkReport {
    /// Such as `gpu0.link3`.
    pub path: String,
    /// The path of the other end.
    pub remote: String,
    /// Such as `active`, `reduced width` or `off`.
    pub state: &'static str,
    /// The lanes in use.
    pub lanes: u32,
    /// Their raw rate together, which is what `nvidia-smi nvlink -s` prints.
    pub raw_gbs: f64,
    /// The size of a flit.
    pub flit_bytes: u32,
    /// The share of the run, from 0 to 1, for which this end sent anything but idles.
    pub utilization: f64,
}

/// Where the flit cycles of one direction of a link went. Each is counted once.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct LinkCycles {
    /// The end that sends, such as `gpu0.link3`.
    pub path: String,
    /// Data, sent for the first time.
    pub payload: u64,
    /// The rest of those packets, and all of the requests and acknowledgements that have no data.
    pub headers: u64,
    /// Flits that asked for or started a replay.
    pub control: u64,
    /// Flits sent again.
    pub replay: u64,
    /// Empty while a packet waited for credits, for replay room or for the link to be active.
    pub blocked: u64,
    /// Empty with nothing to send.
    pub idle: u64,
}

impl LinkCycles {
    /// Each count with its field's name.
    pub fn parts(&self) -> [(&'static str, u64); 6] {
        [
            ("payload", self.payload),
            ("headers", self.headers),
            ("control", self.control),
            ("replay", self.replay),
            ("blocked", self.blocked),
            ("idle", self.idle),
        ]
    }

    /// The cycles of the whole run.
    pub fn total(&self) -> u64 {
        self.parts().iter().map(|(_, cycles)| cycles).sum()
    }
}

/// Why a run was no faster.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// What limited it, as in the metric `bottleneck`. It is `unknown` if the run did not finish.
    pub limit: &'static str,
    /// The evidence, in words.
    pub sentence: String,
    /// The settings that would relieve it, the most promising first.
    pub keys: Vec<String>,
    /// The link that sent for the longest, unless none sent anything.
    pub busiest_link: Option<LinkCycles>,
}

/// One bar of a histogram of latencies.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// The shortest latency that it holds.
    pub from_ns: f64,
    /// Where the next begins.
    pub to_ns: f64,
    /// The messages and accesses in it.
    pub count: u64,
}

/// One step of a script as a run left it.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// The GPU that issues it.
    pub gpu: u16,
    /// Such as `load` or `fence`.
    pub op: &'static str,
    /// Such as `gpu1+0x100`.
    pub address: Option<String>,
    /// When its last response took effect, or its wait ended.
    pub done_us: Option<f64>,
    /// The elements that it loaded, up to the first 4096.
    pub values: Vec<Metric>,
}

/// What a run found. It holds nothing that varies between runs or hosts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// Why it is not [`Status::Ok`], a line for each finding; or if it is, any warnings.
    pub messages: Vec<String>,
    /// The entries of `[expect]` that it broke.
    pub unmet: Vec<String>,
    /// The values that it ran with.
    pub config: serde_json::Value,
    /// Its metrics, whose names end in their units.
    pub metrics: Vec<(&'static str, Metric)>,
    /// What limited it.
    pub reason: Reason,
    /// The latencies of a stream, or else of the background traffic, in buckets of one width.
    pub latency_histogram: Vec<Bucket>,
    /// Every link end.
    pub links: Vec<LinkReport>,
    /// Every module's counters, by path.
    pub counters: Vec<(String, u64)>,
    /// Each rank's result, if the scenario gave literal inputs.
    pub outputs: Option<Vec<Vec<Metric>>>,
    /// The steps of a script, in the order written.
    pub steps: Vec<StepReport>,
    /// A graph's transfers, with like ones folded. The longest in total come first.
    pub operations: Vec<OperationReport>,
    /// The groups of a graph that made any transfer, in the same order.
    pub groups: Vec<GroupReport>,
    /// Each op of a graph that ended, in the graph's order. The JSON leaves them out.
    pub spans: Vec<OpSpan>,
    /// What was assumed or left out in making a graph. If the run is ok, they also lead `messages`.
    pub notices: Vec<String>,
}

impl Report {
    /// Whether it is [`Status::Ok`] and met every expectation.
    pub fn passed(&self) -> bool {
        self.status == Status::Ok && self.unmet.is_empty()
    }

    /// The name of its workload's main metric.
    pub fn headline(&self) -> &'static str {
        let mut names = ["busbw_gbs", "latency_ns", "bandwidth_gbs", "accepted_load"].into_iter();
        names.find(|name| self.metric(name).is_some()).unwrap_or("time_us")
    }

    /// The metric of this name.
    pub fn metric(&self, name: &str) -> Option<Metric> {
        self.metrics.iter().find(|(known, _)| *known == name).map(|&(_, metric)| metric)
    }

    /// The metric of this name, if it is a number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.metric(name)?.as_f64()
    }

    /// The counter with this path.
    pub fn counter(&self, path: &str) -> Option<u64> {
        self.counters.iter().find(|(known, _)| known == path).map(|&(_, count)| count)
    }

    /// Adds a metric, or replaces the one of that name.
    pub fn set_metric(&mut self, name: &'static str, metric: Metric) {
        match self.metrics.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = metric,
            None => self.metrics.push((name, metric)),
        }
    }
}

/// Pairs that serialise as a map, in their order.
struct Pairs<'a, K, V>(&'a [(K, V)]);

impl<K: Serialize, V: Serialize> Serialize for Pairs<'_, K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("status", self.status.name())?;
        map.serialize_entry("messages", &self.messages)?;
        map.serialize_entry("unmet", &self.unmet)?;
        map.serialize_entry("config", &self.config)?;
        map.serialize_entry("metrics", &Pairs(&self.metrics))?;
        map.serialize_entry("reason", &self.reason)?;
        map.serialize_entry("latency_histogram", &self.latency_histogram)?;
        if let Some(outputs) = &self.outputs {
            map.serialize_entry("outputs", outputs)?;
        }
        if !self.steps.is_empty() {
            map.serialize_entry("steps", &self.steps)?;
        }
        if self.metric("ops").is_some() {
            map.serialize_entry("notices", &self.notices)?;
            map.serialize_entry("operations", &self.operations)?;
            map.serialize_entry("groups", &self.groups)?;
        }
        map.serialize_entry("links", &self.links)?;
        map.serialize_entry("counters", &Pairs(&self.counters))?;
        map.end()
    }
}
