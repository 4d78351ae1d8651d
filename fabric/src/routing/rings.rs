//! Which of a collective's GPUs the wiring joins, and the rings or chains that pass through them all.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use nvlsim_traffic::collective::{Algorithm, Kind, Schedule};

use super::graph::Graph;
use crate::topology::Topology;

/// The search for rings gives up after this many steps, with the most that it has found.
const SEARCH_STEPS: u32 = 100_000;
const MAX_RINGS: usize = 64;

/// The ways between some GPUs, which are known by their ranks.
pub(crate) struct Joins {
    /// For each rank, its live links to each other rank that has any.
    direct: Vec<Vec<(usize, u32)>>,
    /// For each rank, the sets of joined switches that it has links to, and those links.
    switched: Vec<(BTreeSet<usize>, u32)>,
}

impl Joins {
    /// Goes by the links that are up, unless that leaves no ring, nor a chain where one would do. The
    /// run then fails on its faults.
    pub(crate) fn new(
        topology: &Topology,
        capacity: &[u64],
        gpus: &[u16],
        takes_chain: bool,
    ) -> Self {
        let live = Self::over(&Graph::new(topology, capacity), gpus);
        let has_chain = || takes_chain && live.chain().is_some();
        if capacity.contains(&0) && live.rings().is_empty() && !has_chain() {
            return Self::over(&Graph::new(topology, &vec![1; capacity.len()]), gpus);
        }
        live
    }

    /// The same for each of several sets of GPUs, each of which needs a ring.
    pub(crate) fn each(topology: &Topology, capacity: &[u64], sets: &[Vec<u16>]) -> Vec<Self> {
        let graph = Graph::new(topology, capacity);
        let of = |gpus: &Vec<u16>| match Self::over(&graph, gpus) {
            live if gpus.len() > 1 && capacity.contains(&0) && live.rings().is_empty() => {
                Self::new(topology, capacity, gpus, false)
            }
            live => live,
        };
        sets.iter().map(of).collect()
    }

    fn over(graph: &Graph, gpus: &[u16]) -> Self {
        let mut component_of = vec![0; graph.nodes()];
        for (number, component) in graph.components.iter().enumerate() {
            component.parents.iter().for_each(|&(switch, _)| component_of[switch] = number);
        }
        let direct = |&gpu: &u16| {
            let peers = graph.peers(gpu.into()).range(graph.gpus());
            let rank = |peer| gpus.iter().position(|&it| usize::from(it) == peer);
            peers.filter_map(|(&peer, bundle)| Some((rank(peer)?, bundle.links()))).collect()
        };
        let switched = |&gpu: &u16| {
            let switches = graph.switches_at(gpu.into());
            let links = switches.clone().map(|(_, bundle)| bundle.links()).sum();
            (switches.map(|(switch, _)| component_of[switch]).collect(), links)
        };
        Self {
            direct: gpus.iter().map(direct).collect(),
            switched: gpus.iter().map(switched).collect(),
        }
    }

    fn ranks(&self) -> usize {
        self.direct.len()
    }

    /// How many rings may pass from `a` to `b`: one for each link, or one through switches.
    fn width(&self, a: usize, b: usize) -> u32 {
        let direct = self.direct[a].iter().find(|&&(peer, _)| peer == b).map(|&(_, links)| links);
        direct.unwrap_or_else(|| {
            (a != b && !self.switched[a].0.is_disjoint(&self.switched[b].0)).into()
        })
    }

    /// Whether one set of joined switches reaches every rank.
    pub(crate) fn share_switches(&self) -> bool {
        let is_shared = |it| self.switched.iter().all(|(own, _)| own.contains(it));
        self.switched[0].0.iter().any(is_shared)
    }

    /// The first two ranks with no path between them, if there are such.
    pub(crate) fn gap(&self) -> Option<[usize; 2]> {
        if self.share_switches() {
            return None;
        }
        let mut pairs = (0..self.ranks()).flat_map(|a| (a + 1..self.ranks()).map(move |b| [a, b]));
        pairs.find(|&[a, b]| self.width(a, b) == 0)
    }

    /// The fewest links by which any rank reaches the others, and at least one.
    pub(crate) fn fewest_links(&self) -> u32 {
        let links = |rank: usize| match self.direct[rank].iter().map(|&(_, links)| links).sum() {
            direct if self.direct[rank].len() + 1 == self.ranks() => direct,
            direct => direct + self.switched[rank].1,
        };
        (0..self.ranks()).map(links).min().unwrap_or(0).max(1)
    }

    /// Through switches, the one ring of the ranks in order. Otherwise as many as can share the links
    /// with one link to each, listed in proportion and with equal ones far apart.
    pub(crate) fn rings(&self) -> Vec<Vec<u16>> {
        let ranks = self.ranks();
        let in_order = (0..ranks).all(|rank| self.width(rank, (rank + 1) % ranks) > 0);
        if in_order && self.direct.iter().all(Vec::is_empty) {
            return vec![(0..ranks as u16).collect()];
        }
        in_proportion(search(self.widths(), MAX_RINGS))
    }

    fn widths(&self) -> Vec<Vec<u32>> {
        let ranks = 0..self.ranks();
        ranks.clone().map(|a| ranks.clone().map(|b| self.width(a, b)).collect()).collect()
    }

    /// Chains through all ranks from `root` that can share the links, as rings that no link closes.
    fn chains_from(&self, root: usize) -> Vec<Vec<u16>> {
        let mut free = self.widths();
        let most = free[root].iter().sum();
        (0..self.ranks()).filter(|&it| it != root).for_each(|rank| free[rank][root] = most);
        in_proportion(search(free, MAX_RINGS))
    }

    /// A chain through all ranks: a ring through one more, which is joined to every rank.
    pub(crate) fn chain(&self) -> Option<Vec<u16>> {
        let mut free = self.widths();
        free.insert(0, vec![1; self.ranks()]);
        free.iter_mut().for_each(|row| row.insert(0, 1));
        Some(search(free, 1).first()?[1..].iter().map(|rank| rank - 1).collect())
    }

    /// Lays a ring or a tree on ranks that no ring joins, and says whether it could. A broadcast or a
    /// reduce on a ring needs a chain that ends at its root, and a tree needs any chain.
    pub(crate) fn lay_on_chains(&self, schedule: &mut Schedule) -> bool {
        let (kind, root) = (schedule.operation.kind, schedule.operation.root);
        let is_tree = schedule.algorithm == Algorithm::Tree;
        if !(is_tree || schedule.algorithm == Algorithm::Ring && kind.has_root()) {
            return false;
        }
        let mut chains = self.chains_from(root.into());
        if !is_tree && kind == Kind::Reduce {
            chains.iter_mut().for_each(|chain| chain.reverse());
        }
        if is_tree
            && chains.is_empty()
            && let Some(mut chain) = self.chain()
        {
            // The root heads the longer side as the tree's first chain, and the other is its second.
            let place = |chain: &[u16]| chain.iter().take_while(|&&rank| rank != root).count();
            if 2 * (place(&chain) + 1) < chain.len() {
                chain.reverse();
            }
            let first = place(&chain) + 1;
            chain[..first].reverse();
            schedule.library.tree_chain = first as u16;
            chains.push(chain);
        }
        let is_laid = !chains.is_empty();
        if is_laid {
            schedule.rings = chains.into();
        }
        is_laid
    }
}

/// The fewest of the `found` rings that keep their proportions, with equal ones far apart.
fn in_proportion(mut found: Vec<Vec<u16>>) -> Vec<Vec<u16>> {
    found.sort();
    let alike: Vec<&[Vec<u16>]> = found.chunk_by(|a, b| a == b).collect();
    let divides_all = |it: &usize| alike.iter().all(|rings| rings.len() % it == 0);
    let common = (1..=found.len()).rev().find(divides_all).unwrap_or(1);
    let round = |turn| alike.iter().filter_map(move |rings| rings.get(turn * common).cloned());
    (0..found.len()).flat_map(round).collect()
}

/// A depth-first search for one walk from rank 0 that goes round all ranks up to `wanted` times, using
/// each of the `free` links once. It tries the pairs with the most links left first.
fn search(mut free: Vec<Vec<u32>>, wanted: usize) -> Vec<Vec<u16>> {
    let ranks = free.len();
    let most =
        free.iter().map(|row| row.iter().sum::<u32>() as usize).min().unwrap_or(0).min(wanted);
    let options = |walk: &[usize], free: &[Vec<u32>]| {
        let (here, lap) = (walk[walk.len() - 1], &walk[(walk.len() - 1) / ranks * ranks..]);
        let mut is_open = vec![lap.len() < ranks; ranks];
        lap.iter().for_each(|&rank| is_open[rank] = rank == 0 && lap.len() == ranks);
        let mut next: Vec<usize> =
            (0..ranks).filter(|&it| is_open[it] && free[here][it] > 0).collect();
        next.sort_by_key(|&it| (free[here][it], Reverse(it)));
        next
    };
    let (mut walk, mut best) = (vec![0], Vec::new());
    let mut untried = vec![options(&walk, &free)];
    for _ in 0..SEARCH_STEPS {
        let (Some(choices), Some(&here)) = (untried.last_mut(), walk.last()) else { break };
        let Some(next) = choices.pop() else {
            untried.pop();
            walk.pop();
            walk.last().into_iter().for_each(|&before| free[before][here] += 1);
            continue;
        };
        free[here][next] -= 1;
        walk.push(next);
        if next == 0 && walk.len() - 1 > best.len() {
            best = walk[..walk.len() - 1].iter().map(|&rank| rank as u16).collect();
            if best.len() == most * ranks {
                break;
            }
        }
        untried.push(options(&walk, &free));
    }
    best.chunks(ranks).map(<[u16]>::to_vec).collect()
}
