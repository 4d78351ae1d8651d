//! Checks a layer against the known parameters, and reduces it to canonical values by key.

use std::collections::BTreeMap;
use std::path::Path;

use crate::nearest::nearest_key;
use crate::parameter::Shape;
use crate::place::Source;
use crate::schema::{Known, Schema, fold, is_under, join, split};
use crate::syntax::{self, Body, Pair};
use crate::{Error, Layer, Level, Parameter, Place, Placed, Value, expectation, section};

/// A checked layer, or one entry of a list.
#[derive(Debug)]
pub(crate) struct Checked {
    pub place: Place,
    pub values: BTreeMap<String, Placed<Value>>,
    pub lists: BTreeMap<String, Placed<Vec<Checked>>>,
}

impl Checked {
    pub fn layer(schema: &Schema, layer: &Layer) -> Result<Self, Error> {
        let mut checked = Self::empty(layer.source.clone());
        let checker = Checker { schema, known: &schema.top, source: &layer.source };
        checker.table(&layer.pairs, "", &mut checked)?;
        Ok(checked)
    }

    /// The lowest layer. It also holds the defaults of lists' own keys.
    pub fn defaults(schema: &Schema) -> Self {
        let mut checked = Self::empty(Place::whole(Source::new(Level::Default, "defaults", "")));
        let in_lists = schema.entries.values().flat_map(Known::values);
        for parameter in schema.parameters.iter().chain(in_lists) {
            let (Shape::Single { kind, .. }, Some(text)) = (&parameter.shape, parameter.default())
            else {
                continue;
            };
            let key = parameter.key.clone();
            let value = syntax::argument(text)
                .and_then(|node| node.read(|value| kind.canonical(value)))
                .unwrap_or_else(|refusal| panic!("the default of `{key}` is invalid: {refusal}"));
            checked.values.insert(key.clone(), Placed { key, value, place: checked.place.clone() });
        }
        checked
    }

    fn empty(place: Place) -> Self {
        Self { place, values: BTreeMap::new(), lists: BTreeMap::new() }
    }

    /// Where this sets `key`, or else the first key under it.
    pub fn place_of(&self, key: &str) -> Option<&Place> {
        let values = self.values.values().map(|found| (&found.key, &found.place));
        let lists = self.lists.values().map(|found| (&found.key, &found.place));
        let exact = self.values.get(key).map(|found| &found.place);
        exact.or_else(|| values.chain(lists).find(|(k, _)| is_under(k, key)).map(|(_, at)| at))
    }
}

/// Adds a value, unless another spelling of its key is already there.
pub(crate) fn insert<T>(
    map: &mut BTreeMap<String, Placed<T>>,
    new: Placed<T>,
) -> Result<(), Error> {
    if let Some(old) = map.get(&new.key) {
        return Err(new.error(format!("is also set at {}", old.place), "keep one of the two"));
    }
    map.insert(new.key.clone(), new);
    Ok(())
}

#[derive(Clone, Copy)]
struct Checker<'a> {
    schema: &'a Schema,
    known: &'a Known,
    source: &'a Place,
}

impl Checker<'_> {
    fn table(self, pairs: &[Pair], table: &str, checked: &mut Checked) -> Result<(), Error> {
        for pair in pairs {
            let key = join(table, &fold(&pair.name));
            if let Some(parameter) = self.known.get(&key) {
                self.parameter(pair, &key, parameter, checked)?;
                continue;
            }
            let inner = self.known.keys().find(|known| !key.is_empty() && is_under(known, &key));
            match (inner, &pair.node.body) {
                (Some(_), Body::Table(pairs)) => self.table(pairs, &key, checked)?,
                (Some(inner), _) => {
                    let remedy = format!("write [{key}] and set its keys, such as `{inner}`");
                    let place = self.source.at(pair.span());
                    return Err(Error::new(place, &key, "must be a single table", remedy));
                }
                (None, _) => return Err(self.unknown(pair, &join(table, &pair.name))),
            }
        }
        Ok(())
    }

    fn parameter(
        self,
        pair: &Pair,
        written: &str,
        parameter: &Parameter,
        checked: &mut Checked,
    ) -> Result<(), Error> {
        let (key, place) = (parameter.key.clone(), self.source.at(pair.span()));
        match &parameter.shape {
            Shape::Single { kind, .. } => {
                let folder = self.source.file().and_then(Path::parent).unwrap_or(Path::new(""));
                let value = pair.read(self.source, written, |value| kind.load(value, folder))?;
                insert(&mut checked.values, Placed { key, value, place })
            }
            Shape::List { own, .. } => {
                let value = self.entries(pair, &key, own)?;
                insert(&mut checked.lists, Placed { key, value, place })
            }
            Shape::Expectations => expectation::check(self.source, pair, &key, checked),
        }
    }

    fn entries(self, pair: &Pair, key: &str, own: &[Parameter]) -> Result<Vec<Checked>, Error> {
        let not_a_list = |span| {
            let remedy = match self.source.level() {
                Level::Flag => format!("give the whole list, as in '{key}=[{{...}}, {{...}}]'"),
                _ => format!("start each entry with [[{key}]], in double brackets"),
            };
            Error::new(self.source.at(span), key, "must be a list of tables", remedy)
        };
        let Body::List(items) = &pair.node.body else { return Err(not_a_list(pair.span())) };
        let checker = Self { known: &self.schema.entries[key], ..self };
        let entries = items.iter().map(|item| {
            let Body::Table(pairs) = &item.body else { return Err(not_a_list(item.span.clone())) };
            let mut entry = Checked::empty(self.source.at(item.span.clone()));
            checker.table(pairs, key, &mut entry)?;
            match own.iter().find(|p| p.is_required() && !entry.values.contains_key(&p.key)) {
                Some(absent) => {
                    let refusal = section::missing(&absent.accepts());
                    Err(Error::new(entry.place, &absent.key, refusal.problem, refusal.remedy))
                }
                None => Ok(entry),
            }
        });
        entries.collect()
    }

    fn unknown(self, pair: &Pair, key: &str) -> Error {
        let is_table = matches!(pair.node.body, Body::Table(_)) || pair.node.as_entries().is_some();
        let (problem, remedy) = match &pair.node.body {
            // A flag names one key, so the whole of it is the better clue.
            Body::Table(inner) if inner.len() == 1 && self.source.level() == Level::Flag => {
                return self.unknown(&inner[0], &join(key, &inner[0].name));
            }
            _ if is_table => ("unknown table", self.suggest_table(key)),
            _ => ("unknown key", self.suggest_key(key)),
        };
        let remedy = remedy.unwrap_or_else(|| "remove it".into());
        Error::new(self.source.at(pair.name_span.clone()), key, problem, remedy)
    }

    fn suggest_table(self, written: &str) -> Option<String> {
        let tables = self.known.iter().map(|(key, parameter)| match parameter.shape {
            Shape::Single { .. } => split(key).0,
            _ => key,
        });
        let table = nearest_key(written, tables.filter(|table| !table.is_empty()))?;
        Some(if self.schema.entries.contains_key(table) {
            format!("the nearest known table is [[{table}]]")
        } else {
            format!("the nearest known table is [{table}]")
        })
    }

    fn suggest_key(self, written: &str) -> Option<String> {
        let folded = fold(written);
        let (written_table, written_name) = split(&folded);
        let is_namesake = |key: &&String| split(key).1 == written_name;
        let in_lists = self.schema.entries.values().flat_map(Known::values).map(|p| &p.key);
        let elsewhere = self.schema.top.keys().chain(in_lists).filter(is_namesake);
        let key = nearest_key(written, self.known.keys().chain(elsewhere).map(String::as_str))?;
        let (table, name) = split(key);
        let nearest = format!("the nearest known key is `{key}`");
        Some(match table {
            _ if table == written_table || self.source.level() == Level::Flag => nearest,
            "" => format!("{nearest}, which goes above the first table"),
            _ if self.schema.entries.contains_key(table) => {
                format!("{nearest}; write `{name}` under [[{table}]]")
            }
            _ => format!("{nearest}; write `{name}` under [{table}]"),
        })
    }
}
