//! Reads traces, and tells what is in their graphs.

use nvlsim_workload::trace::{Error, Format, Replay, Trace};
use nvlsim_workload::{Graph, Work};

/// The files are named `t.0.et`, `t.1.et` and so on. The machine has 8 GPUs.
pub fn replay(
    format: Format,
    files: &[impl AsRef<[u8]>],
    change: impl FnOnce(&mut Replay),
) -> Result<Graph, Error> {
    let names: Vec<_> = (0..files.len()).map(|rank| format!("t.{rank}.et")).collect();
    let files: Vec<_> = names.iter().zip(files).map(|(name, it)| (&**name, it.as_ref())).collect();
    let mut replay = Replay::new(8);
    change(&mut replay);
    Trace::from_bytes(format, &files, None)?.graph(&replay)
}

pub fn graph(format: Format, files: &[impl AsRef<[u8]>]) -> Result<Graph, Error> {
    replay(format, files, |_| ())
}

/// Each transfer, in words.
pub fn transfers(graph: &Graph) -> Vec<String> {
    let gpus = |group: &u32| &graph.groups[*group as usize].gpus;
    let words = graph.ops.iter().filter_map(|op| match &op.work {
        Work::Collective { group, call } => {
            let (kind, element) = (call.kind.name(), call.reduction.element.name());
            Some(format!("{kind} {} {element} {:?}", call.bytes, gpus(group)))
        }
        Work::Send { from, to, bytes } => Some(format!("send {bytes} {from}>{to}")),
        Work::Exchange { group, bytes, .. } => {
            Some(format!("exchange {bytes:?} {:?}", gpus(group)))
        }
        _ => None,
    });
    words.collect()
}

/// The longest path through the graph, if each transfer takes `transfer_us`.
pub fn time_us(graph: &Graph, transfer_us: f64) -> f64 {
    let mut ends = vec![0.0; graph.ops.len()];
    for _ in &graph.ops {
        for (id, op) in graph.ops.iter().enumerate() {
            let start = op.after.iter().map(|&it| ends[it as usize]).fold(0.0, f64::max);
            ends[id] = match op.work {
                Work::Delay(time) | Work::Compute { time, .. } => start + time.as_us(),
                _ => start + transfer_us,
            };
        }
    }
    ends.into_iter().fold(0.0, f64::max)
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, Error>, words: &[&str]) {
    let Err(error) = result else { panic!("accepted, and not refused with {words:?}") };
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?}: {error}");
}

#[track_caller]
pub fn assert_notice(graph: &Graph, words: &str) {
    assert!(graph.notices.iter().any(|it| it.contains(words)), "{words}: {:?}", graph.notices);
}
