//! The values that one key takes, read as numbers where they are.

use std::collections::BTreeMap;

use nvlsim_plot::{Axis, Unit};
use nvlsim_settings::kinds::{bytes, frequency, rate, ratio, time};
use nvlsim_settings::{Kind, Value};

use super::Table;

pub(super) struct Column<'a> {
    pub(super) key: &'a str,
    /// Each value once, in the order of the rows.
    pub(super) labels: Vec<&'a str>,
    /// For each row, the place of its value among those.
    pub(super) places: Vec<usize>,
    numbers: Option<Numbers>,
}

type Reader<'a> = &'a dyn Fn(&str) -> Option<f64>;

struct Numbers {
    values: Vec<f64>,
    unit: Unit,
    /// A unit that the axis's title names.
    ending: String,
}

impl<'a> Column<'a> {
    /// Key number `key` of `table`. One that it lacks has one empty value.
    pub(super) fn new(table: &'a Table, key: usize) -> Self {
        let (mut labels, mut known) = (Vec::new(), BTreeMap::new());
        let place = |row: &'a super::Row| {
            *known.entry(row.value(key)).or_insert_with(|| {
                labels.push(row.value(key));
                labels.len() - 1
            })
        };
        let places = table.rows.iter().map(place).collect();
        let key = table.keys.get(key).map_or("", String::as_str);
        Self { key, numbers: Numbers::read(key, &labels), labels, places }
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.numbers.is_some()
    }

    /// Whether its value tells that of `other`, as when keys vary together.
    pub(super) fn decides(&self, other: &Self) -> bool {
        let mut theirs = vec![None; self.labels.len()];
        self.places.iter().zip(&other.places).all(|(&own, it)| *theirs[own].get_or_insert(it) == it)
    }

    pub(super) fn label(&self, row: usize) -> &'a str {
        self.labels[self.places[row]]
    }

    /// Where a row lies on [`axis`](Self::axis).
    pub(super) fn position(&self, row: usize) -> f64 {
        let place = self.places[row];
        self.numbers.as_ref().map_or(place as f64, |numbers| numbers.values[place])
    }

    /// `remark` follows the key in the title.
    pub(super) fn axis(&self, remark: &str) -> Axis {
        let key = self.key;
        match &self.numbers {
            Some(Numbers { unit, ending, .. }) => {
                let ending = if ending.is_empty() { String::new() } else { format!(" ({ending})") };
                Axis::new(&format!("{key}{ending}{remark}"), unit.clone()).logarithmic_where_fit()
            }
            None => {
                let names = self.labels.iter().map(|label| label.to_string()).collect();
                Axis::new(&format!("{key}{remark}"), Unit::Names(names))
            }
        }
    }
}

impl Numbers {
    fn read(key: &str, labels: &[&str]) -> Option<Self> {
        let texts: Vec<&str> =
            labels.iter().map(|label| label.trim_matches(['"', '\'', ' '])).collect();
        let plain =
            |text: &str| text.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite());
        let each =
            |read: Reader<'_>| texts.iter().map(|text| read(text)).collect::<Option<Vec<_>>>();
        let with = |unit, values| Self { values, unit, ending: String::new() };
        let is_size = key.ends_with("size") || key.ends_with("_bytes");
        if !is_size && let Some(values) = each(&plain) {
            let is_whole = values.iter().all(|value| value.fract() == 0.0);
            return Some(with(if is_whole { Unit::Count } else { Unit::Plain }, values));
        }
        if let Some(sizes) =
            each(&|text| plain(text).or(quantity(bytes::<u64>(..), text).map(|it| it as f64)))
        {
            let all_divide = |unit: f64| sizes.iter().all(|size| size % unit == 0.0);
            let is_decimal = all_divide(1000.0) && !all_divide(1024.0);
            return Some(with(if is_decimal { Unit::Prefixed("B") } else { Unit::Bytes }, sizes));
        }
        let in_bytes = texts.iter().all(|text| text.contains('B'));
        let (rate_unit, bits) = if in_bytes { ("B/s", 8.0) } else { ("b/s", 1.0) };
        let readers: [(Unit, Reader<'_>); 4] = [
            (Unit::Prefixed("s"), &|text| Some(quantity(time(..), text)?.as_fs() as f64 / 1e15)),
            (Unit::Prefixed("Hz"), &|text| Some(quantity(frequency(..), text)?.as_hz() as f64)),
            (Unit::Prefixed(rate_unit), &|text| {
                Some(quantity(rate(..), text)?.as_bits_per_second() as f64 / bits)
            }),
            (Unit::Plain, &|text| Some(quantity(ratio(..), text)?.as_f64())),
        ];
        let known = readers.into_iter().find_map(|(unit, read)| Some(with(unit, each(read)?)));
        known.or_else(|| {
            let cycles = |text: &str| {
                plain(text.to_lowercase().trim_end_matches('s').strip_suffix("cycle")?.trim())
            };
            Some(Self { values: each(&cycles)?, unit: Unit::Count, ending: "cycles".to_owned() })
        })
    }
}

fn quantity<K: Kind>(kind: K, text: &str) -> Option<K::Output> {
    kind.read(&Value::Text(text.into())).ok()
}
