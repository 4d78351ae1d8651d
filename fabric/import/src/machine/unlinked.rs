//! Machines without NVLink.

use super::{Machine, Shape, wiring};
use crate::gpu::Home;
use crate::identity::Identity;
use crate::report::Notes;
use crate::survey::Survey;
use crate::text::count;
use crate::{Error, MAX_GPUS, Options, Reading};

pub(super) fn machine(
    survey: &Survey,
    identity: &Identity,
    reading: &Reading,
    options: &Options,
    notes: &mut Notes,
) -> Result<Machine, Error> {
    if let Some(wiring) = wiring::asked(options)? {
        let problem = format!("the wiring cannot be {wiring}: the file shows no NVLink");
        return Err(Error::new(problem, "leave out --wiring and --switches"));
    }
    let size = options.gpus.map_or(reading.gpus, usize::from);
    if options.gpus.is_none() && size == 1 {
        let remedy = "give --gpus; or, if this is one GPU of a machine with NVLink, \
                      import `nvidia-smi nvlink -s`";
        let error =
            Error::new("shows 1 GPU and 0 NVLinks, and a system has at least 2 GPUs", remedy);
        return Err(Error { reading: Some(Box::new(reading.clone())), ..error });
    }
    if !(reading.gpus.max(2)..=MAX_GPUS).contains(&size) {
        let problem =
            format!("--gpus {size} does not fit the file's {}", count(reading.gpus, "GPU"));
        return Err(Error::new(
            problem,
            format!("give from {} to {MAX_GPUS}", reading.gpus.max(2)),
        ));
    }
    let generation = survey.speed().map(|speed| speed.generation);
    let gpu = identity.without_links(generation, notes);
    if gpu.home != Home::Card {
        notes.warn(format!(
            "The file shows no NVLink. If these are {} modules, `nvidia-smi nvlink -s` shows the state of theirs",
            gpu.name
        ));
    }
    let is_older = generation.unwrap_or(gpu.generation.pcie) < 5;
    Ok(Machine {
        gpu,
        preset: if is_older { "pcie-gen4-8" } else { "pcie-gen5-8" },
        shape: Shape::Unlinked,
        gpus: (0..size).map(|place| (place, 0)).collect(),
        switches: 0,
        ports: 0,
        faults: Vec::new(),
        groups: Vec::new(),
        all_reduce_gpus: (0..size).collect(),
        rates: Default::default(),
    })
}
