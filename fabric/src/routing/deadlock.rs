//! The channel dependency graph (Dally and Seitz, 1987), with the reduction tables in it.
//!
//! An edge says that whatever holds one resource may wait for another. Without a cycle there is no
//! deadlock. Parallel links count as one. A GPU takes every packet at once, so nothing waits on a
//! link to a GPU for good, and such links are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::HashMap;
use nvlsim_link_layer::{Routes, SECOND_SET};
use nvlsim_rtl_model::set_bits;

use super::Needs;
use crate::topology::{End, Node, Topology};

/// A part of a switch's input, which is known by the first port of its bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Resource {
    /// The credits of a virtual channel.
    Buffer(End, u8),
    /// A place in the FIFO of the packets that leave on a virtual channel.
    Fifo(End, u8),
    /// An entry of the reduction table.
    Table(End),
}

pub(super) struct Dependencies<'a> {
    topology: &'a Topology,
    routes: &'a [Arc<Routes>],
    has_fifos: bool,
    /// What each resource may wait for, in order.
    edges: HashMap<Resource, Vec<Resource>>,
}

impl<'a> Dependencies<'a> {
    pub(super) fn new(
        topology: &'a Topology,
        routes: &'a [Arc<Routes>],
        needs: &Needs,
        has_fifos: bool,
    ) -> Self {
        let mut graph = Self { topology, routes, has_fifos, edges: HashMap::new() };
        if topology.switch_hops() > 1 || topology.has_outside() {
            graph.add_unicast(needs);
            for (number, group) in (0..).zip(&needs.groups) {
                graph.add_multicast(number, &group.members, group.set * SECOND_SET);
            }
        }
        graph
    }

    /// Whether any packet travels on `vc`.
    pub(super) fn uses(&self, vc: u8) -> bool {
        self.edges.values().flatten().any(|it| matches!(*it, Resource::Buffer(_, its) if its == vc))
    }

    fn routes(&self, node: Node) -> &'a Routes {
        &self.routes[self.topology.index(node)]
    }

    /// The switches' inputs that `gang` leads to, each with a port of `node` that does.
    fn inputs_beyond(&self, node: Node, gang: &[u16]) -> Vec<(u16, End)> {
        let ends = self.topology.far_ends(node, gang).into_iter();
        let switches = ends.filter(|end| end.node.forwards());
        switches.map(|end| (self.topology.far_ends(end.node, &[end.port])[0].port, end)).collect()
    }

    fn add_edge(&mut self, held: Resource, wanted: Resource) {
        let known = self.edges.entry(held).or_default();
        if let Err(place) = known.binary_search(&wanted) {
            known.insert(place, wanted);
        }
    }

    /// `held` at `input` may wait for room at `next`, on `vc`.
    fn add_hop(&mut self, held: Resource, input: End, next: End, vc: u8) {
        let queue = if self.has_fifos { Resource::Fifo(input, vc) } else { held };
        if queue != held {
            self.add_edge(held, queue);
        }
        self.add_edge(queue, Resource::Buffer(next, vc));
    }

    fn add_unicast(&mut self, needs: &Needs) {
        // One destination stands for all that the switches route alike.
        let mut alike = BTreeMap::new();
        let switches = |gpu| self.topology.sockets(Node::Gpu(gpu)).iter().map(|it| it.peer);
        let last_hops = |gpu| -> Vec<Node> {
            let delivers = |&it: &Node| {
                self.topology
                    .far_ends(it, self.routes(it).unicast(gpu))
                    .iter()
                    .any(|end| end.node == Node::Gpu(gpu))
            };
            switches(gpu).filter(delivers).collect()
        };
        let model: Vec<u16> = (0..self.topology.gpus)
            .map(|gpu| *alike.entry(last_hops(gpu)).or_insert(gpu))
            .collect();
        // The outside has a way of its own from and to each endpoint.
        let are_alike = !self.topology.has_outside();
        let endpoints: Vec<Node> = self.topology.endpoints().collect();

        // For each destination, the inputs by which packets enter, with a bit for each channel.
        let mut entries = BTreeMap::<u16, Vec<(End, u8)>>::new();
        for flow in &needs.flows {
            let destinations: BTreeSet<u16> = flow
                .to
                .iter()
                .map(|&id| if are_alike { model[usize::from(id)] } else { id })
                .collect();
            // Sources that share a table enter the same switches.
            let mut sources = flow.from.clone();
            if are_alike {
                sources.dedup_by_key(|gpu| Arc::as_ptr(&self.routes[usize::from(*gpu)]));
            }
            for destination in destinations {
                let entries = entries.entry(destination).or_default();
                for source in sources.iter().map(|&id| endpoints[usize::from(id)]) {
                    let inputs =
                        self.inputs_beyond(source, self.routes(source).unicast(destination));
                    entries.extend(inputs.into_iter().map(|(_, input)| (input, flow.vcs)));
                }
            }
        }
        entries.into_iter().for_each(|(destination, open)| self.follow(destination, open));
    }

    /// Adds every hop to `destination` from the `open` inputs, each with its bits for channels.
    fn follow(&mut self, destination: u16, mut open: Vec<(End, u8)>) {
        let (mut seen, mut onward) = (HashMap::<End, u8>::new(), HashMap::new());
        while let Some((input, vcs)) = open.pop() {
            let seen = seen.entry(input).or_default();
            let new = vcs & !std::mem::replace(seen, *seen | vcs);
            if new == 0 {
                continue;
            }
            let routes = self.routes(input.node);
            let hops = onward
                .entry(input.node)
                .or_insert_with(|| self.inputs_beyond(input.node, routes.unicast(destination)));
            for &(output, next) in &*hops {
                let changes = routes.changes_set(input.port.into(), output.into());
                let mut next_vcs = 0;
                for vc in set_bits(new.into()).map(|vc| vc as u8) {
                    let next_vc = if changes { vc | SECOND_SET } else { vc };
                    self.add_hop(Resource::Buffer(input, vc), input, next, next_vc);
                    next_vcs |= 1 << next_vc;
                }
                open.push((next, next_vcs));
            }
        }
    }

    /// A request keeps its buffer until it has an entry and its last copy has left. It keeps its
    /// entry until every copy has been answered and its own answer has left.
    fn add_multicast(&mut self, group: u16, members: &[u16], vc: u8) {
        let inputs_from = |graph: &Self, node: Node, input| -> Vec<(u16, End)> {
            let gangs = graph.routes(node).branches(group, input);
            gangs.flat_map(|gang| graph.inputs_beyond(node, gang)).collect()
        };
        let entries = members.iter().flat_map(|&gpu| inputs_from(self, Node::Gpu(gpu), None));
        let (mut open, mut seen): (Vec<End>, _) =
            (entries.map(|(_, it)| it).collect(), BTreeSet::new());
        // A switch's ports to GPUs all depend on the same, so one stands for them.
        open.sort();
        open.dedup_by_key(|input| input.node);
        while let Some(input) = open.pop() {
            if !seen.insert(input) {
                continue;
            }
            let table = Resource::Table(input);
            self.add_edge(Resource::Buffer(input, vc), table);
            let back = self.inputs_beyond(input.node, &[input.port]);
            let hops = inputs_from(self, input.node, Some(input.port));
            let answers = hops
                .iter()
                .map(|&(port, _)| End { port, ..input })
                .chain(back.iter().map(|&(_, it)| it));
            answers.for_each(|it| self.add_edge(table, Resource::Buffer(it, vc | 1)));
            for (_, next) in hops {
                self.add_hop(table, input, next, vc);
                open.push(next);
            }
        }
    }

    /// The names along a cycle, if there is one.
    pub(super) fn cycle(&self) -> Option<Vec<String>> {
        let onward = |resource: &Resource| self.edges.get(resource).into_iter().flatten();
        // Whether each resource that has been reached is on the present path.
        let mut is_on_path = HashMap::new();
        let mut starts: Vec<&Resource> = self.edges.keys().collect();
        starts.sort_unstable();
        for start in starts {
            let mut path = Vec::new();
            if !is_on_path.contains_key(start) {
                is_on_path.insert(start, true);
                path.push((start, onward(start)));
            }
            while let Some((resource, rest)) = path.last_mut() {
                match rest.next().map(|next| (next, is_on_path.get(next))) {
                    None => {
                        is_on_path.insert(*resource, false);
                        path.pop();
                    }
                    Some((next, None)) => {
                        is_on_path.insert(next, true);
                        path.push((next, onward(next)));
                    }
                    Some((next, Some(true))) => {
                        let cycle = path.iter().map(|&(it, _)| it).skip_while(|&it| it != next);
                        return Some(cycle.filter_map(name).collect());
                    }
                    Some((_, Some(false))) => {}
                }
            }
        }
        None
    }
}

fn name(resource: &Resource) -> Option<String> {
    match resource {
        Resource::Buffer(input, vc) => Some(format!("{input}.vc{vc}")),
        Resource::Table(input) => Some(format!("{input}.reduction")),
        Resource::Fifo(..) => None,
    }
}
