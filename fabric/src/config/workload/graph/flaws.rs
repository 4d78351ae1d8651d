//! What can be wrong with a graph, before any algorithm is chosen for it.

use nvlsim_rtl_model::Op;
use nvlsim_workload::{Call, Graph, GroupId, OpId, Work};

use crate::keys::collective::MAX_MESSAGE_BYTES;

/// A longer cycle is cut short in its message.
const OPS_NAMED: usize = 12;
const NAME_CHARS: usize = 80;

/// Why a graph cannot run. The graph's maker knows which place to blame.
pub(in crate::config) struct Flaw {
    pub(in crate::config) op: Option<OpId>,
    /// The key of an `[[op]]` that is at fault.
    pub(in crate::config) field: &'static str,
    /// It names the op.
    pub(in crate::config) problem: String,
    pub(in crate::config) remedy: String,
}

/// A field, a problem and a remedy.
pub(super) type Fault = (&'static str, String, String);

impl Flaw {
    pub(super) fn of(graph: &Graph, op: usize, (field, problem, remedy): Fault) -> Self {
        let problem = format!("{}: {problem}", quoted(&graph.ops[op].name));
        Self { op: Some(op as OpId), field, problem, remedy }
    }
}

/// A user's name for something, fit for a message.
pub(crate) fn quoted(name: &str) -> String {
    let tame = |it: char| if it.is_control() { char::REPLACEMENT_CHARACTER } else { it };
    let more = if name.chars().nth(NAME_CHARS).is_some() { "..." } else { "" };
    format!("`{}{more}`", name.chars().take(NAME_CHARS).map(tame).collect::<String>())
}

/// Checks the graph for a system of `present` GPUs.
pub(super) fn check(graph: &Graph, present: u16) -> Result<(), Flaw> {
    let whole = |problem, remedy: &str| {
        Err(Flaw { op: None, field: "group", problem, remedy: remedy.into() })
    };
    if graph.ops.len() > Graph::MAX_OPS {
        return whole(format!("the graph has more than {} ops", Graph::MAX_OPS), "run less of it");
    }
    for group in &graph.groups {
        let mut gpus = group.gpus.clone();
        gpus.sort_unstable();
        let (problem, remedy) = match (gpus.last(), gpus.windows(2).find(|it| it[0] == it[1])) {
            (None, _) => ("has no GPU".into(), "give it some"),
            (Some(&last), _) if last >= present => (
                format!("has gpu{last}, and the system has {present} GPUs"),
                "use a larger system; `nvlsim systems` lists the presets",
            ),
            (_, Some(pair)) => (format!("has gpu{} twice", pair[0]), "give each rank its own GPU"),
            _ => continue,
        };
        return whole(format!("the group {} {problem}", quoted(&group.name)), remedy);
    }
    for (id, op) in graph.ops.iter().enumerate() {
        let result = match op.after.iter().find(|&&it| it as usize >= graph.ops.len()) {
            Some(it) => Err(("after", format!("there is no op {it}"), "wait for another".into())),
            None => check_work(graph, &op.work, present),
        };
        result.map_err(|fault| Flaw::of(graph, id, fault))?;
    }
    graph.cycle().map_or(Ok(()), |cycle| Err(circular(graph, &cycle)))
}

fn circular(graph: &Graph, cycle: &[OpId]) -> Flaw {
    let mut names: Vec<&str> = cycle.iter().map(|&op| &*graph.ops[op as usize].name).collect();
    names.dedup();
    if names.len() == 1 || names[names.len() - 1] != names[0] {
        names.push(names[0]);
    }
    let mut shown: Vec<String> = names.iter().take(OPS_NAMED).map(|it| quoted(it)).collect();
    if names.len() > OPS_NAMED {
        shown.push(format!("{} more", names.len() - OPS_NAMED));
    }
    let problem = format!("a cycle, in which each op waits for the next: {}", shown.join(" -> "));
    Flaw { op: Some(cycle[0]), field: "after", problem, remedy: "remove one of these waits".into() }
}

fn check_work(graph: &Graph, work: &Work, present: u16) -> Result<(), Fault> {
    let ranks = |id: GroupId| match graph.groups.get(id as usize) {
        Some(group) => Ok(group.gpus.len() as u64),
        None => Err(("group", format!("there is no group {id}"), "add it".to_owned())),
    };
    match *work {
        Work::Compute { group, .. } => ranks(group).map(|_| ()),
        Work::Collective { group, call } => check_call(&call, ranks(group)?),
        Work::Send { from, to, .. } if from.max(to) >= present => {
            let remedy = format!("the system has gpu0 to gpu{}", present - 1);
            Err(("send", format!("there is no gpu{}", from.max(to)), remedy))
        }
        Work::Send { from, to, .. } if from == to => {
            Err(("send", format!("gpu{from} sends to itself"), "name two GPUs".into()))
        }
        Work::Copy { ref ends, .. } if ends[0] == ends[1] => {
            Err(("copy", format!("{} copies to itself", ends[0]), "name two ends".into()))
        }
        Work::Send { bytes, .. } | Work::Copy { bytes, .. } => check_size(bytes),
        Work::Exchange { group, ref bytes, .. } => match ranks(group)? {
            ranks if ranks * ranks == bytes.len() as u64 => {
                bytes.chunks(ranks as usize).try_for_each(|row| {
                    check_size(row.iter().fold(0, |sum, &it| it.saturating_add(sum)))
                })
            }
            ranks => {
                let problem = format!("{} sizes do not fit {ranks} ranks", bytes.len());
                Err(("exchange", problem, "give one for each pair".into()))
            }
        },
        _ => Ok(()),
    }
}

fn check_size(bytes: u64) -> Result<(), Fault> {
    if bytes <= MAX_MESSAGE_BYTES {
        return Ok(());
    }
    let most = MAX_MESSAGE_BYTES >> 30;
    Err(("size", format!("{bytes} bytes are more than the limit of {most} GiB"), "split it".into()))
}

fn check_call(call: &Call, ranks: u64) -> Result<(), Fault> {
    let Call { kind, bytes, reduction, root, .. } = *call;
    check_size(bytes)?;
    let (element, blocks) = (reduction.element, if kind.has_blocks() { ranks } else { 1 });
    let unit = blocks * element.bytes() as u64;
    if let extra @ 1.. = bytes % unit {
        let each = if blocks > 1 { format!(" for each of {ranks} ranks") } else { String::new() };
        let name = element.name();
        let problem = format!("{bytes} bytes are not a whole number of {name} elements{each}");
        Err(("size", problem, format!("use {} or {} bytes", bytes - extra, bytes - extra + unit)))
    } else if kind.reduces()
        && element.is_float()
        && matches!(reduction.op, Op::And | Op::Or | Op::Xor)
    {
        let (op, name) = (reduction.op.name(), element.name());
        Err(("op", format!("`{op}` is for integers, and not for {name}"), "use uint32".into()))
    } else if kind.has_root() && u64::from(root) >= ranks {
        let remedy = format!("name a rank from 0 to {}", ranks - 1);
        Err(("root", format!("there is no rank {root}"), remedy))
    } else {
        Ok(())
    }
}
