//! `nvlsim import`: a real machine's topology dump, as a system file.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nvlsim_import::{Gpu, LIMIT_MIB, Options, Wiring};
use serde::Serialize;
use serde_json::json;

use super::pasted::Pasted;
use super::{Outcome, note};

const AFTER_HELP: &str = "\
The format is recognised by itself. The output's first comment gives the reading, and each assumption with what settles it.

Examples:
  nvidia-smi topo -m | nvlsim import - --gpu h100 > machine.toml
  nvlsim import nccl-topo.xml --json";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// What `nvidia-smi topo -m` or `nvidia-smi nvlink -s` printed, NCCL's topology XML, or several
    /// of these; or - for standard input
    file: PathBuf,
    /// The GPUs' model, such as v100, a100, h100, h800, b200, gb200, a100-pcie or rtx-3090
    #[arg(long, value_name = "MODEL")]
    gpu: Option<Gpu>,
    /// Whether the links lead to switches or to other GPUs
    #[arg(long, ignore_case = true, value_parser = wirings())]
    wiring: Option<Wiring>,
    /// How many GPUs the machine has, if the file shows only some
    #[arg(long, value_name = "N")]
    gpus: Option<u16>,
    /// How many switches the machine has
    #[arg(long, value_name = "N")]
    switches: Option<u16>,
    /// Take only this one of the file's dumps of each format, counting from 1
    #[arg(long, value_name = "N")]
    dump: Option<usize>,
    /// Print one JSON object, with the reading, the assumptions and the system file
    #[arg(long)]
    json: bool,
}

fn wirings() -> impl TypedValueParser<Value = Wiring> {
    PossibleValuesParser::new(["switched", "direct"]).map(|name| {
        if name.eq_ignore_ascii_case("direct") { Wiring::Direct } else { Wiring::Switched }
    })
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let pasted = Pasted::read(&args.file, LIMIT_MIB, "a topology dump")?;
    let mut options = Options::default();
    (options.gpu, options.wiring, options.dump) = (args.gpu, args.wiring, args.dump);
    (options.gpus, options.switches) = (args.gpus, args.switches);
    let import = match nvlsim_import::import(&pasted.bytes, &options) {
        Ok(import) => import,
        Err(error) => {
            if let Some(reading) = error.reading.as_ref().filter(|_| args.json) {
                print_json(out, json!({ "reading": reading, "refused": error.problem }))?;
            }
            return Err(pasted.blame(&error));
        }
    };
    if args.json {
        print_json(out, &import)?;
        return Ok(true);
    }
    out.write_all(import.file.as_bytes())?;
    // Whoever sends the file elsewhere does not see its comment.
    if !io::stdout().is_terminal() {
        note(format_args!("read: {}", import.reading));
        import.assumptions.iter().for_each(|it| note(format_args!("assumed: {it}")));
        import.warnings.iter().for_each(|it| note(format_args!("warning: {it}.")));
    }
    Ok(true)
}

fn print_json(out: &mut impl Write, fields: impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Object<F> {
        format: u32,
        version: &'static str,
        #[serde(flatten)]
        fields: F,
    }
    let object = Object { format: 1, version: env!("CARGO_PKG_VERSION"), fields };
    writeln!(out, "{}", serde_json::to_string_pretty(&object)?)
}
