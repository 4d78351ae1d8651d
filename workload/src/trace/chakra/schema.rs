//! The fields of Chakra's `et_def.proto` that a replay needs, and the framing of its records.

use std::io::{BufRead, Read};

use prost::{Message, Oneof};

use crate::trace::Error;

/// A record of nothing but empty attributes takes 30 times this when it is decoded.
const LONGEST_NODE: u64 = 4 << 20;

/// The first record. Its attributes may hold a whole MSCCL algorithm, and are skipped.
#[derive(Message)]
pub(super) struct GlobalMetadata {
    #[prost(string, tag = "1")]
    pub version: String,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(bytes = "vec", tag = "2")]
    pub name: Vec<u8>,
    #[prost(int32, tag = "3")]
    pub kind: i32,
    #[prost(uint64, repeated, tag = "4")]
    pub ctrl_deps: Vec<u64>,
    #[prost(uint64, repeated, tag = "5")]
    pub data_deps: Vec<u64>,
    #[prost(uint64, tag = "7")]
    pub duration_micros: u64,
    #[prost(message, optional, tag = "8")]
    pub inputs: Option<IoInfo>,
    #[prost(message, repeated, tag = "10")]
    pub attr: Vec<Attribute>,
}

/// Python's `str()` of two lists.
#[derive(Message)]
pub(super) struct IoInfo {
    #[prost(bytes = "vec", tag = "1")]
    pub values: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub types: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(oneof = "Value", tags = "3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 28, 29")]
    pub value: Option<Value>,
}

#[derive(Oneof)]
pub(super) enum Value {
    #[prost(double, tag = "3")]
    Double(f64),
    #[prost(float, tag = "5")]
    Float(f32),
    #[prost(int32, tag = "7")]
    Int32(i32),
    #[prost(int64, tag = "9")]
    Int64(i64),
    #[prost(uint32, tag = "11")]
    Uint32(u32),
    #[prost(uint64, tag = "13")]
    Uint64(u64),
    #[prost(sint32, tag = "15")]
    Sint32(i32),
    #[prost(sint64, tag = "17")]
    Sint64(i64),
    #[prost(fixed32, tag = "19")]
    Fixed32(u32),
    #[prost(fixed64, tag = "21")]
    Fixed64(u64),
    #[prost(sfixed32, tag = "23")]
    Sfixed32(i32),
    #[prost(sfixed64, tag = "25")]
    Sfixed64(i64),
    #[prost(bool, tag = "27")]
    Bool(bool),
    #[prost(message, tag = "28")]
    Bools(BoolList),
    #[prost(bytes, tag = "29")]
    Text(Vec<u8>),
}

#[derive(Message)]
pub(super) struct BoolList {
    #[prost(bool, repeated, tag = "1")]
    pub values: Vec<bool>,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.attr.iter().find(|it| it.name == name.as_bytes())?.value.as_ref()
    }

    /// An attribute that is a whole number, of whichever type. Writers differ.
    pub fn integer(&self, name: &str) -> Option<i64> {
        let whole = |number: f64| (number.fract() == 0.0).then_some(number as i64);
        match *self.attribute(name)? {
            Value::Double(it) => whole(it),
            Value::Float(it) => whole(it.into()),
            Value::Int32(it) | Value::Sint32(it) | Value::Sfixed32(it) => Some(it.into()),
            Value::Int64(it) | Value::Sint64(it) | Value::Sfixed64(it) => Some(it),
            Value::Uint32(it) | Value::Fixed32(it) => Some(it.into()),
            Value::Uint64(it) | Value::Fixed64(it) => Some(it.try_into().unwrap_or(i64::MAX)),
            Value::Bool(it) => Some(it.into()),
            Value::Text(ref it) => str::from_utf8(it).ok()?.parse().ok(),
            Value::Bools(_) => None,
        }
    }

    /// An attribute that is a name or a number.
    pub fn text(&self, name: &str) -> Option<String> {
        match self.attribute(name)? {
            Value::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            _ => self.integer(name).map(|number| number.to_string()),
        }
    }
}

/// The records of a file, each after its length.
pub(super) struct Records<R> {
    input: R,
    buffer: Vec<u8>,
    count: u64,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), count: 0 }
    }

    pub fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Error> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.count += 1;
        let refuse = |problem: &str| {
            let remedy = "check that this is a whole Chakra trace, or write it again";
            Error::new(format!("record {} {problem}", self.count), remedy)
        };
        self.buffer.clear();
        while self.buffer.last().is_none_or(|byte| byte & 0x80 != 0) && self.buffer.len() < 10 {
            if self.input.by_ref().take(1).read_to_end(&mut self.buffer)? == 0 {
                return Err(refuse("is cut short"));
            }
        }
        let length = prost::decode_length_delimiter(&self.buffer[..]).unwrap_or(usize::MAX) as u64;
        let limit = if self.count == 1 { crate::trace::input::MAX_GAP / 2 } else { LONGEST_NODE };
        if length > limit {
            return Err(refuse(&format!("is longer than the limit of {} MiB", limit >> 20)));
        }
        self.buffer.clear();
        if (self.input.by_ref().take(length).read_to_end(&mut self.buffer)? as u64) < length {
            return Err(refuse("is cut short"));
        }
        M::decode(&self.buffer[..]).map(Some).map_err(|_| refuse("does not follow Chakra's schema"))
    }
}
