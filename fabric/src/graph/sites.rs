//! Where transfers run: which links a set of GPUs uses, and which sets are wired alike.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::Config;
use crate::topology::{End, Node};

/// The part of the fabric that joins some GPUs.
pub(super) struct Site {
    /// Sites of one class are wired alike, rank by rank.
    pub(super) class: usize,
    /// The link ends that it can use, numbered as in a report. Those of one class correspond in order.
    pub(super) ends: Vec<usize>,
    /// The links between switches that it can use, in order. Any other link is a GPU's own.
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
enum Likeness {
    /// Each rank's live links, as a peer and a kind. Peers are numbered as met, the ranks first.
    Wiring(Vec<Vec<(usize, usize)>>),
    /// GPUs whose traffic passes between switches are like no others.
    Only(Vec<u16>),
}

pub(super) struct Sites<'a> {
    config: &'a Config,
    /// For each link that is up, a number that links with the same parameters share.
    kinds: Vec<Option<usize>>,
    /// For each node, the number of its first link end. The last is the count of all.
    first_ends: Vec<usize>,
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
        let (classes, known) = (HashMap::new(), HashMap::new());
        Self { config, kinds: kinds.collect(), first_ends, classes, known }
    }

    /// The site of these ranks.
    pub(super) fn of(&mut self, gpus: &[u16]) -> Rc<Site> {
        if let Some(site) = self.known.get(gpus) {
            return Rc::clone(site);
        }
        let trunks = self.trunks(gpus);
        let (likeness, ends) = match trunks.is_empty() {
            true => self.wiring(gpus),
            false => {
                let ends = 0..self.first_ends[self.first_ends.len() - 1];
                (Likeness::Only(gpus.to_vec()), ends.collect())
            }
        };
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

    fn wiring(&self, gpus: &[u16]) -> (Likeness, Vec<usize>) {
        let topology = &self.config.hardware.topology;
        let mut peers: HashMap<Node, usize> =
            gpus.iter().map(|&it| Node::Gpu(it)).zip(0..).collect();
        let (mut wiring, mut ends) = (Vec::new(), Vec::new());
        for &gpu in gpus {
            let mut links = Vec::new();
            for socket in topology.sockets(Node::Gpu(gpu)) {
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
            wiring.push(links.into_iter().map(|(likeness, _)| likeness).collect());
        }
        (Likeness::Wiring(wiring), ends)
    }

    /// The links between switches on the routes between any two of `gpus`.
    fn trunks(&self, gpus: &[u16]) -> Vec<usize> {
        let (topology, mut trunks) = (&self.config.hardware.topology, BTreeSet::new());
        for &to in gpus.iter().filter(|_| self.config.hardware.switch_hops > 1) {
            let mut is_seen = vec![false; self.first_ends.len()];
            let mut due: Vec<Node> =
                gpus.iter().filter(|&&it| it != to).map(|&it| Node::Gpu(it)).collect();
            while let Some(node) = due.pop() {
                for &port in self.config.plan.routes[topology.index(node)].unicast(to) {
                    let socket = topology.sockets(node)[usize::from(port)];
                    if let Node::Switch(_) = socket.peer {
                        trunks.extend(matches!(node, Node::Switch(_)).then_some(socket.link));
                        if !std::mem::replace(&mut is_seen[topology.index(socket.peer)], true) {
                            due.push(socket.peer);
                        }
                    }
                }
            }
        }
        trunks.into_iter().collect()
    }
}
