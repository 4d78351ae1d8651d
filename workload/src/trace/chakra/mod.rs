//! Chakra's execution traces: a rank's graph of nodes, as length-prefixed protocol buffers.

mod groups;
mod order;
mod schema;

use std::collections::HashMap;
use std::path::Path;

use nvlsim_rtl_model::{Element, Time};
use nvlsim_traffic::collective::Kind;

pub(super) use self::groups::Groups;
use self::schema::{GlobalMetadata, Node, Records, Value};
use super::Error;
use super::input::{Input, Meter};
use super::recording::{
    self, Action, Members, Message, NameId, Part, Pattern, Rank, Recording, Size,
};

/// A node, cut down to what is replayed.
struct Entry {
    id: u64,
    name: NameId,
    action: Action,
    is_on_host: bool,
    stream: u16,
    data_deps: Vec<u64>,
    ctrl_deps: Vec<u64>,
    /// The name of a collective's group, which a later node may declare.
    group: Option<NameId>,
}

/// `given` takes the place of the groups that the trace declares.
pub(super) fn read(
    input: Input,
    meter: &Meter,
    given: Option<&Groups>,
    recording: &mut Recording,
) -> Result<(), Error> {
    let mut records = Records::new(input);
    records.next::<GlobalMetadata>()?;
    let (mut entries, mut positions, mut streams) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut declared = Groups::default();
    while let Some(node) = records.next::<Node>()? {
        meter.record();
        recording.keep(160 + 12 * (node.data_deps.len() + node.ctrl_deps.len()))?;
        let id = node.id;
        let is_declaration = node.name.starts_with(b"## process_group:init");
        let entry = match node.inputs.as_ref().filter(|_| is_declaration && given.is_none()) {
            _ if positions.insert(id, entries.len() as u32).is_some() => {
                Err(Error::new("two nodes have this id", "give each node its own"))
            }
            Some(inputs) => {
                recording.keep(8 * inputs.values.len())?;
                declared.add_declared(&inputs.values)
            }
            None => Ok(()),
        };
        let entry = entry.and_then(|()| Entry::new(node, &mut streams, recording));
        entries.push(entry.map_err(|error| error.within(&recording.within_file(id)))?);
    }
    if entries.is_empty() {
        return Err(Error::new("has no node", "check that this is a whole Chakra trace"));
    }
    let mut teams = HashMap::new();
    for entry in &mut entries {
        let (Action::Collective(part), Some(group)) = (&mut entry.action, entry.group) else {
            continue;
        };
        if let Some(&team) = teams.get(&group) {
            part.team = team;
            continue;
        }
        let name = recording.names[group as usize].clone();
        let members = match given.unwrap_or(&declared).get(&name) {
            Some(members) => members,
            // PyTorch and ASTRA-sim both call the default group 0.
            None if matches!(&*name, "" | "0") => Members::All,
            None if given.is_none() => Members::Users(None),
            None => {
                let problem = format!("node {}: the file of groups lacks `{name}`", entry.id);
                return Err(Error::new(problem, "add it, with its ranks"));
            }
        };
        part.team = recording.team(if name.is_empty() { "all" } else { &name }, members)?;
        teams.insert(group, part.team);
    }
    let file = recording.spot(0).file;
    let number = rank_in_name(&recording.files[file as usize]);
    let mut rank = Rank { number, file, steps: Vec::new() };
    order::add_steps(entries, &positions, &mut rank, recording)?;
    recording.ranks.push(rank);
    Ok(())
}

/// The number in `prefix.3.et`, `rank_3.et.gz` and the like.
fn rank_in_name(path: &str) -> Option<u16> {
    let name = Path::new(path).file_name()?.to_str()?;
    let stem = name.trim_end_matches(".gz").trim_end_matches(".et");
    let digits = &stem[stem.trim_end_matches(|it: char| it.is_ascii_digit()).len()..];
    recording::rank(digits.parse().ok()?).ok()
}

impl Entry {
    fn new(
        node: Node,
        streams: &mut HashMap<Option<i64>, u16>,
        recording: &mut Recording,
    ) -> Result<Self, Error> {
        let time = recording::time(node.duration_micros as f64)?;
        let is_on_host = node.integer("is_cpu_op").is_some_and(|it| it != 0);
        // Older converters give a kernel's stream as its thread.
        let key = node.integer("stream").or(node.integer("tid")).filter(|_| !is_on_host);
        let next = streams.len().min(u16::MAX.into()) as u16;
        let stream = *streams.entry(key).or_insert(next);
        // A send's or a receive's `comm_type` means nothing, so only the node's type counts.
        let action = match node.kind {
            0..=3 => Action::Host(time),
            4..=7 if is_on_host => Action::Host(time),
            4 => Action::Compute { stream, time },
            5 => message(&node, "comm_dst", time, Action::Send)?,
            6 => message(&node, "comm_src", time, Action::Receive)?,
            7 => collective(&node, time, recording)?,
            other => {
                return Err(Error::new(format!("there is no node type {other}"), "use 0 to 7"));
            }
        };
        if time == Time::ZERO && node.integer("num_ops").is_some_and(|ops| ops > 0) {
            recording.notice("nodes with `num_ops` but no `duration_micros` take no time: {}");
        }
        let group = node.text("pg_name").or_else(|| node.text("comm_group")).unwrap_or_default();
        Ok(Self {
            id: node.id,
            name: recording.name(super::kineto::bare_name(&String::from_utf8_lossy(&node.name)))?,
            group: (node.kind == 7).then(|| recording.name(&group)).transpose()?,
            action,
            is_on_host,
            stream,
            data_deps: node.data_deps,
            ctrl_deps: node.ctrl_deps,
        })
    }
}

fn size(node: &Node) -> Result<Option<u64>, Error> {
    let refuse = |size| Error::new(format!("`comm_size` is {size}"), "give the size in bytes");
    node.integer("comm_size").map(|size| size.try_into().map_err(|_| refuse(size))).transpose()
}

fn message(
    node: &Node,
    peer: &str,
    time: Time,
    end: fn(Message) -> Action,
) -> Result<Action, Error> {
    Ok(match (size(node)?, node.integer(peer)) {
        (None, _) => Action::Incomplete { lacks: "size (`comm_size`)", time },
        (_, None) => Action::Incomplete { lacks: "peer (`comm_src` or `comm_dst`)", time },
        (Some(bytes), Some(peer)) => {
            let channel = node.integer("comm_tag").unwrap_or(0);
            end(Message { peer: recording::rank(peer)?, channel, bytes })
        }
    })
}

/// Its team is set once the whole file has been read.
fn collective(node: &Node, time: Time, recording: &mut Recording) -> Result<Action, Error> {
    let pattern = match node.integer("comm_type") {
        None => return Ok(Action::Incomplete { lacks: "kind (`comm_type`)", time }),
        Some(0) => Pattern::Nccl(Kind::AllReduce),
        Some(1) => Pattern::Nccl(Kind::Reduce),
        Some(2) => Pattern::Nccl(Kind::AllGather),
        Some(3) => Pattern::Gather,
        Some(4) => Pattern::Scatter,
        Some(5) => Pattern::Nccl(Kind::Broadcast),
        Some(6) => Pattern::Uneven,
        Some(7 | 8) => Pattern::Nccl(Kind::ReduceScatter),
        Some(9) => return Ok(Action::Collective(Part::barrier(0))),
        Some(other) => {
            return Err(Error::new(format!("there is no `comm_type` {other}"), "use 0 to 9"));
        }
    };
    let Some(bytes) = size(node)? else {
        return Ok(Action::Incomplete { lacks: "size (`comm_size`)", time });
    };
    if matches!(node.attribute("involved_dim"), Some(Value::Bools(it)) if it.values.contains(&false))
    {
        recording.notice("collectives with a partial `involved_dim` use their whole group: {}");
    }
    let types = String::from_utf8_lossy(node.inputs.as_ref().map_or(&[], |it| &it.types));
    let tensors: Vec<&str> = (types.split('\'').filter(|it| !it.contains("nullptr")))
        .filter_map(|it| Some(it.split_once("Tensor(")?.1.split_once(')')?.0))
        .collect();
    // The converter adds up all of an operator's tensors, and some take their output as an argument.
    let size = match (pattern, tensors.len()) {
        (Pattern::Nccl(Kind::AllGather | Kind::ReduceScatter), 2) => Size::WholeAndBlock(bytes),
        (Pattern::Uneven, 2) => Size::Whole(bytes / 2),
        (Pattern::Nccl(Kind::AllGather) | Pattern::Gather, _) => Size::Block(bytes),
        _ => Size::Whole(bytes),
    };
    let named = tensors.first().and_then(|name| recording::torch_element(name));
    let mut fitting = named.into_iter().chain([Element::F32, Element::F16]);
    let element = fitting.find(|it| bytes.is_multiple_of(it.bytes() as u64)).unwrap_or(Element::U8);
    Ok(Action::Collective(Part::new(0, pattern, size, element)))
}
