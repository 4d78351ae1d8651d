//! `nvlsim size`: the smallest value of a key that meets some goals.

mod goal;
mod key;
mod page;
mod print;
mod runs;
mod search;
mod verdict;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use nvlsim::Policies;

use self::goal::Goal;
use self::key::Key;
use self::runs::{Runs, Stop};
use self::search::{Bounds, Search};
use self::verdict::Verdict;
use super::options::{Overrides, POLICIES, RunFlags};
use super::page::Html;
use super::{Failure, Outcome, note};

/// Without `--max`, the search ends at this many times the key's usual value, or at `ROOM` if that
/// is more. A key's range goes far beyond what a host's memory or a user's patience can take.
const REACH: u64 = 256;
const ROOM: u64 = 1 << 16;

const EXAMPLES: &str = "\
Examples:
  nvlsim size examples/long-cable.toml switch.buffer_flits --goal 'accepted_load>=99%'
  nvlsim size examples/all-reduce.toml switch.reduction.entries --goal 'time_us<=101%'
  nvlsim size examples/long-cable.toml link.replay_flits --set link.ber=1e-5 \\
      --goal 'accepted_load>=0.5' --goal 'sram_replay_bytes<=65536'

Exit status: 0 a value meets the goals; 1 none does, or the time ran out; 2 bad input.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The scenario file
    #[arg(value_name = "SCENARIO.toml")]
    scenario: PathBuf,
    /// A key that holds a whole number or a size, such as switch.buffer_flits
    key: String,
    /// 'METRIC>=NUMBER', 'METRIC<=NUMBER', a share of the best as in 'METRIC>=99%', or
    /// 'METRIC=WORD'; may be repeated, and all must be met
    #[arg(long, value_name = "GOAL", required = true)]
    goal: Vec<String>,
    /// The smallest value to try [default: the least that the key takes]
    #[arg(long, value_name = "VALUE")]
    min: Option<String>,
    /// Grow up to this value, even where the results have stopped improving
    #[arg(long, value_name = "VALUE")]
    max: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    html: Html,
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let goals = args.goal.iter().map(|goal| Goal::parse(goal)).collect::<Result<Vec<_>, _>>()?;
    let scenario = args.overrides.on_file(Some(&args.scenario))?;
    let config = scenario.resolve()?;
    let parameters = POLICIES.get_or_init(Policies::new).parameters();
    let key = Key::find(&args.key, &parameters, &scenario, &config)?;
    args.overrides.refuse_keys(&[&key.name], "the search sets it; bound it by --min and --max")?;
    nvlsim_verification::check_expectations(&config)?;
    goals.iter().try_for_each(|goal| goal.check(&scenario))?;

    let mut runs = Runs {
        scenario: &scenario,
        key: &key,
        goals: &goals,
        flags: args.flags,
        started: Instant::now(),
        points: BTreeMap::new(),
    };
    let mut search = Search::new(&goals, bounds(args, &key)?);
    refuse_a_futile_search(&runs, &search.bounds)?;
    for warning in config.warnings().iter().filter(|warning| warning.key != key.name) {
        note(format_args!("warning: {warning}"));
    }
    args.html.check()?;
    if scenario.settings()?.is_set_by_user("sweep") {
        note("note: this sizes the scenario without its [sweep]");
    }
    let is_finished = match search.run(&mut runs) {
        Ok(()) => true,
        Err(Stop::Timeout) => false,
        Err(Stop::Failure(failure)) => return Err(failure),
    };

    let verdict = Verdict { key: &key, search: &search, points: &runs.points };
    match args.flags.json {
        true => print::json(out, &verdict, is_finished)?,
        false => print::table(out, &verdict, is_finished)?,
    }
    let title = format!("The smallest {} for {}", key.name, args.scenario.display());
    args.html.write(&title, |page| page::fill(page, &verdict, &runs, is_finished))?;
    if !is_finished {
        note("error: --timeout: the time ran out before the search ended");
        return Ok(false);
    }
    verdict.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if search.answer().is_none() {
        note(format_args!("error: no value of {} meets the goal", key.name));
    }
    Ok(search.answer().is_some())
}

fn bounds(args: &Args, key: &Key) -> Result<Bounds, Failure> {
    let read = |flag: &str, text: &Option<String>| {
        let Some(text) = text else { return Ok(None) };
        let refuse = |why| Failure::BadInput(format!("{flag} {text:?}: {}: {why}", key.name));
        key.read(text).map(Some).map_err(refuse)
    };
    let (min, max) = (read("--min", &args.min)?, read("--max", &args.max)?);
    let (range, grid) = (&key.whole.range, key.grid);
    let usual = [key.own, key.default, min].into_iter().flatten().max().unwrap_or(0);
    let reach = usual.saturating_mul(REACH).max(ROOM).min(*range.end());
    let least = grid.ceiling(min.unwrap_or(*range.start()));
    let most = grid.floor(max.unwrap_or(reach));
    if least > most {
        let problem = format!("leave no value of {} to try", key.name);
        let remedy = format!("the first that it can take from there up is {}", key.spell(least));
        return Err(Failure::bad_input("--min and --max", &problem, &remedy));
    }
    let grow_to = if max.is_some() { u64::MAX } else { usual };
    Ok(Bounds { grid, least, most, own: key.own, grow_to })
}

/// Refuses bounds within which nothing runs, and a key that cannot affect the run.
fn refuse_a_futile_search(runs: &Runs<'_>, bounds: &Bounds) -> Result<(), Failure> {
    let (name, mut refusal, mut idle, mut accepted) = (&runs.key.name, None, None, 0);
    for value in bounds.rungs() {
        match runs.config(value).map(|config| config.warnings()) {
            Err(error) => refusal = Some((value, error)),
            Ok(warnings) => match warnings.into_iter().find(|warning| warning.key == *name) {
                Some(warning) => idle = Some(warning.reason),
                // The system's own value is never warned of, so it takes two to show an effect.
                None if accepted > 0 => return Ok(()),
                None => accepted += 1,
            },
        }
    }
    match (idle, refusal) {
        (Some(reason), _) => {
            let problem = format!("has no effect: {reason}");
            Err(Failure::bad_input(name, &problem, "size it in a scenario that uses it"))
        }
        (None, Some((value, error))) if accepted == 0 => {
            let (value, problem) = (runs.key.spell(value), error.problem());
            let problem = format!("every value between them is refused; at {value}, {problem}");
            Err(Failure::bad_input("--min and --max", &problem, error.remedy()))
        }
        _ => Ok(()),
    }
}
