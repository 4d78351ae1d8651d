//! A report's links as groups of nodes and the bundles between them, few enough to draw.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use nvlsim::Report;

/// A tier of more nodes than this is drawn in groups.
const MOST_NODES: usize = 18;
/// The most groups of nodes that are wired alike, and of those above the first switches.
const MOST_ALIKE: usize = 9;
/// A direct mesh is a circle of at most this many.
const MOST_IN_CIRCLE: usize = 24;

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
    /// Their nodes: the GPUs are numbered first, and then the switches.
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
    /// The links from the nearest GPU.
    pub(super) tier: usize,
    pub(super) nodes: Vec<usize>,
}

pub(super) struct Graph<'a> {
    pub(super) gpus: usize,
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

fn links(report: &Report, gpus: usize) -> Vec<Link<'_>> {
    let node = |path: &str| {
        let name = path.split('.').next()?;
        let switch = || Some(gpus + name.strip_prefix("sw")?.parse::<usize>().ok()?);
        name.strip_prefix("gpu").and_then(|number| number.parse().ok()).or_else(switch)
    };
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
    pub(super) fn new(report: &'a Report, [gpus, switches]: [usize; 2]) -> Self {
        let links = links(report, gpus);
        let mut loads = vec![Load::default(); gpus + switches];
        let mut peers = vec![BTreeSet::new(); gpus + switches];
        for link in &links {
            for side in 0..2 {
                loads[link.nodes[side]].add(link);
                peers[link.nodes[side]].insert(link.nodes[1 - side]);
            }
        }
        let groups = groups(gpus, &peers);
        let mut group_of = vec![0; peers.len()];
        for (place, group) in groups.iter().enumerate() {
            group.nodes.iter().for_each(|&node| group_of[node] = place);
        }
        let mut bundles = BTreeMap::<_, Load>::new();
        for link in &links {
            let [a, b] = link.nodes.map(|node| group_of[node]);
            bundles.entry([a.min(b), a.max(b)]).or_default().add(link);
        }
        Self { gpus, links, loads, groups, bundles }
    }

    /// The group's kind, and its numbers, such as `0–7`.
    pub(super) fn name(&self, group: &Group) -> (&'static str, String) {
        let (kind, first) = if group.tier == 0 { ("gpu", 0) } else { ("sw", self.gpus) };
        match group.nodes[..] {
            [low, .., high] => (kind, format!("{}–{}", low - first, high - first)),
            _ => (kind, (group.nodes[0] - first).to_string()),
        }
    }
}

/// Each node's tier. Those beyond the third are drawn in it, as are those that reach no GPU.
fn tiers(gpus: usize, peers: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut tiers: Vec<_> = (0..peers.len()).map(|node| (node < gpus).then_some(0)).collect();
    let mut queue = VecDeque::from_iter((0..gpus).map(|gpu| (gpu, 0)));
    while let Some((node, tier)) = queue.pop_front() {
        for &peer in &peers[node] {
            if tiers[peer].is_none() {
                tiers[peer] = Some(tier + 1);
                queue.push_back((peer, tier + 1));
            }
        }
    }
    tiers.into_iter().map(|tier| tier.unwrap_or(3).min(3)).collect()
}

/// Neighbours that are wired alike stay together, as the GPUs of one node or the spines of one plane.
fn groups(gpus: usize, peers: &[BTreeSet<usize>]) -> Vec<Group> {
    let (tiers, mut groups) = (tiers(gpus, peers), Vec::new());
    for tier in 0..=3 {
        let nodes: Vec<usize> = (0..peers.len()).filter(|&node| tiers[node] == tier).collect();
        let wiring = |node: usize| peers[node].iter().filter(|&&it| tier == 0 || tiers[it] < tier);
        let alike: Vec<&[usize]> = nodes.chunk_by(|&a, &b| wiring(a).eq(wiring(b))).collect();
        let most = if gpus == peers.len() { MOST_IN_CIRCLE } else { MOST_NODES };
        let parts: Vec<Vec<usize>> = match alike.len() {
            _ if nodes.len() <= most => nodes.iter().map(|&node| vec![node]).collect(),
            1 => nodes
                .chunks(nodes.len().div_ceil(MOST_ALIKE).next_power_of_two())
                .map(Vec::from)
                .collect(),
            kinds => alike
                .chunks(kinds.div_ceil(if tier > 1 { MOST_ALIKE } else { most }))
                .map(<[_]>::concat)
                .collect(),
        };
        groups.extend(parts.into_iter().map(|nodes| Group { tier, nodes }));
    }
    groups
}
