//! A machine's PCIe side: the tree from its sockets down to its GPUs and NICs.

mod inference;

use std::collections::BTreeMap;
use std::fmt;

pub(crate) use self::inference::Paths;

/// How far apart two devices are, in `nvidia-smi`'s words, the nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    Pix,
    Pxb,
    Phb,
    Node,
    Sys,
}

impl Distance {
    /// Old drivers print SOC for SYS.
    const WORDS: [(&str, Self); 6] = [
        ("PIX", Self::Pix),
        ("PXB", Self::Pxb),
        ("PHB", Self::Phb),
        ("NODE", Self::Node),
        ("SYS", Self::Sys),
        ("SOC", Self::Sys),
    ];

    pub(crate) fn parse(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|it| it.0.eq_ignore_ascii_case(word)).map(|it| it.1)
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::WORDS[*self as usize].0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A NUMA node.
    Socket,
    RootComplex,
    Switch,
    /// By its place in the dump.
    Gpu(usize),
    Nic,
}

impl Kind {
    pub(crate) fn forwards(self) -> bool {
        !matches!(self, Self::Gpu(_) | Self::Nic)
    }
}

/// Of a PCIe link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Speed {
    pub(crate) generation: u32,
    pub(crate) lanes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) kind: Kind,
    /// What it hangs on. A socket has none.
    pub(crate) parent: Option<usize>,
    /// Of its link to there, if that is shown.
    pub(crate) speed: Option<Speed>,
}

/// Each part comes after its parent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree {
    pub(crate) parts: Vec<Part>,
}

impl Tree {
    pub(crate) fn add(&mut self, kind: Kind, parent: Option<usize>) -> usize {
        self.parts.push(Part { kind, parent, speed: None });
        self.parts.len() - 1
    }

    /// Gives its GPUs the speeds that they have in `other`.
    pub(crate) fn with_speeds_of(mut self, other: Option<Self>) -> Self {
        let others = other.iter().flat_map(|other| &other.parts);
        let speeds: BTreeMap<_, _> = others.map(|part| (part.kind, part.speed)).collect();
        for part in self.parts.iter_mut().filter(|part| matches!(part.kind, Kind::Gpu(_))) {
            part.speed = speeds.get(&part.kind).copied().flatten();
        }
        self
    }

    /// The parts that are GPUs, in the dump's order.
    pub(crate) fn gpus(&self) -> Vec<usize> {
        let kind = |part: &usize| self.parts[*part].kind;
        let mut gpus: Vec<usize> =
            (0..self.parts.len()).filter(|it| matches!(kind(it), Kind::Gpu(_))).collect();
        gpus.sort_by_key(kind);
        gpus
    }

    /// What lies above a part, the nearest first.
    pub(crate) fn above(&self, part: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parts[part].parent, |&it| self.parts[it].parent)
    }

    fn distance(&self, a: usize, b: usize) -> Distance {
        let shared = self.above(a).find(|&it| self.above(b).any(|other| other == it));
        match shared.map(|it| self.parts[it].kind) {
            None => Distance::Sys,
            Some(Kind::Socket) => Distance::Node,
            Some(Kind::RootComplex) => Distance::Phb,
            Some(_) if self.parts[a].parent == self.parts[b].parent => Distance::Pix,
            Some(_) => Distance::Pxb,
        }
    }
}
