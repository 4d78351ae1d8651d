//! `--tolerance`, and the refusal of a tolerance that no metric can use.

use std::collections::BTreeMap;

use nvlsim_fabric::{Tolerance, Tolerances};
use nvlsim_settings::nearest;

use super::diff::number;
use super::file::Point;
use super::transfers::metric_of;
use crate::cli::Failure;

const FLAG: &str = "--tolerance";

/// The tolerances on the command line.
#[derive(Default)]
pub(super) struct Flags {
    overall: Option<Tolerance>,
    metrics: BTreeMap<String, Tolerance>,
}

impl Flags {
    pub(super) fn parse(arguments: &[String]) -> Result<Self, Failure> {
        let mut flags = Self::default();
        for argument in arguments {
            let refuse = |problem: &str, remedy: &str| {
                Failure::bad_input(&format!("{FLAG} {}", argument.escape_debug()), problem, remedy)
            };
            let (metric, text) = match argument.split_once('=') {
                Some((metric, text)) => (Some(metric.trim().to_ascii_lowercase()), text),
                None => (None, argument.as_str()),
            };
            let tolerance = Tolerance::parse(metric.as_deref(), text)
                .map_err(|refusal| refuse(refusal.problem(), refusal.remedy()))?;
            let earlier = match metric {
                Some(metric) => flags.metrics.insert(metric, tolerance),
                None => flags.overall.replace(tolerance),
            };
            if earlier.is_some() {
                return Err(refuse("is given twice", "keep one of the two"));
            }
        }
        Ok(flags)
    }

    /// A scenario's tolerances with these over them.
    pub(super) fn over(&self, mut own: Tolerances) -> Tolerances {
        own.overall = self.overall.unwrap_or(own.overall);
        own.metrics.extend(self.metrics.clone());
        own
    }

    /// Refuses a tolerance that none of the `recorded` points can use.
    pub(super) fn check<'a>(
        &self,
        recorded: impl Iterator<Item = &'a Point>,
    ) -> Result<(), Failure> {
        misfit(&self.metrics, recorded)
            .map_or(Ok(()), |(problem, remedy)| Err(Failure::bad_input(FLAG, &problem, &remedy)))
    }
}

/// What is wrong with the first of `tolerances` that fits no metric of `points`, and the remedy.
/// Without any point, nothing can be said.
pub(super) fn misfit<'a>(
    tolerances: &BTreeMap<String, Tolerance>,
    points: impl Iterator<Item = &'a Point>,
) -> Option<(String, String)> {
    let mut is_numeric = BTreeMap::new();
    for (name, value) in points.flat_map(|point| &point.results) {
        *is_numeric.entry(metric_of(name)).or_insert(false) |= number(value).is_some();
    }
    is_numeric.remove("status")?;
    tolerances.iter().find_map(|(name, &tolerance)| {
        let (problem, remedy) = match is_numeric.get(name.as_str()) {
            None if name == "status" => {
                ("is always compared exactly", "remove its tolerance".to_owned())
            }
            None => {
                let near = nearest(name, is_numeric.keys().copied()).unwrap_or_default();
                ("is not among the recorded metrics", format!("did you mean `{near}`?"))
            }
            Some(false) if tolerance != Tolerance::Any => {
                ("is not a number", "give it \"any\", or no tolerance".to_owned())
            }
            Some(_) => return None,
        };
        Some((format!("{} {problem}", name.escape_debug()), remedy))
    })
}
