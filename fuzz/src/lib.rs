//! What the targets for traces share.

use nvlsim_workload::trace::{Error, Format, Replay, Trace};
use nvlsim_workload::{Graph, Work};

/// Cuts an input into the files of several ranks.
const NEXT_FILE: u8 = 0x1c;

/// Replays `data` as one file, and as those between each [`NEXT_FILE`].
pub fn parse(format: Format, data: &[u8]) {
    replay(format, &[data]);
    if data.contains(&NEXT_FILE) {
        replay(format, &Vec::from_iter(data.splitn(4, |&byte| byte == NEXT_FILE)));
    }
}

/// Reads `files`, and checks each graph or refusal that comes of them.
pub fn replay(format: Format, files: &[&[u8]]) {
    let names = ["t.0.et", "t.1.et", "t.2.et", "t.3.et"];
    let files: Vec<_> = names.into_iter().zip(files.iter().copied()).collect();
    let trace = match Trace::from_bytes(format, &files, None) {
        Ok(trace) => trace,
        Err(error) => return check_refusal(&error),
    };
    let mut other = Replay::new(8);
    (other.gpus, other.lenient, other.compute_scale) = (Some(vec![7, 2, 5, 0]), true, 900.0);
    for replay in [Replay::new(8), other] {
        trace.graph(&replay).map_or_else(|error| check_refusal(&error), |graph| check(&graph));
    }
}

fn check_refusal(error: &Error) {
    assert!(!error.remedy.is_empty() && !error.to_string().contains(char::is_control), "{error}");
}

fn check(graph: &Graph) {
    assert_eq!(graph.cycle(), None);
    for group in &graph.groups {
        let held = group.gpus.iter().fold(0u8, |held, gpu| held | 1 << gpu);
        assert!(held != 0 && held.count_ones() as usize == group.gpus.len(), "{group:?}");
    }
    let ranks = |group: u32| graph.groups[group as usize].gpus.len() as u64;
    for op in &graph.ops {
        let is_sound = match op.work {
            Work::Compute { group, .. } => ranks(group) > 0,
            Work::Collective { group, call } => {
                let blocks = if call.kind.has_blocks() { ranks(group) } else { 1 };
                let unit = blocks * call.reduction.element.bytes() as u64;
                call.bytes % unit == 0
                    && call.bytes <= 64 << 30
                    && u64::from(call.root) < ranks(group)
            }
            Work::Send { from, to, .. } => from != to && from.max(to) < 8,
            Work::Exchange { group, ref bytes, .. } => bytes.len() as u64 == ranks(group).pow(2),
            _ => true,
        };
        assert!(is_sound && !op.name.contains(char::is_control), "{op:?}");
    }
}
