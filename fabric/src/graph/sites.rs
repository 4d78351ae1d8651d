//! Where transfers run: which links a set of GPUs uses, and which sets are wired alike.

use std::collections::HashMap;
use std::rc::Rc;

use super::beyond::Beyond;
use crate::Config;
use crate::topology::{End, Node, Role};

/// The part of the fabric that joins some GPUs.
pub(super) struct Site {
    /// Sites of one class are wired alike, rank by rank.
    pub(super) class: usize,
    /// The link ends that it can use, numbered as in a report. Those of one class correspond in order.
    pub(super) ends: Vec<usize>,
    /// The links between switches and outside the NVLink domain that it can use, in order. Any other link is a GPU's own.
    trunks: Vec<usize>,
    /// In order.
    gpus: Vec<u16>,
}

impl Site {
    /// Whether the two have a GPU or a link in common.
    pub(super) fn meets(&self, other: &Self) -> bool {
        fn overlap<T: Ord>(a: &[T], b: &[T]) -> bool {
            let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
            short.iter().any(|it| long.binary_search(it).is_ok())
        }
        overlap(&self.gpus, &other.gpus) || overlap(&self.trunks, &other.trunks)
    }
}

/// What makes a class.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    /// Each rank's live links, as a peer and a kind. Peers are numbered as met, the ranks first.
    wiring: Vec<Vec<(usize, usize)>>,
    /// If traffic passes between switches, the fans that the routes to each rank meet.
    routes: Vec<Vec<u32>>,
    /// The hops outside the NVLink domain.
    beyond: Vec<[u32; 3]>,
}

/// A node, and the links by which it may send to one rank, each with its kind and its peer.
/// Nodes and links are numbered as met.
type Fan = (u32, Vec<[u32; 3]>);

/// Numbers things in the order in which they are met.
pub(super) struct Numbering {
    numbers: Vec<Option<u32>>,
    met: Vec<usize>,
}

impl Numbering {
    pub(super) fn new(things: usize) -> Self {
        Self { numbers: vec![None; things], met: Vec::new() }
    }

    pub(super) fn of(&mut self, thing: usize) -> u32 {
        *self.numbers[thing].get_or_insert_with(|| {
            self.met.push(thing);
            self.met.len() as u32 - 1
        })
    }
}

pub(super) struct Sites<'a> {
    config: &'a Config,
    /// For each link that is up, a number that links with the same parameters share.
    kinds: Vec<Option<usize>>,
    /// For each node, the number of its first link end. The last is the count of all.
    first_ends: Vec<usize>,
    fans: HashMap<Fan, u32>,
    classes: HashMap<Likeness, usize>,
    known: HashMap<Vec<u16>, Rc<Site>>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(config: &'a Config) -> Self {
        let (hardware, mut known) = (&config.hardware, Vec::new());
        let kinds = hardware.links.iter().map(|link| {
            let traits = (&link.params, link.at_gpu, link.at_switch);
            let kind = known.iter().position(|it| *it == traits).unwrap_or_else(|| {
                known.push(traits);
                known.len() - 1
            });
            (link.params.capacity_at_start() > 0).then_some(kind)
        });
        let mut first_ends = vec![0];
        for (index, node) in hardware.topology.nodes().enumerate() {
            first_ends.push(first_ends[index] + hardware.topology.sockets(node).len());
        }
        let (fans, classes, known) = Default::default();
        Self { config, kinds: kinds.collect(), first_ends, fans, classes, known }
    }

    /// The site of these ranks.
    pub(super) fn of(&mut self, gpus: &[u16]) -> Rc<Site> {
        if let Some(site) = self.known.get(gpus) {
            return Rc::clone(site);
        }
        let (wiring, mut ends) = self.wiring(gpus);
        let (routes, mut trunk_ends) = self.routes(gpus);
        let beyond = Beyond::new(self.config, &self.kinds, gpus).map_or_else(Vec::new, |it| {
            trunk_ends.extend(it.links);
            it.hops
        });
        let (links, mut trunks) = (&self.config.hardware.topology.links, Vec::new());
        for (link, side) in trunk_ends {
            ends.extend([side, 1 - side].map(|side| self.number(links[link][side])));
            trunks.push(link);
        }
        trunks.sort_unstable();
        let likeness = Likeness { wiring, routes, beyond };
        let next = self.classes.len();
        let class = *self.classes.entry(likeness).or_insert(next);
        let mut sorted = gpus.to_vec();
        sorted.sort_unstable();
        let site = Rc::new(Site { class, ends, trunks, gpus: sorted });
        self.known.insert(gpus.to_vec(), Rc::clone(&site));
        site
    }

    fn number(&self, end: End) -> usize {
        self.first_ends[self.config.hardware.topology.index(end.node)] + usize::from(end.port)
    }

    fn wiring(&self, gpus: &[u16]) -> (Vec<Vec<(usize, usize)>>, Vec<usize>) {
        let topology = &self.config.hardware.topology;
        let mut peers: HashMap<Node, usize> =
            gpus.iter().map(|&it| Node::Gpu(it)).zip(0..).collect();
        let (mut wiring, mut ends) = (Vec::new(), Vec::new());
        for &gpu in gpus {
            let mut links = Vec::new();
            for socket in topology.nvlinks_at(Node::Gpu(gpu)) {
                let (Some(kind), next) = (self.kinds[socket.link], peers.len()) else { continue };
                if matches!(socket.peer, Node::Switch(_)) {
                    peers.entry(socket.peer).or_insert(next);
                }
                links.extend(peers.get(&socket.peer).map(|&peer| ((peer, kind), socket)));
            }
            links.sort_by_key(|&(likeness, _)| likeness);
            for (_, socket) in &links {
                let pair = topology.links[socket.link];
                ends.push(self.number(pair[socket.side]));
                if matches!(socket.peer, Node::Switch(_)) {
                    ends.push(self.number(pair[1 - socket.side]));
                }
            }
            let mut likeness: Vec<_> = links.into_iter().map(|(likeness, _)| likeness).collect();
            if let Some(socket) = topology.link_to_bridge(gpu) {
                ends.extend(topology.links[socket.link].map(|end| self.number(end)));
                likeness.extend(self.kinds[socket.link].map(|kind| (usize::MAX, kind)));
            }
            wiring.push(likeness);
        }
        (wiring, ends)
    }

    /// The fans on the routes to each of `gpus` from the others, and the links between switches that
    /// they have, as met and with the side met first. Both are empty if there is no such link.
    fn routes(&mut self, gpus: &[u16]) -> (Vec<Vec<u32>>, Vec<(usize, usize)>) {
        let Config { hardware, plan, .. } = self.config;
        let (topology, mut routes, mut trunks) = (&hardware.topology, Vec::new(), Vec::new());
        if hardware.switch_hops <= 1 {
            return (routes, trunks);
        }
        let mut nodes = Numbering::new(self.first_ends.len());
        let mut links = Numbering::new(topology.links.len());
        gpus.iter().for_each(|&gpu| _ = nodes.of(topology.index(Node::Gpu(gpu))));
        for &to in gpus {
            let (mut is_seen, mut fans) = (vec![false; self.first_ends.len()], Vec::new());
            let mut due: Vec<Node> =
                gpus.iter().filter(|&&it| it != to).map(|&it| Node::Gpu(it)).collect();
            while let Some(node) = due.pop() {
                let mut fan = (nodes.of(topology.index(node)), Vec::new());
                for &port in plan.routes[topology.index(node)].unicast(to) {
                    let socket = topology.sockets(node)[usize::from(port)];
                    let (peer, known) = (topology.index(socket.peer), links.met.len());
                    let kind = self.kinds[socket.link].map_or(u32::MAX, |it| it as u32);
                    fan.1.push([links.of(socket.link), kind, nodes.of(peer)]);
                    let is_switch = |node| matches!(node, Node::Switch(_));
                    if is_switch(socket.peer) || socket.peer.role() == Some(Role::Bridge) {
                        if is_switch(node) && is_switch(socket.peer) && links.met.len() > known {
                            trunks.push((socket.link, socket.side));
                        }
                        if !std::mem::replace(&mut is_seen[peer], true) {
                            due.push(socket.peer);
                        }
                    }
                }
                let next = self.fans.len() as u32;
                fans.push(*self.fans.entry(fan).or_insert(next));
            }
            routes.push(fans);
        }
        (if trunks.is_empty() { Vec::new() } else { routes }, trunks)
    }
}
