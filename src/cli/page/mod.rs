//! One self-contained HTML page about a run or a study. So far these are only its signatures.
#![allow(dead_code, unused_imports)]

mod table;

use nvlsim::Report;
use nvlsim_fabric::Config;

pub(super) use self::table::{Estimate, Row, Table};

/// A page that is being put together.
pub(super) struct Page {}

impl Page {
    /// `command` starts with the program. The page calls that `nvlsim`, and leaves out the flags
    /// that cannot change a result, such as `--threads`.
    pub(super) fn new(_title: &str, _command: &[String]) -> Self {
        Self {}
    }

    /// Adds a sentence to the top of the page.
    pub(super) fn finding(self, _sentence: &str) -> Self {
        self
    }

    /// Sets the scenario that reproduces the page, such as `Config::show` gives.
    pub(super) fn scenario(self, _text: &str) -> Self {
        self
    }

    /// Adds the curves and the table of a study's points.
    pub(super) fn curves(self, _table: &Table) -> Self {
        self
    }

    /// Adds one run's reason, topology, cycles and latencies.
    pub(super) fn run(self, _label: &str, _config: &Config, _report: &Report) -> Self {
        self
    }

    pub(super) fn render(&self) -> String {
        String::new()
    }
}

/// This process's command line, for [`Page::new`].
pub(super) fn command() -> Vec<String> {
    std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The first curve of `table`, as an SVG file.
pub(super) fn plot(_table: &Table) -> String {
    String::new()
}
