//! `nvlsim validate`: a real log of nccl-tests beside the model, size by size.

mod comparison;
mod inference;
mod nodes;
mod page;
mod plan;

use std::io::Write;
use std::path::PathBuf;

use nvlsim_import::nccl_tests::{self, Run};
use nvlsim_plot::Unit;
use nvlsim_settings::kinds::bytes;
use nvlsim_settings::{Kind as _, Value};
use nvlsim_traffic::collective::Kind;
use serde::Serialize;

use self::comparison::{Compared, Reading, Score};
use self::plan::{Obstacle, Plan};
use super::options::{Execution, Overrides};
use super::page::{Html, Witness};
use super::pasted::Pasted;
use super::runner::{self, Effort, Runs};
use super::{Failure, Outcome, note, results, warnings};

const OWN_KEYS: [&str; 9] = [
    "workload.kind",
    "workload.check",
    "workload.collective",
    "workload.gpus",
    "workload.size",
    "workload.inputs",
    "workload.dtype",
    "workload.op",
    "workload.root",
];

#[derive(clap::Args)]
#[command(after_help = "What a flag leaves out is inferred from the log.\n\n\
                        Example:\n  all_reduce_perf -b 8 -e 8G -f 2 -g 8 | nvlsim validate -")]
pub(super) struct Args {
    /// What nccl-tests printed, or - for standard input
    log: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    /// The collective, such as all-reduce or all_reduce_perf
    #[arg(long, value_name = "KIND", value_parser = parse_kind)]
    collective: Option<Kind>,
    /// How many GPUs took part, in all processes together
    #[arg(short = 'g', long, alias = "gpus", value_name = "N", value_parser = clap::value_parser!(u16).range(2..))]
    ngpus: Option<u16>,
    /// The elements' type
    #[arg(short = 'd', long, value_name = "TYPE")]
    datatype: Option<String>,
    /// The operation
    #[arg(short = 'o', long, value_name = "OP")]
    op: Option<String>,
    /// The root rank
    #[arg(short = 'r', long, value_name = "RANK")]
    root: Option<String>,
    /// auto, ring, tree, nvls or direct [default: auto]
    #[arg(long, value_name = "ALGORITHM")]
    algo: Option<String>,
    /// auto, ll, ll128 or simple [default: auto]
    #[arg(long, value_name = "PROTOCOL")]
    proto: Option<String>,
    /// Leave out smaller sizes
    #[arg(short = 'b', long, value_name = "SIZE", value_parser = parse_size)]
    minbytes: Option<u64>,
    /// Leave out larger sizes
    #[arg(short = 'e', long, value_name = "SIZE", value_parser = parse_size)]
    maxbytes: Option<u64>,
    /// Take only this one of the log's runs, counting from 1
    #[arg(long, value_name = "N")]
    run: Option<usize>,
    /// The log's hosts are containers on one node
    #[arg(long)]
    one_node: bool,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    html: Html,
}

fn parse_kind(text: &str) -> Result<Kind, String> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "").replace("perf", "");
    Kind::ALL.iter().copied().find(|kind| plain(kind.name()) == plain(text)).ok_or_else(|| {
        format!(
            "use one of: {}",
            Kind::ALL.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ")
        )
    })
}

/// A scenario's size, or nccl-tests' own, whose K, M and G are powers of 1024.
fn parse_size(text: &str) -> Result<u64, String> {
    let is_short = text.ends_with(['k', 'K', 'm', 'M', 'g', 'G']);
    let size = Value::Text(if is_short { text.to_uppercase() + "iB" } else { text.into() });
    bytes(0..=u64::MAX).read(&size).map_err(|_| "write a size such as 8, 512K or 8G".into())
}

pub(super) fn run(mut args: Args, out: &mut impl Write) -> Outcome {
    args.overrides
        .refuse_keys(&OWN_KEYS, "the log gives it; this command's flags override the log")?;
    let json = std::mem::take(&mut args.execution.flags.json);
    let pasted = Pasted::read(&args.log, nccl_tests::LIMIT_MIB, "a log of nccl-tests")?;
    let log = nccl_tests::read(&pasted.bytes).map_err(|error| pasted.blame(&error))?;
    let Pasted { name, .. } = pasted;
    let plans = plans(&args, &name, &log)?;
    let rows: Vec<_> =
        plans.iter().flat_map(|plan| plan.rows.iter().map(move |&row| (plan, row))).collect();
    let config = |index: usize| rows[index].0.config(&args, &name, rows[index].1);
    // Every row is checked before the first one runs.
    let efforts = (0..rows.len())
        .map(|index| Ok(Effort::of(&config(index)?)))
        .collect::<Result<_, Failure>>()?;
    warnings::warn(&[config(0)?, config(rows.len() - 1)?]);

    let (mut compared, mut reports) = (Vec::new(), Vec::new());
    let mut largest = super::summary::Largest::default();
    let runs = Runs { efforts, config: &config };
    args.html.check()?;
    let (mut witness, mut watched) = (Witness::default(), rows.iter());
    let watch = |config: &_, report: &_| {
        if let Some((plan, row)) = watched.next().filter(|_| args.html.is_asked()) {
            let size = Unit::Bytes.label(row.head.size as f64);
            witness.offer(
                format!("{size} in the model of run {}", plan.reading.run),
                config,
                report,
            );
        }
    };
    let passed = runner::run_each(&runs, &args.execution, out, watch, |out, _, report| {
        let (Plan { reading, kind, rows: own, .. }, row) = rows[compared.len()];
        compared.push(Compared::new(reading.run, row, kind.bus_factor(reading.gpus), report));
        if json {
            reports.push(report.clone());
            return Ok(());
        }
        largest.consider(report)?;
        let so_far = &compared[compared.partition_point(|it| it.run < reading.run)..];
        if so_far.len() == 1 {
            reading.print(out)?;
        }
        so_far[so_far.len() - 1].print(out)?;
        if so_far.len() == own.len() {
            Score::of(so_far).print(out, "Mean error")?;
            writeln!(out, "#")?;
        }
        Ok(())
    })?;

    if json {
        #[derive(Serialize)]
        struct Summary<'a> {
            readings: Vec<&'a Reading>,
            rows: &'a [Compared],
            #[serde(flatten)]
            score: Score,
        }
        let readings = plans.iter().map(|plan| &plan.reading).collect();
        results::print(
            out,
            Summary { readings, rows: &compared, score: Score::of(&compared) },
            &reports,
        )?;
    } else if plans.len() > 1 {
        Score::of(&compared).print(out, "Mean error of all runs")?;
        writeln!(out, "#")?;
    }
    largest.print(out)?;
    args.html.write(&format!("{name} beside the model"), |page| {
        witness.add_to(page::fill(page, plans.iter().map(|plan| &plan.reading), &compared))
    })?;
    Ok(passed)
}

/// The plan of each chosen run that the model can be set beside. There is at least one.
fn plans<'a>(args: &Args, name: &str, log: &'a [Run]) -> Result<Vec<Plan<'a>>, Failure> {
    if let Some(run) = args.run.filter(|run| !(1..=log.len()).contains(run)) {
        let remedy = format!("name one from 1 to {}", log.len());
        return Err(Failure::bad_input("--run", &format!("{name} has no run {run}"), &remedy));
    }
    let (mut plans, mut skipped) = (Vec::new(), Vec::new());
    for (number, run) in
        (1..).zip(log).filter(|&(number, _)| args.run.is_none_or(|it| it == number))
    {
        match Plan::new(args, name, number, run) {
            Ok(plan) => plans.push(plan),
            Err(Obstacle::Beyond(why)) => skipped.push(why),
            Err(Obstacle::BadInput(failure)) => return Err(failure),
        }
    }
    if plans.is_empty() {
        return Err(Failure::BadInput(skipped.join("\n")));
    }
    skipped.iter().for_each(|why| note(format_args!("warning: not compared: {why}")));
    Ok(plans)
}
