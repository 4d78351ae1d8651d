//! `[snapshot]`: how far a result may move from its snapshot.

use std::collections::BTreeMap;
use std::fmt;

use nvlsim_settings::{Error, Kind, Refusal, Settings, Value, section};
use serde_json::{Value as Json, json};

section! {
    /// How far `nvlsim snapshot check` lets results move. It has no effect on a run.
    pub(crate) struct SnapshotKeys in "snapshot" {
        /// For every numeric metric that `metrics` does not name.
        tolerance: Tolerance = Overall, default "0%";
        /// A tolerance for each metric named.
        metrics: Option<BTreeMap<String, Tolerance>> = PerMetric, optional;
    }
}

/// How far a metric may move.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tolerance {
    /// This many percent of the recorded value, either way.
    Percent(f64),
    /// This much in the metric's own unit, either way.
    Amount(f64),
    /// To any value.
    Any,
}

impl Tolerance {
    /// Whether a number may move from `before` to `after`.
    pub fn allows(self, before: f64, after: f64) -> bool {
        let most = match self {
            Self::Any => return true,
            Self::Percent(percent) => before.abs() * percent / 100.0,
            Self::Amount(amount) => amount,
        };
        let moved = (after - before).abs();
        // The slack keeps a move of exactly the tolerance inside it, however the decimals round.
        moved.is_finite() && moved <= most * (1.0 + 1e-9)
    }

    /// Reads the tolerance of one metric, or if there is no `metric` the overall one, from a flag.
    pub fn parse(metric: Option<&str>, text: &str) -> Result<Self, Refusal> {
        match metric {
            Some(_) => OfMetric.parse(text),
            None => Overall.parse(text),
        }
    }

    fn read(value: &Value) -> Option<Self> {
        let size = |number: f64| (number.is_finite() && number >= 0.0).then_some(number + 0.0);
        let spelt = |text: &str| size(text.trim().parse().ok()?);
        match value {
            Value::Integer(amount) => size(*amount as f64).map(Self::Amount),
            Value::Float(amount) => size(*amount).map(Self::Amount),
            Value::Text(text) if text.trim().eq_ignore_ascii_case("any") => Some(Self::Any),
            Value::Text(text) => match text.trim().strip_suffix('%') {
                Some(percent) => spelt(percent).map(Self::Percent),
                None => spelt(text).map(Self::Amount),
            },
            _ => None,
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Amount(amount) => write!(f, "{amount}"),
            Self::Any => f.write_str("any"),
        }
    }
}

/// A scenario's `[snapshot]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerances {
    /// For every numeric metric that has none of its own.
    pub overall: Tolerance,
    /// By the metric's name, in lower case.
    pub metrics: BTreeMap<String, Tolerance>,
}

impl Tolerances {
    /// Reads them from a [scenario's settings](crate::Scenario::settings).
    pub fn read(settings: &Settings) -> Result<Self, Error> {
        let keys = SnapshotKeys::read(settings)?;
        Ok(Self { overall: keys.tolerance, metrics: keys.metrics.unwrap_or_default() })
    }
}

impl Default for Tolerances {
    /// Nothing may move.
    fn default() -> Self {
        Self { overall: Tolerance::Percent(0.0), metrics: BTreeMap::new() }
    }
}

fn refuse(kind: &impl Kind, value: &Value) -> Refusal {
    Refusal::new(format!("{value} is not a tolerance"), format!("write {}", kind.accepts()))
}

struct Overall;

impl Kind for Overall {
    type Output = Tolerance;

    fn accepts(&self) -> String {
        "a percentage, such as \"2%\"".to_owned()
    }

    fn schema(&self) -> Json {
        json!({ "type": ["string", "number"], "pattern": r"^[0-9.eE+-]+\s*%$", "minimum": 0, "maximum": 0 })
    }

    fn read(&self, value: &Value) -> Result<Tolerance, Refusal> {
        match Tolerance::read(value) {
            Some(percent @ Tolerance::Percent(_)) => Ok(percent),
            Some(Tolerance::Amount(0.0)) => Ok(Tolerance::Percent(0.0)),
            Some(Tolerance::Amount(amount)) => Err(Refusal::new(
                format!("{amount} could be a fraction or a percentage"),
                format!("write {}", self.accepts()),
            )),
            _ => Err(refuse(self, value)),
        }
    }
}

struct OfMetric;

impl Kind for OfMetric {
    type Output = Tolerance;

    fn accepts(&self) -> String {
        "a percentage such as \"2%\", an amount in the metric's unit, or \"any\"".to_owned()
    }

    fn schema(&self) -> Json {
        json!({ "type": ["string", "number"], "pattern": r"^([0-9.eE+-]+\s*%?|any)$", "minimum": 0 })
    }

    fn read(&self, value: &Value) -> Result<Tolerance, Refusal> {
        Tolerance::read(value).ok_or_else(|| refuse(self, value))
    }
}

struct PerMetric;

impl Kind for PerMetric {
    type Output = BTreeMap<String, Tolerance>;

    fn accepts(&self) -> String {
        format!("a table of metrics, each with {}", OfMetric.accepts())
    }

    fn schema(&self) -> Json {
        json!({ "type": "object", "additionalProperties": OfMetric.schema() })
    }

    fn read(&self, value: &Value) -> Result<Self::Output, Refusal> {
        let Value::Table(pairs) = value else { return Err(Refusal::wrong_type(self, value)) };
        let mut tolerances = BTreeMap::new();
        for (name, value) in pairs {
            let tolerance = Tolerance::read(value).ok_or_else(|| {
                let remedy = format!("write {}", OfMetric.accepts());
                Refusal::new(format!("{name} = {value} is not a tolerance"), remedy)
            })?;
            if tolerances.insert(name.to_ascii_lowercase(), tolerance).is_some() {
                return Err(Refusal::new(format!("{name} is set twice"), "keep one of the two"));
            }
        }
        Ok(tolerances)
    }
}

#[cfg(test)]
mod tests {
    use super::Tolerance::{self, Amount, Any, Percent};

    #[test]
    fn the_bound_is_inside_and_what_is_not_finite_is_outside() {
        for (tolerance, before, after, is_allowed) in [
            (Percent(10.0), 1.0, 1.1, true),
            (Percent(10.0), 1.0, 1.100_001, false),
            (Percent(10.0), -1.0, -0.9, true),
            (Percent(10.0), 1.0, 0.899_999, false),
            (Percent(0.0), 1.0, 1.0 + f64::EPSILON, false),
            (Percent(1e6), 0.0, 1e-9, false),
            (Amount(2.0), 0.0, 2.0, true),
            (Amount(2.0), 0.0, 3.0, false),
            (Percent(10.0), f64::INFINITY, 1.0, false),
            (Amount(2.0), 1.0, f64::NAN, false),
            (Any, 1.0, f64::NAN, true),
        ] {
            assert_eq!(tolerance.allows(before, after), is_allowed, "{tolerance} {before} {after}");
        }
    }

    #[test]
    fn only_one_metric_takes_an_amount_or_any() {
        for (text, overall, of_metric) in [
            ("2.5 %", Some(Percent(2.5)), Some(Percent(2.5))),
            ("0", Some(Percent(0.0)), Some(Amount(0.0))),
            ("0.05", None, Some(Amount(0.05))),
            ("Any", None, Some(Any)),
            ("-1%", None, None),
            ("inf%", None, None),
            ("nan", None, None),
            ("", None, None),
        ] {
            let read = [None, Some("time_us")].map(|metric| Tolerance::parse(metric, text).ok());
            assert_eq!(read, [overall, of_metric], "{text}");
        }
    }
}
