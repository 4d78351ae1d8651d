//! `nvlsim schema`: the JSON Schema of this program's scenarios.

use std::io::Write;

use nvlsim::Policies;

use super::Outcome;
use super::options::POLICIES;

#[derive(clap::Args)]
#[command(after_help = "\
An editor with Taplo or Even Better TOML uses it for a file that starts with the line
`#:schema ./scenario.schema.json`.

Example:
  nvlsim schema > scenario.schema.json")]
pub(super) struct Args {}

pub(super) fn run(Args {}: &Args, out: &mut impl Write) -> Outcome {
    writeln!(out, "{:#}", POLICIES.get_or_init(Policies::new).json_schema())?;
    Ok(true)
}
