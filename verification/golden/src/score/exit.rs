//! What one port is expected to carry, and what it has carried lately.

use std::collections::{BTreeMap, VecDeque};

use super::Compared;
use super::doubt::Doubt;

/// How far a diagnosis looks, into a queue or into the past. A clean run looks only at heads.
const REACH: usize = 1024;
/// How many packets of each queue a corrupted one may be taken for.
const CANDIDATES: usize = 4;
/// How many earlier packets a finding shows.
const SHOWN: usize = 4;

/// Packets that must keep their order: a channel, and the port that they came by.
pub(super) type Lane = (u32, usize);

#[derive(Debug)]
pub(super) struct Expected<T> {
    pub(super) item: T,
    /// When and where it was last seen.
    pub(super) cycle: u64,
    pub(super) from: usize,
}

/// Where an expected packet waits: its lane, if it has one, and its depth.
pub(super) type Place = (Option<Lane>, usize);

#[derive(Debug)]
pub(super) struct Exit<T> {
    lanes: BTreeMap<Lane, VecDeque<Expected<T>>>,
    /// Packets that may come in any order.
    loose: VecDeque<Expected<T>>,
    pub(super) doubts: VecDeque<Doubt<T>>,
    /// Packets that a finding has accounted for. They may yet come, and are then let pass.
    excused: VecDeque<T>,
    recent: VecDeque<(u64, T)>,
}

impl<T: Compared> Exit<T> {
    pub(super) fn new() -> Self {
        let (loose, doubts, excused, recent) = Default::default();
        Self { lanes: BTreeMap::new(), loose, doubts, excused, recent }
    }

    pub(super) fn expect(&mut self, channel: Option<u32>, expected: Expected<T>) {
        match channel {
            Some(channel) => self.lanes.entry((channel, expected.from)).or_default(),
            None => &mut self.loose,
        }
        .push_back(expected);
    }

    /// Takes `item` if it may come next.
    ///
    /// If it heads several lanes, nothing says which one it came from. They all move on, and the
    /// twins that are left may come at any time, so that no legal interleaving is refused.
    pub(super) fn take_next(&mut self, channel: u32, item: &T) -> Option<Expected<T>> {
        let twin = self.loose.iter().position(|it| it.item == *item);
        let mut taken = twin.and_then(|depth| self.loose.remove(depth));
        for (_, lane) in self.lanes.range_mut((channel, 0)..=(channel, usize::MAX)) {
            if let Some(mut head) = lane.pop_front_if(|head| head.item == *item) {
                match &mut taken {
                    None => taken = Some(head),
                    Some(taken) => {
                        if head.cycle < taken.cycle {
                            std::mem::swap(taken, &mut head);
                        }
                        self.loose.push_back(head);
                    }
                }
            }
        }
        taken
    }

    /// The first `depth` packets of each queue.
    pub(super) fn waiting(&self, depth: usize) -> impl Iterator<Item = (Place, &Expected<T>)> {
        let lanes = self.lanes.iter().map(move |(&lane, queue)| (Some(lane), queue, depth));
        lanes.chain([(None, &self.loose, depth.max(REACH))]).flat_map(|(lane, queue, depth)| {
            queue.iter().take(depth).enumerate().map(move |(depth, it)| ((lane, depth), it))
        })
    }

    /// Where `item` waits behind the fewest others.
    pub(super) fn find(&self, item: &T) -> Option<Place> {
        let places = self.waiting(REACH).filter(|(_, it)| it.item == *item);
        places.map(|(place, _)| place).min_by_key(|&(_, depth)| depth)
    }

    /// The packet that `item` is most like, and the number of fields in which they differ.
    pub(super) fn nearest(&self, item: &T) -> Option<(usize, Place)> {
        let rank = |((lane, depth), it): (Place, &Expected<T>)| {
            let (fields, bits) = it.item.distance(item);
            (fields, lane.map_or(0, |_| depth), bits, it.cycle, (lane, depth))
        };
        self.waiting(CANDIDATES).map(rank).min().map(|(fields, .., place)| (fields, place))
    }

    fn queue(&mut self, lane: Option<Lane>) -> &mut VecDeque<Expected<T>> {
        match lane {
            Some(lane) => self.lanes.entry(lane).or_default(),
            None => &mut self.loose,
        }
    }

    pub(super) fn remove(&mut self, (lane, depth): Place) -> Expected<T> {
        self.queue(lane).remove(depth).expect("a place holds a packet")
    }

    /// Takes out the packets ahead of `place`.
    pub(super) fn remove_ahead(&mut self, (lane, depth): Place) -> Vec<Expected<T>> {
        self.queue(lane).drain(..depth).collect()
    }

    pub(super) fn excuse(&mut self, item: T) {
        remember(&mut self.excused, item);
    }

    pub(super) fn take_excused(&mut self, item: &T) -> bool {
        let place = self.excused.iter().position(|it| it == item);
        place.and_then(|place| self.excused.remove(place)).is_some()
    }

    pub(super) fn carried(&mut self, cycle: u64, item: T) {
        remember(&mut self.recent, (cycle, item));
    }

    /// When it last carried `item`, if that was lately.
    pub(super) fn last_carried(&self, item: &T) -> Option<u64> {
        self.recent.iter().rfind(|(_, it)| it == item).map(|&(cycle, _)| cycle)
    }

    pub(super) fn before(&self) -> Vec<String> {
        let shown = self.recent.iter().skip(self.recent.len().saturating_sub(SHOWN));
        shown.map(|(cycle, item)| format!("cycle {cycle}: {}", item.describe())).collect()
    }
}

fn remember<T>(past: &mut VecDeque<T>, item: T) {
    if past.len() == REACH {
        past.pop_front();
    }
    past.push_back(item);
}
