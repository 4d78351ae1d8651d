//! Switched or direct.
//!
//! Through switches, a matrix gives each pair all the links of its poorer GPU. With direct links, a
//! GPU's cells add up to its links. Only a few GPUs with few links can be read both ways.

use crate::gpu::{GPUS, Gpu, Home};
use crate::grid::{Grid, most, pairs};
use crate::identity::Identity;
use crate::report::Notes;
use crate::survey::{Layout, Survey};
use crate::text::count;
use crate::{Error, Options, Wiring};

/// The wiring that the flags ask for.
pub(super) fn asked(options: &Options) -> Result<Option<Wiring>, Error> {
    match (options.wiring, options.switches) {
        (Some(Wiring::Direct), Some(_)) => {
            Err(Error::new("--switches contradicts --wiring direct", "leave out one of them"))
        }
        (Some(Wiring::Pcie), _) => {
            Err(Error::new("--wiring is about NVLinks", "give `switched` or `direct`"))
        }
        (_, Some(_)) => Ok(Some(Wiring::Switched)),
        (wiring, None) => Ok(wiring),
    }
}

/// The wiring that the dump shows, if it shows where links lead.
pub(super) fn shown(
    survey: &Survey,
    identity: &Identity,
    asked: Option<Wiring>,
    notes: &mut Notes,
) -> Result<Option<Wiring>, Error> {
    let (wiring, why) = match &survey.layout {
        Layout::Counts(_) => return Ok(None),
        Layout::Matrix(grid) => of_matrix(grid, identity, asked, notes)?,
        Layout::Cabled { switches, .. } if switches[0].is_empty() => {
            (Wiring::Direct, "its links lead to GPUs".to_owned())
        }
        Layout::Cabled { .. } | Layout::Hidden(_) => {
            (Wiring::Switched, "its links lead to switches".to_owned())
        }
    };
    match asked.filter(|&asked| asked != wiring) {
        Some(asked) => Err(Error::new(
            format!("the wiring cannot be {asked}: {why}"),
            "leave out --wiring and --switches",
        )),
        None => Ok(Some(wiring)),
    }
}

/// The wiring, and why it is not the other.
fn of_matrix(
    grid: &Grid,
    identity: &Identity,
    asked: Option<Wiring>,
    notes: &mut Notes,
) -> Result<(Wiring, String), Error> {
    let (peaks, groups, sum) = (grid.peaks(), grid.groups(), most(&grid.sums()));
    let top = most(&peaks);
    let is_shared = |group: &Vec<usize>| {
        let mut pairs = pairs(group.len()).map(|(a, b)| (group[a], group[b]));
        pairs.all(|(a, b)| u32::from(grid.get(a, b)) == peaks[a].min(peaks[b]))
    };
    let not_switched = match identity.known {
        _ if !groups.iter().all(is_shared) => {
            Some("through switches a GPU would have as many links to each of its peers".to_owned())
        }
        Some(gpu) if gpu.planes.is_empty() => Some(format!("the {} has no switches", gpu.name)),
        _ => None,
    };
    let (limit, owner) = match identity.known {
        Some(gpu) => (gpu.links, format!("the {} has {}", gpu.name, gpu.links)),
        None => {
            let limit = GPUS.iter().map(|gpu| gpu.links).max().unwrap_or(0);
            (limit, format!("no GPU has more than {limit}"))
        }
    };
    let not_direct = (sum > limit).then(|| format!("direct wiring needs {sum} links, and {owner}"));
    match (not_switched, not_direct) {
        (Some(first), Some(second)) => {
            let remedy = match identity.is_by_flag {
                true => "leave out --gpu, or name another model",
                false => "check the matrix against the machine's own",
            };
            Err(Error::new(format!("no wiring gives this matrix: {first}; {second}"), remedy))
        }
        (Some(why), None) => Ok((Wiring::Direct, why)),
        (None, Some(why)) => Ok((Wiring::Switched, why)),
        (None, None) => {
            // Cards with more than 12 links are rare, and boards of such modules are not.
            let is_board =
                identity.known.map_or(top > 12, |gpu| gpu.has_about(top) && gpu.home != Home::Quad);
            let is_whole = groups.len() == 1 && groups[0].len() == grid.gpus();
            let likely = if is_board && is_whole { Wiring::Switched } else { Wiring::Direct };
            let could_be_board = match identity.known {
                Some(gpu) => gpu.has_about(top),
                None => GPUS.iter().any(|gpu| gpu.has_about(top)),
            };
            if asked.is_none() && could_be_board && groups.len() == 1 {
                let other = match likely {
                    Wiring::Direct => {
                        format!("GPUs with {} to switches", count(top as usize, "link"))
                    }
                    _ => "GPUs joined directly".to_owned(),
                };
                let what = format!("The wiring is {likely}; {other} give the same matrix");
                notes.assume(what, "--wiring");
            }
            Ok((asked.unwrap_or(likely), String::new()))
        }
    }
}

/// The wiring that so many such GPUs usually have.
pub(super) fn usual(gpu: Gpu, gpus: usize, notes: &mut Notes) -> Wiring {
    let is_direct = match gpu.home {
        _ if gpu.planes.is_empty() => return Wiring::Direct,
        Home::Card | Home::Cube => gpus <= 8,
        Home::Quad => gpus <= 4,
        Home::QuadOrBoard => gpus == 4,
        Home::Board | Home::Rack => false,
    };
    let wiring = if is_direct { Wiring::Direct } else { Wiring::Switched };
    let what = format!("The wiring is {wiring}, as is usual for {gpus} of the {}", gpu.name);
    notes.assume(what, "--wiring");
    wiring
}
