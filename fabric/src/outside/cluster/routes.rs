//! The routes between nodes: from a GPU to its NIC, up and down the network, and on to the other GPU.
//!
//! A way to a NIC can go down a host's tree, and a way from one can go up it. Over the network those
//! would close a cycle of credits, so there the NICs move every packet to the second set of channels.
//! The first set then only leads out of a host, and the second never does.

use std::collections::BTreeMap;

use nvlsim_link_layer::{FlowHash, LeastQueued, Relay, Routes, Sprayer};
use nvlsim_rtl_model::Random;

use super::{Cluster, part};
use crate::keys::cluster::{NetworkRouting, NicPlace};
use crate::topology::{Node, Role, Topology};

impl Cluster {
    /// Whether packets change their set of channels at the NICs.
    pub(crate) fn uses_second_set(&self) -> bool {
        self.keys.nic == NicPlace::Far
            || !self.keys.gpudirect
            || self.nics_per_node < self.gpus_per_node
    }

    /// Adds them to the hosts' `routes`, which are those of each node of `topology`.
    pub(crate) fn add_routes(&self, topology: &Topology, routes: &mut [Routes]) {
        let (mut relays, mut under) = (BTreeMap::new(), BTreeMap::<Node, Vec<u16>>::new());
        for (gpu, way) in (0..).zip(&*self.ways) {
            let (nic, leaf) = (way[way.len() - 1], self.leaf_of(gpu));
            for hop in [&way[..], &[leaf]].concat().windows(3) {
                let [input, output] = [hop[0], hop[2]].map(|it| topology.ports_to(hop[1], it)[0]);
                let new = || Relay::new(self.gpus_of(self.node_of(gpu)), topology.gpus);
                relays.entry(hop[1]).or_insert_with(new).add(gpu, input, output);
                if hop[1] == nic && self.uses_second_set() {
                    routes[topology.index(nic)].set_uphill(&[input, output]);
                }
            }
            routes[topology.index(leaf)].set_unicast(&[gpu], &topology.ports_to(leaf, nic));
            under.entry(leaf).or_default().push(gpu);
        }
        for (node, relay) in relays {
            routes[topology.index(node)].set_relay(relay);
        }
        for (&leaf, gpus) in &under {
            let mut uplinks = Vec::new();
            for spine in (0..self.tree.spines).map(|it| part(Role::Spine, it)) {
                routes[topology.index(spine)].set_unicast(gpus, &topology.ports_to(spine, leaf));
                uplinks.extend(topology.ports_to(leaf, spine));
            }
            let others: Vec<u16> =
                (0..topology.gpus).filter(|&it| self.leaf_of(it) != leaf).collect();
            routes[topology.index(leaf)].set_unicast(&others, &uplinks);
        }
    }

    /// The spray of `node`, if that is a leaf or a spine.
    pub(crate) fn sprayer(&self, node: Node, ports: usize, seed: u64) -> Option<Sprayer> {
        let is_ours = matches!(node.role(), Some(Role::Leaf | Role::Spine));
        is_ours.then(|| match self.flow_hash(node, seed) {
            Some(hash) => Sprayer::new(hash, ports),
            None => Sprayer::new(LeastQueued::new(ports, stream(node, seed)), ports),
        })
    }

    /// How a leaf or a spine places flows, unless its routing is adaptive.
    pub(crate) fn flow_hash(&self, switch: Node, seed: u64) -> Option<FlowHash> {
        (self.keys.routing == NetworkRouting::Hash).then(|| FlowHash::new(stream(switch, seed)))
    }

    /// Whether the network has choices to make, and makes them for each packet.
    pub(crate) fn reorders(&self) -> bool {
        self.keys.routing == NetworkRouting::Adaptive && self.tree.spines > 0
    }

    /// The parts from one GPU to another of a different node, both included. Any spine would do.
    pub(crate) fn parts_between(&self, a: u16, b: u16) -> Vec<Node> {
        let mut nodes = [self.way_to_nic(a), &[self.leaf_of(a)]].concat();
        if self.leaf_of(a) != self.leaf_of(b) {
            nodes.extend([part(Role::Spine, 0), self.leaf_of(b)]);
        }
        nodes.extend(self.way_to_nic(b).iter().rev());
        nodes
    }
}

fn stream(switch: Node, seed: u64) -> Random {
    Random::new(seed, &format!("{switch}.spray"))
}
