//! A matrix of rates, written in place or kept in a CSV file.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::{list, number};
use crate::{Kind, Refusal, Value, csv, file};

/// Rows of equal length, of numbers from 0 to 1e30.
///
/// Text names a CSV file, relative to the file that says it. Its numbers take the name's place as
/// the layer is checked, so neither results nor [`show`](crate::Settings::show) depend on a path.
pub fn matrix() -> impl Kind<Output = Vec<Vec<f64>>> {
    Matrix
}

struct Matrix;

impl Kind for Matrix {
    type Output = Vec<Vec<f64>>;

    fn accepts(&self) -> String {
        "the path of a CSV file, or a list of rows of numbers".into()
    }

    fn schema(&self) -> Json {
        json!({ "type": ["string", "array"], "items": list(number(0.0..=csv::LARGEST)).schema() })
    }

    fn read(&self, value: &Value) -> Result<Self::Output, Refusal> {
        if !matches!(value, Value::List(_)) {
            return Err(Refusal::wrong_type(self, value));
        }
        let rows = list(list(number(0.0..=csv::LARGEST))).read(value)?;
        match rows.iter().position(|row| row.len() != rows[0].len()) {
            None => Ok(rows),
            Some(odd) => Err(Refusal::new(
                format!(
                    "row {} has {} numbers, and row 1 has {}",
                    odd + 1,
                    rows[odd].len(),
                    rows[0].len()
                ),
                "give every row the same number",
            )),
        }
    }

    fn load(&self, value: &Value, folder: &Path) -> Result<Value, Refusal> {
        let Value::Text(name) = value else { return self.canonical(value) };
        let path = folder.join(name);
        let rows = file::read(&path, "CSV").and_then(|text| csv::numbers(&text));
        let rows = rows.map_err(|refusal| {
            Refusal::new(format!("{}: {}", path.display(), refusal.problem), refusal.remedy)
        })?;
        let cell = |rate: f64| match rate as i64 {
            whole if whole as f64 == rate && whole < i64::MAX => Value::Integer(whole.into()),
            _ => Value::Float(rate),
        };
        let row = |row: Vec<f64>| Value::List(row.into_iter().map(cell).collect());
        Ok(Value::List(rows.into_iter().map(row).collect()))
    }
}
