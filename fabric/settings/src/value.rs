//! A TOML value without its place, and how it is spelt.

use std::fmt::{self, Write};

use crate::excerpt::{is_invisible, shorten};

/// What a [`Kind`](crate::Kind) reads. It displays as TOML, on one line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `true` or `false`.
    Flag(bool),
    /// An integer.
    Integer(i128),
    /// A float, which may be infinite or NaN.
    Float(f64),
    /// A string.
    Text(String),
    /// An array.
    List(Vec<Value>),
    /// A table, in the order written.
    Table(Vec<(String, Value)>),
}

impl Value {
    /// An integer, as a string if it exceeds the 64 signed bits that TOML readers must accept.
    pub(crate) fn portable(integer: i128) -> Self {
        match i64::try_from(integer) {
            Ok(_) => Self::Integer(integer),
            Err(_) => Self::Text(integer.to_string()),
        }
    }

    pub(crate) fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            _ => None,
        }
    }

    /// Short enough for a message.
    pub(crate) fn brief(&self) -> String {
        match self {
            Self::List(_) => "a list".into(),
            Self::Table(_) => "a table".into(),
            Self::Text(text) => Self::Text(shorten(text, 40)).to_string(),
            scalar => scalar.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) if float.is_nan() => f.write_str("nan"),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Text(text) => write_string(f, text),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Table(pairs) => {
                let pair = |(name, value): &(String, Self)| format!("{} = {value}", quote(name));
                write!(f, "{{ {} }}", pairs.iter().map(pair).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// `name` as a single TOML key, in quotes if it needs them.
pub(crate) fn quote(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_bare) {
        name.into()
    } else {
        Value::Text(name.into()).to_string()
    }
}

/// Whether `c` may appear in a key without quotes.
pub(crate) fn is_bare(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn write_string(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default())?,
            c if is_invisible(c) => write!(f, "\\u{:04X}", u32::from(c))?,
            c => f.write_char(c)?,
        }
    }
    f.write_char('"')
}
