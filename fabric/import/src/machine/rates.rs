//! The lanes' rates, where they are not the preset's.

use super::{Machine, Parts};
use crate::report::Notes;
use crate::text::count;

/// In Mb/s.
#[derive(Default)]
pub(crate) struct Rates {
    /// Of all links.
    pub(crate) all: Option<u32>,
    /// Of the links that differ from the others, by name.
    pub(crate) odd: Vec<(String, u32)>,
}

impl Rates {
    /// `usual` is the rate in MB/s that most links show.
    pub(super) fn new(
        machine: &Machine,
        parts: &Parts<'_>,
        usual: Option<u32>,
        notes: &mut Notes,
    ) -> Self {
        let generation = machine.gpu.generation;
        // A nominal rate, or a rounded one, stands for the raw rate.
        let raw = |rate: u32| match generation.rates.iter().any(|it| it.abs_diff(rate) <= 100) {
            true => generation.rates[0],
            false => rate,
        };
        let of_lane = |rate: u32| rate * 8 / generation.lanes;
        let usual = usual.map_or(generation.rates[0], raw);
        if usual != generation.rates[0] {
            let [shown, own] = [usual, generation.rates[0]].map(|it| f64::from(it) / 1e3);
            let name = machine.gpu.name;
            notes.warn(format!("The links run at {shown} GB/s, and not at the {name}'s {own}"));
        }
        let mut odd = Vec::new();
        for (gpu, &(place, links)) in machine.gpus.iter().enumerate() {
            let Some(status) = parts[place].status else { continue };
            let is_numbered = status.links.keys().all(|&link| link < links);
            for (rank, (number, rate)) in (0..links).zip(status.active()) {
                if let Some(rate) = rate.map(raw).filter(|&rate| rate != usual) {
                    let link = if is_numbered { number } else { rank };
                    odd.push((format!("gpu{gpu}.link{link}"), of_lane(rate)));
                }
            }
        }
        if let Some((first, _)) = odd.first() {
            let links = count(odd.len(), "link");
            notes.warn(format!("At another rate than the rest: {links}, starting with {first}"));
        }
        Self { all: (usual != generation.preset_rate).then(|| of_lane(usual)), odd }
    }
}
