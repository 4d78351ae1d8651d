//! `nvlsim collective`: a size sweep with nccl-tests' flags.

use std::io::Write;

use nvlsim::{Error, Scenario};
use nvlsim_fabric::{Config, Workload};
use nvlsim_rtl_model::Element;

use super::nccl_table::Table;
use super::options::{Execution, Overrides, set_by_flags};
use super::sizes::SizeArgs;
use super::{Failure, Outcome, note, runner};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  nvlsim collective all-reduce --system dgx-h100 -b 8 -e 64M -f 2"
)]
pub(super) struct Args {
    /// The collective: all-reduce
    kind: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sizes: SizeArgs,
    /// How many GPUs take part [default: all]
    #[arg(short = 'g', long, value_name = "N")]
    ngpus: Option<String>,
    /// float, bfloat16, int32, or all [default: float]
    #[arg(short = 'd', long, value_name = "TYPE")]
    datatype: Option<String>,
    /// sum, or all [default: sum]
    #[arg(short = 'o', long, value_name = "OP")]
    op: Option<String>,
    /// The root rank; an all-reduce has none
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
    /// auto, ring or nvls [default: auto]
    #[arg(long, value_name = "ALGORITHM")]
    algo: Option<String>,
    /// auto or simple [default: auto]
    #[arg(long, value_name = "PROTOCOL")]
    proto: Option<String>,
    #[command(flatten)]
    execution: Execution,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let configs = configs(args)?;
    runner::warn(&configs);
    if args.root.is_some() {
        note("warning: -r: has no effect: an all-reduce has no root");
    }
    let mut table = Table::new(args.sizes.bounds(), args.sizes.step());
    let passed = runner::run_all(&configs, &args.execution, out, |out, config, report| {
        table.row(out, config, report)
    })?;
    if !args.execution.json {
        table.footer(out)?;
    }
    Ok(passed)
}

/// Every run of the sweep, all checked before the first one starts.
fn configs(args: &Args) -> Result<Vec<Config>, Failure> {
    let is_all = |flag: &Option<String>| flag.as_deref() == Some("all");
    let check = args.check.map(|iterations| (iterations > 0).to_string());
    let flags = [
        ("collective", "workload.collective", &Some(args.kind.clone())),
        ("-g", "workload.gpus", &args.ngpus),
        ("-o", "workload.op", if is_all(&args.op) { &None } else { &args.op }),
        ("-c", "workload.check", &check),
        ("--algo", "workload.algorithm", &args.algo),
        ("--proto", "workload.protocol", &args.proto),
    ];
    args.overrides.refuse_keys(
        &["workload.kind", "workload.size", "workload.inputs"],
        "choose sizes with -b and -e, or use `nvlsim run`",
    )?;
    for (flag, key, _) in flags
        .iter()
        .chain(&[("-d", "workload.dtype", &args.datatype)])
        .filter(|(.., value)| value.is_some())
    {
        args.overrides
            .refuse_keys(&[key], &format!("`{flag}` sets it too; give one or the other"))?;
    }
    let base = set_by_flags(args.overrides.on_file(None)?, &flags)?.set_by_flag(
        "nvlsim",
        "workload.kind",
        "collective",
    )?;

    let all_types = Element::ALL.iter().map(|element| Some(element.name().to_owned()));
    let types =
        if is_all(&args.datatype) { all_types.collect() } else { vec![args.datatype.clone()] };
    let (sizes, mut configs) = (args.sizes.sizes()?, Vec::new());
    for dtype in types {
        let scenario = set_by_flags(base.clone(), &[("-d", "workload.dtype", &dtype)])?;
        let Workload::Collective(empty) =
            sized(&scenario, sizes[0] / 8 * 8)?.workload().main().clone()
        else {
            continue;
        };
        // Like nccl-tests, round each size down to whole elements.
        let element = empty.operation().reduction.element.bytes() as u64;
        for size in &sizes {
            configs.push(sized(&scenario, size / element * element)?);
        }
    }
    Ok(configs)
}

fn sized(scenario: &Scenario, size: u64) -> Result<Config, Error> {
    scenario.clone().set_by_flag("-e", "workload.size", &size.to_string())?.resolve()
}
