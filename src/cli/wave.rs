//! The flags that ask for a waveform.

use std::path::PathBuf;

use nvlsim_fabric::Config;
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Layer, kinds};
use nvlsim_verification::{Wave, WaveError, WaveOptions};

use super::{Failure, note};

#[derive(clap::Args, Default)]
pub(super) struct WaveArgs {
    /// Record a waveform of one simulation, which is then exact
    #[arg(long, value_name = "FILE.fst|FILE.vcd")]
    wave: Option<PathBuf>,
    /// Record only the signals or scopes that match, such as sw0.port3 or '*.state'; may be repeated
    #[arg(long, value_name = "GLOB", requires = "wave")]
    wave_match: Vec<String>,
    /// Record from this simulated time on, such as 2us
    #[arg(long, value_name = "TIME", requires = "wave")]
    wave_from: Option<String>,
    /// Record up to this simulated time
    #[arg(long, value_name = "TIME", requires = "wave")]
    wave_to: Option<String>,
}

fn time(flag: &str, text: Option<&str>) -> Result<Option<Time>, Failure> {
    let Some(text) = text else { return Ok(None) };
    let given = Layer::flag(flag, "time", text)?.peek("time", kinds::time(..=Time::HORIZON))?;
    Ok(given.map(|time| time.value))
}

impl WaveArgs {
    pub(super) fn is_asked(&self) -> bool {
        self.wave.is_some()
    }

    /// Creates the file, if one was asked for. `config` gives the first of the command's `runs`.
    pub(super) fn create(
        &self,
        runs: usize,
        config: impl FnOnce() -> Result<Config, nvlsim::Error>,
    ) -> Result<Option<Wave>, Failure> {
        let Some(path) = &self.wave else { return Ok(None) };
        if runs != 1 {
            return Err(Failure::bad_input(
                "--wave",
                &format!("records one simulation, and this command would run {runs}"),
                "ask for one size, as with `collective -b 4K -e 4K`, or for one copy, as with \
                 `p2p --gpus 0,1 --test write --engine sm --ways one`",
            ));
        }
        let mut options = WaveOptions::new(path);
        options.patterns.clone_from(&self.wave_match);
        options.from = time("--wave-from", self.wave_from.as_deref())?.unwrap_or(options.from);
        options.to = time("--wave-to", self.wave_to.as_deref())?.unwrap_or(options.to);
        let warn = |warning| {
            let remedy = "choose what is recorded with --wave-match, --wave-from and --wave-to";
            note(format_args!("warning: --wave: {warning}\nhelp: {remedy}"));
        };
        let config = config()?;
        nvlsim_verification::check_expectations(&config)?;
        Wave::create(&config, &options, warn).map(Some).map_err(|error| {
            let flag = match error {
                WaveError::Pattern { .. } => "--wave-match",
                WaveError::Window { .. } => "--wave-to",
                _ => "--wave",
            };
            Failure::BadInput(format!("{flag}: {error}"))
        })
    }
}
