//! One line of JSON, and the values in it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Error, Spot, UNFINISHED, quoted};
use crate::lines::Lines;
use crate::logic::Logic;
use crate::transfer;

/// A line's keys that have not been taken yet. Values stay text, since a number may have 128 bits.
pub(super) struct Record {
    pub line: u64,
    pairs: Vec<(String, Box<RawValue>)>,
}

struct Pairs(Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Pairs {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
            if value.get() != "null" && key != "note" {
                self.0.push((key, value));
            }
        }
        Ok(self)
    }
}

impl Record {
    /// The record on the current line.
    pub fn read(lines: &Lines) -> Result<Self, Error> {
        let line = lines.line();
        let Pairs(pairs) = serde_json::from_slice(line.trim_ascii_end()).map_err(|error| {
            if error.is_eof() && !line.ends_with(b"\n") {
                return lines.error("the file ends within a record", UNFINISHED);
            }
            let (column, why) = (error.column(), error.to_string());
            let why = why.split(" at line ").next().unwrap_or_default();
            let near = line.get(column.saturating_sub(1)..).unwrap_or_default().trim_ascii_end();
            let remedy = match near.first() {
                Some(b'x' | b'X' | b'z' | b'Z') => "put a number that may be X or Z in quotes",
                _ => "write one JSON object on each line",
            };
            let why: String = why.chars().take(100).collect();
            lines.error(format!("column {column}: {why}, at {}", quoted(near)), remedy)
        })?;
        Ok(Self { line: lines.number(), pairs })
    }

    pub fn error(&self, problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::at(Spot::Line(self.line), problem, remedy)
    }

    pub fn peek(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1.get())
    }

    /// Takes `key`, and reads its JSON with `read`, which gives `None` unless that is `wanted`.
    pub fn take<T>(
        &mut self,
        key: &str,
        wanted: impl FnOnce() -> String,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(place) = self.pairs.iter().position(|pair| pair.0 == key) else { return Ok(None) };
        let (_, json) = self.pairs.remove(place);
        if self.peek(key).is_some() {
            return Err(self.error(format!("`{key}` is given twice"), "give it once"));
        }
        let refusal = || {
            self.error(
                format!("`{key}` cannot be {}", quoted(json.get())),
                format!("write {}", wanted()),
            )
        };
        read(json.get()).map(Some).ok_or_else(refusal)
    }

    /// Refuses any key that is left. `known` are those that the record might have had.
    pub fn finish<'a>(&self, known: impl Iterator<Item = &'a str>) -> Result<(), Error> {
        let Some((key, _)) = self.pairs.first() else { return Ok(()) };
        let known: Vec<_> = known.chain(["note"]).collect();
        let like = nvlsim_settings::nearest(key, known.iter().copied()).unwrap_or_default();
        let remedy = format!("did you mean `{like}`? It takes {}", known.join(", "));
        Err(self.error(format!("this record has no key {}", quoted(key)), remedy))
    }
}

pub(super) fn text(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

pub(super) fn flag(json: &str) -> Option<bool> {
    match json {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// A whole number. In quotes it may also be hexadecimal after `0x`, or be X or Z.
pub(super) fn number(json: &str) -> Option<Logic> {
    let text = json.trim_matches('"').trim();
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        return Logic::from_digits(digits, 4).filter(|bits| bits.width() > 0);
    }
    match text {
        "x" | "X" | "z" | "Z" => Some(Logic::unknown(128)),
        _ => text.strip_suffix(".0").unwrap_or(text).parse().ok().map(Logic::from_number),
    }
}

/// A number, or a name that stands for one in `field`.
pub(super) fn code(field: &str, json: &str) -> Option<Logic> {
    number(json).or_else(|| {
        let name = text(json)?;
        let (code, _) =
            transfer::names(field).into_iter().find(|it| it.1.eq_ignore_ascii_case(name.trim()))?;
        Some(Logic::from_number(code.into()))
    })
}

/// Digits as `%h` prints them. A `0x` before them is refused, as it could also be an unknown digit.
pub(super) fn vector(digits: &str) -> Option<Logic> {
    let digits = digits.trim();
    let unprefixed = digits.strip_prefix("0x").and_then(|rest| Logic::from_digits(rest, 4));
    Logic::from_digits(digits, 4).filter(|_| !unprefixed.is_some_and(|rest| rest.is_known()))
}
