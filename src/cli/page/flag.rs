//! The flag `--html`, and what a command keeps of its runs for the page.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use nvlsim::Report;
use nvlsim_fabric::Config;

use super::{Page, command};
use crate::cli::Failure;
use crate::cli::atomic::{self, has_extension};

/// Those of a command's inputs and recordings, which its page would replace.
const OTHER_EXTENSIONS: [&str; 5] = ["toml", "snapshot", "json", "vcd", "fst"];

#[derive(clap::Args)]
pub(in crate::cli) struct Html {
    /// Also write a report, as one web page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Html {
    pub(in crate::cli) fn is_asked(&self) -> bool {
        self.html.is_some()
    }

    /// Refuses a file that cannot be written, or that may be the command's own input or recording.
    pub(in crate::cli) fn check(&self) -> Result<(), Failure> {
        let Some(path) = &self.html else { return Ok(()) };
        let refuse = |problem: &str, remedy| {
            Failure::bad_input(&format!("--html {path:?}"), problem, remedy)
        };
        if holds_something_else(path) {
            return Err(refuse(
                "exists, and is no web page",
                "name another file, such as report.html",
            ));
        }
        if OTHER_EXTENSIONS.iter().any(|other| has_extension(path, other)) {
            return Err(refuse("is named as another kind of file", "end the name in .html"));
        }
        atomic::check_writable(path).map_err(|error| {
            refuse(
                &format!("cannot be written: {error}"),
                "name a file in a folder that exists and is yours",
            )
        })
    }

    /// Writes what `fill` makes of an empty page, if one was asked for.
    pub(in crate::cli) fn write(
        &self,
        title: &str,
        fill: impl FnOnce(Page) -> Page,
    ) -> io::Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        atomic::write(path, fill(Page::new(title, &command())).render())
            .map_err(|error| io::Error::new(error.kind(), format!("--html {path:?}: {error}")))
    }
}

fn holds_something_else(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && !atomic::is_stream(path)
        && !has_extension(path, "html")
        && File::open(path).and_then(|file| file.take(14).read_to_end(&mut start)).is_ok()
        && !b"<!doctype html".starts_with(&start.to_ascii_lowercase())
}

/// The one of a command's runs that its page shows in full: the first that did not pass, or else
/// the last that was offered.
#[derive(Default)]
pub(in crate::cli) struct Witness(Option<(String, Config, Report)>);

impl Witness {
    pub(in crate::cli) fn offer(&mut self, label: String, config: &Config, report: &Report) {
        if self.0.as_ref().is_none_or(|(.., kept)| kept.passed()) {
            self.0 = Some((label, config.clone(), report.clone()));
        }
    }

    pub(in crate::cli) fn report(&self) -> Option<&Report> {
        self.0.as_ref().map(|(.., report)| report)
    }

    /// Adds the run and its configuration to `page`.
    pub(in crate::cli) fn add_to(&self, page: Page) -> Page {
        match &self.0 {
            Some((label, config, report)) => {
                page.run(label, config, report).scenario(&config.show())
            }
            None => page,
        }
    }

    /// Such as ` on dgx-h100`, if the scenario names its system.
    pub(in crate::cli) fn on_system(&self) -> String {
        let system = self.0.as_ref().and_then(|(_, config, _)| config.system());
        system.map(|system| format!(" on {system}")).unwrap_or_default()
    }
}
