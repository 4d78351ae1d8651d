//! Copies of the system, joined by NICs and a network of leaves and spines. See `docs/cluster.md`.

mod parts;
mod routes;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::MAX_NODES;
use nvlsim_settings::{Error, Settings};

use self::tree::Tree;
use super::roce::Roce;
use super::technology::Technology;
use crate::Config;
use crate::config::{Hardware, Reasons};
use crate::keys::cluster::{ClusterKeys, Layout, Network};
use crate::topology::{Node, Part, Role, Topology};

/// A system of at least two nodes.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) keys: ClusterKeys,
    pub(crate) nodes: u16,
    pub(crate) gpus_per_node: u16,
    pub(crate) nics_per_node: u16,
    pub(crate) tree: Tree,
    /// That of the network's links.
    pub(crate) technology: Technology,
    pub(crate) roce: Option<Roce>,
    /// For each GPU, the parts from itself to its NIC. There are none until it is [described](Self::describe).
    ways: Arc<Vec<Vec<Node>>>,
}

fn part(role: Role, number: u32) -> Node {
    Node::Part(Part { role, number: number as u16 })
}

impl Config {
    /// The copies of the system that it has.
    pub fn nodes(&self) -> u16 {
        self.hardware.cluster.as_ref().map_or(1, |it| it.nodes)
    }

    /// The technology of the network between them, such as `InfiniBand NDR`, if there are several.
    pub fn network(&self) -> Option<&str> {
        self.hardware.cluster.as_ref().map(|it| it.technology.name.as_str())
    }
}

impl Cluster {
    /// The cluster of copies of `node`, if the scenario has more than one.
    pub(crate) fn new(settings: &Settings, node: &Topology) -> Result<Option<Self>, Error> {
        let (keys, gpus) = (ClusterKeys::read(settings)?, u32::from(node.gpus));
        if keys.nodes == 1 {
            return Ok(None);
        }
        let fits = |most: usize, each: usize| (most / each.max(1)) as u32;
        let most = fits(MAX_NODES, gpus as usize)
            .min(fits(Topology::MAX_SWITCHES as usize, node.switches.into()))
            .min(fits(Topology::MAX_LINKS as usize, node.links.len()));
        if keys.nodes > most {
            let problem =
                format!("{} nodes of {gpus} GPUs are more than the model holds", keys.nodes);
            return Err(settings.error(&["cluster.nodes"], problem, format!("use at most {most}")));
        }
        let nics = keys.nics.unwrap_or(gpus);
        if gpus % nics != 0 {
            let problem = format!("{gpus} GPUs cannot share {nics} NICs evenly");
            let remedy = format!("give a node a number of NICs that divides {gpus}");
            return Err(settings.error(&["cluster.nics"], problem, remedy));
        }
        let radix =
            keys.radix.unwrap_or(if keys.network == Network::InfinibandHdr { 40 } else { 64 });
        let tree = Tree::new(keys.topology, (keys.nodes, nics), radix, keys.taper).map_err(|leaves| {
            let other = match keys.topology {
                Layout::Rail => "set `cluster.topology = \"fat-tree\"`, since each rail has its own leaves, or ",
                Layout::FatTree => "",
            };
            settings.error(
                &["cluster.radix", "cluster.nodes", "cluster.taper", "cluster.topology"],
                format!("the network needs {leaves} leaves, and a spine has {radix} ports"),
                format!("{other}raise `cluster.radix` or `cluster.taper`, or use fewer nodes or NICs; a third level is not modelled"),
            )
        })?;
        let mut technology = match keys.network {
            Network::InfinibandHdr => Technology::infiniband_hdr(),
            Network::InfinibandNdr => Technology::infiniband_ndr(),
            Network::Roce400 => Technology::roce_400g(),
        };
        technology.transit = keys.switch_latency.unwrap_or(technology.transit);
        technology.latency = keys.link_latency.unwrap_or(technology.latency);
        technology.latency_key = Some("cluster.link_latency");
        let (nodes, nics_per_node) = (keys.nodes as u16, nics as u16);
        Ok(Some(Self {
            keys,
            nodes,
            gpus_per_node: node.gpus,
            nics_per_node,
            tree,
            technology,
            roce: None,
            ways: Arc::default(),
        }))
    }

    pub(crate) fn node_of(&self, gpu: u16) -> u16 {
        gpu / self.gpus_per_node
    }

    /// The NIC that `gpu` sends and receives by, numbered over all nodes.
    pub(crate) fn nic_of(&self, gpu: u16) -> u16 {
        gpu / (self.gpus_per_node / self.nics_per_node)
    }

    fn gpus_of(&self, node: u16) -> Range<u16> {
        node * self.gpus_per_node..(node + 1) * self.gpus_per_node
    }

    /// The parts from `gpu` to its NIC, both included.
    pub(crate) fn way_to_nic(&self, gpu: u16) -> &[Node] {
        &self.ways[usize::from(gpu)]
    }

    pub(crate) fn leaf_of(&self, gpu: u16) -> Node {
        part(Role::Leaf, self.tree.leaf_of(self.nic_of(gpu).into()))
    }
}

/// Adds the keys of `[cluster]` that cannot affect the run.
pub(crate) fn irrelevant(reasons: &mut Reasons, settings: &Settings, hardware: &Hardware) {
    let keys = settings.parameters().iter().map(|it| it.key());
    let keys = keys.filter(|key| key.starts_with("cluster.") && *key != "cluster.nodes");
    let keys: Vec<&str> = keys.collect();
    match &hardware.cluster {
        None => reasons.add(&keys, "there is only one node"),
        Some(_) if !hardware.topology.has_outside() => {
            let own: Vec<_> =
                keys.into_iter().filter(|it| !it.starts_with("cluster.roce.")).collect();
            reasons.add(&own, "this run stays on NVLink");
        }
        Some(cluster) => {
            if cluster.keys.gpudirect {
                reasons.add(&["cluster.staging_latency"], "GPUDirect stages nothing");
            }
            if cluster.tree.spines == 0 {
                reasons.add(&["cluster.routing", "cluster.taper"], "all NICs are on one leaf");
            }
        }
    }
}
