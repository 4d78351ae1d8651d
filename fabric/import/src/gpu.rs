//! The known GPUs: how a dump names each, its links, and the machines that it comes in.

use std::str::FromStr;

/// What the GPUs of one chip share.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Generation {
    /// The compute capability, as NCCL's `sm`.
    pub(crate) sm: &'static [u32],
    /// A link's rate in MB/s as `nvidia-smi` prints it: the raw one, and any nominal one.
    pub(crate) rates: &'static [u32],
    pub(crate) lanes: u32,
    /// The presets to build on, with switches and without.
    pub(crate) presets: [&'static str; 2],
    /// The rate and the links that those presets have.
    pub(crate) preset_rate: u32,
    pub(crate) preset_links: u32,
    /// The ports of their switches.
    pub(crate) ports: u32,
    /// Its generation of PCIe.
    pub(crate) pcie: u32,
}

pub(crate) const PASCAL: Generation = Generation {
    sm: &[60],
    rates: &[20_000],
    lanes: 8,
    presets: ["dgx1-p100", "dgx1-p100"],
    preset_rate: 20_000,
    preset_links: 4,
    ports: 18,
    pcie: 3,
};
pub(crate) const VOLTA: Generation = Generation {
    sm: &[70],
    rates: &[25_781, 25_000],
    presets: ["dgx2", "dgx1-v100"],
    preset_rate: 25_781,
    preset_links: 6,
    ..PASCAL
};
const TURING: Generation = Generation { sm: &[75], ..VOLTA };
pub(crate) const AMPERE: Generation = Generation {
    sm: &[80],
    rates: &[25_000],
    lanes: 4,
    presets: ["dgx-a100", "hgx-a100-4"],
    preset_rate: 25_000,
    preset_links: 12,
    ports: 36,
    pcie: 4,
};
const GA102: Generation = Generation { sm: &[86], rates: &[14_062], ..AMPERE };
pub(crate) const HOPPER: Generation = Generation {
    sm: &[90],
    rates: &[26_562, 25_000],
    lanes: 2,
    presets: ["dgx-h100", "hgx-h100-4"],
    preset_rate: 26_562,
    preset_links: 18,
    ports: 64,
    pcie: 5,
};
const HOPPER_800: Generation =
    Generation { presets: ["hgx-h800", "hgx-h800"], preset_links: 8, ..HOPPER };
pub(crate) const BLACKWELL: Generation = Generation {
    sm: &[100, 103],
    rates: &[53_125, 50_000],
    presets: ["dgx-b200", "dgx-b200"],
    preset_rate: 53_125,
    ports: 72,
    ..HOPPER
};

const ADA: Generation = Generation { sm: &[89], ..AMPERE };
const GB202: Generation = Generation { sm: &[120], ..BLACKWELL };

/// The machines that a GPU usually comes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// A PCIe card. One with links is bridged to another.
    Card,
    /// Eight in a hybrid cube mesh.
    Cube,
    /// Four in a mesh.
    Quad,
    /// Eight on switches.
    Board,
    /// Either of the last two.
    QuadOrBoard,
    /// Trays of four, on a rack's switches.
    Rack,
}

/// A model of GPU. It parses from its [name](Self::name), or from what `nvidia-smi` calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its parts are words of the name that `nvidia-smi` prints.
    pub(crate) name: &'static str,
    pub(crate) generation: &'static Generation,
    pub(crate) links: u32,
    /// Its links to each switch of its board. Empty if it never has switches.
    pub(crate) planes: &'static [u32],
    pub(crate) home: Home,
    /// Its PCI device numbers, as far as they are known.
    pub(crate) devices: &'static [u32],
}

pub(crate) const RACK_PLANES: &[u32] = &[1; 18];

const fn module(
    name: &'static str,
    generation: &'static Generation,
    (links, planes): (u32, &'static [u32]),
    home: Home,
    devices: &'static [u32],
) -> Gpu {
    Gpu { name, generation, links, planes, home, devices }
}

const fn card(
    name: &'static str,
    generation: &'static Generation,
    links: u32,
    devices: &'static [u32],
) -> Gpu {
    module(name, generation, (links, &[]), Home::Card, devices)
}

/// Of those that fit a dump equally, the first is assumed.
pub(crate) const GPUS: &[Gpu] = {
    use Home::*;
    const HGX: (u32, &[u32]) = (18, &[4, 5, 5, 4]);
    &[
        module("p100", &PASCAL, (4, &[]), Cube, &[0x15f9]),
        module("v100", &VOLTA, (6, &[1; 6]), Cube, &[0x1db1, 0x1db5]),
        module("v100-sxm3", &VOLTA, (6, &[1; 6]), Board, &[0x1db8]),
        module("v100-dgxs", &VOLTA, (4, &[]), Quad, &[]),
        module("a100", &AMPERE, (12, &[2; 6]), QuadOrBoard, &[0x20b0, 0x20b2, 0x20b3]),
        module("h100", &HOPPER, HGX, QuadOrBoard, &[0x2330, 0x2339]),
        module("h200", &HOPPER, HGX, QuadOrBoard, &[0x2335]),
        module("h20", &HOPPER, HGX, Board, &[0x2329, 0x232c]),
        module("gh200", &HOPPER, HGX, Quad, &[0x2342, 0x2348]),
        module("h800", &HOPPER_800, (8, &[2; 4]), Board, &[0x2324]),
        module("a800", &AMPERE, (8, &[2, 2, 1, 1, 1, 1]), Board, &[0x20bd, 0x20f3]),
        module("b200", &BLACKWELL, (18, &[9, 9]), Board, &[0x2901]),
        module("b300", &BLACKWELL, (18, &[9, 9]), Board, &[]),
        module("gb200", &BLACKWELL, (18, RACK_PLANES), Rack, &[0x2941]),
        module("gb300", &BLACKWELL, (18, RACK_PLANES), Rack, &[]),
        card("titan-rtx", &TURING, 2, &[]),
        card("rtx-2080-ti", &TURING, 2, &[]),
        card("rtx-2080", &TURING, 1, &[]),
        card("quadro-rtx-6000", &TURING, 2, &[]),
        card("quadro-rtx-8000", &TURING, 2, &[]),
        card("rtx-3090", &GA102, 4, &[0x2203, 0x2204]),
        card("rtx-a4500", &GA102, 4, &[0x2232]),
        card("rtx-a5000", &GA102, 4, &[0x2231]),
        card("rtx-a5500", &GA102, 4, &[0x2233]),
        card("rtx-a6000", &GA102, 4, &[0x2230]),
        card("a40", &GA102, 4, &[0x2235]),
        card("a30", &AMPERE, 4, &[0x20b7]),
        card("gv100", &VOLTA, 4, &[]),
        card("a100-pcie", &AMPERE, 12, &[0x20b5, 0x20f1]),
        card("a800-pcie", &AMPERE, 8, &[0x20f5, 0x20f6]),
        card("h100-pcie", &HOPPER, 12, &[0x2331]),
        card("h100-nvl", &HOPPER, 12, &[0x2321]),
        card("h200-nvl", &HOPPER, 18, &[0x233b]),
        card("h800-pcie", &HOPPER_800, 8, &[0x2322]),
        card("h800-nvl", &HOPPER_800, 8, &[0x233a]),
        card("l40s", &ADA, 0, &[0x26b9]),
        card("l40", &ADA, 0, &[0x26b5]),
        card("l4", &ADA, 0, &[0x27b8]),
        card("rtx-4090", &ADA, 0, &[0x2684]),
        card("rtx-pro-6000", &GB202, 0, &[]),
        card("rtx-5090", &GB202, 0, &[0x2b85]),
    ]
};

impl Gpu {
    /// What `--gpu` calls it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The model with the most words in `name`. A PCIe card is never taken for its module.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let fits = |gpu: &&Self| {
            gpu.name.split('-').all(|word| words.contains(&word))
                && (gpu.home == Home::Card || !words.contains(&"pcie"))
        };
        GPUS.iter().filter(fits).max_by_key(|gpu| gpu.name.split('-').count()).copied()
    }

    /// Whether it comes with a Grace CPU.
    pub(crate) fn has_c2c(&self) -> bool {
        self.home == Home::Rack || self.name == "gh200"
    }

    /// Whether `links` are all its links to switches, or lack no more than one switch's.
    pub(crate) fn has_about(&self, links: u32) -> bool {
        let widest = self.planes.iter().max();
        widest.is_some_and(|widest| links <= self.links && links + widest >= self.links)
    }
}

impl FromStr for Gpu {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        // People leave out the brand, or the space after it.
        let plain = name.to_ascii_lowercase().replace("rtx", " rtx ");
        Self::named(&plain).or_else(|| Self::named(&format!("rtx {plain}"))).ok_or_else(|| {
            let names: Vec<_> = GPUS.iter().map(Self::name).collect();
            format!("use one of: {}", names.join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_model_parses_from_its_name_and_has_its_links_on_its_planes() {
        for gpu in GPUS {
            assert_eq!(gpu.name.parse(), Ok(*gpu));
            assert!(gpu.planes.is_empty() || gpu.planes.iter().sum::<u32>() == gpu.links);
        }
    }

    #[test]
    fn a_card_is_told_from_its_module() {
        for (name, model) in [
            ("NVIDIA A100-SXM4-80GB", Some("a100")),
            ("NVIDIA A100 80GB PCIe", Some("a100-pcie")),
            ("NVIDIA H20-3e", Some("h20")),
            ("NVIDIA H200 NVL", Some("h200-nvl")),
            ("Tesla V100-SXM3-32GB", Some("v100-sxm3")),
            ("Tesla V100-PCIE-16GB", None),
            ("NVIDIA RTX 6000 Ada Generation", None),
            ("RTX3090", Some("rtx-3090")),
            ("A6000", Some("rtx-a6000")),
        ] {
            assert_eq!(name.parse::<Gpu>().ok().map(|gpu| gpu.name), model, "{name}");
        }
    }
}
