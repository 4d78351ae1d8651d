//! The routes of the outside. They never change, since its links have no faults.
//!
//! Within a host a packet goes up its tree, across to another socket at most once, and down. Such
//! routes cannot deadlock.

use std::collections::BTreeMap;

use nvlsim_link_layer::Routes;

use super::Outside;
use crate::topology::{Node, Topology};

impl Outside {
    /// A table for each node of `topology`, which has the outside in it, by index. An endpoint's
    /// has each endpoint that it reaches by the outside. A forwarder's has those of its host.
    pub(crate) fn routes(&self, topology: &Topology) -> Vec<Routes> {
        let mut routes = vec![Routes::default(); topology.nodes().count()];
        let hosts: Vec<Option<Node>> = topology.nodes().map(|it| self.host_of(it)).collect();
        let mut members = BTreeMap::<Node, Vec<(u16, Vec<Node>)>>::new();
        for ((id, endpoint), host) in (0..).zip(topology.endpoints()).zip(&hosts) {
            if let Some(host) = *host {
                members.entry(host).or_default().push((id, self.ancestry(endpoint)));
            }
        }
        for (index, node) in topology.nodes().enumerate() {
            let Some(members) = hosts[index].and_then(|host| members.get(&host)) else { continue };
            let (parent, own) = (self.parent(node), index as u16);
            let mut ways = BTreeMap::<Node, Vec<u16>>::new();
            for (id, ancestry) in members {
                let next = match ancestry.iter().position(|&it| it == node) {
                    _ if !node.forwards() && (*id == own || self.domains.join(own, *id)) => {
                        continue;
                    }
                    Some(place) => ancestry[place - 1],
                    None => parent.unwrap_or(ancestry[ancestry.len() - 1]),
                };
                ways.entry(next).or_default().push(*id);
            }
            if let (Node::Gpu(gpu), Some(parent)) = (node, parent) {
                let afar = (0..self.gpus).filter(|&it| self.node_of(it) != self.node_of(gpu));
                ways.entry(parent).or_default().extend(afar);
            }
            for (next, destinations) in ways {
                routes[index].set_unicast(&destinations, &topology.ports_to(node, next));
            }
        }
        routes
    }

    /// The first root complex of the host that `node` is in.
    pub(crate) fn host_of(&self, node: Node) -> Option<Node> {
        let root = self.root_of(node)?;
        Some(self.first_roots.get(&root).copied().unwrap_or(root))
    }
}
