//! `nvlsim topo`: the wiring, as `nvidia-smi topo -m` prints it.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use nvlsim_fabric::{Connection, Wiring};
use serde_json::{Value, json};

use super::Outcome;
use super::options::Overrides;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim topo --system dgx1-v100")]
pub(super) struct Args {
    /// A scenario or a system file; its workload plays no part
    #[arg(value_name = "SCENARIO.toml")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// Print one JSON object, which has the switches too
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let wiring = args.overrides.on_file(args.scenario.as_deref())?.wiring()?;
    let mut out = BufWriter::new(out);
    if args.json {
        let mut parts = json!({ "gpus": wiring.gpus(), "switches": wiring.switches(), "links": wiring.bundles() });
        parts["nodes"] = wiring.nodes().into();
        parts["pcie"] = over_pcie(&wiring).into();
        writeln!(out, "{parts:#}")?;
    } else {
        matrices(&mut out, &wiring)?;
    }
    out.flush()?;
    Ok(true)
}

/// Each two GPUs or NICs of the first node that only their host joins, with the matrix's word.
fn over_pcie(wiring: &Wiring) -> Vec<Value> {
    let gpus = usize::from(wiring.gpus() / wiring.nodes());
    let mut pairs = Vec::new();
    for (a, row) in wiring.matrix(0).into_iter().enumerate() {
        for (b, cell) in row.into_iter().enumerate().skip(a) {
            if let Connection::Pcie(way) = cell {
                let [a, b] = [a, b].map(|place| label(place, gpus).to_lowercase());
                pairs.push(json!({ "a": a, "b": b, "way": way }));
            }
        }
    }
    pairs
}

/// The name of a row or a column of a node with so many `gpus`.
fn label(place: usize, gpus: usize) -> String {
    place.checked_sub(gpus).map_or_else(|| format!("GPU{place}"), |nic| format!("NIC{nic}"))
}

/// The words of `nvidia-smi`'s matrix, and ours for no path, each with the way that it stands for.
const LEGEND: [(&str, &str); 8] = [
    ("X", "Self"),
    ("N/A", "No path: NVLinks that are down, or neither NVLink nor PCIe"),
    ("SYS", "PCIe, and the link between two CPU sockets"),
    ("NODE", "PCIe, through two host bridges of one socket"),
    ("PHB", "PCIe, through one host bridge"),
    ("PXB", "PCIe, through several switches and no host bridge"),
    ("PIX", "PCIe, through one switch"),
    ("NV#", "That many NVLinks"),
];

/// Each node's matrix, as `nvidia-smi` prints it there. Neighbours that are alike share one.
fn matrices(out: &mut impl Write, wiring: &Wiring) -> io::Result<()> {
    let nodes: Vec<_> = (0..wiring.nodes()).map(|node| (node, wiring.matrix(node))).collect();
    for alike in nodes.chunk_by(|a, b| a.1 == b.1) {
        match alike {
            _ if nodes.len() == 1 => {}
            [(first, _), .., (last, _)] => writeln!(out, "Nodes {first} to {last}:")?,
            _ => writeln!(out, "Node {}:", alike[0].0)?,
        }
        matrix(out, &alike[0].1, (wiring.gpus() / wiring.nodes()).into())?;
    }
    if let Some(network) = wiring.network() {
        writeln!(out, "{network}\n")?;
    }
    writeln!(out, "Legend:\n")?;
    let cells = nodes.iter().flat_map(|(_, rows)| rows.iter().flatten());
    let words: BTreeSet<&str> = cells.map(|cell| cell.word()).collect();
    let mut lines = LEGEND.iter().filter(|(word, _)| words.contains(word));
    lines.try_for_each(|(word, meaning)| writeln!(out, "  {word:<4} = {meaning}"))
}

fn matrix(out: &mut impl Write, rows: &[Vec<Connection>], gpus: usize) -> io::Result<()> {
    (0..rows.len()).try_for_each(|column| write!(out, "\t{}", label(column, gpus)))?;
    for (place, row) in rows.iter().enumerate() {
        write!(out, "\n{}", label(place, gpus))?;
        row.iter().try_for_each(|cell| match cell {
            Connection::Own => write!(out, "\t X "),
            Connection::NvLinks(links) => write!(out, "\tNV{links}"),
            other => write!(out, "\t{}", other.word()),
        })?;
    }
    writeln!(out, "\n")
}
