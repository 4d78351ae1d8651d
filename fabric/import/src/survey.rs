//! What the dumps of one paste say together about one machine.

use std::collections::{BTreeMap, BTreeSet};

use crate::dump::status::{Device, Status};
use crate::dump::xml::{System, Target, Xml, is_hidden};
use crate::dump::{Dumps, Found};
use crate::grid::{Grid, pairs};
use crate::pcie::{Kind, Paths, Speed, Tree};
use crate::report::Notes;
use crate::text::{count, gpus, quoted};
use crate::{Error, Format};

/// The most that any of the dumps shows of where links lead.
pub(crate) enum Layout {
    /// A matrix, whose pairs may have links of their own or share those to switches.
    Matrix(Grid),
    /// The links between GPUs, and each GPU's links to each switch.
    Cabled { direct: Grid, switches: Vec<Vec<u32>> },
    /// Each GPU's links, which lead to switches that cannot be told apart.
    Hidden(Vec<u32>),
    /// Each GPU's links, and nothing of where they lead.
    Counts(Vec<u32>),
}

impl Layout {
    /// Each GPU's links, as far as that is plain before the wiring is known. Only a 0 is certain.
    pub(crate) fn links(&self) -> Vec<u32> {
        match self {
            Self::Matrix(grid) => grid.peaks(),
            Self::Cabled { direct, switches } => {
                let sums = direct.sums().into_iter().zip(switches);
                sums.map(|(direct, switches)| direct + switches.iter().sum::<u32>()).collect()
            }
            Self::Hidden(counts) | Self::Counts(counts) => counts.clone(),
        }
    }

    /// Refuses a matrix that the XML's layout would not give.
    fn check(&self, matrix: &Grid, numbers: &[u16]) -> Result<(), Error> {
        let links = self.links();
        for (a, b) in pairs(numbers.len()) {
            let wanted = match self {
                Self::Cabled { direct, switches }
                    if switches[a].is_empty() || direct.get(a, b) > 0 =>
                {
                    direct.get(a, b).into()
                }
                _ => links[a].min(links[b]),
            };
            let (shown, a, b) = (matrix.get(a, b), numbers[a], numbers[b]);
            if u32::from(shown) != wanted {
                let shown = count(shown.into(), "link");
                let problem =
                    format!("GPUs {a} and {b} have {shown} in the matrix, and {wanted} in the XML");
                return Err(disagreement(problem));
            }
        }
        Ok(())
    }
}

pub(crate) struct Survey {
    pub(crate) formats: Vec<Format>,
    /// The dump's numbers for the GPUs of the layout.
    pub(crate) numbers: Vec<u16>,
    pub(crate) layout: Layout,
    /// Whether it is the status of only some GPUs, as `-i` gives it.
    pub(crate) is_partial: bool,
    pub(crate) status: Status,
    /// Names from elsewhere than the status.
    pub(crate) list: Status,
    pub(crate) xml: Xml,
    /// Over the GPUs of the layout.
    pub(crate) tree: Option<Tree>,
    /// Whether that is from a matrix whose NV# cells hide a part of it.
    pub(crate) hides_pcie: bool,
}

/// The chosen dump of one format, or the only one but for repeats.
fn choose<T: PartialEq>(
    dumps: Vec<Found<T>>,
    format: Format,
    chosen: Option<usize>,
) -> Result<Option<T>, Error> {
    if chosen.is_none()
        && let Some(other) = dumps.iter().find(|it| it.dump != dumps[0].dump)
    {
        let (all, first) = (dumps.len(), dumps[0].line);
        let problem = format!(
            "there are {all} dumps of {format}, and this differs from that on line {first}"
        );
        return Err(Error::at(other.line, problem, format!("choose one with --dump 1 to {all}")));
    }
    Ok(dumps.into_iter().nth(chosen.map_or(0, |it| it - 1)).map(|found| found.dump))
}

pub(crate) fn disagreement(problem: String) -> Error {
    Error::new(format!("the dumps disagree: {problem}"), "paste those of one machine, or only one")
}

impl Survey {
    pub(crate) fn new(
        dumps: Dumps,
        chosen: Option<usize>,
        notes: &mut Notes,
    ) -> Result<Self, Error> {
        let most = dumps.matrices.len().max(dumps.statuses.len()).max(dumps.xmls.len());
        if let Some(chosen) = chosen.filter(|it| !(1..=most).contains(it)) {
            let remedy = format!("give --dump a number from 1 to {most}");
            return Err(Error::new(format!("has no dump {chosen}"), remedy));
        }
        if dumps.has_mig {
            notes
                .warn("MIG devices are listed. They cannot use NVLink, so whole GPUs are modelled");
        }
        let matrix = choose(dumps.matrices, Format::Topo, chosen)?;
        let status = choose(dumps.statuses, Format::NvlinkStatus, chosen)?.unwrap_or_default();
        let System { gpus: xml, tree } =
            choose(dumps.xmls, Format::NcclXml, chosen)?.unwrap_or_default();
        let list = dumps.lists.into_iter().nth(chosen.map_or(0, |it| it - 1));
        let formats = [
            matrix.is_some().then_some(Format::Topo),
            (!status.is_empty()).then_some(Format::NvlinkStatus),
            (!xml.is_empty()).then_some(Format::NcclXml),
        ];
        let in_xml: Vec<u16> = xml.iter().map(|device| device.number).collect();
        // Only a matrix tells PHB from NODE, but only the XML shows what NV# hides.
        let paths = matrix.as_ref().map(|matrix| &matrix.paths);
        let paths = paths.filter(|paths| tree.is_none() || !paths.has_gaps());
        let hides_pcie = paths.is_some_and(Paths::has_gaps);
        let tree = match paths {
            Some(paths) => paths.tree(notes).map(|it| it.with_speeds_of(tree)),
            None => tree,
        };
        let mut is_partial = false;
        let (numbers, layout) = match matrix {
            Some(matrix) if !xml.is_empty() && matrix.numbers.len() != xml.len() => {
                let (a, b) = (count(matrix.numbers.len(), "GPU"), xml.len());
                return Err(disagreement(format!("the matrix has {a}, and the XML has {b}")));
            }
            Some(matrix) if xml.is_empty() || points_at_itself(&xml) => {
                (matrix.numbers, Layout::Matrix(matrix.links))
            }
            matrix if !xml.is_empty() => {
                let layout = xml_layout(&xml, notes);
                matrix.map_or(Ok(()), |matrix| layout.check(&matrix.links, &in_xml))?;
                (in_xml, layout)
            }
            _ => {
                let last = status.keys().next_back().map_or(0, |&last| usize::from(last));
                is_partial = last == 0 || last >= status.len();
                let (numbers, counts) = status_layout(&status, is_partial, notes);
                (numbers, Layout::Counts(counts))
            }
        };
        let is_stranger = |number: &&u16| numbers.binary_search(number).is_err();
        let linked = status.iter().filter(|(_, device)| device.live() > 0);
        if let Some(number) = linked.map(|(number, _)| number).find(is_stranger) {
            return Err(disagreement(format!("only the status has a GPU {number}")));
        }
        Ok(Self {
            formats: formats.into_iter().flatten().collect(),
            numbers,
            layout,
            is_partial,
            status,
            list: list.map(|found| found.dump).unwrap_or_default(),
            xml,
            tree,
            hides_pcie,
        })
    }

    /// The speed that most GPUs' PCIe links have.
    pub(crate) fn speed(&self) -> Option<Speed> {
        let mut gpus = BTreeMap::<Speed, usize>::new();
        let parts = self.tree.iter().flat_map(|tree| &tree.parts);
        let speeds = parts.filter(|it| matches!(it.kind, Kind::Gpu(_))).filter_map(|it| it.speed);
        speeds.for_each(|speed| *gpus.entry(speed).or_default() += 1);
        gpus.into_iter().max_by_key(|&(_, gpus)| gpus).map(|(speed, _)| speed)
    }

    /// The rate that most active links have, in MB/s.
    pub(crate) fn rate(&self) -> Option<u32> {
        let mut links = BTreeMap::<u32, usize>::new();
        let rates = self.status.values().flat_map(Device::active).filter_map(|(_, rate)| rate);
        rates.for_each(|rate| *links.entry(rate).or_default() += 1);
        links.into_iter().max_by_key(|&(_, links)| links).map(|(rate, _)| rate)
    }
}

/// Leaves out a card without links among other models, such as one that drives a display.
fn status_layout(status: &Status, is_partial: bool, notes: &mut Notes) -> (Vec<u16>, Vec<u32>) {
    let linked: BTreeSet<&str> =
        status.values().filter(|it| it.live() > 0).map(|it| it.name.as_str()).collect();
    let (kept, others): (Vec<_>, Vec<_>) = status.iter().partition(|(_, device)| {
        is_partial || linked.is_empty() || linked.contains(device.name.as_str())
    });
    if let Some((_, first)) = others.first() {
        let numbers: Vec<u16> = others.iter().map(|&(&number, _)| number).collect();
        let (which, name) = (gpus(&numbers), quoted(&first.name));
        notes.warn(format!("Left out, as another model without NVLink: {which}, {name}"));
    }
    kept.into_iter().map(|(&number, device)| (number, device.live())).unzip()
}

fn points_at_itself(xml: &Xml) -> bool {
    xml.iter().enumerate().any(|(index, device)| device.links.contains_key(&Target::Gpu(index)))
}

fn xml_layout(xml: &Xml, notes: &mut Notes) -> Layout {
    let links = |gpu: usize, target: &Target| xml[gpu].links.get(target).copied().unwrap_or(0);
    let outside = xml.iter().filter(|device| device.links.contains_key(&Target::Outside));
    let outside: Vec<u16> = outside.map(|device| device.number).collect();
    if !outside.is_empty() {
        let which = gpus(&outside);
        notes.warn(format!(
            "Left out: links of {which} to a CPU, or to a GPU that is not in the file"
        ));
    }
    let totals = |gpu: usize| xml[gpu].links.values().sum::<u32>() - links(gpu, &Target::Outside);
    let totals = (0..xml.len()).map(totals).collect();
    if points_at_itself(xml) {
        notes.warn(
            "The XML's links point at their own GPU, as in some hand-written files, \
             so it does not show which GPUs are joined",
        );
        return Layout::Counts(totals);
    }
    // A link that only one end reports cannot be relied on.
    let between = |a, b| links(a, &Target::Gpu(b)).min(links(b, &Target::Gpu(a)));
    let is_uneven = |&gpu: &usize| {
        xml[gpu].links.iter().any(|(target, &count)| match *target {
            Target::Gpu(peer) => count > between(gpu, peer),
            Target::Switch(_) | Target::Outside => false,
        })
    };
    let uneven: Vec<u16> = (0..xml.len()).filter(is_uneven).map(|gpu| xml[gpu].number).collect();
    if !uneven.is_empty() {
        let which = gpus(&uneven);
        notes.warn(format!("Left out: links of {which} that the GPU at their other end lacks"));
    }
    let targets = || xml.iter().flat_map(|device| device.links.keys());
    let switches: BTreeSet<&Target> =
        targets().filter(|it| matches!(it, Target::Switch(_))).collect();
    let has_direct = targets().any(|it| matches!(it, Target::Gpu(_)));
    let is_unseen = |it: &&Target| matches!(it, Target::Switch(address) if is_hidden(address));
    // No GPU reaches half of the switches or fewer, unless the machine has several boards, and the
    // XML does not show the links between those.
    let widest = xml.iter().map(|device| device.links.len()).max().unwrap_or(0);
    let has_boards = switches.len() >= 2 * widest.max(1);
    if has_boards || !has_direct && switches.iter().any(is_unseen) {
        return Layout::Hidden(totals);
    }
    let row = |gpu| switches.iter().map(|switch| links(gpu, switch)).collect();
    Layout::Cabled {
        direct: Grid::new(xml.len(), |a, b| between(a, b) as u8),
        switches: (0..xml.len()).map(row).collect(),
    }
}
