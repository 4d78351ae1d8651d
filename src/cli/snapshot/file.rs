//! The snapshot file: TOML that holds the results first, and then the settings, several to a line.
//!
//! In a sweep, `[results]` has what all points share, and `[settings]` the first value of each key
//! that all have. A `[[point]]` adds its own. `[settings]` comes last, so that a file cut short is
//! noticed.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use nvlsim_settings::Value;
use serde::Deserialize;

pub(super) const EXTENSION: &str = "snapshot";
/// The version of the file format.
const FORMAT: i64 = 1;
const HEADER: &str =
    "# Written by `nvlsim snapshot update`, and compared by `nvlsim snapshot check`.";
const COLUMNS: usize = 100;

/// Named values, in the order written.
pub(super) type Values = Vec<(String, Value)>;

pub(super) fn get<'a>(values: &'a Values, name: &str) -> Option<&'a Value> {
    values.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}

/// Whether two values are the same. Unlike with `==`, NaN is itself and -0 is not 0.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    a.to_string() == b.to_string()
}

/// What a scenario gave.
#[derive(Clone)]
pub(super) struct Snapshot {
    /// The version of the model that recorded it, as `RELEASE+HASH`.
    pub(super) model: String,
    pub(super) points: Vec<Point>,
    pub(super) settings: Values,
}

/// One run.
#[derive(Clone)]
pub(super) struct Point {
    /// Its place in a sweep, as `KEY=VALUE KEY=VALUE`. Empty without a sweep.
    pub(super) at: String,
    /// Its status and metrics.
    pub(super) results: Values,
    /// The data that it computed or loaded.
    pub(super) outputs: Values,
    /// Those that differ from the snapshot's.
    pub(super) settings: Values,
}

/// Why a file cannot be compared with.
pub(super) enum Unread {
    Missing,
    /// `update` replaces it.
    Damaged(String),
    /// It may be sound, so `update` leaves it.
    Beyond(String),
}

#[derive(Deserialize)]
struct Stored {
    model: String,
    results: toml::Table,
    #[serde(default)]
    outputs: toml::Table,
    #[serde(default)]
    point: Vec<StoredPoint>,
    settings: toml::Table,
}

#[derive(Default, Deserialize)]
struct StoredPoint {
    at: String,
    #[serde(default)]
    results: toml::Table,
    #[serde(default)]
    outputs: toml::Table,
    #[serde(default)]
    settings: toml::Table,
}

/// A text file, in UTF-8 or as its byte-order mark says.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned())
}

impl Snapshot {
    pub(super) fn read(path: &Path) -> Result<Self, Unread> {
        let name = path.display();
        let text = read_text(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Unread::Missing,
            _ => Unread::Beyond(format!(
                "{name}: cannot be read: {error}\nhelp: check the path and its permissions"
            )),
        })?;
        let damaged = |line: Option<usize>, problem: &str| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            Unread::Damaged(format!(
                "{name}{line}: the snapshot is damaged: {problem}\n\
                 help: restore it from version control, or record it anew with `nvlsim snapshot update`"
            ))
        };
        let is_mark =
            |line: &str| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|it| line.starts_with(it));
        if let Some(index) = text.lines().position(is_mark) {
            return Err(Unread::Damaged(format!(
                "{name}:{}: the snapshot has merge-conflict marks\n\
                 help: finish merging the scenario, then record it anew with `nvlsim snapshot update`",
                index + 1
            )));
        }
        // The rest of a newer file need not even be TOML.
        let own_line = |line: &str| line.parse::<toml::Table>().ok()?.get("format")?.as_integer();
        match text.lines().take_while(|line| !line.starts_with('[')).find_map(own_line) {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => {
                return Err(Unread::Beyond(format!(
                    "{name}: the snapshot has format {newer}, and this nvlsim reads format {FORMAT}\n\
                     help: use a newer nvlsim, or delete the file and record it anew"
                )));
            }
            _ => return Err(damaged(None, &format!("it has no line `format = {FORMAT}`"))),
        }
        let stored: Stored = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let before = before.filter(|before| !before.is_empty());
            damaged(before.map(|before| before.split('\n').count()), error.message())
        })?;
        stored.unpack().map_err(|problem| damaged(None, &problem))
    }

    pub(super) fn to_text(&self) -> String {
        let model = Value::Text(self.model.clone());
        let mut text = format!("{HEADER}\nformat = {FORMAT}\nmodel = {model}\n");
        let mut shared = self.points.first().map(|it| it.results.clone()).unwrap_or_default();
        shared.retain(|(name, value)| {
            self.points[1..]
                .iter()
                .all(|it| get(&it.results, name).is_some_and(|it| same(it, value)))
        });
        text += &table("results", &shared);
        for point in &self.points {
            if point.at.is_empty() {
                if !point.outputs.is_empty() {
                    text += &table("outputs", &point.outputs);
                }
                continue;
            }
            text += &format!("\n[[point]]\nat = {}\n", Value::Text(point.at.clone()));
            let mut own = point.results.clone();
            own.retain(|(name, _)| get(&shared, name).is_none());
            for (name, values) in
                [("results", &own), ("outputs", &point.outputs), ("settings", &point.settings)]
            {
                text += &packed(name, values);
            }
        }
        let mut tables = vec![("", Values::new())];
        for (key, value) in &self.settings {
            let (table, name) = key.rsplit_once('.').unwrap_or(("", key));
            let setting = (name.to_owned(), value.clone());
            match tables.iter_mut().find(|(known, _)| *known == table) {
                Some((_, settings)) => settings.push(setting),
                None => tables.push((table, vec![setting])),
            }
        }
        text += &table("settings", &tables[0].1);
        text.extend(tables[1..].iter().map(|(name, settings)| packed(name, settings)));
        text
    }
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { Value::Text(name.to_owned()).to_string() }
}

fn pairs(values: &Values) -> impl Iterator<Item = String> {
    values.iter().map(|(name, value)| format!("{} = {value}", key(name)))
}

/// A table with a value on each line.
fn table(name: &str, values: &Values) -> String {
    format!("\n[{name}]\n{}", pairs(values).map(|pair| pair + "\n").collect::<String>())
}

/// An inline table on as few lines as hold it, or nothing if it is empty.
fn packed(name: &str, values: &Values) -> String {
    if values.is_empty() {
        return String::new();
    }
    let mut lines = vec![format!("{} = {{", key(name))];
    for (index, pair) in pairs(values).enumerate() {
        let pair = format!(" {pair}{}", if index + 1 == values.len() { " }" } else { "," });
        match lines.last_mut().filter(|line| index == 0 || line.len() + pair.len() <= COLUMNS) {
            Some(line) => *line += &pair,
            None => lines.push(format!("   {pair}")),
        }
    }
    lines.join("\n") + "\n"
}

impl Stored {
    fn unpack(mut self) -> Result<Snapshot, String> {
        if self.point.is_empty() {
            self.point.push(StoredPoint { outputs: self.outputs, ..StoredPoint::default() });
        }
        let (shared, mut places) = (values(self.results), BTreeSet::new());
        let points = self.point.into_iter().map(|point| {
            let results = [shared.clone(), values(point.results)].concat();
            if get(&results, "status").is_none() {
                return Err("it has no `status`".to_owned());
            }
            if !places.insert(point.at.clone()) {
                return Err(format!("it has the point {:?} twice", point.at));
            }
            let (outputs, settings) = (values(point.outputs), values(point.settings));
            Ok(Point { at: point.at, results, outputs, settings })
        });
        let points = points.collect::<Result<_, _>>()?;
        let settings = values(self.settings).into_iter().flat_map(|(table, value)| match value {
            Value::Table(own) => {
                own.into_iter().map(|(name, it)| (format!("{table}.{name}"), it)).collect()
            }
            value => vec![(table, value)],
        });
        Ok(Snapshot { model: self.model, points, settings: settings.collect() })
    }
}

pub(super) fn values(table: toml::Table) -> Values {
    table.into_iter().map(|(name, it)| (name, value(it))).collect()
}

fn value(stored: toml::Value) -> Value {
    match stored {
        toml::Value::String(text) => Value::Text(text),
        toml::Value::Integer(integer) => Value::Integer(integer.into()),
        toml::Value::Float(float) => Value::Float(float),
        toml::Value::Boolean(flag) => Value::Flag(flag),
        toml::Value::Datetime(time) => Value::Text(time.to_string()),
        toml::Value::Array(items) => Value::List(items.into_iter().map(value).collect()),
        toml::Value::Table(table) => Value::Table(values(table)),
    }
}
