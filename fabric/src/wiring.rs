//! The wiring as a run finds it at its start: who reaches whom, over how many links, and which pairs
//! of GPUs cannot be told apart.

mod devices;
mod matrix;

use std::collections::{BTreeMap, VecDeque};

use nvlsim_rtl_model::Time;

pub use self::matrix::Connection;
use crate::topology::{Node, Role, Topology};
use crate::{Config, Error, Scenario};

/// The links that are up between two nodes.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Bundle {
    /// A GPU or a switch, such as `gpu0`.
    pub a: String,
    /// The other, such as `sw0`.
    pub b: String,
    /// How many links.
    pub count: u32,
}

/// The hops of the shortest ways to somewhere, and how many such ways there are.
type Ways = (u32, u64);

/// A system's live links.
pub struct Wiring {
    config: Config,
    /// For each node, by index, the peer and the kind of each live link. Links of a kind have the same
    /// parameters and faults.
    links: Vec<Vec<(usize, usize)>>,
}

impl Scenario {
    /// Checks the system alone, whether or not its workload could run there.
    pub fn wiring(&self) -> Result<Wiring, Error> {
        Ok(Wiring::new(self.clone().set_by_flag("nvlsim", "workload.kind", "idle")?.resolve()?))
    }
}

/// The number of `key` among the different keys so far.
fn number<K: Ord>(numbers: &mut BTreeMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

impl Wiring {
    fn new(config: Config) -> Self {
        let (hardware, mut known) = (&config.hardware, Vec::new());
        let (topology, capacity) = (hardware.topology.unbridged(), hardware.capacity_at_start());
        let mut links = vec![Vec::new(); topology.nodes().count()];
        for (index, ends) in topology.links.iter().enumerate().filter(|&(it, _)| capacity[it] > 0) {
            let link = &hardware.links[index];
            let traits = (&link.params, link.at_gpu, link.at_switch);
            let kind = known.iter().position(|it| *it == traits).unwrap_or_else(|| {
                known.push(traits);
                known.len() - 1
            });
            let [a, b] = ends.map(|end| topology.index(end.node));
            links[a].push((b, kind));
            links[b].push((a, kind));
        }
        links.iter_mut().for_each(|links| links.sort_unstable());
        Self { config, links }
    }

    fn topology(&self) -> &Topology {
        self.config.hardware.topology.unbridged()
    }

    /// The number of GPUs.
    pub fn gpus(&self) -> u16 {
        self.topology().gpus
    }

    /// The number of switches.
    pub fn switches(&self) -> u16 {
        self.topology().switches
    }

    /// Every two nodes that live links join, the GPUs first.
    pub fn bundles(&self) -> Vec<Bundle> {
        let nodes: Vec<Node> = self.topology().nodes().collect();
        let mut bundles = Vec::new();
        for (node, links) in self.links.iter().enumerate() {
            for run in links.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0 > node) {
                let [a, b] = [node, run[0].0].map(|index| nodes[index].to_string());
                bundles.push(Bundle { a, b, count: run.len() as u32 });
            }
        }
        bundles
    }

    /// Whether packets can go between two different GPUs: by NVLink, PCIe or the network.
    pub fn has_path(&self, a: u16, b: u16) -> bool {
        self.has_nvlink_path(a, b) || self.config.hardware.parts_between(a, b).is_some()
    }

    fn has_nvlink_path(&self, a: u16, b: u16) -> bool {
        !self.config.plan.routes[usize::from(a)].unicast(b).is_empty()
    }

    /// The # of `nvidia-smi`'s NV#: the links between two GPUs, or else the fewer of their links to
    /// switches. It is 0 if they have no NVLink path.
    pub fn bonded_links(&self, a: u16, b: u16) -> usize {
        let to_switches = |gpu: u16| self.switches_at(gpu.into()).count();
        match self.direct(a, b).count() {
            0 if self.has_nvlink_path(a, b) => to_switches(a).min(to_switches(b)),
            direct => direct,
        }
    }

    fn direct(&self, a: u16, b: u16) -> impl Iterator<Item = usize> {
        let links = self.links[usize::from(a)].iter();
        links.filter(move |(peer, _)| *peer == usize::from(b)).map(|&(_, kind)| kind)
    }

    /// The switch at the end of each of a node's links that has one.
    fn switches_at(&self, node: usize) -> impl Iterator<Item = usize> {
        self.links[node].iter().map(|&(peer, _)| peer).filter(|&peer| peer >= self.gpus().into())
    }

    /// For each ordered pair of `gpus`, row by row, the number of its class of pairs that are wired
    /// alike. A GPU with itself, and a pair without a path, has none.
    ///
    /// The ends of two such pairs look alike, and are as far apart by as many ways.
    pub fn classes(&self, gpus: &[u16]) -> Vec<Option<usize>> {
        let (colours, mut numbers) = (self.colours(), BTreeMap::new());
        let mut classes = Vec::new();
        for &a in gpus {
            let ways = self.ways_from(a);
            classes.extend(gpus.iter().map(|&b| {
                (a != b && self.has_path(a, b)).then(|| {
                    let ends = [a, b].map(|gpu| colours[usize::from(gpu)]);
                    let direct: Vec<usize> = self.direct(a, b).collect();
                    let outside = self.config.hardware.parts_between(a, b).map(|it| self.hops(&it));
                    number(&mut numbers, (ends, direct, ways[usize::from(b)], outside))
                })
            }));
        }
        classes
    }

    /// What tells one way along `nodes` outside NVLink from another: each hop's flit time and far part.
    fn hops(&self, nodes: &[Node]) -> Vec<(Option<Time>, Option<Role>)> {
        let cable = |pair: &[Node]| self.config.hardware.outside.cable(pair[0], pair[1]);
        let hop =
            |pair: &[Node]| (cable(pair).map(|it| it.link.params.flit_time()), pair[1].role());
        nodes.windows(2).map(hop).collect()
    }

    /// Colour refinement: two nodes keep one colour for as long as their links are of the same kinds
    /// and lead to the same colours. An override or a fault thus sets apart all that is near it.
    fn colours(&self) -> Vec<usize> {
        let has_background = !self.config.settings.entries("background").is_empty();
        let is_singled_out =
            |gpu| has_background || self.config.tampers.iter().any(|&(target, _)| target == gpu);
        let first = |node| match node {
            Node::Gpu(gpu) if is_singled_out(gpu) => 3 + usize::from(gpu),
            Node::Gpu(gpu) if self.config.hardware.topology.link_to_bridge(gpu).is_some() => 2,
            Node::Gpu(_) => 1,
            Node::Switch(_) | Node::Part(_) => 0,
        };
        let (mut colours, mut count): (Vec<_>, _) =
            (self.topology().nodes().map(first).collect(), 0);
        loop {
            let mut numbers = BTreeMap::new();
            let refine = |(links, &own): (&Vec<(usize, usize)>, &usize)| {
                let mut around: Vec<_> =
                    links.iter().map(|&(peer, kind)| (colours[peer], kind)).collect();
                around.sort_unstable();
                number(&mut numbers, (own, around))
            };
            colours = self.links.iter().zip(&colours).map(refine).collect();
            if std::mem::replace(&mut count, numbers.len()) == count {
                return colours;
            }
        }
    }

    /// The shortest ways from `gpu` to each node. Only switches forward.
    fn ways_from(&self, gpu: u16) -> Vec<Option<Ways>> {
        let mut ways = vec![None; self.links.len()];
        ways[usize::from(gpu)] = Some((0, 1));
        let mut frontier = VecDeque::from([usize::from(gpu)]);
        while let Some(node) = frontier.pop_front()
            && let Some((hops, count)) = ways[node]
        {
            for &(peer, _) in &self.links[node] {
                if ways[peer].is_none() && peer >= self.gpus().into() {
                    frontier.push_back(peer);
                }
                let (known_hops, known): &mut Ways = ways[peer].get_or_insert((hops + 1, 0));
                if *known_hops == hops + 1 {
                    *known = known.saturating_add(count);
                }
            }
        }
        ways
    }
}
