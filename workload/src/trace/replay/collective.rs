//! The work of a collective from its ranks' parts, with sizes in nccl-tests' convention.

use nvlsim_rtl_model::{Reduction, Time};
use nvlsim_traffic::collective::{Flavour, Kind};

use super::Builder;
use crate::trace::Error;
use crate::trace::recording::{Part, Pattern, Size, Step};
use crate::{Call, GroupId, Work};

const MAX_BYTES: u64 = 64 << 30;

/// A rank's part in a collective.
#[derive(Clone, Copy)]
pub(super) struct Share<'a> {
    pub rank: u16,
    pub step: &'a Step,
    pub part: &'a Part,
}

pub(super) fn check_size(bytes: u64) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        let problem = format!("{bytes} B are more than the limit of 64 GiB");
        return Err(Error::new(problem, "check the trace's sizes"));
    }
    Ok(())
}

impl Pattern {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Nccl(kind) => kind.name(),
            Self::Uneven => Kind::AllToAll.name(),
            Self::Gather => "gather",
            Self::Scatter => "scatter",
        }
    }

    fn has_root(self) -> bool {
        match self {
            Self::Nccl(kind) => kind.has_root(),
            _ => self != Self::Uneven,
        }
    }
}

impl Size {
    /// That of a rank's larger buffer.
    pub(super) fn whole(self, ranks: usize) -> u64 {
        let ranks = ranks as u64;
        match self {
            Self::Whole(bytes) => bytes,
            Self::Block(bytes) => bytes.saturating_mul(ranks),
            Self::WholeAndBlock(bytes) => bytes / (ranks + 1) * ranks,
        }
    }
}

impl Builder<'_> {
    /// `shares` has one for each rank of `group`, in order.
    pub(super) fn collective(&mut self, group: GroupId, shares: &[Share]) -> Result<Work, Error> {
        let (first, ranks) = (shares[0], shares.len());
        for &share in shares {
            self.check(share, first, ranks)?;
        }
        let Part { pattern, size, element, op: (op, scaling), root, .. } = *first.part;
        let bytes = size.whole(ranks);
        let cells: Vec<u64> = match pattern {
            _ if ranks == 1 => return Ok(Work::Delay(Time::ZERO)),
            Pattern::Nccl(kind) => {
                let mut call = Call::new(kind, self.round(kind, bytes, first.part, ranks), element);
                if kind.reduces() {
                    (call.reduction, call.scaling) = (Reduction::new(element, op), scaling);
                }
                call.root = if kind.has_root() { root } else { 0 };
                return Ok(Work::Collective { group, call });
            }
            Pattern::Uneven if shares.iter().all(|it| is_even(it.part, bytes, ranks)) => {
                let bytes = self.round(Kind::AllToAll, bytes, first.part, ranks);
                return Ok(Work::Collective {
                    group,
                    call: Call::new(Kind::AllToAll, bytes, element),
                });
            }
            Pattern::Uneven => self.uneven(shares)?,
            Pattern::Gather | Pattern::Scatter => {
                self.count(ranks * ranks)?;
                let end =
                    |cell| if pattern == Pattern::Gather { cell % ranks } else { cell / ranks };
                let block =
                    |cell| if end(cell) == usize::from(root) { bytes / ranks as u64 } else { 0 };
                (0..ranks * ranks).map(block).collect()
            }
        };
        Ok(Work::Exchange { group, bytes: cells.into(), flavour: Flavour::SendRecv })
    }

    /// Refuses a share that cannot be, or that differs from the first.
    fn check(&self, share: Share, first: Share, ranks: usize) -> Result<(), Error> {
        let facts = |Share { part, .. }: Share| {
            let root = Some(part.root).filter(|_| part.pattern.has_root());
            (
                part.pattern,
                Some(part.size.whole(ranks)).filter(|_| part.pattern != Pattern::Uneven),
                root,
            )
        };
        let tell = |share: Share| {
            let (pattern, _, root) = facts(share);
            let root = root.filter(|_| root != facts(first).2 || share.part.root != 0);
            let root = root.map_or(String::new(), |root| format!(" with root {root}"));
            let (bytes, place) =
                (share.part.size.whole(ranks), self.recording.describe(share.step));
            format!("rank {} has {} of {bytes} B{root} ({place})", share.rank, pattern.name())
        };
        if facts(share) != facts(first) {
            let group = &self.recording.teams[share.part.team as usize].name;
            let problem = format!(
                "the ranks of group `{group}` disagree: {}, and {}",
                tell(first),
                tell(share)
            );
            return Err(Error::new(
                problem,
                "name traces of the same steps of one run, or one rank's",
            ));
        }
        match facts(share).2.filter(|&root| usize::from(root) >= ranks) {
            Some(root) => Err(Error::new(
                format!("its root is rank {root}, in a group of {ranks}"),
                "replay it on more GPUs",
            )),
            None => check_size(share.part.size.whole(ranks)),
        }
        .map_err(|error| error.within(&self.recording.describe(share.step)))
    }

    /// `bytes`, up to whole elements in equal blocks.
    fn round(&mut self, kind: Kind, bytes: u64, part: &Part, ranks: usize) -> u64 {
        let unit = (part.element.bytes() * if kind.has_blocks() { ranks } else { 1 }) as u64;
        if !bytes.is_multiple_of(unit) {
            self.notice("some sizes are rounded up, to whole elements for each rank");
        }
        bytes.next_multiple_of(unit).min(MAX_BYTES / unit * unit)
    }

    /// What each rank sends to each, checked against what each says that it receives.
    fn uneven(&mut self, shares: &[Share]) -> Result<Vec<u64>, Error> {
        let ranks = shares.len();
        self.count(ranks * ranks)?;
        let mut cells = Vec::with_capacity(ranks * ranks);
        let mut is_listed = true;
        for Share { part, .. } in shares {
            match part.splits.as_ref().filter(|splits| splits.sent.len() == ranks) {
                Some(splits) => cells.extend(&splits.sent),
                None => {
                    is_listed = false;
                    cells.extend(vec![part.size.whole(ranks) / ranks as u64; ranks]);
                }
            }
        }
        if !is_listed {
            self.notice("where an all-to-all's splits are unknown, a rank sends to all alike");
            return Ok(cells);
        }
        for (to, receiver) in shares.iter().enumerate() {
            let expected = receiver.part.splits.iter().flat_map(|splits| &splits.received);
            for ((from, sender), &bytes) in shares.iter().enumerate().zip(expected) {
                if cells[from * ranks + to] != bytes {
                    let sent = (sender.rank, sender.step, cells[from * ranks + to]);
                    return Err(self.unequal(sent, (receiver.rank, receiver.step, bytes)));
                }
            }
        }
        Ok(cells)
    }

    /// The refusal of a message whose ends differ. Each is a rank, its step and its size.
    pub(super) fn unequal(&self, sent: (u16, &Step, u64), received: (u16, &Step, u64)) -> Error {
        let [sender, receiver] = [sent.1, received.1].map(|step| self.recording.describe(step));
        let problem = format!(
            "the ranks disagree: rank {} sends {} B ({sender}), and rank {} receives {} B ({receiver})",
            sent.0, sent.2, received.0, received.2
        );
        Error::new(problem, "name traces of the same steps of one run, or one rank's")
    }
}

/// Whether the rank sends `bytes` in equal blocks, and expects the same.
fn is_even(part: &Part, bytes: u64, ranks: usize) -> bool {
    let listed = part.splits.iter().filter(|splits| splits.sent.len() == ranks);
    let mut sizes = listed.flat_map(|splits| splits.sent.iter().chain(&splits.received));
    part.size.whole(ranks) == bytes && sizes.all(|&size| size == bytes / ranks as u64)
}
