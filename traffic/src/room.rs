//! Relocation: what an operation's programs use of a GPU, and a place of their own for it.
//!
//! Programs are written as if they had the GPU to themselves. So that several operations can run at
//! once, each gets a [`Room`]: a stretch of each region of memory, at the same addresses in all its GPUs.

use std::ops::Range;

use nvlsim_link_layer::UNIT_BYTES;

use crate::{FLAGS, INPUT, MAILBOXES, OUTPUT, Peer, Place, Program, STAGING, Step};

const REGIONS: [Range<u64>; 5] = [FLAGS, STAGING, MAILBOXES, OUTPUT, INPUT];
const IN_FLAGS: usize = 0;
const IN_MAILBOXES: usize = 2;
const IN_OUTPUT: usize = 3;
const IN_INPUT: usize = 4;
/// Data keeps its place in pages of memory, and in the longest access.
const ALIGNMENT: u64 = 1 << 16;

fn region_of(address: u64) -> usize {
    REGIONS[1..].partition_point(|region| region.start <= address)
}

/// The workers that an operation needs on one GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Crew {
    pub(crate) workers: usize,
    /// So many of the first need tags, since the last of them reaches other GPUs.
    pub(crate) tagged: usize,
}

/// What the programs of an operation use, on any of its GPUs.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// From the start of each region.
    bytes: [u64; REGIONS.len()],
    highest_signal: u64,
}

impl Footprint {
    /// Reads through one GPU's `programs`, adds what they use, and returns the workers that they need.
    pub fn add(&mut self, programs: Vec<Program>) -> Crew {
        let mut crew = Crew { workers: programs.len(), tagged: 0 };
        for (number, program) in programs.into_iter().enumerate() {
            program.for_each(|step| match step {
                Step::Delay(_) => {}
                Step::Wait { flag, value, .. } | Step::Signal { flag, value, .. } => {
                    self.cover(u64::from(flag) * UNIT_BYTES, UNIT_BYTES);
                    self.highest_signal = self.highest_signal.max(value);
                }
                Step::Receive { addresses, stale, .. } => {
                    for part in [addresses, stale].into_iter().filter(|it| !it.is_empty()) {
                        self.cover(part.start, part.end - part.start);
                    }
                }
                Step::Move(transfer) => {
                    for place in transfer.from.iter().chain(&transfer.to) {
                        self.cover(place.address, place.packing.room_for(transfer.bytes));
                    }
                    if transfer.remote().is_some() {
                        crew.tagged = number + 1;
                    }
                }
            });
        }
        crew
    }

    fn cover(&mut self, address: u64, bytes: u64) {
        let region = region_of(address);
        let Range { start, end } = REGIONS[region];
        let unit = if region == IN_FLAGS { UNIT_BYTES } else { ALIGNMENT };
        let reach = (address + bytes).next_multiple_of(unit).min(end) - start;
        self.bytes[region] = self.bytes[region].max(reach);
    }
}

/// One operation's part of each region of memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Room {
    parts: [Range<u64>; REGIONS.len()],
    /// The values of its flags lie above this, and so above any that an earlier operation gave them.
    /// Flags only rise, so they need no clearing, and a late signal to an ended operation does no harm.
    signals: Range<u64>,
}

impl Room {
    /// The lowest room for `footprint` that keeps clear of the addresses in `taken`, if there is any.
    /// No earlier operation raised a flag above `highest_signal`.
    pub fn find(
        footprint: &Footprint,
        taken: impl IntoIterator<Item = Range<u64>>,
        highest_signal: u64,
    ) -> Option<Self> {
        let mut taken: Vec<_> = taken.into_iter().filter(|it| !it.is_empty()).collect();
        taken.sort_unstable_by_key(|it| it.start);
        let mut parts = REGIONS;
        for (part, bytes) in parts.iter_mut().zip(footprint.bytes) {
            let unit = if *part == FLAGS { UNIT_BYTES } else { ALIGNMENT };
            let pass = |start: u64, other: &Range<u64>| match other.start < start + bytes {
                true => start.max(other.end.next_multiple_of(unit)),
                false => start,
            };
            let start = taken.iter().fold(part.start, pass);
            *part = (start + bytes <= part.end).then_some(start..start + bytes)?;
        }
        Some(Self { parts, signals: highest_signal..highest_signal + footprint.highest_signal })
    }

    /// The addresses that it takes.
    pub fn addresses(&self) -> impl Iterator<Item = Range<u64>> {
        self.parts.iter().cloned()
    }

    /// The most that its operation raises a flag to.
    pub fn highest_signal(&self) -> u64 {
        self.signals.end
    }

    pub(crate) fn mailboxes(&self) -> &Range<u64> {
        &self.parts[IN_MAILBOXES]
    }

    pub(crate) fn output(&self) -> &Range<u64> {
        &self.parts[IN_OUTPUT]
    }

    pub(crate) fn input(&self) -> &Range<u64> {
        &self.parts[IN_INPUT]
    }

    /// `program` in this room, with `group` as its multicast group.
    pub fn relocate(&self, program: Program, group: u16) -> Program {
        let room = self.clone();
        Box::new(program.map(move |step| room.step(step, group)))
    }

    fn address(&self, address: u64) -> u64 {
        let region = region_of(address);
        address - REGIONS[region].start + self.parts[region].start
    }

    fn step(&self, mut step: Step, group: u16) -> Step {
        let regroup = |peer: &mut Peer| {
            if let Peer::Group(number) = peer {
                *number = group;
            }
        };
        let first_flag = (self.parts[IN_FLAGS].start / UNIT_BYTES) as u32;
        match &mut step {
            Step::Delay(_) | Step::Wait { value: 0, .. } => {}
            Step::Wait { flag, value, .. } => {
                (*flag, *value) = (first_flag + *flag, self.signals.start + *value);
            }
            Step::Signal { to, flag, value } => {
                (*flag, *value) = (first_flag + *flag, self.signals.start + *value);
                regroup(to);
            }
            Step::Receive { addresses, stale, .. } => {
                let shift = self.mailboxes().start - MAILBOXES.start;
                for part in [addresses, stale] {
                    *part = part.start + shift..part.end + shift;
                }
            }
            Step::Move(transfer) => {
                for Place { peer, address, .. } in transfer.from.iter_mut().chain(&mut transfer.to)
                {
                    *address = self.address(*address);
                    peer.iter_mut().for_each(regroup);
                }
            }
        }
        step
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Rate;

    use super::*;
    use crate::Move;

    fn programs(staged: u64) -> Vec<Program> {
        let copy = |to| {
            let rate = Rate::from_bits_per_second(1);
            Step::Move(Move::new(staged, rate, Place::local(INPUT.start), to))
        };
        let steps = [
            vec![Step::Wait { flag: 2, value: 7, from: 0 }],
            vec![copy(Place::at(Peer::Group(0), STAGING.start))],
            vec![copy(Place::local(OUTPUT.start))],
        ];
        steps.into_iter().map(|it| Box::new(it.into_iter()) as Program).collect()
    }

    fn room(staged: u64, others: &[&Room]) -> Option<Room> {
        let mut footprint = Footprint::default();
        assert_eq!(footprint.add(programs(staged)), Crew { workers: 3, tagged: 2 });
        let highest = others.iter().map(|it| it.highest_signal()).max().unwrap_or(0);
        Room::find(&footprint, others.iter().flat_map(|it| it.addresses()), highest)
    }

    #[test]
    fn a_room_takes_the_lowest_gap_that_holds_it() {
        let first = room(1 << 30, &[]).unwrap();
        let second = room(1 << 30, &[&first]).unwrap();
        assert_eq!(room(1 << 30, &[&first, &second]), None);
        assert_eq!(room(1 << 30, &[&second]).unwrap().parts, first.parts);
        assert_eq!(room((1 << 30) + 1, &[&second]), None);
    }

    #[test]
    fn only_the_first_room_leaves_a_program_as_it_is() {
        let first = room(100, &[]).unwrap();
        let second = room(100, &[&first]).unwrap();
        let steps = |room: &Room, group| -> Vec<Step> {
            programs(100).into_iter().flat_map(|it| room.relocate(it, group)).collect()
        };
        assert!(programs(100).into_iter().flatten().eq(steps(&first, 0)));
        let [wait, Step::Move(store), _] = &steps(&second, 5)[..] else { panic!() };
        assert_eq!(*wait, Step::Wait { flag: 5, value: 14, from: 0 });
        assert_eq!(store.from, [Place::local(INPUT.start + ALIGNMENT)]);
        assert_eq!(store.to, [Place::at(Peer::Group(5), STAGING.start + ALIGNMENT)]);
    }
}
