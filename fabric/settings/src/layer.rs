//! One preset, file or flag: parsed, but not yet checked against any parameters.

use std::path::Path;
use std::sync::Arc;

use crate::place::Source;
use crate::schema::{fold, is_under, join};
use crate::syntax::{self, Body, MAX_DEPTH, Node, Pair};
use crate::{Error, Kind, Level, Place, Placed, Refusal, Value, file, spacing};

/// Settings from one source, ready for [`Settings::push`](crate::Settings::push). Cheap to clone.
#[derive(Clone, Debug)]
pub struct Layer {
    pub(crate) source: Place,
    pub(crate) pairs: Arc<[Pair]>,
}

impl Layer {
    /// A built-in preset. Its lines' trailing comments become part of their values' origins.
    pub fn preset(name: &str, text: &str) -> Result<Self, Error> {
        Self::text(Level::Preset, name, text)
    }

    /// TOML text of at most 16 MiB, which messages call `name`.
    pub fn text(level: Level, name: &str, text: &str) -> Result<Self, Error> {
        file::check_size(text.len()).map_err(|refusal| unreadable(level, name, refusal))?;
        Self::parse(Source::new(level, name, &spacing::plain(text)))
    }

    /// A TOML file of at most 16 MiB, in UTF-8, or in UTF-16 with a byte order mark.
    pub fn file(level: Level, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.to_string_lossy();
        let text = file::read(path, "TOML").map_err(|refusal| unreadable(level, &name, refusal))?;
        Self::file_with_text(level, path, &text)
    }

    /// The file at `path` as it was when it held `text`. The files that it names are found from there.
    pub fn file_with_text(level: Level, path: &Path, text: &str) -> Result<Self, Error> {
        let name = path.to_string_lossy();
        file::check_size(text.len()).map_err(|refusal| unreadable(level, &name, refusal))?;
        let mut source = Source::new(level, &name, &spacing::plain(text));
        source.path = Some(path.into());
        Self::parse(source)
    }

    /// `KEY=VALUE` as given to `--set`. The value is TOML; quotes around a string are optional.
    pub fn set(assignment: &str) -> Result<Self, Error> {
        Self::set_by("--set", assignment)
    }

    /// `KEY=VALUE` as given to another flag, such as `--vary`.
    pub fn set_by(flag: &str, assignment: &str) -> Result<Self, Error> {
        let source = Place::whole(Source::flag(flag, assignment));
        match assignment.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Self::assign(source, key.trim(), value),
            _ => Err(Error::new(source, "", "needs a key and a value", "write KEY=VALUE")),
        }
    }

    /// A flag that stands for one key: `flag("-g", "workload.gpus", "4")` is placed at `-g 4`.
    pub fn flag(flag: &str, key: &str, value: &str) -> Result<Self, Error> {
        Self::assign(Place::whole(Source::flag(flag, value)), key, value)
    }

    /// Overrides `key` as a flag would, on behalf of what is written at `place`. Errors name that
    /// place, and a path in `value` is relative to its file.
    pub fn at(place: &Place, key: &str, value: &str) -> Result<Self, Error> {
        let mut source = Source::new(Level::Flag, &place.to_string(), "");
        source.flag = Some(source.name.clone());
        source.path = place.file().map(Path::to_owned);
        Self::assign(Place::whole(source), key, value)
    }

    /// The value of `key` in this layer, unchecked.
    pub fn written(&self, key: &str) -> Option<Value> {
        find(&self.pairs, "", &fold(key)).map(|pair| pair.node.to_value())
    }

    /// The source as a whole.
    pub fn place(&self) -> &Place {
        &self.source
    }

    /// The text that it was parsed from.
    pub fn contents(&self) -> &str {
        self.source.text()
    }

    /// Reads one key of this layer alone, for example to learn which layers go beneath it.
    pub fn peek<K: Kind>(&self, key: &str, kind: K) -> Result<Option<Placed<K::Output>>, Error> {
        let key = fold(key);
        let Some(pair) = find(&self.pairs, "", &key) else { return Ok(None) };
        let value = pair.read(&self.source, &key, |value| kind.read(value))?;
        Ok(Some(Placed { key, value, place: self.source.at(pair.span()) }))
    }

    /// Every key that the layer sets, with its line's trailing comment, or `""` if it has none.
    pub fn comments(&self) -> Vec<Placed<String>> {
        let mut comments = Vec::new();
        self.collect_comments(&self.pairs, ("", ""), &mut comments);
        comments
    }

    /// A value with no comment of its own takes that of the list that it is in.
    fn collect_comments(
        &self,
        pairs: &[Pair],
        (table, of_list): (&str, &str),
        comments: &mut Vec<Placed<String>>,
    ) {
        for pair in pairs {
            let (key, place) = (join(table, &fold(&pair.name)), self.source.at(pair.span()));
            let comment = place.comment().unwrap_or(of_list);
            let inherited = if pair.node.as_entries().is_some() { comment } else { of_list };
            for node in pair.node.as_entries().unwrap_or(std::slice::from_ref(&pair.node)) {
                if let Body::Table(pairs) = &node.body {
                    self.collect_comments(pairs, (&key, inherited), comments);
                } else {
                    comments.push(Placed {
                        key: key.clone(),
                        value: comment.into(),
                        place: place.clone(),
                    });
                }
            }
        }
    }

    fn parse(source: Source) -> Result<Self, Error> {
        let source = Place::whole(source);
        Ok(Self { pairs: syntax::document(&source)?.into(), source })
    }

    fn assign(source: Place, key: &str, value: &str) -> Result<Self, Error> {
        let names: Vec<_> = key.split('.').map(|n| n.trim().trim_matches(['"', '\''])).collect();
        if names.len() > MAX_DEPTH || names.contains(&"") {
            return Err(Error::new(source, key, "is not a key", "write it as `table.name`"));
        }
        let mut node = syntax::argument(value)
            .map_err(|refusal| Error::new(source.clone(), key, refusal.problem, refusal.remedy))?;
        let pair = |name: &str, node| Pair { name: name.into(), name_span: 0..0, node };
        for name in names[1..].iter().rev() {
            node = Node { span: 0..0, body: Body::Table(vec![pair(name, node)]) };
        }
        Ok(Self { source, pairs: Arc::new([pair(names[0], node)]) })
    }
}

impl Placed<Value> {
    /// The items of a list, each with its own place.
    pub fn items(&self) -> Vec<Self> {
        let Value::List(items) = &self.value else { return Vec::new() };
        let pairs = syntax::document(&self.place).unwrap_or_default();
        let nodes = match find(&pairs, "", &self.key).map(|pair| &pair.node.body) {
            Some(Body::List(nodes)) => &nodes[..],
            _ => &[],
        };
        let item = |(index, value): (usize, &Value)| {
            let place = nodes.get(index).map(|node| self.place.at(node.span.clone()));
            Self { place: place.unwrap_or(self.place.clone()), ..self.holding(value.clone()) }
        };
        items.iter().enumerate().map(item).collect()
    }
}

fn unreadable(level: Level, name: &str, refusal: Refusal) -> Error {
    Error::new(Place::whole(Source::new(level, name, "")), "", refusal.problem, refusal.remedy)
}

fn find<'a>(pairs: &'a [Pair], table: &str, wanted: &str) -> Option<&'a Pair> {
    pairs.iter().find_map(|pair| {
        let key = join(table, &fold(&pair.name));
        match &pair.node.body {
            _ if key == wanted => Some(pair),
            Body::Table(pairs) if is_under(wanted, &key) => find(pairs, &key, wanted),
            _ => None,
        }
    })
}
