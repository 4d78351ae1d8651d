//! The wiring that a scenario asks for, checked against the ports that there are.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_settings::{Entry, Error, Settings};
use nvlsim_traffic::MAX_LINKS;

use crate::keys::topology::{CableKeys, Shape, TopologyKeys};
use crate::outside::host::Hosts;
use crate::topology::{Cables, Node, Plane, Topology};

const MAX_SWITCHES: u32 = Topology::MAX_SWITCHES;
const MAX_FABRIC_LINKS: u64 = Topology::MAX_LINKS;

/// Each key, with the shapes that it describes.
const KEYS: [(&str, &[Shape]); 8] = {
    use Shape::{List, Mesh, OneLevel, Trunked, TwoLevel};
    [
        ("topology.gpus", &[OneLevel, Trunked, TwoLevel, Mesh, Shape::None]),
        ("topology.links", &[OneLevel, Trunked, TwoLevel]),
        ("topology.gpus_per_node", &[Trunked, TwoLevel]),
        ("topology.trunks", &[Trunked]),
        ("topology.taper", &[TwoLevel]),
        ("topology.spines", &[TwoLevel]),
        ("topology.mesh_links", &[Mesh]),
        ("topology.cables", &[List]),
    ]
};

/// The keys that belong to other shapes than the scenario's. A system beneath may have set them.
pub(crate) fn foreign_keys(settings: &Settings) -> Vec<&'static str> {
    let kind = TopologyKeys::read(settings).map_or(Shape::OneLevel, |keys| keys.kind);
    KEYS.iter().filter(|(_, shapes)| !shapes.contains(&kind)).map(|&(key, _)| key).collect()
}

fn name(shape: Shape) -> &'static str {
    Shape::NAMES.iter().find(|&&(_, it)| it == shape).map_or("", |&(name, _)| name)
}

/// The wiring, for switches of this many ports.
pub(super) fn topology(
    settings: &Settings,
    ports: u32,
    hosts: Option<&Hosts>,
) -> Result<Topology, Error> {
    let keys = TopologyKeys::read(settings)?;
    // A warning would not do: the run would be of another machine than the user meant.
    for (key, shapes) in KEYS.into_iter().filter(|(_, shapes)| !shapes.contains(&keys.kind)) {
        if !settings.unused(key, "").is_empty() {
            let problem = format!("does not apply to a `{}` topology", name(keys.kind));
            let remedy = format!("remove it, or set `topology.kind = \"{}\"`", name(shapes[0]));
            return Err(settings.error(&[key], problem, remedy));
        }
    }
    let wiring = Wiring { settings, keys, ports };
    let mut gpus = 0;
    let cables = match wiring.keys.kind {
        Shape::None if hosts.is_none() => {
            let problem = "with no NVLink and no host, nothing joins the GPUs";
            let keys = ["topology.kind", "host.kind"];
            return Err(settings.error(&keys, problem, "set `host.kind = \"pcie\"`"));
        }
        Shape::None => {
            gpus = wiring.require("topology.gpus", &wiring.keys.gpus, "8")? as u16;
            Cables::default()
        }
        Shape::Mesh => wiring.mesh()?,
        Shape::List => {
            gpus = hosts.and_then(Hosts::listed_gpus).unwrap_or(0);
            wiring.list(gpus)?
        }
        Shape::OneLevel | Shape::Trunked | Shape::TwoLevel => wiring.planes()?,
    };
    wiring.check_degrees(&cables)?;
    Ok(Topology::new(gpus.max(cables.nodes().0), &cables))
}

struct Wiring<'a> {
    settings: &'a Settings,
    keys: TopologyKeys,
    ports: u32,
}

impl Wiring<'_> {
    fn require<T: Clone>(&self, key: &str, value: &Option<T>, example: &str) -> Result<T, Error> {
        value.clone().ok_or_else(|| {
            let problem = format!("a `{}` topology needs `{key}`", name(self.keys.kind));
            self.settings.error(
                &[key, "topology.kind"],
                problem,
                format!("add `{key} = {example}`"),
            )
        })
    }

    /// An error that blames whichever of the shape's keys, or of `others`, was set last.
    fn error(&self, others: &[&str], problem: String, remedy: impl Into<String>) -> Error {
        let own = KEYS.iter().filter(|(_, shapes)| shapes.contains(&self.keys.kind));
        let keys: Vec<&str> = others.iter().copied().chain(own.map(|&(key, _)| key)).collect();
        self.settings.error(&keys, problem, remedy)
    }

    fn check_gpu_links(&self, links: u64, key: &str) -> Result<(), Error> {
        if (1..=MAX_LINKS as u64).contains(&links) {
            return Ok(());
        }
        let remedy = format!("give a GPU from 1 to {MAX_LINKS} links in all");
        Err(self.error(&[key], format!("gives each GPU {links} links"), remedy))
    }

    fn mesh(&self) -> Result<Cables, Error> {
        let gpus = self.require("topology.gpus", &self.keys.gpus, "4")?;
        let links = self.require("topology.mesh_links", &self.keys.mesh_links, "6")?;
        self.check_gpu_links(u64::from(gpus - 1) * u64::from(links), "topology.mesh_links")?;
        Ok(Cables::mesh(gpus as u16, links))
    }

    fn planes(&self) -> Result<Cables, Error> {
        let keys = &self.keys;
        let links = self.require("topology.links", &keys.links, "[4, 5, 5, 4]")?;
        self.check_gpu_links(links.iter().copied().map(u64::from).sum(), "topology.links")?;
        let (gpus, per_node) = if keys.kind == Shape::OneLevel {
            let widest = links.iter().copied().max().unwrap_or(1);
            let gpus = keys.gpus.unwrap_or((self.ports / widest).max(2));
            (gpus, gpus)
        } else {
            let gpus = self.require("topology.gpus", &keys.gpus, "16")?;
            (gpus, self.require("topology.gpus_per_node", &keys.gpus_per_node, "8")?.min(gpus))
        };
        let nodes = gpus.div_ceil(per_node);
        let mut planes: Vec<Plane> =
            links.iter().map(|&links| Plane { links, uplinks: 0, spines: 0 }).collect();
        if keys.kind == Shape::TwoLevel {
            self.add_second_level(&mut planes, per_node, nodes)?;
        }
        let trunks = match keys.kind {
            Shape::Trunked => self.require("topology.trunks", &keys.trunks, "8")?,
            _ => 0,
        };
        for (switch, plane) in planes.iter().enumerate() {
            let needed = per_node * plane.links + plane.uplinks + (nodes - 1) * trunks;
            self.check_ports(Node::Switch(switch as u16), needed.into())?;
        }
        let switches = planes.iter().map(|plane| nodes + plane.spines).sum::<u32>();
        if switches > MAX_SWITCHES {
            let problem = format!("makes {switches} switches, and the most is {MAX_SWITCHES}");
            return Err(self.error(&[], problem, "use larger nodes or fewer planes"));
        }
        let cables = Cables::planes(gpus as u16, per_node as u16, &planes);
        Ok(if trunks > 0 { cables.with_trunks(nodes as u16, planes.len(), trunks) } else { cables })
    }

    fn add_second_level(
        &self,
        planes: &mut [Plane],
        per_node: u32,
        nodes: u32,
    ) -> Result<(), Error> {
        let spines = self.keys.spines.as_deref();
        if let Some(spines) = spines.filter(|spines| spines.len() != planes.len()) {
            return Err(self.settings.error(
                &["topology.spines", "topology.links"],
                format!("`spines` has {} entries and `links` has {}", spines.len(), planes.len()),
                "give one of each for every first-level switch of a node",
            ));
        }
        for (number, plane) in planes.iter_mut().enumerate() {
            let down = per_node * plane.links;
            plane.uplinks = (f64::from(down) / self.keys.taper).ceil() as u32;
            let fewest = (nodes * plane.uplinks).div_ceil(self.ports);
            plane.spines = spines.map_or(fewest, |spines| spines[number]);
            if plane.spines > plane.uplinks {
                let Plane { uplinks, spines, .. } = *plane;
                return Err(self.error(
                    &["switch.ports"],
                    format!("sw{number} has {uplinks} links up, too few to reach {spines} second-level switches"),
                    "use fewer nodes, fewer `topology.spines`, more `switch.ports` or a lower `topology.taper`",
                ));
            }
        }
        Ok(())
    }

    /// The first `hosted` GPUs need no cable.
    fn list(&self, hosted: u16) -> Result<Cables, Error> {
        let mut cables = Cables::default();
        for entry in self.settings.entries("topology.cables") {
            let keys = CableKeys::read(&entry)?;
            let (a, b) = (node(&entry, "a", &keys.a)?, node(&entry, "b", &keys.b)?);
            let refuse =
                |problem, remedy| Err(entry.error(&["topology.cables.b"], problem, remedy));
            if a == b {
                return refuse(format!("joins {a} to itself"), "name two different parts");
            }
            if !cables.add(a, b, keys.count) {
                return refuse(
                    format!("joins {a} and {b} again"),
                    "give the pair one entry, with a `count`",
                );
            }
        }
        let ((gpus, switches), degrees) = (cables.nodes(), cables.degrees());
        let mut nodes = (hosted..gpus.max(2)).map(Node::Gpu).chain((0..switches).map(Node::Switch));
        if let Some(node) = nodes.find(|node| !degrees.contains_key(node)) {
            let remedy = "add a cable such as { a = \"gpu0\", b = \"sw0\", count = 2 }; there are at least two GPUs, and numbers start at 0 without gaps";
            return Err(self.error(
                &["topology.cables", "topology.kind"],
                format!("no cable leads to {node}"),
                remedy,
            ));
        }
        Ok(cables)
    }

    fn check_ports(&self, switch: Node, needed: u64) -> Result<(), Error> {
        if needed <= self.ports.into() {
            return Ok(());
        }
        let problem =
            format!("the wiring needs {needed} ports on {switch}, which has {}", self.ports);
        let remedy = format!("raise `switch.ports` to {needed}, or use fewer GPUs or links");
        Err(self.error(&["switch.ports"], problem, remedy))
    }

    fn check_degrees(&self, cables: &Cables) -> Result<(), Error> {
        let degrees = cables.degrees();
        for (&node, &links) in &degrees {
            match node {
                Node::Switch(_) => self.check_ports(node, links)?,
                Node::Gpu(_) if links > MAX_LINKS as u64 => {
                    let remedy = format!("give a GPU at most {MAX_LINKS} links");
                    return Err(self.error(&[], format!("gives {node} {links} links"), remedy));
                }
                Node::Gpu(_) | Node::Part(_) => {}
            }
        }
        match degrees.values().sum::<u64>() / 2 {
            ..=MAX_FABRIC_LINKS => Ok(()),
            links => Err(self.error(
                &[],
                format!("makes {links} links, and the most is {MAX_FABRIC_LINKS}"),
                "use fewer GPUs or links",
            )),
        }
    }
}

fn node(entry: &Entry<'_>, end: &str, name: &str) -> Result<Node, Error> {
    let is_in_range = |node: &Node| match *node {
        Node::Gpu(gpu) => usize::from(gpu) < MAX_NODES,
        Node::Switch(switch) => u32::from(switch) < MAX_SWITCHES,
        Node::Part(_) => false,
    };
    Node::parse(name.trim()).filter(is_in_range).ok_or_else(|| {
        let remedy =
            format!("name one of gpu0 to gpu{} or sw0 to sw{}", MAX_NODES - 1, MAX_SWITCHES - 1);
        entry.error(
            &[&format!("topology.cables.{end}")],
            format!("{name:?} is not a GPU or a switch"),
            remedy,
        )
    })
}
