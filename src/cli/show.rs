//! `nvlsim show` and `nvlsim systems`: what a scenario or a preset resolves to.

use std::io::Write;
use std::path::PathBuf;

use nvlsim::Scenario;
use nvlsim_fabric::Preset;
use serde_json::json;

use super::options::Overrides;
use super::{Outcome, warnings};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim show --system dgx-h100 > scenario.toml")]
pub(super) struct Args {
    /// The scenario file; without one, give --system
    #[arg(value_name = "SCENARIO")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// Print the values as JSON, without their origins
    #[arg(long)]
    json: bool,
}

pub(super) fn show(args: &Args, out: &mut impl Write) -> Outcome {
    let config = args.overrides.on_file(args.scenario.as_deref())?.resolve_with_example()?;
    warnings::warn(std::slice::from_ref(&config));
    if args.json {
        writeln!(out, "{:#}", config.to_json())?;
    } else {
        write!(out, "{}", config.show())?;
    }
    Ok(true)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvlsim systems --json")]
pub(super) struct SystemsArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn systems(args: &SystemsArgs, out: &mut impl Write) -> Outcome {
    let mut systems = Vec::new();
    for preset in Preset::ALL {
        let config = Scenario::new()
            .set_by_flag("--system", "system", preset.name)?
            .resolve_with_example()?;
        systems.push((preset.name, config.parts(), preset.summary()));
    }
    if args.json {
        let entries = systems.iter().map(|(name, [gpus, switches, links], summary)| {
            json!({ "name": name, "gpus": gpus, "switches": switches, "links": links, "summary": summary })
        });
        writeln!(out, "{:#}", json!({ "systems": entries.collect::<Vec<_>>() }))?;
        return Ok(true);
    }
    writeln!(out, "{:<12} {:>5} {:>9} {:>6}", "NAME", "GPUS", "SWITCHES", "LINKS")?;
    for (name, [gpus, switches, links], summary) in systems {
        writeln!(out, "{name:<12} {gpus:>5} {switches:>9} {links:>6}  {summary}")?;
    }
    Ok(true)
}
