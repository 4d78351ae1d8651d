//! Routes from the live links: shortest paths through switches, and multicast trees. Each port gets
//! a share of the traffic that follows the capacity behind it.

mod needs;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use nvlsim_link_layer::Routes;

pub(crate) use self::needs::Needs;
use crate::topology::{Node, Topology};

/// A gang whose ports' shares differ lists each port about this many times, more or less.
const SHARES_PER_PORT: u128 = 64;

impl Needs {
    /// What `routes` cannot do of this, in words.
    pub(crate) fn unmet_by(
        &self,
        topology: &Topology,
        routes: &[Arc<Routes>],
        capacity: &[u64],
    ) -> Option<String> {
        let is_cut_off = |&gpu: &u16| {
            topology.sockets(Node::Gpu(gpu)).iter().all(|socket| capacity[socket.link] == 0)
        };
        let talkers = self.flows.iter().flat_map(|flow| flow.from.iter().copied());
        if let Some(gpu) = talkers.into_iter().find(is_cut_off) {
            return Some(format!("gpu{gpu} is cut off: none of its links is up"));
        }
        let mut pairs = self.flows.iter().flat_map(|flow| {
            flow.from.iter().flat_map(|&from| flow.to.iter().map(move |&to| (from, to)))
        });
        if let Some((from, to)) =
            pairs.find(|&(from, to)| routes[usize::from(from)].unicast(to).is_empty())
        {
            return Some(format!("gpu{from} and gpu{to} have no path between them"));
        }
        let has_no_tree = (0..).zip(&self.groups).any(|(number, group)| {
            routes[usize::from(group.members[0])].branches(number, None).all(<[u16]>::is_empty)
        });
        has_no_tree.then(|| {
            "no switch has live links to every rank, which in-switch reduction needs".to_owned()
        })
    }
}

/// The live links of each node, by index, grouped by the node that they lead to.
type Neighbours = Vec<BTreeMap<usize, Vec<(u16, u64)>>>;

fn total(links: &[(u16, u64)]) -> u64 {
    links.iter().map(|&(_, capacity)| capacity).sum()
}

/// A routing table for each node, by index. `capacity` is each link's, and 0 for one that is down.
pub(crate) fn routes(topology: &Topology, needs: &Needs, capacity: &[u64]) -> Vec<Arc<Routes>> {
    let mut neighbours: Neighbours = vec![BTreeMap::new(); topology.nodes().count()];
    for (node, neighbours) in topology.nodes().zip(&mut neighbours) {
        for (port, socket) in
            (0..).zip(topology.sockets(node)).filter(|(_, socket)| capacity[socket.link] > 0)
        {
            neighbours
                .entry(topology.index(socket.peer))
                .or_default()
                .push((port, capacity[socket.link]));
        }
    }
    let mut routes = vec![Routes::default(); neighbours.len()];
    for destination in 0..topology.gpus {
        add_unicast(&neighbours, topology.gpus.into(), destination, &mut routes);
    }
    for (number, group) in (0..).zip(&needs.groups) {
        add_multicast(&neighbours, topology.gpus.into(), number, &group.members, &mut routes);
    }
    let mut shared = Arc::<Routes>::default();
    let share = |routes| {
        if *shared != routes {
            shared = Arc::new(routes);
        }
        Arc::clone(&shared)
    };
    routes.into_iter().map(share).collect()
}

/// Works outward from the destination, through switches only.
fn add_unicast(neighbours: &Neighbours, gpus: usize, destination: u16, routes: &mut [Routes]) {
    // For each node that forwards: its hops to the destination, and its capacity there.
    let mut onward = vec![None; neighbours.len()];
    onward[usize::from(destination)] = Some((0, u64::MAX));
    let mut route = |node: usize, onward: &[Option<(u32, u64)>]| {
        let peers =
            neighbours[node].iter().filter_map(|(&peer, links)| Some((onward[peer]?, links)));
        let hops = peers.clone().map(|((hops, _), _)| hops).min()?;
        let ways: Vec<_> = peers
            .filter(|&((its, _), _)| its == hops)
            .map(|((_, limit), links)| (&links[..], limit))
            .collect();
        routes[node].set_unicast(&[destination], &gang(&ways));
        Some((hops + 1, ways.iter().map(|&(links, limit)| total(links).min(limit)).sum()))
    };
    let mut frontier = VecDeque::from([usize::from(destination)]);
    while let Some(node) = frontier.pop_front() {
        for (&switch, _) in neighbours[node].range(gpus..) {
            if onward[switch].is_none() {
                onward[switch] = route(switch, &onward);
                frontier.push_back(switch);
            }
        }
    }
    (0..gpus).for_each(|gpu| _ = route(gpu, &onward));
}

/// Each switch with links to every member is the root of a tree, and GPUs spray over the trees.
fn add_multicast(
    neighbours: &Neighbours,
    gpus: usize,
    group: u16,
    members: &[u16],
    routes: &mut [Routes],
) {
    let mut roots = BTreeMap::new();
    for (switch, peers) in neighbours.iter().enumerate().skip(gpus) {
        let branches: Vec<_> =
            members.iter().filter_map(|&gpu| Some(&peers.get(&gpu.into())?[..])).collect();
        if branches.len() == members.len() {
            branches.iter().for_each(|&links| {
                routes[switch].add_branch(group, &gang(&[(links, u64::MAX)]), false)
            });
            roots.insert(switch, branches.into_iter().map(total).min().unwrap_or(0));
        }
    }
    for (peers, routes) in neighbours.iter().zip(routes).take(gpus) {
        let ways: Vec<_> = peers
            .iter()
            .filter_map(|(switch, links)| Some((&links[..], *roots.get(switch)?)))
            .collect();
        routes.add_branch(group, &gang(&ways), false);
    }
}

/// The ports of `ways`, each a bundle of links with the capacity beyond it, repeated by their shares.
fn gang(ways: &[(&[(u16, u64)], u64)]) -> Vec<u16> {
    let share = |&(links, limit): &(&[(u16, u64)], u64)| {
        let (all, usable) = (u128::from(total(links)), u128::from(total(links).min(limit)));
        links
            .iter()
            .map(move |&(port, capacity)| (port, u128::from(capacity) * usable / all))
            .collect::<Vec<_>>()
    };
    let shares: Vec<(u16, u128)> = ways.iter().flat_map(share).collect();
    if shares.iter().all(|&(_, share)| share == shares[0].1) {
        return shares.iter().map(|&(port, _)| port).collect();
    }
    let mean = shares.iter().map(|&(_, share)| share).sum::<u128>() / shares.len() as u128;
    let times = |share: u128| ((share * SHARES_PER_PORT + mean / 2) / mean).max(1) as usize;
    shares.iter().flat_map(|&(port, share)| vec![port; times(share)]).collect()
}
