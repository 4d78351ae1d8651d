//! The command line. Results go to standard output, and everything that varies between runs to
//! standard error.

mod atomic;
mod buffers;
mod collective;
mod collective_page;
mod compare;
mod completions;
mod coverage;
mod deadline;
mod gpus;
mod graph_tables;
mod import;
mod links;
mod model;
mod nccl_table;
mod options;
mod output;
mod p2p;
mod page;
mod pasted;
mod recordings;
mod results;
mod run;
mod runner;
mod schema;
mod show;
mod size;
mod sizes;
mod snapshot;
mod stress;
mod summary;
mod sweep;
mod topo;
mod validate;
mod vectors;
mod warnings;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::Output;

/// A cycle-approximate model of an NVLink/NVSwitch fabric that carries real data
#[derive(Parser)]
#[command(name = "nvlsim", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  nvlsim collective all-reduce --system dgx-h100 -b 8 -e 64M -f 2
  nvlsim show --system dgx-h100 > scenario.toml
  nvlsim run scenario.toml --set link.ber=1e-6 --json
  nvlsim sweep examples/head-of-line.toml --vary switch.queues=fifo,voq --out queues
  nvlsim snapshot check examples/hot-spot.toml

Exit status: 0 success; 1 a check failed or the run could not finish; 2 bad input.";

#[derive(Subcommand)]
enum Command {
    /// Run one scenario
    Run(run::Args),
    /// Record the results of scenarios, or check them against that record
    Snapshot(snapshot::Args),
    /// Sweep a collective over sizes, and print it as nccl-tests does
    Collective(Box<collective::Args>),
    /// Run a scenario at every combination of some keys' values, and plot the results
    Sweep(Box<sweep::Args>),
    /// Print bandwidth and latency matrices between GPUs
    P2p(p2p::Args),
    /// Set a real nccl-tests log beside the model, size by size
    Validate(Box<validate::Args>),
    /// Run one scenario, and print each link's state, rate and counters
    #[command(after_help = "Example:\n  nvlsim links examples/link-down.toml")]
    Links(run::Args),
    /// Run one scenario, and print how full its buffers and tables were
    #[command(after_help = "Example:\n  nvlsim buffers examples/head-of-line.toml")]
    Buffers(run::Args),
    /// Find the smallest buffer, replay depth or table that meets a goal
    Size(Box<size::Args>),
    /// Run scenarios, and print the holes in their functional coverage
    Coverage(coverage::Args),
    /// Run the property checks on random machines, with your policies and settings
    Stress(stress::Args),
    /// Check a trace or a waveform of RTL against the model
    Compare(compare::Args),
    /// Write stimulus and expected results of a block, for $readmemh
    Vectors(vectors::Args),
    /// List the presets
    Systems(show::SystemsArgs),
    /// Make a system file from a real machine's `nvidia-smi` output or NCCL topology
    Import(import::Args),
    /// Print the wiring, as `nvidia-smi topo -m` does
    Topo(topo::Args),
    /// Print the resolved configuration as a scenario, with each value's origin
    Show(show::Args),
    /// Print a JSON Schema, with which an editor completes and checks scenarios
    Schema(schema::Args),
    /// Print a script with which a shell completes commands, flags and presets
    Completions(completions::Args),
}

/// Why a command stopped short.
enum Failure {
    BadInput(String),
    Output(io::Error),
}

impl Failure {
    fn bad_input(flag: &str, problem: &str, remedy: &str) -> Self {
        Self::BadInput(format!("{flag}: {problem}\nhelp: {remedy}"))
    }
}

impl From<nvlsim::Error> for Failure {
    fn from(error: nvlsim::Error) -> Self {
        Self::BadInput(error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// Whether every run passed.
type Outcome = Result<bool, Failure>;

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn note(line: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn command() -> clap::Command {
    Cli::command()
}

pub(crate) fn main(policies: nvlsim::Policies) -> ExitCode {
    options::POLICIES.get_or_init(|| policies);
    let matches = command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let has_page = (matches.subcommand())
        .is_some_and(|(_, flags)| matches!(flags.try_get_one::<PathBuf>("html"), Ok(Some(_))));
    let out = &mut Output::new(io::stdout().lock(), has_page);
    let outcome = match cli.command {
        Command::Run(args) => run::run(&args, out),
        Command::Snapshot(args) => snapshot::run(&args, out),
        Command::Collective(args) => collective::run(&args, out),
        Command::Sweep(args) => sweep::run(&args, out),
        Command::P2p(args) => p2p::run(args, out),
        Command::Validate(args) => validate::run(*args, out),
        Command::Import(args) => import::run(&args, out),
        Command::Topo(args) => topo::run(&args, out),
        Command::Links(args) => links::run(&args, out),
        Command::Buffers(args) => buffers::run(&args, out),
        Command::Size(args) => size::run(&args, out),
        Command::Coverage(args) => coverage::run(args, out),
        Command::Stress(args) => stress::run(&args, out),
        Command::Compare(args) => compare::run(&args, out),
        Command::Vectors(args) => vectors::run(&args, out),
        Command::Systems(args) => show::systems(&args, out),
        Command::Show(args) => show::show(&args, out),
        Command::Schema(args) => schema::run(&args, out),
        Command::Completions(args) => completions::run(&args, out),
    };
    match outcome.and_then(|passed| Ok(out.finish().map(|()| passed)?)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(Failure::BadInput(message)) => {
            note(format_args!("error: {message}"));
            ExitCode::from(2)
        }
        Err(Failure::Output(error)) => {
            if error.kind() != io::ErrorKind::BrokenPipe {
                note(format_args!("error: cannot write the results: {error}"));
            }
            ExitCode::FAILURE
        }
    }
}
