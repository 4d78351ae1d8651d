//! `[expect]`: what a scenario demands of its own result.

use nvlsim_settings::{Error, Expectation, Placed, nearest};
use nvlsim_traffic::collective::{Algorithm, Protocol};

use crate::reason::LIMITS;
use crate::{Config, Metric, Report, Status};

fn find(report: &Report, name: &str) -> Option<Metric> {
    let status = (name == "status").then(|| Metric::Text(report.status.name()));
    status.or_else(|| report.metric(name)).or_else(|| report.counter(name).map(Metric::from))
}

/// Whether `actual` meets `expected`. `None` if they are of different kinds.
fn meets(actual: Metric, expected: &Expectation) -> Option<bool> {
    match (expected, actual) {
        (Expectation::Text(text), Metric::Text(actual)) => Some(text.eq_ignore_ascii_case(actual)),
        (Expectation::Flag(flag), Metric::Flag(actual)) => Some(*flag == actual),
        (Expectation::Number(number), _) => Some(actual.as_f64()? == *number),
        (Expectation::Range { min, max }, _) => {
            let actual = actual.as_f64()?;
            Some(min.is_none_or(|min| actual >= min) && max.is_none_or(|max| actual <= max))
        }
        _ => None,
    }
}

fn in_words(expected: &Expectation) -> String {
    match expected {
        Expectation::Text(text) => format!("{text:?}"),
        Expectation::Flag(flag) => flag.to_string(),
        Expectation::Number(number) => number.to_string(),
        Expectation::Range { min: Some(min), max: Some(max) } => format!("from {min} to {max}"),
        Expectation::Range { min: Some(min), .. } => format!("at least {min}"),
        Expectation::Range { max: Some(max), .. } => format!("at most {max}"),
        _ => "anything".to_owned(),
    }
}

/// All that the metric can be, if it is a name.
fn words_of(metric: &str) -> Vec<&'static str> {
    match metric {
        "status" => Status::ALL.map(Status::name).to_vec(),
        "bottleneck" => LIMITS.to_vec(),
        "algorithm" => Algorithm::ALL.iter().map(|it| it.name()).collect(),
        "protocol" => Protocol::ALL.iter().map(|it| it.name()).collect(),
        _ => Vec::new(),
    }
}

fn check(expected: &Placed<Expectation>, blank: &Report) -> Result<(), Error> {
    let name = expected.name();
    let Some(actual) = find(blank, name) else {
        let metrics = || ["status"].into_iter().chain(blank.metrics.iter().map(|&(name, _)| name));
        let remedy = match nearest(
            name,
            metrics().chain(blank.counters.iter().map(|(path, _)| path.as_str())),
        ) {
            Some(near) => format!("did you mean `{near}`?"),
            None => {
                format!("name a counter or one of: {}", metrics().collect::<Vec<_>>().join(", "))
            }
        };
        return Err(expected.error("is not a metric or a counter of this run", remedy));
    };
    let words = words_of(name);
    let is = |word| meets(Metric::Text(word), &expected.value) == Some(true);
    if let Expectation::Text(text) = &expected.value
        && !words.is_empty()
        && !words.iter().copied().any(is)
    {
        let remedy = format!("use one of: {}", words.join(", "));
        return Err(expected.error(format!("no run has the {name} {text:?}"), remedy));
    }
    let remedy = match actual {
        _ if meets(actual, &expected.value).is_some() => return Ok(()),
        Metric::Text(_) => "give a string",
        Metric::Flag(_) => "give true or false",
        _ => "give a number, or a range such as { min = 1, max = 2 }",
    };
    Err(expected.error(format!("can never be {}", in_words(&expected.value)), remedy))
}

impl Config {
    /// Refuses expectations that no run could meet. `blank` makes a report with every name in it.
    pub fn check_expectations(&self, blank: impl FnOnce() -> Report) -> Result<(), Error> {
        let expectations = self.expectations();
        if expectations.is_empty() {
            return Ok(());
        }
        let blank = blank();
        expectations.iter().try_for_each(|expected| check(expected, &blank))
    }

    /// The expectations that `report` breaks, in words.
    pub fn unmet_expectations(&self, report: &Report) -> Vec<String> {
        let unmet = |expected: Placed<Expectation>| {
            let actual = find(report, expected.name())?;
            let words = || {
                format!(
                    "{} is {actual}, and should be {}",
                    expected.name(),
                    in_words(&expected.value)
                )
            };
            (meets(actual, &expected.value) != Some(true)).then(words)
        };
        self.expectations().into_iter().filter_map(unmet).collect()
    }
}
