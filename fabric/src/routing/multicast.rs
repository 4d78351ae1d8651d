//! Multicast trees. Each set of joined switches that reaches every member carries a tree, and a GPU
//! sprays its requests over the trees.
//!
//! A request floods its tree from wherever it enters, and the responses merge on their way back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nvlsim_link_layer::Routes;

use super::graph::{Component, Graph, gang};
use crate::topology::{Node, Topology};

/// The switches with members on them, each with those members.
type Leaves = BTreeMap<usize, Vec<usize>>;

pub(super) fn add(graph: &Graph, group: u16, members: &[u16], routes: &mut [Routes]) {
    let mut members: Vec<usize> = members.iter().copied().map(usize::from).collect();
    members.sort_unstable();
    // For each member, the switches that it may send to, with the capacity of the tree there.
    let mut entries = BTreeMap::<usize, BTreeMap<usize, u64>>::new();
    for component in &graph.components {
        for leaves in trees(graph, component, &members) {
            let mut capacity = u64::MAX;
            for (&leaf, members) in &leaves {
                for bundle in members.iter().map(|member| &graph.peers(leaf)[member]) {
                    routes[leaf].add_branch(group, &bundle.gang(), false);
                    capacity = capacity.min(bundle.capacity());
                }
            }
            if leaves.len() > 1 {
                let trunks = through_roots(graph, group, &leaves, routes).unwrap_or_else(|| {
                    along_spanning_tree(graph, group, component, &leaves, routes)
                });
                capacity = capacity.min(trunks);
            }
            for (&leaf, members) in &leaves {
                members.iter().for_each(|&member| {
                    _ = entries.entry(member).or_default().insert(leaf, capacity)
                });
            }
        }
    }
    for (member, trees) in entries {
        let way = |(leaf, capacity)| (&graph.peers(member)[&leaf], capacity);
        routes[member].add_branch(
            group,
            &gang(&trees.into_iter().map(way).collect::<Vec<_>>()),
            false,
        );
    }
}

/// A tree for each switch that has every member on it. Failing that, one for the whole component.
fn trees(graph: &Graph, component: &Component, members: &[usize]) -> Vec<Leaves> {
    let switches: BTreeSet<usize> = component.parents.iter().map(|&(switch, _)| switch).collect();
    let has_all = |switch: &&usize| members.iter().all(|it| graph.peers(**switch).contains_key(it));
    let alone = switches.iter().filter(has_all).map(|&it| Leaves::from([(it, members.to_vec())]));
    let alone: Vec<Leaves> = alone.collect();
    if !alone.is_empty() {
        return alone;
    }
    let mut leaves = Leaves::new();
    for &member in members {
        let own = graph.switches_at(member).filter(|(switch, _)| switches.contains(switch));
        let Some((leaf, _)) = own.max_by_key(|(_, bundle)| bundle.capacity()) else {
            return Vec::new();
        };
        leaves.entry(leaf).or_default().push(member);
    }
    vec![leaves]
}

/// Joins the leaves through each switch that reaches them all and ranks above them, if any does. A
/// request goes up to one of those and then down, so the trees of different groups cannot wait for
/// each other in a circle. Returns the capacity through them.
fn through_roots(graph: &Graph, group: u16, leaves: &Leaves, routes: &mut [Routes]) -> Option<u64> {
    let capacity_at = |root: usize| {
        let each = leaves.keys().map(|leaf| Some(graph.peers(root).get(leaf)?.capacity()));
        Some((root, each.min()??))
    };
    let first = *leaves.keys().next()?;
    let is_above = |&root: &usize| leaves.keys().all(|&leaf| graph.ranks_above(root, leaf));
    let above = graph.switches_at(first).map(|(root, _)| root).filter(is_above);
    let roots: Vec<_> = above.filter_map(capacity_at).collect();
    let capacity = roots.iter().map(|&(_, capacity)| capacity).reduce(u64::saturating_add)?;
    for &leaf in leaves.keys() {
        let up: Vec<_> =
            roots.iter().map(|(root, limit)| (&graph.peers(leaf)[root], *limit)).collect();
        routes[leaf].add_branch(group, &gang(&up), true);
        for &(root, _) in &roots {
            routes[root].add_branch(group, &graph.peers(root)[&leaf].gang(), true);
        }
    }
    Some(capacity)
}

/// Joins the leaves by the part of the component's spanning tree that lies between them, and
/// returns the capacity of its narrowest edge.
fn along_spanning_tree(
    graph: &Graph,
    group: u16,
    component: &Component,
    leaves: &Leaves,
    routes: &mut [Routes],
) -> u64 {
    let mut leaves_below: BTreeMap<usize, usize> = leaves.keys().map(|&leaf| (leaf, 1)).collect();
    let mut capacity = u64::MAX;
    for &(switch, parent) in component.parents[1..].iter().rev() {
        let Some(&below) = leaves_below.get(&switch).filter(|&&below| below < leaves.len()) else {
            continue;
        };
        *leaves_below.entry(parent).or_default() += below;
        for (from, to) in [(switch, parent), (parent, switch)] {
            routes[from].add_branch(group, &graph.peers(from)[&to].gang(), true);
        }
        capacity = capacity.min(graph.peers(switch)[&parent].capacity());
    }
    capacity
}

/// How the operands of an `ld_reduce` are grouped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operands {
    /// A member's own.
    Gpu(u16),
    /// What one switch combines, in the order of its ports, and rounds to the element's format.
    Switch(Vec<Operands>),
}

/// Each different grouping that a request from `requester` to `group` may meet.
pub(crate) fn operand_trees(
    topology: &Topology,
    routes: &[Arc<Routes>],
    group: u16,
    requester: u16,
) -> Vec<Operands> {
    let walk = Walk { topology, routes, group };
    let gangs = routes[usize::from(requester)].branches(group, None);
    let trees = gangs.flat_map(|gang| walk.beyond(Node::Gpu(requester), gang));
    trees.collect()
}

struct Walk<'a> {
    topology: &'a Topology,
    routes: &'a [Arc<Routes>],
    group: u16,
}

impl Walk<'_> {
    /// What may answer a copy that leaves `node` by one of the ports of `gang`.
    fn beyond(&self, node: Node, gang: &[u16]) -> BTreeSet<Operands> {
        let ends = self.topology.far_ends(node, gang).into_iter();
        ends.flat_map(|end| match end.node {
            Node::Gpu(gpu) => vec![Operands::Gpu(gpu)],
            switch => {
                let routes = &self.routes[self.topology.index(switch)];
                let mut gangs: Vec<_> = routes.branches(self.group, Some(end.port)).collect();
                gangs.sort_by_key(|gang| gang[0]);
                let mut lists = vec![Vec::new()];
                for options in gangs.into_iter().map(|gang| self.beyond(switch, gang)) {
                    let extend = |list: &Vec<Operands>| {
                        let longer = |it: &Operands| [&list[..], std::slice::from_ref(it)].concat();
                        options.iter().map(longer).collect::<Vec<_>>()
                    };
                    lists = lists.iter().flat_map(extend).collect();
                }
                lists.into_iter().map(Operands::Switch).collect()
            }
        })
        .collect()
    }
}
