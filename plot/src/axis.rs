//! An axis, and the scale that it takes for some values.

use crate::Unit;
use crate::ticks::round_step;

/// On a logarithmic axis, zero stands this many pixels before the rest.
const ZERO_GAP: f64 = 36.0;
/// Values are kept within these sizes, so that no difference or ratio overflows.
const EXTREMES: [f64; 2] = [1e-100, 1e100];

/// One axis of a chart.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(crate) title: String,
    pub(crate) unit: Unit,
    spacing: Spacing,
    reach: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spacing {
    Linear,
    Logarithmic,
    WhereFit,
}

impl Axis {
    /// A linear axis. The chart's title names an upright axis, so its own may be empty.
    pub fn new(title: &str, unit: Unit) -> Self {
        Self { title: title.to_owned(), unit, spacing: Spacing::Linear, reach: Vec::new() }
    }

    /// Makes it logarithmic, unless a value is negative. Zero gets a place of its own.
    #[must_use]
    pub fn logarithmic(self) -> Self {
        Self { spacing: Spacing::Logarithmic, ..self }
    }

    /// Makes it logarithmic if its values are far apart, and crowd at the low end.
    #[must_use]
    pub fn logarithmic_where_fit(self) -> Self {
        Self { spacing: Spacing::WhereFit, ..self }
    }

    /// Makes it reach `values` too, so that several charts can have the same axis.
    #[must_use]
    pub fn reaching(self, values: &[f64]) -> Self {
        Self { reach: values.to_vec(), ..self }
    }

    /// The finite ones of `values`, in order and each once.
    fn distinct(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let finite = values.chain(self.reach.iter().copied()).filter(|value| value.is_finite());
        let tame = |value: f64| match value.abs() < EXTREMES[0] {
            true => 0.0,
            false => value.clamp(-EXTREMES[1], EXTREMES[1]),
        };
        let mut values: Vec<f64> = finite.map(tame).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        values
    }

    /// The logarithmic scale for `values`, if that is asked for or they span `least_ratio`.
    fn log_scale(&self, values: &[f64], least_ratio: f64) -> Option<Scale> {
        let positive = &values[values.partition_point(|&value| value <= 0.0)..];
        let (&low, &high, count) = (positive.first()?, positive.last()?, positive.len());
        let median = (positive[(count - 1) / 2] + positive[count / 2]) / 2.0;
        let crowds = median < (libm::sqrt(low * high) + (low + high) / 2.0) / 2.0;
        let fits =
            high / low >= 100.0 * least_ratio && count == 2 || high / low >= least_ratio && crowds;
        let is_wanted =
            self.spacing == Spacing::Logarithmic || self.spacing == Spacing::WhereFit && fits;
        let [low, high] = if high > low * 1.001 { [low, high] } else { [low / 2.0, high * 2.0] };
        (is_wanted && values[0] >= 0.0).then(|| Scale {
            is_log: true,
            has_zero: values[0] == 0.0,
            ..Scale::linear(low, high)
        })
    }

    /// The scale of a level axis, which spans just its values.
    pub(crate) fn level(&self, values: impl Iterator<Item = f64>) -> Scale {
        if let Unit::Names(names) = &self.unit {
            let values = (0..names.len()).map(|place| place as f64).collect();
            return Scale { values, ..Scale::linear(-0.5, names.len().max(1) as f64 - 0.5) };
        }
        let values = self.distinct(values);
        let linear = || match values[..] {
            [low, .., high] if high - low > high.abs() * 1e-12 => Scale::linear(low, high),
            [only, ..] if only != 0.0 => Scale::linear(only - only.abs(), only + only.abs()),
            _ => Scale::linear(-1.0, 1.0),
        };
        let scale = self.log_scale(&values, 8.0).unwrap_or_else(linear);
        Scale { values, ..scale }
    }

    /// The scale of an upright axis, which ends at round values. A linear one includes zero.
    /// It also spans `bounds`, which have no say in whether it is logarithmic.
    pub(crate) fn upright(&self, values: impl Iterator<Item = f64>, bounds: &[f64]) -> Scale {
        let values = self.distinct(values);
        let all = self.distinct(values.iter().chain(bounds).copied());
        let (low, high) = (*all.first().unwrap_or(&0.0), *all.last().unwrap_or(&0.0));
        if let Some(scale) = self.log_scale(&values, 30.0) {
            let low = libm::exp10(libm::log10(scale.low).floor());
            return Scale { low, high: round_step(high.max(scale.high)), ..scale };
        }
        let [low, high] =
            if low == 0.0 && high == 0.0 { [0.0, 1.0] } else { [low.min(0.0), high.max(0.0)] };
        let step = Scale::linear(low, high).step(&self.unit, 6.0);
        let [low, high] =
            [(low / step + 1e-9).floor(), (high / step - 1e-9).ceil()].map(|steps| steps * step);
        Scale { step: Some(step), ..Scale::linear(low, high.max(low + step)) }
    }
}

/// Where values lie along an axis.
pub(crate) struct Scale {
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) is_log: bool,
    /// Whether a logarithmic scale has a place for zero.
    pub(crate) has_zero: bool,
    /// Between the ticks, if the ends were rounded to them.
    pub(crate) step: Option<f64>,
    /// The values of a level axis, which are its ticks if they are few.
    pub(crate) values: Vec<f64>,
    /// The pixels of the two ends.
    pub(crate) span: [f64; 2],
}

impl Scale {
    fn linear(low: f64, high: f64) -> Self {
        let (values, span) = (Vec::new(), [0.0, 1.0]);
        Self { low, high, is_log: false, has_zero: false, step: None, values, span }
    }

    /// The pixel at which the axis is broken between zero and the rest, if it is.
    pub(crate) fn gap(&self) -> Option<f64> {
        self.has_zero.then(|| tenths((self.span[0] + self.place(self.low)) / 2.0))
    }

    /// The pixel of `value`, to a tenth, or that of the nearer end if it is beyond them.
    pub(crate) fn place(&self, value: f64) -> f64 {
        let [mut from, to] = self.span;
        let share = match self.is_log {
            true if value < EXTREMES[0] => return tenths(from),
            true => libm::log(value / self.low) / libm::log(self.high / self.low),
            false => (value - self.low) / (self.high - self.low),
        };
        if self.has_zero {
            from += ZERO_GAP.copysign(to - from);
        }
        tenths(from + share.clamp(0.0, 1.0) * (to - from))
    }
}

pub(crate) fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}
