//! `--goal`: what a run must achieve.

use std::fmt;

use nvlsim::{Metric, Report, Scenario};
use nvlsim_settings::Value;

use crate::cli::Failure;

const FORMS: &str = "write 'METRIC>=NUMBER', 'METRIC<=NUMBER', 'METRIC>=99%' or 'METRIC=WORD', \
                     in quotes so that the shell leaves < and > alone";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Goal {
    /// A metric or a counter.
    pub(super) metric: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Bound { is_lower: bool, number: f64, is_percent_of_best: bool },
    Is(String),
}

impl Goal {
    pub(super) fn parse(text: &str) -> Result<Self, Failure> {
        let refuse = |problem: &str, remedy: &str| {
            Err(Failure::bad_input(&format!("--goal {text:?}"), problem, remedy))
        };
        let plain = text.to_ascii_lowercase().replace('≥', ">=").replace('≤', "<=");
        let (metric, rest) = plain.split_at(plain.find(['<', '>', '=']).unwrap_or(plain.len()));
        let (metric, value) = (metric.trim(), rest.trim_start_matches(['<', '>', '=']));
        let (relation, value) = (&rest[..rest.len() - value.len()], value.trim());
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if !metric.split('.').all(is_name) || value.is_empty() {
            return refuse("is not a goal", FORMS);
        } else if metric == "status" {
            return refuse("is not a metric", "leave it out: only a run that is `ok` meets a goal");
        }
        let percent = value.strip_suffix('%');
        let number = percent.unwrap_or(value).trim().parse::<f64>().ok();
        let test = match (relation, number.filter(|number| number.is_finite())) {
            ("=" | "==", None) => Test::Is(value.trim_matches(['"', '\'']).to_owned()),
            (">=" | "<=", Some(number)) => Test::Bound {
                is_lower: relation == ">=",
                number,
                is_percent_of_best: percent.is_some(),
            },
            (">=" | "<=", None) => {
                let remedy = "write a plain number in the unit that the metric's name ends in";
                return refuse(&format!("{value:?} is not a number"), remedy);
            }
            _ => return refuse("a number is compared by >= or <=", FORMS),
        };
        match test {
            Test::Bound { is_percent_of_best: true, number, .. } if metric.ends_with("_pct") => {
                let problem = "% means a share of the best, and the metric is itself a percentage";
                refuse(problem, &format!("write '{metric}{relation}{number}'"))
            }
            Test::Bound { is_percent_of_best: true, is_lower, number }
                if if is_lower { number > 100.0 } else { number < 100.0 } =>
            {
                let remedy = "the best is 100%: write 'busbw_gbs>=99%' or 'time_us<=101%'";
                refuse("nothing is better than the best", remedy)
            }
            test => Ok(Self { metric: metric.to_owned(), test }),
        }
    }

    /// Refuses a metric that `scenario` does not report, or that is of another kind, as `[expect]` does.
    pub(super) fn check(&self, scenario: &Scenario) -> Result<(), Failure> {
        let like = match &self.test {
            Test::Bound { .. } => "{ min = 0 }".to_owned(),
            Test::Is(word) if word.parse::<bool>().is_ok() => word.clone(),
            Test::Is(word) => Value::Text(word.clone()).to_string(),
        };
        let key = format!("expect.{}", self.metric);
        let checked = (scenario.clone().set_by_flag("--goal", &key, &like))
            .and_then(|scenario| nvlsim_verification::check_expectations(&scenario.resolve()?));
        checked.map_err(|error| {
            let (problem, remedy) = match error.problem().starts_with("can never be") {
                true => ("cannot be compared in that way", KINDS),
                false => (error.problem(), error.remedy()),
            };
            let place = format!("--goal {:?}: {}", self.to_string(), self.metric);
            Failure::bad_input(&place, problem, remedy)
        })
    }

    pub(super) fn read(&self, report: &Report) -> Option<Metric> {
        report.metric(&self.metric).or_else(|| report.counter(&self.metric).map(Metric::from))
    }

    pub(super) fn is_relative(&self) -> bool {
        matches!(self.test, Test::Bound { is_percent_of_best: true, .. })
    }

    /// A number that is higher for a better `reading`. Words have none.
    pub(super) fn merit(&self, reading: Metric) -> Option<f64> {
        let Test::Bound { is_lower, .. } = self.test else { return None };
        reading.as_f64().map(|number| if is_lower { number } else { -number })
    }

    /// The number to reach, given the `best` reading.
    pub(super) fn bound(&self, best: Option<Metric>) -> Option<f64> {
        match self.test {
            Test::Bound { number, is_percent_of_best: false, .. } => Some(number),
            Test::Bound { number, .. } => Some(best?.as_f64()? * (number / 100.0)),
            Test::Is(_) => None,
        }
    }

    pub(super) fn is_met(&self, reading: Metric, best: Option<Metric>) -> bool {
        match (&self.test, reading.as_f64().zip(self.bound(best))) {
            (Test::Is(word), _) => word.eq_ignore_ascii_case(&reading.to_string()),
            (Test::Bound { is_lower: true, .. }, Some((number, bound))) => number >= bound,
            (Test::Bound { .. }, Some((number, bound))) => number <= bound,
            (Test::Bound { .. }, None) => false,
        }
    }
}

const KINDS: &str = "a number takes >= or <=, a flag =true or =false, and a name =WORD";

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.test {
            Test::Is(word) => write!(f, "{}={word}", self.metric),
            Test::Bound { is_lower, number, is_percent_of_best } => {
                let relation = if *is_lower { ">=" } else { "<=" };
                let unit = if *is_percent_of_best { "%" } else { "" };
                write!(f, "{}{relation}{number}{unit}", self.metric)
            }
        }
    }
}
