//! The settings that affect none of a command's runs.

use nvlsim_fabric::{Config, Warning};

use super::note;

/// The warnings that every run so far has. A setting that matters to any run is worth none.
#[derive(Default)]
pub(super) struct SharedWarnings(Option<Vec<Warning>>);

impl SharedWarnings {
    pub(super) fn add(&mut self, config: &Config) {
        if self.0.as_ref().is_none_or(|shared| !shared.is_empty()) {
            self.join(Self(Some(config.warnings())));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(Vec::is_empty)
    }

    /// Adds the runs of `later`.
    pub(super) fn join(&mut self, later: Self) {
        match (&mut self.0, later.0) {
            (Some(shared), Some(others)) => {
                shared.retain(|it| others.iter().any(|other| other.key == it.key));
            }
            (Some(_), None) => {}
            (None, others) => self.0 = others,
        }
    }

    /// Prints those whose key `is_wanted`.
    pub(super) fn print(&self, is_wanted: impl Fn(&str) -> bool) {
        let wanted = self.0.iter().flatten().filter(|warning| is_wanted(&warning.key));
        wanted.for_each(|warning| note(format_args!("warning: {warning}")));
    }
}

/// Warns of the settings that affect none of `configs`.
pub(super) fn warn(configs: &[Config]) {
    let mut shared = SharedWarnings::default();
    configs.iter().for_each(|config| shared.add(config));
    shared.print(|_| true);
}
