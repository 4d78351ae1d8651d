//! A mix of values of any other kind, each with a weight.

use super::number;
use crate::{Kind, Refusal, Value};

/// One item, a list of items of equal weight, or a table from items to their weights, which may
/// also be written as a list of pairs. Items of weight 0 are left out, and one must remain.
pub fn weighted<K: Kind>(item: K) -> impl Kind<Output = Vec<(K::Output, f64)>> {
    Weighted(item)
}

struct Weighted<K>(K);

impl<K: Kind> Weighted<K> {
    fn entry(&self, item: &Value, weight: &Value) -> Result<(K::Output, f64), Refusal> {
        Ok((self.0.read(item)?, number(0.0..=1e12).read(weight)?))
    }
}

impl<K: Kind> Kind for Weighted<K> {
    type Output = Vec<(K::Output, f64)>;

    fn accepts(&self) -> String {
        format!("{}; or a list of those, or a table of their weights", self.0.accepts())
    }

    fn read(&self, value: &Value) -> Result<Self::Output, Refusal> {
        let one = Value::Integer(1);
        let listed = |item: &Value| match item {
            Value::List(pair) if pair.len() == 2 => self.entry(&pair[0], &pair[1]),
            item => self.entry(item, &one),
        };
        let named =
            |(item, weight): &(String, Value)| self.entry(&Value::Text(item.clone()), weight);
        let mut mix: Self::Output = match value {
            Value::Table(pairs) => pairs.iter().map(named).collect::<Result<_, _>>()?,
            Value::List(items) => items.iter().map(listed).collect::<Result<_, _>>()?,
            item => vec![self.entry(item, &one)?],
        };
        mix.retain(|&(_, weight)| weight > 0.0);
        if mix.is_empty() {
            return Err(Refusal::new("has nothing in it", "give something a weight above 0"));
        }
        // Repeats add up, so a mix is never longer than the number of different items.
        let mut merged = Self::Output::new();
        for (item, weight) in mix {
            match merged.iter_mut().find(|(known, _)| *known == item) {
                Some((_, known)) => *known += weight,
                None => merged.push((item, weight)),
            }
        }
        Ok(merged)
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        match value {
            Value::Table(_) | Value::List(_) => self.read(value).map(|_| value.clone()),
            item => self.0.canonical(item),
        }
    }
}
