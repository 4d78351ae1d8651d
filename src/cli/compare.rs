//! `nvlsim compare`: the scoreboard, on a recorded trace of RTL.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use nvlsim_golden::{Bench, Finding};
use nvlsim_trace::{Located, Setup, Summary, compare_file};
use serde_json::{Value, json};

use super::deadline::give_up_after;
use super::{Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  nvlsim compare dump.fst --bench link.toml
  nvlsim compare flits.jsonl --protocol mine.toml")]
pub(super) struct Args {
    /// A JSON Lines, VCD or FST file
    trace: PathBuf,
    /// The bench file: the device, its ports and their signals. A waveform needs one
    #[arg(long, value_name = "FILE")]
    bench: Option<PathBuf>,
    /// The protocol file of a JSON Lines trace that has no bench file
    #[arg(long, value_name = "FILE")]
    protocol: Option<PathBuf>,
    /// How many findings to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    findings: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Give up after this much wall-clock time, such as 30s or 10min
    #[arg(long, value_name = "TIME", value_parser = nvlsim_settings::parse_duration)]
    timeout: Option<Duration>,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    if args.bench.is_some() && args.protocol.is_some() {
        let remedy = "set `protocol` in the bench file";
        return Err(Failure::bad_input("--protocol", "does not go with --bench", remedy));
    }
    let _running = args
        .timeout
        .map(|timeout| give_up_after(timeout, "the trace had been read\nhelp: allow more time"));
    let bench = args.bench.as_ref().map(Bench::from_file).transpose()?;
    let implied = Setup::Implied { protocol: args.protocol.as_deref() };
    let setup = bench.as_ref().map_or(implied, Setup::Bench);

    let (mut findings, mut printed) = (Vec::new(), Ok(()));
    let summary = compare_file(&args.trace, setup, |found| {
        if !args.json && printed.is_ok() && findings.len() < args.findings {
            printed = writeln!(out, "{found}\n");
        }
        findings.push(found);
    });
    printed?;
    let unprinted = findings.split_off(args.findings.min(findings.len())).len();
    if args.json {
        print_json(out, &summary, &findings)?;
    } else if unprinted > 0 {
        writeln!(out, "--findings {} prints {unprinted} more\n", findings.len() + unprinted)?;
    }
    let summary = summary.map_err(|error| Failure::BadInput(error.to_string()))?;
    if !args.json {
        writeln!(out, "{} cycles\n{}", summary.cycles, summary.verdict)?;
    }
    Ok(summary.verdict.passed())
}

fn print_json(
    out: &mut impl Write,
    summary: &Result<Summary, nvlsim_trace::Error>,
    findings: &[Located],
) -> io::Result<()> {
    let mut object = json!({ "format": 1, "version": env!("CARGO_PKG_VERSION") });
    match summary {
        Ok(Summary { verdict, cycles, .. }) => {
            object["status"] = if verdict.passed() { "ok" } else { "mismatch" }.into();
            for (key, count) in [
                ("cycles", *cycles),
                ("compared", verdict.compared),
                ("outstanding", verdict.outstanding),
                ("failures", verdict.failures),
                ("waived", verdict.waived),
            ] {
                object[key] = count.into();
            }
            object["unchecked"] = verdict.unchecked.clone().into();
            let waivers = verdict.waivers.iter();
            object["waivers"] = waivers
                .map(|it| json!({ "rule": it.rule.name(), "reason": it.reason, "used": it.used }))
                .collect();
        }
        Err(_) if findings.is_empty() => return Ok(()),
        Err(_) => object["status"] = "failed".into(),
    }
    object["findings"] = findings.iter().map(finding).collect();
    writeln!(out, "{object:#}")
}

fn finding(Located { finding, time, line, .. }: &Located) -> Value {
    let Finding { rule, time: cycle, port, packet, field, expected, actual, note, before, .. } =
        finding;
    json!({
        "rule": rule.name(), "cycle": cycle, "time": time, "line": line, "port": port,
        "packet": packet, "field": field, "expected": expected, "actual": actual, "note": note,
        "before": before,
    })
}
