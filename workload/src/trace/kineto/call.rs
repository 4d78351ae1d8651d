//! What an NCCL kernel's arguments say that it did.

use std::collections::HashMap;

use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::Kind;

use super::json::{Args, Distributed};
use super::loose::Loose;
use crate::trace::Error;
use crate::trace::recording::{
    self, Action, MAX_RANKS, Members, Message, Part, Pattern, Recording, Size, Splits, TeamId,
};

/// The process groups of one file.
pub(super) struct Calls {
    world: Option<u64>,
    /// The ranks in `pg_config`, by each group's name.
    configured: HashMap<String, Vec<i64>>,
    /// By the name and the ranks that kernels give.
    teams: HashMap<(String, String), TeamId>,
}

impl Calls {
    pub fn new(distributed: Distributed) -> Self {
        let groups = distributed.pg_config.into_iter();
        let configured = groups.filter_map(|it| Some((it.pg_name.name(), ranks(it.ranks.text())?)));
        let configured = configured.collect();
        Self { world: distributed.world_size.count(), configured, teams: HashMap::new() }
    }

    pub fn action(
        &mut self,
        args: &Args,
        time: Time,
        recording: &mut Recording,
    ) -> Result<Action, Error> {
        let incomplete = |lacks| Ok(Action::Incomplete { lacks, time });
        let name = args.collective.text().to_lowercase().replace('_', "");
        if name.contains("barrier") {
            return Ok(Action::Collective(Part::barrier(self.team(args, recording)?)));
        }
        let (Some(sent), Some(received)) = (args.elements_in.count(), args.elements_out.count())
        else {
            return incomplete("size (`In msg nelems`, which older versions of PyTorch leave out)");
        };
        let Some(element) = recording::torch_element(args.dtype.text()) else {
            return incomplete("`dtype` of a known size");
        };
        let [sent, received] = [sent, received].map(|it| it.saturating_mul(element.bytes() as u64));
        let whole = sent.max(received);
        let team = self.team(args, recording)?;
        if let Some((peer, end)) = match name.as_str() {
            "send" => Some((&args.destination, Action::Send as fn(_) -> _)),
            "recv" => Some((&args.source, Action::Receive as fn(_) -> _)),
            _ => None,
        } {
            let Some(peer) = peer.integer() else {
                return incomplete("peer (`Src Rank` or `Dst Rank`)");
            };
            let peer = recording::rank(peer)?;
            return Ok(end(Message { peer, channel: team.into(), bytes: whole }));
        }
        // The first match counts: "reduce" is part of two other names.
        let patterns = [
            ("allreduce", Pattern::Nccl(Kind::AllReduce), Size::Whole(whole)),
            ("allgather", Pattern::Nccl(Kind::AllGather), Size::Whole(whole)),
            ("reducescatter", Pattern::Nccl(Kind::ReduceScatter), Size::Whole(whole)),
            ("alltoall", Pattern::Uneven, Size::Whole(sent)),
            ("broadcast", Pattern::Nccl(Kind::Broadcast), Size::Whole(whole)),
            ("reduce", Pattern::Nccl(Kind::Reduce), Size::Whole(whole)),
            ("gather", Pattern::Gather, Size::Block(sent)),
            ("scatter", Pattern::Scatter, Size::Block(received)),
        ];
        let Some(&(_, pattern, size)) = patterns.iter().find(|(word, ..)| name.contains(word))
        else {
            return incomplete("known `Collective name`");
        };
        let mut part = Part::new(team, pattern, size, element);
        if pattern == Pattern::Uneven {
            let shares = |splits: &Loose, bytes| shares(splits.text(), bytes);
            let received = shares(&args.splits_out, received).unwrap_or_default();
            part.splits =
                shares(&args.splits_in, sent).map(|sent| Box::new(Splits { sent, received }));
            if args.splits_in.text().contains("...") {
                recording
                    .notice("all-to-alls whose splits the profiler cut short are made even: {}");
            }
        }
        Ok(Action::Collective(part))
    }

    fn team(&mut self, args: &Args, recording: &mut Recording) -> Result<TeamId, Error> {
        let key = (args.group_name.name(), args.group_ranks.text().to_owned());
        if let Some(&team) = self.teams.get(&key) {
            return Ok(team);
        }
        let size = args.group_size.count();
        let mut lists = self.configured.get(&key.0).cloned().into_iter().chain(ranks(&key.1));
        let fits = |ranks: &Vec<i64>| size.map_or(!ranks.is_empty(), |it| it == ranks.len() as u64);
        let members = match lists.find(fits) {
            Some(ranks) => Members::listed(ranks)?,
            None if size.is_none() || size == self.world => Members::All,
            None => Members::Users(size.filter(|&it| it > 0).map(|it| it as usize)),
        };
        let name = match (args.group_description.text(), key.0.as_str()) {
            ("" | "undefined", "") => size.map_or("all".to_owned(), |size| format!("{size} ranks")),
            ("" | "undefined", name) => name.to_owned(),
            (description, name) => format!("{description:.50} {name}"),
        };
        let team = recording.team(&name, members)?;
        self.teams.insert(key, team);
        Ok(team)
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    let inside = list.trim().trim_start_matches('[').trim_end_matches(']');
    inside.split(',').map(str::trim).filter(|item| !item.is_empty()).take(MAX_RANKS + 1)
}

/// PyTorch cuts a long list to `[0, 8, ..., 504]`. If its steps are even, it is made whole.
fn ranks(list: &str) -> Option<Vec<i64>> {
    let numbers = |list| items(list).map(|it| it.parse::<u16>().ok().map(i64::from)).collect();
    let Some((head, tail)) = list.split_once("...") else { return numbers(list) };
    let (head, tail): (Vec<i64>, Vec<i64>) = (numbers(head)?, numbers(tail)?);
    let (&[first, second, ..], &[last]) = (&head[..], &tail[..]) else { return None };
    let step = usize::try_from(second - first).ok().filter(|&step| step > 0)?;
    let all: Vec<i64> = (first..=last).step_by(step).take(MAX_RANKS + 1).collect();
    (all.starts_with(&head) && all.last() == Some(&last)).then_some(all)
}

/// `bytes` in the proportions of `splits`, which count a tensor's rows.
fn shares(splits: &str, bytes: u64) -> Option<Vec<u64>> {
    let rows: Vec<u64> = items(splits).map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let sum = rows.iter().map(|&it| u128::from(it)).sum::<u128>().max(1);
    let share = |&rows: &u64| (u128::from(bytes) * u128::from(rows) / sum) as u64;
    (!rows.is_empty()).then(|| rows.iter().map(share).collect())
}
