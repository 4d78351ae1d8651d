//! `nvlsim completions`: a script with which a shell completes commands, flags and names.

use std::io::Write;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;
use nvlsim_fabric::Preset;
use nvlsim_traffic::collective::Kind;

use super::Outcome;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(nvlsim completions bash)
  nvlsim completions zsh > ~/.zfunc/_nvlsim
  nvlsim completions fish > ~/.config/fish/completions/nvlsim.fish")]
pub(super) struct Args {
    /// The shell that the script is for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    // A program with policies of its own has another name.
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = program.file_stem().and_then(|name| name.to_str()).unwrap_or("nvlsim");
    // The generator panics if its output is closed.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut with_names(super::command()), name, &mut script);
    out.write_all(&script)?;
    Ok(true)
}

/// Lists the names that arguments take. The real parser cannot, as it also takes files and other
/// spellings.
fn with_names(command: Command) -> Command {
    let is_sweep_of_sizes = command.get_name() == "collective";
    let offer = |arg: Arg| {
        let names: Vec<_> = match arg.get_id().as_str() {
            "system" => Preset::ALL.iter().map(|preset| preset.name).collect(),
            id if id == "collective" || (id == "kind" && is_sweep_of_sizes) => {
                Kind::ALL.iter().map(|kind| kind.name()).collect()
            }
            _ => return arg,
        };
        arg.value_parser(PossibleValuesParser::new(names)).value_hint(ValueHint::Unknown)
    };
    command.mut_args(offer).mut_subcommands(with_names)
}
