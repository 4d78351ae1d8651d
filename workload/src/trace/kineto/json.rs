//! Streams a profile's JSON, one event in memory at a time.

use std::fmt;
use std::io::{self, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::loose::Loose;
use crate::trace::Error;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
pub(super) struct Event {
    pub ph: Loose,
    pub cat: Loose,
    pub name: Loose,
    pub pid: Loose,
    pub tid: Loose,
    pub ts: Loose,
    pub dur: Loose,
    pub args: Option<Args>,
}

/// Read by hand, so that a key may come twice.
#[derive(Default)]
pub(super) struct Args {
    pub stream: Loose,
    pub correlation: Loose,
    pub collective: Loose,
    pub dtype: Loose,
    pub elements_in: Loose,
    pub elements_out: Loose,
    pub splits_in: Loose,
    pub splits_out: Loose,
    pub group_name: Loose,
    pub group_description: Loose,
    pub group_size: Loose,
    pub group_ranks: Loose,
    pub source: Loose,
    pub destination: Loose,
    /// The length of all their texts.
    pub text_bytes: usize,
}

impl<'de> Deserialize<'de> for Args {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Args {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an event's arguments")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            let field = match key.as_str() {
                "stream" => &mut self.stream,
                "correlation" => &mut self.correlation,
                "Collective name" => &mut self.collective,
                "dtype" => &mut self.dtype,
                "In msg nelems" => &mut self.elements_in,
                "Out msg nelems" => &mut self.elements_out,
                "In split size" => &mut self.splits_in,
                "Out split size" => &mut self.splits_out,
                "Process Group Name" => &mut self.group_name,
                "Process Group Description" => &mut self.group_description,
                "Group size" => &mut self.group_size,
                "Process Group Ranks" => &mut self.group_ranks,
                "Src Rank" => &mut self.source,
                "Dst Rank" => &mut self.destination,
                _ => {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            *field = entries.next_value()?;
            self.text_bytes += field.text().len();
        }
        Ok(self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "`distributedInfo`")]
pub(super) struct Distributed {
    pub rank: Loose,
    pub world_size: Loose,
    pub pg_config: Vec<GroupConfig>,
}

#[derive(Deserialize)]
#[serde(expecting = "a process group")]
pub(super) struct GroupConfig {
    pub pg_name: Loose,
    #[serde(default)]
    pub ranks: Loose,
}

/// Gives each event of `input` to `sink`, with its index, and returns what it says of the ranks.
pub(super) fn stream(
    input: impl Read,
    sink: &mut dyn FnMut(u64, Event) -> Result<(), Error>,
) -> Result<Distributed, Error> {
    let mut profile = Profile { sink, distributed: Distributed::default(), refusal: None };
    let mut parser = serde_json::Deserializer::from_reader(input);
    match (&mut profile).deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(profile.distributed),
        Err(error) => Err(profile.refusal.unwrap_or_else(|| refusal(error))),
    }
}

pub(in crate::trace) fn refusal(error: serde_json::Error) -> Error {
    if error.is_io() {
        return io::Error::from(error).into();
    }
    let (line, column, text) = (error.line(), error.column(), error.to_string());
    let what = text.rsplit_once(" at line ").map_or(&*text, |(what, _)| what);
    let remedy = match error.is_eof() {
        true => "the file is cut short; copy or export it again",
        false => "name the JSON that `export_chrome_trace` of `torch.profiler` writes",
    };
    Error::new(format!("line {line}, column {column}: {what:.200}"), remedy)
}

/// Reads a file's object, and the list of events in it or in its place.
struct Profile<'a> {
    sink: &'a mut dyn FnMut(u64, Event) -> Result<(), Error>,
    distributed: Distributed,
    refusal: Option<Error>,
}

impl<'de> DeserializeSeed<'de> for &mut Profile<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Profile<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of `traceEvents`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => entries.next_value_seed(&mut *self)?,
                "distributedInfo" => {
                    self.distributed = entries.next_value::<Option<_>>()?.unwrap_or_default();
                }
                "nodes" => {
                    self.refusal = Some(Error::new(
                        "is an execution trace of PyTorch, and not a profile",
                        "convert it with `chakra_converter`, and set `workload.kind = \"chakra\"`",
                    ));
                    return Err(de::Error::custom("refused"));
                }
                _ => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(event) = events.next_element()? {
            if let Err(error) = (self.sink)(index, event) {
                self.refusal = Some(error);
                return Err(de::Error::custom("refused"));
            }
            index += 1;
        }
        Ok(())
    }
}
