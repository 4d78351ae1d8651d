//! Machines without switches: the links that they were built with, beside those that are live.

use std::cmp::Reverse;

use super::{Fault, Machine, Parts, Shape};
use crate::Error;
use crate::gpu::{Gpu, Home};
use crate::grid::{Grid, most, pairs};
use crate::report::Notes;
use crate::text::count;

const BY_MATRIX: &str = "`nvidia-smi topo -m` in the same file";

/// The DGX-1: two meshes of four, joined as a cube. With six links, one ring of it is doubled.
fn cube(gpus: usize, links: u32) -> Grid {
    const DOUBLED: [(usize, usize); 8] =
        [(0, 3), (2, 3), (1, 2), (1, 5), (5, 6), (6, 7), (4, 7), (0, 4)];
    Grid::new(gpus, |a, b| {
        u8::from(a / 4 == b / 4 || a + 4 == b) + u8::from(links >= 6 && DOUBLED.contains(&(a, b)))
    })
}

/// The machine whose live links are `live`.
pub(super) fn shown(
    live: &Grid,
    parts: &Parts<'_>,
    gpu: Gpu,
    notes: &mut Notes,
) -> Result<Machine, Error> {
    if parts.len() > live.gpus() {
        let problem = "--gpus adds GPUs to direct wiring, and the file does not show their links";
        return Err(Error::new(problem, "leave out --gpus, or import a dump of the whole machine"));
    }
    let built = as_built(live, parts, gpu);
    if built != *live {
        let what = "Where GPUs have fewer links than their peers or their model, the rest are down";
        notes.assume(what, "the [[fault]] entries below");
    }
    let (links, Gpu { name, links: all, .. }) = (most(&built.sums()), gpu);
    if links < all {
        notes.warn(format!("The file shows at most {links} of the {name}'s {all} links on a GPU"));
    }
    Ok(machine(&built, live, gpu))
}

/// The regular wiring that `live` is a damaged copy of, or else `live` itself.
fn as_built(live: &Grid, parts: &Parts<'_>, gpu: Gpu) -> Grid {
    let (size, sums, widest) = (live.gpus(), live.sums(), most(&live.peaks()));
    let mut built = live.clone();
    if gpu.home == Home::Cube {
        let cube = cube(8, gpu.links);
        let lost = |(a, b)| cube.get(a, b).checked_sub(live.get(a, b)).map(u32::from);
        if size == 8 && pairs(8).map(lost).sum::<Option<u32>>().is_some_and(|it| it <= gpu.links) {
            return cube;
        }
        // In any other numbering, two GPUs that alone lack links lack them to each other.
        let short: Vec<usize> = (0..size).filter(|&it| sums[it] < gpu.links).collect();
        if let [a, b] = short[..]
            && size > 2
            && sums[a] == sums[b]
            && sums[a] > 0
        {
            built.set(a, b, live.get(a, b) + (gpu.links - sums[a]) as u8);
        }
        return built;
    }
    // Later boards and bridges give every pair of a group the same number of links.
    let mut groups = live.groups();
    if size == 4 && groups[0].len() == 3 && gpu.home != Home::Card {
        groups = vec![(0..4).collect()];
    }
    for group in groups {
        let has_inactive =
            |&member: &usize| parts[member].status.is_some_and(|status| status.live() < gpu.links);
        let peers = group.len() as u32 - 1;
        let links = match group.iter().all(has_inactive) && gpu.links.is_multiple_of(peers) {
            true => widest.max(gpu.links / peers),
            false => widest,
        };
        if links * peers <= gpu.links && (peers == 1 || peers <= 3 && links > 2) {
            pairs(group.len()).for_each(|(a, b)| built.set(group[a], group[b], links as u8));
        }
    }
    built
}

/// The usual machine of such GPUs, less the links that each lacks.
pub(super) fn assumed(parts: &Parts<'_>, gpu: Gpu, notes: &mut Notes) -> Result<Machine, Error> {
    let (size, links) = (parts.len(), gpu.links as u8);
    let built = if gpu.home == Home::Cube && (5..=8).contains(&size) {
        notes.assume("The GPUs form the hybrid cube mesh of a DGX-1", BY_MATRIX);
        cube(size, gpu.links)
    } else if gpu.home != Home::Card && (3..=4).contains(&size) {
        notes.assume("Each GPU is joined to every other, as on a board of four", BY_MATRIX);
        Grid::new(size, |a, b| links / 3 + if a / 2 == b / 2 { links % 3 } else { 0 })
    } else {
        // A card without a live link has no bridge.
        let is_bridged = |&it: &usize| gpu.home != Home::Card || parts[it].live != Some(0);
        let bridged: Vec<usize> = (0..size).filter(is_bridged).collect();
        if bridged.len() % 2 == 1 {
            let problem = format!("{} with links cannot form pairs", count(bridged.len(), "GPU"));
            return Err(Error::new(problem, format!("put {BY_MATRIX}")));
        }
        if bridged.len() > 2 {
            notes.assume("The GPUs are bridged in pairs, each to the next", BY_MATRIX);
        }
        let mut built = Grid::new(size, |_, _| 0);
        bridged.chunks(2).for_each(|pair| built.set(pair[0], pair[1], links));
        built
    };
    let live = take_down(&built, parts, gpu);
    let is_in_doubt = |it: usize| {
        parts[it].live.is_some_and(|live| (1..gpu.links).contains(&live))
            && built.peers(it).count() > 1
    };
    if (0..size).any(is_in_doubt) {
        let what = "An inactive link leads to a GPU that lacks one too, or else to any peer";
        notes.assume(what, BY_MATRIX);
    }
    Ok(machine(&built, &live, gpu))
}

/// Both ends of a dead link report it, so GPUs that lack links lose those to each other first.
fn take_down(built: &Grid, parts: &Parts<'_>, gpu: Gpu) -> Grid {
    let mut live = built.clone();
    let lack = |it: usize| parts[it].live.map_or(0, |live| gpu.links.saturating_sub(live));
    let mut lacking: Vec<u32> = (0..parts.len()).map(lack).collect();
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|&it| Reverse(lacking[it]));
    for a in order {
        while lacking[a] > 0 {
            let likelihood = |&b: &usize| (lacking[b], parts[b].live.is_none(), live.get(a, b));
            let Some(b) = live.peers(a).max_by_key(likelihood) else { break };
            live.set(a, b, live.get(a, b) - 1);
            lacking[a] -= 1;
            lacking[b] = lacking[b].saturating_sub(1);
        }
    }
    live
}

fn machine(built: &Grid, live: &Grid, gpu: Gpu) -> Machine {
    let (size, sums, live_sums) = (built.gpus(), built.sums(), live.sums());
    let is_dead = |it: usize| live_sums[it] == 0 && sums[it] > 0;
    let dead = (0..size).filter(|&it| is_dead(it));
    let mut faults: Vec<Fault> = dead
        .map(|it| Fault { target: format!("gpu{it}"), why: "it has no active link".to_owned() })
        .collect();
    let mut cables = Vec::new();
    for (a, b) in pairs(size).filter(|&(a, b)| built.get(a, b) > 0) {
        let (all, up) = (u32::from(built.get(a, b)), u32::from(live.get(a, b)));
        cables.push((format!("gpu{a}"), format!("gpu{b}"), all));
        faults.extend((up..all).filter(|_| !is_dead(a) && !is_dead(b)).map(|link| Fault {
            target: format!("gpu{a}.link{}", built.before(a, b) + link),
            why: format!("{up} of its {all} links to gpu{b} are active"),
        }));
    }
    let is_mesh =
        cables.len() == size * (size - 1) / 2 && cables.iter().all(|it| it.2 == cables[0].2);
    let groups = live.groups();
    Machine {
        gpu,
        preset: gpu.generation.presets[1],
        shape: if is_mesh { Shape::Mesh { links: cables[0].2 } } else { Shape::List { cables } },
        gpus: sums.into_iter().enumerate().collect(),
        switches: 0,
        ports: 0,
        faults,
        all_reduce_gpus: chained(live, &groups),
        groups,
        rates: Default::default(),
    }
}

/// GPUs that a chain of links is sure to pass through: a group in which each is joined to half of the
/// others (Dirac's theorem), or else a pair.
pub(super) fn chained(live: &Grid, groups: &[Vec<usize>]) -> Vec<usize> {
    let Some(group) = groups.iter().min_by_key(|group| Reverse(group.len())) else {
        return Vec::new();
    };
    if group.iter().all(|&it| 2 * live.peers(it).count() + 1 >= group.len()) {
        return group.clone();
    }
    [group[0]].into_iter().chain(live.peers(group[0]).take(1)).collect()
}
