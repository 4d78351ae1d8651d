//! The machine that a survey describes: its wiring as it was built, and what of it is down.

mod cabled;
mod direct;
mod host;
mod rates;
mod switched;
mod unlinked;
mod wiring;

pub(crate) use self::host::{Host, Slot};
use crate::dump::status::Device;
use crate::gpu::{Gpu, Home};
use crate::grid::{Grid, most};
use crate::identity::{Evidence, Identity};
use crate::report::Notes;
use crate::survey::{Layout, Survey, disagreement};
use crate::text::{count, gpus, ranges};
use crate::{Error, MAX_GPUS, Options, Reading, System, Wiring};

/// A system file's `[topology]`. `planes` are a GPU's links to each switch of its node.
pub(crate) enum Shape {
    OneLevel { planes: Vec<u32> },
    Trunked { planes: Vec<u32>, per_node: usize, trunks: u32 },
    TwoLevel { planes: Vec<u32>, per_node: usize, taper: u32 },
    Mesh { links: u32 },
    List { cables: Vec<(String, String, u32)> },
    Unlinked,
}

/// A link, a GPU or a switch that is down from the start.
pub(crate) struct Fault {
    pub(crate) target: String,
    pub(crate) why: String,
}

pub(crate) struct Machine {
    pub(crate) gpu: Gpu,
    pub(crate) preset: &'static str,
    pub(crate) shape: Shape,
    /// For each of its GPUs, its place among the [`Parts`], and the links that it is built with.
    gpus: Vec<(usize, u32)>,
    switches: usize,
    /// The ports that its widest switch needs.
    pub(crate) ports: u32,
    pub(crate) faults: Vec<Fault>,
    groups: Vec<Vec<usize>>,
    all_reduce_gpus: Vec<usize>,
    pub(crate) rates: rates::Rates,
}

/// A GPU of the machine, and what the dumps show of it.
#[derive(Clone, Copy)]
struct Part<'a> {
    /// Its number in the dump, and its live links, unless it is only assumed.
    number: Option<u16>,
    live: Option<u32>,
    status: Option<&'a Device>,
}

type Parts<'a> = [Part<'a>];

impl Machine {
    pub(crate) fn summary(&self, host: &Host) -> System {
        let narrow = |gpus: &Vec<usize>| gpus.iter().map(|&gpu| gpu as u16).collect();
        System {
            preset: self.preset,
            gpu: self.gpu.name,
            gpus: self.gpus.len(),
            wiring: match self.shape {
                Shape::Unlinked => Wiring::Pcie,
                _ if self.switches > 0 => Wiring::Switched,
                _ => Wiring::Direct,
            },
            switches: self.switches,
            sockets: (host.sockets > 0).then_some(host.sockets),
            pcie_switches: (host.sockets > 0).then_some(host.switches),
            faults: self.faults.iter().map(|fault| fault.target.clone()).collect(),
            groups: self.groups.iter().map(narrow).collect(),
            all_reduce_gpus: narrow(&self.all_reduce_gpus),
        }
    }
}

pub(crate) fn build(
    survey: &Survey,
    identity: &Identity,
    options: &Options,
    notes: &mut Notes,
) -> Result<(Reading, Machine), Error> {
    let mut reading = Reading {
        formats: survey.formats.clone(),
        gpus: survey.numbers.len(),
        numbers: survey.numbers.clone(),
        links: survey.layout.links(),
        link_mbs: survey.rate(),
        wiring: None,
        switches: None,
    };
    // A module always has links, so a status without any shows a fault.
    let is_module = identity.known.is_some_and(|gpu| gpu.home != Home::Card);
    let is_dead_module = is_module && matches!(survey.layout, Layout::Counts(_));
    if most(&reading.links) == 0 && !is_dead_module {
        check_status(survey, &reading)?;
        let machine = unlinked::machine(survey, identity, &reading, options, notes)?;
        return Ok((reading, machine));
    }
    let asked = wiring::asked(options)?;
    reading.wiring = wiring::shown(survey, identity, asked, notes)?;
    let grid = match &survey.layout {
        Layout::Matrix(grid) | Layout::Cabled { direct: grid, .. } => Some(grid),
        Layout::Hidden(_) | Layout::Counts(_) => None,
    };
    let direct = grid.filter(|_| reading.wiring == Some(Wiring::Direct));
    if let Some(grid) = direct {
        reading.links = grid.sums();
    }
    check_status(survey, &reading)?;
    let mut parts = shown_parts(survey, &reading, direct.is_some());
    let largest_group = |grid: &Grid| grid.groups().iter().map(Vec::len).max().unwrap_or(0);
    let evidence = Evidence {
        wiring: reading.wiring.or(asked),
        links: parts.iter().filter_map(|part| part.live).max().unwrap_or(0),
        widest: direct.map_or(0, |grid| most(&grid.peaks())),
        gpus: direct.map_or(options.gpus.map_or(reading.gpus, usize::from), largest_group),
    };
    let gpu = identity.settle(evidence, notes)?;
    let lists_all = |status: &Device| status.links.len() as u32 >= gpu.links;
    if !survey.status.values().any(lists_all) {
        identity.check_flag(evidence)?;
    }
    let size = size(survey, &parts, gpu, (options.gpus, asked), notes)?;
    parts.resize(size, Part { number: None, live: None, status: None });
    let wiring = evidence.wiring.unwrap_or_else(|| wiring::usual(gpu, size, notes));
    if wiring == Wiring::Switched && options.gpus.is_none() {
        let whole = if gpu.home == Home::Rack { 72 } else { 8 };
        if size < whole && size == reading.gpus {
            let what = format!("Only these {size} GPUs matter, of the {whole} in such a machine");
            notes.assume(what, "--gpus");
        }
    }

    let mut machine = match (&survey.layout, wiring, direct) {
        (_, _, Some(grid)) => direct::shown(grid, &parts, gpu, notes)?,
        (_, Wiring::Direct, None) => direct::assumed(&parts, gpu, notes)?,
        (Layout::Cabled { direct, switches }, ..) => {
            reading.switches = switches.first().map(Vec::len);
            cabled::shown(direct, switches, &parts, gpu, options.switches, notes)?
        }
        _ => {
            let islands = grid.map(Grid::groups).unwrap_or_default();
            switched::counted(&islands, &parts, gpu, options.switches, notes)?
        }
    };
    machine.rates = rates::Rates::new(&machine, &parts, reading.link_mbs, notes);
    if machine.faults.is_empty() {
        machine.all_reduce_gpus = (0..machine.gpus.len()).collect();
    }
    describe(&machine, &parts, notes);
    Ok((reading, machine))
}

/// A status may show more links than lead to the other GPUs of a dump, but never fewer.
fn check_status(survey: &Survey, reading: &Reading) -> Result<(), Error> {
    for (number, &links) in reading.numbers.iter().zip(&reading.links) {
        let active = survey.status.get(number).map_or(links, Device::live);
        if active < links || active > 0 && reading.gpus > 1 && most(&reading.links) == 0 {
            let active = count(active as usize, "active link");
            let problem = format!("GPU {number} has {active} in the status, and {links} elsewhere");
            return Err(disagreement(problem));
        }
    }
    Ok(())
}

/// The GPUs that the dump shows. Those of a partial status keep their numbers.
fn shown_parts<'a>(survey: &'a Survey, reading: &Reading, is_direct: bool) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    for (&number, &links) in reading.numbers.iter().zip(&reading.links) {
        if survey.is_partial {
            parts.resize(number.into(), Part { number: None, live: None, status: None });
        }
        let status = survey.status.get(&number);
        // A matrix hides the links that the best GPU has beyond the second best.
        let live = status.filter(|_| !is_direct && links > 0).map_or(links, Device::live);
        parts.push(Part { number: Some(number), live: Some(live), status });
    }
    parts
}

/// How many GPUs the machine has.
fn size(
    survey: &Survey,
    parts: &Parts<'_>,
    gpu: Gpu,
    (asked, wiring): (Option<u16>, Option<Wiring>),
    notes: &mut Notes,
) -> Result<usize, Error> {
    let fewest = parts.len().max(2);
    if let Some(asked) = asked.map(usize::from) {
        if (fewest..=MAX_GPUS).contains(&asked) {
            return Ok(asked);
        }
        let problem = format!("--gpus {asked} does not fit the file's {}", gpus(&survey.numbers));
        let remedy = format!("give from {fewest} to {MAX_GPUS}; a run's -g chooses among them");
        return Err(Error::new(problem, remedy));
    }
    let usual = match gpu.home {
        Home::Card => 2,
        Home::Quad | Home::Rack => 4,
        Home::QuadOrBoard if wiring == Some(Wiring::Direct) => 4,
        Home::Cube | Home::Board | Home::QuadOrBoard => 8,
    };
    if survey.is_partial || parts.len() == 1 {
        let size = parts.len().next_multiple_of(usual);
        let shown = gpus(&survey.numbers);
        let what =
            format!("The machine has {size} GPUs, and all but the file's {shown} are healthy");
        notes.assume(what, "--gpus");
        return Ok(size);
    }
    Ok(parts.len())
}

/// Warns of what a run will meet.
fn describe(machine: &Machine, parts: &Parts<'_>, notes: &mut Notes) {
    let numbers = machine.gpus.iter().map(|&(place, _)| parts[place].number);
    if (0..).zip(numbers.clone()).any(|(own, number)| number.is_some_and(|it| it != own)) {
        let numbers: Vec<u16> = numbers.flatten().collect();
        let (theirs, last) = (gpus(&numbers), numbers.len() - 1);
        notes.warn(format!("The file's {theirs} are gpu0 to gpu{last} here"));
    }
    if machine.faults.is_empty() {
        return;
    }
    const NAMED: usize = 8;
    let targets: Vec<_> = machine.faults.iter().take(NAMED).map(|it| &*it.target).collect();
    let more = match machine.faults.len().saturating_sub(NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    notes.warn(format!("Down from the start: {}{more}", targets.join(", ")));
    let joined: usize = machine.groups.iter().map(Vec::len).sum();
    if machine.groups.is_empty() {
        notes.warn("No two GPUs have a live NVLink path");
    } else if joined < machine.gpus.len() || machine.groups.len() > 1 {
        let groups: Vec<_> =
            machine.summary(&Host::default()).groups.iter().map(|it| ranges(it)).collect();
        notes.warn(format!(
            "Live NVLinks join only GPUs ({}). PCIe does not stand in for links that are down",
            groups.join(") ("),
        ));
    }
}
