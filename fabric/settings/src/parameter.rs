//! The declaration of one key: its meaning, what it accepts and its default.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use crate::schema::is_under;
use crate::{Kind, Refusal, Value};

/// A known key. [`section!`](crate::section) declares those that hold one value.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) key: String,
    pub(crate) meaning: String,
    /// The description of the section that declared it.
    pub(crate) section: String,
    pub(crate) shape: Shape,
}

/// The values of a key that holds a whole number or a size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Whole {
    /// The least and the most.
    pub range: RangeInclusive<u64>,
    /// Whether they are bytes, which may be written with a unit.
    pub is_size: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Single { kind: Arc<dyn AnyKind>, presence: Presence },
    List { own: Vec<Parameter>, over: Option<String> },
    Expectations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Default(&'static str),
    Optional,
    Required,
}

impl Parameter {
    /// An array of tables, `[[key]]`. `own` comes from a section declared `in` the same key.
    pub fn list(key: &str, meaning: &str, own: Vec<Parameter>) -> Self {
        Self::table(key, meaning, Shape::List { own, over: None })
    }

    /// A [list](Self::list) whose entries may also set any key under the table `over`.
    pub fn overlay(key: &str, meaning: &str, own: Vec<Parameter>, over: &str) -> Self {
        Self::table(key, meaning, Shape::List { own, over: Some(over.into()) })
    }

    /// A top-level table of arbitrary names, each with an [`Expectation`](crate::Expectation).
    pub fn expectations(key: &str, meaning: &str) -> Self {
        Self::table(key, meaning, Shape::Expectations)
    }

    fn table(key: &str, meaning: &str, shape: Shape) -> Self {
        Self { key: key.into(), meaning: meaning.into(), section: String::new(), shape }
    }

    /// The full dotted key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The doc comment, on one line.
    pub fn meaning(&self) -> &str {
        &self.meaning
    }

    /// What it accepts, in words.
    pub fn accepts(&self) -> String {
        match &self.shape {
            Shape::Single { kind, .. } => kind.accepts(),
            Shape::List { .. } => "a list of tables".into(),
            Shape::Expectations => crate::expectation::ACCEPTS.into(),
        }
    }

    /// The values that it accepts, if it holds one whole number or size.
    pub fn whole(&self) -> Option<Whole> {
        match &self.shape {
            Shape::Single { kind, .. } => kind.whole(),
            _ => None,
        }
    }

    /// The default as it was declared, if there is one.
    pub fn default(&self) -> Option<&str> {
        match self.shape {
            Shape::Single { presence: Presence::Default(text), .. } => Some(text),
            _ => None,
        }
    }

    /// Whether reading its section fails when it is not set.
    pub fn is_required(&self) -> bool {
        matches!(self.shape, Shape::Single { presence: Presence::Required, .. })
    }

    /// Whether it is an array of tables.
    pub fn is_list(&self) -> bool {
        matches!(self.shape, Shape::List { .. })
    }

    /// Whether it holds one value and lies under `table`.
    pub(crate) fn is_single_under(&self, table: &str) -> bool {
        matches!(self.shape, Shape::Single { .. }) && is_under(&self.key, table)
    }
}

/// A [`Kind`] without its output type.
pub(crate) trait AnyKind: Send + Sync {
    fn accepts(&self) -> String;
    fn schema(&self) -> serde_json::Value;
    fn canonical(&self, value: &Value) -> Result<Value, Refusal>;
    fn load(&self, value: &Value, folder: &Path) -> Result<Value, Refusal>;
    fn whole(&self) -> Option<Whole>;
    /// Whether two values mean the same, as `50GB/s` and `400Gb/s` do.
    fn same(&self, a: &Value, b: &Value) -> bool;
}

impl<K: Kind> AnyKind for K {
    fn accepts(&self) -> String {
        Kind::accepts(self)
    }

    fn schema(&self) -> serde_json::Value {
        Kind::schema(self)
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Kind::canonical(self, value)
    }

    fn load(&self, value: &Value, folder: &Path) -> Result<Value, Refusal> {
        Kind::load(self, value, folder)
    }

    fn whole(&self) -> Option<Whole> {
        Kind::whole(self)
    }

    fn same(&self, a: &Value, b: &Value) -> bool {
        // A NaN equals nothing, but is spelt like itself.
        self.read(a) == self.read(b) || a.to_string() == b.to_string()
    }
}

impl fmt::Debug for dyn AnyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.accepts())
    }
}
