//! Turns each rank's calls into steps that follow one another.
//!
//! The log does not show `ncclGroupStart`, so sends and receives in a row are taken for one batch until
//! a peer comes again or `opCount` moves on.

use std::collections::{BTreeMap, HashMap, HashSet};

use nvlsim_rtl_model::Time;

use super::line::{Call, Verb};
use super::ranks::Layout;
use super::{Log, Seat};
use crate::trace::Error;
use crate::trace::recording::{
    Action, Message, Part, Pattern, Rank, Recording, Size, Splits, Spot,
};

type Logged = (Call, Seat, Spot);

pub(super) fn add(log: &Log, layout: &Layout, recording: &mut Recording) -> Result<(), Error> {
    // A communicator on which each batch has every rank send to and receive from all does all-to-alls.
    let mut is_exchanging = vec![true; log.communicators.len()];
    for batch in log.members.iter().flat_map(|member| batches(&member.calls)) {
        for (communicator, calls) in by_communicator(batch) {
            let size = log.communicators[communicator].size;
            if let Some((call, _, spot)) = calls.iter().find(|it| usize::from(it.0.root) >= size) {
                let problem = format!("a communicator of {size} has no rank {}", call.root);
                return Err(Error::new(problem, "check the log").within(&recording.place(*spot)));
            }
            is_exchanging[communicator] &= !is_message(&calls[0].0) || calls.len() == 2 * size;
        }
    }
    for (member, &number) in log.members.iter().zip(&layout.ranks) {
        let file = member.calls.first().map_or(0, |(.., spot)| spot.file);
        let mut rank = Rank { number: Some(number), file, steps: Vec::new() };
        let mut last = None;
        for batch in batches(&member.calls) {
            let first = rank.steps.len() as u32;
            for (communicator, calls) in by_communicator(batch) {
                let Some((team, members)) = &layout.teams[communicator] else { continue };
                if is_message(&calls[0].0) && is_exchanging[communicator] {
                    let action = Action::Collective(exchange(*team, &calls));
                    rank.add(recording.name("SendRecv")?, calls[0].2, action, Vec::from_iter(last));
                    continue;
                }
                for &(call, _, spot) in calls {
                    let peer = members[usize::from(call.root)];
                    let message = Message { peer, channel: (*team).into(), bytes: call.bytes };
                    let action = match call.verb {
                        Verb::Send => Action::Send(message),
                        Verb::Receive => Action::Receive(message),
                        Verb::Collective(pattern) => {
                            let part = Part::new(*team, pattern, call.size(), call.element);
                            Action::Collective(Part { op: call.op, root: call.root, ..part })
                        }
                    };
                    rank.add(recording.name(call.name)?, spot, action, Vec::from_iter(last));
                }
            }
            let added: Vec<u32> = (first..rank.steps.len() as u32).collect();
            last = match added[..] {
                [] => last,
                [only] => Some(only),
                _ => Some(rank.add(
                    recording.name("batch")?,
                    batch[0].2,
                    Action::Host(Time::ZERO),
                    added,
                )),
            };
        }
        recording.ranks.push(rank);
    }
    Ok(())
}

fn is_message(call: &Call) -> bool {
    matches!(call.verb, Verb::Send | Verb::Receive)
}

/// Each is one collective, or sends and receives.
fn batches(mut calls: &[Logged]) -> impl Iterator<Item = &[Logged]> {
    std::iter::from_fn(move || {
        let (mut ends, mut op_counts) = (HashSet::new(), HashMap::new());
        let belongs = |(call, seat, _): &&Logged| {
            is_message(call)
                && ends.insert((seat.communicator, call.verb == Verb::Send, call.root))
                && *op_counts.entry(seat.communicator).or_insert(call.op_count) == call.op_count
        };
        let length = calls.iter().take_while(belongs).count().max(1);
        calls.split_off(..length)
    })
}

/// Sends come first.
fn by_communicator(batch: &[Logged]) -> BTreeMap<usize, Vec<&Logged>> {
    let mut lists: BTreeMap<usize, Vec<&Logged>> = BTreeMap::new();
    batch.iter().for_each(|it| lists.entry(it.1.communicator as usize).or_default().push(it));
    lists.values_mut().for_each(|list| list.sort_by_key(|it| it.0.verb != Verb::Send));
    lists
}

fn exchange(team: u32, calls: &[&Logged]) -> Part {
    let mut splits = Splits { sent: vec![0; calls.len() / 2], received: vec![0; calls.len() / 2] };
    for (call, ..) in calls {
        let side = if call.verb == Verb::Send { &mut splits.sent } else { &mut splits.received };
        side[usize::from(call.root)] = call.bytes;
    }
    let size = Size::Whole(splits.sent.iter().fold(0, |sum: u64, &it| sum.saturating_add(it)));
    Part {
        splits: Some(Box::new(splits)),
        ..Part::new(team, Pattern::Uneven, size, calls[0].0.element)
    }
}
