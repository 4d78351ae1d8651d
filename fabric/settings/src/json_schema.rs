//! Renders parameters as a JSON Schema, with which an editor completes and checks a file.
//!
//! It describes one file, which may be any layer, so only the keys of a list's entry can be required.

use serde_json::{Value as Json, json};

use crate::json::convert;
use crate::parameter::Shape;
use crate::schema::{entry_keys, relative, split};
use crate::{Parameter, expectation, syntax};

/// A schema of draft 7 that allows no unknown key. `narrowed` has the schemas of keys whose values
/// are checked by more than their kind.
pub fn json_schema(title: &str, parameters: &[Parameter], narrowed: &[(&str, Json)]) -> Json {
    let mut root = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": title,
        "definitions": { "expectations": expectation::schema("#/definitions/expectations") },
    });
    for parameter in parameters {
        place(&mut root, &parameter.key, parameter, describe(parameter, parameters, narrowed));
    }
    root
}

fn describe(parameter: &Parameter, all: &[Parameter], narrowed: &[(&str, Json)]) -> Json {
    let meaning = &parameter.meaning;
    match &parameter.shape {
        Shape::Single { kind, .. } => {
            let narrowed = narrowed.iter().find(|(key, _)| *key == parameter.key);
            let mut schema = narrowed.map_or_else(|| kind.schema(), |(_, schema)| schema.clone());
            schema["description"] = match narrowed {
                Some(_) => json!(meaning),
                None => json!(format!("{meaning} Write {}.", kind.accepts()).trim_start()),
            };
            let default = parameter.default().and_then(|text| {
                syntax::argument(text).and_then(|it| it.read(|it| kind.canonical(it))).ok()
            });
            if let Some(default) = default {
                schema["default"] = convert(&default);
            }
            schema
        }
        Shape::List { own, .. } => {
            let mut entry = json!({});
            for (written, member) in entry_keys(parameter, all) {
                let mut schema = describe(member, all, narrowed);
                // What an overlay leaves out comes from the table beneath it.
                if written != member.key {
                    schema.as_object_mut().map(|schema| schema.shift_remove("default"));
                }
                place(&mut entry, relative(&written, &parameter.key), member, schema);
            }
            let required = own.iter().filter(|it| it.is_required());
            let required: Vec<_> = required.map(|it| relative(&it.key, &parameter.key)).collect();
            if !required.is_empty() {
                entry["required"] = json!(required);
            }
            json!({ "description": meaning, "type": "array", "items": entry })
        }
        Shape::Expectations => {
            json!({ "description": meaning, "allOf": [{ "$ref": "#/definitions/expectations" }] })
        }
    }
}

/// Puts `schema` at the dotted `key`, and closes the tables on the way to other keys.
fn place(root: &mut Json, key: &str, parameter: &Parameter, schema: Json) {
    fn members(table: &mut Json) -> &mut Json {
        table["type"] = json!("object");
        table["additionalProperties"] = json!(false);
        &mut table["properties"]
    }
    let (path, name) = split(key);
    let table = path.split_terminator('.').fold(root, |table, name| &mut members(table)[name]);
    if !path.is_empty() && !parameter.section.is_empty() && table.get("description").is_none() {
        table["description"] = json!(parameter.section);
    }
    members(table)[name] = schema;
}
