//! Makes one graph of a recording.

mod collective;
mod matching;
mod mirror;

use std::collections::{HashMap, HashSet};

use nvlsim_rtl_model::Time;

use super::Error;
use super::recording::{Action, MAX_RANKS, Recording, Step};
use crate::{Graph, GroupId, OpId, Work};

/// The most dependencies, members of groups and sizes of exchanges in a graph.
const MAX_ITEMS: usize = 1 << 26;
const LENIENT: &str = "or set `workload.lenient = true`";

/// How a trace is replayed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Replay {
    /// How many GPUs the machine has.
    pub present: u16,
    /// The GPU of each rank, none twice. Left out: the trace's ranks on the first GPUs, or all GPUs if one
    /// rank's trace does not say how many there were.
    pub gpus: Option<Vec<u16>>,
    /// Multiplies the time of compute and of the host.
    pub compute_scale: f64,
    /// Whether communication without a size keeps its recorded time, and that without a partner is left
    /// out. Otherwise they are refused.
    pub lenient: bool,
}

impl Replay {
    /// A replay as recorded, on a machine of `present` GPUs.
    pub fn new(present: u16) -> Self {
        Self { present, gpus: None, compute_scale: 1.0, lenient: false }
    }
}

pub(super) fn graph(recording: &Recording, replay: &Replay) -> Result<Graph, Error> {
    let mut graph = Graph::default();
    let notices = recording.notices.iter();
    graph.notices.extend(notices.map(|(text, count)| text.replace("{}", &count.to_string())));
    graph.notices.extend(incomplete(recording, replay)?);
    let mut builder = Builder {
        recording,
        replay,
        gpus: gpus(recording, replay)?,
        graph,
        origins: Vec::new(),
        groups: HashMap::new(),
        group_names: HashSet::new(),
        items: 0,
    };
    match &recording.ranks[..] {
        [rank] => mirror::build(&mut builder, rank)?,
        _ => matching::build(&mut builder)?,
    }
    builder.finish()
}

/// Refuses communication that the trace says too little about, or tells of it.
fn incomplete(recording: &Recording, replay: &Replay) -> Result<Option<String>, Error> {
    let mut found = recording.ranks.iter().flat_map(|rank| &rank.steps).filter_map(|step| {
        if let Action::Incomplete { lacks, .. } = step.action { Some((step, lacks)) } else { None }
    });
    let Some((step, lacks)) = found.next() else { return Ok(None) };
    let count = 1 + found.count();
    if replay.lenient {
        return Ok(Some(format!(
            "incomplete transfers keep their recorded time: {count}; the first has no {lacks}"
        )));
    }
    let problem =
        format!("has no {lacks}; a size, a peer or a kind is missing in {count} of the transfers");
    let remedy = format!("record the trace with them, {LENIENT} to keep the recorded times");
    Err(Error::new(problem, remedy).within(&recording.describe(step)))
}

/// The GPU of each rank.
fn gpus(recording: &Recording, replay: &Replay) -> Result<Vec<u16>, Error> {
    let (recorded, present) = (recording.ranks.len(), usize::from(replay.present).min(MAX_RANKS));
    let ranks = if recorded > 1 { recorded } else { recording.world.unwrap_or(present) };
    let gpus = replay.gpus.clone().unwrap_or_else(|| (0..ranks as u16).collect());
    let mut seen = HashSet::new();
    let (problem, remedy) = if gpus.is_empty() || recorded > 1 && gpus.len() != ranks {
        let remedy = "name a GPU for each rank, or name one rank's file to replay on any number";
        (format!("the trace has {ranks} ranks, and {} GPUs are named", gpus.len()), remedy)
    } else if let Some(gpu) = gpus.iter().find(|&&gpu| !seen.insert(gpu)) {
        (format!("gpu{gpu} has two ranks"), "name each GPU once")
    } else if replay.gpus.is_none() && ranks > present {
        let remedy = "use a larger system, or replay one rank's file on fewer with `workload.gpus`";
        (format!("the trace is of {ranks} ranks, and the system has {present} GPUs"), remedy)
    } else if let Some(gpu) = gpus.iter().find(|&&gpu| usize::from(gpu) >= present) {
        (format!("there is no gpu{gpu}: the system has {present} GPUs"), "use a larger system")
    } else {
        return Ok(gpus);
    };
    Err(Error::new(problem, remedy).of_gpus())
}

struct Builder<'a> {
    recording: &'a Recording,
    replay: &'a Replay,
    /// Of each rank.
    gpus: Vec<u16>,
    graph: Graph,
    /// The step that each op was first made for.
    origins: Vec<&'a Step>,
    groups: HashMap<(String, Vec<u16>), GroupId>,
    group_names: HashSet<String>,
    items: usize,
}

impl<'a> Builder<'a> {
    fn add(&mut self, step: &'a Step, work: Work, after: Vec<OpId>) -> Result<OpId, Error> {
        self.count(after.len())?;
        self.origins.push(step);
        Ok(self.graph.add(self.recording.names[step.name as usize].clone(), work, after))
    }

    /// Counts the items that the graph is about to get.
    fn count(&mut self, items: usize) -> Result<(), Error> {
        self.items += items;
        let problem = if self.graph.ops.len() >= Graph::MAX_OPS {
            format!("the trace makes more than the limit of {} ops", Graph::MAX_OPS)
        } else if self.items > MAX_ITEMS {
            format!("the trace makes more than the limit of {MAX_ITEMS} dependencies and sizes")
        } else {
            return Ok(());
        };
        Err(Error::new(problem, "record fewer steps, or replay on fewer GPUs"))
    }

    /// The group of these ranks' GPUs. Others of the same name get a number.
    fn group(&mut self, name: &str, ranks: &[u16]) -> Result<GroupId, Error> {
        let gpus: Vec<u16> = ranks.iter().map(|&rank| self.gpus[usize::from(rank)]).collect();
        let key = (name.to_owned(), gpus);
        if let Some(&group) = self.groups.get(&key) {
            return Ok(group);
        }
        self.count(ranks.len() + 64)?;
        let mut name = name.to_owned();
        while !self.group_names.insert(name.clone()) {
            name += &format!(" from gpu{} ({})", key.1[0], self.graph.groups.len());
        }
        let group = self.graph.add_group(name, key.1.clone());
        self.groups.insert(key, group);
        Ok(group)
    }

    /// The work of a step that no other rank has a part in. `group` has the GPUs that compute.
    fn local(&self, step: &Step, group: GroupId) -> Result<Work, Error> {
        let scaled = |time: Time| {
            let fs = match self.replay.compute_scale {
                1.0 => time.as_fs(),
                scale => (time.as_fs() as f64 * scale).round() as u64,
            };
            Some(Time::from_fs(fs)).filter(|&time| time <= Time::HORIZON).ok_or_else(|| {
                let error = Error::new("takes over an hour", "lower `workload.compute_scale`");
                error.within(&self.recording.describe(step))
            })
        };
        Ok(match step.action {
            Action::Host(time) => Work::Delay(scaled(time)?),
            Action::Compute { stream, time } => {
                Work::Compute { group, stream, time: scaled(time)? }
            }
            Action::Incomplete { time, .. } => Work::Delay(time),
            Action::Collective(_) | Action::Send(_) | Action::Receive(_) => Work::Delay(Time::ZERO),
        })
    }

    /// A message between ranks.
    fn send(&self, step: &Step, (from, to): (usize, usize), bytes: u64) -> Result<Work, Error> {
        collective::check_size(bytes).map_err(|it| it.within(&self.recording.describe(step)))?;
        let (from, to) = (self.gpus[from], self.gpus[to]);
        Ok(if from == to { Work::Delay(Time::ZERO) } else { Work::Send { from, to, bytes } })
    }

    fn notice(&mut self, text: &str) {
        if self.graph.notices.iter().all(|known| known != text) {
            self.graph.notices.push(text.to_owned());
        }
    }

    fn finish(mut self) -> Result<Graph, Error> {
        if let Some(cycle) = self.graph.cycle() {
            let problem =
                name_cycle(&cycle, |op| self.recording.describe(self.origins[op as usize]));
            let remedy = "the ranks would deadlock: have them issue these in the same order";
            return Err(Error::new(problem, remedy));
        }
        if self.graph.ops.iter().all(|op| matches!(op.work, Work::Delay(_) | Work::Compute { .. }))
        {
            self.notice("the trace has no communication to simulate");
        }
        Ok(self.graph)
    }
}

pub(super) fn name_cycle(cycle: &[OpId], describe: impl Fn(OpId) -> String) -> String {
    const NAMED: usize = 8;
    let mut names: Vec<String> = cycle.iter().take(NAMED).map(|&op| describe(op)).collect();
    if cycle.len() > NAMED {
        names.push(format!("{} more", cycle.len() - NAMED));
    }
    let (first, rest) = names.split_first().expect("a cycle has an op");
    let rest: String = rest.iter().map(|name| format!("{name}, which waits for ")).collect();
    let end = if cycle.len() == 1 { "itself" } else { "the first" };
    format!("a dependency cycle: {first} waits for {rest}{end}")
}
