//! Where a transfer's ranks are when NVLink does not join them all: the order of a ring through each
//! host, and the figures of the ways outside.

use nvlsim_rtl_model::Time;
use nvlsim_traffic::collective::{Library, Nodes, Path};

use crate::config::Hardware;
use crate::outside::Reach;
use crate::routing::Joins;
use crate::topology::Node;

/// Ranks in several nodes.
pub(super) struct Spread {
    pub(super) nodes: Nodes,
    pub(super) path: Path,
    pub(super) library: Library,
    /// Whether switches join the ranks of each node.
    pub(super) is_switched: bool,
}

impl Spread {
    /// `None` if the `gpus` are in one node.
    pub(super) fn new(hardware: &Hardware, gpus: &[u16]) -> Option<Self> {
        let nodes = Nodes::new(gpus, &hardware.gpu);
        let cluster = hardware.cluster.as_ref().filter(|_| nodes.are_several())?;
        let on = |ranks: &Vec<u16>| ranks.iter().map(|&it| gpus[usize::from(it)]).collect();
        let members: Vec<Vec<u16>> = nodes.ranks().iter().map(on).collect();
        let joins = Joins::each(&hardware.topology, &hardware.capacity_at_start(), &members);
        let shared = joins.iter().zip(&members).filter(|(_, gpus)| gpus.len() > 1);
        let links = shared.map(|(joins, _)| joins.fewest_links()).min();
        let mut path = hardware.path_over(links.unwrap_or(hardware.gpu_links.max(1)));
        let nodes = nodes.ordered(|node, ranks| {
            let ring = (ranks.len() > 1).then(|| joins[node].rings().into_iter().next()).flatten();
            let ring = ring.or_else(|| {
                let (ring, its_path) = ring_through_host(hardware, &members[node], &joins[node])?;
                path = its_path;
                Some(ring)
            });
            ring.map_or(ranks.to_vec(), |it| it.iter().map(|&it| ranks[usize::from(it)]).collect())
        });
        let nics = |gpus: &Vec<u16>| {
            gpus.chunk_by(|a, b| cluster.nic_of(*a) == cluster.nic_of(*b)).count()
        };
        let nics = members.iter().map(nics).min().unwrap_or(1) as u32;
        let way = hardware.outside.way_along(&cluster.parts_between(members[0][0], members[1][0]));
        let way = way.expect("the network joins all nodes");
        (path.network_latency, path.nic_rate, path.nics) =
            (way.latency + hardware.gpu.latency, way.rate, nics.into());
        let mut library = hardware.library.clone();
        library.cross_nodes(nics);
        Some(Self { nodes, path, library, is_switched: joins.iter().all(Joins::share_switches) })
    }
}

/// A ring through `gpus` of one host that NVLink alone cannot close, if PCIe can. It follows a chain
/// of NVLinks through all ranks if there is one. Otherwise it goes on to the nearest GPU each time,
/// which crosses each link of the PCIe tree once each way.
pub(super) fn ring_through_host(
    hardware: &Hardware,
    gpus: &[u16],
    joins: &Joins,
) -> Option<(Vec<u16>, Path)> {
    let (outside, gpu) = (&hardware.outside, |rank: u16| gpus[usize::from(rank)]);
    let ring = joins.chain().unwrap_or_else(|| {
        let mut left: Vec<u16> = (0..gpus.len() as u16).collect();
        let from_root = |rank| outside.ancestry(Node::Gpu(gpu(rank))).into_iter().rev();
        left.sort_by_cached_key(|&rank| from_root(rank).collect::<Vec<_>>());
        let mut ring = vec![left.remove(0)];
        while let Some(nearest) = (0..left.len())
            .min_by_key(|&it| outside.reach(gpu(ring[ring.len() - 1]), gpu(left[it])))
        {
            ring.push(left.remove(nearest));
        }
        ring
    });
    let hops = ring.iter().zip(ring.iter().cycle().skip(1)).map(|(&a, &b)| (gpu(a), gpu(b)));
    let path = path_through_host(hardware, hops)?;
    Some((ring, path))
}

/// The mean latency of these `hops` and the rate of the slowest, if some take PCIe and all have a way.
pub(super) fn path_through_host(
    hardware: &Hardware,
    hops: impl Iterator<Item = (u16, u16)>,
) -> Option<Path> {
    let (mut path, mut latencies, mut rate) = (hardware.path(), Vec::new(), None::<f64>);
    for (a, b) in hops.filter(|(a, b)| a != b) {
        latencies.push(match hardware.outside.reach(a, b) {
            Reach::NvLink => path.latency,
            _ => {
                let way = hardware.outside.way(a, b)?;
                rate = Some(rate.map_or(way.rate, |it| it.min(way.rate)));
                way.latency + hardware.gpu.latency
            }
        });
    }
    path.flit_rate = rate? / hardware.gpu.format.flit_bytes() as f64;
    let total: u64 = latencies.iter().map(|it| it.as_fs()).sum();
    path.latency = Time::from_fs(total / latencies.len() as u64);
    Some(path)
}

/// The same for messages between all pairs of `gpus`.
pub(super) fn path_between_all(hardware: &Hardware, gpus: &[u16], joins: &Joins) -> Option<Path> {
    joins.gap()?;
    path_through_host(hardware, gpus.iter().flat_map(|&a| gpus.iter().map(move |&b| (a, b))))
}
