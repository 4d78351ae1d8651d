//! The stack of checked layers, which resolves keys and assigns blame.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::check::Checked;
use crate::parameter::Shape;
use crate::place::Source;
use crate::schema::{Schema, is_under};
use crate::{Entry, Error, Expectation, Layer, Level, Parameter, Place, Placed};
use crate::{Scope, Value, Warning};

/// Known parameters and the layers that set them. Cheap to clone.
///
/// Methods take full dotted keys as they were declared. Naming an undeclared key is a bug in the
/// caller, which debug builds assert.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) schema: Arc<Schema>,
    /// Lowest first, starting with the defaults.
    layers: Vec<Arc<Checked>>,
}

impl Settings {
    /// Settings that hold only the defaults.
    ///
    /// # Panics
    ///
    /// If a key is declared twice, or a default is refused by its own kind.
    pub fn new(parameters: Vec<Parameter>) -> Self {
        let schema = Schema::new(parameters);
        Self { layers: vec![Arc::new(Checked::defaults(&schema))], schema: Arc::new(schema) }
    }

    /// Checks every key and value of `layer`, and lays it above the others of its [`Level`] and
    /// beneath those of higher levels. On an error, nothing changes.
    pub fn push(&mut self, layer: &Layer) -> Result<(), Error> {
        let checked = Checked::layer(&self.schema, layer)?;
        let above = self.layers.partition_point(|l| l.place.level() <= layer.source.level());
        self.layers.insert(above, Arc::new(checked));
        Ok(())
    }

    /// The known parameters, in the order declared.
    pub fn parameters(&self) -> &[Parameter] {
        &self.schema.parameters
    }

    /// The resolved value of `key`, in canonical spelling, with its place.
    pub fn get(&self, key: &str) -> Option<&Placed<Value>> {
        self.assert_known(key);
        value_in(&self.layers, key)
    }

    /// The entries of a list, from the highest layer that has it.
    pub fn entries(&self, key: &str) -> Vec<Entry<'_>> {
        self.assert_known(key);
        let Some((height, list)) = list_in(&self.layers, key) else { return Vec::new() };
        list.value
            .iter()
            .map(|own| Entry { settings: self, height, list: &list.key, own })
            .collect()
    }

    /// What each entry of a list sets, by the names written in it.
    pub fn written_entries(&self, key: &str) -> Vec<Vec<(String, Value)>> {
        let written = |entry: &Entry<'_>| {
            let set = entry.resolved().into_iter();
            let set = set.filter(|(_, found)| found.place.level() > Level::Default);
            set.map(|(name, found)| (name, found.value.clone())).collect()
        };
        self.entries(key).iter().map(written).collect()
    }

    /// Where the highest layer sets this key, or any key under this table.
    pub fn place(&self, key: &str) -> Option<&Place> {
        self.setter(key).map(|(_, place)| place)
    }

    /// The resolved values whose declared keys `keep` accepts, in the order declared. What the entries
    /// of a list set has keys such as `fault[1].at`, counted from 1. Free-form tables are left out.
    pub fn values(&self, keep: impl Fn(&str) -> bool) -> Vec<Placed<Value>> {
        let mut values = Vec::new();
        for Parameter { key, shape, .. } in self.parameters().iter().filter(|it| keep(&it.key)) {
            if let Shape::Single { .. } = shape {
                values.extend(self.get(key).cloned());
            }
            for (number, entry) in (1..).zip(self.entries(key)) {
                let set = entry.resolved().into_iter();
                let set = set.filter(|(_, found)| found.place.level() > Level::Default);
                values.extend(set.map(|(name, found)| Placed {
                    key: format!("{key}[{number}].{name}"),
                    ..found.clone()
                }));
            }
        }
        values
    }

    /// A free-form table, sorted by [name](Placed::name), in lower case. A higher layer replaces a
    /// name's whole value, so both bounds of a range come from one layer.
    pub fn expectations(&self, key: &str) -> Vec<Placed<Expectation>> {
        self.assert_known(key);
        let typed = |Placed { key, value, place }: &Placed<Value>| {
            let value = Expectation::from_checked(value)?;
            Some(Placed { key: key.clone(), value, place: place.clone() })
        };
        self.values_under(key).filter_map(typed).collect()
    }

    /// Whether a system file, the scenario or a flag sets this key, or any key under this table.
    pub fn is_set_by_user(&self, key: &str) -> bool {
        self.setter(key).is_some_and(|(_, place)| place.level() > Level::Preset)
    }

    /// An error that blames whichever of `keys` was set in the highest layer, the first on a tie.
    pub fn error(
        &self,
        keys: &[&str],
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Error {
        let set = keys.iter().filter_map(|&key| Some((key, self.setter(key)?)));
        match set.min_by_key(|&(_, (height, _))| Reverse(height)) {
            Some((key, (_, place))) => Error::new(place.clone(), key, problem, remedy),
            None => Error::new(self.home(), keys.first().unwrap_or(&""), problem, remedy),
        }
    }

    /// A warning for this key, or each key under this table, that the scenario or a flag changed
    /// from what the system and the defaults give.
    pub fn unused(&self, key: &str, reason: &str) -> Vec<Warning> {
        self.assert_known(key);
        let below = self.layers.partition_point(|layer| layer.place.level() < Level::Scenario);
        let (system, user) = self.layers.split_at(below);
        let warn = |key: &str, place: &Place| Warning {
            place: place.clone(),
            key: key.into(),
            reason: reason.into(),
        };
        let values = self.values_under(key).filter(|found| {
            !value_in(system, &found.key).is_some_and(|base| self.same_value(base, found))
        });
        let mut warnings: Vec<_> = values.map(|found| warn(&found.key, &found.place)).collect();
        for key in self.schema.entries.keys().filter(|list| is_under(list, key)) {
            let Some((_, list)) = list_in(user, key) else { continue };
            let base = list_in(system, key).map_or(&[][..], |(_, base)| &base.value);
            if !same_items(base, &list.value, |a, b| self.same_entry(a, b)) {
                warnings.push(warn(key, &list.place));
            }
        }
        warnings
    }

    /// A warning for each entry of a system file's list that a higher layer's list replaces. An empty
    /// list is meant to clear it, and gets none.
    pub fn replaced(&self, key: &str, reason: &str) -> Vec<Warning> {
        self.assert_known(key);
        let Some((height, list)) = list_in(&self.layers, key) else { return Vec::new() };
        let below = self.layers[..height].partition_point(|it| it.place.level() < Level::Scenario);
        let base = list_in(&self.layers[..below], key).map(|(_, base)| base);
        let base = base.filter(|it| it.place.level() == Level::System && !list.value.is_empty());
        let entries = base.into_iter().flat_map(|base| &base.value);
        entries
            .filter(|entry| !list.value.iter().any(|it| self.same_entry(entry, it)))
            .map(|it| Warning { place: it.place.clone(), key: key.into(), reason: reason.into() })
            .collect()
    }

    /// The height and place of the highest layer that sets `key`.
    pub(crate) fn setter(&self, key: &str) -> Option<(usize, &Place)> {
        self.assert_known(key);
        let mut layers = self.layers.iter().enumerate().rev();
        layers.find_map(|(height, layer)| Some((height, layer.place_of(key)?)))
    }

    pub(crate) fn list(&self, key: &str) -> Option<&Placed<Vec<Checked>>> {
        list_in(&self.layers, key).map(|(_, list)| list)
    }

    /// The resolved values under `table`, sorted by key.
    pub(crate) fn values_under(&self, table: &str) -> impl Iterator<Item = &Placed<Value>> {
        let mut resolved = BTreeMap::new();
        for layer in &self.layers {
            resolved.extend(layer.values.iter().filter(|(key, _)| is_under(key, table)));
        }
        resolved.into_values()
    }

    /// Where a key that nothing sets should have been written.
    fn home(&self) -> Place {
        let scenario = self.layers.iter().rfind(|layer| layer.place.level() == Level::Scenario);
        let command_line = || Place::whole(Source::new(Level::Flag, "command line", ""));
        scenario.map_or_else(command_line, |layer| layer.place.clone())
    }

    fn same_value(&self, a: &Placed<Value>, b: &Placed<Value>) -> bool {
        a.key == b.key
            && match self.schema.parameter(&a.key).map(|parameter| &parameter.shape) {
                Some(Shape::Single { kind, .. }) => kind.same(&a.value, &b.value),
                _ => Expectation::from_checked(&a.value) == Expectation::from_checked(&b.value),
            }
    }

    /// An entry's own key at its default counts as left out, because `show` writes it in.
    fn same_entry(&self, a: &Checked, b: &Checked) -> bool {
        let within = |a: &Checked, b: &Checked| {
            a.values.values().all(|value| {
                let is_own = !self.schema.top.contains_key(&value.key);
                let default = self.layers[0].values.get(&value.key).filter(|_| is_own);
                let other = b.values.get(&value.key).or(default);
                other.is_some_and(|other| self.same_value(value, other))
            })
        };
        within(a, b) && within(b, a)
    }

    fn assert_known(&self, key: &str) {
        debug_assert!(self.schema.knows(key), "`{key}` is not among the declared parameters");
    }
}

impl Scope for Settings {
    fn get(&self, key: &str) -> Option<&Placed<Value>> {
        Self::get(self, key)
    }

    fn error(&self, keys: &[&str], problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        Self::error(self, keys, problem, remedy)
    }
}

fn value_in<'a>(layers: &'a [Arc<Checked>], key: &str) -> Option<&'a Placed<Value>> {
    layers.iter().rev().find_map(|layer| layer.values.get(key))
}

fn list_in<'a>(layers: &'a [Arc<Checked>], key: &str) -> Option<(usize, &'a Placed<Vec<Checked>>)> {
    let mut layers = layers.iter().enumerate().rev();
    layers.find_map(|(height, layer)| Some((height, layer.lists.get(key)?)))
}

fn same_items<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}
