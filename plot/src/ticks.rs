//! The values that an axis marks: round ones, and as many as leave room for their labels.

use crate::Unit;
use crate::axis::Scale;
use crate::label::rounded;

/// Up to this many values are their own ticks, if their labels fit.
const MOST_OWN: usize = 12;

pub(crate) struct Tick {
    pub(crate) place: f64,
    pub(crate) label: String,
}

/// The least of 1, 2 and 5 times a power of ten that reaches `size`.
pub(crate) fn round_step(size: f64) -> f64 {
    let power = libm::exp10(libm::log10(size).floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    steps.find(|step| *step >= size * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

impl Scale {
    /// The ticks, where each label takes the pixels that `room` says.
    pub(crate) fn ticks(&self, unit: &Unit, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let fit = |ticks: &Vec<Tick>| {
            let is_clear = |pair: &[Tick]| {
                (pair[1].place - pair[0].place).abs() * 2.0
                    >= room(&pair[0].label) + room(&pair[1].label)
            };
            !ticks.is_empty() && ticks.windows(2).all(is_clear)
        };
        let choices: Vec<Vec<f64>> = match unit {
            Unit::Names(names) => {
                let every = |stride| self.values.iter().copied().step_by(stride).collect();
                (names.len().div_ceil(64).max(1)..=names.len()).take(1024).map(every).collect()
            }
            _ => {
                let own = (self.values.len() <= MOST_OWN).then(|| self.values.clone());
                let round = if self.is_log { self.powers(unit) } else { self.multiples(unit) };
                own.into_iter()
                    .chain(round)
                    .chain([vec![self.low, self.high], vec![self.low]])
                    .collect()
            }
        };
        choices.iter().map(|values| self.labelled(unit, values)).find(fit).unwrap_or_default()
    }

    /// Labels have as many digits as tell them apart.
    fn labelled(&self, unit: &Unit, values: &[f64]) -> Vec<Tick> {
        let zero = (self.has_zero && values.first() != Some(&0.0)).then_some(&0.0);
        let is_bare = matches!(unit, Unit::Plain | Unit::Count);
        let has_exponents = is_bare && self.is_log && (self.low < 1e-3 || self.high >= 1e7);
        let to = |digits| -> Vec<Tick> {
            let label = |value: f64| match has_exponents && value != 0.0 {
                true => format!("{:e}", rounded(value, digits)),
                false => unit.label_to(value, digits),
            };
            let tick = |&value| Tick { place: self.place(value), label: label(value) };
            zero.into_iter().chain(values).map(tick).collect()
        };
        let differ =
            |ticks: &Vec<Tick>| ticks.windows(2).all(|pair| pair[0].label != pair[1].label);
        [5, 8].into_iter().map(to).find(differ).unwrap_or_else(|| to(15))
    }

    /// The round step of which `count` span the scale.
    pub(crate) fn step(&self, unit: &Unit, count: f64) -> f64 {
        let size = (self.high - self.low) / count;
        match unit {
            Unit::Bytes => libm::exp2(libm::log2(size).ceil()).max(1.0),
            Unit::Count => round_step(size).max(1.0),
            _ => round_step(size),
        }
    }

    /// Choices for a linear scale, the densest first.
    fn multiples(&self, unit: &Unit) -> Vec<Vec<f64>> {
        let steps = [10.0, 6.0, 4.0, 2.5].map(|count| self.step(unit, count));
        let steps = self.step.map_or(steps.to_vec(), |step| vec![step, 2.0 * step]);
        let multiples = |step: f64| {
            let [first, last] =
                [(self.low / step - 1e-9).ceil(), (self.high / step + 1e-9).floor()];
            (first as i64..=last as i64).map(|count| count as f64 * step).collect()
        };
        steps.into_iter().map(multiples).collect()
    }

    /// Choices for a logarithmic scale, the densest first.
    fn powers(&self, unit: &Unit) -> Vec<Vec<f64>> {
        let is_binary = |value: &f64| value.fract() == 0.0 && (*value as u64).is_power_of_two();
        let positive = &self.values[usize::from(self.has_zero).min(self.values.len())..];
        let doubles =
            *unit == Unit::Bytes || !positive.is_empty() && positive.iter().all(is_binary);
        let (base, strides) = match doubles {
            true => (2.0, [1, 2, 5, 10, 20, 40]),
            false => (10.0, [1, 2, 3, 6, 12, 48]),
        };
        let [first, last] =
            [self.low, self.high].map(|end| (libm::log(end) / libm::log(base)).floor() as i32);
        let values = |digits: &[f64], stride: i32| -> Vec<f64> {
            let powers = (first - 1..=last + 1).filter(|power| power % stride == 0);
            let all = powers
                .flat_map(|power| digits.iter().map(move |it| it * libm::pow(base, power.into())));
            all.filter(|it| (self.low * (1.0 - 1e-9)..=self.high * (1.0 + 1e-9)).contains(it))
                .collect()
        };
        let fine = (!doubles && last - first <= 2).then(|| values(&[1.0, 2.0, 5.0], 1));
        let choices = fine.into_iter().chain(strides.map(|stride| values(&[1.0], stride)));
        choices.filter(|values| values.len() >= 2).collect()
    }
}
