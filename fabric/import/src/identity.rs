//! Which model the GPUs are: as the dump or `--gpu` says, or else as their links suggest.

use crate::gpu::{GPUS, Gpu, Home};
use crate::report::Notes;
use crate::survey::Survey;
use crate::text::{count, quoted};
use crate::{Error, Wiring};

pub(crate) struct Identity {
    /// The model, if the dump or the flag names it.
    pub(crate) known: Option<Gpu>,
    /// Whether only the flag does.
    pub(crate) is_by_flag: bool,
    /// The models of the dump's compute capability or link rate.
    candidates: Vec<Gpu>,
    /// A name in the dump that is no model's.
    strange_name: Option<String>,
}

/// What the links look like, for a guess at the model.
#[derive(Clone, Copy)]
pub(crate) struct Evidence {
    pub(crate) wiring: Option<Wiring>,
    /// The most links of a GPU, and of a pair.
    pub(crate) links: u32,
    pub(crate) widest: u32,
    /// The most GPUs that links join.
    pub(crate) gpus: usize,
}

fn are_alike(a: &Gpu, b: &Gpu) -> bool {
    a.generation == b.generation && a.links == b.links
}

impl Identity {
    pub(crate) fn new(survey: &Survey, flag: Option<Gpu>) -> Result<Self, Error> {
        let links = survey.layout.links();
        let has_links = links.iter().any(|&links| links > 0);
        let matters = |number: &u16| {
            survey.numbers.binary_search(number).is_ok_and(|at| links[at] > 0 || !has_links)
        };
        let devices = survey.status.iter().chain(&survey.list).filter(|(it, _)| matters(it));
        let names: Vec<&str> = devices.map(|(_, device)| device.name.as_str()).collect();
        let tags = || survey.xml.iter().filter(|device| matters(&device.number));
        let by_number = |model| GPUS.iter().find(|gpu| gpu.devices.contains(&model)).copied();
        let by_name = names.iter().filter_map(|name| Gpu::named(name));
        let mut models = by_name.chain(tags().filter_map(|device| by_number(device.model?)));
        let shown = models.next();
        if let Some((a, b)) = shown.and_then(|a| Some((a, models.find(|b| !are_alike(&a, b))?)))
            && has_links
        {
            let problem = format!("has GPUs of two models, {} and {}", a.name, b.name);
            return Err(Error::new(problem, "a system has one; keep the lines of one model"));
        }

        let (sm, rate) = (tags().find_map(|device| device.sm), survey.rate());
        let fits = |gpu: &Gpu| {
            sm.is_none_or(|sm| gpu.generation.sm.contains(&sm))
                && rate.is_none_or(|rate| gpu.generation.rates.contains(&rate))
        };
        let mut candidates: Vec<Gpu> = GPUS.iter().copied().filter(fits).collect();
        if candidates.is_empty() {
            candidates = GPUS.to_vec();
        }
        // A raw rate is likelier than a nominal one.
        candidates.sort_by_key(|gpu| rate.is_some_and(|rate| gpu.generation.rates[0] != rate));
        if let Some(flag) = flag {
            // `--gpu h100` is true of an H100 PCIe.
            let is_family = |gpu: &Gpu| gpu.name.split('-').next() == Some(flag.name);
            let other = match shown {
                Some(gpu) if are_alike(&gpu, &flag) || is_family(&gpu) => None,
                Some(gpu) => Some(format!("GPUs are {}", gpu.name)),
                None if candidates.contains(&flag) => None,
                None => sm.map(|sm| format!("GPUs have sm=\"{sm}\"")).or_else(|| {
                    rate.map(|rate| format!("links run at {} GB/s", f64::from(rate) / 1e3))
                }),
            };
            if let Some(other) = other {
                let problem = format!("--gpu {} contradicts the file, whose {other}", flag.name);
                return Err(Error::new(problem, "leave out --gpu, or name that model"));
            }
        }
        Ok(Self {
            known: shown.or(flag),
            is_by_flag: shown.is_none() && flag.is_some(),
            candidates,
            strange_name: names.first().filter(|name| !name.is_empty()).map(|name| quoted(name)),
        })
    }

    /// The model, with at least the links that are shown.
    pub(crate) fn settle(&self, evidence: Evidence, notes: &mut Notes) -> Result<Gpu, Error> {
        let shown = count(evidence.links as usize, "link");
        let is_switched = evidence.wiring == Some(Wiring::Switched);
        let Some(gpu) = self.known else { return Ok(self.guess(evidence, notes)) };
        if evidence.links <= gpu.links {
            return Ok(gpu);
        }
        let problem = format!("shows {shown} on a GPU, and the {} has {}", gpu.name, gpu.links);
        if self.is_by_flag {
            let fitting = self.guess(evidence, &mut Notes::default()).name;
            let remedy = format!("leave out --gpu, or name a model such as {fitting}");
            return Err(Error::new(format!("--gpu contradicts the file, which {problem}"), remedy));
        }
        notes.warn(format!("The file {problem}. The file is followed"));
        Ok(Gpu { links: evidence.links, planes: if is_switched { gpu.planes } else { &[] }, ..gpu })
    }

    /// Refuses a `--gpu` if no GPU has its links, and the best have exactly another module's.
    pub(crate) fn check_flag(&self, evidence: Evidence) -> Result<(), Error> {
        let Some(gpu) = self.known.filter(|_| self.is_by_flag) else { return Ok(()) };
        let Evidence { wiring, links, gpus, .. } = evidence;
        let is_explained = match wiring {
            // It may be a bridged card, or a part of a larger machine.
            Some(Wiring::Direct) => gpus < 4 || gpu.home == Home::Cube,
            _ => gpu.planes.contains(&gpu.links.saturating_sub(links)),
        };
        let others = self.candidates.iter().filter(|it| it.links == links && it.home != Home::Card);
        let others: Vec<&str> = others.map(Gpu::name).collect();
        if links == gpu.links || is_explained || others.is_empty() {
            return Ok(());
        }
        let Gpu { name, links: own, .. } = gpu;
        Err(Error::new(
            format!(
                "--gpu contradicts the file, which shows {links} links on a GPU, and the {name} has {own}"
            ),
            format!("leave out --gpu, or name a model with {links}: {}", others.join(", ")),
        ))
    }

    /// The model in a machine without NVLink, whose generation of PCIe may be shown.
    pub(crate) fn without_links(&self, pcie: Option<u32>, notes: &mut Notes) -> Gpu {
        self.known.unwrap_or_else(|| {
            let oddness = |gpu: &&Gpu| {
                let gap = pcie.map(|pcie| pcie.abs_diff(gpu.generation.pcie));
                (gpu.links > 0, gpu.home != Home::Card, gap)
            };
            let gpu = self.candidates.iter().min_by_key(oddness).copied().unwrap_or(GPUS[0]);
            notes.assume(format!("The GPUs are {}; {}", gpu.name, self.unnamed()), "--gpu");
            gpu
        })
    }

    fn unnamed(&self) -> String {
        match &self.strange_name {
            Some(name) => format!("{name} is not a model that is known"),
            None => "the file names no known model".to_owned(),
        }
    }

    fn guess(&self, evidence: Evidence, notes: &mut Notes) -> Gpu {
        let Evidence { wiring, links, widest, gpus } = evidence;
        let is_switched = wiring == Some(Wiring::Switched);
        // The lower, the likelier.
        let oddness = |gpu: &&Gpu| {
            let is_card = gpu.home == Home::Card;
            let is_usual = match wiring {
                Some(Wiring::Switched) => {
                    gpu.has_about(links) && (links < 13 || (gpus > 8) == (gpu.home == Home::Rack))
                }
                // A mesh of four gives each pair a third of a GPU's links.
                Some(Wiring::Direct) if gpus == 2 && !(5..=6).contains(&links) => is_card,
                Some(Wiring::Direct) if widest > 2 => {
                    gpu.home == Home::QuadOrBoard && 3 * widest <= gpu.links
                }
                Some(Wiring::Direct) => gpu.home == Home::Cube && (widest == 1 || gpu.links > 4),
                None | Some(Wiring::Pcie) => gpu.links == links,
            };
            let spare = gpu.links.abs_diff(links);
            let is_odd_pair = is_card && gpu.links == 1;
            (is_switched && gpu.planes.is_empty(), gpu.links < links, !is_usual, is_odd_pair, spare)
        };
        let linked = self.candidates.iter().filter(|gpu| gpu.links > 0);
        let mut gpu = linked.min_by_key(oddness).copied().unwrap_or(GPUS[0]);
        if gpu.links < links || is_switched && !gpu.has_about(links) {
            gpu.links = links;
        }
        let unnamed = self.unnamed();
        let shown = count(links as usize, "link");
        let fit = if GPUS.contains(&gpu) { "which fits" } else { "the nearest to" };
        notes.assume(format!("The GPUs are {}, {fit} {shown}; {unnamed}", gpu.name), "--gpu");
        gpu
    }
}
