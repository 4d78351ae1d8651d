//! Joins the records of all ranks. The nth collective of each rank of a group is one op, and the nth
//! send from one rank to another meets the nth receive.

use std::collections::BTreeMap;

use super::collective::Share;
use super::{Builder, LENIENT};
use crate::OpId;
use crate::trace::Error;
use crate::trace::recording::{Action, Members, Step, TeamId};

/// The collectives of a team.
#[derive(Default)]
struct Calls<'a> {
    ops: Vec<OpId>,
    by_rank: BTreeMap<u16, Vec<Share<'a>>>,
}

/// The sends and the receives from one rank to another on one channel, each with its op and size.
type Ends<'a> = [Vec<(OpId, &'a Step, u64)>; 2];

pub(super) fn build(builder: &mut Builder) -> Result<(), Error> {
    let recording = builder.recording;
    let mut teams: BTreeMap<TeamId, Calls> = BTreeMap::new();
    let mut messages: BTreeMap<(u16, u16, i64), Ends> = BTreeMap::new();
    for (rank, record) in (0u16..).zip(&recording.ranks) {
        let computes = record.steps.iter().any(|it| matches!(it.action, Action::Compute { .. }));
        let own = if computes { builder.group(&format!("rank {rank}"), &[rank])? } else { 0 };
        let mut ops: Vec<OpId> = Vec::with_capacity(record.steps.len());
        for step in &record.steps {
            let after: Vec<OpId> = step.after.iter().map(|&it| ops[it as usize]).collect();
            // Communication gets its work once it is matched.
            let work = builder.local(step, own)?;
            ops.push(match &step.action {
                Action::Collective(part) => {
                    let calls = teams.entry(part.team).or_default();
                    let shares = calls.by_rank.entry(rank).or_default();
                    shares.push(Share { rank, step, part });
                    if let Some(&op) = calls.ops.get(shares.len() - 1) {
                        builder.count(after.len())?;
                        builder.graph.ops[op as usize].after.extend(after);
                    } else {
                        calls.ops.push(builder.add(step, work, after)?);
                    }
                    calls.ops[shares.len() - 1]
                }
                Action::Send(it) | Action::Receive(it) => {
                    let is_receive = matches!(step.action, Action::Receive(_));
                    let (from, to) = if is_receive { (it.peer, rank) } else { (rank, it.peer) };
                    let op = builder.add(step, work, after)?;
                    let ends = messages.entry((from, to, it.channel)).or_default();
                    ends[usize::from(is_receive)].push((op, step, it.bytes));
                    op
                }
                _ => builder.add(step, work, after)?,
            });
        }
    }
    let mut unmatched = 0;
    for (&team, calls) in &teams {
        unmatched += match_calls(builder, team, calls)?;
    }
    for (&(from, to, _), ends) in &messages {
        unmatched += match_messages(builder, (from, to), ends)?;
    }
    if unmatched > 0 {
        builder.notice(&format!("unmatched transfers are left out: {unmatched}"));
    }
    Ok(())
}

/// Returns how many are left out.
fn match_calls(builder: &mut Builder, team: TeamId, calls: &Calls) -> Result<usize, Error> {
    let (recording, world) = (builder.recording, builder.gpus.len());
    let team = &recording.teams[team as usize];
    let members: Vec<u16> = match &team.members {
        Members::All => (0..world as u16).collect(),
        Members::Listed(ranks) => ranks.to_vec(),
        Members::Users(_) => {
            builder
                .notice("groups whose members the trace does not list are the ranks that use them");
            calls.by_rank.keys().copied().collect()
        }
    };
    let refuse = |share: &Share, problem: String, remedy: &str| {
        Err(Error::new(problem, remedy).within(&recording.describe(share.step)))
    };
    let (name, longest) =
        (&team.name, calls.by_rank.values().find(|it| it.len() == calls.ops.len()));
    let longest = longest.expect("a rank made the last op");
    if let Some(rank) = members.iter().find(|&&rank| usize::from(rank) >= world) {
        let problem = format!("group `{name}` has rank {rank}, and the trace has {world} ranks");
        return refuse(&longest[0], problem, "name the files of all ranks, or one rank's");
    }
    if let Members::Users(Some(size)) = team.members
        && size != members.len()
    {
        let problem = format!(
            "group `{name}` has a size of {size}, lists no members, and is used by {} ranks",
            members.len()
        );
        return refuse(
            &longest[0],
            problem,
            "record it with a newer PyTorch, or name one rank's file",
        );
    }
    let mut sorted = members.clone();
    sorted.sort_unstable();
    if let Some((rank, shares)) =
        calls.by_rank.iter().find(|it| sorted.binary_search(it.0).is_err())
    {
        let problem = format!("rank {rank} is not in group `{name}`");
        return refuse(&shares[0], problem, "check the group's members");
    }
    let lists: Vec<&[Share]> =
        members.iter().map(|rank| calls.by_rank.get(rank).map_or(&[][..], |it| it)).collect();
    let (fewest, short) = lists.iter().map(|it| it.len()).zip(&members).min().unwrap_or((0, &0));
    let group = builder.group(name, &members)?;
    for (index, &op) in calls.ops[..fewest].iter().enumerate() {
        let shares: Vec<Share> = lists.iter().map(|list| list[index]).collect();
        let work = builder.collective(group, &shares)?;
        let op = &mut builder.graph.ops[op as usize];
        op.work = work;
        op.after.sort_unstable();
        op.after.dedup();
    }
    match longest.get(fewest) {
        Some(share) if !builder.replay.lenient => {
            let problem = format!(
                "this {} is unmatched: group `{name}` has {} collectives on rank {} and {fewest} on rank {short}",
                share.part.pattern.name(),
                longest.len(),
                share.rank,
            );
            refuse(
                share,
                problem,
                &format!("record the same steps on all ranks, {LENIENT} to leave it out"),
            )
        }
        _ => Ok(longest.len() - fewest),
    }
}

/// Returns how many are left out.
fn match_messages(
    builder: &mut Builder,
    (from, to): (u16, u16),
    [sends, receives]: &Ends,
) -> Result<usize, Error> {
    for (&(send, sender, sent), &(receive, receiver, received)) in sends.iter().zip(receives) {
        if sent != received {
            return Err(builder.unequal((from, sender, sent), (to, receiver, received)));
        }
        builder.graph.ops[send as usize].work =
            builder.send(sender, (from.into(), to.into()), sent)?;
        builder.graph.ops[receive as usize].after.push(send);
    }
    let extra = sends.get(receives.len()).map(|it| (it, "send"));
    match extra.or(receives.get(sends.len()).map(|it| (it, "receive"))) {
        Some((&(_, step, bytes), what)) if !builder.replay.lenient => {
            let problem = format!(
                "this {what} of {bytes} B is unmatched: rank {from} sends {} times to rank {to}, which receives {} times",
                sends.len(),
                receives.len()
            );
            let remedy = format!("check the peers and tags, {LENIENT} to leave it out");
            Err(Error::new(problem, remedy).within(&builder.recording.describe(step)))
        }
        _ => Ok(sends.len().abs_diff(receives.len())),
    }
}
