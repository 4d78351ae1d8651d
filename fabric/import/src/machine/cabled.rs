//! Machines whose switches NCCL's XML shows one by one.

use super::switched::machine;
use super::{Fault, Machine, Parts, Shape, direct};
use crate::Error;
use crate::gpu::Gpu;
use crate::grid::{Grid, most, pairs};
use crate::report::Notes;

/// `direct` has the links between GPUs, and `shown` each GPU's links to each switch.
pub(super) fn shown(
    direct: &Grid,
    shown: &[Vec<u32>],
    parts: &Parts<'_>,
    gpu: Gpu,
    asked: Option<u16>,
    notes: &mut Notes,
) -> Result<Machine, Error> {
    let switches = shown[0].len();
    if let Some(asked) = asked.filter(|&asked| usize::from(asked) != switches) {
        let problem = format!("--switches {asked} contradicts the file, which shows {switches}");
        return Err(Error::new(problem, "leave out --switches"));
    }
    let widest = |switch: usize| shown.iter().map(|row| row[switch]).max().unwrap_or(0);
    let planes: Vec<u32> = (0..switches).map(widest).collect();
    let links: u32 = planes.iter().sum();
    let is_regular = links <= gpu.links && most(&direct.peaks()) == 0;
    if links < gpu.links && is_regular {
        let Gpu { name, links: all, .. } = gpu;
        notes.warn(format!(
            "The file shows {links} of the {name}'s {all} links; a switch may be down"
        ));
    }
    // A GPU that is dead, or that the file does not show, is built like the others.
    let is_dead = |place: usize| parts[place].live == Some(0);
    let live = |place: usize| shown.get(place).unwrap_or(&planes);
    let built = |place: usize| if is_regular || is_dead(place) { &planes } else { live(place) };
    let between = |a: usize, b: usize| if b < shown.len() { direct.get(a, b) } else { 0 };
    let (mut faults, mut cables, mut degrees) = (Vec::new(), Vec::new(), Vec::new());
    for place in 0..parts.len() {
        let mut first = if place < shown.len() { direct.before(place, shown.len()) } else { 0 };
        for (switch, (&all, &up)) in built(place).iter().zip(live(place)).enumerate() {
            cables.extend((all > 0).then(|| (format!("gpu{place}"), format!("sw{switch}"), all)));
            faults.extend((up..all).filter(|_| !is_dead(place)).map(|link| Fault {
                target: format!("gpu{place}.link{}", first + link),
                why: format!("{up} of its {all} links to sw{switch} are active"),
            }));
            first += all;
        }
        degrees.push(first);
        let why = "it has no active link".to_owned();
        faults.extend(is_dead(place).then(|| Fault { target: format!("gpu{place}"), why }));
    }
    let to_gpus = pairs(shown.len()).filter(|&(a, b)| direct.get(a, b) > 0);
    cables.extend(
        to_gpus.map(|(a, b)| (format!("gpu{a}"), format!("gpu{b}"), direct.get(a, b).into())),
    );
    let ports = |switch: usize| (0..parts.len()).map(|it| built(it)[switch]).sum::<u32>();
    let ports = (0..switches).map(ports).max().unwrap_or(0);
    let reached =
        |place: usize| live(place).iter().fold(0_u128, |set, &it| set << 1 | u128::from(it > 0));
    let reached: Vec<u128> = (0..parts.len()).map(reached).collect();
    let paths =
        Grid::new(parts.len(), |a, b| u8::from(between(a, b) > 0 || reached[a] & reached[b] != 0));
    let groups = paths.groups();
    let all_reduce_gpus = direct::chained(&paths, &groups);
    let shape = if is_regular { Shape::OneLevel { planes } } else { Shape::List { cables } };
    Ok(Machine {
        all_reduce_gpus,
        ..machine(gpu, (shape, switches, ports), degrees, faults, groups)?
    })
}
