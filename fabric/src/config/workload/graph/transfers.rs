//! How each of a graph's transfers is to be run.

use std::collections::{BTreeMap, BTreeSet};

use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::collective::{Algorithm, Flavour, Nodes, Operation, Sizes};
use nvlsim_workload::{Call, Graph, Work};

use super::flaws::Fault;
use super::quoted;
use crate::config::Hardware;
use crate::keys::collective::CollectiveKeys;
use crate::keys::devices::NvmeKeys;
use crate::{Collective, Exchange, Transfer};

pub(super) struct Planner<'a> {
    settings: &'a Settings,
    hardware: &'a Hardware,
    keys: CollectiveKeys,
    nvme: NvmeKeys,
    /// For each node, the members of each multicast group that has been given out.
    multicast: BTreeMap<u16, BTreeSet<Vec<u16>>>,
    pub(super) notices: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(settings: &'a Settings, hardware: &'a Hardware) -> Result<Self, Error> {
        let (keys, nvme) = (CollectiveKeys::read(settings)?, NvmeKeys::read(settings)?);
        Ok(Self {
            settings,
            hardware,
            keys,
            nvme,
            multicast: BTreeMap::new(),
            notices: BTreeSet::new(),
        })
    }

    /// The transfer that does `work`, unless that needs no link.
    pub(super) fn plan(&mut self, graph: &Graph, work: &Work) -> Result<Option<Transfer>, Fault> {
        let transfer = match *work {
            Work::Collective { group, call } => match &graph.groups[group as usize].gpus[..] {
                [_] => return Ok(None),
                gpus => Transfer::Collective(self.collective(gpus, &call)?),
            },
            Work::Send { from, to, bytes } => {
                self.exchange(&[from, to], Sizes::send(bytes), Flavour::SendRecv)?
            }
            Work::Exchange { group, ref bytes, flavour } => {
                match &graph.groups[group as usize].gpus[..] {
                    [_] => return Ok(None),
                    gpus => self.exchange(gpus, Sizes::new(bytes.clone()), flavour)?,
                }
            }
            Work::Copy { ref ends, bytes } => {
                Exchange::copy((self.settings, self.hardware), &self.nvme, ends, bytes)
                    .map(Transfer::Exchange)
                    .map_err(|(problem, remedy)| ("copy", problem, remedy))?
            }
            _ => return Ok(None),
        };
        Ok(Some(transfer))
    }

    fn exchange(&self, gpus: &[u16], sizes: Sizes, flavour: Flavour) -> Result<Transfer, Fault> {
        let exchange = Exchange::new(self.settings, self.hardware, gpus.to_vec(), sizes, flavour);
        exchange.map(Transfer::Exchange).map_err(|error| {
            ("size", format!("{} {}", quoted(error.key()), error.problem()), error.remedy().into())
        })
    }

    /// With the scenario's algorithm and protocol, or as much of that as can run.
    fn collective(&mut self, gpus: &[u16], call: &Call) -> Result<Collective, Fault> {
        let mut operation = Operation::new(call.kind, gpus.to_vec(), call.bytes, call.reduction);
        operation.scaling = call.scaling;
        operation.root = if call.kind.has_root() { call.root } else { 0 };
        let table = self.hardware.multicast_groups;
        let node_of = |gpu: u16| self.hardware.outside.node_of(gpu);
        let nodes = Nodes::new(gpus, &self.hardware.gpu);
        let members = |ranks: &Vec<u16>| ranks.iter().map(|&it| gpus[usize::from(it)]).collect();
        let members: Vec<Vec<u16>> = nodes.ranks().iter().map(members).collect();
        let has_room = members.iter().all(|members| {
            let given = self.multicast.get(&node_of(members[0]));
            given.map_or(table > 0, |it| it.len() < table || it.contains(members))
        });
        let choose = |(algorithm, protocol)| {
            let keys = CollectiveKeys { algorithm, protocol, inputs: None, ..self.keys.clone() };
            Collective::choose(self.settings, &keys, self.hardware, operation.clone(), has_room)
        };
        let wish @ (algorithm, protocol) = (self.keys.algorithm, self.keys.protocol);
        let chosen = choose(wish).or_else(|refusal| {
            let others = [(algorithm, None), (None, protocol), (None, None)].into_iter();
            let mut others = others.filter(|&other| other != wish);
            let Some(collective) = others.find_map(|other| choose(other).ok()) else {
                let error = choose((None, None)).err().unwrap_or(refusal);
                return Err(("group", error.problem().into(), error.remedy().into()));
            };
            if has_room || table == 0 || algorithm != Some(Algorithm::Nvls) {
                let (key, problem) = (quoted(refusal.key()), refusal.problem());
                self.notices
                    .insert(format!("{key} is passed over where it cannot apply: {problem}"));
            }
            Ok(collective)
        })?;
        if chosen.schedule.algorithm == Algorithm::Nvls {
            for members in members {
                self.multicast.entry(node_of(members[0])).or_default().insert(members);
            }
        } else if !has_room
            && table > 0
            && algorithm
                .map_or(Algorithm::Nvls.is_automatic_for(call.kind), |it| it == Algorithm::Nvls)
        {
            self.notices.insert(format!(
                "`switch.multicast.groups` is {table}, so later groups do without the in-switch algorithm"
            ));
        }
        Ok(chosen)
    }
}
