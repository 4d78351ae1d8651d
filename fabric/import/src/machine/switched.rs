//! Machines with switches. A GPU's links are numbered switch by switch.

use std::cmp::Reverse;

use super::{Fault, Machine, Part, Parts, Shape};
use crate::Error;
use crate::dump::status::Device;
use crate::gpu::{AMPERE, BLACKWELL, Gpu, HOPPER, RACK_PLANES, VOLTA};
use crate::grid::most;
use crate::report::Notes;
use crate::text::{count, gpus};

/// The model's limit.
const MAX_PORTS: u32 = 512;
const BOARD_GPUS: usize = 8;

/// `links` dealt out over `switches`.
fn spread(links: u32, switches: u32) -> Vec<u32> {
    (0..switches).map(|it| links / switches + u32::from(it < links % switches)).collect()
}

/// How such GPUs are usually wired to switches: the shape, its switches and the ports of the widest.
fn usual(gpu: Gpu, size: usize) -> (Shape, usize, u32) {
    let is_rack = *gpu.generation == BLACKWELL && size > BOARD_GPUS;
    let mut planes = if is_rack { RACK_PLANES } else { gpu.planes }.to_vec();
    if planes.iter().sum::<u32>() != gpu.links {
        planes = spread(gpu.links, gpu.links.min(planes.len() as u32));
    }
    let (widest, ports) = (most(&planes), gpu.generation.ports);
    let has_trunks = [&VOLTA, &AMPERE].contains(&gpu.generation);
    if has_trunks && (BOARD_GPUS + 1..=2 * BOARD_GPUS).contains(&size) {
        let (trunks, switches) = (BOARD_GPUS as u32 * widest, 2 * planes.len());
        return (Shape::Trunked { planes, per_node: BOARD_GPUS, trunks }, switches, 2 * trunks);
    }
    if size <= BOARD_GPUS || size as u32 * widest <= ports {
        return one_level(planes, size);
    }
    let per_node = if is_rack { 36 } else { BOARD_GPUS };
    let taper = if gpu.generation.sm == HOPPER.sm { 2 } else { 1 };
    let nodes = size.div_ceil(per_node) as u32;
    let uplinks = |links: u32| (per_node as u32 * links).div_ceil(taper);
    let ports = ports.max(nodes).max(per_node as u32 * widest + uplinks(widest));
    let switches = planes.iter().map(|&links| nodes + (nodes * uplinks(links)).div_ceil(ports));
    let switches = switches.sum::<u32>() as usize;
    (Shape::TwoLevel { planes, per_node, taper }, switches, ports)
}

fn one_level(planes: Vec<u32>, size: usize) -> (Shape, usize, u32) {
    let (switches, ports) = (planes.len(), size as u32 * most(&planes));
    (Shape::OneLevel { planes }, switches, ports)
}

fn planes_of(shape: &Shape) -> &[u32] {
    match shape {
        Shape::OneLevel { planes }
        | Shape::Trunked { planes, .. }
        | Shape::TwoLevel { planes, .. } => planes,
        Shape::Mesh { .. } | Shape::List { .. } | Shape::Unlinked => &[],
    }
}

/// A machine of which only the GPUs' links are known. Each of the `islands` that a matrix shows has
/// switches of its own.
pub(super) fn counted(
    islands: &[Vec<usize>],
    parts: &Parts<'_>,
    gpu: Gpu,
    asked: Option<u16>,
    notes: &mut Notes,
) -> Result<Machine, Error> {
    if gpu.planes.is_empty() {
        let problem = format!("the wiring cannot be switched: the {} has no switches", gpu.name);
        return Err(Error::new(
            problem,
            "leave out --wiring and --switches, or give another --gpu",
        ));
    }
    // A GPU without links belongs with the one before it.
    let mut island_of = vec![None; parts.len()];
    for (island, members) in islands.iter().enumerate() {
        members.iter().for_each(|&member| island_of[member] = Some(island));
    }
    let mut members = vec![Vec::new(); islands.len().max(1)];
    let mut island = 0;
    for (place, own) in island_of.into_iter().enumerate() {
        island = own.unwrap_or(island);
        members[island].push(place);
    }
    let size = members.iter().map(Vec::len).max().unwrap_or(0);
    let mut built = usual(gpu, if members.len() > 1 { size.min(BOARD_GPUS) } else { size });
    match asked.map(u32::from) {
        Some(asked) if asked as usize == built.1 => {}
        Some(asked) if (1..=gpu.links).contains(&asked) => {
            built = one_level(spread(gpu.links, asked), size);
        }
        Some(asked) => {
            let problem = format!("--switches {asked} does not fit {} links on a GPU", gpu.links);
            return Err(Error::new(problem, format!("give from 1 to {}", gpu.links)));
        }
        None => notes.assume(assumption(&built.0, built.1, members.len()), "--switches"),
    }
    let (mut shape, mut switches, mut ports) = built;
    let planes = planes_of(&shape).to_vec();
    if members.len() > 1 {
        let cable = |place: usize, island: usize, plane: usize| {
            (format!("gpu{place}"), format!("sw{}", island * planes.len() + plane), planes[plane])
        };
        let mut cables = Vec::new();
        for (island, members) in members.iter().enumerate() {
            for &place in members {
                cables.extend((0..planes.len()).map(|plane| cable(place, island, plane)));
            }
        }
        (shape, switches) = (Shape::List { cables }, members.len() * planes.len());
        ports = size as u32 * most(&planes);
    }
    let faults = faults(parts, gpu, matches!(shape, Shape::OneLevel { .. }), &planes, notes);
    members.iter_mut().for_each(|members| members.retain(|&it| parts[it].live != Some(0)));
    members.retain(|members| members.len() > 1);
    let links = vec![gpu.links; parts.len()];
    machine(gpu, (shape, switches, ports), links, faults, members)
}

fn assumption(shape: &Shape, switches: usize, islands: usize) -> String {
    let planes = planes_of(shape);
    let links = match planes.iter().all(|&it| it == planes[0]) {
        true => format!("{} to each", count(planes[0] as usize, "link")),
        false => format!("{planes:?} links to them"),
    };
    let (all, own) = (count(switches, "switch"), planes.len());
    match shape {
        Shape::Trunked { per_node, .. } => {
            format!("There are {all}, on two joined boards of {per_node} GPUs and {own} switches")
        }
        Shape::TwoLevel { per_node, .. } => {
            format!("There are {all} in two levels; each {per_node} GPUs share {own} of the first")
        }
        _ if islands > 1 => format!("Each group has {all}, and a GPU has {links}"),
        _ => format!("The machine has {all}, and a GPU has {links}"),
    }
}

/// The links that a status shows as down, if it numbers them as the model does.
fn numbered(part: &Part<'_>, gpu: Gpu) -> Option<Vec<u32>> {
    let status = part.status.filter(|it| it.links.keys().all(|&link| link < gpu.links))?;
    let is_down = |link: &u32| status.active().all(|(active, _)| active != *link);
    Some((0..gpu.links).filter(is_down).collect())
}

fn faults(
    parts: &Parts<'_>,
    gpu: Gpu,
    is_one_level: bool,
    planes: &[u32],
    notes: &mut Notes,
) -> Vec<Fault> {
    let (mut faults, mut is_up) = (Vec::new(), vec![true; gpu.links as usize]);
    let lacking = gpu.links - parts.iter().filter_map(|part| part.live).max().unwrap_or(0);
    let shown = parts.iter().filter(|part| part.live.is_some()).count();
    if let Some(plane) = planes.iter().rposition(|&links| links == lacking)
        && is_one_level
        && planes.len() > 1
        && shown > 2
        && parts.iter().all(|part| part.status.is_none())
    {
        let why = format!("every GPU lacks {}", count(lacking as usize, "link"));
        notes.assume(format!("One switch is down, since {why}"), "--gpu");
        faults.push(Fault { target: format!("sw{plane}"), why });
        let first = planes[..plane].iter().sum::<u32>() as usize;
        is_up[first..first + lacking as usize].fill(false);
    }
    let up: Vec<u32> = (0..gpu.links).filter(|&link| is_up[link as usize]).collect();
    let (mut guessed, mut unlisted, mut has_numbers) = (Vec::new(), Vec::new(), false);
    for (place, part) in parts.iter().enumerate() {
        let Some(live) = part.live.filter(|&live| (live as usize) < up.len()) else { continue };
        let is_listed = |it: &Device| it.is_cut_off || it.links.len() as u32 >= gpu.links;
        if part.status.is_some_and(|status| !is_listed(status)) {
            unlisted.push(place as u16);
        }
        if live == 0 {
            let why = "it has no active link".to_owned();
            faults.push(Fault { target: format!("gpu{place}"), why });
            continue;
        }
        let (links, why) = match numbered(part, gpu) {
            Some(links) => {
                has_numbers = true;
                (links, "it is not active".to_owned())
            }
            None => {
                guessed.push(place as u16);
                (up[live as usize..].to_vec(), format!("{live} of its {} are active", gpu.links))
            }
        };
        let fault = |link| Fault { target: format!("gpu{place}.link{link}"), why: why.clone() };
        faults.extend(links.into_iter().map(fault));
    }
    if !unlisted.is_empty() {
        let what = format!("The links that the status of {} leaves out are down", gpus(&unlisted));
        notes.assume(what, "the whole of `nvidia-smi nvlink -s`");
    }
    if !guessed.is_empty() {
        let what = format!("The links missing from {} are the last ones", gpus(&guessed));
        notes.assume(what, "`nvidia-smi nvlink -s` in the same file");
    }
    if has_numbers {
        let what = "Links lead to the switches in the order of their numbers";
        notes.assume(what, "NCCL's topology XML in the same file");
    }
    faults
}

pub(super) fn machine(
    gpu: Gpu,
    (shape, switches, ports): (Shape, usize, u32),
    links: Vec<u32>,
    faults: Vec<Fault>,
    groups: Vec<Vec<usize>>,
) -> Result<Machine, Error> {
    if ports > MAX_PORTS {
        let problem =
            format!("the wiring needs {ports} ports on a switch, and the most is {MAX_PORTS}");
        return Err(Error::new(problem, "give more --switches or fewer --gpus"));
    }
    let is_rack = *gpu.generation == BLACKWELL && planes_of(&shape) == RACK_PLANES;
    let largest = groups.iter().min_by_key(|group| Reverse(group.len()));
    Ok(Machine {
        gpu,
        preset: if is_rack { "gb200-nvl72" } else { gpu.generation.presets[0] },
        shape,
        gpus: links.into_iter().enumerate().collect(),
        switches,
        ports,
        faults,
        all_reduce_gpus: largest.cloned().unwrap_or_default(),
        groups,
        rates: Default::default(),
    })
}
