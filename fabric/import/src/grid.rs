//! A number of links for each pair of GPUs.

/// Symmetric, with nothing on the diagonal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid(Vec<Vec<u8>>);

impl Grid {
    /// `links` is asked about each pair once, the lower GPU first.
    pub(crate) fn new(gpus: usize, links: impl Fn(usize, usize) -> u8) -> Self {
        let mut grid = Self(vec![vec![0; gpus]; gpus]);
        pairs(gpus).for_each(|(a, b)| grid.set(a, b, links(a, b)));
        grid
    }

    pub(crate) fn gpus(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn get(&self, a: usize, b: usize) -> u8 {
        self.0[a][b]
    }

    pub(crate) fn set(&mut self, a: usize, b: usize, links: u8) {
        (self.0[a][b], self.0[b][a]) = (links, links);
    }

    /// A GPU's links to the GPUs below `peer`.
    pub(crate) fn before(&self, gpu: usize, peer: usize) -> u32 {
        self.0[gpu][..peer].iter().copied().map(u32::from).sum()
    }

    /// Each GPU's links, if each pair has its own.
    pub(crate) fn sums(&self) -> Vec<u32> {
        (0..self.gpus()).map(|gpu| self.before(gpu, self.gpus())).collect()
    }

    /// Each GPU's links, if all its pairs share them.
    pub(crate) fn peaks(&self) -> Vec<u32> {
        self.0.iter().map(|row| row.iter().copied().max().unwrap_or(0).into()).collect()
    }

    pub(crate) fn peers(&self, gpu: usize) -> impl Iterator<Item = usize> {
        (0..self.gpus()).filter(move |&peer| self.get(gpu, peer) > 0)
    }

    /// The sets of two or more GPUs that links join, each in order.
    pub(crate) fn groups(&self) -> Vec<Vec<usize>> {
        let (mut is_taken, mut groups) = (vec![false; self.gpus()], Vec::new());
        for first in 0..self.gpus() {
            let (mut group, mut frontier) = (Vec::new(), vec![first]);
            while let Some(gpu) = frontier.pop() {
                if !std::mem::replace(&mut is_taken[gpu], true) {
                    group.push(gpu);
                    frontier.extend(self.peers(gpu).filter(|&peer| !is_taken[peer]));
                }
            }
            group.sort_unstable();
            groups.extend((group.len() > 1).then_some(group));
        }
        groups
    }
}

/// Every two numbers below `count`, the lower first.
pub(crate) fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| (a, b)))
}

pub(crate) fn most(counts: &[u32]) -> u32 {
    counts.iter().copied().max().unwrap_or(0)
}
