//! `nvlsim collective`: a size sweep with nccl-tests' flags.

use std::io::Write;

use nvlsim::{Error, Scenario};
use nvlsim_fabric::{Collective, Config, Workload};
use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::Operation;

use super::collective_page::CollectivePage;
use super::gpus::parse_gpus;
use super::nccl_table::Table;
use super::options::{Execution, Overrides, set_by_flags};
use super::page::Html;
use super::runner::{self, Effort, Runs};
use super::sizes::{MAX_SIZES, SizeArgs};
use super::{Failure, Outcome, note, warnings};

/// What `-o all` stands for in nccl-tests.
const ALL_OPS: [&str; 6] = ["sum", "prod", "max", "min", "avg", "mulsum"];
/// nccl-tests rounds each rank's block down to a multiple of this.
const BLOCK_UNIT_BYTES: u64 = 16;

const AFTER_HELP: &str = "\
A size is that of one rank's larger buffer, as in nccl-tests. Large sizes are extrapolated, and marked so.

Examples:
  nvlsim collective all-reduce --system dgx-h100 -b 8 -e 8G -f 2
  nvlsim collective alltoall_perf --system dgx-a100 -g 4-7 -b 1M -e 64M -f 4
  nvlsim collective reduce --system dgx2 -b 4K -e 4K -d all -o all -r 3";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// all-reduce, all-gather, reduce-scatter, all-to-all, broadcast, reduce or send-recv; or
    /// nccl-tests' name for one, such as all_reduce_perf
    kind: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sizes: SizeArgs,
    /// How many GPUs take part, or which in the order of their ranks, as in 0,2,4-7 [default: all]
    #[arg(short = 'g', long, value_name = "N|LIST")]
    ngpus: Option<String>,
    /// int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16, f8e4m3, f8e5m2, or
    /// all [default: float]
    #[arg(short = 'd', long, value_name = "TYPE")]
    datatype: Option<String>,
    /// sum, prod, max, min, avg, mulsum, or all of those; for integers also and, or, xor [default: sum]
    #[arg(short = 'o', long, value_name = "OP")]
    op: Option<String>,
    /// The root rank of a broadcast or a reduce, or all [default: 0]
    #[arg(short = 'r', long, value_name = "RANK")]
    root: Option<String>,
    /// 1 checks the data at every size and 0 at none [default: up to 1M]
    #[arg(short = 'c', long, value_name = "0|1")]
    check: Option<u32>,
    /// Accepted for nccl-tests' sake; one simulation stands for every iteration
    #[arg(short = 'n', long, value_name = "N")]
    iters: Option<u32>,
    /// Accepted for nccl-tests' sake; a simulation needs no warm-up
    #[arg(short = 'w', long = "warmup_iters", value_name = "N")]
    warmup_iters: Option<u32>,
    /// ring, tree, nvls (in the switches), direct, or auto to choose by a cost model [default: auto]
    #[arg(long, value_name = "ALGORITHM")]
    algo: Option<String>,
    /// ll, ll128, simple, or auto to choose by a cost model [default: auto]
    #[arg(long, value_name = "PROTOCOL")]
    proto: Option<String>,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    html: Html,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let sweep = Sweep::new(args)?;
    let runs = Runs { efforts: sweep.survey()?, config: &|run| sweep.config(run) };
    let mut table = Table::new(args.sizes.bounds(), args.sizes.step());
    args.html.check()?;
    let mut page = CollectivePage::default();
    let watch = |config: &_, report: &_| {
        if args.html.is_asked() {
            page.add(config, report);
        }
    };
    let passed = runner::run_each(&runs, &args.execution, out, watch, |out, config, report| {
        table.row(out, config, report)
    })?;
    if !args.execution.flags.json {
        table.footer(out)?;
    }
    page.write(&args.html)?;
    Ok(passed)
}

/// The runs of one command, in nccl-tests' order: by type, by operation, by root, and by size.
/// Each is resolved only when its turn comes, because a large system's routes take megabytes.
struct Sweep {
    /// The scenario for each type and operation, and what it computes.
    series: Vec<(Scenario, Operation)>,
    /// What `-r all` stands for. Otherwise the scenario's own root is the only one.
    roots: Vec<Option<String>>,
    sizes: Vec<u64>,
    /// The equal blocks that a size is cut into, if it is.
    blocks: Option<u64>,
}

fn is_all(flag: &Option<String>) -> bool {
    flag.as_deref().is_some_and(|value| value.eq_ignore_ascii_case("all"))
}

/// The flag's value, unless that is `all`.
fn single(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|_| !is_all(flag))
}

fn each(values: impl IntoIterator<Item = impl ToString>) -> Vec<Option<String>> {
    values.into_iter().map(|value| Some(value.to_string())).collect()
}

impl Sweep {
    fn new(args: &Args) -> Result<Self, Failure> {
        let (base, sizes) = (args.scenario()?, args.sizes.sizes()?);
        let series = args.series(&base)?;
        let Operation { kind, gpus, .. } = series[0].1.clone();
        let idle = [
            ("-o", &args.op, kind.reduces(), "only moves data"),
            ("-r", &args.root, kind.has_root(), "has no root"),
        ];
        for (flag, value, applies, reason) in idle {
            if is_all(value) && !applies {
                note(format_args!("warning: {flag} all: has no effect: {} {reason}", kind.name()));
            }
        }
        let roots =
            if is_all(&args.root) && kind.has_root() { each(0..gpus.len()) } else { vec![None] };
        let runs = series.len() * roots.len() * sizes.len();
        if runs > MAX_SIZES {
            let problem = format!("gives {runs} runs, and a sweep has at most {MAX_SIZES}");
            return Err(Failure::bad_input(
                "all",
                &problem,
                "take fewer sizes, types, operations or roots",
            ));
        }
        Ok(Self { series, roots, sizes, blocks: kind.has_blocks().then_some(gpus.len() as u64) })
    }

    fn config(&self, run: usize) -> Result<Config, Error> {
        let (round, size) = (run / self.sizes.len(), self.sizes[run % self.sizes.len()]);
        let (scenario, operation) = &self.series[round / self.roots.len()];
        let element = operation.reduction.element.bytes() as u64;
        let root = &self.roots[round % self.roots.len()];
        let unit = self.blocks.map_or(element, |blocks| blocks * BLOCK_UNIT_BYTES);
        sized(
            &set_by_flags(scenario.clone(), &[("-r", "workload.root", root)])?,
            size / unit * unit,
        )
    }

    /// Resolves the runs at which bad input shows, warns of settings that affect none of them, and
    /// estimates every run's effort from them.
    fn survey(&self) -> Result<Vec<Effort>, Error> {
        let last = self.sizes.len() - 1;
        let checked = self.sizes.iter().rposition(|&it| it <= Collective::CHECKED_BY_DEFAULT);
        let mut places = vec![0, checked.unwrap_or(0), last];
        places.dedup();
        let samples = places.iter().map(|&run| self.config(run)).collect::<Result<Vec<_>, _>>()?;
        for series in 1..self.series.len() {
            self.config(series * self.roots.len() * self.sizes.len() + last)?;
        }
        warnings::warn(&samples);

        let efforts: Vec<_> = samples.iter().map(Effort::of).collect();
        let effort = |place: usize| {
            let sample = places.partition_point(|&it| it < place);
            efforts[sample]
                .times(self.sizes[place] as f64 / self.sizes[places[sample]].max(1) as f64)
        };
        let efforts: Vec<_> = (0..=last).map(effort).collect();
        Ok(efforts.repeat(self.series.len() * self.roots.len()))
    }
}

impl Args {
    /// `base` with each type and operation that can run; there is at least one. A note names the others.
    fn series(&self, base: &Scenario) -> Result<Vec<(Scenario, Operation)>, Error> {
        let all_types = each(Element::ALL.iter().map(|element| element.name()));
        let types = if is_all(&self.datatype) { all_types } else { vec![None] };
        let ops = if is_all(&self.op) { each(ALL_OPS) } else { vec![None] };
        let (mut series, mut refusal, mut skipped) = (Vec::new(), None, String::new());
        for dtype in &types {
            let mut refused = Vec::new();
            for op in &ops {
                let flags = [("-d", "workload.dtype", dtype), ("-o", "workload.op", op)];
                let scenario = set_by_flags(base.clone(), &flags)?;
                match sized(&scenario, 0).map(|config| operation(&config)) {
                    Ok(operation) if operation.kind.reduces() => series.push((scenario, operation)),
                    Ok(operation) => {
                        series.push((scenario, operation));
                        break;
                    }
                    Err(error) if flags.iter().any(|(_, key, _)| *key == error.key()) => {
                        refusal.get_or_insert(error);
                        refused.push(op.as_deref().unwrap_or_default());
                    }
                    Err(error) => return Err(error),
                }
            }
            if !refused.is_empty() {
                let words =
                    format!("{} {}", dtype.as_deref().unwrap_or_default(), refused.join(", "));
                skipped += &format!("\n  {}", words.trim());
            }
        }
        match refusal {
            Some(error) if series.is_empty() => return Err(error),
            Some(error) => note(format_args!(
                "note: these cannot run and are skipped; for example, {}:{skipped}",
                error.problem()
            )),
            None => {}
        }
        Ok(series)
    }

    /// What all runs have in common.
    fn scenario(&self) -> Result<Scenario, Failure> {
        let kind = Some(self.kind.clone());
        let check = self.check.map(|iterations| (iterations > 0).to_string());
        let gpus = self.ngpus.as_deref().map(ranks).transpose()?;
        let flags = [
            ("collective", "workload.collective", &kind),
            ("-g", "workload.gpus", &gpus),
            ("-d", "workload.dtype", &self.datatype),
            ("-o", "workload.op", &self.op),
            ("-r", "workload.root", &self.root),
            ("-c", "workload.check", &check),
            ("--algo", "workload.algorithm", &self.algo),
            ("--proto", "workload.protocol", &self.proto),
        ];
        self.overrides.refuse_keys(
            &["workload.kind", "workload.size", "workload.inputs"],
            "choose sizes with -b and -e, or use `nvlsim run`",
        )?;
        // An error blames the latest of the flags that it concerns, so this one goes first.
        let first = Scenario::new().set_by_flag("nvlsim", "workload.kind", "collective")?;
        let mut scenario = self.overrides.on(first)?;
        for (flag, key, value) in flags.into_iter().filter(|(.., value)| value.is_some()) {
            let remedy = format!("`{flag}` sets it too; give one or the other");
            self.overrides.refuse_keys(&[key], &remedy)?;
            let takes_all = matches!(flag, "-g" | "-d" | "-o" | "-r");
            let value = if takes_all { single(value) } else { value.clone() };
            scenario = set_by_flags(scenario, &[(flag, key, &value)])?;
        }
        Ok(scenario)
    }
}

/// The value of `-g`, with its ranges written out.
fn ranks(text: &str) -> Result<String, Failure> {
    if text.eq_ignore_ascii_case("all") || text.parse::<u64>().is_ok() {
        return Ok(text.to_owned());
    }
    let remedy = "give a number of GPUs, or a list such as 0,2,4-7";
    let gpus = parse_gpus(text).map_err(|problem| Failure::bad_input("-g", &problem, remedy))?;
    Ok(format!("{gpus:?}").replace(' ', ""))
}

fn sized(scenario: &Scenario, size: u64) -> Result<Config, Error> {
    scenario.clone().set_by_flag("-e", "workload.size", &size.to_string())?.resolve()
}

fn operation(config: &Config) -> Operation {
    match config.workload().main() {
        Workload::Collective(collective) => collective.operation().clone(),
        _ => unreachable!("the command sets the kind of workload"),
    }
}
