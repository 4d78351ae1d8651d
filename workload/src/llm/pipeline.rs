//! The order of the micro-batches' passes, one forward and one backward (1F1B), and the sends between stages.

use std::collections::VecDeque;
use std::sync::Arc;

use super::stage::Stage;
use super::{Job, Phase};
use crate::{Graph, OpId, Work};

/// One direction of one stage.
#[derive(Clone, Default)]
struct Flow {
    /// The passes that it has made.
    done: u64,
    /// For each pass that it could make next, the sends that bring its input.
    inputs: VecDeque<Vec<OpId>>,
}

/// Adds every pass of the step. An op comes after those that it waits for.
pub(super) fn schedule(job: &Job, stages: &mut [Stage<'_>], graph: &mut Graph) {
    let (count, is_training) = (job.micro_batches, job.phase == Phase::Training);
    let tokens = if job.layout.sequence { job.own_tokens() } else { job.tokens() };
    let bytes = tokens * job.model.hidden * job.activations.bytes() as u64;
    let names: [Arc<str>; 2] = ["activations".into(), "backward activations".into()];
    let last = stages.len() - 1;
    let mut flows = vec![[Flow::default(), Flow::default()]; stages.len()];
    // The stages that may be able to go on.
    let mut woken = vec![0];
    while let Some(index) = woken.pop() {
        let [forwards, backwards] = [0, 1].map(|way| flows[index][way].done);
        // A stage holds one micro-batch for itself and for each stage after it.
        let is_full = is_training && forwards - backwards > (last - index) as u64;
        let is_backward = is_full || forwards == count;
        if is_backward && (!is_training || backwards == count) {
            continue;
        }
        let way = usize::from(is_backward);
        let is_source = index == if is_backward { last } else { 0 };
        let Some(input) = flows[index][way].inputs.pop_front().or(is_source.then(Vec::new)) else {
            continue;
        };
        let stage = &mut stages[index];
        stage.wait_for(input);
        let next = if is_backward {
            stage.backward(graph, backwards + 1 == count);
            index.checked_sub(1)
        } else {
            stage.forward(graph);
            (index < last).then_some(index + 1)
        };
        flows[index][way].done += 1;
        woken.push(index);
        if let Some(next) = next {
            let after = stage.joined(graph);
            let pairs = stages[index].gpus().iter().zip(stages[next].gpus());
            let send = |(&from, &to)| {
                graph.add(names[way].clone(), Work::Send { from, to, bytes }, after.clone())
            };
            flows[next][way].inputs.push_back(pairs.map(send).collect());
            woken.push(next);
        }
    }
    if is_training {
        stages.iter_mut().for_each(|stage| stage.optimise(graph));
    }
}
