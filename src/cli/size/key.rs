//! The key that is sized, and the values that it can take.

use nvlsim::Scenario;
use nvlsim_fabric::Config;
use nvlsim_settings::kinds::{bytes, count};
use nvlsim_settings::{Kind, Parameter, Refusal, Value, Whole};

use crate::cli::Failure;

const POWERS_OF_TWO: [&str; 14] = [
    "link.flit_bytes",
    "link.max_payload",
    "link.credit_flits",
    "endpoint.access_bytes",
    "endpoint.copy_bytes",
    "pcie.lanes",
    "pcie.max_payload",
    "pcie.read_request",
    "pcie.completion",
    "cxl.lanes",
    "nvme.lanes",
    "nvme.block_bytes",
    "managed.leaf_bytes",
    "managed.block_bytes",
];
const EIGHTS: [&str; 1] = ["collective.slots"];
/// A receiver announces whole credits only, so any flits beyond them are wasted.
const IN_CREDITS: [&str; 3] =
    ["switch.buffer_flits", "switch.shared_flits", "endpoint.buffer_flits"];

/// Which whole numbers are worth trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grid {
    MultiplesOf(u64),
    PowersOfTwo,
}

impl Grid {
    /// The number of the last value that is at most `value`.
    pub(super) fn index(self, value: u64) -> u64 {
        match self {
            Self::MultiplesOf(step) => value / step,
            Self::PowersOfTwo => value.max(1).ilog2().into(),
        }
    }

    pub(super) fn value(self, index: u64) -> u64 {
        match self {
            Self::MultiplesOf(step) => index.saturating_mul(step),
            Self::PowersOfTwo => 1 << index.min(63),
        }
    }

    pub(super) fn floor(self, value: u64) -> u64 {
        self.value(self.index(value))
    }

    pub(super) fn ceiling(self, value: u64) -> u64 {
        let index = self.index(value);
        self.value(index + u64::from(self.value(index) < value))
    }
}

pub(super) struct Key {
    /// As it was declared.
    pub(super) name: String,
    pub(super) whole: Whole,
    pub(super) grid: Grid,
    /// Its value in the scenario.
    pub(super) own: Option<u64>,
    pub(super) default: Option<u64>,
}

impl Key {
    /// The key that `written` means, in a `scenario` that resolves to `config`.
    pub(super) fn find(
        written: &str,
        parameters: &[Parameter],
        scenario: &Scenario,
        config: &Config,
    ) -> Result<Self, Failure> {
        let name = written.trim().to_ascii_lowercase().replace('-', "_");
        let place = format!("KEY {written:?}");
        let example = "name a whole number or a size, such as `switch.buffer_flits`; \
                       `nvlsim sweep` varies any key";
        let Some(parameter) = parameters.iter().find(|parameter| parameter.key() == name) else {
            // The scenario's own checks know the nearest key.
            let refused = scenario.clone().set_by_flag("KEY", &name, "1");
            let refused = refused.and_then(|scenario| scenario.resolve()).err();
            let remedy = refused.as_ref().map(|error| error.remedy());
            let remedy = remedy.filter(|it| it.contains("nearest")).unwrap_or(example);
            return Err(Failure::bad_input(&place, "is not a key that holds one value", remedy));
        };
        let Some(whole) = parameter.whole().filter(|_| name.contains('.')) else {
            let problem = match parameter.whole() {
                Some(_) => "is not the size of anything".to_owned(),
                None => format!("cannot be sized, because it is {}", parameter.accepts()),
            };
            return Err(Failure::bad_input(&place, &problem, example));
        };
        let settings = config.to_json();
        let grid = match name.as_str() {
            name if POWERS_OF_TWO.contains(&name) => Grid::PowersOfTwo,
            name if EIGHTS.contains(&name) => Grid::MultiplesOf(8),
            name if IN_CREDITS.contains(&name) => Grid::MultiplesOf(smallest_credit(&settings)),
            _ => Grid::MultiplesOf(1),
        };
        let read = |text: &str| bytes::<u64>(..).parse(text).ok();
        let own = settings.pointer(&format!("/{}", name.replace('.', "/")));
        let own = own.and_then(|own| own.as_u64().or_else(|| read(own.as_str()?)));
        Ok(Self { default: parameter.default().and_then(read), name, whole, grid, own })
    }

    /// Reads a bound as the key itself would be read.
    pub(super) fn read(&self, text: &str) -> Result<u64, Refusal> {
        let range = self.whole.range.clone();
        if self.whole.is_size { bytes(range).parse(text) } else { count(range).parse(text) }
    }

    /// As one would write it after `--set KEY=`.
    pub(super) fn spell(&self, value: u64) -> String {
        match bytes::<u64>(..).canonical(&Value::Integer(value.into())) {
            Ok(Value::Text(text)) if self.whole.is_size => text,
            _ => value.to_string(),
        }
    }
}

/// Credits are powers of two, so every link's is a multiple of the smallest.
fn smallest_credit(settings: &serde_json::Value) -> u64 {
    let link = &settings["link"];
    let links = link["override"].as_array().into_iter().flatten().chain([link]);
    links.filter_map(|link| link["credit_flits"].as_u64()).min().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grids_are_those_that_the_keys_declare() {
        let parameters = nvlsim::Policies::new().parameters();
        let saying = |words: &str| -> Vec<_> {
            let said = parameters.iter().filter(|parameter| parameter.meaning().contains(words));
            said.map(Parameter::key).collect()
        };
        assert_eq!(saying("a power of two"), POWERS_OF_TWO);
        assert_eq!(saying("a multiple of"), EIGHTS);
        assert!(IN_CREDITS.iter().all(|key| parameters.iter().any(|it| it.key() == *key)));
    }
}
