//! Which GPUs NVLink joins by design, whatever faults do to it.

use crate::topology::{Node, Topology};

/// For each GPU, the GPUs that it is wired to, and the first switch of each set of joined switches
/// that it hangs on.
#[derive(Clone, Debug)]
pub(super) struct Domains(Vec<Vec<Node>>);

impl Domains {
    pub(super) fn new(topology: &Topology) -> Self {
        let mut firsts = vec![None; topology.nodes().count()];
        for first in topology.all_switches() {
            let mut open = vec![first];
            while let Some(node) = open.pop() {
                if node.forwards() && firsts[topology.index(node)].is_none() {
                    firsts[topology.index(node)] = Some(first);
                    open.extend(topology.sockets(node).iter().map(|socket| socket.peer));
                }
            }
        }
        let around = |gpu| {
            let peers = topology.sockets(Node::Gpu(gpu)).iter().map(|socket| socket.peer);
            let mut peers: Vec<Node> =
                peers.map(|peer| firsts[topology.index(peer)].unwrap_or(peer)).collect();
            peers.sort_unstable();
            peers.dedup();
            peers
        };
        Self((0..topology.gpus).map(around).collect())
    }

    /// Whether all are GPUs that hang on the switches of the first one's last link.
    pub(super) fn share_switches(&self, mut ids: impl Iterator<Item = u16>) -> bool {
        let around = |id: u16| self.0.get(usize::from(id)).map_or(&[][..], Vec::as_slice);
        let switches = ids.next().and_then(|first| around(first).last()).filter(|it| it.forwards());
        switches.is_some_and(|switches| ids.all(|id| around(id).contains(switches)))
    }

    /// Whether both are GPUs, with a link or switches between them.
    pub(super) fn join(&self, a: u16, b: u16) -> bool {
        let (Some(ours), Some(theirs)) = (self.0.get(usize::from(a)), self.0.get(usize::from(b)))
        else {
            return false;
        };
        let leads_there =
            |it: &Node| *it == Node::Gpu(b) || (it.forwards() && theirs.binary_search(it).is_ok());
        ours.iter().any(leads_there)
    }
}
