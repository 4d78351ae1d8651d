//! Lists of any other kind.

use serde_json::{Value as Json, json};

use crate::{Kind, Refusal, Value};

/// A TOML array whose items are all of one kind, which may itself be a list.
pub fn list<K: Kind>(item: K) -> impl Kind<Output = Vec<K::Output>> {
    List(item)
}

struct List<K>(K);

impl<K: Kind> List<K> {
    fn each<T>(
        &self,
        value: &Value,
        read: impl Fn(&Value) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Refusal> {
        let Value::List(items) = value else {
            return Err(Refusal::because(self, value, "is not a list in square brackets"));
        };
        let items = items.iter().enumerate().map(|(index, item)| {
            read(item).map_err(|mut refusal| {
                refusal.indices.push(index);
                refusal
            })
        });
        items.collect()
    }
}

impl<K: Kind> Kind for List<K> {
    type Output = Vec<K::Output>;

    fn accepts(&self) -> String {
        format!("a list, each item {}", self.0.accepts())
    }

    fn schema(&self) -> Json {
        json!({ "type": "array", "items": self.0.schema() })
    }

    fn read(&self, value: &Value) -> Result<Self::Output, Refusal> {
        self.each(value, |item| self.0.read(item))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        self.each(value, |item| self.0.canonical(item)).map(Value::List)
    }
}
