//! How full the buffers and tables were, and how much memory a switch needs.

use crate::config::Hardware;
use crate::topology::Node;
use crate::{Fabric, Metric};

/// Each metric, with the two pieces of the paths of the counters that it is the largest of.
const WORST: [(&str, &str, &str); 12] = [
    ("buffer_peak_flits", ".rx.vc", ".peak_flits"),
    ("buffer_p99_flits", ".rx.vc", ".p99_flits"),
    ("buffer_full_cycles", ".rx.vc", ".full_cycles"),
    ("pool_peak_flits", ".rx.pool.", ".peak_flits"),
    ("pool_p99_flits", ".rx.pool.", ".p99_flits"),
    ("pool_full_cycles", ".rx.pool.", ".full_cycles"),
    ("replay_peak_flits", ".tx.replay.", ".peak_flits"),
    ("replay_p99_flits", ".tx.replay.", ".p99_flits"),
    ("replay_full_cycles", ".tx.replay.", ".full_cycles"),
    ("table_peak_entries", ".reduction.table.", ".peak_entries"),
    ("table_p99_entries", ".reduction.table.", ".p99_entries"),
    ("table_full_cycles", ".reduction.table.", ".full_cycles"),
];

impl Fabric {
    /// `counters` are the run's.
    pub(crate) fn occupancy_metrics(
        &self,
        counters: &[(String, u64)],
    ) -> Vec<(&'static str, Metric)> {
        let hardware = &self.config.hardware;
        let parts = sram(hardware);
        let mut metrics = vec![("switch_sram_bytes", parts.iter().map(|(_, bytes)| bytes).sum())];
        metrics.extend(parts);
        if hardware.link.measures_occupancy {
            metrics.extend(WORST.into_iter().filter_map(|(name, buffer, figure)| {
                let matches = |path: &str| path.ends_with(figure) && path.contains(buffer);
                let counts = counters.iter().filter(|(path, _)| matches(path));
                Some((name, counts.map(|&(_, count)| count).max()?))
            }));
        }
        metrics.into_iter().map(|(name, count)| (name, count.into())).collect()
    }
}

/// The data storage of one switch with all its ports, wired or not. Where overrides make the
/// switches differ, it is that of the largest.
pub(crate) fn sram(hardware: &Hardware) -> [(&'static str, u64); 5] {
    let (topology, keys) = (&hardware.topology, &hardware.switch_keys);
    let ports = if topology.switches > 0 { u64::from(keys.ports) } else { 0 };
    let flit_bytes = u64::from(hardware.link.flit_bytes);
    let on_every_port = |flits: u32| ports * u64::from(flits) * flit_bytes;
    let replay_flits = |switch| {
        let sockets = topology.sockets(Node::Switch(switch));
        let wired = sockets.iter().map(|socket| hardware.links[socket.link].params.replay_flits);
        let all = wired.chain(std::iter::repeat(hardware.link.replay_flits));
        all.take(ports as usize).map(u64::from).sum::<u64>()
    };
    let replay_flits = (0..topology.switches).map(replay_flits).max().unwrap_or(0);
    let pool_flits =
        hardware.links[..topology.nvlinks].first().map_or(0, |link| link.at_switch.shared_flits);
    let engines = if hardware.multicast_groups > 0 { ports } else { 0 };
    [
        ("sram_input_bytes", on_every_port(keys.buffer_flits) * hardware.switch.vcs as u64),
        ("sram_pool_bytes", on_every_port(pool_flits)),
        ("sram_replay_bytes", replay_flits * flit_bytes),
        ("sram_output_bytes", on_every_port(keys.output_flits)),
        ("sram_reduction_bytes", engines * hardware.switch.reduction.sram_bytes),
    ]
}
