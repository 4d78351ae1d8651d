//! Writes a machine as a system file, under a comment that says how it was arrived at.

use crate::machine::{Host, Machine, Shape, Slot};
use crate::pcie::Speed;
use crate::report::Notes;
use crate::text::{count, ranges};
use crate::{Reading, System, Wiring};

const WIDTH: usize = 100;
/// NCCL makes a ring of each link, up to this many, and then doubles them.
const MOST_RINGS: u32 = 12;

pub(crate) fn write(
    reading: &Reading,
    system: &System,
    (machine, host): (&Machine, &Host),
    notes: &Notes,
) -> String {
    let mut lines = head(reading, system, notes);
    lines.extend(["format = 1".to_owned(), format!("system = \"{}\"", system.preset)]);
    let mut table = |header: &str, rows: Vec<String>| {
        lines.extend([String::new(), header.to_owned()]);
        lines.extend(rows);
    };
    table("[topology]", topology(&machine.shape, system.gpus));
    if !host.slots.is_empty() {
        let kind = if machine.gpu.has_c2c() && host.switches == 0 { "c2c" } else { "pcie" };
        let start = [format!("kind = \"{kind}\""), "tree = [".to_owned()];
        table(
            "[host]",
            start.into_iter().chain(host.slots.iter().map(slot)).chain(["]".to_owned()]).collect(),
        );
    }
    let (generation, links) = (machine.gpu.generation, machine.gpu.links);
    let is_linked = system.wiring != Wiring::Pcie;
    match host.speed {
        Some(Speed { generation, lanes }) => {
            table("[pcie]", vec![format!("generation = {generation}"), format!("lanes = {lanes}")]);
        }
        None if !is_linked && generation.pcie < 4 => {
            table(
                "[pcie]",
                vec![format!("generation = {}  # the {}'s", generation.pcie, system.gpu)],
            );
        }
        None => {}
    }
    if let Some(nics) = &host.nics {
        let place = if nics.are_far { "far" } else { "near" };
        table("[cluster]", vec![format!("nics = {}", nics.count), format!("nic = \"{place}\"")]);
    }
    let lane_rate = |rate: u32| format!("lane_rate = \"{}Gb/s\"", f64::from(rate) / 1e3);
    if let Some(rate) = machine.rates.all {
        table("[link]", vec![lane_rate(rate)]);
    }
    for (target, rate) in &machine.rates.odd {
        table("[[link.override]]", vec![format!("target = \"{target}\""), lane_rate(*rate)]);
    }
    if machine.ports > generation.ports {
        let row = format!("ports = {}  # assumed: what the wiring needs", machine.ports);
        table("[switch]", vec![row]);
    }
    if is_linked && links < generation.preset_links.min(MOST_RINGS) {
        let rings = count(links as usize, "ring");
        let row = format!("channels = {}  # assumed: NCCL doubles its {rings}", 2 * links);
        table("[collective]", vec![row]);
    }
    for fault in &machine.faults {
        let target = format!("target = \"{}\"  # {}", fault.target, fault.why);
        table("[[fault]]", vec![target, "kind = \"down\"".to_owned()]);
    }
    lines.join("\n") + "\n"
}

fn head(reading: &Reading, system: &System, notes: &Notes) -> Vec<String> {
    let formats: Vec<String> = reading.formats.iter().map(ToString::to_string).collect();
    let mut lines = vec![format!("# Imported from {}", formats.join(" and ")), "#".to_owned()];
    let mut add = |label: &str, text: &str| lines.extend(paragraph(label, text));
    add("Reading:", &reading.to_string());
    let wiring = match system.switches {
        _ if system.wiring == Wiring::Pcie => "on PCIe alone".to_owned(),
        0 => "joined directly".to_owned(),
        switches => format!("on {}", count(switches, "switch")),
    };
    let System { gpus, gpu, preset, .. } = system;
    add(
        "System:",
        &format!("{gpus} x {gpu} {wiring}, with the latencies and software costs of {preset}"),
    );
    if let Some((sockets, switches)) = system.sockets.zip(system.pcie_switches) {
        add(
            "Host:",
            &format!("{} and {}", count(sockets, "socket"), count(switches, "PCIe switch")),
        );
    }
    notes.assumptions.iter().for_each(|it| add("Assumed:", &it.to_string()));
    notes.warnings.iter().for_each(|it| add("Warning:", &format!("{it}.")));
    if !system.all_reduce_gpus.is_empty() {
        let chosen = match system.all_reduce_gpus.len() == *gpus {
            true => String::new(),
            false => format!(" -g {}", ranges(&system.all_reduce_gpus)),
        };
        let command =
            format!("nvlsim collective all-reduce --system FILE -b 1M -e 1M -c 1{chosen}");
        lines.push(format!("# Try:      {command}"));
    }
    lines
}

fn paragraph(label: &str, text: &str) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), format!("# {label:<9}"));
    let margin = line.len();
    for word in text.split_whitespace() {
        if line.len() > margin && line.len() + 1 + word.len() > WIDTH {
            lines.push(std::mem::replace(&mut line, format!("{:<margin$}", "#")));
        }
        line.extend([" ", word]);
    }
    lines.push(line);
    lines
}

fn slot(Slot { part, under, bridge, speed }: &Slot) -> String {
    let bridge = if *bridge > 0 { format!(", bridge = {bridge}") } else { String::new() };
    let speed = speed.map(|it| format!(", generation = {}, lanes = {}", it.generation, it.lanes));
    format!(
        "    {{ part = \"{part}\", under = \"{under}\"{bridge}{} }},",
        speed.unwrap_or_default()
    )
}

fn topology(shape: &Shape, gpus: usize) -> Vec<String> {
    let start = |kind: &str| vec![format!("kind = \"{kind}\""), format!("gpus = {gpus}")];
    let nodes = |planes: &[u32], per_node: &usize| {
        vec![format!("gpus_per_node = {per_node}"), format!("links = {planes:?}")]
    };
    match shape {
        Shape::OneLevel { planes } => {
            [start("one-level"), vec![format!("links = {planes:?}")]].concat()
        }
        Shape::Trunked { planes, per_node, trunks } => {
            [start("trunked"), nodes(planes, per_node), vec![format!("trunks = {trunks}")]].concat()
        }
        Shape::TwoLevel { planes, per_node, taper } => {
            [start("two-level"), nodes(planes, per_node), vec![format!("taper = {taper}")]].concat()
        }
        Shape::Unlinked => start("none"),
        Shape::Mesh { links } => [start("mesh"), vec![format!("mesh_links = {links}")]].concat(),
        Shape::List { cables } => {
            let cable = |(a, b, count): &(String, String, u32)| {
                format!("    {{ a = \"{a}\", b = \"{b}\", count = {count} }},")
            };
            let start = ["kind = \"list\"".to_owned(), "cables = [".to_owned()];
            start.into_iter().chain(cables.iter().map(cable)).chain(["]".to_owned()]).collect()
        }
    }
}
