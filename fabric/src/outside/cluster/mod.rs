//! Copies of the system, joined by NICs and a network of leaves and spines. See `docs/cluster.md`.

mod tree;

use nvlsim_link_layer::MAX_NODES;
use nvlsim_settings::{Error, Settings};

use self::tree::Tree;
use crate::keys::cluster::{ClusterKeys, Network};
use crate::topology::Topology;

/// A system of at least two nodes.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) keys: ClusterKeys,
    pub(crate) nodes: u16,
    pub(crate) gpus_per_node: u16,
    pub(crate) nics_per_node: u16,
    pub(crate) tree: Tree,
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
            settings.error(
                &["cluster.radix", "cluster.nodes", "cluster.taper", "cluster.topology"],
                format!("the network needs {leaves} leaves, and a spine has {radix} ports"),
                "raise `cluster.radix` or `cluster.taper`, or use fewer nodes or NICs; a third level is not modelled",
            )
        })?;
        let (nodes, nics_per_node) = (keys.nodes as u16, nics as u16);
        Ok(Some(Self { keys, nodes, gpus_per_node: node.gpus, nics_per_node, tree }))
    }

    pub(crate) fn node_of(&self, gpu: u16) -> u16 {
        gpu / self.gpus_per_node
    }

    /// The NIC that `gpu` sends and receives by, numbered over all nodes.
    pub(crate) fn nic_of(&self, gpu: u16) -> u16 {
        gpu / (self.gpus_per_node / self.nics_per_node)
    }
}
