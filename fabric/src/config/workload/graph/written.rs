//! The graph that a scenario writes out in `[[group]]` and `[[op]]`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nvlsim_rtl_model::Reduction;
use nvlsim_settings::{Entry, Error, Settings, Warning, nearest};
use nvlsim_traffic::collective::{Flavour, Tokens};
use nvlsim_workload::{Call, Graph, GroupId, OpId, Work};

use super::{Flaw, GraphWorkload, quoted};
use crate::config::Hardware;
use crate::config::workload::access::check_gpus;
use crate::keys::collective::CollectiveKeys;
use crate::keys::workload::graph::{GroupKeys, Kernel, OpKeys};

/// An op has exactly one of these.
const ACTIONS: [&str; 6] =
    ["op.compute", "op.delay", "op.collective", "op.send", "op.exchange", "op.copy"];

struct Reader {
    graph: Graph,
    groups: BTreeMap<String, GroupId>,
    defaults: CollectiveKeys,
    /// The keys of `[workload]` that some op took a value from.
    borrowed: Vec<&'static str>,
}

pub(in crate::config::workload) fn read(
    settings: &Settings,
    hardware: &Hardware,
) -> Result<GraphWorkload, Error> {
    let entries = settings.entries("op");
    if entries.is_empty() {
        let remedy = "add an [[op]] with `collective = \"all-reduce\"` and `size = \"1MiB\"`";
        return Err(settings.error(&["op", "workload.kind"], "a graph needs some ops", remedy));
    }
    let mut reader = Reader::new(settings, hardware)?;
    let keys = entries.iter().map(OpKeys::read).collect::<Result<Vec<_>, _>>()?;
    let (lasts, names) = number(&entries, &keys)?;
    for (entry, keys) in entries.iter().zip(&keys) {
        let (action, work) = reader.work(entry, keys)?;
        let find = |name: &String| {
            names.get(name.as_str()).copied().ok_or_else(|| {
                let remedy = suggest(name, names.keys().copied(), "give some op that `name`");
                entry.error(&["op.after"], format!("no op is named {}", quoted(name)), remedy)
            })
        };
        let mut after = keys.after.iter().flatten().map(find).collect::<Result<Vec<_>, _>>()?;
        let name: Arc<str> = keys.name.as_deref().unwrap_or(action).into();
        for _ in 0..keys.repeat {
            after = vec![reader.graph.add(Arc::clone(&name), work.clone(), after)];
        }
    }
    let blame = |flaw: Flaw| match flaw.op {
        Some(op) => {
            let entry = &entries[lasts.partition_point(|&last| last < op)];
            let key = format!("op.{}", flaw.field);
            let keys: Vec<&str> = [key.as_str()].into_iter().chain(ACTIONS).collect();
            entry.error(&keys, flaw.problem, flaw.remedy)
        }
        None => settings.error(&["op"], flaw.problem, flaw.remedy),
    };
    let mut workload = GraphWorkload::new(reader.graph, settings, hardware, blame)?;
    workload.read_keys.extend(["op", "group"].into_iter().chain(reader.borrowed));
    Ok(workload)
}

/// One for each group that no op names.
pub(in crate::config::workload) fn warnings(settings: &Settings) -> Vec<Warning> {
    let group = |op: &Entry<'_>| OpKeys::read(op).ok()?.group;
    let named: BTreeSet<_> = settings.entries("op").iter().filter_map(group).collect();
    let is_spare = |it: &&Entry<'_>| GroupKeys::read(*it).is_ok_and(|it| !named.contains(&it.name));
    let warning = |it: &Entry<'_>| it.unused("group.name", "no op names this group");
    settings.entries("group").iter().filter(is_spare).filter_map(warning).collect()
}

/// The last op of each entry, and the same by name.
fn number<'a>(
    entries: &[Entry<'_>],
    keys: &'a [OpKeys],
) -> Result<(Vec<OpId>, BTreeMap<&'a str, OpId>), Error> {
    let (mut lasts, mut names, mut count) = (Vec::new(), BTreeMap::new(), 0);
    for (entry, keys) in entries.iter().zip(keys) {
        count += keys.repeat;
        if count > Graph::MAX_OPS {
            let problem = format!("the graph has more than {} ops", Graph::MAX_OPS);
            return Err(entry.error(&["op.repeat"], problem, "repeat less"));
        }
        lasts.push(count as OpId - 1);
        if let Some(name) = &keys.name
            && names.insert(name.as_str(), count as OpId - 1).is_some()
        {
            let problem = format!("two ops are named {}", quoted(name));
            return Err(entry.error(&["op.name"], problem, "rename one, or use `repeat`"));
        }
    }
    Ok((lasts, names))
}

fn flavour(entry: &Entry<'_>, keys: &OpKeys) -> Result<Flavour, Error> {
    let tokens = keys.token_bytes.map(|bytes| Tokens::new(bytes, keys.top_k.unwrap_or(0)));
    match (keys.kernel.unwrap_or(Kernel::Nccl), tokens) {
        (Kernel::Nccl, _) => Ok(Flavour::SendRecv),
        (Kernel::Dispatch, Some(tokens)) => Ok(Flavour::Dispatch(tokens)),
        (Kernel::Combine, Some(tokens)) => Ok(Flavour::Combine(tokens)),
        (_, None) => {
            let remedy = "add `token_bytes`, such as 14336 for 7168 values of bfloat16";
            Err(entry.error(&["op.kernel"], "this kernel needs the size of a token", remedy))
        }
    }
}

fn suggest<'a>(written: &str, names: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(written, names).map_or(otherwise.into(), |it| format!("did you mean {}?", quoted(it)))
}

impl Reader {
    fn new(settings: &Settings, hardware: &Hardware) -> Result<Self, Error> {
        let mut graph = Graph::default();
        let all = graph.add_group("all", (0..hardware.topology.gpus).collect());
        let mut groups = BTreeMap::from([("all".to_owned(), all)]);
        for entry in settings.entries("group") {
            let GroupKeys { name, gpus } = GroupKeys::read(&entry)?;
            check_gpus(&entry, "group.gpus", &gpus, hardware)?;
            if groups.insert(name.clone(), graph.add_group(&name, gpus)).is_some() {
                let problem = format!("there is already a group {}", quoted(&name));
                return Err(entry.error(&["group.name"], problem, "choose another name"));
            }
        }
        Ok(Self { graph, groups, defaults: CollectiveKeys::read(settings)?, borrowed: Vec::new() })
    }

    /// What an op does, with a name for that.
    fn work(&mut self, entry: &Entry<'_>, keys: &OpKeys) -> Result<(&'static str, Work), Error> {
        let choice = "one of `compute`, `delay`, `collective`, `send`, `exchange` and `copy`";
        if let Some(second) = ACTIONS.into_iter().filter(|key| entry.sets(key)).nth(1) {
            return Err(entry.error(&[second], "an op does one thing", format!("keep {choice}")));
        }
        let (action, work, mut takes) = if let Some(time) = keys.compute {
            let (group, stream) = (self.group(entry, keys)?, keys.stream.unwrap_or(0));
            ("compute", Work::Compute { group, stream, time }, vec!["group", "stream"])
        } else if let Some(time) = keys.delay {
            ("delay", Work::Delay(time), vec![])
        } else if let Some(kind) = keys.collective {
            let element = keys.dtype.unwrap_or_else(|| self.borrow("workload.dtype").dtype);
            let mut call = Call::new(kind, self.size(entry, keys)?, element);
            if kind.reduces() {
                let (op, scaling) = keys.op.unwrap_or_else(|| self.borrow("workload.op").op);
                (call.reduction, call.scaling) = (Reduction::new(element, op), scaling);
            }
            call.root = keys.root.unwrap_or(0);
            let work = Work::Collective { group: self.group(entry, keys)?, call };
            (kind.name(), work, vec!["group", "size", "dtype"])
        } else if let Some(ends) = &keys.send {
            let &[from, to] = &ends[..] else {
                let remedy = "give the sender and the receiver, as in [0, 4]";
                return Err(entry.error(&["op.send"], "does not name two GPUs", remedy));
            };
            ("send", Work::Send { from, to, bytes: self.size(entry, keys)? }, vec!["size"])
        } else if let Some(ends) = &keys.copy {
            let ends = ends.clone().try_into().map(Arc::new).map_err(|_| {
                let remedy = "give the source and the destination, as in [\"cpu0\", 0]";
                entry.error(&["op.copy"], "does not name two ends", remedy)
            })?;
            ("copy", Work::Copy { ends, bytes: self.size(entry, keys)? }, vec!["size"])
        } else if let Some(rows) = &keys.exchange {
            let group = self.group(entry, keys)?;
            let ranks = self.graph.groups[group as usize].gpus.len();
            if rows.len() != ranks || rows.iter().any(|row| row.len() != ranks) {
                let problem = format!("is not {ranks} rows of {ranks} sizes");
                return Err(entry.error(&["op.exchange"], problem, "give one for each rank"));
            }
            let (bytes, flavour) = (rows.concat().into(), flavour(entry, keys)?);
            let mut takes = vec!["group", "kernel"];
            if flavour != Flavour::SendRecv {
                takes.extend(["token_bytes", "top_k"]);
            }
            (flavour.name(), Work::Exchange { group, bytes, flavour }, takes)
        } else {
            return Err(entry.error(&[], "this op does nothing", format!("give it {choice}")));
        };
        takes.extend(keys.collective.filter(|kind| kind.reduces()).map(|_| "op"));
        takes.extend(keys.collective.filter(|kind| kind.has_root()).map(|_| "root"));
        for field in
            ["group", "stream", "size", "dtype", "op", "root", "kernel", "token_bytes", "top_k"]
        {
            let key = format!("op.{field}");
            if entry.sets(&key) && !takes.contains(&field) {
                return Err(entry.error(&[&key], format!("`{action}` takes none"), "remove it"));
            }
        }
        Ok((action, work))
    }

    fn borrow(&mut self, key: &'static str) -> &CollectiveKeys {
        if !self.borrowed.contains(&key) {
            self.borrowed.push(key);
        }
        &self.defaults
    }

    fn size(&mut self, entry: &Entry<'_>, keys: &OpKeys) -> Result<u64, Error> {
        keys.size.or_else(|| self.borrow("workload.size").size).ok_or_else(|| {
            let remedy = "add `size = \"64MiB\"` to it, or to [workload]";
            entry.error(&["op.size"], "this op needs a size", remedy)
        })
    }

    fn group(&self, entry: &Entry<'_>, keys: &OpKeys) -> Result<GroupId, Error> {
        let name = keys.group.as_deref().unwrap_or("all");
        self.groups.get(name).copied().ok_or_else(|| {
            let names = self.groups.keys().map(String::as_str);
            let remedy = suggest(name, names, "add a [[group]] with that `name` and its `gpus`");
            entry.error(&["op.group"], format!("no group is named {}", quoted(name)), remedy)
        })
    }
}
