//! Shortest paths through switches. GPUs forward nothing. Each port gets a share of the traffic
//! that follows the capacity behind it.

use std::collections::{BTreeMap, VecDeque};

use nvlsim_link_layer::Routes;

use super::graph::{Graph, gang};

/// For each switch that leads to a destination: its hops to there, and its capacity to there.
type Onward = Vec<Option<(u32, u64)>>;

/// Fills the tables of the nodes that `is_wanted` marks.
pub(super) fn add(graph: &Graph, is_wanted: &[bool], routes: &mut [Routes]) {
    // GPUs that hang on the same switches are reached by the same way, up to the last hop.
    let mut alike = BTreeMap::<Vec<(usize, u64)>, Vec<u16>>::new();
    for gpu in graph.gpus() {
        let switches = graph.switches_at(gpu).map(|(switch, bundle)| (switch, bundle.capacity()));
        alike.entry(switches.collect()).or_default().push(gpu as u16);
    }
    for (last_switches, destinations) in alike {
        let mut onward: Onward = vec![None; graph.nodes()];
        let mut frontier = VecDeque::new();
        for (switch, capacity) in last_switches {
            onward[switch] = Some((1, capacity));
            frontier.push_back(switch);
        }
        while let Some(nearer) = frontier.pop_front() {
            for (switch, _) in graph.switches_at(nearer) {
                if onward[switch].is_none() {
                    onward[switch] = route(graph, switch, &onward, &destinations, routes);
                    frontier.push_back(switch);
                }
            }
        }
        for gpu in graph.gpus().filter(|&gpu| is_wanted[gpu]) {
            route(graph, gpu, &onward, &destinations, routes);
        }
    }
    for node in (0..graph.nodes()).filter(|&node| is_wanted[node]) {
        for (&gpu, bundle) in graph.peers(node).range(graph.gpus()) {
            routes[node].set_unicast(&[gpu as u16], &bundle.gang());
        }
    }
}

/// Sends `destinations` from `node` through the nearest switches, and returns its own way onward.
fn route(
    graph: &Graph,
    node: usize,
    onward: &Onward,
    destinations: &[u16],
    routes: &mut [Routes],
) -> Option<(u32, u64)> {
    let peers = graph.switches_at(node).filter_map(|(peer, bundle)| Some((onward[peer]?, bundle)));
    let hops = peers.clone().map(|((hops, _), _)| hops).min()?;
    let nearest = peers.filter(|&((its, _), _)| its == hops);
    let ways: Vec<_> = nearest.map(|((_, limit), bundle)| (bundle, limit)).collect();
    routes[node].set_unicast(destinations, &gang(&ways));
    Some((hops + 1, ways.iter().map(|&(bundle, limit)| bundle.capacity().min(limit)).sum()))
}
