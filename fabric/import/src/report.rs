//! What an import found, assumed and made.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::text::{count, gpus};

/// A system file, and how it was arrived at.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Import {
    /// What the dump shows.
    pub reading: Reading,
    /// The machine that the file describes.
    pub system: System,
    /// What the dump could not say.
    pub assumptions: Vec<Assumption>,
    /// What is broken, or was left out.
    pub warnings: Vec<String>,
    /// The system file, whose first comment gives all of the above.
    pub file: String,
}

/// A kind of dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// `nvidia-smi topo -m`.
    Topo,
    /// `nvidia-smi nvlink -s`.
    NvlinkStatus,
    /// NCCL's topology XML.
    NcclXml,
}

/// What a GPU's links lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Wiring {
    /// NVSwitches.
    Switched,
    /// Other GPUs.
    Direct,
    /// It has no NVLink. Only a [`System`] is described so.
    Pcie,
}

/// What a dump shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The dumps that were used.
    pub formats: Vec<Format>,
    /// How many GPUs.
    pub gpus: usize,
    /// Their numbers in the dump.
    pub numbers: Vec<u16>,
    /// The live links of each.
    pub links: Vec<u32>,
    /// Most links' raw rate in one direction, if it is shown.
    pub link_mbs: Option<u32>,
    /// None if the dump does not show where links lead, or there are none.
    pub wiring: Option<Wiring>,
    /// How many switches, if they are shown.
    pub switches: Option<usize>,
}

/// The machine in a system file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct System {
    /// The preset that it builds on.
    pub preset: &'static str,
    /// The model, as `--gpu` names it.
    pub gpu: &'static str,
    /// How many GPUs.
    pub gpus: usize,
    /// What their links lead to.
    pub wiring: Wiring,
    /// How many switches.
    pub switches: usize,
    /// Its host's NUMA nodes with GPUs on them. None if the host is the preset's.
    pub sockets: Option<usize>,
    /// The PCIe switches above its GPUs, likewise.
    pub pcie_switches: Option<usize>,
    /// The targets of its faults, which are down from the start.
    pub faults: Vec<String>,
    /// The sets of GPUs that live links join.
    pub groups: Vec<Vec<u16>>,
    /// GPUs that can run an all-reduce together, if any can.
    pub all_reduce_gpus: Vec<u16>,
}

/// Something that the dump does not say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Assumption {
    /// What was assumed.
    pub what: String,
    /// The flag, dump or key that settles it.
    pub settled_by: &'static str,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) warnings: Vec<String>,
}

impl Notes {
    pub(crate) fn assume(&mut self, what: impl Into<String>, settled_by: &'static str) {
        self.assumptions.push(Assumption { what: what.into(), settled_by });
    }

    pub(crate) fn warn(&mut self, what: impl Into<String>) {
        let what = what.into();
        if !self.warnings.contains(&what) {
            self.warnings.push(what);
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Topo => "`nvidia-smi topo -m`",
            Self::NvlinkStatus => "`nvidia-smi nvlink -s`",
            Self::NcclXml => "NCCL's topology XML",
        })
    }
}

impl fmt::Display for Wiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Switched => "switched",
            Self::Direct => "direct",
            Self::Pcie => "pcie",
        })
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. Settle it with {}.", self.what, self.settled_by)
    }
}

/// Such as `8 GPUs; 18 links each, but 17 on GPU 3; switched`.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", count(self.gpus, "GPU"))?;
        if self.numbers.last().is_some_and(|&last| usize::from(last) >= self.gpus) {
            write!(f, " (numbered {})", crate::text::ranges(&self.numbers))?;
        }
        let mut by_links = BTreeMap::<u32, Vec<u16>>::new();
        for (&links, &number) in self.links.iter().zip(&self.numbers) {
            by_links.entry(links).or_default().push(number);
        }
        let most = by_links.pop_last().map_or(0, |(links, _)| links);
        if most == 0 {
            return write!(f, "; 0 active links");
        }
        let each = if self.gpus > 1 { " each" } else { "" };
        write!(f, "; {}{each}", count(most as usize, "link"))?;
        if let Some(rate) = self.link_mbs {
            write!(f, " at {} GB/s", f64::from(rate) / 1e3)?;
        }
        for (place, (links, numbers)) in by_links.iter().rev().enumerate() {
            let joint = if place == 0 { ", but" } else { " and" };
            write!(f, "{joint} {links} on {}", gpus(numbers))?;
        }
        match (self.wiring, self.switches) {
            (Some(wiring), Some(switches)) => {
                write!(f, "; {wiring}, {}", count(switches, "switch"))
            }
            (Some(wiring), None) => write!(f, "; {wiring}"),
            (None, _) => write!(f, "; the file does not say where they lead"),
        }
    }
}
