//! The algorithm and the protocol: as named, or the quickest by the cost model of those that can run.

use nvlsim_rtl_model::{Op, Reduction};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::collective::{Algorithm, Kind, Operation, Path, Protocol, Schedule};

use super::layout::{Spread, path_between_all, ring_through_host};
use crate::config::Hardware;
use crate::keys::collective::{CollectiveKeys, LibraryKeys};
use crate::outside::Reach;
use crate::routing::Joins;

/// Why a schedule cannot run: the keys to blame, the problem and the remedy.
type Refusal = (&'static [&'static str], String, String);

struct Machine {
    has_multicast: bool,
    /// If no ring passes through the ranks, two of their GPUs with no path between them.
    gap: Option<[u16; 2]>,
}

pub(super) fn choose(
    settings: &Settings,
    keys: &CollectiveKeys,
    hardware: &Hardware,
    operation: Operation,
    has_multicast: bool,
) -> Result<(Schedule, Path), Error> {
    let kind = operation.kind;
    let mut base = Schedule::new(
        operation,
        (Algorithm::Ring, Protocol::Simple),
        hardware.library.clone(),
        hardware.gpu.clone(),
    );
    let has_multicast = has_multicast && hardware.topology.switches > 0;
    let (machine, path, joins) = match Spread::new(hardware, &base.operation.gpus) {
        Some(Spread { nodes, path, library, is_switched }) => {
            (base.rings, base.nodes, base.library) = (nodes.rings().into(), nodes, library);
            (Machine { has_multicast: has_multicast && is_switched, gap: None }, path, None)
        }
        None => {
            let (gpus, capacity) = (&base.operation.gpus, hardware.capacity_at_start());
            let takes_chain = kind.has_root()
                || Algorithm::Tree.runs(kind) && keys.algorithm != Some(Algorithm::Ring);
            let joins = Joins::new(&hardware.topology, &capacity, gpus, takes_chain);
            let (rings, gap) = (joins.rings(), joins.gap().map(|it| it.map(|rank| gpus[rank])));
            let machine = Machine { has_multicast, gap: gap.filter(|_| rings.is_empty()) };
            if !rings.is_empty() {
                base.rings = rings.into();
            }
            if gap.is_some() {
                base.library.tree_chain = base.operation.ranks();
            }
            (machine, hardware.path_over(joins.fewest_links()), Some(joins))
        }
    };

    let algorithms = match keys.algorithm {
        Some(algorithm) => vec![algorithm],
        None if machine.gap.is_some() && kind.has_root() => vec![Algorithm::Ring, Algorithm::Tree],
        None => Algorithm::ALL.iter().copied().filter(|it| it.is_automatic_for(kind)).collect(),
    };
    let protocols = LibraryKeys::read(settings)?.protocols;
    let mut refusal = None;
    // What keeps to NVLink goes before anything that takes PCIe.
    let mut best: Option<((bool, f64), Schedule, Path)> = None;
    for algorithm in algorithms {
        let protocols = match (keys.protocol, algorithm) {
            (Some(protocol), _) => vec![protocol],
            (None, Algorithm::Nvls) => {
                protocols.iter().copied().filter(|&it| it == Protocol::Simple).collect()
            }
            // NCCL's sends and receives have no LL128.
            (None, Algorithm::Direct) => {
                protocols.iter().copied().filter(|&it| it != Protocol::Ll128).collect()
            }
            (None, _) => protocols.clone(),
        };
        let mut base = base.clone();
        base.algorithm = algorithm;
        let (gap, over_pcie) =
            joins.as_ref().map_or((None, None), |it| lay(hardware, it, machine.gap, &mut base));
        let (machine, path) = (Machine { gap, ..machine }, over_pcie.unwrap_or(path));
        for protocol in protocols {
            let mut schedule = base.clone();
            schedule.protocol = protocol;
            match machine.refuses(&schedule) {
                Some(reason) => _ = refusal.get_or_insert(reason),
                None => {
                    let cost = (over_pcie.is_some(), schedule.estimate(&path));
                    best =
                        best.filter(|(least, ..)| *least <= cost).or(Some((cost, schedule, path)));
                }
            }
        }
    }
    best.map(|(_, schedule, path)| (schedule, path)).ok_or_else(|| match refusal {
        Some((keys, problem, remedy)) => settings.error(keys, problem, remedy),
        None => settings.error(
            &["collective.protocols"],
            "leaves no protocol for this collective",
            "add \"simple\"",
        ),
    })
}

/// Lays `schedule` on ranks of one node, where a `gap` says that no ring of NVLinks joins them. Returns
/// the gap if it remains, and the path if it takes PCIe.
fn lay(
    hardware: &Hardware,
    joins: &Joins,
    gap: Option<[u16; 2]>,
    schedule: &mut Schedule,
) -> (Option<[u16; 2]>, Option<Path>) {
    let gap = gap.filter(|_| !joins.lay_on_chains(schedule));
    let gpus = &schedule.operation.gpus;
    let path = match schedule.algorithm {
        Algorithm::Direct => path_between_all(hardware, gpus, joins),
        Algorithm::Ring | Algorithm::Tree if gap.is_some() => {
            ring_through_host(hardware, gpus, joins).map(|(ring, path)| {
                schedule.rings = [ring].into();
                path
            })
        }
        _ => None,
    };
    // Where PCIe joins the two that NVLink does not, the trouble is another host.
    let is_apart = |[a, b]: &[u16; 2]| hardware.outside.reach(*a, *b) == Reach::None;
    let blamed = |gap: [u16; 2]| {
        let neighbours = schedule.operation.gpus.windows(2).map(|it| [it[0], it[1]]);
        let has_pcie = matches!(hardware.outside.reach(gap[0], gap[1]), Reach::Pcie(_));
        neighbours.filter(|_| has_pcie).find(is_apart).unwrap_or(gap)
    };
    (gap.filter(|_| path.is_none()).map(blamed), path)
}

impl Machine {
    fn refuses(&self, schedule: &Schedule) -> Option<Refusal> {
        let (algorithm, protocol, operation) =
            (schedule.algorithm, schedule.protocol, &schedule.operation);
        let (kind, line) = (operation.kind, protocol.packing().line().1);
        Some(if !algorithm.runs(kind) {
            let others: Vec<_> =
                Algorithm::ALL.iter().filter(|it| it.runs(kind)).map(|it| it.name()).collect();
            let problem = format!("{} has no `{}` algorithm", kind.name(), algorithm.name());
            (&["workload.algorithm"], problem, format!("use one of: auto, {}", others.join(", ")))
        } else if let (Algorithm::Ring | Algorithm::Tree, Some([a, b])) = (algorithm, self.gap) {
            let shape = match algorithm {
                Algorithm::Tree => "chain of links",
                _ if kind.has_root() => "chain of links from the root",
                _ => "ring of links",
            };
            (
                &["workload.gpus"],
                format!(
                    "gpu{a} and gpu{b} have no path between them, and no {shape} passes through all ranks"
                ),
                format!(
                    "choose GPUs that a {shape} joins, or that are in one `[host]`; `nvlsim topo` shows the links"
                ),
            )
        } else if algorithm == Algorithm::Nvls {
            return self.refuses_in_switch(schedule);
        } else if schedule.gpu.access_bytes < line {
            let problem = format!("{} needs stores of {line} bytes", protocol.name());
            (
                &["workload.protocol", "endpoint.access_bytes"],
                problem,
                "use another protocol, or raise `endpoint.access_bytes`".to_owned(),
            )
        } else if protocol != Protocol::Simple && !schedule.outline().fits {
            let problem = format!(
                "{}'s buffers for this many ranks and channels take more room than a GPU has for them",
                protocol.name()
            );
            (
                &["workload.protocol", "workload.size"],
                problem,
                "use the protocol `simple`".to_owned(),
            )
        } else {
            return None;
        })
    }

    fn refuses_in_switch(&self, schedule: &Schedule) -> Option<Refusal> {
        let (operation, nodes) = (&schedule.operation, schedule.nodes.ranks());
        let (element, can_reduce) =
            (operation.reduction.element, operation.reduction.in_ld_reduce());
        Some(if !self.has_multicast {
            (
                &["workload.algorithm", "switch.multicast.groups"],
                "this system has no switches with multicast and reduction".to_owned(),
                "use the algorithm `auto`, or a system with switches and `switch.multicast.groups` set to 1 or more".to_owned(),
            )
        } else if schedule.nodes.are_several() && operation.kind != Kind::AllReduce {
            let problem = "across nodes the in-switch algorithm has only all-reduce".to_owned();
            (&["workload.algorithm"], problem, "use the algorithm `auto` or `ring`".to_owned())
        } else if schedule.nodes.are_several()
            && nodes.iter().any(|it| it.len() < 2 || it.len() != nodes[0].len())
        {
            (
                &["workload.algorithm", "workload.gpus"],
                "across nodes the in-switch algorithm needs as many ranks in each, and at least two".to_owned(),
                "use the algorithm `auto`, or choose such GPUs".to_owned(),
            )
        } else if schedule.protocol != Protocol::Simple {
            let problem = "the in-switch algorithm has only the protocol `simple`".to_owned();
            (&["workload.protocol"], problem, "use that or `auto`".to_owned())
        } else if operation.kind.reduces() && (!can_reduce || operation.scaling.is_some()) {
            let ops = Op::ALL.iter().filter(|&&op| Reduction::new(element, op).in_ld_reduce());
            let ops = ops.map(|op| op.name()).collect::<Vec<_>>().join(", ");
            (
                &["workload.algorithm", "workload.op", "workload.dtype"],
                format!(
                    "a switch cannot compute the {} of {}",
                    operation.op_name(),
                    element.name()
                ),
                format!(
                    "use the algorithm `auto` or `ring`; for {} a switch has: {}",
                    element.name(),
                    if ops.is_empty() { "nothing" } else { &ops }
                ),
            )
        } else {
            return None;
        })
    }
}
