//! A mix of values of any other kind, each with a weight.

use serde_json::{Value as Json, json};

use super::number;
use crate::{Kind, Refusal, Value};

/// One item, a list of items of equal weight, or a table from items to their weights, which may
/// also be written as a list of pairs. Items of weight 0 are left out, and one must remain.
pub fn weighted<K: Kind>(item: K) -> impl Kind<Output = Vec<(K::Output, f64)>> {
    Weighted(item)
}

struct Weighted<K>(K);

fn weight() -> impl Kind<Output = f64> {
    number(0.0..=1e12)
}

impl<K: Kind> Weighted<K> {
    fn entry(&self, item: &Value, weight: &Value) -> Result<(K::Output, f64), Refusal> {
        Ok((self.0.read(item)?, self::weight().read(weight)?))
    }
}

impl<K: Kind> Kind for Weighted<K> {
    type Output = Vec<(K::Output, f64)>;

    fn accepts(&self) -> String {
        format!("{}; or a list of those, or a table of their weights", self.0.accepts())
    }

    fn schema(&self) -> Json {
        let (item, weight) = (self.0.schema(), weight().schema());
        let pair =
            json!({ "type": "array", "items": [item, weight], "minItems": 2, "maxItems": 2 });
        let mut table = json!({ "type": "object", "additionalProperties": weight });
        if item.get("enum").is_some() {
            table["propertyNames"] = item.clone();
        }
        json!({ "anyOf": [item, { "type": "array", "items": { "anyOf": [item, pair] } }, table] })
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
        if let Value::Table(pairs) = value {
            let is_repeat = |&at: &usize| mix[..at].iter().any(|(item, _)| *item == mix[at].0);
            if let Some(at) = (1..mix.len()).find(is_repeat) {
                let name = Value::Text(pairs[at].0.clone()).brief();
                let problem = format!("{name} is also there in another spelling");
                return Err(Refusal::new(problem, "keep one of the two"));
            }
        }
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
