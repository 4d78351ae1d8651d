//! Routes from the live links, and the checks that they must pass before any packet takes them.

mod deadlock;
mod graph;
mod multicast;
mod needs;
mod rings;
mod unicast;

use std::fmt;
use std::sync::Arc;

use nvlsim_link_layer::{Routes, SECOND_SET};
use nvlsim_switch::ReductionParams;

use self::deadlock::Dependencies;
use self::graph::Graph;
pub use self::multicast::Operands;
pub(crate) use self::multicast::operand_trees;
pub(crate) use self::needs::Needs;
pub(crate) use self::rings::Joins;
use crate::topology::{Node, Topology};

/// What routing needs to know of the switches.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) vcs: usize,
    /// Packets for different outputs share a queue.
    pub(crate) has_fifos: bool,
    /// The size of a switch's table of multicast groups.
    pub(crate) groups: usize,
    pub(crate) reduction: ReductionParams,
    pub(crate) allows_deadlock: bool,
}

/// Why a workload cannot run on some routes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    CutOff(u16),
    NoPath(u16, u16),
    NoTree(u16),
    /// A switch, and the groups whose trees cross it.
    GroupTableFull(Node, usize),
    /// A switch, and the SRAM that one request needs there.
    SramTooSmall(Node, u64),
    /// Buffers and tables, each of which waits for the next.
    Cycle(Vec<String>),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff(gpu) => write!(f, "gpu{gpu} is cut off: none of its links is up"),
            Self::NoPath(a, b) => write!(f, "gpu{a} and gpu{b} have no path between them"),
            Self::NoTree(group) => write!(
                f,
                "no switches join every member of multicast group {group}, which multicast and in-switch reduction need"
            ),
            Self::GroupTableFull(switch, 1) => {
                write!(f, "a multicast group crosses {switch}, whose table holds none")
            }
            Self::GroupTableFull(switch, groups) => {
                write!(f, "{groups} multicast groups cross {switch}, more than its table holds")
            }
            Self::SramTooSmall(switch, bytes) => {
                write!(
                    f,
                    "one `ld_reduce` needs {bytes} bytes of SRAM at {switch}, more than a port has"
                )
            }
            Self::Cycle(cycle) => write!(
                f,
                "the routes can deadlock, since each of these waits for the next: {} -> {}",
                cycle.join(" -> "),
                cycle[0]
            ),
        }
    }
}

/// A routing table for each node, by index.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) routes: Vec<Arc<Routes>>,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Plan {
    /// `capacity` is each link's, and 0 for one that is down.
    pub(crate) fn new(whole: &Topology, needs: &Needs, rules: &Rules, capacity: &[u64]) -> Self {
        let topology = whole.unbridged();
        let graph = Graph::new(topology, capacity);
        let fits = |vc: u8| usize::from(vc | SECOND_SET | 1) < rules.vcs;
        let has_second_set = needs.flows.iter().all(|flow| flow.channels().all(fits));
        let mut routes = tables(&graph, needs, has_second_set);
        add_outside(topology, &mut routes);
        let obstacle = unreachable(topology, &graph, needs, &routes)
            .or_else(|| overflow(topology, needs, rules, &routes))
            .or_else(|| {
                let check = || Dependencies::new(topology, &routes, needs, rules.has_fifos).cycle();
                (!rules.allows_deadlock).then(check)?.map(Obstacle::Cycle)
            });
        whole.route_over_bridges(&mut routes, needs.groups.len() as u16);
        Self { routes, obstacle }
    }
}

/// Whether, with every link up, some path between GPUs moves to the second set of channels.
pub(crate) fn uses_second_set(topology: &Topology) -> bool {
    let topology = topology.unbridged();
    let (all, mut needs): (Vec<u16>, _) = ((0..topology.gpus).collect(), Needs::default());
    needs.add_flow(&all, &all, 1);
    let routes = || tables(&Graph::new(topology, &vec![1; topology.links.len()]), &needs, true);
    topology.switch_hops() > 1
        && Dependencies::new(topology, &routes(), &needs, false).uses(SECOND_SET)
}

fn tables(graph: &Graph, needs: &Needs, has_second_set: bool) -> Vec<Arc<Routes>> {
    let mut routes = vec![Routes::default(); graph.nodes()];
    // GPUs that are wired alike share the table of the first of them.
    let model = graph.first_alike();
    let mut is_made: Vec<bool> = (0..graph.nodes()).map(|node| model[node] == node).collect();
    unicast::add(graph, &is_made, &mut routes);
    if has_second_set {
        graph.switches().for_each(|switch| routes[switch].set_uphill(&graph.uphill_ports(switch)));
    }
    for (number, group) in (0..).zip(&needs.groups) {
        for gpu in group.members.iter().copied().map(usize::from) {
            if !std::mem::replace(&mut is_made[gpu], true) {
                routes[gpu] = routes[model[gpu]].without_groups();
            }
        }
        multicast::add(graph, number, &group.members, &mut routes);
    }
    let mut tables: Vec<Arc<Routes>> = Vec::new();
    for (node, routes) in routes.into_iter().enumerate() {
        let shared = tables.get(model[node]).filter(|&model| !is_made[node] || **model == routes);
        tables.push(shared.cloned().unwrap_or_else(|| Arc::new(routes)));
    }
    tables
}

/// Adds the outside's routes to NVLink's, if it is built.
fn add_outside(topology: &Topology, routes: &mut [Arc<Routes>]) {
    let endpoints = topology.endpoints().count() as u16;
    // The last GPU's two tables, and what they made together.
    let mut last: Option<([Arc<Routes>; 2], Arc<Routes>)> = None;
    for ((node, table), outside) in topology.nodes().zip(routes).zip(&*topology.outside_routes) {
        match node {
            Node::Gpu(_) => {
                let both = [Arc::clone(table), Arc::clone(outside)];
                match last.take().filter(|(its, _)| *its == both) {
                    Some((_, merged)) => *table = merged,
                    None => {
                        for id in (0..endpoints).filter(|&id| !outside.unicast(id).is_empty()) {
                            Arc::make_mut(table).set_unicast(&[id], outside.unicast(id));
                        }
                    }
                }
                last = Some((both, Arc::clone(table)));
            }
            Node::Switch(_) => {}
            Node::Part(_) => *table = Arc::clone(outside),
        }
    }
}

fn unreachable(
    topology: &Topology,
    graph: &Graph,
    needs: &Needs,
    routes: &[Arc<Routes>],
) -> Option<Obstacle> {
    let members = needs.groups.iter().flat_map(|group| &group.members);
    let talkers = needs.flows.iter().flat_map(|flow| flow.from.iter().chain(&flow.to));
    let is_cut_off = |gpu: u16| {
        gpu < topology.gpus
            && graph.peers(gpu.into()).is_empty()
            && !topology.nvlinks_at(Node::Gpu(gpu)).is_empty()
    };
    // Where the outside is built, a GPU may need no NVLink.
    let talkers = talkers.filter(|_| !topology.has_outside());
    if let Some(&gpu) = talkers.chain(members).find(|&&gpu| is_cut_off(gpu)) {
        return Some(Obstacle::CutOff(gpu));
    }
    for flow in &needs.flows {
        for &from in &flow.from {
            let is_beyond =
                |&&to: &&u16| to != from && routes[usize::from(from)].unicast(to).is_empty();
            if let Some(&to) = flow.to.iter().find(is_beyond) {
                let cut_off = [from, to].into_iter().find(|&gpu| is_cut_off(gpu));
                return Some(
                    cut_off.map_or(Obstacle::NoPath(from.min(to), from.max(to)), Obstacle::CutOff),
                );
            }
        }
    }
    let has_no_tree = |&number: &u16| {
        let first = needs.groups[usize::from(number)].members[0];
        routes[usize::from(first)].branches(number, None).all(<[u16]>::is_empty)
    };
    (0..needs.groups.len() as u16).find(has_no_tree).map(Obstacle::NoTree)
}

fn overflow(
    topology: &Topology,
    needs: &Needs,
    rules: &Rules,
    routes: &[Arc<Routes>],
) -> Option<Obstacle> {
    (0..topology.switches).map(Node::Switch).find_map(|switch| {
        let routes = &routes[topology.index(switch)];
        if routes.groups() > rules.groups {
            return Some(Obstacle::GroupTableFull(switch, routes.groups()));
        }
        let groups = 0..needs.groups.len() as u16;
        let branches = groups.map(|group| routes.branches(group, None).count()).max()?;
        let room = |&(element, bytes): &(_, u16)| {
            rules.reduction.room_for(element, bytes.into(), branches)
        };
        let bytes = needs.loads.iter().map(room).max()?;
        (bytes > rules.reduction.sram_bytes).then_some(Obstacle::SramTooSmall(switch, bytes))
    })
}

#[cfg(test)]
mod tests;
