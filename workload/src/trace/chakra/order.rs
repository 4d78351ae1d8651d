//! Puts a file's nodes in the order in which the rank issued them, and adds what CUDA's streams imply.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use nvlsim_rtl_model::Time;

use super::Entry;
use crate::trace::Error;
use crate::trace::recording::{Action, Rank, Recording};
use crate::trace::replay::name_cycle;
use crate::{Graph, Work};

/// `positions` has each node's index by its id.
pub(super) fn add_steps(
    entries: Vec<Entry>,
    positions: &HashMap<u64, u32>,
    rank: &mut Rank,
    recording: &mut Recording,
) -> Result<(), Error> {
    // Only a converted PyTorch trace has the host's nodes. Its kernels name just their launches.
    let has_host = entries.iter().any(|entry| entry.is_on_host);
    let waits = resolve(&entries, positions, has_host, recording)?;
    let order = sort(&waits).ok_or_else(|| cycle(&entries, &waits, recording))?;
    let mut entries: Vec<_> = entries.into_iter().map(Some).collect();
    let mut steps = vec![0; entries.len()];
    let (mut last_of_stream, mut last_kernel) = (BTreeMap::new(), None);
    let mut is_awaited = vec![false; entries.len()];
    waits.iter().flatten().for_each(|&wait| is_awaited[wait as usize] = true);
    for index in order {
        let Some(entry) = entries[index].take() else { continue };
        let mut after: Vec<u32> = waits[index].iter().map(|&wait| steps[wait as usize]).collect();
        steps[index] = rank.steps.len() as u32;
        if has_host && !matches!(entry.action, Action::Host(_)) {
            after.extend(last_of_stream.insert(entry.stream, steps[index]));
            if matches!(entry.action, Action::Compute { .. }) {
                last_kernel = Some(steps[index]);
            } else {
                after.extend(last_kernel);
                if !is_awaited[index] {
                    recording
                        .notice("transfers that no node waits for overlap all later compute: {}");
                }
            }
        }
        rank.add(entry.name, recording.spot(entry.id), entry.action, after);
    }
    Ok(())
}

/// The indices of the nodes that each waits for.
fn resolve(
    entries: &[Entry],
    positions: &HashMap<u64, u32>,
    has_host: bool,
    recording: &mut Recording,
) -> Result<Vec<Vec<u32>>, Error> {
    // Some converters renumber the nodes but not the `ctrl_deps`, so even those that name a node name
    // the wrong one. They have put the same order in `data_deps`.
    let mut controls = entries.iter().flat_map(|entry| &entry.ctrl_deps);
    let is_stale = has_host && controls.any(|id| !positions.contains_key(id));
    let mut all = Vec::with_capacity(entries.len());
    for entry in entries {
        let mut waits = Vec::new();
        for id in &entry.data_deps {
            waits.push(*positions.get(id).ok_or_else(|| {
                let problem = format!("depends on node {id}, which the file lacks");
                let remedy = "check that the file is whole, or remove it from `data_deps`";
                Error::new(problem, remedy).within(&describe(entry, recording))
            })?);
        }
        for id in &entry.ctrl_deps {
            match positions.get(id) {
                Some(&position) => waits.extend((!is_stale).then_some(position)),
                None if is_stale => recording.notice(
                    "only `data_deps` are followed, since `ctrl_deps` name missing nodes: {}",
                ),
                None => recording.notice("`ctrl_deps` that name missing nodes are left out: {}"),
            }
        }
        all.push(waits);
    }
    Ok(all)
}

/// The file's order, but with no node before one that it waits for.
fn sort(waits: &[Vec<u32>]) -> Option<Vec<usize>> {
    let mut followers = vec![Vec::new(); waits.len()];
    for (index, waits) in waits.iter().enumerate() {
        waits.iter().for_each(|&wait| followers[wait as usize].push(index as u32));
    }
    let mut due: Vec<usize> = waits.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..due.len()).filter(|&it| due[it] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(waits.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &follower in &followers[index] {
            due[follower as usize] -= 1;
            if due[follower as usize] == 0 {
                ready.push(Reverse(follower as usize));
            }
        }
    }
    (order.len() == waits.len()).then_some(order)
}

fn cycle(entries: &[Entry], waits: &[Vec<u32>], recording: &Recording) -> Error {
    let mut graph = Graph::default();
    waits.iter().for_each(|waits| _ = graph.add("", Work::Delay(Time::ZERO), waits.clone()));
    let cycle = graph.cycle().unwrap_or_default();
    let problem = name_cycle(&cycle, |index| describe(&entries[index as usize], recording));
    Error::new(problem, "remove one of these from `data_deps` or `ctrl_deps`")
}

fn describe(entry: &Entry, recording: &Recording) -> String {
    format!("node {} `{}`", entry.id, recording.names[entry.name as usize])
}
