//! Bridges that stand between some GPUs and their NVLinks.
//!
//! NVLink sees such a GPU and its bridge as one. So rings, trees and routes are laid on the
//! [unbridged](Topology::unbridged) topology, whose nodes and links have the same indices, and each
//! such GPU's table is then split in two.

use std::sync::Arc;

use nvlsim_link_layer::Routes;

use super::{End, Node, Part, Role, Socket, Topology};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Bridges {
    unbridged: Topology,
    /// The GPU of each bridge.
    gpus: Vec<u16>,
}

impl Topology {
    /// Moves the NVLinks of each of `gpus` to the first ports of a new bridge, and joins the two by
    /// their last ports. Nothing can be added afterwards.
    pub(crate) fn bridge(&mut self, gpus: &[u16]) {
        let bridges = Bridges { unbridged: self.clone(), gpus: gpus.to_vec() };
        let mut links = std::mem::take(&mut self.links);
        for gpu in gpus.iter().copied().map(Node::Gpu) {
            let bridge = Node::Part(self.parts.add(Role::Bridge));
            for socket in bridges.unbridged.nvlinks_at(gpu) {
                links[socket.link][socket.side].node = bridge;
            }
            links.push([gpu, bridge].map(|node| End { node, port: 0 }));
        }
        self.sockets = vec![Vec::new(); self.nodes().count()];
        links.iter().for_each(|ends| self.join(ends.map(|end| end.node)));
        self.bridges = Some(Arc::new(bridges));
    }

    /// The same wiring with each GPU in the place of its bridge.
    pub(crate) fn unbridged(&self) -> &Self {
        self.bridges.as_ref().map_or(self, |bridges| &bridges.unbridged)
    }

    /// The GPU that `node` is the bridge of, or else `node`.
    pub(crate) fn behind(&self, node: Node) -> Node {
        match (node, &self.bridges) {
            (Node::Part(Part { role: Role::Bridge, number }), Some(bridges)) => {
                Node::Gpu(bridges.gpus[usize::from(number)])
            }
            _ => node,
        }
    }

    /// The port by which the endpoint with this id reaches its bridge, if it has one.
    pub(crate) fn link_to_bridge(&self, id: u16) -> Option<&Socket> {
        self.bridges.as_ref().filter(|it| it.gpus.contains(&id))?;
        self.sockets(Node::Gpu(id)).last()
    }

    /// Turns the unbridged topology's `routes`, with so many multicast `groups`, into its own.
    pub(crate) fn route_over_bridges(&self, routes: &mut Vec<Arc<Routes>>, groups: u16) {
        let Some(bridges) = &self.bridges else { return };
        for &gpu in &bridges.gpus {
            let whole = &routes[usize::from(gpu)];
            let nvlinks = bridges.unbridged.nvlinks_at(Node::Gpu(gpu)).len() as u16;
            let (outward, inward) = ([self.sockets(Node::Gpu(gpu)).len() as u16 - 1], [nvlinks]);
            let (mut own, mut bridge) = (Routes::default(), Routes::default());
            for id in 0..self.endpoints().count() as u16 {
                match whole.unicast(id) {
                    [] => {}
                    gang if gang[0] < nvlinks => {
                        own.set_unicast(&[id], &outward);
                        bridge.set_unicast(&[id], gang);
                    }
                    gang => {
                        own.set_unicast(&[id], &Vec::from_iter(gang.iter().map(|it| it - nvlinks)))
                    }
                }
            }
            bridge.set_unicast(&[gpu], &inward);
            for group in 0..groups {
                // The bridge passes a request on as its only copy, in either direction.
                if let Some(gang) = whole.branches(group, None).find(|gang| !gang.is_empty()) {
                    own.add_branch(group, &outward, false);
                    bridge.add_branch(group, gang, true);
                    bridge.add_branch(group, &inward, true);
                }
            }
            routes[usize::from(gpu)] = Arc::new(own);
            routes.push(Arc::new(bridge));
        }
    }
}
