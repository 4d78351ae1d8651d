//! The PCIe side of `nvidia-smi topo -m`: the words of its cells, the NICs' columns and rows, and
//! the affinities. What is missing or unreadable beyond the GPUs' own columns is left unknown.

use super::digits;
use crate::pcie::{Distance, Paths};

/// Later columns are passed over.
const MAX_NICS: usize = 56;

pub(super) struct Reader {
    paths: Paths,
    /// The NICs' columns, as the header names them.
    nics: Vec<String>,
    /// The columns after those: `CPU Affinity`, `NUMA Affinity` and `GPU NUMA ID`, as far as they go.
    affinities: usize,
}

impl Reader {
    /// `rest` is the header after the GPUs' columns.
    pub(super) fn new(numbers: &[u16], rest: &[&str]) -> Self {
        let names = rest.iter().take_while(|word| !["CPU", "NUMA"].contains(word));
        let nics: Vec<String> = names.take(MAX_NICS).map(|&name| name.to_owned()).collect();
        let is_last = |word: &&&str| word.starts_with("Affinity") || word.starts_with("ID");
        let gpus = numbers.iter().map(|number| format!("GPU{number}"));
        let paths = Paths {
            names: gpus.chain((0..nics.len()).map(|nic| format!("NIC{nic}"))).collect(),
            rows: vec![Vec::new(); numbers.len() + nics.len()],
            affinities: vec![None; numbers.len()],
        };
        Self { paths, nics, affinities: rest.iter().filter(is_last).count() }
    }

    /// The row of the GPU in column `own`, after its label.
    pub(super) fn gpu(&mut self, own: usize, words: &[&str]) {
        let (cells, rest) = words.split_at(self.paths.names.len().min(words.len()));
        self.paths.rows[own] = cells.iter().map(|word| Distance::parse(word)).collect();
        // A GPU none of whose CPUs the job may use has an empty `CPU Affinity`.
        let (cpus, numa) = match rest {
            [numa, ..] if rest.len() + 1 == self.affinities => (None, Some(numa)),
            _ => (rest.first(), rest.get(1).filter(|_| self.affinities > 1)),
        };
        let is_list = |word: &&&str| word.split([',', '-']).all(|it| digits(it).is_some());
        let numa = numa.filter(|word| digits(word).is_some()).map(|it| format!("NUMA {it}"));
        let cpus = cpus.filter(is_list).filter(|_| self.affinities > 0).map(|&it| it.to_owned());
        self.paths.affinities[own] = numa.or(cpus);
    }

    /// A line without a GPU's label, which may be a NIC's row.
    pub(super) fn other(&mut self, words: &[&str]) {
        let (gpus, devices) = (self.paths.affinities.len(), self.paths.names.len());
        let Some(first) = words.iter().position(|word| Distance::parse(word).is_some()) else {
            return;
        };
        let label = first.checked_sub(1).map(|at| words[at]);
        if let Some(nic) = self.nics.iter().position(|name| Some(name.as_str()) == label)
            && self.paths.rows[gpus + nic].is_empty()
        {
            let cells = words[first..].iter().take(devices);
            self.paths.rows[gpus + nic] = cells.map(|word| Distance::parse(word)).collect();
        }
    }

    /// A column without a word, such as stray text after the header, is no NIC.
    pub(super) fn finish(mut self) -> Paths {
        let Paths { names, rows, affinities } = &mut self.paths;
        let has_word =
            |column: &usize| rows.iter().any(|row| row.get(*column).is_some_and(Option::is_some));
        let devices =
            (affinities.len()..names.len()).take_while(has_word).count() + affinities.len();
        names.truncate(devices);
        rows.truncate(devices);
        self.paths
    }
}
