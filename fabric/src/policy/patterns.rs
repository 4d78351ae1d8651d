//! The traffic patterns that `workload.pattern` can name.

use nvlsim_settings::kinds::*;
use nvlsim_settings::{Error, Parameter, Scope, Section, section};
use nvlsim_traffic::pattern::{self, HotSpot, MatrixRow, Misfit, Pattern, PatternSite, Uniform};

use super::{Catalog, Chosen, Policies};
use crate::keys::workload::gpu_list;

type Made = Result<Box<dyn Pattern>, Misfit>;
pub(crate) type Patterns = Catalog<PatternSite, Made>;
pub(crate) type ChosenPattern = Chosen<PatternSite, Made>;

/// Uniform traffic that comes in bursts even if `workload.burst_packets` is left out.
pub(crate) const BURSTY: &str = "bursty";

section! {
    struct Shift in "workload" {
        /// Shift: how many places on each GPU sends.
        shift: usize = count(1..=4095), default "1";
    }

    struct Hot in "workload" {
        /// Hot spot and incast: the GPUs that draw the traffic. Left out: the first destination.
        hot_gpus: Option<Vec<u16>> = gpu_list(), optional;
    }

    struct HotShare in "workload" {
        /// Hot spot: the share of packets that go to the hot GPUs. The rest are uniform.
        hot_fraction: f64 = number(0.0..=1.0), default "0.25";
    }

    struct MatrixKeys in "workload" {
        /// Matrix: relative rates, a row for each source and a column for each destination. The
        /// busiest row offers `load`.
        matrix: Option<Vec<Vec<f64>>> = matrix(), optional;
    }
}

/// A matrix, summed once for all its sources.
struct Matrix {
    rates: Vec<Vec<f64>>,
    largest_sum: f64,
}

impl Section for Matrix {
    fn parameters() -> Vec<Parameter> {
        MatrixKeys::parameters()
    }

    fn read(scope: &impl Scope) -> Result<Self, Error> {
        let Some(rates) = MatrixKeys::read(scope)?.matrix else {
            let remedy = "add `matrix = \"rates.csv\"`, or its rows as in `[[0, 1], [2, 0]]`";
            return Err(scope.error(&["workload.pattern"], "needs a matrix of rates", remedy));
        };
        let largest_sum = rates.iter().map(|row| row.iter().sum()).fold(0.0, f64::max);
        Ok(Self { rates, largest_sum })
    }
}

fn made(pattern: impl Pattern + 'static) -> Made {
    Ok(Box::new(pattern))
}

pub(super) fn built_in() -> Patterns {
    Patterns::new()
        .with("uniform", |(), site| made(Uniform::new(&site)))
        .with("permutation", |(), site| made(pattern::permutation(&site)))
        .with("transpose", |(), site| made(pattern::transpose(&site)?))
        .with("bit-complement", |(), site| made(pattern::bit_complement(&site)))
        .with("shift", |keys: &Shift, site| made(pattern::shift(&site, keys.shift)))
        .with("hot-spot", |(hot, share): &(Hot, HotShare), site| {
            made(HotSpot::new(&site, hot.hot_gpus.as_deref(), share.hot_fraction)?)
        })
        .with("incast", |keys: &Hot, site| made(pattern::incast(&site, keys.hot_gpus.as_deref())?))
        .with(BURSTY, |(), site| made(Uniform::new(&site)))
        .with("matrix", |it: &Matrix, site| made(MatrixRow::new(&site, &it.rates, it.largest_sum)?))
}

impl Policies {
    /// Adds a pattern for `workload.pattern` to name. Its keys belong in the table `workload`.
    ///
    /// `make` is called for each source when the scenario is checked, and again when it is built.
    /// It must give the same pattern both times.
    #[must_use]
    pub fn pattern<Keys: Section + Send + Sync + 'static, P: Pattern + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(&Keys, PatternSite) -> Result<P, Misfit> + Send + Sync + 'static,
    ) -> Self {
        self.patterns = self.patterns.with(name, move |keys, site| made(make(keys, site)?));
        self
    }
}
