//! The flags that several commands share.

use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nvlsim::{Error, Policies, Scenario};
use nvlsim_fabric::Config;
use nvlsim_settings::Layer;
use nvlsim_settings::kinds::{count, text};

use super::Failure;
use super::recordings::RecordingArgs;

/// What this program's scenarios can name. It is set before the arguments are read.
pub(super) static POLICIES: OnceLock<Policies> = OnceLock::new();

/// Flags that override a scenario.
#[derive(clap::Args)]
pub(super) struct Overrides {
    /// A preset or a system file
    #[arg(long, value_name = "NAME|FILE")]
    system: Option<String>,
    /// Override a key; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The seed of every random stream
    #[arg(long, value_name = "N")]
    seed: Option<String>,
}

impl Overrides {
    pub(super) fn names_a_system(&self) -> bool {
        self.system.is_some()
    }

    /// The seed that these flags give, or else 1.
    pub(super) fn seed(&self) -> Result<u64, Error> {
        let Some(seed) = &self.seed else { return Ok(1) };
        let given = Layer::flag("--seed", "seed", seed)?.peek("seed", count(..))?;
        Ok(given.map_or(1, |seed| seed.value))
    }

    /// Refuses a `--set` of any of `keys`, which the command sets itself.
    pub(super) fn refuse_keys(&self, keys: &[&str], remedy: &str) -> Result<(), Failure> {
        for assignment in &self.set {
            let layer = Layer::set(assignment)?;
            if let Some(key) = keys.iter().find(|key| !matches!(layer.peek(key, text()), Ok(None)))
            {
                let problem = format!("{key}: is set twice");
                return Err(Failure::bad_input(&layer.place().to_string(), &problem, remedy));
            }
        }
        Ok(())
    }

    /// The scenario in `file`, if there is one, with these flags over it.
    pub(super) fn on_file(&self, file: Option<&Path>) -> Result<Scenario, Error> {
        let scenario = file.map_or_else(|| Ok(Scenario::new()), Scenario::from_file)?;
        self.on(scenario)
    }

    /// `scenario` with these flags over it.
    pub(super) fn on(&self, scenario: Scenario) -> Result<Scenario, Error> {
        let scenario = scenario.with_policies(POLICIES.get_or_init(Policies::new));
        let flags = [("--system", "system", &self.system), ("--seed", "seed", &self.seed)];
        self.set.iter().try_fold(set_by_flags(scenario, &flags)?, |scenario, assignment| {
            scenario.set(assignment)
        })
    }
}

/// Sets the key of each flag that was given.
pub(super) fn set_by_flags(
    scenario: Scenario,
    flags: &[(&str, &str, &Option<String>)],
) -> Result<Scenario, Error> {
    flags.iter().try_fold(scenario, |scenario, (flag, key, value)| match value {
        Some(value) => scenario.set_by_flag(flag, key, value),
        None => Ok(scenario),
    })
}

/// Flags of the commands that simulate.
#[derive(clap::Args, Clone, Copy, Default)]
pub(super) struct RunFlags {
    /// Print one JSON object
    #[arg(long)]
    pub(super) json: bool,
    /// Give up after this much wall-clock time, such as 30s or 10min
    #[arg(long, value_name = "TIME", value_parser = nvlsim_settings::parse_duration)]
    pub(super) timeout: Option<Duration>,
    /// Threads for runs side by side, and within a large run; results are the same for any [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) threads: Option<u16>,
    /// Simulate every packet of a large collective or a graph, and extrapolate nothing
    #[arg(long)]
    pub(super) exact: bool,
}

impl RunFlags {
    /// These flags with what is left of the time limit of a command that `started` earlier.
    pub(super) fn after(self, started: Instant) -> Self {
        Self { timeout: self.timeout.map(|limit| limit.saturating_sub(started.elapsed())), ..self }
    }

    /// `config` as these flags have it run.
    pub(super) fn apply(&self, config: Config) -> Config {
        if self.exact { config.exact() } else { config }
    }

    pub(super) fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, usize::from)
    }
}

/// Those flags, and what to record of a single simulation.
#[derive(clap::Args)]
pub(super) struct Execution {
    #[command(flatten)]
    pub(super) flags: RunFlags,
    #[command(flatten)]
    pub(super) recordings: RecordingArgs,
}

impl From<RunFlags> for Execution {
    fn from(flags: RunFlags) -> Self {
        Self { flags, recordings: RecordingArgs::default() }
    }
}
