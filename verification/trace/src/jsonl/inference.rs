//! The bench of a JSON Lines trace that has no bench file, as its first records imply it.

use std::path::Path;

use nvlsim_golden::Bench;

use super::record::{Record, text};
use crate::error::{Error, Spot};

/// How many records are read ahead to learn the ports.
pub(super) const LOOK_AHEAD: usize = 10_000;

fn carries(record: &Record) -> Option<&'static str> {
    let has = |key| record.peek(key).is_some();
    match () {
        () if has("flit") => Some("flits"),
        () if has("operands") => Some("operands"),
        () if has("matrix") || has("channels") || has("count") => None,
        () => Some("transactions"),
    }
}

/// A link from `in` to `out`, a reduction unit likewise, or any number of wires that carry flits.
pub(super) fn bench(records: &[Record], protocol: Option<&Path>) -> Result<Bench, Error> {
    let refusal = |spot, problem: &str| {
        let remedy = "name the ports `in` and `out`, or describe them in a bench file and give it with --bench";
        Error::at(spot, problem, remedy)
    };
    let mut ports: Vec<(String, &str)> = Vec::new();
    for record in records {
        let Some(name) = record.peek("port").and_then(text) else { continue };
        let carries = carries(record).ok_or_else(|| {
            record.error("credits, requests and grants need a bench file", "give one with --bench")
        })?;
        if ports.iter().all(|port| port.0 != name) {
            ports.push((name, carries));
        }
    }
    let kind = |name: &str| ports.iter().find(|port| port.0 == name).map(|port| port.1);
    let is_through = ports.iter().all(|port| ["in", "out"].contains(&&*port.0));
    let is_flits = ports.iter().all(|port| port.1 == "flits");
    let (input, output) = (kind("in"), kind("out"));
    let through = |input, output| vec![("in", "in", input), ("out", "out", output)];
    let (device, ports) = match input.or(output).unwrap_or("transactions") {
        "operands" if is_through => ("reduction", through("operands", "results")),
        either if is_through && (either != "flits" || input.is_some()) => {
            ("link", through(either, output.unwrap_or(either)))
        }
        _ if is_flits => ("wire", ports.iter().map(|port| (&*port.0, "out", "flits")).collect()),
        _ => return Err(refusal(Spot::Whole, "nothing says where the packets of each port go")),
    };
    // A JSON string is also one of TOML.
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let mut file = format!("device = \"{device}\"\n");
    if let Some(path) = protocol {
        file += &format!("protocol = {}\n", quote(&path.to_string_lossy()));
    }
    for (name, direction, carries) in ports {
        let name = quote(name);
        file += &format!(
            "[[port]]\nname = {name}\ndirection = \"{direction}\"\ncarries = \"{carries}\"\n"
        );
    }
    Ok(Bench::from_text("the bench that the trace implies", &file)?)
}
