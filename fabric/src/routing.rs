//! Routes from the wiring: shortest paths through switches, and multicast trees.

use std::collections::VecDeque;

use nvlsim_link_layer::Routes;
use nvlsim_traffic::ALL_RANKS;

use crate::topology::{Node, Socket, Topology};

const UNREACHED: u32 = u32::MAX;

/// A routing table for each node, by index. GPUs `0..members` form the group [`ALL_RANKS`].
pub(crate) fn routes(topology: &Topology, members: u16) -> Vec<Routes> {
    let mut routes = vec![Routes::default(); topology.nodes().count()];
    for destination in 0..topology.gpus {
        let hops = hops_to(topology, Node::Gpu(destination));
        for (node, routes) in topology.nodes().zip(&mut routes) {
            // A GPU forwards nothing, so it is a next hop only at the end of a path.
            let onward = |socket: &Socket| match socket.peer {
                Node::Gpu(gpu) if gpu != destination => UNREACHED,
                peer => hops[topology.index(peer)],
            };
            let least =
                topology.sockets(node).iter().map(onward).min().filter(|&hops| hops != UNREACHED);
            routes.set_unicast(
                destination,
                &ports(topology, node, |socket| Some(onward(socket)) == least),
            );
        }
    }
    if members > 0 {
        add_multicast(topology, members, &mut routes);
    }
    routes
}

/// Each switch with links to every member is the root of a tree, and GPUs spray over the trees.
fn add_multicast(topology: &Topology, members: u16, routes: &mut [Routes]) {
    let mut roots = Vec::new();
    for switch in (0..topology.switches).map(Node::Switch) {
        let to_member = |gpu| ports(topology, switch, |socket| socket.peer == Node::Gpu(gpu));
        let branches: Vec<_> = (0..members).map(to_member).collect();
        if branches.iter().all(|gang| !gang.is_empty()) {
            branches
                .iter()
                .for_each(|gang| routes[topology.index(switch)].add_branch(ALL_RANKS, gang));
            roots.push(switch);
        }
    }
    for gpu in (0..members).map(Node::Gpu) {
        let gang = ports(topology, gpu, |socket| roots.contains(&socket.peer));
        routes[topology.index(gpu)].add_branch(ALL_RANKS, &gang);
    }
}

fn ports(topology: &Topology, node: Node, keep: impl Fn(&Socket) -> bool) -> Vec<u16> {
    (0..)
        .zip(topology.sockets(node))
        .filter(|(_, socket)| keep(socket))
        .map(|(port, _)| port)
        .collect()
}

/// Each switch's distance from `destination`, by index.
fn hops_to(topology: &Topology, destination: Node) -> Vec<u32> {
    let mut hops = vec![UNREACHED; topology.nodes().count()];
    hops[topology.index(destination)] = 0;
    let mut frontier = VecDeque::from([destination]);
    while let Some(node) = frontier.pop_front() {
        for socket in topology.sockets(node) {
            let peer = topology.index(socket.peer);
            if matches!(socket.peer, Node::Switch(_)) && hops[peer] == UNREACHED {
                hops[peer] = hops[topology.index(node)] + 1;
                frontier.push_back(socket.peer);
            }
        }
    }
    hops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_h100_wiring_uses_every_link() {
        let topology = Topology::one_level(8, &[4, 5, 5, 4]);
        assert_eq!(topology.links.len(), 144);
        let routes = routes(&topology, 3);
        assert_eq!(routes[0].unicast(7), (0..18).collect::<Vec<_>>());
        assert_eq!(routes[0].branches(ALL_RANKS).next().unwrap().len(), 18);
        let second_switch = &routes[topology.index(Node::Switch(1))];
        assert_eq!(second_switch.unicast(7), [35, 36, 37, 38, 39]);
        assert_eq!(
            second_switch.branches(ALL_RANKS).map(|gang| gang[0]).collect::<Vec<_>>(),
            [0, 5, 10]
        );
    }
}
