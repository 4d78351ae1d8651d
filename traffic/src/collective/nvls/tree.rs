//! NCCL's NVLS tree: an all-reduce in each node's switches, and between the nodes over the network.
//!
//! The heads that have the same part form a binary tree on their rail. Two workers take a head's place:
//!
//! | Worker | Does |
//! |---|---|
//! | Up | Loads its part by `ld_reduce`, adds its children's, and sends that to its parent |
//! | Down | Passes its parent's result to its children, and stores it by multicast |
//!
//! At the root the first does both.

use std::sync::Arc;

use nvlsim_rtl_model::{Rate, Time};

use super::{Nvls, Role};
use crate::collective::connection::{Connections, End, Pass};
use crate::collective::cost::time_at;
use crate::collective::loops::Loops;
use crate::collective::nodes::{Edge, Top};
use crate::collective::{Path, Schedule, length};
use crate::{Peer, Place, Program, Step};

/// A channel numbers its connections by direction and by which child they join.
const CHILDREN: u64 = 2;
/// A worker's one pass over a chunk is its `ld_reduce` or its multicast. The NIC reads the chunk
/// meanwhile, as fast as its link allows, which is far below this.
const NIC_READS: Rate = Rate::from_bits_per_second(80_000_000_000_000);

/// The connections between the heads.
pub(super) fn connections(schedule: &Schedule, loops: Loops, chunk_bytes: u64) -> Connections {
    let mut connections = Connections::new(schedule, 1, false);
    (connections.pace.rate, connections.forward_rate) = (NIC_READS, NIC_READS);
    (connections.pace.sync, connections.chunk_bytes) = (Time::ZERO, chunk_bytes);
    connections.sized(loops.channels * 2 * CHILDREN, loops.most(), chunk_bytes)
}

impl Nvls {
    fn branches(&self, rank: u16, channel: u64) -> (Option<Edge>, Vec<Edge>) {
        let (node, head) = self.schedule.nodes.find(rank);
        self.schedule.nodes.branches(node, head, Top::of_pair(channel))
    }

    /// The ranks in other nodes that `rank` is connected to.
    pub(super) fn neighbours(&self, rank: u16) -> Vec<u16> {
        let trees = (0..self.loops.channels.min(2)).map(|channel| self.branches(rank, channel));
        trees
            .flat_map(|(parent, children)| children.into_iter().chain(parent))
            .map(|it| it.0)
            .collect()
    }

    pub(super) fn tree_program(
        self: Arc<Self>,
        (rank, channel): (u16, u64),
        goes_up: bool,
    ) -> Option<Program> {
        let (parent, children) = self.branches(rank, channel);
        let (parent, is_root) = (parent.as_slice(), parent.is_none());
        let ends = |edges: &[Edge], is_up: bool| -> Vec<End> {
            let first = (2 * channel + u64::from(is_up)) * CHILDREN;
            let end = |&(rank, child): &Edge| {
                End::new(self.schedule.gpu_of(rank.into()), first + child - 1)
            };
            edges.iter().map(end).collect()
        };
        let (mut from, mut to) = match (goes_up, is_root) {
            (true, true) => (ends(&children, true), ends(&children, false)),
            (true, false) => (ends(&children, true), ends(parent, true)),
            (false, true) => return None,
            (false, false) => (ends(parent, false), ends(&children, false)),
        };
        let (seat, has_result) = (self.seat(rank, channel), is_root || !goes_up);
        let loops = (0..).zip(self.schedule.data_of(self.loops, channel));
        Some(Box::new(loops.flat_map(move |(round, data)| {
            let (part, group) = (self.part(&data, seat.place), Peer::Group(seat.node));
            // Beyond the heads' parts, each half of a slot has a place for what a head holds.
            let staged = |is_result, head| self.staged(seat, round, is_result, head);
            let (sum, result) = (staged(false, self.heads), staged(true, self.heads));
            let mut steps = Vec::new();
            if goes_up {
                steps.extend(self.waits(seat, Role::Scatter, round));
                steps.push(Step::Delay(self.schedule.library.nvls.sync));
                let operands = Place::at(group, staged(false, seat.place));
                steps.extend(self.copy(&part, operands, Place::local(sum)));
            }
            let (input, output) = (goes_up.then_some(sum), has_result.then_some(result));
            let pass = Pass { bytes: length(&part), from: &mut from, input, to: &mut to, output };
            steps.extend(self.tree.as_ref().expect("it has a tree").pass(rank, pass));
            if has_result {
                steps.extend((!goes_up).then_some(Step::Delay(self.schedule.library.nvls.sync)));
                let results = Place::at(group, staged(true, seat.place));
                steps.extend(self.copy(&part, Place::local(result), results));
                steps.push(self.signal(seat, Role::Head, round, group));
            }
            steps
        })))
    }

    /// For loops in which a head has `own` bytes: the microseconds that each takes of the NICs, and
    /// those that the first spends between the nodes.
    pub(super) fn tree_times(&self, path: &Path, own: f64) -> (f64, f64) {
        let Schedule { nodes, library, gpu, .. } = &self.schedule;
        let wire = own * self.heads as f64 / path.nics / path.nic_rate;
        // Between two nodes, each direction has one tree's operands and the other's results.
        let fan = if nodes.ranks().len() == 2 { 1.0 } else { 2.0 };
        let hop = path.crossing(gpu) + wire / 2.0;
        let down = library.nvls.sync.as_us()
            + time_at(library.nvls.rate, own / self.loops.channels as f64);
        (fan * wire, 2.0 * nodes.depth() as f64 * hop + down)
    }
}
