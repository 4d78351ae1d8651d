//! The tree behind a matrix's PCIe words.
//!
//! An NV# hides its pair's word. Below the sockets, devices share a part only if some chain of words
//! says so. That fits every word if any tree does. Sockets are as few as SYS and the affinities allow.

use super::{Distance, Kind, Tree};
use crate::grid::pairs;
use crate::report::Notes;

/// What a matrix says of its devices: the GPUs, and then the NICs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Paths {
    pub(crate) names: Vec<String>,
    /// For each device that has a row, its words.
    pub(crate) rows: Vec<Vec<Option<Distance>>>,
    /// For each GPU, its NUMA node or else its CPUs.
    pub(crate) affinities: Vec<Option<String>>,
}

type Group = Vec<usize>;

impl Paths {
    fn word(&self, a: usize, b: usize) -> Option<Distance> {
        let in_row = |a: usize, b: usize| *self.rows.get(a)?.get(b)?;
        in_row(a.min(b), a.max(b)).or_else(|| in_row(a.max(b), a.min(b)))
    }

    fn has_words(&self) -> bool {
        self.rows.iter().flatten().any(Option::is_some)
    }

    /// Whether some pair of GPUs has no word, and is not known to be on two sockets.
    pub(crate) fn has_gaps(&self) -> bool {
        let affinity = |gpu: usize| self.affinities[gpu].as_ref();
        pairs(self.affinities.len()).any(|(a, b)| {
            self.word(a, b).is_none() && affinity(a).zip(affinity(b)).is_none_or(|(a, b)| a == b)
        })
    }

    /// The tree, unless the matrix says nothing of it.
    pub(crate) fn tree(&self, notes: &mut Notes) -> Option<Tree> {
        let mut affinities = self.affinities.iter().flatten();
        let has_sockets = affinities.next().is_some_and(|first| affinities.any(|it| it != first));
        if !self.has_words() && !has_sockets {
            return None;
        }
        let (gpus, devices) = (self.affinities.len(), self.names.len());
        let is_short = |(device, row): (usize, &Vec<_>)| {
            row.len() < if device < gpus { devices } else { gpus + 1 }
        };
        if self.rows.iter().enumerate().any(is_short) {
            let what = "The NICs' cells that the matrix leaves out would change nothing";
            notes.assume(what, "the whole of `nvidia-smi topo -m`");
        }
        // For each device, what it hangs on.
        let (mut tree, mut parents) = (Tree::default(), vec![0; self.names.len()]);
        for devices in self.sockets() {
            let socket = tree.add(Kind::Socket, None);
            for devices in self.within(&devices, Distance::Phb) {
                let root = tree.add(Kind::RootComplex, Some(socket));
                for devices in self.within(&devices, Distance::Pxb) {
                    let is_alone = devices.len() == 1;
                    let top = if is_alone { root } else { tree.add(Kind::Switch, Some(root)) };
                    let groups = self.within(&devices, Distance::Pix);
                    for devices in &groups {
                        let is_all = groups.len() == 1;
                        let own = if is_all { top } else { tree.add(Kind::Switch, Some(top)) };
                        devices.iter().for_each(|&device| parents[device] = own);
                    }
                }
            }
        }
        let first = tree.parts.len();
        for (device, parent) in parents.into_iter().enumerate() {
            let kind = if device < gpus { Kind::Gpu(device) } else { Kind::Nic };
            tree.add(kind, Some(parent));
        }
        let misfit = pairs(self.names.len()).find_map(|(a, b)| {
            let (shown, built) = (self.word(a, b)?, tree.distance(first + a, first + b));
            (shown != built).then(|| (&self.names[a], &self.names[b], shown, built))
        });
        if let Some((a, b, shown, built)) = misfit {
            notes.warn(format!(
                "No PCIe tree gives every cell: {a} and {b} are {shown} in the matrix, and {built} here"
            ));
        }
        Some(tree)
    }

    /// The groups of `devices` that words up to `limit` join, each in order.
    fn within(&self, devices: &[usize], limit: Distance) -> Vec<Group> {
        let (mut rest, mut groups) = (devices.to_vec(), Vec::new());
        while !rest.is_empty() {
            let (mut group, mut done) = (vec![rest.remove(0)], 0);
            while let Some(&member) = group.get(done) {
                let is_near = |it: &mut usize| self.word(member, *it).is_some_and(|it| it <= limit);
                group.extend(rest.extract_if(.., is_near));
                done += 1;
            }
            group.sort_unstable();
            groups.push(group);
        }
        groups
    }

    fn sockets(&self) -> Vec<Group> {
        let affinity =
            |group: &Group| group.iter().find_map(|&it| self.affinities.get(it)?.as_ref());
        let mut sockets: Vec<Group> = Vec::new();
        for group in self.within(&Vec::from_iter(0..self.names.len()), Distance::Node) {
            let fits = |socket: &&mut Group| {
                affinity(socket).zip(affinity(&group)).is_none_or(|(a, b)| a == b)
                    && socket.iter().all(|&a| group.iter().all(|&b| self.word(a, b).is_none()))
            };
            match sockets.iter_mut().find(fits) {
                Some(socket) => socket.extend(group),
                None => sockets.push(group),
            }
        }
        sockets.iter_mut().for_each(|socket| socket.sort_unstable());
        sockets
    }
}
