//! Waveforms: a listener that turns the probes' records into an FST or a VCD file.
//!
//! It streams. What it holds is one value for each signal, the changes of the packets that are on
//! the wires, and one block of an FST file. `docs/waveforms.md` lists the signals.

mod file;
mod selection;
mod signals;
mod timeline;
mod tracer;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use nvlsim_fabric::{Config, Fabric, Record};
use nvlsim_rtl_model::Time;

use self::file::{Format, WaveFile};
use self::selection::Selection;
use self::timeline::Timeline;
use self::tracer::Tracer;

/// A file is huge from this size on. Its size is foretold once it has a small part of that.
const HUGE_BYTES: u64 = 1 << 30;
const SAMPLE_SHARE: u64 = 256;

/// What to record, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaveOptions {
    /// The file, whose name ends in `.fst` or `.vcd`.
    pub path: PathBuf,
    /// Globs for the signals or scopes to record. With none, all are recorded.
    pub patterns: Vec<String>,
    /// The start of the window of simulated time.
    pub from: Time,
    /// Its end, or [`Time::NEVER`].
    pub to: Time,
    /// A file that looks like growing beyond this many bytes is warned of.
    pub huge_bytes: u64,
}

impl WaveOptions {
    /// Every signal, for the whole run.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let (from, to) = (Time::ZERO, Time::NEVER);
        Self { path: path.into(), patterns: Vec::new(), from, to, huge_bytes: HUGE_BYTES }
    }
}

/// Why a waveform cannot be recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WaveError {
    /// The file's name does not give its format.
    #[error("{} names no waveform format\nhelp: end the name in .fst, or in .vcd for text", .0.display())]
    Format(PathBuf),
    /// A pattern is no glob, or matches nothing.
    #[error("`{pattern}` {problem}\nhelp: {remedy}")]
    Pattern {
        /// As it was given.
        pattern: String,
        /// What is wrong with it.
        problem: String,
        /// What to write instead.
        remedy: String,
    },
    /// The window holds no time.
    #[error("the window ends at {to}, which is not after its start at {from}\nhelp: end it later")]
    Window {
        /// Its start.
        from: Time,
        /// Its end.
        to: Time,
    },
    /// The file cannot be made or written.
    #[error("cannot write {}: {cause}\nhelp: name a file in a folder that exists, may be written and has room", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// A waveform file that is open. Give it to [`record`](crate::record), which ends it.
pub struct Wave {
    options: WaveOptions,
    /// One for each site that has a signal in the file.
    tracers: Vec<Option<Tracer>>,
    timeline: Timeline,
    reached: Time,
    /// How much of the workload was done when the window opened.
    done_before: f64,
    is_known_huge: bool,
    warn: Box<dyn FnMut(String) + Send>,
}

impl Wave {
    /// Checks `options` against the signals of `config`, and creates the file.
    ///
    /// `warn` is told if the file will be huge, or if the run ends before the window.
    ///
    /// # Errors
    ///
    /// If an option is wrong, which leaves the file alone, or if the file cannot be written.
    pub fn create(
        config: &Config,
        options: &WaveOptions,
        warn: impl FnMut(String) + Send + 'static,
    ) -> Result<Self, WaveError> {
        let WaveOptions { ref path, from, to, .. } = *options;
        let format = Format::of(path).ok_or_else(|| WaveError::Format(path.clone()))?;
        if to <= from {
            return Err(WaveError::Window { from, to });
        }
        let (sites, mut selection) = (config.sites(), Selection::new(&options.patterns)?);
        let (mut declared, mut tracers) = (Vec::new(), Vec::new());
        for site in &sites {
            let mut numbers = BTreeMap::new();
            for (signal, name, width) in signals::of(site) {
                let path = format!("{}.{name}", site.path);
                if selection.takes(&path) {
                    numbers.insert(signal, declared.len());
                    declared.push((path, width));
                }
            }
            tracers.push((!numbers.is_empty()).then(|| Tracer::new(site, numbers)));
        }
        selection.check(&sites)?;
        let file = WaveFile::create(path, format, &declared).map_err(unwritable(path))?;
        let mut timeline = Timeline::new(file, declared.len(), from, to);
        tracers.iter_mut().flatten().for_each(|tracer| tracer.start(&mut timeline));
        Ok(Self {
            options: options.clone(),
            tracers,
            timeline,
            reached: Time::ZERO,
            done_before: 0.0,
            is_known_huge: false,
            warn: Box::new(warn),
        })
    }

    pub(crate) fn wants(&self, site: usize) -> bool {
        self.tracers.get(site).is_some_and(Option::is_some)
    }

    pub(crate) fn hear(&mut self, time: Time, site: usize, record: &Record) {
        if let Some(Some(tracer)) = self.tracers.get_mut(site)
            && time <= self.options.to
        {
            self.timeline.advance(time);
            tracer.hear(record, &mut self.timeline);
        }
    }

    /// Notes that it has heard all that `fabric` has done, and says whether the file is sound.
    pub(crate) fn catch_up(&mut self, fabric: &Fabric) -> bool {
        let WaveOptions { ref path, from, to, huge_bytes, .. } = self.options;
        self.reached = fabric.now();
        if self.reached <= from {
            self.done_before = fabric.completion();
        } else if !self.is_known_huge
            && self.reached < to
            && let bytes = self.timeline.file_bytes()
            && bytes >= huge_bytes / SAMPLE_SHARE
        {
            let of_work = (fabric.completion() - self.done_before) / (1.0 - self.done_before);
            let of_window = (self.reached - from).as_us() / (to - from).as_us();
            // Work that has not begun to count says nothing of the size.
            let share =
                if of_work > 0.0 || to != Time::NEVER { of_work.max(of_window) } else { 1.0 };
            let expected = bytes as f64 / share;
            self.is_known_huge = expected > huge_bytes as f64;
            if self.is_known_huge {
                let (path, size) = (path.display(), expected / 1e9);
                (self.warn)(format!("at this rate {path} will take about {size:.1} GB"));
            }
        }
        self.timeline.is_sound()
    }

    /// Ends the file at the time that the run reached. An FST file cannot be read without this.
    /// The error is that of the first write that failed.
    pub(crate) fn finish(mut self) -> Result<(), WaveError> {
        let WaveOptions { ref path, from, .. } = self.options;
        if self.reached <= from && from > Time::ZERO {
            let (path, end) = (path.display(), self.reached);
            (self.warn)(format!("{path} has no values: the run ended at {end}, before {from}"));
        }
        self.timeline.finish(self.reached).map_err(unwritable(path))
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> WaveError {
    |cause| WaveError::Write { path: path.to_owned(), cause }
}
