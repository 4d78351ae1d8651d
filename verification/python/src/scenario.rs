//! Running the `Scenario` of `package/nvlsim/scenario.py`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nvlsim_fabric::{Error, Preset, Report, Scenario, Warning};
use pyo3::prelude::*;

use crate::errors::{SettingWarning, bad_input};

/// How often a run takes the GIL to look for a signal.
const SIGNAL_PERIOD: Duration = Duration::from_millis(100);

/// The fields of a Python `Scenario`.
#[derive(FromPyObject)]
pub(crate) struct Source {
    #[pyo3(attribute("_path"))]
    path: Option<PathBuf>,
    #[pyo3(attribute("_text"))]
    text: String,
    /// Each key, with its value as TOML.
    #[pyo3(attribute("_overrides"))]
    overrides: Vec<(String, String)>,
}

impl Source {
    pub(crate) fn scenario(&self) -> Result<Scenario, Error> {
        let scenario = match &self.path {
            Some(path) => Scenario::from_file(path)?,
            None => Scenario::from_text("<scenario>", &self.text)?,
        };
        self.overrides.iter().try_fold(scenario, |scenario, (key, value)| {
            scenario.set_by_flag("override", key, value)
        })
    }
}

/// Warns of the settings that have no effect, at the Python frame `level`.
pub(crate) fn warn(py: Python<'_>, warnings: &[Warning], level: u32) -> PyResult<()> {
    let (warn, category) =
        (py.import("warnings")?.getattr("warn")?, py.get_type::<SettingWarning>());
    warnings.iter().try_for_each(|it| warn.call1((it.to_string(), &category, level)).map(drop))
}

pub(crate) fn json(report: &Report) -> String {
    serde_json::to_string(report).expect("a report's keys are text")
}

/// Runs a scenario without the GIL, and returns its entry of `--json`.
#[pyfunction]
pub(crate) fn run(
    py: Python<'_>,
    scenario: Source,
    exact: bool,
    timeout: Option<f64>,
) -> PyResult<String> {
    let started = Instant::now();
    let config = py.detach(|| scenario.scenario()?.resolve()).map_err(bad_input)?;
    warn(py, &config.warnings(), 2)?;
    let config = if exact { config.exact() } else { config };
    py.detach(|| {
        let (mut looked, mut signals) = (started, Ok(()));
        let report = nvlsim_verification::run(&config, |_| {
            let now = Instant::now();
            if now - looked >= SIGNAL_PERIOD && signals.is_ok() {
                (looked, signals) = (now, Python::attach(|py| py.check_signals()));
            }
            let is_late = timeout.is_some_and(|seconds| (now - started).as_secs_f64() >= seconds);
            match signals.is_err() || is_late {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        signals?;
        report.map(|report| json(&report)).map_err(bad_input)
    })
}

/// A scenario with every value, and where it comes from.
#[pyfunction]
pub(crate) fn show(py: Python<'_>, scenario: Source) -> PyResult<String> {
    py.detach(|| scenario.scenario()?.resolve_with_example().map(|it| it.show())).map_err(bad_input)
}

/// What each preset's name stands for.
#[pyfunction]
pub(crate) fn systems() -> BTreeMap<&'static str, &'static str> {
    Preset::ALL.iter().map(|preset| (preset.name, preset.summary())).collect()
}
