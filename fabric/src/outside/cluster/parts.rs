//! The cluster's parts and cables: NICs and staging buffers in the hosts, then leaves and spines.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_link_layer::LinkParams;
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Error, Settings};

use super::{Cluster, part};
use crate::config::Link;
use crate::keys::cluster::{Network, NicPlace};
use crate::outside::host::Hosts;
use crate::outside::roce::Roce;
use crate::outside::technology::{Forwarder, Technology};
use crate::outside::{Machine, Outside};
use crate::topology::{Node, Role};

impl Cluster {
    /// Adds its parts to `outside`, which has the `hosts`. Its links have the channels of `model`.
    pub(crate) fn describe(
        &mut self,
        outside: &mut Outside,
        settings: &Settings,
        (hosts, model): (Option<&Hosts>, &LinkParams),
    ) -> Result<(), Error> {
        let hosts = hosts.ok_or_else(|| {
            let problem = "this system has no host to plug NICs into";
            settings.error(&["cluster.nodes", "host.kind"], problem, "set `host.kind = \"pcie\"`")
        })?;
        // A buffer covers the time for which the slower of its link's two ends holds a packet.
        let link = |technology: &Technology| {
            let transit = technology.transit.max(self.keys.nic_latency);
            Link::outside(&Technology { transit, ..technology.clone() }, model)
        };
        let (pcie, mut network) = (link(&Technology::pcie(settings)?), link(&self.technology));
        if self.keys.network == Network::Roce400 {
            let shape = (self.nodes, self.gpus_per_node);
            self.roce = Some(Roce::new(settings, (&self.technology, &mut network), shape)?);
        }
        let nic = Forwarder::new(self.keys.nic_latency, [&pcie.params, &network.params]).into();
        let switch = Forwarder::new(self.technology.transit, [&network.params]).into();
        let (pcie, network) = (Arc::new(pcie), Arc::new(network));

        let sharers = self.gpus_per_node / self.nics_per_node;
        for first in (0..self.nodes * self.gpus_per_node).step_by(sharers.into()) {
            let beside = Node::Gpu(self.beside_nic(outside, settings, first..first + sharers)?);
            let nic = outside.add_part(Role::Nic, &nic);
            outside.hang(nic, outside.parent(beside).expect("every GPU is in a host"), &pcie);
            outside.bridges.extend(outside.bridges.get(&beside).map(|&bridge| (nic, bridge)));
        }
        self.add_network(outside, &switch, &network);

        let mut memory = hosts.memory_link(Technology::pcie(settings)?.transit);
        memory.latency = Time::from_fs(self.keys.staging_latency.as_fs() / 2);
        memory.latency_key = Some("cluster.staging_latency");
        let memory = Arc::new(Link::outside(&memory, model));
        let buffer = Forwarder::new(Default::default(), [&memory.params]).into();
        let mut stages = BTreeMap::new();
        for gpu in 0..self.nodes * self.gpus_per_node {
            let mut stops = vec![Node::Gpu(gpu), part(Role::Nic, self.nic_of(gpu).into())];
            if let Some(root) = outside.root_of(stops[0]).filter(|_| !self.keys.gpudirect) {
                let stage = stages.entry(root).or_insert_with(|| {
                    let stage = outside.add_part(Role::Staging, &buffer);
                    outside.hang(stage, root, &memory);
                    stage
                });
                stops.insert(1, *stage);
            }
            let mut way = vec![stops[0]];
            for leg in stops.windows(2) {
                let nodes =
                    outside.within_host(leg[0], leg[1]).expect("a NIC is in its GPUs' host");
                way.extend(&nodes[1..]);
            }
            Arc::make_mut(&mut self.ways).push(way);
        }
        Ok(())
    }

    /// The GPU that the NIC of `gpus` hangs beside: the first of them, or one half a host away.
    fn beside_nic(
        &self,
        outside: &Outside,
        settings: &Settings,
        gpus: std::ops::Range<u16>,
    ) -> Result<u16, Error> {
        let (first, host_of) = (gpus.start, |gpu| outside.host_of(Node::Gpu(gpu)));
        if let Some(other) = gpus.clone().find(|&it| host_of(it) != host_of(first)) {
            let problem = format!("gpu{first} and gpu{other} would share a NIC, but not a host");
            return Err(settings.error(&["cluster.nics"], problem, "give each host a NIC or more"));
        }
        let mut beside = Some(first);
        if self.keys.nic == NicPlace::Far {
            let node = self.gpus_of(self.node_of(first));
            let host: Vec<u16> = node.filter(|&it| host_of(it) == host_of(first)).collect();
            let twin = usize::from(first - host[0]) + host.len() / 2;
            let root_of = |gpu| outside.root_of(Node::Gpu(gpu));
            let mut others = host.iter().copied().cycle().skip(twin).take(host.len());
            beside = others.find(|&it| root_of(it) != root_of(first));
        }
        beside.ok_or_else(|| {
            settings.error(
                &["cluster.nic", "host.sockets"],
                format!("the host of gpu{first} has no GPU on another socket, and so no far NIC"),
                "set `cluster.nic = \"near\"`, or spread the GPUs over two sockets",
            )
        })
    }

    fn add_network(&self, outside: &mut Outside, switch: &Machine, link: &Arc<Link>) {
        let mut add = |role, count| -> Vec<Node> {
            (0..count).map(|_| outside.add_part(role, switch)).collect()
        };
        let (leaves, spines) =
            (add(Role::Leaf, self.tree.leaves()), add(Role::Spine, self.tree.spines));
        for nic in 0..u32::from(self.nodes * self.nics_per_node) {
            outside.join(part(Role::Nic, nic), leaves[self.tree.leaf_of(nic) as usize], link);
        }
        for (&leaf, &spine) in leaves.iter().flat_map(|it| spines.iter().map(move |up| (it, up))) {
            (0..self.tree.trunks).for_each(|_| outside.join(leaf, spine, link));
        }
    }
}
