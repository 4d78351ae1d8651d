//! The flags that record one simulation: as a waveform, or as a timeline.

use std::io;
use std::path::{Path, PathBuf};

use nvlsim_fabric::Config;
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Layer, kinds};
use nvlsim_verification::{
    Recordings, Timeline, TimelineFile, TimelineOptions, Wave, WaveError, WaveOptions,
};

use super::atomic::{self, Draft};
use super::{Failure, note};

#[derive(clap::Args, Default)]
pub(super) struct RecordingArgs {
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
    /// Record the steps, link use and faults of one simulation for Perfetto; it is then exact, unless it is a graph
    #[arg(long, value_name = "FILE.json")]
    timeline: Option<PathBuf>,
    /// Record the timeline from this simulated time on, such as 2us
    #[arg(long, value_name = "TIME", requires = "timeline")]
    timeline_from: Option<String>,
    /// Record it up to this simulated time
    #[arg(long, value_name = "TIME", requires = "timeline")]
    timeline_to: Option<String>,
    /// Leave out the steps after the first N, and likewise the link states and a graph's ops [default: 250000]
    #[arg(long, value_name = "N", requires = "timeline", value_parser = clap::value_parser!(u64).range(1..))]
    timeline_limit: Option<u64>,
}

impl TimelineFile for Draft {
    fn keep(self: Box<Self>) -> io::Result<()> {
        self.commit()
    }
}

fn time(flag: &str, text: Option<&str>) -> Result<Option<Time>, Failure> {
    let Some(text) = text else { return Ok(None) };
    let given = Layer::flag(flag, "time", text)?.peek("time", kinds::time(..=Time::HORIZON))?;
    Ok(given.map(|time| time.value))
}

impl RecordingArgs {
    /// Why the run must be exact, if it is recorded. A graph's timeline needs no packets.
    pub(super) fn exact_because(&self, is_graph: bool) -> Option<&'static str> {
        let wave = self.wave.as_ref().map(|_| "--wave records it");
        wave.or(self.timeline.as_ref().filter(|_| !is_graph).map(|_| "--timeline records it"))
    }

    /// Creates the files that were asked for. `config` gives the first of the command's `runs`.
    pub(super) fn create(
        &self,
        runs: usize,
        config: impl FnOnce() -> Result<Config, nvlsim::Error>,
    ) -> Result<Recordings, Failure> {
        let mut recordings = Recordings::default();
        if self.wave.is_none() && self.timeline.is_none() {
            return Ok(recordings);
        }
        if runs != 1 {
            return Err(Failure::bad_input(
                if self.wave.is_some() { "--wave" } else { "--timeline" },
                &format!("records one simulation, and this command would run {runs}"),
                "ask for one size, as with `collective -b 4K -e 4K`, or for one copy, as with \
                 `p2p --gpus 0,1 --test write --engine sm --ways one`",
            ));
        }
        let config = config()?;
        nvlsim_verification::check_expectations(&config)?;
        // The waveform comes last, since it replaces its file at once.
        if let Some(path) = &self.timeline {
            recordings.timeline = Some(self.timeline(path, &config)?);
        }
        if let Some(path) = &self.wave {
            recordings.wave = Some(self.wave(path, &config)?);
        }
        Ok(recordings)
    }

    fn wave(&self, path: &Path, config: &Config) -> Result<Wave, Failure> {
        let mut options = WaveOptions::new(path);
        options.patterns.clone_from(&self.wave_match);
        options.from = time("--wave-from", self.wave_from.as_deref())?.unwrap_or(options.from);
        options.to = time("--wave-to", self.wave_to.as_deref())?.unwrap_or(options.to);
        let warn = |warning| {
            let remedy = "choose what is recorded with --wave-match, --wave-from and --wave-to";
            note(format_args!("warning: --wave: {warning}\nhelp: {remedy}"));
        };
        Wave::create(config, &options, warn).map_err(|error| {
            let flag = match error {
                WaveError::Pattern { .. } => "--wave-match",
                WaveError::Window { .. } => "--wave-to",
                _ => "--wave",
            };
            Failure::BadInput(format!("{flag}: {error}"))
        })
    }

    fn timeline(&self, path: &Path, config: &Config) -> Result<Timeline, Failure> {
        let mut options = TimelineOptions::default();
        options.from =
            time("--timeline-from", self.timeline_from.as_deref())?.unwrap_or(options.from);
        options.to = time("--timeline-to", self.timeline_to.as_deref())?.unwrap_or(options.to);
        options.limit = self.timeline_limit.unwrap_or(options.limit);
        if options.to <= options.from {
            let error = WaveError::Window { from: options.from, to: options.to };
            return Err(Failure::BadInput(format!("--timeline-to: {error}")));
        }
        // This keeps a slip such as `--timeline scenario.toml` from replacing the scenario.
        if !atomic::has_extension(path, "json") && !atomic::is_stream(path) {
            let problem = format!("{} is not the name of a JSON file", path.display());
            return Err(Failure::bad_input("--timeline", &problem, "end the name in .json"));
        }
        let file = Draft::create(path).map_err(|error| {
            let problem = format!("cannot write {}: {error}", path.display());
            let remedy = "name a file in a folder that exists and may be written";
            Failure::bad_input("--timeline", &problem, remedy)
        })?;
        Ok(Timeline::new(config, &options, file, |warning| {
            let remedy =
                "choose what is recorded with --timeline-from, --timeline-to and --timeline-limit";
            note(format_args!("warning: --timeline: {warning}\nhelp: {remedy}"));
        }))
    }
}
