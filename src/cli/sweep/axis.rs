//! One dimension of a study: keys that vary together, or the named cases.

use std::collections::BTreeSet;

use nvlsim::{Error, Scenario};
use nvlsim_settings::{Layer, Placed, Settings, Value};

use super::syntax;

/// The heading of the column of the cases' names.
pub(super) const CASE: &str = "case";

pub(super) struct Axis {
    /// The headings of its columns.
    pub(super) columns: Vec<String>,
    pub(super) steps: Vec<Step>,
}

/// One position on an axis.
pub(super) struct Step {
    /// One for each column.
    pub(super) labels: Vec<String>,
    /// Keys and values, as `--set` takes them.
    pub(super) settings: Vec<(String, String)>,
    /// Where they were written.
    pub(super) origin: Placed<()>,
}

impl Axis {
    /// From the text of one `--vary`.
    pub(super) fn varied(text: &Placed<String>) -> Result<Self, Error> {
        let columns = syntax::varied(&text.value).map_err(|slip| text.error(slip.0, slip.1))?;
        let step = |row: usize| Step {
            labels: columns.iter().map(|(_, values)| syntax::unquoted(&values[row])).collect(),
            settings: columns.iter().map(|(key, all)| (key.clone(), all[row].clone())).collect(),
            origin: text.holding(()),
        };
        let steps = (0..columns[0].1.len()).map(step).collect();
        Self { columns: columns.into_iter().map(|(key, _)| key).collect(), steps }.distinct()
    }

    /// From the text of every `--case`.
    pub(super) fn cases(texts: &[Placed<String>]) -> Result<Self, Error> {
        let step = |text: &Placed<String>| {
            let (name, settings) =
                syntax::case(&text.value).map_err(|slip| text.error(slip.0, slip.1))?;
            Ok(Step { labels: vec![name], settings, origin: text.holding(()) })
        };
        let steps = texts.iter().map(step).collect::<Result<_, Error>>()?;
        Self { columns: vec![CASE.into()], steps }.distinct()
    }

    fn distinct(self) -> Result<Self, Error> {
        let mut seen = BTreeSet::new();
        if let Some(again) = self.steps.iter().find(|step| !seen.insert(&step.labels)) {
            let problem = format!("{:?} is given twice", again.labels.join(", "));
            return Err(again.origin.error(problem, "keep one of the two"));
        }
        Ok(self)
    }

    /// The keys that any of its steps sets, each with the first that does.
    pub(super) fn keys(&self) -> Vec<(&str, &Step)> {
        let mut seen = BTreeSet::new();
        let all = self.steps.iter().flat_map(|step| step.keys().map(move |key| (key, step)));
        all.filter(|(key, _)| seen.insert(*key)).collect()
    }

    /// Refuses a key that is unknown, and a value that its key cannot read. A number beyond the
    /// key's limits only makes its own points invalid, unless it is a seed, which every row states.
    pub(super) fn check(&self, scenario: &Scenario, base: &Settings) -> Result<(), Error> {
        for step in &self.steps {
            let mut settings = base.clone();
            for (key, value) in &step.settings {
                match step.layer(key, value, &mut settings) {
                    Ok(layer) if key == "system" => {
                        scenario.clone().with_layer(layer).settings()?;
                    }
                    Err(error) if key == "seed" || !is_beyond_limits(&error) => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

impl Step {
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().map(|(key, _)| key.as_str())
    }

    /// The layer that sets `key`, which is also pushed on `settings`. A key within a list, such
    /// as `fault.at` or `fault[0].at`, changes the entries that `settings` has.
    pub(super) fn layer(
        &self,
        key: &str,
        value: &str,
        settings: &mut Settings,
    ) -> Result<Layer, Error> {
        let place = &self.origin.place;
        let layer = match within_list(key, settings) {
            None => Layer::at(place, key, value)?,
            Some((list, chosen, name)) => {
                let mut entries = settings.written_entries(list);
                let count = entries.len();
                let Some(changed @ [_, ..]) = entries
                    .get_mut(chosen.map_or(0..count, |index| index..index.saturating_add(1)))
                else {
                    return Err(self.origin.error(
                        format!("{key} names no entry: the scenario has {count} of [[{list}]]"),
                        format!(
                            "count entries from 0, or vary the whole list: '{list}=[],[{{...}}]'"
                        ),
                    ));
                };
                let value = Layer::at(place, key, value)?.written(key).expect("it sets the key");
                for entry in changed {
                    entry.retain(|(other, _)| other != name);
                    entry.push((name.to_owned(), value.clone()));
                }
                let entries = Value::List(entries.into_iter().map(Value::Table).collect());
                Layer::at(place, list, &entries.to_string())?
            }
        };
        settings.push(&layer)?;
        Ok(layer)
    }
}

fn is_beyond_limits(error: &Error) -> bool {
    [" is out of range", " is negative", " is too large"]
        .iter()
        .any(|fault| error.problem().ends_with(fault))
}

/// `fault`, 0 and `at` for `fault[0].at`.
fn within_list<'a>(key: &'a str, settings: &Settings) -> Option<(&'a str, Option<usize>, &'a str)> {
    settings.parameters().iter().filter(|it| it.is_list()).find_map(|list| {
        let rest = key.strip_prefix(list.key())?;
        let list = &key[..list.key().len()];
        match rest.strip_prefix('[').and_then(|rest| rest.split_once("].")) {
            Some((index, name)) => Some((list, Some(index.parse().ok()?), name)),
            None => Some((list, None, rest.strip_prefix('.')?)),
        }
    })
}
