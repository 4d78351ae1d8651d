//! The free-form table: arbitrary names, each with the value or range that a result must have.

use serde_json::{Value as Json, json};

use crate::check::{Checked, insert};
use crate::schema::join;
use crate::syntax::{Body, Pair};
use crate::{Error, Place, Placed, Refusal, Value};

pub(crate) const ACCEPTS: &str = "text, true or false, a number, or { min = 1, max = 2 }";
const BOUNDS: [&str; 2] = ["min", "max"];

/// One value of the free-form table.
#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    /// Exactly this text.
    Text(String),
    /// Exactly this truth value.
    Flag(bool),
    /// Exactly this number, which is not NaN.
    Number(f64),
    /// A number within bounds. At least one is given, and they are in order.
    Range {
        /// The least that passes.
        min: Option<f64>,
        /// The most that passes.
        max: Option<f64>,
    },
}

impl Expectation {
    /// From a value that [`check`] made.
    pub(crate) fn from_checked(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Text(text) => Self::Text(text.clone()),
            Value::Flag(flag) => Self::Flag(*flag),
            Value::Table(bounds) => {
                let bound = |name| bounds.iter().find(|(n, _)| n == name)?.1.as_number();
                let [min, max] = BOUNDS.map(bound);
                Self::Range { min, max }
            }
            other => Self::Number(other.as_number()?),
        })
    }
}

/// Checks the table `key`, and adds each of its names to `checked`.
pub(crate) fn check(
    source: &Place,
    table: &Pair,
    key: &str,
    checked: &mut Checked,
) -> Result<(), Error> {
    let Body::Table(pairs) = &table.node.body else {
        let remedy = format!("write [{key}], and beneath it names with their values");
        return Err(Error::new(source.at(table.span()), key, "must be a single table", remedy));
    };
    for pair in pairs {
        let key = join(key, &pair.name.to_ascii_lowercase());
        let place = source.at(pair.span());
        // Every name beneath a table repeats its key, so an unbounded key would square the memory.
        if key.len() > 256 {
            return Err(Error::new(place, &key, "the name is too long", "shorten it"));
        }
        match &pair.node.body {
            // A dotted name, such as a counter's path, reaches here as nested tables.
            Body::Table(inner) if !inner.is_empty() && !inner.iter().any(is_bound) => {
                check(source, pair, &key, checked)?;
            }
            _ => {
                // Through the value alone, so that a flag's `nan` is not retried as text.
                let value = canonical(&pair.node.to_value())
                    .map_err(|r| Error::new(place.clone(), &key, r.problem, r.remedy))?;
                insert(&mut checked.values, Placed { key, value, place })?;
            }
        }
    }
    Ok(())
}

/// The JSON Schema of the table. A dotted name is a table in a table, for which it refers to `itself`.
pub(crate) fn schema(itself: &str) -> Json {
    let range = json!({
        "type": "object",
        "properties": { "min": { "type": "number" }, "max": { "type": "number" } },
        "additionalProperties": false,
        "minProperties": 1,
    });
    let value = json!({ "type": ["string", "boolean", "number"] });
    json!({
        "type": "object",
        "propertyNames": { "not": { "enum": BOUNDS } },
        "additionalProperties": { "anyOf": [value, range, { "$ref": itself }] },
    })
}

fn is_bound(pair: &Pair) -> bool {
    BOUNDS.iter().any(|bound| pair.name.eq_ignore_ascii_case(bound))
}

fn canonical(value: &Value) -> Result<Value, Refusal> {
    match value {
        Value::Text(_) | Value::Flag(_) => Ok(value.clone()),
        Value::Table(pairs) => range(pairs),
        other => number(other),
    }
}

fn number(value: &Value) -> Result<Value, Refusal> {
    match (value, value.as_number()) {
        (&Value::Integer(integer), _) if i64::try_from(integer).is_ok() => Ok(value.clone()),
        (_, Some(number)) if !number.is_nan() => Ok(Value::Float(number)),
        _ => Err(refuse(format!("{} is not a number", value.brief()))),
    }
}

fn range(pairs: &[(String, Value)]) -> Result<Value, Refusal> {
    let mut bounds = [None, None];
    for (name, value) in pairs {
        let index = BOUNDS.iter().position(|bound| name.eq_ignore_ascii_case(bound));
        let name = Value::Text(name.clone()).brief();
        let index = index.ok_or_else(|| refuse(format!("{name} is neither min nor max")))?;
        if bounds[index].replace(number(value)?).is_some() {
            return Err(refuse(format!("{name} is set twice")));
        }
    }
    match &bounds {
        [None, None] => return Err(refuse("the range has neither min nor max".into())),
        [Some(min), Some(max)] if min.as_number() > max.as_number() => {
            return Err(Refusal::new(format!("min {min} is above max {max}"), "swap them"));
        }
        _ => {}
    }
    let named = BOUNDS.into_iter().zip(bounds);
    Ok(Value::Table(named.filter_map(|(name, bound)| Some((name.into(), bound?))).collect()))
}

fn refuse(problem: String) -> Refusal {
    Refusal::new(problem, format!("write {ACCEPTS}"))
}
