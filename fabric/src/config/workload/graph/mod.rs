//! A graph of compute and communication, checked against the machine.

mod flaws;
mod transfers;
pub(super) mod written;

use std::collections::{BTreeSet, HashMap};

use nvlsim_settings::{Error, Settings};
use nvlsim_workload::{Graph, OpId, Work};

pub(in crate::config) use self::flaws::Flaw;
pub(crate) use self::flaws::quoted;
use self::transfers::Planner;
use super::llm::Llm;
use crate::Transfer;
use crate::config::{Hardware, Reasons, collective};
use crate::keys::workload::{Sharing, WorkloadKeys};
use crate::outside::Reach;
use crate::routing::Needs;

/// A graph, and how each of its transfers is to be run.
#[derive(Debug)]
pub struct GraphWorkload {
    graph: Graph,
    /// The different ones, each with the first op that makes it.
    pub(crate) transfers: Vec<(Transfer, OpId)>,
    /// For each op that uses links, its place in `transfers`.
    transfer_of: Vec<Option<u32>>,
    pub(crate) sharing: Option<Sharing>,
    pub(super) needs: Needs,
    pub(super) longest_packet: u16,
    /// The keys of collectives and of written graphs that it read.
    pub(super) read_keys: Vec<&'static str>,
    /// The language model that it is a step of, if it is generated.
    pub(crate) llm: Option<Llm>,
    /// A hash of the trace that it replays, if it does.
    pub(in crate::config) digest: Option<u128>,
}

impl GraphWorkload {
    /// Checks any graph against the machine, and chooses its algorithms. `blame` places a flaw.
    pub(in crate::config) fn new(
        mut graph: Graph,
        settings: &Settings,
        hardware: &Hardware,
        blame: impl Fn(Flaw) -> Error,
    ) -> Result<Self, Error> {
        flaws::check(&graph, hardware.topology.gpus).map_err(&blame)?;
        if graph.ops.iter().any(|op| !matches!(op.work, Work::Delay(_) | Work::Compute { .. })) {
            collective::check_machine(settings, hardware)?;
        }
        let mut planner = Planner::new(settings, hardware)?;
        let (mut transfers, mut transfer_of) = (Vec::new(), Vec::with_capacity(graph.ops.len()));
        let mut known: HashMap<&Work, Option<u32>> = HashMap::new();
        for (id, op) in graph.ops.iter().enumerate() {
            transfer_of.push(match &op.work {
                Work::Delay(_) | Work::Compute { .. } => None,
                work if known.contains_key(work) => known[work],
                work => {
                    let planned = planner.plan(&graph, work);
                    let planned = planned.map_err(|fault| blame(Flaw::of(&graph, id, fault)))?;
                    let place = planned.is_some().then_some(transfers.len() as u32);
                    transfers.extend(planned.map(|transfer| (transfer, id as OpId)));
                    known.insert(work, place);
                    place
                }
            });
        }
        graph.notices.extend(planner.notices);
        let needs = needs(&graph, &transfers, hardware).map_err(&blame)?;
        let longest = transfers.iter().map(|(it, _)| it.longest_packet(hardware)).max();
        let chooses = |it: &Transfer| !matches!(it, Transfer::Exchange(it) if !it.has_protocols());
        let chooses = transfers.iter().any(|(it, _)| chooses(it));
        let mut read_keys = Vec::from_iter(chooses.then_some("workload.protocol"));
        if transfers.iter().any(|(it, _)| matches!(it, Transfer::Collective(_))) {
            read_keys.push("workload.algorithm");
        }
        let longest_packet = longest.unwrap_or(1);
        Ok(Self {
            graph,
            transfers,
            transfer_of,
            sharing: WorkloadKeys::read(settings)?.sharing,
            needs,
            longest_packet,
            read_keys,
            llm: None,
            digest: None,
        })
    }

    /// Its groups, ops and notices.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// A hash of the files that it was read from, if it is a trace.
    pub fn digest(&self) -> Option<u128> {
        self.digest
    }

    /// The place in `transfers` of what `op` does, if that uses links.
    pub(crate) fn transfer_of(&self, op: OpId) -> Option<usize> {
        self.transfer_of[op as usize].map(|place| place as usize)
    }

    /// About how many packets each of its different transfers has. Unless it is exact, a run simulates
    /// each of them at most once on its own, however often it repeats.
    pub fn packets_of_each(&self) -> impl Iterator<Item = f64> {
        self.transfers.iter().map(|(it, _)| it.packets())
    }

    /// About how many packets an exact run of it sends.
    pub(crate) fn packets(&self) -> f64 {
        let each: Vec<f64> = self.packets_of_each().collect();
        self.transfer_of.iter().flatten().map(|&it| each[it as usize]).sum()
    }

    /// Refuses a transfer that is too large to check.
    pub(super) fn refuse_unchecked(&self, settings: &Settings) -> Result<(), Error> {
        self.transfers.iter().try_for_each(|(transfer, op)| {
            let Some(problem) = (match transfer {
                Transfer::Collective(it) => it.unchecked_because(),
                Transfer::Exchange(it) => it.unchecked_because(),
            }) else {
                return Ok(());
            };
            let name = quoted(&self.graph.ops[*op as usize].name);
            let remedy = "check smaller sizes; timing is the same without checking";
            Err(settings.error(&["workload.check"], format!("checking {name} {problem}"), remedy))
        })
    }

    /// Adds the library's keys that none of its transfers reads.
    pub(super) fn irrelevant(&self, reasons: &mut Reasons, check: bool) {
        let each = self.transfers.iter().map(|(transfer, _)| {
            let mut unread = Reasons::default();
            match transfer {
                Transfer::Collective(it) => collective::irrelevant(&mut unread, it, check),
                Transfer::Exchange(it) => it.irrelevant(&mut unread),
            }
            unread.0.into_iter().map(|(key, _)| key).collect::<BTreeSet<_>>()
        });
        match each.reduce(|a, b| &a & &b) {
            Some(keys) => {
                let keys: Vec<_> = keys.iter().filter(|it| it.starts_with("collective.")).collect();
                reasons.add(&keys, "no transfer of this graph uses it");
            }
            None => reasons.add(&["collective"], "this graph has no transfers"),
        }
    }
}

/// What all of `transfers` ask of the fabric. Refuses one between GPUs that the wiring does not join.
fn needs(
    graph: &Graph,
    transfers: &[(Transfer, OpId)],
    hardware: &Hardware,
) -> Result<Needs, Flaw> {
    let (mut needs, mut flows) = (Needs::default(), BTreeSet::new());
    for (transfer, op) in transfers {
        transfer.add_needs(&mut needs);
        for flow in needs.flows.drain(..) {
            let is_apart = |&(a, b): &(u16, u16)| hardware.outside.reach(a, b) == Reach::None;
            if let Some((a, b)) = flow.pairs().find(is_apart) {
                let [a, b] = [a, b].map(|id| hardware.outside.endpoint(id));
                let problem = format!("{a} and {b} have no path between them");
                let remedy = "GPUs do not forward packets; `nvlsim topo` shows which are joined";
                return Err(Flaw::of(graph, *op as usize, ("group", problem, remedy.into())));
            }
            flows.insert(flow);
        }
    }
    needs.flows.extend(flows);
    let mut loads = BTreeSet::new();
    needs.loads.retain(|&(element, bytes)| loads.insert((element.name(), bytes)));
    Ok(needs)
}
