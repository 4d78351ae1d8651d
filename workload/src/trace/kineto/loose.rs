//! JSON values that are read whatever their type.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::trace::recording::MAX_RANKS;

/// A value whose type differs between versions and between kinds of event.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Loose {
    #[default]
    Missing,
    Number(f64),
    /// A list of numbers is also kept as text, which is how most are written.
    Text(String),
}

impl Loose {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok().filter(|it: &f64| it.is_finite()),
        }
    }

    pub fn integer(&self) -> Option<i64> {
        self.number().filter(|it| it.fract() == 0.0).map(|it| it as i64)
    }

    /// A count, which is never negative.
    pub fn count(&self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// A name, which may be a number.
    pub fn name(&self) -> String {
        if let Self::Number(number) = self { number.to_string() } else { self.text().to_owned() }
    }
}

impl<'de> Deserialize<'de> for Loose {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Missing)
    }
}

impl<'de> Visitor<'de> for Loose {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Missing)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self::Missing)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut words = Vec::new();
        while let Some(item) = items.next_element::<Self>()? {
            if words.len() <= MAX_RANKS {
                words.push(item.integer().map_or("?".to_owned(), |it| it.to_string()));
            }
        }
        Ok(Self::Text(format!("[{}]", words.join(","))))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Self::Missing)
    }
}
