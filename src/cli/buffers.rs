//! `nvlsim buffers`: how full each kind of buffer was in a run, and the memory that a switch needs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use nvlsim::Report;

use super::page::Page;
use super::{Outcome, run};

pub(super) fn run(args: &run::Args, out: &mut impl Write) -> Outcome {
    let config = args.config_with(&[("buffers", "measure.occupancy", "true")])?;
    let more = |page: Page, report: &_| page.listing("Buffers", |out| tables(out, report));
    args.simulate(&config, out, |out, _, report| tables(out, report), more)
}

fn tables(out: &mut impl Write, report: &Report) -> io::Result<()> {
    occupancy(out, report)?;
    sram(out, report)
}

/// One buffer's figures, from the counters under its path.
struct Buffer<'a> {
    /// Its link end, such as `sw0.port3`.
    place: &'a str,
    kind: String,
    unit: &'a str,
    size: u64,
    peak: u64,
    p99: u64,
    full_cycles: u64,
}

fn buffers(report: &Report) -> Vec<Buffer<'_>> {
    let counters: BTreeMap<&str, u64> =
        report.counters.iter().map(|(path, count)| (path.as_str(), *count)).collect();
    let peers: BTreeMap<&str, &str> =
        report.links.iter().map(|it| (&*it.path, &*it.remote)).collect();
    let buffers = report.counters.iter().filter_map(|(name, size)| {
        let (path, unit) = name.rsplit_once(".size_")?;
        let count = |name: &str| counters.get(format!("{path}.{name}").as_str()).copied();
        let (dot, _) = path.match_indices('.').nth(1)?;
        let (place, part) = (&path[..dot], &path[dot + 1..]);
        Some(Buffer {
            place,
            kind: kind([place, peers.get(place).unwrap_or(&place)], part),
            unit,
            size: *size,
            peak: count(&format!("peak_{unit}"))?,
            p99: count(&format!("p99_{unit}"))?,
            full_cycles: count("full_cycles")?,
        })
    });
    buffers.collect()
}

/// The kind of a `part` at the first of a link's `ends`. Beyond NVLink, both ends' kinds tell the link's.
fn kind(ends: [&str; 2], part: &str) -> String {
    let roles = ends.map(|end| end.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default());
    let owner = match roles {
        ["gpu", "gpu" | "sw"] => "GPU".to_owned(),
        ["sw", _] => "Switch".to_owned(),
        [own, far] => format!("{own} to {far}:"),
    };
    let part = part.replace("rx.", "input ").replace("tx.", "").replace("sram", "SRAM");
    format!("{owner} {}", part.replace('.', " "))
}

/// A row for each kind, with the highest of each figure.
fn occupancy(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut kinds: BTreeMap<String, Vec<Buffer<'_>>> = BTreeMap::new();
    for buffer in buffers(report) {
        kinds.entry(buffer.kind.clone()).or_default().push(buffer);
    }
    let width = kinds.keys().map(String::len).max().unwrap_or(0);
    writeln!(
        out,
        "{:width$} {:>6}  {:<7} {:>8} {:>8} {:>8} {:>12}  Worst",
        "Buffer", "Count", "Unit", "Size", "Peak", "p99", "Full cycles"
    )?;
    for (kind, all) in &kinds {
        // Of equals, the first is named.
        let worst = all.iter().rev().max_by_key(|it| (it.full_cycles, it.peak, it.p99));
        let Some(Buffer { place, unit, size, full_cycles, .. }) = worst else { continue };
        let (peak, p99) =
            all.iter().fold((0, 0), |(peak, p99), it| (it.peak.max(peak), it.p99.max(p99)));
        let (count, place) = (all.len(), if peak > 0 { place } else { "-" });
        writeln!(
            out,
            "{kind:width$} {count:>6}  {unit:<7} {size:>8} {peak:>8} {p99:>8} {full_cycles:>12}  {place}"
        )?;
    }
    Ok(())
}

fn sram(out: &mut impl Write, report: &Report) -> io::Result<()> {
    writeln!(out, "\n{:<16} {:>10}", "SRAM per switch", "KiB")?;
    for (label, metric) in [
        ("Input buffers", "sram_input_bytes"),
        ("Shared pools", "sram_pool_bytes"),
        ("Replay buffers", "sram_replay_bytes"),
        ("Output queues", "sram_output_bytes"),
        ("Reduction", "sram_reduction_bytes"),
        ("Total", "switch_sram_bytes"),
    ] {
        writeln!(out, "{label:<16} {:>10.1}", report.number(metric).unwrap_or(0.0) / 1024.0)?;
    }
    Ok(())
}
