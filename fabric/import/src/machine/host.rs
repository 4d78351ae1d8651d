//! The host that the GPUs are plugged into, as a system file has it.

use std::collections::BTreeSet;

use super::{Machine, Shape};
use crate::Error;
use crate::gpu::Home;
use crate::pcie::{Kind, Speed, Tree};
use crate::report::Notes;
use crate::survey::Survey;
use crate::text::count;

/// The model's limits for one host.
const MAX_GPUS: usize = 64;
const MAX_SOCKETS: usize = 8;
const MAX_SWITCHES: usize = 256;
const MAX_SWITCH_LEVELS: usize = 7;
const OLDEST_GENERATION: u32 = 3;
const MOST_LANES: u32 = 16;
const BY_MATRIX: &str = "`nvidia-smi topo -m` in the same file";

/// An entry of `host.tree`.
pub(crate) struct Slot {
    pub(crate) part: String,
    pub(crate) under: String,
    /// The host bridge, under a root complex.
    pub(crate) bridge: usize,
    /// If it is not that of the other links.
    pub(crate) speed: Option<Speed>,
}

/// Its NICs, as `[cluster]` has them.
pub(crate) struct Nics {
    pub(crate) count: usize,
    pub(crate) are_far: bool,
}

#[derive(Default)]
pub(crate) struct Host {
    /// Empty if the preset's host stands.
    pub(crate) slots: Vec<Slot>,
    pub(crate) sockets: usize,
    pub(crate) switches: usize,
    /// Of most links, if it is shown.
    pub(crate) speed: Option<Speed>,
    pub(crate) nics: Option<Nics>,
}

impl Host {
    pub(crate) fn new(
        survey: &Survey,
        machine: &Machine,
        notes: &mut Notes,
    ) -> Result<Self, Error> {
        // The preset's host is right for a CPU that is on the GPUs' own board.
        if machine.preset == "gb200-nvl72" {
            return Ok(Self::default());
        }
        let (gpus, speed) = (machine.gpus.len(), survey.speed().map(|it| modelled(it, notes)));
        let shown = survey.tree.as_ref().and_then(|tree| match obstacle(tree, survey, gpus) {
            Some(why) => {
                notes.warn(format!("Left out: the file's PCIe tree, which {why}"));
                None
            }
            None => Some(tree),
        });
        if let Some(tree) = shown {
            if survey.hides_pcie
                && machine.groups.first().is_some_and(|it| it.len() < gpus)
                && machine.faults.is_empty()
            {
                let what =
                    "GPUs share a PCIe switch or a host bridge only where the matrix shows it";
                notes.assume(what, "NCCL's topology XML in the same file");
            }
            return Ok(Self { nics: nics(tree, gpus, notes), ..Self::of(tree, speed, notes) });
        }
        let is_of_cards =
            matches!(machine.shape, Shape::List { .. }) && machine.gpu.home == Home::Card;
        if !is_of_cards && machine.gpus.iter().all(|&(_, links)| links > 0) {
            return Ok(Self { speed, ..Self::default() });
        }
        if gpus > MAX_GPUS {
            let problem =
                format!("has {gpus} GPUs that need PCIe, and a host has at most {MAX_GPUS}");
            return Err(Error::new(problem, "import one host, and set `cluster.nodes`"));
        }
        notes.assume("Each GPU has a host bridge of its own, on one socket", BY_MATRIX);
        let mut tree = Tree::default();
        let socket = tree.add(Kind::Socket, None);
        for gpu in 0..gpus {
            let root = tree.add(Kind::RootComplex, Some(socket));
            tree.add(Kind::Gpu(gpu), Some(root));
        }
        Ok(Self::of(&tree, speed, notes))
    }

    /// The parts that lead to a GPU, numbered in the order of their first GPUs.
    fn of(tree: &Tree, speed: Option<Speed>, notes: &mut Notes) -> Self {
        let mut host = Self { speed, ..Self::default() };
        // For each part, what those under it are under.
        let mut places = vec![None::<(String, usize)>; tree.parts.len()];
        let mut bridges = 0;
        for gpu in tree.gpus() {
            let way: Vec<usize> = [gpu].into_iter().chain(tree.above(gpu)).collect();
            for &index in way.iter().rev() {
                if places[index].is_some() {
                    continue;
                }
                let part = &tree.parts[index];
                let (under, bridge) =
                    part.parent.and_then(|it| places[it].clone()).unwrap_or_default();
                let name = match part.kind {
                    Kind::Socket => {
                        places[index] = Some((format!("rc{}", next(&mut host.sockets)), 0));
                        continue;
                    }
                    Kind::RootComplex => {
                        places[index] = Some((under, next(&mut bridges)));
                        continue;
                    }
                    Kind::Gpu(gpu) => format!("gpu{gpu}"),
                    Kind::Switch | Kind::Nic => format!("pcie{}", next(&mut host.switches)),
                };
                let own = part.speed.map(|it| modelled(it, notes));
                places[index] = Some((name.clone(), 0));
                host.slots.push(Slot {
                    part: name,
                    under,
                    bridge,
                    speed: own.filter(|_| own != speed),
                });
            }
        }
        host
    }
}

fn next(count: &mut usize) -> usize {
    std::mem::replace(count, *count + 1)
}

fn modelled(speed: Speed, notes: &mut Notes) -> Speed {
    if speed.generation < OLDEST_GENERATION {
        let shown = speed.generation;
        notes.warn(format!(
            "PCIe {shown} is taken for PCIe {OLDEST_GENERATION}, the oldest that is modelled"
        ));
    }
    let lanes = 1 << speed.lanes.min(MOST_LANES).ilog2();
    if lanes != speed.lanes {
        notes.warn(format!("PCIe links of {} lanes are taken to have {lanes}", speed.lanes));
    }
    Speed { generation: speed.generation.max(OLDEST_GENERATION), lanes }
}

/// Why `tree` cannot be the host of so many GPUs.
fn obstacle(tree: &Tree, survey: &Survey, gpus: usize) -> Option<String> {
    if survey.numbers.len() != gpus {
        return Some(format!("has {} of the {gpus} GPUs", survey.numbers.len()));
    }
    let used: BTreeSet<usize> = tree.gpus().into_iter().flat_map(|gpu| tree.above(gpu)).collect();
    let used = |kind| used.iter().filter(|&&it| tree.parts[it].kind == kind).count();
    let levels = tree.gpus().into_iter().map(|gpu| tree.above(gpu).count() - 2).max();
    [
        (gpus, MAX_GPUS, "GPUs"),
        (used(Kind::Socket), MAX_SOCKETS, "NUMA nodes"),
        (used(Kind::Switch), MAX_SWITCHES, "switches"),
        (levels.unwrap_or(0), MAX_SWITCH_LEVELS, "levels of switches"),
    ]
    .into_iter()
    .find(|(shown, most, _)| shown > most)
    .map(|(_, most, what)| format!("has more than the model's {most} {what}"))
}

/// A cluster's GPUs share their NICs evenly, and all are near or all far.
fn nics(tree: &Tree, gpus: usize, notes: &mut Notes) -> Option<Nics> {
    let all = (0..tree.parts.len()).filter(|&it| tree.parts[it].kind == Kind::Nic);
    let sockets: Vec<_> = all.map(|nic| tree.above(nic).last()).collect();
    let used = (1..=sockets.len().min(gpus)).rfind(|&nics| gpus.is_multiple_of(nics))?;
    let homes: Vec<_> = tree.gpus().into_iter().map(|gpu| tree.above(gpu).last()).collect();
    let far = homes.iter().filter(|home| !sockets.contains(home)).count();
    let are_far = 2 * far > gpus && homes.iter().any(|&home| home != homes[0]);
    if used < sockets.len() || far != if are_far { gpus } else { 0 } {
        let (shown, place) = (count(sockets.len(), "NIC"), if are_far { "far" } else { "near" });
        let what = format!(
            "In a cluster, a node uses {used} of its {shown}, {place} for every GPU; the file has {} with none on their socket",
            count(far, "GPU")
        );
        notes.assume(what, "`cluster.nics` and `cluster.nic`");
    }
    Some(Nics { count: used, are_far })
}
