//! NCCL's log: the calls of all ranks, in any number of files, with no times.
//!
//! A call names its communicator by an address, which means something only in its own process. The line
//! that ends the communicator's making joins that to a rank and to an id that all its ranks share.

mod line;
mod ranks;
mod steps;

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use self::line::{Call, Init, MARK, Message, Process};
use super::Error;
use super::input::{Input, Meter};
use super::recording::{self, MAX_RANKS, Recording, Spot, Step};

/// A GPU as one process uses it, which is a rank.
struct Member {
    process: Process,
    device: i64,
    calls: Vec<(Call, Seat, Spot)>,
    /// How many communicators of each origin it has joined.
    joined: HashMap<Origin, u32>,
}

/// What all ranks of a communicator know of it. They count those of one origin in the same order.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Id(String),
    SplitFrom(u32),
    /// Nothing but its size.
    Size(usize),
}

struct Communicator {
    size: usize,
    /// Where it first appears.
    spot: Spot,
    /// Each member, with its rank if the log gives it.
    seats: Vec<(u32, Option<u16>)>,
}

/// A member's place in a communicator.
#[derive(Clone, Copy)]
struct Seat {
    communicator: u32,
    member: u32,
}

#[derive(Default)]
pub(super) struct Log {
    members: Vec<Member>,
    communicators: Vec<Communicator>,
    member_ids: BTreeMap<(Process, i64), u32>,
    /// By origin, the count of that origin, and a split's colour.
    communicator_ids: HashMap<(Origin, u32, String), u32>,
    /// By the address in a process. A new communicator may take an old one's.
    seats: BTreeMap<(Process, u64), Seat>,
}

impl Log {
    pub fn read(
        &mut self,
        mut input: Input,
        meter: &Meter,
        recording: &mut Recording,
    ) -> Result<(), Error> {
        let mut line = String::new();
        for number in 1.. {
            line.clear();
            // The meter bounds a line's length.
            if input.read_line(&mut line)? == 0 {
                break;
            }
            // Web pages put these in what is copied from them.
            if line.contains('\u{a0}') {
                line = line.replace('\u{a0}', " ");
            }
            // Progress bars end in a carriage return, and processes write into each other's lines.
            let mut pieces = line.split(MARK).peekable();
            let mut before = pieces.next().unwrap_or("");
            while let Some(text) = pieces.next() {
                meter.record();
                let is_cut = pieces.peek().is_none() && !text.contains(['\n', '\r']);
                let own = text.split('\r').next().unwrap_or(text);
                match line::message(own) {
                    // A job that is killed leaves part of a line.
                    Err(_) | Ok(Message::Call(_, _, None)) if is_cut && !own.contains("stream") => {
                        recording.notice("a log ends in a part of a line, which is left out");
                        Ok(())
                    }
                    message => message
                        .and_then(|it| self.add(before, it, recording.spot(number), recording)),
                }
                .map_err(|error| error.within(&recording.within_file(number)))?;
                before = text;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        before: &str,
        message: Message,
        spot: Spot,
        recording: &mut Recording,
    ) -> Result<(), Error> {
        let speaker = || {
            line::speaker(before).ok_or_else(|| {
                let problem = format!("`host:pid:tid [device]` does not stand before `{MARK}`");
                Error::new(problem, "keep the start of each line, which tells the ranks apart")
            })
        };
        match message {
            Message::Other => {}
            Message::Init(init) => {
                recording.keep(1024)?;
                self.init(speaker()?, &init, spot)?;
            }
            Message::Call(call, address, size) => {
                recording.keep(size_of::<Step>() + size_of::<(Call, Seat, Spot)>())?;
                let (process, device) = speaker()?;
                let key = (process, address);
                let seat = match (self.seats.get(&key), size) {
                    (Some(&seat), _)
                        if size.is_none_or(|it| {
                            it == self.communicators[seat.communicator as usize].size
                        }) =>
                    {
                        seat
                    }
                    (_, Some(ranks)) => {
                        recording.keep(1024)?;
                        let member = self.member(&key.0, device)?;
                        let seat =
                            self.join(member, (Origin::Size(ranks), ""), (None, ranks), spot)?;
                        *self.seats.entry(key).insert_entry(seat).get()
                    }
                    _ => {
                        return Err(Error::new(
                            "the call's communicator is unknown",
                            ranks::WITH_INIT,
                        ));
                    }
                };
                self.members[seat.member as usize].calls.push((call, seat, spot));
            }
        }
        Ok(())
    }

    fn init(
        &mut self,
        (process, device): (Process, i64),
        init: &Init,
        spot: Spot,
    ) -> Result<(), Error> {
        // One thread may drive several GPUs, so the device in brackets need not be the communicator's.
        let member = self.member(&process, init.device.unwrap_or(device))?;
        let split = init.parent.and_then(|(address, colour)| {
            Some((
                Origin::SplitFrom(self.seats.get(&(process.clone(), address))?.communicator),
                colour,
            ))
        });
        let id = init.id.map(|id| (Origin::Id(format!("{id:.40}")), ""));
        let origin = split.or(id).unwrap_or((Origin::Size(init.ranks), ""));
        let seat = self.join(member, origin, (Some(init.rank), init.ranks), spot)?;
        self.seats.insert((process, init.comm), seat);
        Ok(())
    }

    fn member(&mut self, process: &Process, device: i64) -> Result<u32, Error> {
        let next = self.members.len() as u32;
        let member = *self.member_ids.entry((process.clone(), device)).or_insert(next);
        if member == next {
            let (calls, joined) = Default::default();
            self.members.push(Member { process: process.clone(), device, calls, joined });
        }
        if self.members.len() > MAX_RANKS { Err(recording::too_many_ranks()) } else { Ok(member) }
    }

    fn join(
        &mut self,
        member: u32,
        (origin, colour): (Origin, &str),
        (rank, size): (Option<u16>, usize),
        spot: Spot,
    ) -> Result<Seat, Error> {
        let count = self.members[member as usize].joined.entry(origin.clone()).or_default();
        *count += 1;
        let (key, next) =
            ((origin, *count, format!("{colour:.20}")), self.communicators.len() as u32);
        let communicator = *self.communicator_ids.entry(key).or_insert(next);
        if communicator == next {
            self.communicators.push(Communicator { size, spot, seats: Vec::new() });
        }
        let known = &mut self.communicators[communicator as usize];
        if known.size != size || rank.is_some_and(|rank| usize::from(rank) >= size) {
            let problem =
                format!("the rank or `nranks` does not fit a communicator of {}", known.size);
            return Err(Error::new(problem, "name the logs of one run"));
        }
        known.seats.push((member, rank));
        Ok(Seat { communicator, member })
    }

    /// Adds the ranks of all files to `recording`.
    pub fn finish(self, recording: &mut Recording) -> Result<(), Error> {
        if self.members.iter().all(|member| member.calls.is_empty()) {
            let error = Error::new("has no call of NCCL", ranks::WITH_INIT);
            return Err(error.within(recording.files.first().map_or("the log", |it| it)));
        }
        let layout = ranks::Layout::new(&self, recording)?;
        steps::add(&self, &layout, recording)
    }
}
