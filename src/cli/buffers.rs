//! `nvlsim buffers`: how full each kind of buffer was in a run.

use std::io::Write;

use super::{Outcome, run};

pub(super) fn run(args: &run::Args, out: &mut impl Write) -> Outcome {
    run::run(args, out)
}
