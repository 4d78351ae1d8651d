//! What the report of a graph has besides its metrics.

use std::sync::Arc;

use nvlsim_rtl_model::Time;
use nvlsim_workload::OpId;

/// A graph's transfers that have one name, group, kind and size.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct OperationReport {
    /// Their name in the graph.
    pub name: String,
    /// Their group's name, or a send's ends as `gpu0->gpu4`.
    pub group: String,
    /// Such as `all-reduce` or `send`.
    pub kind: &'static str,
    /// Such as `ring`.
    pub algorithm: &'static str,
    /// Such as `simple`.
    pub protocol: &'static str,
    /// The size of one, as nccl-tests counts it.
    pub size_bytes: u64,
    /// How many there were.
    pub count: u64,
    /// The sum of their times, each from its start to its end, without any wait for its turn.
    pub total_us: f64,
    /// The mean of those times.
    pub mean_us: f64,
    /// The longest.
    pub max_us: f64,
    /// The time of one on an empty fabric. A run in one fabric does not find it.
    pub alone_us: Option<f64>,
    /// The size over the mean time. DeepEP counts a dispatch or a combine so.
    pub algbw_gbs: f64,
    /// The bus bandwidth at the mean time.
    pub busbw_gbs: f64,
}

/// The transfers of one group, or the sends from one GPU to another.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct GroupReport {
    /// As in [`OperationReport::group`].
    pub name: String,
    /// The GPU of each rank.
    pub gpus: Vec<u16>,
    /// How many transfers it made.
    pub count: u64,
    /// The sum of their sizes.
    pub size_bytes: u64,
    /// The sum of their times. They never overlap each other.
    pub total_us: f64,
}

/// What an op holds while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpKind {
    /// Nothing.
    Delay,
    /// A stream of its GPUs.
    Compute,
    /// Its GPUs' links.
    Transfer,
}

/// When and where one op ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpSpan {
    /// Its place in the ops of the [graph](crate::GraphWorkload::graph), which has its name and work.
    pub op: OpId,
    /// What it held.
    pub kind: OpKind,
    /// When its turn came.
    pub start: Time,
    /// When it ended.
    pub end: Time,
    /// Its ranks. A delay has none.
    pub gpus: Arc<[u16]>,
}
