//! The wiring that a scenario asks for.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::MAX_LINKS;

use crate::keys::topology::TopologyKeys;
use crate::topology::Topology;

pub(super) fn topology(settings: &Settings, ports: u32) -> Result<(Topology, u32), Error> {
    let TopologyKeys { gpus, links } = TopologyKeys::read(settings)?;
    let total: u64 = links.iter().copied().map(u64::from).sum();
    if !(1..=MAX_LINKS as u64).contains(&total) {
        let remedy = format!(
            "list a count for each switch, with a total from 1 to {MAX_LINKS}, such as [4, 5, 5, 4]"
        );
        return Err(settings.error(
            &["topology.links"],
            format!("gives each GPU {total} links"),
            remedy,
        ));
    }
    let (switch, &widest) =
        links.iter().enumerate().rev().max_by_key(|&(_, count)| count).expect("it has links");
    let gpus = gpus.unwrap_or((ports / widest).clamp(2, MAX_NODES as u32));
    if gpus * widest > ports {
        let needed = gpus * widest;
        return Err(settings.error(
            &["switch.ports", "topology.gpus", "topology.links"],
            format!("{gpus} GPUs with {widest} links each need {needed} ports on sw{switch}, which has {ports}"),
            format!("raise `switch.ports` to {needed}, or lower `topology.gpus` or `topology.links`"),
        ));
    }
    Ok((Topology::one_level(gpus as u16, &links), total as u32))
}
