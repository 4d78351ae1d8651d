//! What each rank did, in the same terms for every format.

use std::collections::HashMap;
use std::sync::Arc;

use nvlsim_rtl_model::{Element, Op, Time};
use nvlsim_traffic::collective::{Kind, Scaling};

use super::error::printable;
use super::{Error, Format};

pub(super) const MAX_RANKS: usize = 4096;
/// The most that readers keep of a trace, by their own count.
const MAX_KEPT_BYTES: usize = 2 << 30;
const LONGEST_NAME: usize = 100;

/// The index of a name in [`Recording::names`].
pub(super) type NameId = u32;
/// The index of a team in [`Recording::teams`].
pub(super) type TeamId = u32;

/// A process group, as the trace knows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Team {
    pub name: String,
    pub members: Members,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Members {
    All,
    /// In the order of their ranks in the group, none twice.
    Listed(Arc<[u16]>),
    /// The trace does not say, so they are the ranks that use it. It may say how many they are.
    Users(Option<usize>),
}

impl Members {
    /// An empty list means all ranks.
    pub fn listed(ranks: impl IntoIterator<Item = i64>) -> Result<Self, Error> {
        let (mut seen, mut list) = ([false; MAX_RANKS], Vec::new());
        for number in ranks {
            let rank = rank(number)?;
            if std::mem::replace(&mut seen[usize::from(rank)], true) {
                return Err(Error::new(format!("a group has rank {rank} twice"), "list it once"));
            }
            list.push(rank);
        }
        Ok(if list.is_empty() { Self::All } else { Self::Listed(list.into()) })
    }
}

/// Who sends what to whom in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    Nccl(Kind),
    /// An all-to-all whose ranks may differ in size.
    Uneven,
    Gather,
    Scatter,
}

/// A size in bytes, in the trace's own convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    /// A rank's larger buffer, as nccl-tests counts.
    Whole(u64),
    /// One rank's share of that.
    Block(u64),
    /// The larger buffer and one share, added up.
    WholeAndBlock(u64),
}

/// The bytes that a rank sends to each rank of its team, and receives from each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Splits {
    pub sent: Vec<u64>,
    pub received: Vec<u64>,
}

/// One rank's part in a collective.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub team: TeamId,
    pub pattern: Pattern,
    pub size: Size,
    pub element: Element,
    pub op: (Op, Option<Scaling>),
    /// Its rank in the team.
    pub root: u16,
    pub splits: Option<Box<Splits>>,
}

impl Part {
    pub fn new(team: TeamId, pattern: Pattern, size: Size, element: Element) -> Self {
        Self { team, pattern, size, element, op: (Op::Sum, None), root: 0, splits: None }
    }

    /// A barrier, which on GPUs is an all-reduce of one element.
    pub fn barrier(team: TeamId) -> Self {
        Self::new(team, Pattern::Nccl(Kind::AllReduce), Size::Whole(4), Element::F32)
    }
}

/// One end of a message.
#[derive(Clone, Copy, Debug)]
pub(super) struct Message {
    /// The other end's rank among all.
    pub peer: u16,
    /// Messages match only within a tag or a communicator.
    pub channel: i64,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    /// The host's work, or a GPU's idle time.
    Host(Time),
    Compute {
        stream: u16,
        time: Time,
    },
    Collective(Part),
    Send(Message),
    Receive(Message),
    /// Communication that the trace says too little about, and how long it took.
    Incomplete {
        lacks: &'static str,
        time: Time,
    },
}

/// A node, an event or a line, and the index of its file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub file: u32,
    pub number: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub name: NameId,
    pub spot: Spot,
    pub action: Action,
    /// Earlier steps of the same rank.
    pub after: Box<[u32]>,
}

#[derive(Debug, Default)]
pub(super) struct Rank {
    pub number: Option<u16>,
    pub file: u32,
    pub steps: Vec<Step>,
}

impl Rank {
    pub fn number(&self) -> u16 {
        self.number.unwrap_or(0)
    }

    pub fn add(&mut self, name: NameId, spot: Spot, action: Action, mut after: Vec<u32>) -> u32 {
        after.sort_unstable();
        after.dedup();
        self.steps.push(Step { name, spot, action, after: after.into() });
        self.steps.len() as u32 - 1
    }
}

#[derive(Debug)]
pub(super) struct Recording {
    format: Format,
    pub files: Vec<String>,
    /// One, or all in order.
    pub ranks: Vec<Rank>,
    /// How many ranks the program had, if the trace says.
    pub world: Option<usize>,
    pub teams: Vec<Team>,
    pub names: Vec<Arc<str>>,
    /// Each with the number of cases that it is about.
    pub notices: Vec<(&'static str, u64)>,
    team_ids: HashMap<Team, TeamId>,
    name_ids: HashMap<Arc<str>, NameId>,
    kept_bytes: usize,
}

impl Recording {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            files: Vec::new(),
            ranks: Vec::new(),
            world: None,
            teams: Vec::new(),
            names: Vec::new(),
            notices: Vec::new(),
            team_ids: HashMap::new(),
            name_ids: HashMap::new(),
            kept_bytes: 0,
        }
    }

    /// Counts memory that a reader is about to keep.
    pub fn keep(&mut self, bytes: usize) -> Result<(), Error> {
        self.kept_bytes += bytes;
        if self.kept_bytes > MAX_KEPT_BYTES {
            let problem = "the trace's operations take more than the limit of 2 GiB";
            return Err(Error::new(problem, "record fewer steps, or name one rank's file"));
        }
        Ok(())
    }

    pub fn name(&mut self, text: &str) -> Result<NameId, Error> {
        let text = &text[..text.floor_char_boundary(LONGEST_NAME)];
        if let Some(&id) = self.name_ids.get(text) {
            return Ok(id);
        }
        self.keep(2 * text.len() + 80)?;
        self.name_ids.insert(text.into(), self.names.len() as NameId);
        self.names.push(printable(text).into());
        Ok(self.names.len() as NameId - 1)
    }

    pub fn team(&mut self, name: &str, members: Members) -> Result<TeamId, Error> {
        let team =
            Team { name: printable(&name[..name.floor_char_boundary(LONGEST_NAME)]), members };
        if let Some(&id) = self.team_ids.get(&team) {
            return Ok(id);
        }
        self.keep(4 * MAX_RANKS)?;
        self.team_ids.insert(team.clone(), self.teams.len() as TeamId);
        self.teams.push(team);
        Ok(self.teams.len() as TeamId - 1)
    }

    /// Counts a case of a notice, in which `{}` stands for their number.
    pub fn notice(&mut self, text: &'static str) {
        match self.notices.iter_mut().find(|(known, _)| *known == text) {
            Some((_, count)) => *count += 1,
            None => self.notices.push((text, 1)),
        }
    }

    /// A place in the file that is being read.
    pub fn spot(&self, number: u64) -> Spot {
        Spot { file: self.files.len() as u32 - 1, number }
    }

    /// A place in a file, in words.
    pub fn within_file(&self, number: u64) -> String {
        match self.format {
            Format::Chakra => format!("node {number}"),
            Format::PyTorch => format!("traceEvents[{number}]"),
            Format::NcclLog => format!("line {number}"),
        }
    }

    pub fn place(&self, spot: Spot) -> String {
        format!("{}: {}", self.files[spot.file as usize], self.within_file(spot.number))
    }

    /// The step's place and name.
    pub fn describe(&self, step: &Step) -> String {
        format!("{} `{}`", self.place(step.spot), self.names[step.name as usize])
    }

    pub fn set_world(&mut self, ranks: usize) -> Result<(), Error> {
        match self.world.replace(ranks) {
            _ if ranks > MAX_RANKS => Err(too_many_ranks()),
            Some(other) if other != ranks => Err(Error::new(
                format!("is from a run of {ranks} ranks, and another file from one of {other}"),
                "name the files of one run",
            )),
            _ => Ok(()),
        }
    }

    /// Sorts the ranks, of which there must be one or all.
    pub fn order_ranks(&mut self) -> Result<(), Error> {
        self.ranks.sort_by_key(|rank| rank.number);
        let file = |rank: &Rank| self.files[rank.file as usize].as_str();
        let remedy = "name the files of all ranks of one run, or one rank's to replay on all";
        let last = self.ranks.last().ok_or_else(|| Error::new("there is no file", remedy))?;
        let highest = usize::from(last.number());
        if let Some(world) = self.world.filter(|&world| world <= highest) {
            let problem = format!("is of rank {highest}, in a run of {world} ranks");
            return Err(Error::new(problem, remedy).within(file(last)));
        }
        if self.ranks.len() == 1 {
            return Ok(());
        }
        if self.ranks[0].number.is_none() {
            let remedy = match self.format {
                Format::Chakra => "name the files PREFIX.0.et, PREFIX.1.et and so on",
                _ => "name only traces that have `distributedInfo`, or one to replay on all",
            };
            return Err(Error::new("does not give its rank", remedy).within(file(&self.ranks[0])));
        }
        if let Some([a, b]) = self.ranks.array_windows().find(|[a, b]| a.number == b.number) {
            let problem = format!("{} and {} are both of rank {}", file(a), file(b), a.number());
            return Err(Error::new(problem, remedy));
        }
        let (found, world) = (self.ranks.len(), self.world.unwrap_or(highest + 1));
        if found < world {
            let is_there = |rank: &usize| usize::from(self.ranks[*rank].number()) == *rank;
            let missing = (0..found).take_while(is_there).count();
            let problem =
                format!("rank {missing} is missing: the trace has {found} of {world} ranks");
            return Err(Error::new(problem, remedy).within(file(last)));
        }
        Ok(())
    }
}

pub(super) fn too_many_ranks() -> Error {
    Error::new(format!("has more than the limit of {MAX_RANKS} ranks"), "trace a smaller run")
}

pub(super) fn rank(number: i64) -> Result<u16, Error> {
    u16::try_from(number).ok().filter(|&rank| usize::from(rank) < MAX_RANKS).ok_or_else(|| {
        Error::new(format!("{number} is not a rank"), format!("use 0 to {}", MAX_RANKS - 1))
    })
}

/// A duration in microseconds, to the nanosecond.
pub(super) fn time(us: f64) -> Result<Time, Error> {
    if !(0.0..=Time::HORIZON.as_us()).contains(&us) {
        let problem = format!("a time of {us:e} us is outside the range of 0 to 1 hour");
        return Err(Error::new(problem, "check that the trace's times are microseconds"));
    }
    Ok(Time::from_ns((us * 1e3).round() as u64))
}

/// The model's nearest element to one of PyTorch's, by its name in Python or in C++.
pub(super) fn torch_element(name: &str) -> Option<Element> {
    Some(match name.trim_start_matches("c10::").to_lowercase().as_str() {
        "float" => Element::F32,
        "half" | "short" | "short int" => Element::F16,
        "bfloat16" => Element::Bf16,
        "double" | "complexfloat" => Element::F64,
        "long" | "long int" => Element::I64,
        "int" => Element::I32,
        "uint32" => Element::U32,
        "uint64" => Element::U64,
        "char" | "signed char" => Element::I8,
        "byte" | "bool" | "unsigned char" => Element::U8,
        name if name.starts_with("float8_e5") => Element::E5M2,
        name if name.starts_with("float8") => Element::E4M3,
        _ => return None,
    })
}
