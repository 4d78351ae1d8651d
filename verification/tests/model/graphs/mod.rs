//! Graphs of compute and communication.

mod competition;
mod refusals;
mod scale;
mod schedule;

use nvlsim_fabric::{OperationReport, Report};

use crate::harness::{FIXED, passing_settings};

const HALVES: &str = "group=[{name='low',gpus=[0,1,2,3]},{name='high',gpus=[4,5,6,7]},\
    {name='pair',gpus=[0,1]},{name='twin',gpus=[0,1]},{name='far',gpus=[6,7]},{name='one',gpus=[3]}]";

/// A graph of `ops`, each the inside of an inline table, on a DGX H100 with the fixed figures.
fn settings(ops: &[&str], more: &str) -> String {
    let ops = ops.join("},{");
    format!(
        "system=dgx-h100 {FIXED} workload.kind=graph workload.exact=false {HALVES} op=[{{{ops}}}] {more}"
    )
}

#[track_caller]
fn graph(ops: &[&str], more: &str) -> Report {
    passing_settings(&settings(ops, more))
}

fn operation<'a>(report: &'a Report, name: &str) -> &'a OperationReport {
    report.operations.iter().find(|it| it.name == name).unwrap()
}

/// The start and the end of each op, in microseconds.
fn spans(report: &Report) -> Vec<[f64; 2]> {
    report.spans.iter().map(|span| [span.start.as_us(), span.end.as_us()]).collect()
}
