//! The slices of a graph's ops. They come from the report, and need no fabric.

use nvlsim_fabric::{GraphWorkload, OpKind, OpSpan};
use nvlsim_rtl_model::Time;
use nvlsim_workload::{Graph, Work};
use serde_json::{Value, json};

use super::layout::Layout;
use super::trace::{Lanes, Trace};

/// Writes `spans` in order of their starts, on each of their GPUs. After `limit` slices it stops, and
/// returns the start of the first op that it left out.
pub(super) fn write(
    trace: &mut Trace,
    workload: &GraphWorkload,
    spans: &[OpSpan],
    limit: u64,
) -> Option<Time> {
    let mut spans: Vec<_> = spans.iter().filter(|it| trace.shows(&(it.start..it.end))).collect();
    spans.sort_by_key(|span| span.start);
    let (mut delays, mut transfers, mut room) = (Lanes::default(), Vec::<Lanes>::new(), limit);
    for span in spans {
        if room == 0 {
            return Some(span.start);
        }
        room = room.saturating_sub(span.gpus.len().max(1) as u64);
        let (op, time) = (&workload.graph().ops[span.op as usize], span.start..span.end);
        let args = arguments(workload.graph(), &op.work);
        if span.kind == OpKind::Delay {
            trace.slice(&Layout::delays(delays.take(&time)), &op.name, time.clone(), Value::Null);
        }
        for &gpu in &*span.gpus {
            let track = match op.work {
                Work::Compute { stream, .. } => Layout::compute(gpu, stream),
                _ => {
                    transfers
                        .resize_with(transfers.len().max(usize::from(gpu) + 1), Lanes::default);
                    Layout::transfers(gpu, transfers[usize::from(gpu)].take(&time))
                }
            };
            trace.slice(&track, &op.name, time.clone(), args.clone());
        }
    }
    None
}

fn arguments(graph: &Graph, work: &Work) -> Value {
    let name = |group: &u32| &graph.groups[*group as usize].name;
    match work {
        Work::Collective { group, call } => {
            json!({ "kind": call.kind.name(), "group": name(group), "bytes": call.bytes })
        }
        Work::Exchange { group, bytes, .. } => {
            json!({ "kind": "exchange", "group": name(group), "bytes": bytes.iter().sum::<u64>() })
        }
        Work::Send { from, to, bytes } => {
            json!({ "kind": "send", "from": format!("gpu{from}"), "to": format!("gpu{to}"), "bytes": bytes })
        }
        Work::Copy { ends, bytes } => {
            json!({ "kind": "copy", "from": ends[0].to_string(), "to": ends[1].to_string(), "bytes": bytes })
        }
        _ => Value::Null,
    }
}
