//! One entry of an array of tables, laid over the resolved settings.

use std::cmp::Reverse;

use crate::check::Checked;
use crate::schema::{entry_keys, is_under, relative};
use crate::{Error, Level, Place, Placed, Scope, Settings, Value};

/// One `[[table]]`. Any section can be read from it: a key that the entry does not set comes from
/// the settings.
///
/// Methods take keys as they were declared: `link.override.target` for an overlay's own key, and
/// `link.lanes` for one that it lays over.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub(crate) settings: &'a Settings,
    /// The position of the entry's layer in the stack.
    pub(crate) height: usize,
    pub(crate) list: &'a str,
    pub(crate) own: &'a Checked,
}

impl<'a> Entry<'a> {
    /// The entry's header.
    pub fn place(&self) -> &'a Place {
        &self.own.place
    }

    /// Whether the entry itself sets `key`.
    pub fn sets(&self, key: &str) -> bool {
        self.own.place_of(key).is_some()
    }

    /// The value of `key` in the entry, or else in the settings.
    pub fn get(&self, key: &str) -> Option<&'a Placed<Value>> {
        self.own.values.get(key).or_else(|| self.settings.get(key))
    }

    /// An error that blames whichever of `keys` was set in the highest layer. The entry counts as
    /// just above the rest of its own layer, and its header is blamed in place of a default.
    pub fn error(
        &self,
        keys: &[&str],
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Error {
        let set = keys.iter().filter_map(|&key| match self.own.place_of(key) {
            Some(place) => Some(((self.height, true), key, place)),
            None if is_under(key, self.list) => None,
            None => self.settings.setter(key).map(|(height, place)| ((height, false), key, place)),
        });
        let set = set.filter(|(.., place)| place.level() > Level::Default);
        match set.min_by_key(|&(rank, ..)| Reverse(rank)) {
            Some((_, key, place)) => Error::new(place.clone(), key, problem, remedy),
            None => {
                let key = keys.first().unwrap_or(&self.list);
                Error::new(self.place().clone(), key, problem, remedy)
            }
        }
    }

    /// A warning that `key` has no effect, if the entry sets it.
    pub fn unused(&self, key: &str, reason: &str) -> Option<crate::Warning> {
        let place = self.own.values.get(key)?.place.clone();
        Some(crate::Warning { place, key: key.into(), reason: reason.into() })
    }

    /// What the entry sets and the defaults of its own keys, by the names written in it.
    pub(crate) fn resolved(&self) -> Vec<(String, &'a Placed<Value>)> {
        let schema = &self.settings.schema;
        let keys = entry_keys(&schema.top[self.list], &schema.parameters).into_iter();
        keys.filter_map(|(written, parameter)| {
            let is_own = written == parameter.key;
            let found =
                if is_own { self.get(&written) } else { self.own.values.get(&parameter.key) };
            Some((relative(&written, self.list).to_owned(), found?))
        })
        .collect()
    }
}

impl Scope for Entry<'_> {
    fn get(&self, key: &str) -> Option<&Placed<Value>> {
        Self::get(self, key)
    }

    fn error(&self, keys: &[&str], problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        Self::error(self, keys, problem, remedy)
    }
}
