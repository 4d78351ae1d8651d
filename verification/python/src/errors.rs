//! The exceptions and the warning of `package/nvlsim/errors.py`.

use std::fmt::Display;

use pyo3::{PyErr, import_exception};

import_exception!(nvlsim.errors, InputError);
import_exception!(nvlsim.errors, PeerError);
import_exception!(nvlsim.errors, CheckFailed);
import_exception!(nvlsim.errors, SettingWarning);

pub(crate) fn bad_input(message: impl Display) -> PyErr {
    InputError::new_err(message.to_string())
}

pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> PyErr {
    let known = Vec::from_iter(known).join(", ");
    bad_input(format_args!("no {what} is named `{name}`; choose from {known}"))
}
