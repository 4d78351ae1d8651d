//! Gives the resolved settings as JSON, without origins.

use serde_json::{Number, Value as Json, json};

use crate::parameter::Shape;
use crate::{Settings, Value};

impl Settings {
    /// What [`show`](Self::show) prints, as nested objects in the order declared.
    ///
    /// JSON has no infinity or NaN, so they become the strings `"inf"`, `"-inf"` and `"nan"`.
    pub fn to_json(&self, keep: impl Fn(&str) -> bool) -> Json {
        let mut root = json!({});
        for parameter in self.parameters().iter().filter(|parameter| keep(&parameter.key)) {
            let key = parameter.key();
            let value = match parameter.shape {
                Shape::Single { .. } => self.get(key).map(|found| convert(&found.value)),
                Shape::List { .. } => self.list(key).map(|_| self.entries_to_json(key)),
                Shape::Expectations => {
                    let names: Vec<_> =
                        self.values_under(key).map(|v| (v.name(), convert(&v.value))).collect();
                    (!names.is_empty()).then(|| names.into_iter().collect())
                }
            };
            if let Some(value) = value {
                *slot(&mut root, key) = value;
            }
        }
        root
    }

    fn entries_to_json(&self, key: &str) -> Json {
        let objects = self.entries(key).into_iter().map(|entry| {
            let mut object = json!({});
            for (name, found) in entry.resolved() {
                *slot(&mut object, &name) = convert(&found.value);
            }
            object
        });
        objects.collect()
    }
}

impl Value {
    /// The value as [`Settings::to_json`] gives it.
    pub fn to_json(&self) -> Json {
        convert(self)
    }
}

/// Indexing creates the objects on the way. The schema lets no key be both a value and a table.
fn slot<'a>(root: &'a mut Json, key: &str) -> &'a mut Json {
    key.split('.').fold(root, |object, name| &mut object[name])
}

pub(crate) fn convert(value: &Value) -> Json {
    let or_text =
        |number: Option<Number>| number.map_or_else(|| value.to_string().into(), Json::from);
    match value {
        Value::Flag(flag) => Json::Bool(*flag),
        Value::Integer(integer) => or_text(Number::from_i128(*integer)),
        Value::Float(float) => or_text(Number::from_f64(*float)),
        Value::Text(text) => Json::String(text.clone()),
        Value::List(items) => items.iter().map(convert).collect(),
        Value::Table(pairs) => pairs.iter().map(|(name, v)| (name.clone(), convert(v))).collect(),
    }
}
