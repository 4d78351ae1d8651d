//! The set of known parameters, and the arithmetic of dotted keys.

use std::collections::BTreeMap;

use crate::Parameter;
use crate::parameter::Shape;

/// The parameters that may be written in one kind of table, by the key they are written with.
pub(crate) type Known = BTreeMap<String, Parameter>;

#[derive(Debug)]
pub(crate) struct Schema {
    /// In the order declared.
    pub parameters: Vec<Parameter>,
    /// What a layer may hold.
    pub top: Known,
    /// What an entry of each list may hold. In an overlay, `link.override.lanes` leads to the
    /// parameter `link.lanes`.
    pub entries: BTreeMap<String, Known>,
}

impl Schema {
    pub fn new(parameters: Vec<Parameter>) -> Self {
        let top = index(parameters.iter().map(|p| (p.key.clone(), p)));
        let mut entries = BTreeMap::new();
        for list in &parameters {
            if let Shape::Expectations = list.shape {
                assert!(!list.key.contains('.'), "`{}` must be at the top level", list.key);
            }
            if let Shape::List { .. } = list.shape {
                entries.insert(list.key.clone(), index(entry_keys(list, &parameters).into_iter()));
            }
        }
        Self { parameters, top, entries }
    }

    /// The parameter with this key, at the top level or in a list.
    pub fn parameter(&self, key: &str) -> Option<&Parameter> {
        self.top.get(key).or_else(|| self.entries.values().find_map(|known| known.get(key)))
    }

    /// Whether `key` is a parameter, a table of them, or a name in a free-form table.
    pub fn knows(&self, key: &str) -> bool {
        let covers = |p: &Parameter| match p.shape {
            Shape::Expectations => is_under(&p.key, key) || is_under(key, &p.key),
            _ => is_under(&p.key, key),
        };
        self.parameter(key).is_some() || self.parameters.iter().any(covers)
    }
}

/// What an entry of `list` may hold, in the order declared, with the keys they are written with.
pub(crate) fn entry_keys<'a>(
    list: &'a Parameter,
    all: &'a [Parameter],
) -> Vec<(String, &'a Parameter)> {
    let Shape::List { own, over } = &list.shape else { return Vec::new() };
    let mut keys = Vec::new();
    for p in own {
        assert!(p.is_single_under(&list.key), "`{}` is not a value under `{}`", p.key, list.key);
        keys.push((p.key.clone(), p));
    }
    if let Some(over) = over {
        let laid = all.iter().filter(|p| p.is_single_under(over));
        keys.extend(laid.map(|p| (join(&list.key, relative(&p.key, over)), p)));
    }
    keys
}

fn index<'a>(parameters: impl Iterator<Item = (String, &'a Parameter)>) -> Known {
    let mut known = Known::new();
    for (key, parameter) in parameters {
        assert!(key == fold(&key), "`{key}` must be declared in lower case, with underscores");
        let clash = known.keys().find(|other| is_under(other, &key) || is_under(&key, other));
        assert!(clash.is_none(), "`{key}` is declared twice, or as both a value and a table");
        known.insert(key, parameter.clone());
    }
    known
}

/// The spelling in which names are compared.
pub(crate) fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace(|c: char| c == '-' || c.is_whitespace(), "_")
}

pub(crate) fn join(table: &str, name: &str) -> String {
    if table.is_empty() { name.into() } else { format!("{table}.{name}") }
}

/// The table and the last name of `key`.
pub(crate) fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('.').unwrap_or(("", key))
}

/// Whether `key` is `table` or lies within it.
pub(crate) fn is_under(key: &str, table: &str) -> bool {
    table.is_empty()
        || key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// `key` as it is written within `table`.
pub(crate) fn relative<'a>(key: &'a str, table: &str) -> &'a str {
    key.strip_prefix(table).and_then(|rest| rest.strip_prefix('.')).unwrap_or(key)
}
