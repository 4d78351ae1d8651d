//! Gives each member of a log its rank among all, and each communicator its members.

use std::sync::Arc;

use super::{Communicator, Log, Member};
use crate::trace::Error;
use crate::trace::recording::{Members, Recording, TeamId};

pub(super) const WITH_INIT: &str =
    "log the whole run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL";

pub(super) struct Layout {
    /// Of each member.
    pub ranks: Vec<u16>,
    /// Of each communicator that has calls, with its members' ranks.
    pub teams: Vec<Option<(TeamId, Arc<[u16]>)>>,
}

impl Layout {
    pub fn new(log: &Log, recording: &mut Recording) -> Result<Self, Error> {
        let largest = log.communicators.iter().map(|it| it.size).max().unwrap_or(1);
        let world = largest.max(log.members.len());
        recording.set_world(world)?;
        let ranks = ranks(log, world, recording)?;
        let mut is_used = vec![false; log.communicators.len()];
        for (_, seat, _) in log.members.iter().flat_map(|member| &member.calls) {
            is_used[seat.communicator as usize] = true;
        }
        let mut teams = Vec::new();
        for (index, communicator) in log.communicators.iter().enumerate() {
            // Nothing is sent within one rank.
            if !is_used[index] || communicator.size == 1 {
                teams.push(None);
                continue;
            }
            let members = match ranks[..] {
                [rank] => around(communicator, rank, world, recording),
                _ => members(communicator, &ranks)
                    .map_err(|error| error.within(&recording.place(communicator.spot)))?,
            };
            let members: Arc<[u16]> = members.into();
            let name = format!("comm {}", recording.teams.len());
            teams.push(Some((recording.team(&name, Members::Listed(members.clone()))?, members)));
        }
        Ok(Self { ranks, teams })
    }
}

/// Those of the first communicator that has everyone, or else by host and device.
fn ranks(log: &Log, world: usize, recording: &mut Recording) -> Result<Vec<u16>, Error> {
    let count = log.members.len();
    if count > 1 && count < world {
        let problem = format!("the log has {count} of {world} ranks");
        let remedy = "name the logs of all ranks, or one rank's to replay on all";
        return Err(Error::new(problem, remedy).within(&recording.files[0]));
    }
    let mut ranks = vec![0; count];
    let is_whole = |it: &&Communicator| {
        it.size == world && it.seats.len() == count && it.seats.iter().all(|seat| seat.1.is_some())
    };
    if let Some(whole) = log.communicators.iter().find(is_whole) {
        whole.seats.iter().for_each(|&(member, rank)| ranks[member as usize] = rank.unwrap_or(0));
    } else if count > 1 {
        recording.notice("the log does not number all ranks, so they go by host and device");
        let mut order: Vec<_> = log.members.iter().enumerate().collect();
        order.sort_by_key(|(_, it)| (&it.process.host, it.device, it.process.pid));
        let is_shared = |[(_, a), (_, b)]: &[(usize, &Member); 2]| {
            (&a.process.host, a.device) == (&b.process.host, b.device)
        };
        if order.array_windows().any(is_shared)
            && log.communicators.iter().all(|it| it.size < count)
        {
            recording.notice(
                "processes that name the same device are replayed side by side, each on its own \
                 GPU; if they are of several runs, name the logs of one",
            );
        }
        (0..).zip(order).for_each(|(rank, (member, _))| ranks[member] = rank);
    }
    Ok(ranks)
}

fn members(communicator: &Communicator, ranks: &[u16]) -> Result<Vec<u16>, Error> {
    let seats = communicator.seats.iter();
    let mut seats: Vec<_> = seats.map(|&(member, rank)| (rank, ranks[member as usize])).collect();
    seats.sort_unstable();
    let (found, size) = (seats.len(), communicator.size);
    let is_seated = (0..).zip(&seats).all(|(at, seat)| seat.0.is_none_or(|rank| rank == at));
    let problem = if found < size {
        format!("a communicator of {size} ranks appears on only {found}")
    } else if found > size || !is_seated {
        format!("communicators of {size} ranks cannot be told apart without their `commId`")
    } else {
        let members: Vec<u16> = seats.into_iter().map(|(_, rank)| rank).collect();
        Members::listed(members.iter().map(|&rank| rank.into()))?;
        return Ok(members);
    };
    Err(Error::new(problem, WITH_INIT))
}

/// One rank's log does not name the others, so they are taken to be its neighbours.
fn around(
    communicator: &Communicator,
    rank: u16,
    world: usize,
    recording: &mut Recording,
) -> Vec<u16> {
    let (size, rank) = (communicator.size, usize::from(rank));
    if size < world {
        recording.notice(
            "one rank's log does not name the members of smaller communicators, so they are \
             taken to be neighbours",
        );
    }
    let first = (rank / size * size).min(world - size);
    let own = communicator.seats[0].1.map_or(rank - first, usize::from);
    (0..size).map(|seat| (first + (rank - first + size + seat - own) % size) as u16).collect()
}
