//! The values that name the ends of a copy: GPUs, and devices such as `cpu0`.

use std::collections::HashSet;

use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Refusal, Value};
use nvlsim_workload::Endpoint;
use serde_json::{Value as Json, json};

use super::GpuNumber;
use crate::topology::Node;

/// A GPU or a device.
pub(super) struct Memory;

impl Kind for Memory {
    type Output = Endpoint;

    fn accepts(&self) -> String {
        "a GPU, as 3 or \"gpu3\", or a device, as \"cpu0\", \"cxl0\" or \"nvme0\"".into()
    }

    fn schema(&self) -> Json {
        let device = json!({ "type": "string", "pattern": "^(cpu|cxl|nvme)[0-9]+$" });
        json!({ "anyOf": [GpuNumber.schema(), device] })
    }

    fn read(&self, value: &Value) -> Result<Endpoint, Refusal> {
        let Value::Text(name) = value else { return GpuNumber.read(value).map(Endpoint::Gpu) };
        let name = name.to_lowercase();
        match Node::parse(&name) {
            Some(Node::Part(part)) if part.role.is_device() => {
                Ok(Endpoint::Device(part.to_string().into()))
            }
            _ if name.starts_with("gpu") || !name.starts_with(char::is_alphabetic) => {
                GpuNumber.read(value).map(Endpoint::Gpu)
            }
            _ => Err(Refusal::new("names no GPU or device", format!("give {}", self.accepts()))),
        }
    }
}

/// One, or a list of different ones.
pub(super) struct Memories;

impl Kind for Memories {
    type Output = Vec<Endpoint>;

    fn accepts(&self) -> String {
        "a list of GPUs, or of devices too".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [Memory.schema(), list(Memory).schema()] })
    }

    fn read(&self, value: &Value) -> Result<Vec<Endpoint>, Refusal> {
        let ends = match value {
            Value::List(_) => list(Memory).read(value)?,
            one => vec![Memory.read(one)?],
        };
        let mut seen = HashSet::new();
        match ends.iter().find(|&end| !seen.insert(end)).map(Endpoint::to_string) {
            Some(end) => Err(Refusal::new(format!("names {end} twice"), "name each once")),
            None if ends.is_empty() => Err(Refusal::new("names no GPU", "list some, as in [0, 1]")),
            None => Ok(ends),
        }
    }
}
