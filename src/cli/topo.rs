//! `nvlsim topo`: the wiring, as `nvidia-smi topo -m` prints it.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use nvlsim_fabric::Wiring;
use serde_json::json;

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
        let parts = json!({ "gpus": wiring.gpus(), "switches": wiring.switches(), "links": wiring.bundles() });
        writeln!(out, "{parts:#}")?;
    } else {
        matrix(&mut out, &wiring)?;
    }
    out.flush()?;
    Ok(true)
}

fn matrix(out: &mut impl Write, wiring: &Wiring) -> io::Result<()> {
    let (gpus, mut has_gaps) = (0..wiring.gpus(), false);
    gpus.clone().try_for_each(|gpu| write!(out, "\tGPU{gpu}"))?;
    for a in gpus.clone() {
        write!(out, "\nGPU{a}")?;
        for b in gpus.clone() {
            match wiring.bonded_links(a, b) {
                _ if a == b => write!(out, "\t X ")?,
                0 => {
                    has_gaps = true;
                    write!(out, "\tN/A")?;
                }
                links => write!(out, "\tNV{links}")?,
            }
        }
    }
    writeln!(out, "\n\nLegend:\n\n  X    = Self")?;
    if has_gaps {
        writeln!(out, "  N/A  = No NVLink path; a real machine would use PCIe")?;
    }
    writeln!(out, "  NV#  = Connection traversing a bonded set of # NVLinks")
}
