//! How a fabric's modules are divided among the kernel's partitions. It affects only the speed.

use std::collections::BTreeMap;

use nvlsim_link_layer::{Fidelity, LinkParams, serdes};
use nvlsim_rtl_model::{Clock, Design, PartitionId};
use nvlsim_traffic::Board;

use crate::Config;
use crate::keys::Partitions;
use crate::topology::Node;

/// GPUs are clocked in groups with up to this many links.
const LINKS_PER_BOARD: usize = 256;
/// A shorter window does too little between two deliveries of mail.
const FEWEST_WINDOW_FLITS: u64 = 32;

/// Each board, each switch and each host has a partition of its own, or else all share the default one.
pub(crate) struct Partitioning {
    pub(crate) gpus_per_board: usize,
    /// The flits that the links at `bit` fidelity carry in a window, idles included.
    pub(crate) lane_flits: usize,
    boards: Vec<PartitionId>,
    switches: Vec<PartitionId>,
    parts: BTreeMap<Node, PartitionId>,
}

impl Partitioning {
    pub(crate) fn new(design: &mut Design, config: &Config, is_open: bool) -> Self {
        let hardware = &config.hardware;
        let links = || hardware.links.iter().map(|link| &link.params);
        let is_bit_true = |link: &&LinkParams| link.fidelity == Fidelity::Bit;
        let lookahead =
            |link| if is_bit_true(&link) { serdes::lookahead(link) } else { link.latency };
        let owner = |node: Node| {
            let host = node.role().and(hardware.outside.host_of(node));
            host.unwrap_or(hardware.topology.behind(node))
        };
        let between = links()
            .zip(&hardware.topology.links)
            .filter(|(_, [a, b])| owner(a.node) != owner(b.node));
        let window =
            between.map(|(link, _)| lookahead(link)).fold(hardware.manager_latency, Ord::min);
        let slots = |link: &LinkParams| 2 * Clock::new(link.flit_time()).cycles_in(window);
        let lane_flits = links().filter(is_bit_true).map(slots).sum::<u64>() as usize;
        let least_window = (hardware.link.flit_time() * FEWEST_WINDOW_FLITS)
            .saturating_add(hardware.switch_clock.period());
        // An open fabric is stepped cycle by cycle.
        let is_divided = !is_open
            && match config.kernel.partitions {
                Partitions::Auto => window >= least_window,
                Partitions::One => false,
                Partitions::Many => true,
            };
        let gpus_per_board =
            (LINKS_PER_BOARD / hardware.gpu_links as usize).clamp(1, Board::MAX_GPUS);
        let mut partitions = |count: usize| {
            let next = |_| if is_divided { design.partition() } else { PartitionId::default() };
            (0..count).map(next).collect::<Vec<_>>()
        };
        let boards = partitions(usize::from(hardware.topology.gpus).div_ceil(gpus_per_board));
        let (switches, mut owners) =
            (partitions(hardware.topology.switches.into()), BTreeMap::new());
        let parts = hardware.topology.parts.parts().map(Node::Part);
        let parts = parts.map(|it| match owner(it) {
            Node::Gpu(gpu) => (it, boards[usize::from(gpu) / gpus_per_board]),
            owner => (it, *owners.entry(owner).or_insert_with(|| partitions(1)[0])),
        });
        Self { gpus_per_board, lane_flits, parts: parts.collect(), boards, switches }
    }

    pub(crate) fn of(&self, node: Node) -> PartitionId {
        match node {
            Node::Gpu(gpu) => self.boards[usize::from(gpu) / self.gpus_per_board],
            Node::Switch(switch) => self.switches[usize::from(switch)],
            Node::Part(_) => self.parts[&node],
        }
    }
}
