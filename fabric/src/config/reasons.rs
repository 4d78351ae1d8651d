//! The settings that cannot affect a run, so that a user who changes one is told.

use nvlsim_settings::Parameter;

/// Keys and tables, each with the reason why it has no effect.
#[derive(Clone, Default)]
pub(crate) struct Reasons(pub(super) Vec<(String, &'static str)>);

impl Reasons {
    pub(crate) fn add(&mut self, keys: &[impl AsRef<str>], reason: &'static str) {
        self.0.extend(keys.iter().map(|key| (key.as_ref().to_owned(), reason)));
    }

    pub(crate) fn add_all(&mut self, parameters: &[Parameter], reason: &'static str) {
        self.add(&parameters.iter().map(Parameter::key).collect::<Vec<_>>(), reason);
    }
}
