//! A report's links as groups of nodes and the bundles between them, few enough to draw.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use nvlsim::Report;

/// A tier of more nodes than this is drawn in groups.
const MOST_NODES: usize = 18;
/// The most groups of nodes that are wired alike, and of those above the first switches.
const MOST_ALIKE: usize = 9;
/// A direct mesh is a circle of at most this many.
const MOST_IN_CIRCLE: usize = 24;
const TIERS: RangeInclusive<isize> = -5..=3;

/// A node's kind, such as `gpu` or `nic`, and its number.
pub(super) type Name<'a> = (&'a str, usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    Sound,
    /// It has lost lanes, or is being retrained.
    Impaired,
    Down,
}

/// One link, with both its directions.
pub(super) struct Link<'a> {
    /// The end that sends more, and the other.
    pub(super) paths: [&'a str; 2],
    /// Their nodes.
    nodes: [usize; 2],
    pub(super) uses: [f64; 2],
    pub(super) health: Health,
    pub(super) state: &'static str,
}

/// Some links together.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub(super) links: usize,
    pub(super) down: usize,
    pub(super) impaired: usize,
    /// The use of the busiest direction.
    pub(super) peak: f64,
    sum: f64,
}

impl Load {
    pub(super) fn with_faults(down: usize, impaired: usize) -> Self {
        Self { down, impaired, ..Self::default() }
    }

    pub(super) fn add(&mut self, link: &Link<'_>) {
        self.links += 1;
        self.down += usize::from(link.health == Health::Down);
        self.impaired += usize::from(link.health == Health::Impaired);
        self.peak = self.peak.max(link.uses[0]);
        self.sum += link.uses[0] + link.uses[1];
    }

    /// Over both directions.
    pub(super) fn mean(&self) -> f64 {
        self.sum / (2 * self.links).max(1) as f64
    }
}

/// Nodes that are drawn as one.
pub(super) struct Group {
    /// The links from the nearest GPU, negative outside the NVLink domain.
    pub(super) tier: isize,
    pub(super) nodes: Vec<usize>,
}

pub(super) struct Graph<'a> {
    /// Of each node: the GPUs, the switches, and then the other parts kind by kind.
    pub(super) names: Vec<Name<'a>>,
    pub(super) links: Vec<Link<'a>>,
    /// Of each node.
    pub(super) loads: Vec<Load>,
    /// Tier by tier.
    pub(super) groups: Vec<Group>,
    /// By the two groups that they join, the lower first.
    pub(super) bundles: BTreeMap<[usize; 2], Load>,
}

fn health(state: &str) -> Health {
    match state {
        "active" | "sleep" => Health::Sound,
        "reduced width" | "recovery" => Health::Impaired,
        _ => Health::Down,
    }
}

/// The node of a path such as `gpu0.link3`.
fn owner(path: &str) -> Option<Name<'_>> {
    let name = path.split('.').next()?;
    let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    Some((kind, number.parse().ok()?))
}

fn names(report: &Report, [gpus, switches]: [usize; 2]) -> Vec<Name<'_>> {
    let owners = report.links.iter().filter_map(|end| owner(&end.path));
    let others: BTreeSet<_> = owners.filter(|(kind, _)| !["gpu", "sw"].contains(kind)).collect();
    let all = |kind, count| (0..count).map(move |number| (kind, number));
    all("gpu", gpus).chain(all("sw", switches)).chain(others).collect()
}

fn links<'a>(report: &'a Report, names: &[Name<'a>]) -> Vec<Link<'a>> {
    let nodes: BTreeMap<Name<'_>, usize> = names.iter().copied().zip(0..).collect();
    let node = |path| nodes.get(&owner(path)?).copied();
    let (mut waiting, mut links) = (BTreeMap::new(), Vec::new());
    for end in &report.links {
        let Some(first) = waiting.remove(end.remote.as_str()) else {
            waiting.insert(end.path.as_str(), end);
            continue;
        };
        let ends = if end.utilization > first.utilization { [end, first] } else { [first, end] };
        let state = std::cmp::max_by_key(end.state, first.state, |state| health(state));
        let paths = ends.map(|end| end.path.as_str());
        if let [Some(a), Some(b)] = paths.map(node) {
            let uses = ends.map(|end| end.utilization);
            links.push(Link { paths, nodes: [a, b], uses, health: health(state), state });
        }
    }
    links
}

impl<'a> Graph<'a> {
    pub(super) fn new(report: &'a Report, parts: [usize; 2]) -> Self {
        let names = names(report, parts);
        let links = links(report, &names);
        let mut loads = vec![Load::default(); names.len()];
        let mut peers = vec![BTreeSet::new(); names.len()];
        for link in &links {
            for side in 0..2 {
                loads[link.nodes[side]].add(link);
                peers[link.nodes[side]].insert(link.nodes[1 - side]);
            }
        }
        let groups = groups(&names, &peers);
        let mut group_of = vec![0; peers.len()];
        for (place, group) in groups.iter().enumerate() {
            group.nodes.iter().for_each(|&node| group_of[node] = place);
        }
        let mut bundles = BTreeMap::<_, Load>::new();
        for link in &links {
            let [a, b] = link.nodes.map(|node| group_of[node]);
            bundles.entry([a.min(b), a.max(b)]).or_default().add(link);
        }
        Self { names, links, loads, groups, bundles }
    }

    /// The group's kind, and its numbers, such as `0–7`.
    pub(super) fn name(&self, group: &Group) -> (&'a str, String) {
        let (kind, first) = self.names[group.nodes[0]];
        match group.nodes[..] {
            [_, .., last] => (kind, format!("{first}–{}", self.names[last].1)),
            _ => (kind, first.to_string()),
        }
    }

    /// Each kind of node, with the loads of its nodes.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&'a str, &[Load])> {
        self.names.chunk_by(|a, b| a.0 == b.0).scan(0, |end, names| {
            *end += names.len();
            Some((names[0].0, &self.loads[*end - names.len()..*end]))
        })
    }
}

/// Each node's tier. NVLink's parts are above the GPUs and the others below. Those beyond the last
/// tier are drawn in it, as are those that reach no GPU.
fn tiers(names: &[Name<'_>], peers: &[BTreeSet<usize>]) -> Vec<isize> {
    let mut hops: Vec<_> = names.iter().map(|&(kind, _)| (kind == "gpu").then_some(0)).collect();
    let mut queue: VecDeque<_> =
        (0..).zip(&hops).filter_map(|(node, &it)| Some((node, it?))).collect();
    while let Some((node, tier)) = queue.pop_front() {
        for &peer in &peers[node] {
            if hops[peer].is_none() {
                hops[peer] = Some(tier + 1);
                queue.push_back((peer, tier + 1));
            }
        }
    }
    let tier =
        |(&(kind, _), hops): (&Name<'_>, Option<isize>)| match (kind, hops.unwrap_or(isize::MAX)) {
            ("gpu" | "sw" | "ucie", hops) => hops.min(*TIERS.end()),
            (_, hops) => (-hops).max(*TIERS.start()),
        };
    names.iter().zip(hops).map(tier).collect()
}

/// Neighbours that are wired alike stay together, as the GPUs of one node or the spines of one plane.
fn groups(names: &[Name<'_>], peers: &[BTreeSet<usize>]) -> Vec<Group> {
    let (tiers, mut groups) = (tiers(names, peers), Vec::new());
    let most = if tiers.iter().all(|&it| it == 0) { MOST_IN_CIRCLE } else { MOST_NODES };
    for tier in TIERS {
        let row: Vec<usize> = (0..peers.len()).filter(|&node| tiers[node] == tier).collect();
        let kinds: Vec<&[usize]> = row.chunk_by(|&a, &b| names[a].0 == names[b].0).collect();
        let is_inward = |peer: usize| match tier {
            0 => tiers[peer] >= 0,
            _ => tiers[peer].abs() < tier.abs(),
        };
        let wiring = |node: usize| peers[node].iter().filter(|&&it| is_inward(it));
        for nodes in &kinds {
            let alike: Vec<&[usize]> = nodes.chunk_by(|&a, &b| wiring(a).eq(wiring(b))).collect();
            let own = most / kinds.len();
            let few = MOST_ALIKE.min(own);
            let parts: Vec<Vec<usize>> = match alike.len() {
                _ if row.len() <= most || nodes.len() <= own => {
                    nodes.iter().map(|&node| vec![node]).collect()
                }
                1 => nodes
                    .chunks(nodes.len().div_ceil(few).next_power_of_two())
                    .map(Vec::from)
                    .collect(),
                count => alike
                    .chunks(count.div_ceil(if (0..=1).contains(&tier) { own } else { few }))
                    .map(<[_]>::concat)
                    .collect(),
            };
            groups.extend(parts.into_iter().map(|nodes| Group { tier, nodes }));
        }
    }
    groups
}
